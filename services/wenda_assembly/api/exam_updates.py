"""Changes to issued exams: corrected keys, archiving and deletion."""

from sqlalchemy import bindparam, delete, update
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_assembly.messages.response import ExamAssembled
from wenda_assembly.papers.key_correction import build_corrected_item, update_shuffled_keys
from wenda_assembly.repository import get_exam, load_exam_parts
from wenda_assembly.schema import ExamItemRow, ExamPartRow, ExamRow, ExposureRow
from wenda_bank.item import Item
from wenda_bank.repository import increment_bank_version, lock_bank
from wenda_runtime.db.unit_of_work import UnitOfWork


async def correct_exam_keys(uow: UnitOfWork, bank: str, item: Item) -> list[str]:
    """Store the key of `item` in the exams that print its present wording, and return those that changed.

    `load_exam` already shows the bank's key. Once stored, it also survives a rewording of the item.
    """
    await lock_bank(uow, bank)
    exam_ids = []
    for exam, snapshot_row in await _load_snapshots(uow, bank, item.id):
        if corrected_item := build_corrected_item(Item.model_validate_json(snapshot_row.content), item):
            snapshot_row.content = corrected_item.model_dump_json(exclude_defaults=True)
            if exam.delivery == "shuffled":
                await _store_shuffled_keys(uow, exam, corrected_item)
            exam_ids.append(exam.exam_id)
    return exam_ids


async def archive_exam(uow: UnitOfWork, bank: str, exam_id: str, is_archived: bool = True) -> None:
    """Hide an exam from the list of exams, or restore it. Its papers, results and exposure stay."""
    (await get_exam(uow, bank, exam_id)).is_archived = is_archived


async def delete_exam(uow: UnitOfWork, bank: str, exam_id: str) -> None:
    """Delete an exam, and subtract its forms from the exposure of its items."""
    await lock_bank(uow, bank)
    exam = await get_exam(uow, bank, exam_id)
    outcome = ExamAssembled.from_parts(await load_exam_parts(uow, exam))
    statement = (
        update(ExposureRow)
        .where(col(ExposureRow.bank) == bank, col(ExposureRow.item) == bindparam("item_id"))
        .values(papers=ExposureRow.papers - bindparam("use_count"))
    )
    rows = [{"item_id": item_id, "use_count": count} for item_id, count in outcome.count_item_uses().items()]
    await uow.execute_statement(statement, rows)
    await _delete_exam_rows(uow, bank=bank, exam_id=exam_id)
    await increment_bank_version(uow, bank)  # An exam in progress was assembled from the old exposure.


async def delete_bank_exams(uow: UnitOfWork, bank: str) -> None:
    """Delete all exams of `bank`, and its exposure counts."""
    await _delete_exam_rows(uow, bank=bank)
    await uow.execute_statement(delete(ExposureRow).filter_by(bank=bank))


async def _delete_exam_rows(uow: UnitOfWork, **filters: str) -> None:
    exam_keys = select(ExamRow.id).filter_by(**filters)
    for table in (ExamItemRow, ExamPartRow):
        await uow.execute_statement(delete(table).where(col(table.exam).in_(exam_keys)))
    await uow.execute_statement(delete(ExamRow).filter_by(**filters))


async def _load_snapshots(
    session: AsyncSession, bank: str, item_id: str
) -> list[tuple[ExamRow, ExamItemRow]]:
    query = select(ExamRow, ExamItemRow).where(
        ExamRow.bank == bank, ExamItemRow.exam == ExamRow.id, ExamItemRow.item == item_id
    )
    return list(await session.exec(query.order_by(col(ExamRow.id))))


async def _store_shuffled_keys(uow: UnitOfWork, exam: ExamRow, item: Item) -> None:
    for part_row in await uow.exec(select(ExamPartRow).where(ExamPartRow.exam == exam.id)):
        part = ExamAssembled.model_validate_json(part_row.outcome)
        update_shuffled_keys(part, item)
        part_row.outcome = part.model_dump_json()
