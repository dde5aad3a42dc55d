"""Serializes stored replies as MIME messages, for the relay and the Sent folder."""

from base64 import encodebytes
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from email.charset import Charset
from email.utils import encode_rfc2231, format_datetime, formataddr
from itertools import repeat
from mimetypes import guess_type

from sqlalchemy.orm import Bundle
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_mail.learning.ratings import build_rating_links
from wenda_mail.outbound.renderer import RenderedReply, render_reply
from wenda_mail.outbound.template_repository import load_templates
from wenda_mail.parsing.identifiers import format_message_id
from wenda_mail.parsing.text import to_single_line
from wenda_mail.schema import CustomerRow, MailRow, ReplyFileRow, ReplyKind, ReplyRow
from wenda_mail.settings import MailSettings
from wenda_runtime.clock import get_current_time
from wenda_runtime.columns import is_in_bound_list
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.i18n import LocalizedText

_UTF8 = Charset("utf-8")
_HEADER_FOLD = "\r\n "
_MAIL_COLUMNS = ("id", "customer", "subject", "base_subject", "language", "message_id", "references")
# Bundles are plain rows with the models' attributes. Constructing ORM instances would take as long as
# composing the messages.
_SELECT_REPLIES_WITH_MAILS = (
    select(
        Bundle[ReplyRow]("reply", *(getattr(ReplyRow, name) for name in ReplyRow.model_fields)),
        Bundle[MailRow]("mail", *(getattr(MailRow, name) for name in _MAIL_COLUMNS)),
        col(CustomerRow.undeliverable).is_not(None),
    )
    .join_from(ReplyRow, MailRow, col(MailRow.id) == ReplyRow.mail_id)
    .outerjoin(CustomerRow, col(CustomerRow.address) == ReplyRow.recipient)
    .where(is_in_bound_list(ReplyRow.id, "ids"))
)


@dataclass(frozen=True)
class ComposedReply:
    reply: ReplyRow
    message_id: str
    content: bytes
    error: str = ""  # Why the reply cannot be sent. It has no `content` if a template failed.


async def compose_replies(
    session: AsyncSession, settings: MailSettings, reply_ids: Collection[str]
) -> dict[str, ComposedReply]:
    """Load, render and serialize replies, and return them by id. Erased replies are omitted."""
    rows = (await session.exec(_SELECT_REPLIES_WITH_MAILS, params={"ids": list(reply_ids)})).all()
    templates = await load_templates(session)
    rating_links = await build_rating_links(
        session, settings, [mail.id for reply, mail, _ in rows if reply.kind == ReplyKind.ANSWER]
    )
    files: Sequence[ReplyFileRow] = ()
    if agent_reply_ids := [reply.id for reply, *_ in rows if reply.kind == ReplyKind.AGENT]:
        statement = select(ReplyFileRow).where(col(ReplyFileRow.reply_id).in_(agent_reply_ids))
        files = (await session.exec(statement.order_by(col(ReplyFileRow.id)))).all()
    composed_replies = {}
    for reply, mail, is_undeliverable in rows:
        try:
            rendered_reply = render_reply(reply, mail, settings, templates, rating_links.get(mail.id, ""))
        except InvalidInputError as error:
            composed_replies[reply.id] = ComposedReply(reply, "", b"", str(error))
            continue
        reply_files = [file for file in files if file.reply_id == reply.id]
        composed_reply = serialize_reply(reply, mail, settings, rendered_reply, reply_files)
        if is_undeliverable and reply.kind != ReplyKind.NOTIFICATION:
            composed_reply = replace(composed_reply, error=str(LocalizedText("mail.address_suppressed")))
        composed_replies[reply.id] = composed_reply
    return composed_replies


def serialize_reply(
    reply: ReplyRow,
    mail: MailRow,
    settings: MailSettings,
    rendered_reply: RenderedReply,
    files: Sequence[ReplyFileRow] = (),
) -> ComposedReply:
    """Return the MIME message for `reply`, threaded under `mail`.

    The standard library's generator is not used: it takes longer than sending the message, and it turns a
    long Message-ID or a Chinese address into encoded words, which invalidates both.
    """
    message_id = format_message_id(reply.conversation_id, reply.id, _get_ascii_domain(settings.address))
    headers = {
        "From": _format_from_header(settings),
        "To": reply.recipient,
        "Subject": _encode_header_text(rendered_reply.subject),
        "Date": format_datetime(reply.sent_at or get_current_time()),
        "Message-ID": message_id,
        **_build_loop_prevention_headers(reply, settings),
    }
    if reply.kind != ReplyKind.NOTIFICATION:
        headers["In-Reply-To"] = mail.message_id
        headers["References"] = _HEADER_FOLD.join(f"{mail.references} {mail.message_id}".split())
    header_lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items() if value)
    body = _serialize_body(reply, rendered_reply)
    if files:
        body = _serialize_multipart(
            "mixed", f"=_files_{reply.id}", [body, *map(_serialize_attachment, files)]
        )
    return ComposedReply(reply, message_id, header_lines.encode() + b"MIME-Version: 1.0\r\n" + body)


def _build_loop_prevention_headers(reply: ReplyRow, settings: MailSettings) -> dict[str, str]:
    """Return the headers that mark automatic mail: RFC 3834, section 5, Exchange's equivalent, and X-Loop."""
    if reply.kind == ReplyKind.AGENT:
        return {}
    return {
        "Auto-Submitted": "auto-generated" if reply.kind == ReplyKind.NOTIFICATION else "auto-replied",
        "X-Auto-Response-Suppress": "OOF, AutoReply",
        "X-Loop": settings.address if settings.address.isascii() else "",
    }


def _serialize_body(reply: ReplyRow, rendered_reply: RenderedReply) -> bytes:
    text_part = _serialize_part("text/plain; charset=utf-8", f"{rendered_reply.text}\n".encode())
    if rendered_reply.html is None:
        return text_part
    html_part = _serialize_part("text/html; charset=utf-8", rendered_reply.html.encode())
    return _serialize_multipart("alternative", f"=_{reply.id}", [text_part, html_part])


def _serialize_attachment(file: ReplyFileRow) -> bytes:
    media_type, content_encoding = guess_type(file.name)
    # A message/* part must not be in Base64 (RFC 2046, section 5.2.1).
    if not media_type or content_encoding or media_type.startswith("message/"):
        media_type = "application/octet-stream"
    encoded_name = encode_rfc2231(file.name, "utf-8")
    disposition = f"Content-Disposition: attachment;{_HEADER_FOLD}filename*={encoded_name}\r\n"
    return disposition.encode() + _serialize_part(media_type, file.content)


def _serialize_part(media_type: str, content: bytes) -> bytes:
    headers = f"Content-Type: {media_type}\r\nContent-Transfer-Encoding: base64\r\n\r\n"
    return headers.encode() + encodebytes(content).replace(b"\n", b"\r\n")


def _serialize_multipart(subtype: str, boundary: str, parts: Sequence[bytes]) -> bytes:
    header = f'Content-Type: multipart/{subtype}; boundary="{boundary}"\r\n'
    delimiter = f"\r\n--{boundary}\r\n".encode()
    return delimiter.join([header.encode(), *parts]) + f"\r\n--{boundary}--\r\n".encode()


def _encode_header_text(text: str) -> str:
    """Return `text` as a header value. Line breaks are removed first, which prevents header injection."""
    text = to_single_line(text)
    if text.isascii() and "=?" not in text:
        return text
    return _HEADER_FOLD.join(filter(None, _UTF8.header_encode_lines(text, repeat(66))))


def _format_from_header(settings: MailSettings) -> str:
    if not settings.address.isascii():  # `formataddr` accepts only ASCII addresses.
        return settings.address
    return formataddr((to_single_line(settings.desk_name), settings.address))


def _get_ascii_domain(address: str) -> str:
    return address.rpartition("@")[2].encode("idna").decode()
