"""Handlers that store a sitting's inputs: its results, and the option orders of shuffled papers."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import to_json
from sqlmodel import col, select

from wenda_calibration.events import (
    PAPERS_QUEUE,
    RESULTS_QUEUE,
    AssembledPapers,
    ResultsAccepted,
    ResultsGraded,
    ResultsRejected,
)
from wenda_calibration.schema import OptionOrderRow, SittingRow
from wenda_calibration.sittings import intake
from wenda_calibration.sittings.part_codec import EncodedPart
from wenda_calibration.sittings.repository import build_due_event, get_sittings_lock_name
from wenda_calibration.sittings.senders import record_sitting_sender
from wenda_runtime.bus.handlers import Handler, HandlerResult
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.database import Database
from wenda_runtime.db.unit_of_work import RowValues, UnitOfWork
from wenda_runtime.events import Event
from wenda_runtime.i18n import LocalizedText


class ResultsHandler(Handler[ResultsGraded, EncodedPart]):
    """Accepts or rejects one part of a sitting's results, and schedules the sitting's calibration."""

    queue = RESULTS_QUEUE

    def __init__(self, database: Database) -> None:
        self._database = database

    async def prepare(self, event: Event[ResultsGraded]) -> EncodedPart:
        async with self._database.read() as session:
            return await intake.encode_results(session, event.data, event.requester or "")

    async def apply_batch(
        self, uow: UnitOfWork, prepared_events: Sequence[tuple[Event[ResultsGraded], EncodedPart]]
    ) -> Sequence[HandlerResult]:
        await uow.acquire_locks(*(get_sittings_lock_name(event.data.bank) for event, _ in prepared_events))
        return await super().apply_batch(uow, prepared_events)

    async def apply(self, uow: UnitOfWork, event: Event[ResultsGraded], part: EncodedPart) -> HandlerResult:
        data = event.data
        sitting = await intake.get_or_create_sitting(uow, data)
        await intake.validate_replacements(uow, sitting, part, data.allow_replace)
        intake.append_part(uow, sitting, part, data.points)
        await record_sitting_sender(uow, sitting, event.requester)
        is_rescheduled = data.closes_at not in (None, sitting.closes_at)
        sitting.closes_at = closes_at = data.closes_at or sitting.closes_at
        is_final = closes_at is None if data.final is None else data.final
        if is_final or (closes_at and closes_at <= get_current_time()):
            sitting.close(get_current_time())
        response = ResultsAccepted(
            bank=sitting.bank,
            exam_id=sitting.exam_id,
            sitting_id=sitting.sitting_id,
            rows=len(data.results),
            closes_at=closes_at,
            calibrating=sitting.is_closed,
        )
        uow.publish_response(event, response)
        if sitting.is_closed:
            uow.publish_event(build_due_event(sitting), event)
        elif is_rescheduled:
            uow.publish_event(build_due_event(sitting, closes_at), event, due_at=closes_at, is_deadline=True)
        return HandlerResult("accepted", bank=data.bank, sitting=sitting.sitting_id, rows=len(data.results))

    def build_rejection(self, data: dict[str, Any], cause: LocalizedText) -> ResultsRejected:
        return build_rejection(data, cause)


class OptionOrderHandler(Handler[AssembledPapers, list[RowValues]]):
    """Stores each candidate's option order, so that choices can be mapped back to the bank's letters."""

    queue = PAPERS_QUEUE

    async def prepare(self, event: Event[AssembledPapers]) -> list[RowValues]:
        exam = event.data
        return [
            {
                "bank": exam.bank,
                "exam_id": exam.exam_id,
                "candidate": paper.candidate,
                "orders": to_json(paper.options).decode(),
            }
            for paper in exam.papers
            if paper.options and not exam.dry_run
        ]

    async def apply(
        self, uow: UnitOfWork, event: Event[AssembledPapers], rows: list[RowValues]
    ) -> HandlerResult:
        statement = (
            uow.build_upsert(OptionOrderRow).on_conflict_do_nothing().returning(col(OptionOrderRow.candidate))
        )
        inserted_count = len((await uow.execute_statement(statement, rows)).all()) if rows else 0
        if inserted_count:
            await _invalidate_sittings(uow, event.data)
        return HandlerResult("noted", shuffled_papers=inserted_count)


def build_rejection(data: dict[str, Any], cause: LocalizedText) -> ResultsRejected:
    """Return the rejection of an event, with the ids that can be read from its unvalidated `data`."""
    bank, exam_id, sitting_id = (
        str(data[name])[:200] if isinstance(data.get(name), str | int) else None
        for name in ("bank", "exam_id", "sitting_id")
    )
    return ResultsRejected(
        bank=bank, exam_id=exam_id, sitting_id=sitting_id or exam_id, cause=str(cause), message=cause
    )


async def _invalidate_sittings(uow: UnitOfWork, exam: AssembledPapers) -> None:
    """Request a recalibration of the exam's sittings.

    Results and papers have separate queues, so after an outage the results may be handled first.
    """
    await uow.acquire_locks(get_sittings_lock_name(exam.bank or ""))
    query = select(SittingRow).where(
        SittingRow.bank == exam.bank, SittingRow.exam_id == exam.exam_id, ~col(SittingRow.withdrawn)
    )
    for sitting in await uow.exec(query):
        sitting.parts += 1  # No part is stored, but `counted_parts` is now out of date.
        if sitting.is_closed:
            uow.publish_event(build_due_event(sitting))
