"""Tasks that one process runs for the whole system: sending alerts, and purging expired data."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from functools import partial

from wenda.operations.status import load_status
from wenda.settings import Settings
from wenda_mail import api as mail
from wenda_runtime.bus.history import purge_expired_events
from wenda_runtime.clock import get_current_time, wait_until_set
from wenda_runtime.db.database import Database
from wenda_runtime.db.leases import BackgroundJob, run_with_lease
from wenda_runtime.db.status_flags import clear_status_flag, load_status_flags, set_status_flag
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import format_error
from wenda_runtime.logs import log
from wenda_runtime.webhooks import post_webhook

INTERVAL_SECONDS = 60
BATCH_INTERVAL_SECONDS = 0.05  # Lets other writers in between two batches.
REPORTED_FLAG_PREFIX = "reported "

type PeriodicTask = Callable[[], Awaitable[bool | None]]  # Returns whether more work is pending.


def build_periodic_tasks(settings: Settings, database: Database) -> list[BackgroundJob]:
    """Return the configured tasks. Each has its own lease, so a process that is configured for it runs it."""
    tasks: dict[str, PeriodicTask] = {
        "old events": partial(_purge_batch, database, purge_expired_events, settings.inbox_days)
    }
    if settings.mail_days:
        tasks["old mail"] = partial(_purge_batch, database, mail.purge_expired_mail, settings.mail_days)
    if settings.alert_webhook:
        tasks["alerts"] = partial(report_problems, settings, database)
    return [
        partial(run_with_lease, database, name, partial(_run_periodically, name, task))
        for name, task in tasks.items()
    ]


async def report_problems(settings: Settings, database: Database) -> None:
    """Post each problem to the alert webhook, once when it starts and once when it is resolved."""
    async with database.read() as session:
        current_problems = (await load_status(session, settings)).render_problems()
        flags = await load_status_flags(session)
    reported_problems = {
        name.removeprefix(REPORTED_FLAG_PREFIX): text
        for name, text in flags.items()
        if name.startswith(REPORTED_FLAG_PREFIX)
    }
    for name in sorted(current_problems.keys() ^ reported_problems.keys()):
        is_firing = name in current_problems
        text = (
            f"Wenda: {current_problems[name]}" if is_firing else f"Wenda, resolved: {reported_problems[name]}"
        )
        await post_webhook(str(settings.alert_webhook), {"text": text, "problem": name, "firing": is_firing})
        async with database.write() as uow:
            if is_firing:
                await set_status_flag(uow, REPORTED_FLAG_PREFIX + name, current_problems[name])
            else:
                await clear_status_flag(uow, REPORTED_FLAG_PREFIX + name)


async def _purge_batch(
    database: Database, purge: Callable[[UnitOfWork, datetime], Awaitable[bool]], retention_days: float
) -> bool:
    async with database.write() as uow:
        return await purge(uow, get_current_time() - timedelta(days=retention_days))


async def _run_periodically(name: str, task: PeriodicTask, stop: asyncio.Event) -> None:
    while not stop.is_set():
        has_more_work = None
        try:
            has_more_work = await task()
        except Exception as error:
            log.warning("chore failed", chore=name, error=format_error(error))  # Released log keys.
        await wait_until_set(stop, BATCH_INTERVAL_SECONDS if has_more_work else INTERVAL_SECONDS)
