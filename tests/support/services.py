"""Runs services in the test's own process, and waits for their effects."""

import asyncio
import inspect
import os
from contextlib import asynccontextmanager

from pydantic_core import to_json

from wenda.bootstrap import serve_services
from wenda_runtime.bus.request_reply import send_request, wait_for_response

# Long, because a first run compiles the numerical kernels and a test machine may be busy.
TIMEOUT_SECONDS = float(os.environ.get("WENDA_TEST_TIMEOUT", "120"))


@asynccontextmanager
async def run_in_background(run):
    """Start `run(stop, ready)` as a task, enter the block once it is ready, and stop it on exit."""
    stop, ready = asyncio.Event(), asyncio.Event()
    task = asyncio.create_task(run(stop, ready))
    try:
        await wait_until(lambda: ready.is_set() or task.done())
        if task.done():
            task.result()
        yield
    finally:
        stop.set()
        await asyncio.wait_for(task, TIMEOUT_SECONDS)


def start_services(settings, *names):
    """Return a context manager that runs the named services."""
    return run_in_background(lambda stop, ready: serve_services(settings, names, stop, ready))


async def wait_until(condition, timeout_seconds=TIMEOUT_SECONDS):
    """Poll `condition`, which may be async, and return its first truthy value."""
    async with asyncio.timeout(timeout_seconds):
        while True:
            value = condition()
            if value := await value if inspect.isawaitable(value) else value:
                return value
            await asyncio.sleep(0.02)


async def collect_responses(database, event_type, data, *, until=None):
    """Send a request, and return `(type, data)` for each part of its responses.

    It stops after the first response, or after the first one of the type `until`.
    """
    events = []

    def record_response(response):
        events.extend((response.type, part) for part in response.parts)
        return until in (None, response.type)

    request_id = await send_request(database, event_type, to_json(data))
    await wait_for_response(database, request_id, until=record_response, timeout_seconds=TIMEOUT_SECONDS)
    return events
