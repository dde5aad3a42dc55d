"""Parses header values into text, addresses and Message-IDs."""

import binascii
import re
from email.message import Message
from email.utils import getaddresses
from itertools import groupby

from wenda_mail.parsing.text import decode_bytes, to_single_line

MAX_VALUE_CHARACTERS = 16_000
MAX_ADDRESS_CHARACTERS = 254  # RFC 5321, section 4.5.3.1

_ENCODED_WORD = re.compile(r"=\?([\w.:-]+)(?:\*[\w-]+)?\?([bq])\?([^?]*)\?=", re.IGNORECASE | re.ASCII)
_ENCODED_WORD_RUN = re.compile(
    rf"{_ENCODED_WORD.pattern}(?:\s*{_ENCODED_WORD.pattern})*", _ENCODED_WORD.flags
)
_MESSAGE_ID = re.compile(r"<[!-;=?-~]{1,250}>")
_ADDRESS = re.compile(r"""[^\s@<>()\[\],;:\\"]+@[\w-]+(\.[\w-]+)*""")
_NO_REPLY = re.compile(r"(^|[-_.+@])(no|do[-_.]?not|dont)[-_.]?(reply|respond)")
_SUBJECT_PREFIXES = re.compile(
    r"(?:(?:\[[^\]]{1,40}\]\s*)?"
    r"(?:re|fwd?|aw|sv|回[覆复復信]|答[覆复復]|[轉转][寄發发])\s*(?:[\[(]\d+[\])])?\s*[:：]\s*)+",
    re.IGNORECASE,
)


def extract_headers(message: Message, charset: str | None) -> dict[str, list[str]]:
    """Return the unfolded values of each header, by lower-case name.

    Raw 8-bit text is UTF-8 (RFC 6532), or else is decoded with `charset`. Encoded words are not decoded.
    """
    headers: dict[str, list[str]] = {}
    for name, value in message.raw_items():
        text = value[:MAX_VALUE_CHARACTERS]
        if not text.isascii():
            content = text.encode("ascii", "surrogateescape")
            try:
                text = content.decode()
            except UnicodeDecodeError:
                text = decode_bytes(content, charset).text
        headers.setdefault(name.lower(), []).append(to_single_line(text))
    return headers


def decode_words(value: str) -> str:
    """Decode the RFC 2047 encoded words in `value`.

    Adjacent words are joined as bytes, because senders split multibyte characters between words.
    """

    def decode_run(run: re.Match[str]) -> str:
        words_by_charset = groupby(_ENCODED_WORD.finditer(run[0]), key=lambda word: word[1].lower())
        return "".join(
            decode_bytes(b"".join(map(_decode_word_payload, words)), charset).text
            for charset, words in words_by_charset
        )

    return to_single_line(_ENCODED_WORD_RUN.sub(decode_run, value)) if value else ""


def _decode_word_payload(word: re.Match[str]) -> bytes:
    payload = word[3].encode()
    try:
        if word[2] in "qQ":
            return binascii.a2b_qp(payload, header=True)
        return binascii.a2b_base64(payload + b"==")
    except binascii.Error:
        return payload


def parse_first_mailbox(value: str) -> tuple[str, str]:
    """Return the display name and lower-case address of the first valid mailbox, or two empty strings."""
    # A single address in angle brackets is unambiguous, even if the name has unquoted commas or parentheses.
    name, bracket, rest = value.rpartition("<") if value.count("<") == 1 else ("", "", "")
    mailboxes = (
        [(name.strip().strip('"'), rest.partition(">")[0])] if bracket else getaddresses([value[:500]])
    )
    for name, address in mailboxes:
        if is_address(address.strip()):
            return decode_words(name), address.strip().lower()
    return "", ""


def is_address(text: str) -> bool:
    """Return whether `text` is a bare mail address, without a display name."""
    return len(text) <= MAX_ADDRESS_CHARACTERS and text.isprintable() and bool(_ADDRESS.fullmatch(text))


def is_no_reply(address: str) -> bool:
    return bool(_NO_REPLY.search(address))


def strip_subaddress(address: str) -> str:
    """Return `a@example.org` for `a+tag@example.org` (RFC 5233)."""
    return re.sub(r"\+[^@]*@", "@", address, count=1) if "+" in address else address


def parse_message_ids(value: str) -> list[str]:
    return _MESSAGE_ID.findall(decode_words(value))


def get_base_subject(subject: str) -> str:
    """Return `subject` without reply and forward prefixes such as `Re:` and `回覆：`."""
    prefixes = _SUBJECT_PREFIXES.match(subject)
    return subject[prefixes.end() :] if prefixes else subject
