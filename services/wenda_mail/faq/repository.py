"""Storage of the entries and the lexicon. Every change increments the version that live matchers poll."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from itertools import batched
from typing import ClassVar

from pydantic import TypeAdapter
from sqlalchemy import delete, func, update
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_mail.faq.entries import FaqEntry
from wenda_mail.faq.merge import build_base, has_shared_text
from wenda_mail.matching.cases import Lexicon
from wenda_mail.schema import EntryBaseRow, EntryRow, FaqStateRow, FeedbackRow
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import ConflictError, NotFoundError

ID_BATCH_SIZE = 5000  # Ids in one statement. Both databases limit the number of parameters.

_LEXICON_ADAPTER = TypeAdapter(Lexicon)
_ENTRY_ADAPTER = TypeAdapter(FaqEntry)


@dataclass(frozen=True)
class DetachedFeedback:
    """The values that `detach_feedback` replaced in one `FeedbackRow`."""

    __pydantic_config__: ClassVar = {"extra": "forbid"}

    mail_id: str
    entry_id: str
    values: dict[str, str | bool | float | None]
    learned_at: datetime | None


async def get_faq_version(session: AsyncSession) -> int:
    return (await session.exec(select(FaqStateRow.version))).one()


async def increment_faq_version(uow: UnitOfWork) -> None:
    """Increment the version. Call this before the change, because its row lock also serializes writers."""
    await uow.execute_statement(update(FaqStateRow).values(version=FaqStateRow.version + 1))


async def load_entries(session: AsyncSession) -> list[FaqEntry]:
    """Return all entries, in the order in which they were added."""
    rows = await session.exec(
        select(EntryRow).order_by(col(EntryRow.position)).execution_options(populate_existing=True)
    )
    return [
        FaqEntry(row.id, row.answer, tuple(row.phrasings), row.agents_only, row.expires_at) for row in rows
    ]


async def load_answers(session: AsyncSession, entry_ids: Collection[str]) -> dict[str, str]:
    """Return the answer for each of `entry_ids` that exists."""
    query = select(EntryRow.id, EntryRow.answer).where(col(EntryRow.id).in_(entry_ids))
    return dict((await session.exec(query)).all())


async def load_approved_answers(session: AsyncSession, entry_ids: Collection[str]) -> dict[str, str]:
    """Return the answer for each of `entry_ids` that may be sent automatically now."""
    query = select(EntryRow.id, EntryRow.answer, EntryRow.agents_only, col(EntryRow.expires_at))
    rows = await session.exec(query.where(col(EntryRow.id).in_(entry_ids)))
    entries = (
        FaqEntry(entry_id, answer, (), agents_only, expires_at)
        for entry_id, answer, agents_only, expires_at in rows
    )
    return {entry.id: entry.answer for entry in entries if entry.is_approved(get_current_time())}


async def require_entry(session: AsyncSession, entry_id: str) -> None:
    """Raise `NotFoundError` unless the entry exists."""
    if not await load_answers(session, [entry_id]):
        raise NotFoundError("faq.entry_not_found", entry_id=entry_id)


async def add_entry(uow: UnitOfWork, entry: FaqEntry) -> None:
    """Add `entry`. It gets the learned cases of a deleted entry with its id only if they share a text."""
    await increment_faq_version(uow)
    if await load_answers(uow, [entry.id]):
        raise ConflictError("faq.entry_exists", entry_id=entry.id)
    base, tombstone = build_base(entry), await uow.get(EntryBaseRow, entry.id)
    if not (tombstone and has_shared_text(base, _ENTRY_ADAPTER.validate_json(tombstone.content))):
        await detach_feedback(uow, {entry.id})
    await store_entries(uow, [entry])
    await store_bases(uow, [base])


async def update_entry(uow: UnitOfWork, entry: FaqEntry) -> None:
    """Replace a stored entry. Its merge base stays, so importing the same file again keeps this edit."""
    await increment_faq_version(uow)
    await require_entry(uow, entry.id)
    await store_entries(uow, [entry])


async def delete_entry(uow: UnitOfWork, entry_id: str) -> None:
    """Delete an entry, and leave a tombstone so that importing the same file again does not add it."""
    await increment_faq_version(uow)
    await require_entry(uow, entry_id)
    if not await uow.get(EntryBaseRow, entry_id):
        await store_bases(
            uow, [build_base(entry) for entry in await load_entries(uow) if entry.id == entry_id]
        )
    await delete_entries(uow, [entry_id])


async def store_entries(uow: UnitOfWork, entries: Sequence[FaqEntry]) -> None:
    """Insert or replace `entries`. New ones are appended, and existing ones keep their positions."""
    if not entries:
        return
    last_position = (await uow.exec(select(func.max(EntryRow.position)))).one() or 0
    rows = [vars(entry) | {"position": position} for position, entry in enumerate(entries, last_position + 1)]
    insert = uow.build_upsert(EntryRow)
    new_values = {
        name: insert.excluded[name] for name in ("answer", "phrasings", "agents_only", "expires_at")
    }
    await uow.execute_statement(insert.on_conflict_do_update(index_elements=["id"], set_=new_values), rows)


async def delete_entries(uow: UnitOfWork, entry_ids: Sequence[str]) -> None:
    for batch in batched(entry_ids, ID_BATCH_SIZE, strict=False):
        await uow.execute_statement(delete(EntryRow).where(col(EntryRow.id).in_(batch)))


async def load_bases(session: AsyncSession) -> dict[str, FaqEntry]:
    """Return the merge base of each stored or deleted entry that has one, by entry id."""
    rows = await session.exec(select(EntryBaseRow.entry_id, EntryBaseRow.content))
    return {entry_id: _ENTRY_ADAPTER.validate_json(content) for entry_id, content in rows}


async def store_bases(uow: UnitOfWork, bases: Sequence[FaqEntry]) -> None:
    if rows := [{"entry_id": base.id, "content": _ENTRY_ADAPTER.dump_json(base).decode()} for base in bases]:
        insert = uow.build_upsert(EntryBaseRow)
        new_values = {"content": insert.excluded.content}
        await uow.execute_statement(
            insert.on_conflict_do_update(index_elements=["entry_id"], set_=new_values), rows
        )


async def delete_bases(uow: UnitOfWork, entry_ids: Sequence[str]) -> None:
    for batch in batched(entry_ids, ID_BATCH_SIZE, strict=False):
        await uow.execute_statement(delete(EntryBaseRow).where(col(EntryBaseRow.entry_id).in_(batch)))


async def detach_feedback(uow: UnitOfWork, entry_ids: Collection[str]) -> list[DetachedFeedback]:
    """Remove the labels and predictions that name `entry_ids`, which now belong to other entries.

    The questions become unanswered again. The result lets `reattach_feedback` restore them.
    """
    detached = []
    for batch in batched(entry_ids, ID_BATCH_SIZE, strict=False):
        names_entry = col(FeedbackRow.label_entry_id).in_(batch) | col(FeedbackRow.predicted_entry_id).in_(
            batch
        )
        for row in await uow.exec(select(FeedbackRow).where(names_entry)):
            new_values: dict[str, bool | None] = {}
            if row.label_entry_id in entry_ids:
                new_values |= {"is_labeled": False, "label_entry_id": None, "is_confident": False}
            if row.predicted_entry_id in entry_ids:
                new_values |= {"predicted_entry_id": None, "confidence": None, "is_confident": False}
            entry_id = row.label_entry_id if row.label_entry_id in entry_ids else row.predicted_entry_id
            old_values = {name: getattr(row, name) for name in new_values}
            detached.append(DetachedFeedback(row.mail_id, str(entry_id), old_values, row.learned_at))
            row.sqlmodel_update(new_values)
            if not row.is_labeled:
                row.learned_at = None
    await uow.flush()
    return detached


async def reattach_feedback(
    uow: UnitOfWork, detached: Iterable[DetachedFeedback], entry_ids: Collection[str]
) -> None:
    """Restore the feedback that was detached from `entry_ids`, unless it was erased or labeled anew."""
    for feedback in detached:
        row = await uow.get(FeedbackRow, feedback.mail_id) if feedback.entry_id in entry_ids else None
        if row and row.learned_at in (None, feedback.learned_at):
            row.sqlmodel_update({**feedback.values, "learned_at": feedback.learned_at})


async def load_lexicon(session: AsyncSession) -> Lexicon:
    return _LEXICON_ADAPTER.validate_python((await session.exec(select(FaqStateRow.lexicon))).one())


async def store_lexicon(uow: UnitOfWork, lexicon: Lexicon) -> None:
    statement = update(FaqStateRow).values(lexicon=asdict(lexicon), version=FaqStateRow.version + 1)
    await uow.execute_statement(statement)
