"""Parses arbitrary bytes into a `ParsedMessage`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from email.message import Message
from hashlib import blake2b

from wenda_mail.parsing import errors, mime
from wenda_mail.parsing.body import MessageBody, extract_body, is_inline_text
from wenda_mail.parsing.boilerplate import strip_boilerplate, strip_subject_tag
from wenda_mail.parsing.dsn import is_bounce, parse_dsn
from wenda_mail.parsing.headers import (
    decode_words,
    extract_headers,
    get_base_subject,
    parse_first_mailbox,
    parse_message_ids,
)
from wenda_mail.parsing.identifiers import OWN_MESSAGE_ID, REFERENCE_CODE
from wenda_mail.parsing.message import ParsedMessage
from wenda_mail.parsing.quoted_text import QUOTE_PLACEHOLDER, QuoteSplit, has_text_in_quote, split_quoted_text
from wenda_mail.parsing.signatures import strip_signature
from wenda_mail.parsing.text import detect_language
from wenda_runtime.i18n import LocalizedText

MAX_SUBJECT_CHARACTERS = 500
MAX_NAME_CHARACTERS = 200
MAX_REFERENCES = 20
EXCERPT_CHARACTERS = 4000

_ENCRYPTED_TYPES = {"application/pgp-encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime"}
_TNEF_TYPES = {"application/ms-tnef", "application/vnd.ms-tnef"}
_SIGNATURE_TYPE = re.compile(r"signature$|vcard$")
# What clients write in the plain text where the HTML has a picture.
_IMAGE_PLACEHOLDER = re.compile(
    r"\[(image|cid|[圖图]片|附件)\b[^\]\n]{0,200}\]|<[^<>\n]{1,100}\.(png|jpe?g|heic)>", re.IGNORECASE
)
# A body that only greets, thanks, or points to the subject or an attachment.
_FILLER = re.compile(
    r"[你您]好|[謝谢]{2}|[請请]|麻[煩烦]|[詳详]?[如見见看]|[標标主]?[題题旨]|[附截下]?[圖图]片?|附[件檔]|照片|所示"
    r"|\b(hi|hello|thanks|please|see|the|attached|attachment|screenshot)\b|[\W_]",
    re.IGNORECASE,
)
# Undecodable bytes; Big5 decoded as GBK, which yields private-use characters; Chinese decoded as Latin-1.
_MOJIBAKE = re.compile("\ufffd|[\ue000-\ue7ff].{0,9}[\ue000-\ue7ff]|[¡-ÿŒ-ƒ‚„†‡‰‹›€]{6}")


def parse_message(content: bytes, envelope_sender: str | None = None) -> ParsedMessage:
    """Parse the raw message `content`.

    Never raises. An unparsable message keeps its headers and gets a `parse_error`, so triage escalates it.
    """
    try:
        return _parse_mime_tree(mime.parse_mime(content), envelope_sender)
    except Exception as error:
        parse_error = str(error if isinstance(error, errors.MessageLimitError) else errors.MALFORMED)
        return parse_header_section(content, envelope_sender, parse_error)


def parse_header_section(content: bytes, envelope_sender: str | None, parse_error: str) -> ParsedMessage:
    """Parse only the headers of `content`, whose body is not read because of `parse_error`."""
    message = _parse_header_fields(mime.parse_headers(content), envelope_sender, None)
    return replace(message, parse_error=parse_error)


def parse_messages(raw_messages: Sequence[tuple[bytes, str | None]]) -> list[ParsedMessage]:
    """Parse each pair of content and envelope sender. A worker process runs this once for a batch."""
    return [parse_message(content, envelope_sender) for content, envelope_sender in raw_messages]


def _parse_mime_tree(root: Message, envelope_sender: str | None) -> ParsedMessage:
    message = _parse_header_fields(root, envelope_sender, None)
    is_reply = bool(message.references) or message.has_subject_prefix
    body = extract_body(root, is_reply=is_reply)
    # A raw 8-bit subject is too short for charset detection.
    if body.charset not in (None, "utf-8") and not all(value.isascii() for _, value in root.raw_items()):
        message = _parse_header_fields(root, envelope_sender, body.charset)
    parts = list(mime.iter_leaf_parts(root))
    content_types = frozenset(part.get_content_type() for part in parts)
    split = _split_body(root, body, is_reply, has_html="text/html" in content_types)
    reply_text = re.sub(r"\n{3,}", "\n\n", "\n".join(strip_signature(split.reply_lines))).strip()
    subject = "" if message.has_subject_prefix else strip_subject_tag(message.subject)
    question = f"{subject}\n{reply_text}".strip()
    cited_conversation_ids = (
        *message.cited_conversation_ids,
        *REFERENCE_CODE.findall(message.subject + body.text)[:MAX_REFERENCES],
    )
    message = replace(
        message,
        question=question[: errors.MAX_QUESTION_CHARACTERS],
        reply_text=reply_text[:EXCERPT_CHARACTERS],
        has_only_attachments=_has_only_attachments(reply_text[:EXCERPT_CHARACTERS], body, parts),
        has_text_in_quote=has_text_in_quote(split, message.sender, message.sender_name),
        body_excerpt=body.text.lstrip()[:EXCERPT_CHARACTERS],
        language=detect_language(question[:EXCERPT_CHARACTERS]),
        content_types=content_types,
        cited_conversation_ids=tuple(dict.fromkeys(cited_conversation_ids)),
        fingerprint=_compute_fingerprint(message, parts),
        parse_error=str(_find_parse_error(question, body, content_types) or ""),
    )
    return replace(message, dsn=parse_dsn(message, root)) if is_bounce(message) else message


def _parse_header_fields(root: Message, envelope_sender: str | None, charset: str | None) -> ParsedMessage:
    headers = extract_headers(root, charset)

    def get_first_value(name: str) -> str:
        return headers.get(name, [""])[0]

    sender_name, sender = parse_first_mailbox(get_first_value("from"))
    subject = decode_words(get_first_value("subject"))[:MAX_SUBJECT_CHARACTERS]
    thread_headers = f"{get_first_value('references')} {get_first_value('in-reply-to')}"
    references = list(dict.fromkeys(parse_message_ids(thread_headers)))
    references = references[:1] + references[1:][-MAX_REFERENCES:]
    if envelope_sender is None and "return-path" in headers:
        envelope_sender = get_first_value("return-path").strip("<> ")
    return ParsedMessage(
        headers=headers,
        envelope_sender=envelope_sender and envelope_sender.lower(),
        sender=sender,
        sender_name=sender_name[:MAX_NAME_CHARACTERS],
        reply_to=parse_first_mailbox(get_first_value("reply-to"))[1],
        subject=subject,
        base_subject=get_base_subject(subject),
        message_id=next(iter(parse_message_ids(get_first_value("message-id"))), ""),
        references=tuple(references),
        cited_conversation_ids=tuple(
            match["conversation"] for match in OWN_MESSAGE_ID.finditer(" ".join(references))
        ),
    )


def _split_body(root: Message, body: MessageBody, is_reply: bool, *, has_html: bool) -> QuoteSplit:
    """Split `body`. If it does not show where a quotation ends, its HTML alternative may."""
    split = split_quoted_text(strip_boilerplate(body.text), is_reply=is_reply)
    if split.unmarked_lines and has_html:
        with suppress(errors.MessageLimitError):
            html_text = extract_body(root, is_reply=is_reply, prefers_html=True).text
            html_split = split_quoted_text(strip_boilerplate(html_text), is_reply=is_reply)
            if QUOTE_PLACEHOLDER in html_text and not html_split.unmarked_lines:
                return html_split
    return split


def _has_only_attachments(reply_text: str, body: MessageBody, parts: Sequence[Message]) -> bool:
    if _FILLER.sub("", _IMAGE_PLACEHOLDER.sub("", reply_text)):
        return False
    return body.has_images or any(
        not (is_inline_text(part) or _SIGNATURE_TYPE.search(part.get_content_type())) for part in parts
    )


def _find_parse_error(
    question: str, body: MessageBody, content_types: frozenset[str]
) -> LocalizedText | None:
    if content_types & _ENCRYPTED_TYPES or "-----BEGIN PGP MESSAGE" in body.text:
        return errors.ENCRYPTED
    if content_types & _TNEF_TYPES and not body.text.strip():
        return errors.TNEF_ONLY
    if _MOJIBAKE.search(question):
        return errors.WRONG_CHARSET
    if len(question) > errors.MAX_QUESTION_CHARACTERS:
        return errors.QUESTION_TOO_LONG
    return None


def _compute_fingerprint(message: ParsedMessage, parts: Sequence[Message]) -> str:
    """Hash the sender, Message-ID, date, subject and content.

    Relays add headers, so the raw bytes are unsuitable. Some senders reuse or omit Message-IDs, so the
    Message-ID alone is insufficient. Fingerprints are stored: the hashed bytes must not change.
    """
    date = message.get_header("date")
    if not (message.message_id or date):
        return ""
    identity = (message.sender, message.message_id, date, message.subject)
    digest = blake2b(repr(identity).encode(), digest_size=16)
    for part in parts:
        digest.update(mime.decode_payload(part).replace(b"\r\n", b"\n").rstrip())
    return digest.hexdigest()
