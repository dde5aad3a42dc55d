"""Charset decoding, removal of invisible characters, and language detection."""

import re
from typing import NamedTuple

from w3lib.encoding import html_to_unicode

from wenda_mail.parsing.message import Language

# Evidence that a person, rather than a program, wrote a text.
INTERROGATIVE = re.compile(
    r"[?？](?![\w-]+=)|[嗎吗呢]|怎[麼么樣样]|如何|[為为]什[麼么]|[請请][問问]|能否|可否"
)
FIRST_PERSON = re.compile(r"我(?![們们司校方])|\bI\b(?!\.)|\b[Mm]y\b")

_INVISIBLE = re.compile(
    "[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ufeff\ufffc\ud800-\udfff]"
)
_HAN = re.compile("[\u3400-\u9fff]")
_LATIN_WORD = re.compile(r"\b[A-Za-z]{2,20}\b(?![@/])")


class DecodedText(NamedTuple):
    charset: str
    text: str


def decode_bytes(content: bytes, charset: str | None) -> DecodedText:
    """Decode `content` as a browser would.

    `gb2312` means GB18030, `big5` includes CP950 and HKSCS, and a missing `charset` is detected.
    """
    # us-ascii is MIME's default label, so it says nothing about 8-bit text.
    content_type = None if charset in (None, "us-ascii", "ascii") else f"text/plain; charset={charset}"
    return DecodedText(*html_to_unicode(content_type, content))


def strip_invisible(text: str) -> str:
    """Remove control characters, bidirectional overrides, zero-width spaces and surrogates."""
    return _INVISIBLE.sub("", text)


def to_single_line(text: str) -> str:
    """Remove invisible characters, and collapse each run of whitespace to one space."""
    return " ".join(strip_invisible(text).split())


def detect_language(text: str) -> Language | None:
    """Return the language of `text`, or `None` if it has no words or fits both Chinese scripts."""
    han_text = "".join(_HAN.findall(text))
    if len(_LATIN_WORD.findall(text)) > len(han_text):
        return Language.ENGLISH
    big5_size, gb2312_size = (len(han_text.encode(charset, "ignore")) for charset in ("big5", "gb2312"))
    if big5_size == gb2312_size:
        return None
    return Language.TRADITIONAL if big5_size > gb2312_size else Language.SIMPLIFIED
