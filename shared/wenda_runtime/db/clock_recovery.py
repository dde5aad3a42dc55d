"""Recovery from a clock that was set back, which would postpone leases and events by the same amount."""

import asyncio
from functools import partial

from sqlalchemy import ColumnElement, bindparam, exists, update
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_runtime.clock import CLOCK_TOLERANCE_SECONDS, get_current_time, get_time_after, wait_until_set
from wenda_runtime.db.database import Database
from wenda_runtime.db.leases import LEASE_SECONDS, is_lease_postdated
from wenda_runtime.db.retry import retry_on_database_outage
from wenda_runtime.db.schema import LeaseRow, OutboxRow
from wenda_runtime.logs import log

CHECK_INTERVAL_SECONDS = 5


def is_event_postdated() -> ColumnElement[bool]:
    """Return the condition that an outbox row was scheduled at a time that is now in the future."""
    max_time = get_time_after(CLOCK_TOLERANCE_SECONDS)
    # The first term is implied, but an index covers it, so that a backlog's rows are not read.
    return (col(OutboxRow.due_at) > max_time) & (col(OutboxRow.scheduled_at) > max_time)


async def has_postdated_rows(session: AsyncSession) -> bool:
    """Return whether a lease or an event was written by a clock that was ahead of this one."""
    query = select(exists().where(is_lease_postdated()) | exists().where(is_event_postdated()))
    return (await session.exec(query)).one()


async def watch_clock(database: Database, stop: asyncio.Event) -> None:
    """Reschedule postdated rows now, and then periodically until `stop` is set."""
    while not stop.is_set():
        await retry_on_database_outage(partial(_reschedule_postdated_rows, database))
        await wait_until_set(stop, CHECK_INTERVAL_SECONDS)


async def _reschedule_postdated_rows(database: Database) -> None:
    async with database.read() as session:
        if not await has_postdated_rows(session):
            return
    async with database.write() as uow:
        # A lease is shortened and not deleted, because its holder may be alive and about to renew it.
        await uow.execute_statement(
            update(LeaseRow).where(is_lease_postdated()).values(expires_at=get_time_after(LEASE_SECONDS))
        )
        query = select(OutboxRow.id, OutboxRow.due_at, OutboxRow.scheduled_at).where(is_event_postdated())
        now = get_current_time()
        values = [
            {"row_id": row.id, "due_at": now + (row.due_at - row.scheduled_at)}
            for row in await uow.execute_statement(query.with_for_update(skip_locked=True))
        ]
        if values:
            statement = update(OutboxRow).where(col(OutboxRow.id) == bindparam("row_id"))
            await uow.execute_statement(statement.values(scheduled_at=now), values)
    log.warning("the clock was set back: rescheduled leases and events", event_count=len(values))
