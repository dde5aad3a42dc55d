"""Behavior specific to RabbitMQ: the LMS's view of it, and outages of either server."""

import asyncio
from contextlib import AsyncExitStack

import pamqp.encode
import pytest
from structlog.testing import capture_logs

from tests.support.lms import connect_lms
from tests.support.markers import on_postgresql_only
from tests.support.sample_handlers import (
    REQUEST_QUEUE,
    RecordingHandler,
    TaskCompleted,
    TaskHandler,
    TaskRequested,
    load_parked_events,
    override_settings,
    request_tasks,
    run_handlers,
)
from tests.support.services import wait_until
from tests.support.tcp_proxy import TcpProxy
from wenda.database import open_database
from wenda_runtime.bus.delivery import DELIVERY_LIMIT

pytestmark = on_postgresql_only

CLOUD_EVENT = {
    "specversion": "1.0",
    "id": "7",
    "source": "moodle",
    "type": TaskRequested.type,
    "data": {"name": "甲"},
}


@pytest.fixture
def handler():
    return TaskHandler()


@pytest.fixture
async def lms(settings, database, broker, handler):
    """An LMS client, with `handler` running."""
    async with run_handlers(settings, database, handler, **broker), connect_lms(**broker) as client:
        yield client


@pytest.fixture
def namespace(broker):
    return broker["amqp_namespace"]


async def test_response_goes_to_reply_to_and_to_the_lms_queue(lms, namespace):
    response = await lms.send_request(TaskRequested.type, CLOUD_EVENT)
    assert response.items() >= {"specversion": "1.0", "type": "task.completed", "correlationid": "7"}.items()
    assert await lms.receive(f"{namespace}.lms") == response


async def test_duplicate_request_gets_the_stored_response(lms, handler):
    response = await lms.send_request(TaskRequested.type, CLOUD_EVENT)
    assert await lms.send_request(TaskRequested.type, CLOUD_EVENT) == response
    assert handler.prepare_counts == {"甲": 1}


async def test_bare_data_is_correlated_by_its_message_id(lms, handler):
    response = await lms.send_request(TaskRequested.type, {"name": "乙"}, message_id="8")
    assert (response["correlationid"], response["data"]) == ("8", {"name": "乙"})
    assert handler.prepare_counts == {"乙": 1}


@pytest.mark.parametrize("reply_queue", [REQUEST_QUEUE.name, "missing"])
async def test_reply_to_is_ignored_if_it_names_a_work_queue_or_a_missing_queue(lms, namespace, reply_queue):
    await lms.publish(TaskRequested.type, {"name": "a"}, reply_to=f"{namespace}.{reply_queue}")
    for name in "bcd":
        await lms.send_request(TaskRequested.type, {"name": name})
    responses = [await lms.receive(f"{namespace}.lms") for _ in range(4)]
    assert sorted(response["data"]["name"] for response in responses) == list("abcd")


async def test_event_that_reaches_the_delivery_limit_is_parked(settings, database, broker, namespace):
    async with run_handlers(settings, database, **broker), connect_lms(**broker) as lms:
        await lms.publish(TaskRequested.type, {"name": "poison"}, message_id="poison")
        queue = await lms.channel.get_queue(f"{namespace}.{REQUEST_QUEUE.name}")
        for _ in range(DELIVERY_LIMIT + 1):
            await (await wait_until(lambda: queue.get(fail=False))).reject(requeue=True)
        [event] = await wait_until(lambda: load_parked_events(database))
    assert (event.queue, event.type, event.event_id) == (REQUEST_QUEUE.name, TaskRequested.type, "poison")
    assert event.requester == "lms"
    handler = TaskHandler()
    async with run_handlers(settings, database, handler, **broker), connect_lms(**broker) as lms:
        response = await lms.receive(f"{namespace}.lms")
    assert (response["type"], response["correlationid"]) == ("task.rejected", "poison")
    assert (handler.prepare_counts, len(handler.parked_events)) == ({}, 1)


async def test_event_committed_during_a_broker_outage_is_handled_after_it(settings, database, broker):
    proxy, recorder = TcpProxy(broker["amqp_url"]), RecordingHandler()
    async with AsyncExitStack() as stack:
        async with proxy.listen():
            await stack.enter_async_context(
                run_handlers(settings, database, TaskHandler(), recorder, **broker | {"amqp_url": proxy.url})
            )
        await request_tasks(database, "delayed")
        async with proxy.listen():
            await wait_until(lambda: recorder.names == ["delayed"])


async def test_database_outage_does_not_count_as_a_failure_of_the_event(settings, postgresql_url, broker):
    proxy = TcpProxy(postgresql_url)
    proxy_settings = override_settings(settings, database_url=proxy.url, retry_delays=())
    async with AsyncExitStack() as stack:
        async with proxy.listen():
            database = await stack.enter_async_context(open_database(proxy_settings))
            await stack.enter_async_context(run_handlers(proxy_settings, database, TaskHandler(), **broker))
            lms = await stack.enter_async_context(connect_lms(**broker))
        await lms.publish(TaskRequested.type, {"name": "delayed"})
        await asyncio.sleep(0.5)
        async with proxy.listen():
            assert (await lms.receive())["data"] == {"name": "delayed"}
            assert await load_parked_events(database) == []
            await stack.aclose()


async def test_request_with_a_non_utf8_property_is_handled(lms, monkeypatch):
    def encode_big5_short_string(text):
        return bytes([len(text.encode("big5"))]) + text.encode("big5")

    monkeypatch.setitem(pamqp.encode.METHODS, "shortstr", encode_big5_short_string)
    response = await lms.send_request(
        TaskRequested.type, {"name": "a"}, correlation_id="期中考", message_id="1"
    )
    assert (response["correlationid"], response["data"]) == ("1", {"name": "a"})


async def test_full_subscriber_queue_does_not_block_other_queues(settings, database, broker):
    recorder = RecordingHandler()
    async with (
        run_handlers(settings, database, TaskHandler(), recorder, **broker),
        connect_lms(**broker) as lms,
    ):
        full_queue = await lms.channel.declare_queue(
            exclusive=True, arguments={"x-max-length": 0, "x-overflow": "reject-publish"}
        )
        await full_queue.bind(lms.exchange, TaskCompleted.type)
        for name in "ab":
            assert (await lms.send_request(TaskRequested.type, {"name": name}))["data"] == {"name": name}
        await wait_until(lambda: recorder.names == ["a", "b"])


async def test_service_stops_during_a_database_outage(settings, postgresql_url):
    proxy = TcpProxy(postgresql_url)
    proxy_settings = override_settings(settings, database_url=proxy.url)
    with capture_logs() as records:
        async with AsyncExitStack() as stack, proxy.listen():
            database = await stack.enter_async_context(open_database(proxy_settings))
            await stack.enter_async_context(run_handlers(proxy_settings, database, TaskHandler()))
    assert records[-1]["event"] == "stopped"
