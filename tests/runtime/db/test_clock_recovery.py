"""Rows that were written before the clock was set back by a day."""

from contextlib import contextmanager
from datetime import datetime, timedelta
from unittest.mock import patch

from sqlalchemy import select

from tests.support.sample_handlers import TaskHandler, TaskRequested, request_tasks, run_handlers
from tests.support.services import TIMEOUT_SECONDS
from wenda.operations.diagnostics import run_diagnostics
from wenda.operations.status import load_status
from wenda_runtime.bus.request_reply import wait_for_response
from wenda_runtime.clock import get_time_after
from wenda_runtime.db import leases
from wenda_runtime.db.schema import LeaseRow, OutboxRow


@contextmanager
def advance_clock():
    with patch("wenda_runtime.clock.datetime") as clock:
        clock.now = lambda time_zone: datetime.now(time_zone) + timedelta(days=1)
        yield


async def load_problems(database, settings):
    async with database.read() as session:
        status = await load_status(session, settings)
    return status.bus.services, set(status.problems)


async def test_leases_and_events_of_a_crashed_process_do_not_wait_for_the_clock(
    settings, database, monkeypatch
):
    with advance_clock():
        await request_tasks(database, "immediate")
        async with database.write() as uow:
            for name in ("embedded bus", "service mail host:1"):
                uow.add(LeaseRow(name=name, holder="host:1", expires_at=get_time_after(leases.LEASE_SECONDS)))
            delayed_id = uow.publish_event(TaskRequested(name="delayed"), due_at=get_time_after(3600))
            deadline = get_time_after(3600)
            deadline_id = uow.publish_event(TaskRequested(name="deadline"), due_at=deadline, is_deadline=True)
    assert await load_problems(database, settings) == ([], {"clock-set-back"})
    monkeypatch.setattr("wenda.operations.diagnostics.load_settings", lambda: settings)
    assert [result.name async for result in run_diagnostics() if not result.has_passed] == ["clock"]

    monkeypatch.setattr("wenda_runtime.db.clock_recovery.LEASE_SECONDS", 0)
    monkeypatch.setattr(leases, "RENEWAL_INTERVAL_SECONDS", 0.1)
    async with run_handlers(settings, database, TaskHandler()):
        await wait_for_response(database, "immediate", timeout_seconds=TIMEOUT_SECONDS)
    due_times = dict(await database.fetch_rows(select(OutboxRow.event_id, OutboxRow.due_at)))
    assert get_time_after(3000) < due_times[delayed_id] <= get_time_after(3600)
    assert due_times[deadline_id] == deadline
    assert "clock-set-back" not in (await load_problems(database, settings))[1]
