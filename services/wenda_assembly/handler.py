"""The handler of `exam.requested`."""

from dataclasses import dataclass
from typing import Any

from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_assembly import repository, worker
from wenda_assembly.events import REQUEST_QUEUE
from wenda_assembly.messages.request import ExamRequest
from wenda_assembly.messages.response import ExamAssembled, ExamRejected
from wenda_bank.prediction_repository import load_prediction_rows
from wenda_bank.repository import get_bank_version, load_bank, lock_bank
from wenda_runtime.bus.handlers import Handler, HandlerResult
from wenda_runtime.db.database import Database
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import ConflictError, InvalidInputError, StaleStateError
from wenda_runtime.events import Event
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.process.worker import WorkerProcess


@dataclass(frozen=True)
class PendingExam:
    """An assembled exam that is not yet issued, and the state that it was assembled from."""

    exam: repository.SerializedExam
    history: worker.ExamHistory
    latest_exam_key: int | None  # Read before `history`, so that a concurrent exam is always detected.


type PreparedResponse = PendingExam | ExamRejected | list[ExamAssembled]  # A list holds stored parts.


class ExamRequestHandler(Handler[ExamRequest, PreparedResponse]):
    """Assembles an exam without a lock, and issues it under optimistic concurrency control."""

    queue = REQUEST_QUEUE

    def __init__(self, database: Database, worker_process: WorkerProcess) -> None:
        self._database = database
        self._worker_process = worker_process

    async def prepare(self, event: Event[ExamRequest]) -> PreparedResponse:
        request, bank = event.data, _require_bank_name(event.data)
        async with self._database.read() as session:
            if stored_parts := await _load_duplicate_parts(session, bank, request):
                return stored_parts
            bank_version = await get_bank_version(session, bank, require_active=True)
            latest_exam_key = (
                await repository.find_latest_exam_key(session, bank)
                if request.has_exposure_constraints
                else None
            )
            avoided_item_ids = await repository.load_avoided_item_ids(session, bank, request.avoid)
        history = worker.ExamHistory(await self._load_exposure(request, bank, bank_version), avoided_item_ids)
        exam = await self._worker_process.run(
            worker.assemble_from_cache, request, history, bank, bank_version
        )
        if exam is None:
            async with self._database.read() as session:
                stored_bank = await load_bank(session, bank)
                prediction_rows = await load_prediction_rows(session, bank)
            exam = await self._worker_process.run(
                worker.assemble_from_bank, request, history, stored_bank, prediction_rows
            )
        return exam if isinstance(exam, ExamRejected) else PendingExam(exam, history, latest_exam_key)

    async def apply(
        self, uow: UnitOfWork, event: Event[ExamRequest], prepared: PreparedResponse
    ) -> HandlerResult:
        request = event.data
        log_fields = {"bank": request.bank, "exam_id": request.exam_id}
        if isinstance(prepared, ExamRejected):
            uow.publish_response(event, prepared)
            return HandlerResult(prepared.status, **log_fields, conflict=prepared.conflict)
        if isinstance(prepared, list):
            outcome, parts = "repeat", prepared
        else:
            outcome = "dry run" if request.dry_run else "assembled"
            parts = [ExamAssembled.model_validate_json(part) for part in prepared.exam.parts]
            if not request.dry_run:
                await _issue_exam(uow, _require_bank_name(request), request, prepared)
        for part in parts:
            uow.publish_response(event, part)
        return HandlerResult(outcome, **log_fields, forms=request.form_count, objective=parts[0].objective)

    def build_rejection(self, data: dict[str, Any], cause: LocalizedText) -> ExamRejected:
        bank, exam_id = (
            str(value)[:200] if isinstance(value := data.get(key), str | int) else None
            for key in ("bank", "exam_id")
        )
        return ExamRejected.from_texts(cause, status="invalid", bank=bank, exam_id=exam_id)

    async def _load_exposure(self, request: ExamRequest, bank: str, bank_version: int) -> dict[str, int]:
        if not await self._worker_process.run(worker.is_exposure_needed, request, bank, bank_version):
            return {}
        async with self._database.read() as session:
            return await repository.load_exposure(session, bank)


def _require_bank_name(request: ExamRequest) -> str:
    """Return the bank's name, after checking the fields that only the service requires."""
    if request.bank is None:
        raise InvalidInputError("assembly.bank_required")
    if request.exam_id is None and not request.dry_run:
        raise InvalidInputError("assembly.exam_id_required")
    return request.bank


async def _load_duplicate_parts(
    session: AsyncSession, bank: str, request: ExamRequest
) -> list[ExamAssembled]:
    """Return the stored response if an equal request was issued before, and [] if its `exam_id` is new."""
    exam = None if request.dry_run else await repository.find_exam(session, bank, request.exam_id or "")
    if exam is None:
        return []
    if ExamRequest.model_validate_json(exam.request).model_dump() != request.model_dump():
        raise ConflictError("assembly.exam_id_in_use", exam_id=exam.exam_id)
    return await repository.load_exam_parts(session, exam)


async def _issue_exam(uow: UnitOfWork, bank: str, request: ExamRequest, pending: PendingExam) -> None:
    """Store the exam under the bank's lock, or raise `StaleStateError` if its inputs have changed."""
    exam, expected_exposure = pending.exam, pending.history.exposure_counts
    if await lock_bank(uow, bank) != exam.bank_version:
        raise StaleStateError
    if await repository.find_exam(uow, bank, request.exam_id or ""):
        raise StaleStateError
    if not (await repository.load_avoided_item_ids(uow, bank, request.avoid)).isdisjoint(exam.use_counts):
        raise StaleStateError
    if (
        request.has_exposure_constraints
        and await repository.find_latest_exam_key(uow, bank) != pending.latest_exam_key
    ):
        exposure = await repository.load_exposure(uow, bank)
        if any(exposure.get(item_id) != expected_exposure.get(item_id) for item_id in exam.use_counts):
            raise StaleStateError
    await repository.store_exam(uow, bank, request, exam)
