"""Stores the results of an uploaded file, once its sender has consented to what they replace."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import blake2b
from typing import Literal

from pydantic import ValidationError
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_bank.formats.results.event_builder import GradedResults
from wenda_calibration.events import ItemsCalibrated, ResultsGraded, ResultsRejected, SittingHold
from wenda_calibration.sittings import intake
from wenda_calibration.sittings.part_codec import EncodedPart
from wenda_calibration.sittings.part_merge import Replacement
from wenda_calibration.sittings.repository import build_due_event, find_sitting, get_sittings_lock_name
from wenda_runtime.bus.request_reply import wait_for_response
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.database import Database
from wenda_runtime.db.leases import list_running_services
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import ConflictError, InvalidInputError, get_error_message
from wenda_runtime.gc_tuning import pause_gc

type CalibrationStatus = Literal["queued", "accepted", "calibrated", "held"]

RESPONSE_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class PreparedUpload:
    """Validated results that are not stored yet."""

    data: ResultsGraded
    part: EncodedPart
    stored_part_count: int  # The parts that `replacements` was computed from.
    replacements: list[Replacement]

    @property
    def consent_token(self) -> str:
        """A digest of `replacements`, which ties a person's consent to the list that they saw."""
        return blake2b(repr(self.replacements).encode(), digest_size=12).hexdigest()


async def prepare_upload(
    session: AsyncSession, sitting_fields: Mapping[str, str], graded: GradedResults
) -> PreparedUpload:
    """Validate `graded`, and compare it with what is stored. `sitting_fields` has the event's ids."""
    data = await asyncio.to_thread(_build_event_data, sitting_fields, graded)
    part = await intake.encode_results(session, data, is_upload=True)
    sitting = await find_sitting(session, data.bank, data.sitting_id or data.exam_id)
    if sitting is None:
        return PreparedUpload(data, part, 0, [])
    return PreparedUpload(data, part, sitting.parts, await intake.load_replacements(session, sitting, part))


async def store_upload(uow: UnitOfWork, upload: PreparedUpload, allow_replace: bool) -> str:
    """Store `upload` and close its sitting. Return the correlation id of the calibration that follows.

    Raises `ConflictError` if it would replace stored results without `allow_replace`, or others than listed.
    """
    if upload.replacements and not allow_replace:
        raise intake.build_replacement_error(upload.replacements)
    await uow.acquire_locks(get_sittings_lock_name(upload.data.bank))
    sitting = await intake.get_or_create_sitting(uow, upload.data)
    part = upload.part
    if sitting.parts != upload.stored_part_count:
        part = await intake.encode_results(uow, upload.data, is_upload=True)  # It must be the latest grading.
        if await intake.load_replacements(uow, sitting, part) != upload.replacements:
            raise ConflictError("results.sitting_changed")
    intake.append_part(uow, sitting, part, upload.data.points)
    sitting.close(get_current_time())
    return uow.publish_event(build_due_event(sitting))


async def wait_for_calibration(
    database: Database, correlation_id: str
) -> tuple[CalibrationStatus, SittingHold | None]:
    """Return the status that stored results reach before the timeout, and the reason if they are held.

    Raises `InvalidInputError` if the sitting cannot be calibrated.
    """
    async with database.read() as session:
        if "calibration" not in dict(await list_running_services(session)):
            return "queued", None
    try:
        response = await wait_for_response(database, correlation_id, timeout_seconds=RESPONSE_TIMEOUT_SECONDS)
    except TimeoutError:
        return "accepted", None
    if response.type == ResultsRejected.type:
        rejection = ResultsRejected.model_validate(response.data)
        raise InvalidInputError("results.calibration_failed", cause=rejection.message or rejection.cause)
    if response.type != ItemsCalibrated.type:  # The sitting was withdrawn in the meantime.
        return "accepted", None
    hold = response.data.get("hold")
    return ("held", SittingHold.model_validate(hold)) if hold else ("calibrated", None)


@pause_gc()
def _build_event_data(sitting_fields: Mapping[str, str], graded: GradedResults) -> ResultsGraded:
    fields = {"points": graded.max_points, "results": graded.results, "keep_other_scores": graded.is_partial}
    try:
        return ResultsGraded.model_validate({**sitting_fields, **fields})
    except ValidationError as error:
        raise InvalidInputError(get_error_message(error)) from error
