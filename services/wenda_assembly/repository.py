"""Reads and writes issued exams and item exposure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import func, insert
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_assembly.messages.request import Avoid, ExamRequest
from wenda_assembly.messages.response import ExamAssembled
from wenda_assembly.schema import ExamItemRow, ExamPartRow, ExamRow, ExposureRow
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import NotFoundError
from wenda_runtime.text import build_suggestion


@dataclass(frozen=True)
class SerializedExam:
    """An assembled exam that is ready to store. JSON strings are cheap to return from the worker process."""

    bank_version: int
    parts: Sequence[str]  # Each an `ExamAssembled`.
    items: Mapping[str, str]  # Each an `Item`, by id.
    use_counts: Mapping[str, int]  # The number of forms that hold each item, by id.


async def find_exam(session: AsyncSession, bank: str, exam_id: str) -> ExamRow | None:
    query = select(ExamRow).where(ExamRow.bank == bank, ExamRow.exam_id == exam_id)
    return (await session.exec(query)).first()


async def get_exam(session: AsyncSession, bank: str, exam_id: str) -> ExamRow:
    """Return the exam, or raise `NotFoundError` with a spelling suggestion."""
    if exam := await find_exam(session, bank, exam_id):
        return exam
    exam_ids = await session.exec(select(ExamRow.exam_id).where(ExamRow.bank == bank))
    suggestion = build_suggestion(exam_id, exam_ids)
    raise NotFoundError("assembly.exam_not_found", bank=bank, exam_id=exam_id, suggestion=suggestion)


async def load_exam_parts(session: AsyncSession, exam: ExamRow) -> list[ExamAssembled]:
    query = select(ExamPartRow.outcome).where(ExamPartRow.exam == exam.id).order_by(col(ExamPartRow.part))
    return [ExamAssembled.model_validate_json(part) for part in await session.exec(query)]


async def load_exposure(session: AsyncSession, bank: str) -> dict[str, int]:
    """Return the number of issued forms that hold each item, excluding its imported exposure."""
    query = select(ExposureRow.item, ExposureRow.papers).where(ExposureRow.bank == bank)
    return dict((await session.exec(query)).all())


async def find_latest_exam_key(session: AsyncSession, bank: str) -> int | None:
    """Return the primary key of the bank's latest exam. The bank's exposure grows only when this changes."""
    return (await session.exec(select(func.max(ExamRow.id)).where(ExamRow.bank == bank))).one()


async def load_avoided_item_ids(session: AsyncSession, bank: str, avoid: Avoid | None) -> set[str]:
    """Return the ids of the items of the exams that `avoid` selects."""
    if avoid is None:
        return set()
    newest_first = select(ExamRow.id).where(ExamRow.bank == bank).order_by(col(ExamRow.id).desc())
    exam_keys = list(await session.exec(newest_first.limit(avoid.recent)))
    exam_keys += [(await get_exam(session, bank, exam_id)).id for exam_id in avoid.exams]
    query = select(ExamItemRow.item).where(col(ExamItemRow.exam).in_(exam_keys)).distinct()
    return set(await session.exec(query))


async def store_exam(uow: UnitOfWork, bank: str, request: ExamRequest, exam: SerializedExam) -> None:
    """Store `exam`, and add its forms to the exposure counts. The caller must hold the bank's lock."""
    exam_row = {
        "bank": bank,
        "exam_id": request.exam_id,
        "title": request.title,
        "delivery": request.delivery,
        "forms": request.form_count,
        "candidates": len(request.candidates),
        "issued_at": get_current_time(),
        "is_archived": False,
        "request": request.model_dump_json(exclude_unset=True),
    }
    exam_key = (
        await uow.execute_statement(insert(ExamRow).returning(col(ExamRow.id)), exam_row)
    ).scalar_one()
    await uow.insert_rows(
        ExamPartRow,
        [{"exam": exam_key, "part": number, "outcome": part} for number, part in enumerate(exam.parts, 1)],
    )
    await uow.insert_rows(
        ExamItemRow,
        [{"exam": exam_key, "item": item_id, "content": content} for item_id, content in exam.items.items()],
    )
    upsert = uow.build_upsert(ExposureRow)
    increment = {"papers": col(ExposureRow.papers) + upsert.excluded.papers}
    await uow.execute_statement(
        upsert.on_conflict_do_update(index_elements=["bank", "item"], set_=increment),
        [{"bank": bank, "item": item_id, "papers": count} for item_id, count in exam.use_counts.items()],
    )
