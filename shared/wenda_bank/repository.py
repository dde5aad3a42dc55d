"""Loads and stores banks. Every change to a bank's items increments its version."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any

from sqlalchemy import bindparam, delete, func, update
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_bank.editions import ChangeKind, revise_item
from wenda_bank.item import Item
from wenda_bank.item_statistics import Statistics
from wenda_bank.schema import BankRow, ImageRow, ItemRow, PredictionRow
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import ConflictError, NotFoundError
from wenda_runtime.text import build_suggestion

IDS_PER_QUERY = 5000
LOAD_BATCH_SIZE = 1000
COLUMN_UPDATES_BY_CHANGE: dict[ChangeKind, dict[str, object]] = {
    "details": {},
    "wording": {"reworded": True},
    "key": {"measured": None},  # Statistics measured under another key are useless even as estimates.
}
ITEM_ORDER = (col(ItemRow.position), col(ItemRow.id))  # The parts of a split draft share a position.

_BANK_EXISTS = col(BankRow.edits) > 0
_IS_NOT_DRAFT = col(ItemRow.draft).is_(None)
_IS_ACTIVE = _IS_NOT_DRAFT & ~col(ItemRow.is_archived)


@dataclass(frozen=True)
class StoredBank:
    """A bank's items as unparsed JSON, which is cheap to send to a worker process."""

    name: str
    version: int
    rows: list[tuple[str, str | None, bool]]  # The columns `authored`, `measured` and `reworded`.

    def parse_items(self) -> list[Item]:
        """Return the items in the bank's order, with measured statistics overriding authored ones."""
        return [_parse_item(*row) for row in self.rows]


async def get_bank_version(session: AsyncSession, bank: str, *, require_active: bool = False) -> int:
    """Return the version of `bank`. Raises `NotFoundError` if it does not exist.

    With `require_active`, raises `ConflictError` if it is archived.
    """
    query = select(BankRow.version, BankRow.is_archived).where(BankRow.name == bank, _BANK_EXISTS)
    row = (await session.exec(query)).first()
    if row is None:
        names = await session.exec(select(BankRow.name).where(_BANK_EXISTS))
        raise NotFoundError("bank.not_found", bank=bank, suggestion=build_suggestion(bank, names, cutoff=0.6))
    version, is_archived = row
    if require_active and is_archived:
        raise ConflictError("bank.archived", bank=bank)
    return version


async def get_bank_edit_count(session: AsyncSession, bank: str) -> int:
    """Return how often authors have changed `bank`, or 0 if it does not exist."""
    return (await session.exec(select(BankRow.edits).where(BankRow.name == bank))).first() or 0


async def list_banks(session: AsyncSession) -> Sequence[tuple[str, int, int]]:
    """Return the name, version and number of active items of each bank, archived or not, ordered by name."""
    item_count = select(func.count()).where(ItemRow.bank == BankRow.name, _IS_ACTIVE).scalar_subquery()
    query = select(BankRow.name, BankRow.version, item_count).where(_BANK_EXISTS).order_by(BankRow.name)
    return (await session.exec(query)).all()


async def lock_bank(uow: UnitOfWork, bank: str) -> int:
    """Lock `bank` until the transaction ends, and return its version."""
    await acquire_bank_lock(uow, bank)
    return await get_bank_version(uow, bank)


async def load_bank(session: AsyncSession, bank: str) -> StoredBank:
    """Load the items of `bank`, without its drafts and archived items.

    They are at least as new as the version, so a later version check is safe.
    """
    version = await get_bank_version(session, bank)
    query = select(ItemRow.authored, ItemRow.measured, ItemRow.reworded).where(ItemRow.bank == bank)
    result = await (await session.connection()).execute(query.where(_IS_ACTIVE).order_by(*ITEM_ORDER))
    rows: list[Any] = []
    for row_batch in result.partitions(LOAD_BATCH_SIZE):
        rows += map(tuple, row_batch)
        await asyncio.sleep(0)  # A large bank must not block the event loop, which may also answer mail.
    return StoredBank(bank, version, rows)


async def load_items(
    session: AsyncSession, bank: str, item_ids: Collection[str], *, as_authored: bool = False
) -> dict[str, Item]:
    """Return the items with `item_ids` that exist, archived or not. `as_authored` omits measured values."""
    items = {}
    query = select(ItemRow.id, ItemRow.authored, ItemRow.measured, ItemRow.reworded).where(
        ItemRow.bank == bank, _IS_NOT_DRAFT
    )
    for id_batch in batched(item_ids, IDS_PER_QUERY, strict=False):
        rows = await session.exec(query.where(col(ItemRow.id).in_(id_batch)))
        for item_id, authored, measured, reworded in rows:
            items[item_id] = (
                Item.model_validate_json(authored)
                if as_authored
                else _parse_item(authored, measured, reworded)
            )
    return items


async def get_item(session: AsyncSession, bank: str, item_id: str, *, as_authored: bool = False) -> Item:
    """Return one item. Raises `NotFoundError` if the bank or the item does not exist."""
    if item := (await load_items(session, bank, [item_id], as_authored=as_authored)).get(item_id):
        return item
    await get_bank_version(session, bank)
    raise NotFoundError("bank.item_not_found", bank=bank, item_id=item_id)


async def load_images(session: AsyncSession, bank: str, image_names: Collection[str]) -> dict[str, bytes]:
    """Return the images with `image_names` that exist. `find_image_names` gives the names that items use."""
    query = select(ImageRow.name, ImageRow.content).where(ImageRow.bank == bank)
    return {
        image_name: content
        for name_batch in batched(image_names, IDS_PER_QUERY, strict=False)
        for image_name, content in await session.exec(query.where(col(ImageRow.name).in_(name_batch)))
    }


async def load_item_rows(session: AsyncSession, bank: str, item_ids: Collection[str]) -> dict[str, Any]:
    """Return the rows with `item_ids` that exist, drafts included. They have the attributes of `ItemRow`."""
    connection, table = await session.connection(), ItemRow.metadata.tables["item"]
    query = table.select().where(table.c.bank == bank)
    return {
        row.id: row
        for id_batch in batched(item_ids, IDS_PER_QUERY, strict=False)
        for row in await connection.execute(query.where(table.c.id.in_(id_batch)))
    }


async def find_stored_image_names(session: AsyncSession, bank: str) -> set[str]:
    return set(await session.exec(select(ImageRow.name).where(ImageRow.bank == bank)))


async def store_items(uow: UnitOfWork, bank: str, items: Sequence[Item]) -> int:
    """Add `items`, or replace the authored values of those with the same ids. Return the new version."""
    await acquire_bank_lock(uow, bank)
    version = await record_bank_edit(uow, bank)
    stored_rows = await load_item_rows(uow, bank, [item.id for item in items])
    new_rows, updated_rows = [], []
    for position, item in enumerate(items, await find_next_position(uow, bank)):
        if row := stored_rows.get(item.id):
            item, change = revise_item(Item.model_validate_json(row.authored), item, row.undone_edition)
            updated_rows.append(
                {"item_id": item.id, "authored": serialize_item(item), "is_edited": True, "draft": None}
                | {"measured": row.measured, "reworded": row.reworded}
                | COLUMN_UPDATES_BY_CHANGE[change]
            )
        else:
            if item.edition != 1 or item.needs_recalibration:
                item = item.model_copy(update={"edition": 1, "needs_recalibration": False})
            new_rows.append(
                {"bank": bank, "id": item.id, "position": position}
                | {"authored": serialize_item(item), "reworded": False}
            )
    await uow.insert_rows(ItemRow, new_rows)
    await update_item_rows(uow, bank, updated_rows)
    return version


async def update_item_rows(uow: UnitOfWork, bank: str, rows: Sequence[Mapping[str, object]]) -> None:
    """Set columns of items. Each of `rows` has an `item_id`, and values for the same columns."""
    if rows:
        statement = update(ItemRow).where(col(ItemRow.bank) == bank, col(ItemRow.id) == bindparam("item_id"))
        await uow.execute_statement(statement, rows)


async def delete_item_rows(uow: UnitOfWork, bank: str, item_ids: Collection[str]) -> None:
    """Delete items or drafts, with their predictions."""
    for id_batch in batched(item_ids, IDS_PER_QUERY, strict=False):
        for table, id_column in ((ItemRow, col(ItemRow.id)), (PredictionRow, col(PredictionRow.item))):
            await uow.execute_statement(delete(table).filter_by(bank=bank).where(id_column.in_(id_batch)))


async def find_next_position(session: AsyncSession, bank: str) -> int:
    """Return the position for the next added item. A gap separates consecutive imports."""
    query = select(func.max(ItemRow.position)).where(ItemRow.bank == bank)
    return ((await session.exec(query)).one() or 0) + 2


async def record_bank_edit(uow: UnitOfWork, bank: str) -> int:
    """Count a change by an author, and return the new version. The caller holds the bank's lock.

    It creates `bank` if it does not exist.
    """
    upsert = uow.build_upsert(BankRow).values(name=bank, version=1, edits=1)
    increments = {"version": BankRow.version + 1, "edits": BankRow.edits + 1}
    await uow.execute_statement(upsert.on_conflict_do_update(index_elements=["name"], set_=increments))
    return await get_bank_version(uow, bank)


def serialize_item(item: Item) -> str:
    return item.model_dump_json(exclude_defaults=True)


async def store_measured_statistics(
    uow: UnitOfWork, bank: str, statistics_by_item: Mapping[str, Statistics | None]
) -> int:
    """Replace these items' measured statistics, or delete them with `None`. Return the new version."""
    await acquire_bank_lock(uow, bank)
    rows = [
        {
            "item_id": item_id,
            "measured": statistics and statistics.model_dump_json(exclude_unset=True),
            "reworded": False,
        }
        for item_id, statistics in statistics_by_item.items()
    ]
    await update_item_rows(uow, bank, rows)
    return await increment_bank_version(uow, bank)


async def increment_bank_version(uow: UnitOfWork, bank: str) -> int:
    """Increment the version of `bank`, and return it. The caller holds the bank's lock."""
    await uow.execute_statement(
        update(BankRow).where(col(BankRow.name) == bank).values(version=BankRow.version + 1)
    )
    return await get_bank_version(uow, bank)


async def acquire_bank_lock(uow: UnitOfWork, bank: str) -> None:
    """Lock the name `bank`, which need not exist, until the transaction ends."""
    await uow.acquire_locks(f"bank {bank}")


def _parse_item(authored_json: str, measured_json: str | None, is_reworded: bool) -> Item:
    item = Item.model_validate_json(authored_json)
    if item.edition > 1 and (is_reworded or not measured_json):
        item = item.model_copy(update={"needs_recalibration": True})
    return item.merge_statistics(Statistics.model_validate_json(measured_json)) if measured_json else item
