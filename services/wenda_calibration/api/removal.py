"""Finds and deletes the results that refer to a bank, an exam or an item."""

from sqlalchemy import delete
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_calibration.item_prediction.schema import PredictionRunRow
from wenda_calibration.schema import (
    ItemClearanceRow,
    ItemHistoryRow,
    ItemStateRow,
    OptionOrderRow,
    SittingEvidenceRow,
    SittingPartRow,
    SittingRow,
)
from wenda_runtime.db.unit_of_work import UnitOfWork


async def find_graded_item_ids(session: AsyncSession, bank: str) -> set[str]:
    """Return the ids of the items that a sitting has results for, whether or not it is calibrated yet."""
    from wenda_calibration.sittings.part_codec import PartHeader  # It imports numpy.

    item_ids = set(await session.exec(select(ItemHistoryRow.item).filter_by(bank=bank).distinct()))
    is_uncounted = (col(SittingRow.counted_parts) < SittingRow.parts) | col(SittingRow.held)
    sitting_keys = select(SittingRow.id).filter_by(bank=bank, withdrawn=False).where(is_uncounted)
    headers = await session.exec(
        select(SittingPartRow.header).where(col(SittingPartRow.sitting).in_(sitting_keys))
    )
    return item_ids | {
        column.item for header in headers for column in PartHeader.model_validate_json(header).columns
    }


async def has_exam_results(session: AsyncSession, bank: str, exam_id: str) -> bool:
    """Return whether the exam has a sitting that is not withdrawn."""
    query = select(SittingRow.id).filter_by(bank=bank, exam_id=exam_id, withdrawn=False)
    return (await session.exec(query.limit(1))).first() is not None


async def delete_exam_papers(uow: UnitOfWork, bank: str, exam_id: str) -> None:
    """Delete the option orders of an exam's papers, so that they cannot apply to a new exam with its id."""
    await uow.execute_statement(delete(OptionOrderRow).filter_by(bank=bank, exam_id=exam_id))


async def delete_bank_results(uow: UnitOfWork, bank: str) -> None:
    """Delete the sittings of `bank`, and everything that calibration has derived from them."""
    sitting_keys = select(SittingRow.id).filter_by(bank=bank)
    await uow.execute_statement(delete(SittingPartRow).where(col(SittingPartRow.sitting).in_(sitting_keys)))
    for table in (
        SittingEvidenceRow,
        ItemStateRow,
        ItemHistoryRow,
        ItemClearanceRow,
        OptionOrderRow,
        PredictionRunRow,
        SittingRow,
    ):
        await uow.execute_statement(delete(table).filter_by(bank=bank))
