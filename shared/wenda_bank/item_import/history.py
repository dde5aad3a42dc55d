"""Reads and deletes the records of imports."""

import json
from collections import Counter
from collections.abc import Collection, Mapping
from itertools import batched
from typing import Any, Literal, cast

from sqlalchemy import ColumnElement, delete, func, or_
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_bank.item import Item
from wenda_bank.item_import.records import (
    MESSAGE_ADAPTER,
    ImportedVersion,
    ImportEntry,
    ImportRecord,
    ImportState,
    StoredItem,
)
from wenda_bank.repository import IDS_PER_QUERY, ITEM_ORDER, get_bank_version
from wenda_bank.schema import ImportEntryRow, ImportImageRow, ImportRow, ItemRow
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import NotFoundError
from wenda_runtime.i18n import LocalizedText

# A plain alias, so that OpenAPI inlines its values. `attention` selects drafts and questions with a warning.
EntryFilter = Literal["all", "attention", "added", "changed"]

_IS_NOT_PENDING = col(ImportRow.state) != "pending"
_ENTRY_CONDITIONS: dict[EntryFilter, list[ColumnElement[bool]]] = {
    "all": [],
    "attention": [or_(col(ImportEntryRow.outcome) == "draft", col(ImportEntryRow.warning).is_not(None))],
    "added": [col(ImportEntryRow.outcome) == "added"],
    "changed": [col(ImportEntryRow.outcome).in_(("changed", "updated"))],
}


async def list_imports(session: AsyncSession, bank: str, rows: slice = slice(0, None)) -> list[ImportRecord]:
    """Return `rows` of the applied and undone imports of `bank`, the newest first."""
    await get_bank_version(session, bank)
    query = select(ImportRow).where(ImportRow.bank == bank, _IS_NOT_PENDING)
    query = query.order_by(col(ImportRow.edit_count).desc(), col(ImportRow.created_at).desc())
    return list(map(_parse_record, await session.exec(query.slice(rows.start, rows.stop))))


async def get_import(session: AsyncSession, bank: str, import_id: str) -> ImportRecord:
    """Return an applied or undone import. Raises `NotFoundError` if `bank` has none with `import_id`."""
    query = select(ImportRow).where(ImportRow.id == import_id, ImportRow.bank == bank, _IS_NOT_PENDING)
    if row := (await session.exec(query)).first():
        return _parse_record(row)
    raise NotFoundError("item_import.not_found", bank=bank, import_id=import_id)


async def find_bank_creator(session: AsyncSession, bank: str) -> str | None:
    """Return the principal of the import that created `bank`, or `None` if that is not recorded."""
    query = select(ImportRow.principal).filter_by(bank=bank, edit_count=0).where(_IS_NOT_PENDING)
    return (await session.exec(query)).first()


async def get_pending_import(session: AsyncSession, principal: str, import_id: str) -> ImportRecord:
    """Return a pending import. Raises `NotFoundError` unless `principal` has one with `import_id`."""
    query = select(ImportRow).filter_by(id=import_id, principal=principal, state="pending")
    if row := (await session.exec(query)).first():
        return _parse_record(row)
    raise NotFoundError("item_import.preview_not_found")


async def list_entries(
    session: AsyncSession, import_id: str, entry_filter: EntryFilter = "all", rows: slice = slice(0, None)
) -> list[ImportEntry]:
    """Return `rows` of the questions of an import that pass `entry_filter`, in the order of its file."""
    query = select(ImportEntryRow).where(
        ImportEntryRow.import_id == import_id, *_ENTRY_CONDITIONS[entry_filter]
    )
    query = query.order_by(col(ImportEntryRow.number)).slice(rows.start, rows.stop)
    return [parse_entry(vars(row)) for row in await session.exec(query)]


def parse_entry(values: Mapping[str, Any]) -> ImportEntry:
    """Return the entry whose `ImportEntryRow` has `values`."""

    def parse_item(item_json: str | None) -> Item | None:
        return Item.model_validate_json(item_json) if item_json else None

    return ImportEntry(
        number=values["number"],
        item_id=values["item_id"],
        location=MESSAGE_ADAPTER.validate_json(values["location"]),
        source_text=values["source_text"],
        outcome=values["outcome"],
        warning=values["warning"],
        remark=MESSAGE_ADAPTER.validate_json(values["remark"]) if values["remark"] else None,
        item=Item.model_validate_json(values["merged"] or values["previous"] or values["parsed"]),
        previous=parse_item(values["merged"] and values["previous"]),
        overwritten=parse_item(values["overwritten"]),
    )


async def find_pending_image(session: AsyncSession, import_id: str, name: str) -> bytes | None:
    query = select(ImportImageRow.content).filter_by(import_id=import_id, name=name)
    return (await session.exec(query)).first()


async def find_item_source(
    session: AsyncSession, bank: str, item_id: str
) -> tuple[LocalizedText | str, str] | None:
    """Return the location and source text of an item in the file that last had it, or `None`."""
    query = (
        select(ImportEntryRow.location, ImportEntryRow.source_text)
        .join(ImportRow)
        .where(ImportRow.bank == bank, _IS_NOT_PENDING, ImportEntryRow.item_id == item_id)
        .where(col(ImportEntryRow.is_base))
        .order_by(col(ImportRow.created_at).desc())
    )
    row = (await session.exec(query)).first()
    return (MESSAGE_ADAPTER.validate_json(row[0]), row[1]) if row else None


async def load_stored_items(
    session: AsyncSession, bank: str
) -> tuple[dict[str, StoredItem], list[ImportedVersion]]:
    """Return the items and drafts of `bank` with their imported versions, and those of deleted drafts."""
    connection = await session.connection()
    columns = ItemRow.metadata.tables["item"].c[
        "id", "authored", "position", "measured", "draft", "is_archived", "is_edited", "undone_edition"
    ]
    item_query = select(*columns).where(ItemRow.bank == bank).order_by(*ITEM_ORDER)
    stored_items = {row[0]: StoredItem(*row) for row in (await connection.execute(item_query)).all()}
    import_query = select(ImportRow.id, ImportRow.file_name).where(ImportRow.bank == bank, _IS_NOT_PENDING)
    entry_query = select(
        col(ImportEntryRow.item_id),
        col(ImportEntryRow.file_id),
        func.coalesce(ImportEntryRow.parsed, ImportEntryRow.merged),
        col(ImportEntryRow.draft).is_not(None),
    ).add_columns(col(ImportEntryRow.previous).is_(None))
    deleted_drafts: list[ImportedVersion] = []
    # No join: PostgreSQL has no planner statistics for a new import, and would choose a nested loop.
    oldest_first = import_query.order_by(col(ImportRow.edit_count), col(ImportRow.created_at))
    for import_id, file_name in (await session.exec(oldest_first)).all():
        entries = await connection.execute(entry_query.filter_by(import_id=import_id, is_base=True))
        for item_id, file_id, item_json, is_draft, is_added in entries.all():
            if is_added and item_id in stored_items:  # Earlier versions are of a deleted draft with this id.
                deleted_drafts += stored_items[item_id].versions
                stored_items[item_id].versions.clear()
            versions = stored_items[item_id].versions if item_id in stored_items else deleted_drafts
            versions.append(ImportedVersion(file_name, file_id, item_json, is_draft))
    return stored_items, deleted_drafts


async def delete_imports(uow: UnitOfWork, condition: ColumnElement[bool]) -> None:
    """Delete the imports that satisfy `condition`, with their entries and pending images."""
    for import_id in (await uow.exec(select(ImportRow.id).where(condition))).all():
        for table in (ImportEntryRow, ImportImageRow):
            await uow.execute_statement(delete(table).filter_by(import_id=import_id))
        await uow.execute_statement(delete(ImportRow).filter_by(id=import_id))


async def delete_item_entries(uow: UnitOfWork, bank: str, item_ids: Collection[str]) -> None:
    """Delete every imported version of the items with `item_ids`."""
    is_in_bank = col(ImportEntryRow.import_id).in_(select(ImportRow.id).where(ImportRow.bank == bank))
    for id_batch in batched(item_ids, IDS_PER_QUERY, strict=False):
        await uow.execute_statement(
            delete(ImportEntryRow).where(is_in_bank, col(ImportEntryRow.item_id).in_(id_batch))
        )


def _parse_record(row: ImportRow) -> ImportRecord:
    counts = Counter[str](json.loads(row.counts))
    state = cast("ImportState", row.state)
    return ImportRecord(
        row.id, row.bank, row.file_name, row.principal, row.created_at, state, counts, row.problems
    )
