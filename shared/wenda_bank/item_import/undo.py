"""Undoes an import. Work that was done after it is never lost."""

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import batched

from sqlalchemy import update
from sqlmodel import col, select

from wenda_bank import repository
from wenda_bank.item import Item
from wenda_bank.item_import import history
from wenda_bank.schema import ImportEntryRow, ImportRow
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import ConflictError, NotFoundError
from wenda_runtime.i18n import LocalizedText, join_lines

MAX_NAMED_ITEMS = 20


@dataclass
class UndoResult:
    """The ids of the items and drafts that an import had added or changed, by what undoing it did."""

    import_id: str
    file_name: str
    deleted: list[str] = field(default_factory=list)
    restored: list[str] = field(default_factory=list)  # With their earlier edition and statistics.
    archived: list[str] = field(default_factory=list)  # Added by the import, but since used in an exam.
    kept: list[str] = field(default_factory=list)  # Edited or imported again since.

    def describe(self) -> LocalizedText:
        lines = [
            LocalizedText(
                "item_import.undone",
                file_name=self.file_name,
                deleted=len(self.deleted),
                restored=len(self.restored),
            )
        ]
        if self.archived:
            lines.append(LocalizedText("item_import.undo_archived", item_ids=_abbreviate_ids(self.archived)))
        if self.kept:
            lines.append(LocalizedText("item_import.undo_kept", item_ids=_abbreviate_ids(self.kept)))
        return join_lines(lines)


def _abbreviate_ids(item_ids: list[str]) -> list[LocalizedText | str]:
    omitted_count = len(item_ids) - MAX_NAMED_ITEMS
    remainder = [LocalizedText("runtime.more", count=omitted_count)] if omitted_count > 0 else []
    return [*item_ids[:MAX_NAMED_ITEMS], *remainder]


async def undo_import(
    uow: UnitOfWork, bank: str, import_id: str | None, used_item_ids: Collection[str]
) -> UndoResult:
    """Undo an import or, without `import_id`, the latest that changed `bank` and is not undone."""
    await repository.lock_bank(uow, bank)
    record = await history.get_import(uow, bank, import_id or await _find_latest_import_id(uow, bank))
    if record.state == "undone":
        raise ConflictError("item_import.already_undone", import_id=record.id)
    entry_table = ImportEntryRow.metadata.tables["import_entry"]
    query = entry_table.select().where(
        entry_table.c.import_id == record.id, entry_table.c.merged.is_not(None)
    )
    entries = (await uow.execute_statement(query.order_by(entry_table.c.number))).all()
    rows = await repository.load_item_rows(uow, bank, [entry.item_id for entry in entries])
    result, restored_rows = UndoResult(record.id, record.file_name), []
    for entry in entries:
        if not (row := rows.get(entry.item_id)):
            continue
        if (row.authored, row.draft) != (entry.merged, entry.draft):
            result.kept.append(row.id)
        elif row.id in used_item_ids and (entry.previous is None or entry.previous_draft):
            result.archived.append(row.id)
        elif entry.previous is None:
            result.deleted.append(row.id)
        else:
            result.restored.append(row.id)
            is_new_edition = entry.change != "details"
            edition = Item.model_validate_json(row.authored).edition if is_new_edition else 0
            restored_rows.append(
                {
                    "item_id": row.id,
                    "authored": entry.previous,
                    "draft": entry.previous_draft,
                    "measured": entry.previous_measured if is_new_edition else row.measured,
                    "reworded": entry.previous_reworded if is_new_edition else row.reworded,
                    "undone_edition": max(row.undone_edition, edition),
                }
            )
    await repository.delete_item_rows(uow, bank, result.deleted)
    await repository.update_item_rows(uow, bank, restored_rows)
    archived_rows = [{"item_id": item_id, "is_archived": True} for item_id in result.archived]
    await repository.update_item_rows(uow, bank, archived_rows)
    await _mark_undone(uow, bank, result)
    await repository.record_bank_edit(uow, bank)
    return result


async def _find_latest_import_id(uow: UnitOfWork, bank: str) -> str:
    has_changes = (
        select(ImportEntryRow)
        .where(ImportEntryRow.import_id == ImportRow.id, col(ImportEntryRow.merged).is_not(None))
        .exists()
    )
    query = select(ImportRow.id).where(ImportRow.bank == bank, ImportRow.state == "applied", has_changes)
    if import_id := (await uow.exec(query.order_by(col(ImportRow.edit_count).desc()).limit(1))).first():
        return import_id
    raise NotFoundError("item_import.nothing_to_undo", bank=bank)


async def _mark_undone(uow: UnitOfWork, bank: str, result: UndoResult) -> None:
    """Stop merging against the import, except for the items that stay, and against deleted items at all."""
    await uow.execute_statement(update(ImportRow).filter_by(id=result.import_id).values(state="undone"))
    own_entries = update(ImportEntryRow).filter_by(import_id=result.import_id)
    await uow.execute_statement(own_entries.values(is_base=False))
    other_import_ids = select(ImportRow.id).where(ImportRow.bank == bank, ImportRow.id != result.import_id)
    other_entries = update(ImportEntryRow).where(col(ImportEntryRow.import_id).in_(other_import_ids))
    for statement, item_ids in (
        (own_entries.values(is_base=True), result.kept + result.archived),
        (other_entries.values(is_base=False), result.deleted),
    ):
        for id_batch in batched(item_ids, repository.IDS_PER_QUERY, strict=False):
            await uow.execute_statement(statement.where(col(ImportEntryRow.item_id).in_(id_batch)))
