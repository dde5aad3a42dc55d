"""Leases: jobs that run in one process at a time, and the heartbeats of running services."""

import asyncio
import os
import socket
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from sqlalchemy import ColumnElement, delete
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_runtime.clock import CLOCK_TOLERANCE_SECONDS, get_current_time, get_time_after, wait_until_set
from wenda_runtime.db.database import Database
from wenda_runtime.db.retry import retry_on_database_outage
from wenda_runtime.db.schema import LeaseRow
from wenda_runtime.events import generate_id
from wenda_runtime.logs import log

LEASE_SECONDS = 15.0
RENEWAL_INTERVAL_SECONDS = 3.0
_HEARTBEAT_LEASE_PREFIX = "service "

# A job must return soon after the event that it receives is set.
type BackgroundJob = Callable[[asyncio.Event], Coroutine[Any, Any, None]]


def get_process_name() -> str:
    """Return `host:pid` for this process."""
    return f"{socket.gethostname()}:{os.getpid()}"


async def run_with_lease(database: Database, name: str, job: BackgroundJob, stop: asyncio.Event) -> None:
    """Run `job` whenever this process holds the lease `name`, until `stop` is set."""
    holder = f"{get_process_name()}:{generate_id()[:8]}"

    async def try_acquire_lease() -> bool:
        with suppress(TimeoutError):  # After this timeout, another process may hold the lease.
            async with asyncio.timeout(LEASE_SECONDS - RENEWAL_INTERVAL_SECONDS):
                return await retry_on_database_outage(lambda: _acquire_lease(database, name, holder))
        return False

    has_logged_standby = False
    while not stop.is_set():
        if not await try_acquire_lease():
            if not has_logged_standby:
                log.info("standing by while another process holds the lease", lease=name)
            has_logged_standby = True
            await wait_until_set(stop, RENEWAL_INTERVAL_SECONDS)
            continue
        stop_job = asyncio.Event()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(job(stop_job))
            while not await wait_until_set(stop, RENEWAL_INTERVAL_SECONDS) and await try_acquire_lease():
                pass
            stop_job.set()
    with suppress(Exception):  # If the database is unavailable, the lease expires instead.
        async with database.write() as uow:
            await uow.execute_statement(delete(LeaseRow).where(col(LeaseRow.holder) == holder))


async def send_heartbeats(
    database: Database, service: str, ready: asyncio.Event, stop: asyncio.Event
) -> None:
    """Hold a lease named after `service` and this process, from `ready` until `stop`."""

    async def report_ready(stop_job: asyncio.Event) -> None:
        log.info("ready", service=service)
        await stop_job.wait()

    while not await wait_until_set(ready, 0.1):
        if stop.is_set():
            return
    lease_name = f"{_HEARTBEAT_LEASE_PREFIX}{service} {get_process_name()}"
    await run_with_lease(database, lease_name, report_ready, stop)


def is_lease_postdated() -> ColumnElement[bool]:
    """Return the condition that a lease was last renewed at a time that is now in the future."""
    return col(LeaseRow.expires_at) > get_time_after(LEASE_SECONDS + CLOCK_TOLERANCE_SECONDS)


async def list_running_services(session: AsyncSession) -> list[tuple[str, str]]:
    """Return the service name and process name of each unexpired heartbeat lease."""
    names = (name.partition(" ") for name in await list_active_leases(session, _HEARTBEAT_LEASE_PREFIX))
    return sorted((service, process) for service, _, process in names)


async def list_active_leases(session: AsyncSession, prefix: str) -> list[str]:
    """Return the sorted names of the unexpired leases that start with `prefix`, without it."""
    query = select(LeaseRow.name).where(
        col(LeaseRow.name).startswith(prefix), LeaseRow.expires_at > get_current_time(), ~is_lease_postdated()
    )
    return sorted(name.removeprefix(prefix) for name in await session.exec(query))


async def _acquire_lease(database: Database, name: str, holder: str) -> bool:
    """Acquire or renew the lease, and return whether `holder` now has it."""
    values = {"holder": holder, "expires_at": get_time_after(LEASE_SECONDS)}
    is_available = (col(LeaseRow.holder) == holder) | (col(LeaseRow.expires_at) < get_current_time())
    async with database.write() as uow:
        upsert = (
            uow.build_upsert(LeaseRow)
            .values(name=name, **values)
            .on_conflict_do_update(index_elements=["name"], set_=values, where=is_available)
            .returning(col(LeaseRow.name))
        )
        return (await uow.execute_statement(upsert)).first() is not None
