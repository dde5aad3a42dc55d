"""Loads and stores predictions. Each is valid for one edition of its item."""

from collections.abc import Iterable, Mapping

from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_bank.item import Item
from wenda_bank.predictions import PREDICTIONS_ADAPTER, Predictions, select_applicable_predictions
from wenda_bank.repository import IDS_PER_QUERY, get_bank_version, increment_bank_version, load_items
from wenda_bank.schema import PredictionRow
from wenda_runtime.db.unit_of_work import UnitOfWork

# Unparsed JSON by item id and edition, which is cheap to send to a worker process.
type PredictionRows = Mapping[tuple[str, int], str]


async def load_prediction_rows(
    session: AsyncSession, bank: str, item_ids: list[str] | None = None
) -> PredictionRows:
    """Return the rows of at least `item_ids`, or by default of the whole bank."""
    query = select(PredictionRow.item, PredictionRow.edition, PredictionRow.predictions)
    if item_ids is not None and len(item_ids) <= IDS_PER_QUERY:
        query = query.where(col(PredictionRow.item).in_(item_ids))
    rows = await session.exec(query.where(PredictionRow.bank == bank))
    return {(item_id, edition): predictions_json for item_id, edition, predictions_json in rows}


def parse_applicable_predictions(items: Iterable[Item], rows: PredictionRows) -> dict[str, Predictions]:
    """Return the predictions for missing fields by item id, omitting items that have none."""
    return {
        item.id: predictions
        for item in items
        if (row := rows.get((item.id, item.edition)))
        and (predictions := select_applicable_predictions(item, PREDICTIONS_ADAPTER.validate_json(row)))
    }


async def load_item_predictions(session: AsyncSession, bank: str, item_id: str) -> Predictions:
    """Return the predictions for the missing fields of one item."""
    items = await load_items(session, bank, [item_id])
    rows = await load_prediction_rows(session, bank, [item_id])
    return parse_applicable_predictions(items.values(), rows).get(item_id, {})


async def store_predictions(
    uow: UnitOfWork, bank: str, predictions_by_edition: Mapping[tuple[str, int], Predictions]
) -> int:
    """Replace the predictions of each item id and edition, and return the bank's version.

    The caller holds the bank's lock.
    """
    if not predictions_by_edition:
        return await get_bank_version(uow, bank)
    rows = [
        {
            "bank": bank,
            "item": item_id,
            "edition": edition,
            "predictions": PREDICTIONS_ADAPTER.dump_json(predictions).decode(),
        }
        for (item_id, edition), predictions in predictions_by_edition.items()
    ]
    upsert = uow.build_upsert(PredictionRow)
    updates = {"edition": upsert.excluded.edition, "predictions": upsert.excluded.predictions}
    await uow.execute_statement(
        upsert.on_conflict_do_update(index_elements=["bank", "item"], set_=updates), rows
    )
    return await increment_bank_version(uow, bank)
