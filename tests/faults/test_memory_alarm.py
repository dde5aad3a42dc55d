"""Under a memory alarm, the broker blocks publishers until its queues have drained."""

import asyncio

from sqlmodel import select

from tests.faults.servers import run_rabbitmq
from tests.support.lms import connect_lms
from tests.support.markers import on_sqlite_only
from tests.support.sample_handlers import RecordingHandler, TaskHandler, TaskRequested, run_handlers
from tests.support.services import wait_until
from wenda_runtime.bus.amqp import publisher
from wenda_runtime.db.schema import InboxRow


@on_sqlite_only
async def test_service_drains_its_queue_and_stops_without_losing_events(settings, database, monkeypatch):
    monkeypatch.setattr(publisher, "CLAIM_SECONDS", 1)
    names = {str(index) for index in range(500)}  # More than the prefetch count.
    recorder = RecordingHandler()

    async def has_handled_all_requests():
        async with database.read() as session:
            return len((await session.exec(select(InboxRow.queue))).all()) == len(names)

    async with run_rabbitmq() as rabbitmq:
        async with (
            run_handlers(settings, database, amqp_url=rabbitmq.url),
            connect_lms(rabbitmq.url, "wenda") as lms,
        ):
            await asyncio.gather(*(lms.publish(TaskRequested.type, {"name": name}) for name in names))
        async with (
            rabbitmq.trigger_memory_alarm(),
            run_handlers(settings, database, TaskHandler(), amqp_url=rabbitmq.url),
        ):
            await wait_until(has_handled_all_requests)
        async with run_handlers(settings, database, recorder, amqp_url=rabbitmq.url):
            await wait_until(lambda: set(recorder.names) == names)
    assert len(recorder.names) == len(names)
