"""Extracts the body text and the attachments from a MIME tree."""

import html
import re
from dataclasses import dataclass
from email.message import Message
from typing import NamedTuple

from wenda_mail.parsing import mime
from wenda_mail.parsing.errors import MAX_TEXT_CHARACTERS, TEXT_TOO_LONG, MessageLimitError
from wenda_mail.parsing.headers import decode_words
from wenda_mail.parsing.html_to_text import convert_html_to_text
from wenda_mail.parsing.message import Attachment
from wenda_mail.parsing.text import decode_bytes, strip_invisible

# Some senders put only "This message is in HTML format" in the plain alternative.
_PLACEHOLDER = re.compile(
    r"\s*.{0,80}\bHTML(.{0,40}(view|read|client|support|format|版|格式|客[户戶]端|[郵邮]件)|[郵邮]件).{0,100}\s*",
    re.IGNORECASE | re.ASCII,
)
_HTML_SOURCE = re.compile(
    r"\s*<(!doctype html|html|head|body|meta|div|p|span|font|table)[\s>]", re.IGNORECASE
)
_HTML_END = re.compile(r"(</\w+>|<br ?/?>)\s*\Z", re.IGNORECASE)
_ENTITY = re.compile(r"&(nbsp|gt|lt|amp|quot|apos|#\d{1,7}|#x[0-9a-fA-F]{1,6});")
_TENCENT_MAILER = re.compile(r"qq ?mail|tencent|@(vip\.)?qq\.com|@foxmail\.com", re.IGNORECASE)
_SOFT_BREAK = re.compile(r"(?<!^--) \n(?![>\n])", re.MULTILINE)
_SOFT_BREAK_IN_QUOTE = re.compile(r"^>.* $", re.MULTILINE)
_SPACE_INSIDE_CHINESE = re.compile("(?<=[\u3000-\u9fff\uff00-\uffef]) \0(?=[\u3000-\u9fff\uff00-\uffef])")


class MessageBody(NamedTuple):
    text: str = ""
    charset: str | None = None
    has_images: bool = False  # In HTML.


@dataclass(frozen=True)
class MessageContents:
    # Includes quoted text and signature. HTML is converted to text, so nothing in it can load or run.
    text: str
    attachments: list[Attachment]


def parse_contents(raw_message: bytes) -> MessageContents:
    """Return the full text and the attachments of `raw_message`, or empty contents if it is unparsable."""
    try:
        message = mime.parse_mime(raw_message)
        return MessageContents(extract_body(message, is_reply=False).text, extract_attachments(message))
    except Exception:
        return MessageContents("", [])


def extract_body(root: Message, *, is_reply: bool, prefers_html: bool = False) -> MessageBody:
    """Return the text of the message `root`. HTML quotations become lines that start with `>`."""
    body = _extract_part_body(root, is_reply, prefers_html)
    # QQ Mail leaves HTML entities in its plain text. Anyone else who writes `&gt;` means it.
    origin = f"{root.get('x-mailer', '')} {root.get('message-id', '')} {root.get('from', '')}"
    if "&nbsp;" in body.text or _TENCENT_MAILER.search(origin):
        text = strip_invisible(_ENTITY.sub(lambda entity: html.unescape(entity[0]), body.text))
        return body._replace(text=text.replace("\xa0", " "))
    return body


def _extract_part_body(part: Message, is_reply: bool, prefers_html: bool) -> MessageBody:
    subparts = mime.get_subparts(part)
    if not subparts:
        return _decode_text_part(part, is_reply) if is_inline_text(part) else MessageBody()
    if prefers_html and part.get_content_subtype() == "alternative":
        subparts.reverse()  # The richest alternative is the last (RFC 2046, section 5.1.4).
    bodies = (_extract_part_body(subpart, is_reply, prefers_html) for subpart in subparts)
    if part.get_content_subtype() == "alternative":
        selected_body = MessageBody()
        for body in bodies:
            selected_body = body if body.text.strip() or body.has_images else selected_body
            if selected_body.text.strip() and not _PLACEHOLDER.fullmatch(selected_body.text[:300]):
                break
        return selected_body
    nonempty_bodies = [body for body in bodies if body.text.strip()]
    if not nonempty_bodies:
        return MessageBody()
    text = _validate_length("\n".join(body.text for body in nonempty_bodies))
    return MessageBody(text, nonempty_bodies[0].charset)


def extract_attachments(message: Message) -> list[Attachment]:
    """Return every leaf part of `message` that is not inline text."""
    return [
        Attachment(_get_file_name(part), part.get_content_type(), mime.decode_payload(part))
        for part in mime.iter_leaf_parts(message)
        if not is_inline_text(part)
    ]


def is_inline_text(part: Message) -> bool:
    # A multipart leaf has a missing boundary; its payload may still be readable as text.
    content_type = part.get_content_type()
    is_text = content_type in ("text/plain", "text/html") or content_type.startswith("multipart/")
    disposition = part.get_content_disposition()
    return is_text and (disposition == "inline" if disposition else not part.get_filename())


def _decode_text_part(part: Message, is_reply: bool) -> MessageBody:
    charset, text = decode_bytes(mime.decode_payload(part), part.get_content_charset())
    text = strip_invisible(text.replace("\r\n", "\n").replace("\r", "\n"))
    is_html = part.get_content_subtype() == "html" or bool(
        _HTML_SOURCE.match(text) and _HTML_END.search(text[-100:])  # Some programs mislabel it.
    )
    has_images = is_html and "<img" in text.lower()
    if is_html:
        text = strip_invisible(convert_html_to_text(text, is_reply=is_reply))
    elif _get_parameter(part, "format") == "flowed":
        text = _join_flowed_lines(_validate_length(text), delete_space=_get_parameter(part, "delsp") == "yes")
    return MessageBody(_validate_length(text).replace("\xa0", " "), charset, has_images)


def _join_flowed_lines(text: str, *, delete_space: bool) -> str:
    """Join each unquoted line that ends in a space to the next line (RFC 3676)."""
    text = _SOFT_BREAK_IN_QUOTE.sub(lambda line: line[0].rstrip(), text)
    text = _SOFT_BREAK.sub("" if delete_space else " \0", re.sub(r"(?m)^ (?!>)", "", text))
    return _SPACE_INSIDE_CHINESE.sub("", text).replace("\0", "")


def _validate_length(text: str) -> str:
    if len(text) > MAX_TEXT_CHARACTERS:
        raise MessageLimitError(TEXT_TOO_LONG)
    return text


def _get_parameter(part: Message, name: str) -> str:
    return str(part.get_param(name, "")).lower()


def _get_file_name(part: Message) -> str:
    return decode_words(part.get_filename("")) or "attachment"
