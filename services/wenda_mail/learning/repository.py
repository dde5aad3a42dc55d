"""Storage of feedback: customers' questions, with their predictions, labels and ratings."""

from collections.abc import Collection, Sequence
from dataclasses import fields
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, case, delete, or_, select, update
from sqlmodel import col
from sqlmodel import select as select_rows
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_mail.faq.entries import FaqEntry
from wenda_mail.faq.repository import (
    add_entry,
    increment_faq_version,
    load_entries,
    load_lexicon,
    require_entry,
)
from wenda_mail.learning.training_data import MAX_RECENT_OUTCOMES, FeedbackRecord, TrainingData
from wenda_mail.schema import FeedbackRow
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import InvalidInputError, NotFoundError

_FIELD_NAMES = [field.name for field in fields(FeedbackRecord)]
_IS_LEARNED = col(FeedbackRow.learned_at).is_not(None)
_NEWEST_FIRST = (col(FeedbackRow.asked_at).desc(), col(FeedbackRow.mail_id))


async def store_feedback(uow: UnitOfWork, records: Sequence[FeedbackRecord]) -> None:
    """Store questions for later labeling, rating and clustering. An existing mail's record is unchanged."""
    rows = [
        {name: getattr(record, name) for name in _FIELD_NAMES} | {"asked_at": get_current_time()}
        for record in records
    ]
    if rows:
        await uow.execute_statement(uow.build_upsert(FeedbackRow).on_conflict_do_nothing(), rows)


async def retain_case(
    uow: UnitOfWork, question: str, entry_id: str | None, *, mail_id: str, customer: str
) -> None:
    """Store `question` with an agent's label. `entry_id` is `None` if the agent answered in free text."""
    await increment_faq_version(uow)
    await store_feedback(uow, [FeedbackRecord(mail_id, customer, question)])
    await label_questions(uow, [mail_id], entry_id)


async def label_questions(uow: UnitOfWork, mail_ids: Collection[str], entry_id: str | None) -> None:
    """Label the stored questions of `mail_ids` with an entry, or as out of scope if `entry_id` is `None`."""
    await increment_faq_version(uow)
    if entry_id is not None:
        await require_entry(uow, entry_id)
    await _update_feedback(
        uow, mail_ids, is_labeled=True, label_entry_id=entry_id, learned_at=get_current_time()
    )


async def create_entry_from_questions(uow: UnitOfWork, mail_ids: Collection[str], entry: FaqEntry) -> None:
    """Add `entry` to the FAQ, and label the stored questions of `mail_ids` with it."""
    if not (entry.id and entry.answer and entry.phrasings and all(entry.phrasings)):
        raise InvalidInputError("faq.entry_incomplete")
    await add_entry(uow, entry)
    await label_questions(uow, mail_ids, entry.id)


async def undo_learning(uow: UnitOfWork, mail_ids: Collection[str]) -> None:
    """Remove the cases learned from `mail_ids`. A rating stays stored, so its link cannot be used again."""
    await increment_faq_version(uow)
    await _update_feedback(uow, mail_ids, is_labeled=False, label_entry_id=None, learned_at=None)


async def load_training_data(session: AsyncSession) -> TrainingData:
    """Return the FAQ, with all feedback that was learned from and the most recent predictions."""
    predicted_ids = select(col(FeedbackRow.mail_id)).where(col(FeedbackRow.confidence).is_not(None))
    is_recent = col(FeedbackRow.mail_id).in_(
        predicted_ids.order_by(*_NEWEST_FIRST).limit(MAX_RECENT_OUTCOMES)
    )
    records = await _list_feedback(session, or_(_IS_LEARNED, is_recent))
    return TrainingData(await load_entries(session), await load_lexicon(session), records[::-1])


async def list_learned_feedback(session: AsyncSession, limit: int | None = None) -> list[FeedbackRecord]:
    """Return the records that have a label or a rating, newest first."""
    return await _list_feedback(session, _IS_LEARNED, limit)


async def list_unanswered_feedback(session: AsyncSession, limit: int) -> list[FeedbackRecord]:
    """Return the questions that no entry has answered, newest first."""
    is_unmatched = (
        ~col(FeedbackRow.is_confident) | col(FeedbackRow.is_labeled) | col(FeedbackRow.was_helpful).is_(False)
    )
    return await _list_feedback(session, is_unmatched & col(FeedbackRow.label_entry_id).is_(None), limit)


async def export_customer_feedback(session: AsyncSession, customer: str) -> list[dict[str, Any]]:
    """Return every stored value of the customer's records, for a data export."""
    rows = await session.exec(select_rows(FeedbackRow).where(FeedbackRow.customer == customer))
    return [row.model_dump() for row in rows]


async def delete_customer_feedback(uow: UnitOfWork, customer: str) -> None:
    await increment_faq_version(uow)
    await uow.execute_statement(delete(FeedbackRow).where(col(FeedbackRow.customer) == customer))


async def purge_feedback_before(uow: UnitOfWork, cutoff: datetime) -> None:
    """Delete the questions asked before `cutoff`, except those that were learned from."""
    await uow.execute_statement(delete(FeedbackRow).where(col(FeedbackRow.asked_at) < cutoff, ~_IS_LEARNED))


async def _list_feedback(
    session: AsyncSession, condition: ColumnElement[bool], limit: int | None = None
) -> list[FeedbackRecord]:
    """Return the matching records, newest first. A rating that was undone is loaded as `None`."""
    active_rating = case((_IS_LEARNED, col(FeedbackRow.was_helpful)))
    columns = [
        active_rating if name == "was_helpful" else getattr(FeedbackRow, name) for name in _FIELD_NAMES
    ]
    query = select(*columns).where(condition).order_by(*_NEWEST_FIRST).limit(limit)
    return [FeedbackRecord(*row) for row in await (await session.connection()).execute(query)]


async def _update_feedback(uow: UnitOfWork, mail_ids: Collection[str], **values: object) -> None:
    statement = update(FeedbackRow).where(col(FeedbackRow.mail_id).in_(mail_ids)).values(**values)
    updated_ids = set((await uow.execute_statement(statement.returning(col(FeedbackRow.mail_id)))).scalars())
    if missing_ids := sorted(set(mail_ids) - updated_ids):
        raise NotFoundError("faq.question_not_found", mail_ids=missing_ids)
