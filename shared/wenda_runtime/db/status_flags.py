"""Conditions that one process records and others read, such as a failing mailbox login."""

from sqlalchemy import delete
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_runtime.clock import get_current_time
from wenda_runtime.db.schema import StatusFlagRow
from wenda_runtime.db.unit_of_work import UnitOfWork


async def set_status_flag(uow: UnitOfWork, name: str, detail: str = "") -> None:
    """Set the flag `name`. If it is already set, update its `detail` and keep its start time."""
    insert = uow.build_upsert(StatusFlagRow).values(name=name, detail=detail, since=get_current_time())
    await uow.execute_statement(
        insert.on_conflict_do_update(index_elements=["name"], set_={"detail": detail})
    )


async def clear_status_flag(uow: UnitOfWork, name: str) -> None:
    await uow.execute_statement(delete(StatusFlagRow).where(col(StatusFlagRow.name) == name))


async def load_status_flags(session: AsyncSession) -> dict[str, str]:
    """Return the detail of each flag that is set, by name."""
    return dict((await session.exec(select(StatusFlagRow.name, StatusFlagRow.detail))).all())
