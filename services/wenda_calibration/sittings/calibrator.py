"""Updates the bank from a sitting that has closed, changed or been withdrawn."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from wenda_bank.repository import get_bank_version, lock_bank, store_measured_statistics
from wenda_calibration.analysis.pipeline import ScoreAnalysis
from wenda_calibration.events import (
    SITTING_DUE_QUEUE,
    ItemsCalibrated,
    ResultsRejected,
    SittingDue,
    SittingHold,
    SittingWithdrawn,
)
from wenda_calibration.schema import SittingRow
from wenda_calibration.sittings import state_repository
from wenda_calibration.sittings.handlers import build_rejection
from wenda_calibration.sittings.item_update import analyze_sitting
from wenda_calibration.sittings.recalibration import BankRecalibrator, Recalibration
from wenda_calibration.sittings.repository import (
    build_due_event,
    compute_closing_position,
    get_calibrated_sitting,
    get_sitting,
    lock_sitting,
)
from wenda_calibration.sittings.senders import publish_sitting_outcome
from wenda_runtime.bus.handlers import Handler, HandlerResult
from wenda_runtime.db.database import Database
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import StaleStateError
from wenda_runtime.events import MAX_RESPONSE_BYTES, Event, split_into_parts
from wenda_runtime.i18n import LocalizedText

if TYPE_CHECKING:
    from wenda_calibration.item_prediction.job import Offloader

MAX_ITEM_BYTES_PER_PART = MAX_RESPONSE_BYTES * 3 // 4  # The rest is for the other fields.
_HOLD_MESSAGES = {
    "shuffled_columns": LocalizedText("sitting_hold.shuffled_columns"),
    "wrong_key": LocalizedText("sitting_hold.wrong_key"),
    "wrong_scale": LocalizedText("sitting_hold.wrong_scale"),
}


@dataclass(frozen=True)
class CalibrationPlan:
    """A computed update, with the state that it was computed from, for optimistic concurrency control."""

    bank_version: int
    sitting: SittingRow
    recalibration: Recalibration | None  # `None` if the bank is already up to date.


class SittingDueHandler(Handler[SittingDue, CalibrationPlan]):
    """Calibrates or withdraws a sitting, and publishes the result."""

    queue = SITTING_DUE_QUEUE

    def __init__(self, database: Database, offload: Offloader) -> None:
        self._database = database
        self._offload = offload

    async def prepare(self, event: Event[SittingDue]) -> CalibrationPlan:
        return await _plan_calibration(self._database, event.data, self._offload)

    async def apply(self, uow: UnitOfWork, event: Event[SittingDue], plan: CalibrationPlan) -> HandlerResult:
        log_fields = {"bank": event.data.bank, "sitting": event.data.sitting_id}
        sitting = await _apply_plan(uow, event.data, plan)
        if sitting is None:
            return HandlerResult("overtaken", **log_fields)
        if sitting.withdrawn:
            version = await get_bank_version(uow, sitting.bank)
            response = SittingWithdrawn(
                bank=sitting.bank, sitting_id=sitting.sitting_id, bank_version=version
            )
            await publish_sitting_outcome(uow, sitting, event, [response])
            return HandlerResult("withdrawn", **log_fields)
        # Respond even if an earlier event has already included this part, because its sender is waiting.
        parts = _split_result(ItemsCalibrated.model_validate_json(sitting.result or ""))
        await publish_sitting_outcome(uow, sitting, event, parts)
        outcome = ("held" if sitting.held else "calibrated") if plan.recalibration else "unchanged"
        return HandlerResult(outcome, **log_fields, revision=sitting.revision, candidates=sitting.candidates)

    def build_rejection(self, data: dict[str, Any], cause: LocalizedText) -> ResultsRejected:
        return build_rejection(data, cause)


async def calibrate_sitting(database: Database, bank: str, sitting_id: str) -> None:
    """Update the bank from a sitting in this process, so that the service need not be running.

    The sitting's queued event then only publishes the result.
    """
    async with database.read() as session:
        request = build_due_event(await get_sitting(session, bank, sitting_id))
    while True:
        plan = await _plan_calibration(database, request, asyncio.to_thread)
        with suppress(StaleStateError):
            async with database.write() as uow:
                await _apply_plan(uow, request, plan)
            return


async def reanalyze_sitting(database: Database, bank: str, sitting_id: str) -> ScoreAnalysis:
    """Return the full analysis of a calibrated or held sitting, on the bank's current scale."""
    async with database.read() as session:
        sitting = await get_calibrated_sitting(session, bank, sitting_id)
        recalibrator = BankRecalibrator(session, bank, asyncio.to_thread)
        sitting_input = await recalibrator.load_sitting_input(sitting, sitting.counted_parts)
        stored_result = await state_repository.load_current_result(session, sitting)
    # The states now include this sitting, so drift and wrong keys cannot be tested against them again.
    anchor_ids = {
        item.id
        for item in stored_result.items
        if stored_result.linked and not any(flag.kind in ("drift", "mis-keyed") for flag in item.flags)
    }
    anchor_states = {key: state for key, state in sitting_input.item_states.items() if key in anchor_ids}
    analysis = await asyncio.to_thread(analyze_sitting, replace(sitting_input, item_states=anchor_states))
    drift_flags = {
        item.id: flag for item in stored_result.items for flag in item.flags if flag.kind == "drift"
    }
    for item in analysis.result.items:
        item.flags = [flag for flag in item.flags if flag.kind != "drift"]
        item.flags += [drift_flags[item.id]] if item.id in drift_flags else []
    async with database.read() as session:
        await state_repository.apply_current_scale(session, sitting, analysis.result)
    return analysis


async def _plan_calibration(database: Database, request: SittingDue, offload: Offloader) -> CalibrationPlan:
    async with database.read() as session:
        version = await get_bank_version(session, request.bank)
        sitting = await get_sitting(session, request.bank, request.sitting_id)
        is_bank_outdated = sitting.position is not None if sitting.withdrawn else sitting.is_result_outdated
        if not is_bank_outdated or _is_superseded(request, sitting):
            return CalibrationPlan(version, sitting, None)
        recalibration = await BankRecalibrator(session, request.bank, offload).plan_recalibration(sitting)
        return CalibrationPlan(version, sitting, recalibration)


async def _apply_plan(uow: UnitOfWork, request: SittingDue, plan: CalibrationPlan) -> SittingRow | None:
    """Store `plan` and return the sitting, or `None` if `request` is superseded. Raises `StaleStateError`."""
    sitting = await lock_sitting(uow, request.bank, request.sitting_id)
    if _is_superseded(request, sitting):
        return None
    if await lock_bank(uow, request.bank) != plan.bank_version or sitting.withdrawn != plan.sitting.withdrawn:
        raise StaleStateError
    if sitting.revision != plan.sitting.revision:
        raise StaleStateError  # Holding a sitting does not change the bank's version.
    if request.closes_at and (sitting.parts != plan.sitting.parts or not plan.recalibration):
        raise StaleStateError  # A part that arrived just before the closing time has no event of its own.
    if plan.recalibration:
        await _store_recalibration(uow, sitting, plan.recalibration, plan.sitting.parts)
    return sitting


def _is_superseded(request: SittingDue, sitting: SittingRow) -> bool:
    """Return whether `request` was scheduled for a closing time that no longer applies."""
    return request.closes_at is not None and (sitting.is_closed or request.closes_at != sitting.closes_at)


async def _store_recalibration(
    uow: UnitOfWork, sitting: SittingRow, recalibration: Recalibration, part_count: int
) -> None:
    sitting.closed_at = sitting.closed_at or sitting.closes_at
    sitting.held = recalibration.contradiction is not None
    hold = None
    if contradiction := recalibration.contradiction:
        message = _HOLD_MESSAGES[contradiction.kind]
        hold = SittingHold(cause=str(message), message=message, item_ids=contradiction.item_ids)
        version = await get_bank_version(uow, sitting.bank)
    else:
        sitting.position = None if sitting.withdrawn else compute_closing_position(sitting)
        version = await store_measured_statistics(uow, sitting.bank, recalibration.statistics)
        await state_repository.store_recalibration(uow, sitting, recalibration)
    if recalibration.result is None:
        return
    later_sittings = () if hold else await state_repository.list_later_sittings(uow, sitting)
    sitting.counted_parts = part_count
    sitting.revision += 1
    sitting.candidates = recalibration.result.candidates
    sitting.result = ItemsCalibrated(
        **dict(recalibration.result),
        bank=sitting.bank,
        exam_id=sitting.exam_id,
        sitting_id=sitting.sitting_id,
        revision=sitting.revision,
        bank_version=version,
        hold=hold,
        recomputed=tuple(name for key, name in later_sittings if key in recalibration.joint.populations),
    ).model_dump_json()


def _split_result(result: ItemsCalibrated) -> Iterator[ItemsCalibrated]:
    item_lists = list(
        split_into_parts(
            result.items, MAX_ITEM_BYTES_PER_PART, lambda item: len(item.model_dump_json().encode())
        )
    )
    for part, items in enumerate(item_lists, 1):
        yield result.model_copy(update={"items": items, "part": part, "parts": len(item_lists)})
