"""Imports of FAQ files, each recorded so that it can be undone."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import PurePath
from typing import ClassVar

from pydantic import TypeAdapter
from sqlalchemy import delete
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_mail.faq import repository
from wenda_mail.faq.entries import Faq, FaqEntry
from wenda_mail.faq.merge import EntryChange, FaqChanges, Resolver, build_base, merge_entry, merge_faq
from wenda_mail.faq.repository import DetachedFeedback
from wenda_mail.schema import FaqImportRow
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import ConflictError, InputProblems, NotFoundError
from wenda_runtime.i18n import LocalizedText, join_lines

MAX_RECORDED_IMPORTS = 20
MAX_REPORTED_CONFLICTS = 100


@dataclass(frozen=True)
class UndoLog:
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    entry_changes: list[EntryChange]
    detached_feedback: list[DetachedFeedback]


@dataclass(frozen=True)
class FaqImportSummary:
    """A recorded import. The field names are the keys of the JSON output."""

    id: int
    source: str
    author: str
    imported_at: datetime
    added: int
    changed: int


@dataclass
class FaqUndoResult:
    """The ids of the entries that an undo removed, restored, and kept because of a later edit."""

    removed: list[str] = field(default_factory=list)
    restored: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)


_UNDO_LOG_ADAPTER = TypeAdapter(UndoLog)


async def preview_faq_import(
    session: AsyncSession, faq: Faq, resolve: Resolver = lambda _: None
) -> FaqChanges:
    """Return what `import_faq` would change, without storing anything."""
    return merge_faq(
        await repository.load_entries(session), await repository.load_bases(session), faq, resolve
    )


async def import_faq(
    uow: UnitOfWork,
    faq: Faq,
    resolve: Resolver = lambda _: None,
    *,
    accept_ambiguities: bool = False,
    author: str = "",
) -> FaqChanges:
    """Merge `faq` into the stored entries. An open conflict or ambiguity raises, and stores nothing."""
    if not accept_ambiguities:
        InputProblems(faq.ambiguities).raise_if_any(LocalizedText("faq.confirm_ambiguities"))
    await repository.increment_faq_version(uow)
    changes = await preview_faq_import(uow, faq, resolve)
    if unresolved := changes.unresolved:
        messages = join_lines(divergence.message for divergence in unresolved[:MAX_REPORTED_CONFLICTS])
        raise ConflictError("faq.unresolved_conflicts", count=len(unresolved), conflicts=messages)
    entry_changes = changes.entry_changes
    detached_feedback = await repository.detach_feedback(
        uow, {change.after.id for change in entry_changes if change.is_new_subject}
    )
    await repository.store_entries(
        uow, [change.after for change in entry_changes if change.after != change.before]
    )
    await repository.store_bases(uow, [change.base_after for change in entry_changes])
    if changes.added or changes.updates:
        row = FaqImportRow(
            source=PurePath(faq.source).name,
            author=author,
            imported_at=get_current_time(),
            added_count=len(changes.added),
            changed_count=len(changes.updates),
            undo_log=_UNDO_LOG_ADAPTER.dump_json(UndoLog(entry_changes, detached_feedback)).decode(),
        )
        uow.add(row)
        newest_ids = select(FaqImportRow.id).order_by(col(FaqImportRow.id).desc()).limit(MAX_RECORDED_IMPORTS)
        await uow.execute_statement(delete(FaqImportRow).where(col(FaqImportRow.id).not_in(newest_ids)))
    return changes


async def list_faq_imports(session: AsyncSession) -> list[FaqImportSummary]:
    """Return the imports that can be undone, newest first."""
    names = ("id", "source", "author", "imported_at", "added_count", "changed_count")
    query = select(*(getattr(FaqImportRow, name) for name in names)).order_by(col(FaqImportRow.id).desc())
    return [FaqImportSummary(*row) for row in await session.exec(query)]


async def undo_faq_import(uow: UnitOfWork, import_id: int) -> FaqUndoResult:
    """Revert an import. What was edited or imported since then is kept."""
    await repository.increment_faq_version(uow)
    if not (0 < import_id < 2**63 and (row := await uow.get(FaqImportRow, import_id))):
        raise NotFoundError("faq.import_not_found", import_id=import_id)
    undo_log = _UNDO_LOG_ADAPTER.validate_json(row.undo_log)
    await uow.delete(row)
    entries = {entry.id: entry for entry in await repository.load_entries(uow)}
    result = FaqUndoResult()
    restored_entries: list[FaqEntry] = []
    reverted_changes: list[EntryChange] = []
    for change in undo_log.entry_changes:
        entry_id, stored = change.after.id, entries.get(change.after.id)
        if not stored or change.before == change.after:
            reverted_changes.append(change)
            continue
        reverted: FaqEntry | None = change.before
        has_conflict = stored != change.after
        if has_conflict and change.before and not change.is_new_subject:
            reverted, has_conflict = merge_entry(build_base(change.after), stored, change.before)
        if has_conflict:
            result.kept.append(entry_id)
            continue
        reverted_changes.append(change)
        (result.restored if reverted else result.removed).append(entry_id)
        restored_entries.extend([reverted] if reverted else [])

    await repository.delete_entries(uow, result.removed)
    await repository.store_entries(uow, restored_entries)
    bases = await repository.load_bases(uow)
    base_changes = [change for change in reverted_changes if bases.get(change.after.id) == change.base_after]
    await repository.delete_bases(uow, [change.after.id for change in base_changes])
    await repository.store_bases(uow, [change.base_before for change in base_changes if change.base_before])
    # Cases learned since the import belong to the entry that is now gone.
    replaced_ids = {change.after.id for change in reverted_changes if change.is_new_subject}
    await repository.detach_feedback(uow, replaced_ids)
    await repository.reattach_feedback(uow, undo_log.detached_feedback, replaced_ids)
    return result
