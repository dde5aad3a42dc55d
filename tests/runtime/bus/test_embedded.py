"""Behavior specific to the embedded transport: its delivery limit."""

import asyncio

import pytest
from sqlalchemy import delete

from tests.support.sample_handlers import (
    TOPOLOGY,
    TaskCompleted,
    TaskHandler,
    TaskRejected,
    load_parked_events,
    request_tasks,
    run_handlers,
)
from tests.support.services import TIMEOUT_SECONDS
from wenda_runtime.bus.delivery import DELIVERY_LIMIT, DELIVERY_LIMIT_ERROR
from wenda_runtime.bus.embedded import EmbeddedBus
from wenda_runtime.bus.handlers import HandlerGroup
from wenda_runtime.bus.request_reply import wait_for_response
from wenda_runtime.db.schema import LeaseRow


class SimulatedCrash(BaseException):
    """Ends the bus without a commit, as the death of its process would."""


class CrashingHandler(TaskHandler):
    async def prepare(self, event):
        if await super().prepare(event) == "poison":
            raise SimulatedCrash
        return event.data.name


async def test_event_that_kills_the_process_is_parked_alone(settings, database):
    handler, bus = CrashingHandler(), EmbeddedBus(settings, database, TOPOLOGY)
    await request_tasks(database, "before", "poison", "after")
    for _ in range(DELIVERY_LIMIT):
        with pytest.RaisesGroup(SimulatedCrash, flatten_subgroups=True):
            await bus.run([HandlerGroup([handler])], asyncio.Event(), asyncio.Event())
        async with database.write() as uow:  # Instead of waiting for the lease to expire.
            await uow.execute_statement(delete(LeaseRow))
    assert await load_parked_events(database) == []

    async with run_handlers(settings, database, handler):
        responses = [
            await wait_for_response(database, name, timeout_seconds=TIMEOUT_SECONDS)
            for name in ("before", "poison", "after")
        ]
    assert [response.type for response in responses] == [
        TaskCompleted.type,
        TaskRejected.type,
        TaskCompleted.type,
    ]
    assert [event.event_id for event in await load_parked_events(database)] == ["poison"]
    assert handler.prepare_counts["poison"] == DELIVERY_LIMIT
    assert handler.parked_events == [("poison", DELIVERY_LIMIT_ERROR)]
