"""Validates and stores one part of a sitting's results, from an event or from an uploaded file."""

import asyncio
from collections.abc import Sequence

from pydantic_core import from_json, to_json
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_bank.formats.results import summarize_names
from wenda_bank.issued_items import load_items_as_issued
from wenda_bank.repository import get_bank_version
from wenda_calibration.events import ResultsGraded
from wenda_calibration.schema import SittingPartRow, SittingRow
from wenda_calibration.sittings.part_codec import EncodedPart
from wenda_calibration.sittings.part_merge import Replacement, find_replacements
from wenda_calibration.sittings.repository import (
    find_sitting,
    has_uploaded_part,
    load_option_orders,
    load_parts,
)
from wenda_calibration.sittings.validation import ResultsPart
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import ConflictError


async def encode_results(
    session: AsyncSession, data: ResultsGraded, sender: str = "", *, is_upload: bool = False
) -> EncodedPart:
    """Return `data` as a part. Raises `InvalidInputError` if it conflicts with the bank or the sitting."""
    received_at = get_current_time()
    await get_bank_version(session, data.bank)  # Raises for an unknown bank.
    item_ids = await asyncio.to_thread(_collect_item_ids, data)
    items = await load_items_as_issued(session, data.bank, data.exam_id, item_ids)
    sitting = await _find_open_sitting(session, data)
    max_points = (from_json(sitting.points) if sitting else {}) | data.points
    return await asyncio.to_thread(
        lambda: ResultsPart(data, items, is_upload=is_upload).encode(max_points, received_at, sender)
    )


async def load_replacements(
    session: AsyncSession, sitting: SittingRow, part: EncodedPart, *, only_uploaded: bool = False
) -> list[Replacement]:
    """Return the candidates of `sitting` whose stored results `part` would change."""
    stored_parts = await load_parts(session, sitting, sitting.parts)
    option_orders = await load_option_orders(session, sitting)
    return await asyncio.to_thread(
        find_replacements, stored_parts, part, option_orders, only_uploaded=only_uploaded
    )


async def validate_replacements(
    session: AsyncSession, sitting: SittingRow, part: EncodedPart, allow_replace: bool | None
) -> None:
    """Raise `ConflictError` if an event's `part` would change results that `allow_replace` does not cover.

    `None` covers the results of earlier events, but not those of uploaded files.
    """
    only_uploaded = allow_replace is None
    if allow_replace or (only_uploaded and not await has_uploaded_part(session, sitting)):
        return
    if replacements := await load_replacements(session, sitting, part, only_uploaded=only_uploaded):
        raise build_replacement_error(replacements)


def build_replacement_error(replacements: Sequence[Replacement]) -> ConflictError:
    return ConflictError(
        "results.replacement_needs_consent",
        count=len(replacements),
        candidates=summarize_names([replacement.to_text() for replacement in replacements]),
    )


async def get_or_create_sitting(uow: UnitOfWork, data: ResultsGraded) -> SittingRow:
    """Return the sitting that `data` belongs to. The caller holds the lock of the bank's sittings."""
    if sitting := await _find_open_sitting(uow, data):
        return sitting
    sitting = SittingRow(
        bank=data.bank,
        sitting_id=data.sitting_id or data.exam_id,
        exam_id=data.exam_id,
        opened_at=get_current_time(),
    )
    uow.add(sitting)
    await uow.flush()
    return sitting


def append_part(
    uow: UnitOfWork, sitting: SittingRow, part: EncodedPart, points: dict[str, float] | None = None
) -> None:
    """Store `part` as the latest of `sitting`, with the maximum `points` that it states."""
    sitting.parts += 1
    if points:
        sitting.points = to_json(from_json(sitting.points) | points).decode()
    uow.add(
        SittingPartRow(sitting=sitting.id, number=sitting.parts, header=part.header_json, cells=part.cells)
    )


async def _find_open_sitting(session: AsyncSession, data: ResultsGraded) -> SittingRow | None:
    """Return the sitting of `data` if it exists. Raises `ConflictError` if it cannot take these results."""
    sitting = await find_sitting(session, data.bank, data.sitting_id or data.exam_id)
    if sitting and sitting.withdrawn:
        raise ConflictError("sitting.results_for_withdrawn", sitting_id=sitting.sitting_id)
    if sitting and sitting.exam_id != data.exam_id:
        raise ConflictError("sitting.exam_mismatch", sitting_id=sitting.sitting_id, exam_id=sitting.exam_id)
    return sitting


def _collect_item_ids(data: ResultsGraded) -> set[str]:
    return set(data.points).union(
        *(cells for row in data.results for cells in (row.scores, row.choices, row.seconds) if cells)
    )
