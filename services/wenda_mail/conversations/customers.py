"""Loads, exports and erases the data that is stored about one customer."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, CompoundSelect, delete, func, union
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_mail.conversations.search import normalize_for_search
from wenda_mail.conversations.transitions import acquire_triage_lock
from wenda_mail.faq.entries import FaqEntry
from wenda_mail.faq.repository import load_entries
from wenda_mail.learning.repository import delete_customer_feedback, export_customer_feedback
from wenda_mail.parsing.headers import strip_subaddress
from wenda_mail.schema import (
    ConversationRow,
    CustomerRow,
    FeedbackRow,
    MailRow,
    NoteRow,
    RawMessageRow,
    ReplyFileRow,
    ReplyKind,
    ReplyRow,
)
from wenda_mail.triage.rules import TriageAction
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import InvalidInputError, NotFoundError

# The shortest run of text that counts as taken from a mail: 8 Chinese characters, or 24 Latin letters.
MIN_SHARED_BYTES = 24


@dataclass(frozen=True)
class Erasure:
    row_counts: dict[str, int]  # By category.
    entry_ids: list[str]  # The FAQ entries that still contain the customer's words.


async def load_customer(
    session: AsyncSession, address: str, limit: int | None = None
) -> tuple[CustomerRow, Sequence[ConversationRow]]:
    """Return the customer and up to `limit` of their conversations, newest first."""
    normalized_address = address.strip().lower()
    customer = await session.get(CustomerRow, normalized_address) or await _find_ignored_sender(
        session, normalized_address
    )
    if not customer:
        raise NotFoundError("conversation.customer_not_found", address=address)
    statement = (
        select(ConversationRow)
        .where(ConversationRow.customer == customer.address)
        .order_by(col(ConversationRow.opened_at).desc())
        .limit(limit)
    )
    return customer, (await session.exec(statement)).all()


async def unblock_address(uow: UnitOfWork, address: str) -> None:
    """Allow mail again to an address that was suppressed after a hard bounce."""
    customer, _ = await load_customer(uow, address)
    customer.undeliverable = None


async def export_customer(session: AsyncSession, address: str) -> dict[str, Any]:
    """Return all rows about `address` with any subaddress, by category. Binary content is in Base64."""
    addresses = await _list_addresses(session, address)
    feedback = [row for variant in addresses for row in await export_customer_feedback(session, variant)]
    export: dict[str, Any] = {"address": address.strip().lower(), "learnt": feedback}
    for category, (table, condition) in _build_customer_filters(addresses).items():
        rows = [row.model_dump() for row in await session.exec(select(table).where(condition))]
        export[category] = [
            row | {"content": b64encode(row["content"]).decode()} if "content" in row else row for row in rows
        ]
    return export


async def erase_customer(uow: UnitOfWork, address: str) -> Erasure:
    """Delete all rows about `address` with any subaddress. FAQ entries are kept, and only listed."""
    await acquire_triage_lock(uow)
    addresses = await _list_addresses(uow, address)
    entries = await _find_derived_entries(uow, addresses)
    row_counts = {"learnt": 0}
    for variant in addresses:
        row_counts["learnt"] += len(await export_customer_feedback(uow, variant))
        await delete_customer_feedback(uow, variant)
    for category, (table, condition) in _build_customer_filters(addresses).items():
        statement = delete(table).where(condition).returning(*table.__table__.primary_key)
        row_counts[category] = len((await uow.execute_statement(statement)).all())
    uow.has_erasure = True
    return Erasure(row_counts, [entry.id for entry in entries])


async def find_derived_entries(session: AsyncSession, address: str) -> list[FaqEntry]:
    """Return the FAQ entries that contain `address`, its owner's words, or an agent's own answer to them."""
    return await _find_derived_entries(session, await _list_addresses(session, address))


async def _find_derived_entries(session: AsyncSession, addresses: Sequence[str]) -> list[FaqEntry]:
    # A mail that was answered automatically resembles an entry that existed before it.
    statement = select(MailRow.question).where(
        col(MailRow.customer).in_(addresses), MailRow.action != TriageAction.REPLY
    )
    questions = [*await session.exec(statement)]
    statement = select(FeedbackRow.question).where(  # Learned cases outlive their mails.
        col(FeedbackRow.customer).in_(addresses), col(FeedbackRow.is_labeled)
    )
    questions += await session.exec(statement)
    replies = select(ReplyRow.text, ReplyRow.entries).where(
        col(ReplyRow.mailbox) == strip_subaddress(addresses[0]), ReplyRow.kind == ReplyKind.AGENT
    )
    own_answers = {_normalize_text(text) for text, entry_ids in await session.exec(replies) if not entry_ids}
    lines = {_normalize_text(line) for question in questions for line in (question, *question.split("\n"))}
    shingles = {shingle for line in lines for shingle in _list_shingles(line)}

    def is_derived(entry: FaqEntry) -> bool:
        entry_text = " ".join([entry.answer, *entry.phrasings]).lower()
        return (
            any(address in entry_text for address in addresses)
            or _normalize_text(entry.answer) in own_answers
            or any(not shingles.isdisjoint(_list_shingles(_normalize_text(text))) for text in entry.phrasings)
        )

    return list(filter(is_derived, await load_entries(session)))


def _normalize_text(text: str) -> bytes:
    return "".join(filter(str.isalnum, normalize_for_search(text))).encode()


def _list_shingles(text: bytes) -> list[bytes]:
    """Return each run of `MIN_SHARED_BYTES` in `text`. A shorter text is its own only run."""
    run_count = max(len(text) - MIN_SHARED_BYTES + 1, 1) if text else 0
    return [text[start : start + MIN_SHARED_BYTES] for start in range(run_count)]


async def _find_ignored_sender(session: AsyncSession, address: str) -> CustomerRow | None:
    """Return an unstored record for a sender who has no customer row, because all their mail was ignored."""
    received_at = col(MailRow.received_at)
    statement = select(func.min(received_at), func.max(received_at)).where(MailRow.customer == address)
    first_seen_at, last_seen_at = (await session.exec(statement)).one()
    if not (address and first_seen_at):
        return None
    return CustomerRow(address=address, name="", first_seen_at=first_seen_at, last_seen_at=last_seen_at)


async def _list_addresses(session: AsyncSession, address: str) -> list[str]:
    """Return `address` without a subaddress, and then each stored form of it that has one."""
    if "@" not in address:
        raise InvalidInputError("conversation.invalid_address", address=address)
    mailbox = strip_subaddress(address.strip().lower())
    prefix = f"{mailbox.rpartition('@')[0]}+"
    columns = (CustomerRow.address, MailRow.customer, FeedbackRow.customer, RawMessageRow.envelope_sender)
    statement: CompoundSelect[Any] = union(
        *(select(column).where(col(column).startswith(prefix, autoescape=True)) for column in columns)
    )
    candidates = (await (await session.connection()).execute(statement)).scalars()
    return [mailbox, *sorted(variant for variant in candidates if strip_subaddress(variant) == mailbox)]


def _build_customer_filters(addresses: Sequence[str]) -> dict[str, tuple[Any, ColumnElement[bool]]]:
    """Return the table and the condition for each category of data about `addresses`, in deletion order.

    Each condition reads only tables that come later. Search text is deleted with its mail, by cascade.
    """
    conversation_ids = select(ConversationRow.id).where(col(ConversationRow.customer).in_(addresses))
    # Combined with UNION, because PostgreSQL would scan the whole table for an OR.
    mail_id_queries = [
        select(MailRow.id).where(col(MailRow.customer).in_(addresses)),
        select(MailRow.id).where(col(MailRow.conversation_id).in_(conversation_ids)),
    ]
    is_triaged = select(MailRow.id).where(MailRow.id == RawMessageRow.id).exists()
    untriaged_ids = (
        select(RawMessageRow.id)
        .where(col(RawMessageRow.envelope_sender).in_(addresses), ~is_triaged)
        .correlate(None)
    )
    is_customer_reply = col(ReplyRow.conversation_id).in_(conversation_ids)
    reply_ids = select(ReplyRow.id).where(is_customer_reply)
    return {
        "originals": (RawMessageRow, col(RawMessageRow.id).in_(union(*mail_id_queries, untriaged_ids))),
        "attachments": (ReplyFileRow, col(ReplyFileRow.reply_id).in_(reply_ids)),
        "replies": (ReplyRow, is_customer_reply),
        "notes": (NoteRow, col(NoteRow.conversation_id).in_(conversation_ids)),
        "mails": (MailRow, col(MailRow.id).in_(union(*mail_id_queries))),
        "conversations": (ConversationRow, col(ConversationRow.customer).in_(addresses)),
        "customer": (CustomerRow, col(CustomerRow.address).in_(addresses)),
    }
