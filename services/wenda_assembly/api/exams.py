"""Requests to the running service, and queries on the exams that it issued."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from pydantic_core import to_json
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_assembly.messages.request import ExamRequest
from wenda_assembly.messages.response import ExamAssembled, ExamRejected, ExamResponse
from wenda_assembly.papers.issued_exam import IssuedExam
from wenda_assembly.papers.key_correction import build_corrected_item, update_shuffled_keys
from wenda_assembly.repository import find_exam, get_exam, load_exam_parts
from wenda_assembly.schema import ExamItemRow, ExamRow
from wenda_bank.item import Item
from wenda_bank.repository import load_items
from wenda_runtime.bus.request_reply import send_request, wait_for_response
from wenda_runtime.db.database import Database


@dataclass(frozen=True)
class ExamSummary:
    bank: str
    exam_id: str
    title: str
    issued_at: datetime
    delivery: str
    forms: int
    candidates: int


async def request_exam(database: Database, request: ExamRequest | dict[str, Any]) -> str:
    """Publish an exam request, and return the correlation id of its response."""
    data = request.model_dump(exclude_unset=True) if isinstance(request, ExamRequest) else request
    return await send_request(database, ExamRequest.type, to_json(data))


async def wait_for_exam(
    database: Database, correlation_id: str, timeout_seconds: float = float("inf")
) -> ExamResponse:
    """Return the response to a request, with its parts joined, or raise `TimeoutError`."""
    response = await wait_for_response(database, correlation_id, timeout_seconds=timeout_seconds)
    if response.type == ExamRejected.type:
        return ExamRejected.model_validate(response.data)
    return ExamAssembled.from_parts([ExamAssembled.model_validate(part) for part in response.parts])


async def list_exams(
    session: AsyncSession, bank: str | None = None, limit: int = 100, *, archived: bool = False
) -> list[ExamSummary]:
    """Return the current or the `archived` exams of `bank`, or of all banks, newest first."""
    columns = [getattr(ExamRow, field.name) for field in fields(ExamSummary)]
    query = (
        select(*columns).where(ExamRow.is_archived == archived).order_by(col(ExamRow.id).desc()).limit(limit)
    )
    if bank:
        query = query.where(ExamRow.bank == bank)
    return [ExamSummary(*row) for row in await session.exec(query)]


async def load_exam(session: AsyncSession, bank: str, exam_id: str) -> IssuedExam:
    """Return an exam with its items as they were issued, but with any key that was corrected since."""
    exam = await get_exam(session, bank, exam_id)
    rows = await session.exec(
        select(ExamItemRow.item, ExamItemRow.content).where(ExamItemRow.exam == exam.id)
    )
    items = {item_id: Item.model_validate_json(content) for item_id, content in rows}
    outcome = ExamAssembled.from_parts(await load_exam_parts(session, exam))
    for bank_item in (await load_items(session, bank, items, as_authored=True)).values():
        if corrected_item := build_corrected_item(items[bank_item.id], bank_item):
            items[bank_item.id] = corrected_item
            update_shuffled_keys(outcome, corrected_item)
    return IssuedExam(outcome, exam.issued_at, items, exam.is_archived)


async def find_issued_exam(session: AsyncSession, bank: str, exam_id: str) -> IssuedExam | None:
    """Return an exam as `load_exam` does, or `None` if it was assembled elsewhere."""
    return await load_exam(session, bank, exam_id) if await find_exam(session, bank, exam_id) else None
