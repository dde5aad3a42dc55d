"""Archives, restores and deletes items and banks."""

from collections.abc import Collection, Sequence

from sqlalchemy import delete, update
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_bank import repository
from wenda_bank.drafts import DraftDetails
from wenda_bank.item import Item
from wenda_bank.item_import import history
from wenda_bank.schema import BankRow, ImageRow, ImportRow, ItemRow, PredictionRow
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import ConflictError, NotFoundError
from wenda_runtime.i18n import LocalizedText

MAX_NAMED_ITEMS = 20


async def list_archived_banks(session: AsyncSession) -> set[str]:
    return set(await session.exec(select(BankRow.name).where(col(BankRow.is_archived))))


async def select_banks(session: AsyncSession, is_archived: bool) -> list[tuple[str, int, int]]:
    """Return the archived or the other banks of `repository.list_banks`."""
    archived_names = await list_archived_banks(session)
    return [
        bank for bank in await repository.list_banks(session) if (bank[0] in archived_names) == is_archived
    ]


async def list_archived_items(session: AsyncSession, bank: str, rows: slice = slice(0, None)) -> list[Item]:
    """Return `rows` of the archived items of `bank`, in the bank's order."""
    await repository.get_bank_version(session, bank)
    query = select(ItemRow.id).where(ItemRow.bank == bank, col(ItemRow.is_archived))
    item_ids = (await session.exec(query.order_by(*repository.ITEM_ORDER).slice(rows.start, rows.stop))).all()
    items = await repository.load_items(session, bank, item_ids)
    return [items[item_id] for item_id in item_ids if item_id in items]


async def is_item_archived(session: AsyncSession, bank: str, item_id: str) -> bool:
    query = select(ItemRow.is_archived).where(ItemRow.bank == bank, ItemRow.id == item_id)
    return bool((await session.exec(query)).first())


async def archive_items(uow: UnitOfWork, bank: str, item_ids: Sequence[str], is_archived: bool) -> None:
    """Exclude items from new exams, searches and exports, or restore them. Their results still count."""
    await _lock_items(uow, bank, item_ids)
    rows = [{"item_id": item_id, "is_archived": is_archived} for item_id in item_ids]
    await repository.update_item_rows(uow, bank, rows)
    await repository.record_bank_edit(uow, bank)


async def delete_items(
    uow: UnitOfWork, bank: str, item_ids: Sequence[str], used_item_ids: Collection[str]
) -> None:
    """Delete items with their import history. Raises `ConflictError` if one is among `used_item_ids`."""
    await _lock_items(uow, bank, item_ids, used_item_ids)
    await repository.delete_item_rows(uow, bank, item_ids)
    await history.delete_item_entries(uow, bank, item_ids)
    await repository.record_bank_edit(uow, bank)


async def convert_item_to_draft(
    uow: UnitOfWork, bank: str, item_id: str, used_item_ids: Collection[str]
) -> None:
    """Make an item a draft, to be split or merged. Raises `ConflictError` if it is among `used_item_ids`."""
    await _lock_items(uow, bank, [item_id], used_item_ids)
    location, source_text = await history.find_item_source(uow, bank, item_id) or (item_id, "")
    reason = LocalizedText("item_import.draft_was_item")
    details = DraftDetails(reason, location, source_text, is_running_text=False)
    row = {"item_id": item_id, "draft": details.to_json(), "is_archived": False, "is_edited": True}
    await repository.update_item_rows(uow, bank, [row])
    await repository.record_bank_edit(uow, bank)


async def archive_bank(uow: UnitOfWork, bank: str, is_archived: bool) -> None:
    """Close `bank` to imports and new exams, or restore it. It still accepts results."""
    await repository.lock_bank(uow, bank)
    await uow.execute_statement(update(BankRow).filter_by(name=bank).values(is_archived=is_archived))
    await repository.record_bank_edit(uow, bank)


async def delete_bank_contents(uow: UnitOfWork, bank: str) -> None:
    """Delete the items, images, predictions and imports of `bank`, and free its name."""
    await repository.lock_bank(uow, bank)
    await history.delete_imports(uow, col(ImportRow.bank) == bank)
    for table in (ItemRow, ImageRow, PredictionRow):
        await uow.execute_statement(delete(table).filter_by(bank=bank))
    tombstone = {"edits": 0, "version": BankRow.version + 1, "is_archived": False}
    await uow.execute_statement(update(BankRow).filter_by(name=bank).values(tombstone))


async def _lock_items(
    uow: UnitOfWork, bank: str, item_ids: Sequence[str], used_item_ids: Collection[str] = ()
) -> None:
    """Lock `bank`, and raise an error unless each of `item_ids` exists and is not among `used_item_ids`."""
    await repository.lock_bank(uow, bank)
    rows = await repository.load_item_rows(uow, bank, item_ids)
    for item_id in item_ids:
        if item_id not in rows or rows[item_id].draft:
            raise NotFoundError("bank.item_not_found", bank=bank, item_id=item_id)
    if refused_ids := [item_id for item_id in item_ids if item_id in used_item_ids]:
        raise ConflictError("item_import.items_in_use", item_ids=refused_ids[:MAX_NAMED_ITEMS])
