"""Imports a parsed question file into a stored bank, without blocking other writers for long.

Short transactions store the import as pending, where it can be reviewed. One more applies it atomically.
"""

import asyncio
import json
from collections.abc import Callable
from datetime import timedelta
from itertools import batched

from sqlalchemy import delete, false, literal, select, update
from sqlmodel import col

from wenda_bank import repository
from wenda_bank.editions import classify_change
from wenda_bank.formats.parse_context import ParseContext
from wenda_bank.item import Item
from wenda_bank.item_import import history
from wenda_bank.item_import.copies import resolve_linked_images, skip_repeated_copies
from wenda_bank.item_import.planner import (
    ImportPlanner,
    ImportResult,
    classify_outcome,
    get_file_name,
    serialize_messages,
)
from wenda_bank.item_import.records import ImportProblems, ImportRecord
from wenda_bank.schema import ImageRow, ImportEntryRow, ImportImageRow, ImportRow, ItemRow
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.database import Database
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import MAX_REPORTED_PROBLEMS, ConflictError, InvalidInputError
from wenda_runtime.events import generate_id
from wenda_runtime.gc_tuning import pause_gc

ROWS_PER_TRANSACTION = 5000
IMAGES_PER_TRANSACTION = 20
MAX_BANK_NAME_LENGTH = 200
MAX_PENDING_AGE = timedelta(days=1)
MAX_FULLY_RECORDED_QUESTIONS = 5000  # Of a larger file, questions that are as last imported get no entry.
IMPORT_ID_LENGTH = 12


async def import_items(
    database: Database,
    bank: str,
    context: ParseContext,
    *,
    dry_run: bool = False,
    overwrite: bool = False,
    principal: str = "",
    on_progress: Callable[[float], None] = lambda _: None,
) -> ImportResult:
    """Store the items and drafts of `context` atomically.

    With `overwrite`, the file takes precedence over the bank. `on_progress` receives each further fraction of
    the work.
    """
    while True:
        result, edit_count = await _plan_import(database, bank, context, overwrite)
        if dry_run:
            return result
        if not any(entry["is_base"] or entry["warning"] for entry in result.entries):
            async with database.read() as session:
                result.version = await repository.get_bank_version(session, bank)
            return result
        import_id = await _store_pending_import(
            database, bank, context, result, edit_count, principal, on_progress
        )
        async with database.write() as uow:
            await repository.acquire_bank_lock(uow, bank)
            if await repository.get_bank_edit_count(uow, bank) == edit_count:
                result.import_id, result.version = import_id, await _apply_import(uow, bank, import_id)
                return result
            await history.delete_imports(uow, col(ImportRow.id) == import_id)  # Plan again.


async def preview_import(
    database: Database, bank: str, context: ParseContext, principal: str, *, overwrite: bool = False
) -> str:
    """Store an import as pending, for `principal` to review, and return its id. The bank does not change."""
    result, edit_count = await _plan_import(database, bank, context, overwrite)
    return await _store_pending_import(database, bank, context, result, edit_count, principal)


async def confirm_import(uow: UnitOfWork, record: ImportRecord) -> int:
    """Apply a pending import, and return the bank's version.

    Raises `ConflictError` if the bank has been edited since, because the preview would then be wrong.
    """
    await repository.acquire_bank_lock(uow, record.bank)
    row = await uow.get(ImportRow, record.id, populate_existing=True)
    edit_count = await repository.get_bank_edit_count(uow, record.bank)
    if not row or (row.state, row.edit_count) != ("pending", edit_count):
        raise ConflictError("item_import.preview_outdated")
    return await _apply_import(uow, record.bank, record.id)


async def discard_import(uow: UnitOfWork, record: ImportRecord) -> None:
    """Delete a pending import."""
    await repository.acquire_bank_lock(uow, record.bank)
    await history.delete_imports(uow, (col(ImportRow.id) == record.id) & (col(ImportRow.state) == "pending"))


async def accept_file_version(uow: UnitOfWork, record: ImportRecord, number: int) -> None:
    """Let the file take precedence for question `number` of a pending or applied import."""
    await repository.acquire_bank_lock(uow, record.bank)
    import_row = await uow.get(ImportRow, record.id, populate_existing=True)
    entry = await uow.get(ImportEntryRow, (record.id, number))
    if not (import_row and entry and entry.overwritten and entry.previous) or import_row.state == "undone":
        raise ConflictError("item_import.nothing_to_accept")
    item = Item.model_validate_json(entry.overwritten)
    change = classify_change(Item.model_validate_json(entry.previous), item)
    merged_json = entry.overwritten
    if import_row.state == "applied":
        row = (await repository.load_item_rows(uow, record.bank, [item.id])).get(item.id)
        if not row or row.draft or row.authored != (entry.merged or entry.previous):
            raise ConflictError("item_import.item_edited_since", item_id=item.id)
        if entry.change in (None, "details"):
            entry.previous_measured, entry.previous_reworded = row.measured, row.reworded
        await repository.store_items(uow, record.bank, [item])
        merged_json = (await repository.load_item_rows(uow, record.bank, [item.id]))[item.id].authored
    counts = json.loads(import_row.counts)
    for name, increment in ((entry.outcome, -1), (entry.warning, -1), (classify_outcome(change), 1)):
        counts[name] += increment
    import_row.counts = json.dumps(counts)
    entry.merged, entry.change, entry.outcome, entry.is_base = (
        merged_json,
        change,
        classify_outcome(change),
        True,
    )
    entry.overwritten = entry.warning = entry.remark = None


async def _plan_import(
    database: Database, bank: str, context: ParseContext, overwrite: bool
) -> tuple[ImportResult, int]:
    """Return the plan, and the bank's edit count for which it holds."""
    if not bank.strip() or len(bank) > MAX_BANK_NAME_LENGTH:
        raise InvalidInputError("bank.invalid_name", max_length=MAX_BANK_NAME_LENGTH)
    async with database.read() as session:
        if edit_count := await repository.get_bank_edit_count(session, bank):
            await repository.get_bank_version(session, bank, require_active=True)
        with pause_gc():
            stored_items, deleted_drafts = await history.load_stored_items(session, bank)
        image_names = await repository.find_stored_image_names(session, bank) if context.linked_images else ()

    def build_plan() -> ImportResult:
        resolve_linked_images(context, image_names)
        skip_repeated_copies(context)
        lists_unchanged = len(context.locations) <= MAX_FULLY_RECORDED_QUESTIONS
        return ImportPlanner(context, stored_items, deleted_drafts, overwrite, lists_unchanged).plan_import()

    return await asyncio.to_thread(build_plan), edit_count


async def _store_pending_import(
    database: Database,
    bank: str,
    context: ParseContext,
    result: ImportResult,
    edit_count: int,
    principal: str,
    on_progress: Callable[[float], None] = lambda _: None,
) -> str:
    """Store `result` as a pending import, and return its id. Expired pending imports are deleted."""
    import_id, now = generate_id()[:IMPORT_ID_LENGTH], get_current_time()
    problems = ImportProblems(
        *(
            [problem.to_text() for problem in problems[:MAX_REPORTED_PROBLEMS]]
            for problems in (context.list_errors_without_draft(), context.skipped, context.notes)
        )
    )
    async with database.write() as uow:
        is_expired = (col(ImportRow.state) == "pending") & (col(ImportRow.created_at) < now - MAX_PENDING_AGE)
        await history.delete_imports(uow, is_expired)
        uow.add(
            ImportRow(
                id=import_id,
                bank=bank,
                file_name=get_file_name(context),
                principal=principal,
                created_at=now,
                state="pending",
                edit_count=edit_count,
                counts=json.dumps(result.counts),
                problems=serialize_messages(problems, context),
            )
        )
    for images in batched(context.images.items(), IMAGES_PER_TRANSACTION, strict=False):
        rows = [{"import_id": import_id, "name": name, "content": content} for name, content in images]
        async with database.write() as uow:
            await uow.insert_rows(ImportImageRow, rows)
    for entries in batched(result.entries, ROWS_PER_TRANSACTION, strict=False):
        # Binding a NULL costs as much as binding a value, and most columns of a first import are NULL.
        names = [name for name in entries[0] if any(entry[name] is not None for entry in entries)]
        rows = [{"import_id": import_id} | {name: entry[name] for name in names} for entry in entries]
        async with database.write() as uow:
            await uow.insert_rows(ImportEntryRow, rows)
        on_progress(len(entries) / len(result.entries))
    return import_id


async def _apply_import(uow: UnitOfWork, bank: str, import_id: str) -> int:
    """Copy a pending import into `bank`, and return its version. The caller holds the bank's lock."""
    is_in_import = col(ImportEntryRow.import_id) == import_id
    change_query = select(col(ImportEntryRow.change)).where(is_in_import).distinct()
    changes = set((await uow.execute_statement(change_query)).scalars()) - {None}
    await uow.execute_statement(update(ImportRow).filter_by(id=import_id).values(state="applied"))
    await _move_images(uow, bank, import_id)
    if not changes:
        return await repository.get_bank_version(uow, bank)
    version = await repository.record_bank_edit(uow, bank)
    is_same_item = (col(ItemRow.bank) == bank) & (col(ItemRow.id) == ImportEntryRow.item_id)
    await uow.execute_statement(  # Calibration may have changed these since the import was planned.
        update(ImportEntryRow)
        .where(is_in_import, col(ImportEntryRow.change).in_(("wording", "key")))
        .values(
            previous_measured=select(col(ItemRow.measured)).where(is_same_item).scalar_subquery(),
            previous_reworded=select(col(ItemRow.reworded)).where(is_same_item).scalar_subquery(),
        )
    )
    position = col(ImportEntryRow.number) + await repository.find_next_position(uow, bank)
    entries = select(
        literal(bank),
        col(ImportEntryRow.item_id),
        position,
        col(ImportEntryRow.merged),
        col(ImportEntryRow.draft),
        false(),
    ).where(is_in_import)
    # No join: PostgreSQL has no planner statistics for a new bank or import, and would choose a nested loop.
    for change in changes:
        upsert = uow.build_upsert(ItemRow).from_select(
            ["bank", "id", "position", "authored", "draft", "reworded"],
            entries.where(col(ImportEntryRow.change) == change),
        )
        updates = {"authored": upsert.excluded.authored, "draft": upsert.excluded.draft}
        await uow.execute_statement(
            upsert.on_conflict_do_update(
                index_elements=["bank", "id"], set_=updates | repository.COLUMN_UPDATES_BY_CHANGE[change]
            )
        )
    return version


async def _move_images(uow: UnitOfWork, bank: str, import_id: str) -> None:
    images = select(literal(bank), col(ImportImageRow.name), col(ImportImageRow.content))
    upsert = uow.build_upsert(ImageRow).from_select(
        ["bank", "name", "content"], images.where(col(ImportImageRow.import_id) == import_id)
    )
    await uow.execute_statement(upsert.on_conflict_do_nothing())
    await uow.execute_statement(delete(ImportImageRow).filter_by(import_id=import_id))
