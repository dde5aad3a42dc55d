"""Queries and actions on stored sittings and their items.

The console's main process loads no estimator, so the functions that compute import them.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Literal

from sqlalchemy import select as select_columns
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_bank.repository import get_bank_version, get_item, load_items, lock_bank, store_measured_statistics
from wenda_calibration.analysis_result import ItemFindings
from wenda_calibration.events import ItemsCalibrated
from wenda_calibration.item_state import ItemCalibrationState, apply_item_state
from wenda_calibration.schema import ItemClearanceRow, ItemHistoryRow, ItemStateRow, SittingRow
from wenda_calibration.sittings.repository import (
    build_due_event,
    get_calibrated_sitting,
    lock_sitting,
)
from wenda_calibration.sittings.state_repository import load_current_result, load_item_states
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.database import Database
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import ConflictError

type SittingState = Literal["open", "calibrating", "calibrated", "held", "withdrawn"]

# Every column but the two large JSON documents.
_SUMMARY_COLUMNS = [
    getattr(SittingRow, name) for name in SittingRow.model_fields if name not in ("result", "points")
]


@dataclass(frozen=True)
class SittingSummary:
    bank: str
    sitting_id: str
    exam_id: str
    state: SittingState
    opened_at: datetime
    closes_at: datetime | None
    parts: int
    candidates: int
    revision: int

    @classmethod
    def from_row(cls, row: SittingRow) -> SittingSummary:
        values = {field.name: getattr(row, field.name) for field in fields(cls) if field.name != "state"}
        return cls(state=_get_sitting_state(row), **values)


@dataclass(frozen=True)
class ItemHistoryEntry:
    sitting_id: str
    opened_at: datetime
    edition: int
    findings: ItemFindings  # Its `bank` field has the item's statistics after this sitting.


async def list_sittings(
    session: AsyncSession, bank: str | None = None, limit: int = 100
) -> list[SittingSummary]:
    """Return the sittings of `bank`, or of all banks, newest first."""
    query = select_columns(*_SUMMARY_COLUMNS).order_by(col(SittingRow.id).desc()).limit(limit)
    if bank:
        await get_bank_version(session, bank)  # Raises for an unknown bank.
        query = query.where(col(SittingRow.bank) == bank)
    result = await (await session.connection()).execute(query)
    return [SittingSummary.from_row(SittingRow(**row)) for row in result.mappings()]


async def load_sitting_result(session: AsyncSession, bank: str, sitting_id: str) -> ItemsCalibrated:
    """Return a sitting's current result. Its IRT values follow the bank as other sittings change it."""
    return await load_current_result(session, await get_calibrated_sitting(session, bank, sitting_id))


async def close_sitting(uow: UnitOfWork, bank: str, sitting_id: str) -> str:
    """Close a sitting now, and return the correlation id of the `items.calibrated` that follows."""
    sitting = await lock_sitting(uow, bank, sitting_id)
    if sitting.withdrawn:
        raise ConflictError("sitting.withdrawn", sitting_id=sitting_id)
    sitting.close(get_current_time())
    return uow.publish_event(build_due_event(sitting))


async def withdraw_sitting(uow: UnitOfWork, bank: str, sitting_id: str) -> str:
    """Mark a sitting as withdrawn, and return the correlation id of the `sitting.withdrawn` that follows."""
    sitting = await lock_sitting(uow, bank, sitting_id)
    sitting.withdrawn = True
    sitting.close(get_current_time())
    return uow.publish_event(build_due_event(sitting))


async def accept_sitting(uow: UnitOfWork, bank: str, sitting_id: str) -> str:
    """Let a held sitting update the bank. Return the correlation id of the `items.calibrated` to follow."""
    sitting = await lock_sitting(uow, bank, sitting_id)
    if _get_sitting_state(sitting) != "held":
        raise ConflictError("sitting_hold.not_held", sitting_id=sitting_id)
    sitting.accepted_parts = sitting.parts
    return uow.publish_event(build_due_event(sitting))


async def close_and_calibrate_sitting(database: Database, bank: str, sitting_id: str) -> ItemsCalibrated:
    """Close a sitting, and calibrate it in this process, so that the service need not be running."""
    await _apply_action(database, close_sitting, bank, sitting_id)
    async with database.read() as session:
        return await load_sitting_result(session, bank, sitting_id)


async def accept_and_calibrate_sitting(database: Database, bank: str, sitting_id: str) -> None:
    """Accept a held sitting, and update the bank in this process, so that the service need not be running."""
    await _apply_action(database, accept_sitting, bank, sitting_id)


async def withdraw_and_recalibrate_sitting(database: Database, bank: str, sitting_id: str) -> None:
    """Withdraw a sitting, and update the bank in this process, so that the service need not be running."""
    await _apply_action(database, withdraw_sitting, bank, sitting_id)


async def load_item_history(session: AsyncSession, bank: str, item_id: str) -> list[ItemHistoryEntry]:
    """Return each sitting's result for an item, in closing order, with the current IRT parameters."""
    await get_item(session, bank, item_id)
    query = (
        select(SittingRow.sitting_id, SittingRow.opened_at, ItemHistoryRow.edition, ItemHistoryRow.findings)
        .where(
            ItemHistoryRow.bank == bank,
            ItemHistoryRow.item == item_id,
            ItemHistoryRow.sitting == SittingRow.id,
        )
        .order_by(col(ItemHistoryRow.position))
    )
    entries = [
        ItemHistoryEntry(sitting_id, opened_at, edition, ItemFindings.model_validate_json(findings))
        for sitting_id, opened_at, edition, findings in await session.exec(query)
    ]
    state_query = select(ItemStateRow.edition, ItemStateRow.state).where(
        ItemStateRow.bank == bank, ItemStateRow.item == item_id
    )
    states = {
        edition: ItemCalibrationState.model_validate_json(state_json)
        for edition, state_json in await session.exec(state_query)
    }
    for entry in entries:
        if state := states.get(entry.edition):
            apply_item_state(entry.findings, state)
    return entries


async def clear_item(uow: UnitOfWork, bank: str, item_id: str) -> int:
    """Release a held item for use in exams, and return the bank's version. This edition is not held again."""
    await lock_bank(uow, bank)
    if not (await get_item(uow, bank, item_id)).held:
        raise ConflictError("sitting.item_not_held", item_id=item_id)
    authored_items = await load_items(uow, bank, [item_id], as_authored=True)
    item = authored_items[item_id]
    clearance = {"bank": bank, "item": item_id, "edition": item.edition, "cleared_at": get_current_time()}
    await uow.execute_statement(uow.build_upsert(ItemClearanceRow).values(clearance).on_conflict_do_nothing())
    state = (await load_item_states(uow, bank, authored_items)).get(item_id, ItemCalibrationState())
    return await store_measured_statistics(
        uow, bank, {item_id: state.compute_statistics(item, is_cleared=True)}
    )


async def _apply_action(
    database: Database, action: Callable[[UnitOfWork, str, str], Awaitable[str]], bank: str, sitting_id: str
) -> None:
    """Commit `action` on a sitting, and then update the bank in this process."""
    from wenda_calibration.sittings.calibrator import calibrate_sitting

    async with database.write() as uow:
        await action(uow, bank, sitting_id)
    await calibrate_sitting(database, bank, sitting_id)


def _get_sitting_state(sitting: SittingRow) -> SittingState:
    if sitting.withdrawn:
        return "withdrawn"
    if not sitting.is_closed:
        return "open"
    if sitting.is_result_outdated:
        return "calibrating"
    return "held" if sitting.held else "calibrated"
