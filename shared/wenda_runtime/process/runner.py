"""Runs services in this process until a stop signal, and then shuts them down gracefully."""

import asyncio
import signal
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass
from typing import Protocol

from wenda_runtime.bus.embedded import EmbeddedBus
from wenda_runtime.bus.handlers import AnyHandler, HandlerGroup, LmsRegistry, Topology
from wenda_runtime.db.clock_recovery import watch_clock
from wenda_runtime.db.database import Database
from wenda_runtime.db.leases import BackgroundJob, send_heartbeats
from wenda_runtime.db.retry import RetryAbortedError, shutdown_event
from wenda_runtime.gc_tuning import tune_gc_for_service
from wenda_runtime.logs import log
from wenda_runtime.settings import RuntimeSettings


@dataclass(frozen=True)
class Service:
    """One service's fixed handlers, background jobs, and handlers that it replaces at run time."""

    handlers: Sequence[AnyHandler] = ()
    jobs: Sequence[BackgroundJob] = ()
    handler_groups: Sequence[HandlerGroup] = ()


class Bus(Protocol):
    async def run(self, groups: Sequence[HandlerGroup], stop: asyncio.Event, ready: asyncio.Event) -> None:
        """Deliver events to the handlers until `stop` is set. `ready` is set while events are delivered."""


type ServiceFactory = Callable[[], AbstractAsyncContextManager[Service]]


def run_process(serve: Callable[[asyncio.Event, asyncio.Event], Awaitable[None]]) -> None:
    """Run `serve(stop, ready)` as the main task of this process. SIGTERM or Ctrl-C sets `stop`."""

    async def serve_until_signal() -> None:
        loop, stop, ready = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()

        def request_stop(signal_number: int, _frame: object) -> None:
            signal.signal(signal_number, signal.SIG_DFL)  # A second signal ends the process immediately.
            loop.call_soon_threadsafe(stop.set)

        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, request_stop)  # Windows has no `loop.add_signal_handler`.
        ready_task = asyncio.create_task(ready.wait())
        ready_task.add_done_callback(lambda _: tune_gc_for_service())
        await serve(stop, ready)

    asyncio.run(serve_until_signal(), loop_factory=create_event_loop)


def create_event_loop() -> asyncio.AbstractEventLoop:
    """Return a uvloop event loop, or asyncio's own on Windows."""
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


async def run_services(
    settings: RuntimeSettings,
    database: Database,
    topology: Topology,
    service_factories: Mapping[str, ServiceFactory],
    stop: asyncio.Event,
    ready: asyncio.Event,
    periodic_tasks: Sequence[BackgroundJob] = (),
    lms_registry: LmsRegistry | None = None,
) -> None:
    """Run the services and `periodic_tasks` until `stop` is set.

    `ready` is set while all services are open and the bus delivers their events.
    """
    shutdown_event.set(stop)
    async with AsyncExitStack() as stack:
        groups: list[HandlerGroup] = []
        jobs = list(periodic_tasks)
        for open_service in service_factories.values():
            service = await stack.enter_async_context(open_service())
            groups += [HandlerGroup(service.handlers), *service.handler_groups]
            jobs += service.jobs
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(
                    _create_bus(settings, database, topology, lms_registry).run(groups, stop, ready)
                )
                tasks.create_task(watch_clock(database, stop))
                for job in jobs:
                    tasks.create_task(job(stop))
                for name in service_factories:
                    tasks.create_task(send_heartbeats(database, name, ready, stop))
        except* RetryAbortedError:
            log.warning("stopping without the database")
    log.info("stopped", services=list(service_factories))


def _create_bus(
    settings: RuntimeSettings, database: Database, topology: Topology, lms_registry: LmsRegistry | None
) -> Bus:
    if not settings.amqp_url:
        return EmbeddedBus(settings, database, topology)
    from wenda_runtime.bus.amqp.transport import AmqpBus

    return AmqpBus(settings.amqp_url.get_secret_value(), settings, database, topology, lms_registry)
