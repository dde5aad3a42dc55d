"""Queries on sittings and their parts."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_calibration.events import SittingDue
from wenda_calibration.schema import (
    OptionOrderRow,
    SittingPartRow,
    SittingRow,
)
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import NotFoundError

if TYPE_CHECKING:
    from wenda_calibration.sittings.part_codec import EncodedPart


def compute_closing_position(sitting: SittingRow) -> str:
    """Return a key that sorts sittings by closing time and then by id, whatever their processing order.

    It has only hexadecimal digits, which every database collation sorts the same way.
    """
    closing_time = (sitting.closed_at or sitting.closes_at or sitting.opened_at).astimezone(UTC)
    return f"{closing_time.year:04}{closing_time:%m%d%H%M%S%f}{sitting.sitting_id.encode().hex()}"


def build_due_event(sitting: SittingRow, closes_at: datetime | None = None) -> SittingDue:
    return SittingDue(
        bank=sitting.bank, exam_id=sitting.exam_id, sitting_id=sitting.sitting_id, closes_at=closes_at
    )


def get_sittings_lock_name(bank: str) -> str:
    return f"sittings of {bank}"


async def find_sitting(session: AsyncSession, bank: str, sitting_id: str) -> SittingRow | None:
    query = select(SittingRow).where(SittingRow.bank == bank, SittingRow.sitting_id == sitting_id)
    return (await session.exec(query)).first()


async def get_sitting(session: AsyncSession, bank: str, sitting_id: str) -> SittingRow:
    """Return a sitting. Raises `NotFoundError` if it does not exist."""
    if sitting := await find_sitting(session, bank, sitting_id):
        return sitting
    raise NotFoundError("sitting.not_found", bank=bank, sitting_id=sitting_id)


async def get_calibrated_sitting(session: AsyncSession, bank: str, sitting_id: str) -> SittingRow:
    """Return a sitting. Raises `NotFoundError` unless it has a result and is not withdrawn."""
    sitting = await get_sitting(session, bank, sitting_id)
    if sitting.withdrawn:
        raise NotFoundError("sitting.withdrawn", sitting_id=sitting_id)
    if not sitting.result:
        raise NotFoundError("sitting.not_calibrated", sitting_id=sitting_id)
    return sitting


async def lock_sitting(uow: UnitOfWork, bank: str, sitting_id: str) -> SittingRow:
    """Lock the sittings of `bank` until the transaction ends, and return the one with `sitting_id`."""
    await uow.acquire_locks(get_sittings_lock_name(bank))
    return await get_sitting(uow, bank, sitting_id)


async def load_parts(session: AsyncSession, sitting: SittingRow, part_count: int) -> list[EncodedPart]:
    """Return the first `part_count` parts of `sitting`, in order of arrival."""
    from wenda_calibration.sittings.part_codec import EncodedPart  # Loads numpy, which other queries avoid.

    query = (
        select(SittingPartRow.header, SittingPartRow.cells)
        .where(SittingPartRow.sitting == sitting.id, SittingPartRow.number <= part_count)
        .order_by(col(SittingPartRow.number))
    )
    return [EncodedPart(header_json, cells) for header_json, cells in await session.exec(query)]


async def has_uploaded_part(session: AsyncSession, sitting: SittingRow) -> bool:
    """Return whether any part of `sitting` came from a file, without loading its parts."""
    query = select(SittingPartRow.number).where(
        SittingPartRow.sitting == sitting.id,
        col(SittingPartRow.header).contains('"has_bank_letters":true', autoescape=True),
    )
    return (await session.exec(query.limit(1))).first() is not None


async def load_option_orders(session: AsyncSession, sitting: SittingRow) -> dict[str, str]:
    """Return the option orders of each candidate with a shuffled paper, as JSON."""
    query = select(OptionOrderRow.candidate, OptionOrderRow.orders).where(
        OptionOrderRow.bank == sitting.bank, OptionOrderRow.exam_id == sitting.exam_id
    )
    return dict((await session.exec(query)).all())
