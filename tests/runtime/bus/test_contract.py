"""The bus's contract, on both transports and both databases."""

import asyncio
from contextlib import nullcontext
from functools import partial

import pytest
from structlog.testing import capture_logs

from tests.support.sample_handlers import (
    REQUEST_QUEUE,
    SECOND_COMPLETION_QUEUE,
    RecordingHandler,
    TaskCompleted,
    TaskHandler,
    TaskRejected,
    TaskRequested,
    is_outbox_empty,
    load_parked_events,
    request_tasks,
    run_handlers,
)
from tests.support.services import TIMEOUT_SECONDS, collect_responses, wait_until
from wenda_runtime.bus.handlers import HandlerGroup
from wenda_runtime.bus.parked_events import drop_events, replay_events
from wenda_runtime.bus.request_reply import StoredResponse, wait_for_response
from wenda_runtime.clock import get_current_time, get_time_after
from wenda_runtime.errors import DatabaseConnectionError, NotFoundError, StaleStateError
from wenda_runtime.events import EventMetadata


class SlowTaskHandler(TaskHandler):
    async def prepare(self, event):
        name = await super().prepare(event)
        await asyncio.sleep(0.5)
        return name


@pytest.fixture(params=["embedded", "rabbitmq"])
def transport(request):
    return request.getfixturevalue("broker") if request.param == "rabbitmq" else {}


@pytest.fixture
def run_bus(settings, transport, database):
    return partial(run_handlers, settings, database, **transport)


async def test_each_queue_gets_each_event_once_and_commits_in_batches(run_bus, database):
    handler, first, second = TaskHandler(), RecordingHandler(), RecordingHandler(SECOND_COMPLETION_QUEUE)
    names = sorted(f"n{index}" for index in range(300))
    await request_tasks(database, *names)
    async with run_bus(handler, first, second):
        await wait_until(lambda: len(first.events) >= 300 and len(second.events) >= 300)
        await wait_until(lambda: is_outbox_empty(database))
    assert first.names == second.names == names
    assert all(event.correlation_id == event.data.name for event in first.events)
    assert 3 <= len(handler.transactions) < 300


async def test_duplicates_are_detected_by_id_and_data_together(run_bus, database):
    handler, recorder = TaskHandler(), RecordingHandler()
    await request_tasks(database, "first", "first", "second", event_id="same")
    async with run_bus(handler, recorder):
        await wait_until(lambda: len(recorder.events) == 2)
        await request_tasks(database, "first", "last", event_id="same")
        await wait_until(lambda: len(recorder.events) == 3)
    assert handler.prepare_counts == {"first": 1, "second": 1, "last": 1}
    assert recorder.names == ["first", "last", "second"]


async def test_failing_event_is_retried_and_parked_without_blocking_its_batch(run_bus, database):
    handler, recorder = TaskHandler(bad=[RuntimeError("boom") for _ in range(9)]), RecordingHandler()
    await request_tasks(database, "before", "bad", "after")
    async with run_bus(handler, recorder):
        [event] = await wait_until(lambda: load_parked_events(database))
        await wait_until(lambda: recorder.names == ["after", "before"])
    assert (event.queue, event.event_id, event.error) == (REQUEST_QUEUE.name, "bad", "RuntimeError: boom")
    assert handler.prepare_counts == {"before": 1, "after": 1, "bad": 3}


async def test_replayed_event_is_handled_once_and_no_longer_parked(run_bus, database):
    handler, recorder = TaskHandler(bad=[RuntimeError("boom") for _ in range(3)]), RecordingHandler()
    await request_tasks(database, "bad")
    async with run_bus(handler, recorder):
        [event] = await wait_until(lambda: load_parked_events(database))
        async with database.write() as uow:
            await replay_events(uow, [event.id])
        await wait_until(lambda: recorder.names == ["bad"])
    assert handler.prepare_counts == {"bad": 4}
    assert (await wait_for_response(database, "bad", timeout_seconds=0)).type == TaskCompleted.type
    assert await load_parked_events(database) == []


async def test_event_with_stale_state_is_prepared_again(run_bus, database):
    handler = TaskHandler(stale=[StaleStateError() for _ in range(5)])
    async with run_bus(handler):
        responses = await collect_responses(database, TaskRequested.type, {"name": "stale"})
    assert responses == [(TaskCompleted.type, {"name": "stale"})]
    assert handler.prepare_counts == {"stale": 6}


async def test_commit_is_retried_during_an_outage_without_preparing_again(run_bus, database):
    errors = [DatabaseConnectionError("runtime.database_unreachable", detail="refused") for _ in range(4)]
    handler = TaskHandler(outage=errors)
    async with run_bus(handler):
        responses = await collect_responses(database, TaskRequested.type, {"name": "outage"})
    assert responses == [(TaskCompleted.type, {"name": "outage"})]
    assert handler.prepare_counts == {"outage": 1}


async def test_invalid_request_is_rejected_with_its_cause_and_never_retried(run_bus, database):
    expected_causes = {
        b"{nope": "not valid JSON",
        b"\xff\xfe": "not valid JSON",
        b"[" * 5000: "not valid JSON",
        b"[1]": "not a JSON object",
        b"{}": "name: Field required",
        rb'{"name": "a\u0000"}': "NUL",
        b'{"specversion": "0.3"}': "not a CloudEvent",
        b'{"name": "unknown"}': "no such task",
    }
    handler = TaskHandler(unknown=[NotFoundError("runtime.verbatim", text="no such task")])
    async with run_bus(handler):
        for index, (body, expected_cause) in enumerate(expected_causes.items()):
            async with database.write() as uow:
                uow.enqueue_encoded_event(TaskRequested.type, body, EventMetadata(str(index), str(index)))
            response = await wait_for_response(database, str(index), timeout_seconds=60)
            assert response.type == TaskRejected.type
            assert expected_cause in response.data["cause"]
    assert handler.prepare_counts == {"unknown": 1}


async def test_invalid_event_without_a_rejection_type_is_parked(run_bus, database):
    async with database.write() as uow:
        uow.enqueue_encoded_event(TaskCompleted.type, b"{}", EventMetadata("id", "id"))
    async with run_bus(RecordingHandler()):
        [event] = await wait_until(lambda: load_parked_events(database))
    assert event.error == "name: Field required"


async def test_scheduled_event_survives_a_restart_and_is_not_delivered_early(run_bus, database):
    due_at = get_time_after(1)
    async with run_bus(TaskHandler()), database.write() as uow:
        request_id = uow.publish_event(TaskRequested(name="later"), due_at=due_at)
    async with run_bus(TaskHandler()):
        await wait_for_response(database, request_id, timeout_seconds=TIMEOUT_SECONDS)
        assert get_current_time() >= due_at


async def test_event_waits_for_a_service_that_has_never_run(run_bus, database):
    async with run_bus(TaskHandler()):
        await collect_responses(database, TaskRequested.type, {"name": "early"})
    recorder = RecordingHandler()
    async with run_bus(recorder):
        await wait_until(lambda: recorder.names == ["early"])


async def test_shutdown_commits_the_current_batch(run_bus, database):
    handler = SlowTaskHandler()
    async with run_bus(handler):
        await request_tasks(database, "slow")
        await wait_until(lambda: handler.prepare_counts)
    response = await wait_for_response(database, "slow", timeout_seconds=0)
    assert response == StoredResponse(TaskCompleted.type, [{"name": "slow"}])


async def test_replaced_handler_commits_its_batch_and_leaves_later_events_to_its_successor(run_bus, database):
    old_handler, new_handler = SlowTaskHandler(), TaskHandler()
    group = HandlerGroup([old_handler])
    async with run_bus(handler_groups=[group]):
        await request_tasks(database, "current")
        await wait_until(lambda: old_handler.prepare_counts)
        await request_tasks(database, "prefetched")
        await group.replace([])
        assert (await wait_for_response(database, "current", timeout_seconds=0)).type == TaskCompleted.type
        await request_tasks(database, "queued")
        await group.replace([new_handler])
        for name in ("prefetched", "queued"):
            await wait_for_response(database, name, timeout_seconds=TIMEOUT_SECONDS)
    assert old_handler.prepare_counts == {"current": 1}
    assert new_handler.prepare_counts == {"prefetched": 1, "queued": 1}


async def test_two_replicas_handle_each_event_once(run_bus, database, transport):
    recorder = RecordingHandler()
    names = sorted(f"n{index}" for index in range(200))
    async with (
        run_bus(TaskHandler(), recorder, RecordingHandler(SECOND_COMPLETION_QUEUE)),
        run_bus(TaskHandler()) if transport else nullcontext(),
    ):
        await request_tasks(database, *names, *names)
        await wait_until(lambda: len(recorder.events) >= 200)
        await wait_until(lambda: is_outbox_empty(database))
    assert recorder.names == names


async def test_each_handled_event_is_logged_once(run_bus, database):
    with capture_logs() as records:
        async with run_bus(TaskHandler()):
            await request_tasks(database, "logged")
            await wait_until(lambda: any(record["event"] == TaskRequested.type for record in records))
    [record] = [record for record in records if record["event"] == TaskRequested.type]
    assert record.items() >= {"service": "sample", "event_id": "logged", "correlation_id": "logged"}.items()
    assert record["outcome"] == "completed"
    assert record["duration_ms"] > 0


async def test_requester_is_told_when_its_request_is_parked_and_again_when_it_is_dropped(run_bus, database):
    handler = TaskHandler(bad=[RuntimeError("boom") for _ in range(3)])
    await request_tasks(database, "bad")
    async with run_bus(handler):
        response = await wait_for_response(database, "bad", timeout_seconds=TIMEOUT_SECONDS)
        assert response.type == TaskRejected.type
        assert "parked" in response.data["cause"]
        assert "boom" not in response.data["cause"]
        [event] = await load_parked_events(database)
        async with database.write() as uow:
            await drop_events(uow, [event.id])
        await wait_until(lambda: is_outbox_empty(database))
        await wait_until(lambda: len(handler.parked_events) == 2)
    assert "dropped" in (await wait_for_response(database, "bad", timeout_seconds=0)).data["cause"]
    assert handler.parked_events == [("bad", "RuntimeError: boom"), ("bad", "dropped")]
    assert handler.prepare_counts == {"bad": 3}


async def test_requester_survives_retries_and_is_inherited_by_later_events(run_bus, database):
    recorder = RecordingHandler()
    async with database.write() as uow:
        metadata = EventMetadata("1", "1", requester="token:moodle")
        uow.enqueue_encoded_event(TaskRequested.type, b'{"name": "a"}', metadata)
    async with run_bus(TaskHandler(a=[RuntimeError()]), recorder):
        [event] = await wait_until(lambda: recorder.events)
    assert event.requester == "token:moodle"
