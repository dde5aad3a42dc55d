"""Lists a sitting's absentees, and rescores its stored choices after a key is corrected."""

import asyncio
from dataclasses import dataclass

import numpy as np
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_bank.formats.results.candidates import Candidate, normalize_id
from wenda_bank.issued_items import load_exam_roster, load_items_as_issued
from wenda_bank.item import Item
from wenda_bank.repository import get_item
from wenda_calibration.schema import SittingPartRow, SittingRow
from wenda_calibration.sittings import repository
from wenda_calibration.sittings.intake import append_part
from wenda_calibration.sittings.part_codec import EncodedPart, PartColumn, build_rescoring_part
from wenda_calibration.sittings.part_merge import compute_rescored_scores, list_attendance
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import ConflictError


@dataclass(frozen=True)
class RescorableSitting:
    """A sitting that was scored by an earlier key of an item."""

    sitting_id: str
    exam_id: str
    has_choices: bool  # Without choices, only its marker can rescore it.
    changed_count: int  # The candidates whose score the current key changes.
    unrecorded_count: int  # The candidates without a recorded choice, whose score would stop counting.


async def load_absentees(session: AsyncSession, bank: str, sitting_id: str) -> list[Candidate]:
    """Return those whom the sitting lists without scores, or the exam's roster names, and who never sat.

    A candidate who sat another sitting of the exam, such as a make-up, is left out only from the roster.
    """
    sitting = await repository.get_sitting(session, bank, sitting_id)
    roster = await load_exam_roster(session, bank, sitting.exam_id)
    query = select(SittingRow).where(
        SittingRow.bank == bank, SittingRow.exam_id == sitting.exam_id, ~col(SittingRow.withdrawn)
    )
    absentees, listed_ids = [], set[str]()
    for other in (await session.exec(query)).all() if roster else [sitting]:
        parts = await repository.load_parts(session, other, other.parts)
        for candidate, is_present in await asyncio.to_thread(list_attendance, parts):
            if is_present or other.id == sitting.id:
                listed_ids.add(normalize_id(candidate.id))
            if not is_present and other.id == sitting.id:
                absentees.append(candidate)
    return absentees + [Candidate(entry) for entry in roster if normalize_id(entry) not in listed_ids]


async def list_rescorable_sittings(session: AsyncSession, bank: str, item_id: str) -> list[RescorableSitting]:
    """Return the live sittings that had the item with its current wording and an earlier key."""
    item = await get_item(session, bank, item_id, as_authored=True)
    has_item = col(SittingPartRow.header).contains(
        PartColumn.from_item(item).model_dump_json(include={"item"}).removesuffix("}"), autoescape=True
    )
    query = select(SittingRow).where(
        SittingRow.bank == bank,
        ~col(SittingRow.withdrawn),
        select(SittingPartRow.sitting).where(SittingPartRow.sitting == SittingRow.id, has_item).exists(),
    )
    sittings = (await session.exec(query.order_by(col(SittingRow.id)))).all()
    plans = [await _plan_rescoring(session, sitting, item) for sitting in sittings]
    return [plan[0] for plan in plans if plan]


async def rescore_sitting(uow: UnitOfWork, bank: str, sitting_id: str, item_id: str) -> str:
    """Rescore the sitting's choices by the item's key in the bank, so that they count for its new edition.

    Returns the correlation id of the `items.calibrated` that follows once the sitting is closed.
    """
    sitting = await repository.lock_sitting(uow, bank, sitting_id)
    if sitting.withdrawn:
        raise ConflictError("sitting.withdrawn", sitting_id=sitting_id)
    plan = await _plan_rescoring(uow, sitting, await get_item(uow, bank, item_id, as_authored=True))
    if not plan:
        raise ConflictError("results.nothing_to_rescore", sitting_id=sitting_id)
    summary, part = plan
    if not summary.has_choices:
        raise ConflictError("results.no_choices_to_rescore", sitting_id=sitting_id)
    append_part(uow, sitting, part)
    return uow.publish_event(repository.build_due_event(sitting)) if sitting.is_closed else ""


async def _plan_rescoring(
    session: AsyncSession, sitting: SittingRow, item: Item
) -> tuple[RescorableSitting, EncodedPart] | None:
    """Return the effect of rescoring, and the part that does it, or `None` if no score is affected."""
    issued_items = await load_items_as_issued(session, sitting.bank, sitting.exam_id, [item.id])
    if issued_items[item.id].edition != item.edition:  # The paper had another wording.
        return None
    parts = await repository.load_parts(session, sitting, sitting.parts)
    option_orders = await repository.load_option_orders(session, sitting)
    part = build_rescoring_part(item)
    before, after = await asyncio.to_thread(compute_rescored_scores, parts, part, item.id, option_orders)
    if not len(before):
        return None
    recorded_mask = ~np.isnan(after)
    summary = RescorableSitting(
        sitting.sitting_id,
        sitting.exam_id,
        has_choices=bool(recorded_mask.any()),
        changed_count=int(np.count_nonzero(recorded_mask & ~np.isclose(before, after))),
        unrecorded_count=int(np.count_nonzero(~recorded_mask)),
    )
    return summary, part
