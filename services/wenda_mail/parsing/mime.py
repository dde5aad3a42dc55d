"""Parses MIME within limits, so that time and memory stay proportional to the message size."""

from collections.abc import Iterator
from dataclasses import dataclass
from email import message_from_bytes
from email.message import Message
from email.parser import BytesHeaderParser
from functools import partial
from typing import Any

from wenda_mail.parsing.errors import (
    HEADERS_TOO_LONG,
    MAX_CONTENT_HEADER_BYTES,
    MAX_DEPTH,
    MAX_HEADER_BYTES,
    MAX_LINES,
    MAX_PARTS,
    NESTED_TOO_DEEPLY,
    TOO_MANY_LINES,
    TOO_MANY_PARTS,
    MessageLimitError,
)


@dataclass
class _MessageTotals:
    part_count: int = 0
    header_bytes: int = 0


class _BoundedPart(Message):
    """A MIME part that enforces the limits while the parser builds it."""

    def __init__(self, totals: _MessageTotals, **options: Any) -> None:
        super().__init__(**options)
        self._totals = totals
        self._depth = 0
        self._content_type = ""

    def get_content_type(self) -> str:
        """Return the media type. It is cached, because each lookup scans all headers."""
        self._content_type = self._content_type or super().get_content_type()
        return self._content_type

    def attach(self, payload: Any) -> None:
        self._totals.part_count += 1
        payload._depth = self._depth + 1
        if self._totals.part_count > MAX_PARTS:
            raise MessageLimitError(TOO_MANY_PARTS)
        if payload._depth > MAX_DEPTH:
            raise MessageLimitError(NESTED_TOO_DEEPLY)
        super().attach(payload)

    def set_raw(self, name: str, value: str) -> None:
        self._totals.header_bytes += len(name) + len(value)
        is_too_long = len(value) > MAX_CONTENT_HEADER_BYTES and name.lower().startswith("content-")
        if is_too_long or self._totals.header_bytes > MAX_HEADER_BYTES:
            raise MessageLimitError(HEADERS_TOO_LONG)
        super().set_raw(name, value)


def parse_mime(content: bytes) -> Message:
    """Return the MIME tree of `content`. Raise `MessageLimitError` if it exceeds a limit."""
    if content.count(b"\n") > MAX_LINES or content.count(b"\r") > MAX_LINES:
        raise MessageLimitError(TOO_MANY_LINES)
    return message_from_bytes(content, partial(_BoundedPart, _MessageTotals()))


def validate_limits(content: bytes) -> None:
    """Raise `MessageLimitError` if `content` exceeds a limit.

    Other parse errors are ignored: a malformed message is accepted, and triage escalates it.
    """
    try:
        parse_mime(content)
    except MessageLimitError:
        raise
    except Exception:
        return


def parse_headers(content: bytes) -> Message:
    """Return the top-level headers of `content`, without parsing its body."""
    return BytesHeaderParser().parsebytes(content[:MAX_HEADER_BYTES])


def can_skip_limit_validation(content: bytes) -> bool:
    """Return whether `content` is small and flat. Most mail is, and this costs 1% of a parse."""
    return (
        len(content) < MAX_HEADER_BYTES
        and content.count(b"\n--") + content.lower().count(b"message/") < MAX_DEPTH
    )


def get_subparts(part: Message) -> list[Message]:
    """Return the children of a multipart. An attached message has another author, so it counts as a leaf."""
    payload = part.get_payload() if part.get_content_maintype() == "multipart" and part.is_multipart() else []
    return [child for child in payload if isinstance(child, Message)]


def iter_leaf_parts(part: Message) -> Iterator[Message]:
    if subparts := get_subparts(part):
        for subpart in subparts:
            yield from iter_leaf_parts(subpart)
    else:
        yield part


def decode_payload(part: Message) -> bytes:
    """Return the bytes of a leaf part, with its transfer encoding removed."""
    if part.is_multipart():
        return b"\n".join(child.as_bytes() for child in part.get_payload() if isinstance(child, Message))
    content = part.get_payload(decode=True)
    return content if isinstance(content, bytes) else b""
