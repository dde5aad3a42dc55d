"""Reads the preview of an equation: the text that a Windows metafile draws, and the MTEF in its comments."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

_PLACEABLE_SIGNATURE = b"\xd7\xcd\xc6\x9a"
_PLACEABLE_HEADER_BYTES = 22
_HEADER_SIGNATURE = b"\x01\0\x09\0"
_HEADER_BYTES = 18
_TEXT_OUT = 0x0521
_EXTENDED_TEXT_OUT = 0x0A32
_ESCAPE = 0x0626
_COMMENT_HEADER_BYTES = 4
_MIN_PARAMETER_BYTES = 8


@dataclass(frozen=True, slots=True)
class Preview:
    drawn_text: bytes  # In the encodings of its fonts, and not in reading order.
    mtef: bytes


def parse_preview(content: bytes) -> Preview:
    """Return what `content` has of an equation, which is nothing if it is a picture of another format."""
    texts, mtef_parts = [], []
    for function, parameters in _iter_records(content):
        if function == _TEXT_OUT:
            texts.append(parameters[2 : 2 + int.from_bytes(parameters[:2], "little")])
        elif function == _EXTENDED_TEXT_OUT and len(parameters) >= _MIN_PARAMETER_BYTES:
            length, options = struct.unpack_from("<HH", parameters, 4)
            start = 16 if options & 0x06 else 8  # An opaque or clipped text has a rectangle.
            texts.append(parameters[start : start + length])
        elif function == _ESCAPE:
            mtef_parts.append(_extract_mtef(parameters[_COMMENT_HEADER_BYTES:]))
    return Preview(b"".join(texts), b"".join(mtef_parts))


def _extract_mtef(comment: bytes) -> bytes:
    """Return the MTEF in `comment`. See "How MTEF is Stored in Files and Objects" in the MathType SDK."""
    if comment.startswith(b"MathTypeUU"):  # Before MathType 6.0b.
        return comment[12:]
    if not comment.startswith(b"AppsMFCC"):
        return b""
    signature, _, part = comment[18:].partition(b"\0")  # A long equation is split over several comments.
    is_mtef = signature.startswith((b"Design Science", b"Wiris")) and b"/" not in signature
    return part[: int.from_bytes(comment[14:18], "little")] if is_mtef else b""


def _iter_records(content: bytes) -> Iterator[tuple[int, bytes]]:
    offset = _PLACEABLE_HEADER_BYTES if content.startswith(_PLACEABLE_SIGNATURE) else 0
    if not content.startswith(_HEADER_SIGNATURE, offset):
        return
    offset += _HEADER_BYTES
    while offset + 6 <= len(content):
        word_count, function = struct.unpack_from("<IH", content, offset)
        if word_count < 3:
            return
        yield function, content[offset + 6 : offset + 2 * word_count]
        offset += 2 * word_count
