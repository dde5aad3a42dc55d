"""Serves `/metrics`, `/livez` and `/readyz` on the services' event loop, so a blocked loop fails them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, generate_latest
from sqlmodel import select
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from wenda.operations.status import SystemStatus, compute_age, load_status
from wenda.settings import Settings
from wenda_runtime.db.database import Database
from wenda_runtime.process.asgi_server import open_listener, serve_asgi

QUERY_TIMEOUT_SECONDS = 4
SHUTDOWN_TIMEOUT_SECONDS = 1


class HealthServer:
    def __init__(self, settings: Settings, database: Database, ready: asyncio.Event) -> None:
        self._settings = settings
        self._database = database
        self._ready = ready

    @asynccontextmanager
    async def listen(self, host: str, port: int) -> AsyncIterator[None]:
        """Serve the three routes during the block."""
        app = Starlette(
            routes=[
                Route("/livez", PlainTextResponse("alive\n")),
                Route("/readyz", self._get_readiness),
                Route("/metrics", self._get_metrics),
            ]
        )
        with open_listener(host, port, "WENDA_MONITOR_PORT") as listener:
            async with serve_asgi(app, listener, timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS):
                yield

    async def _get_readiness(self, _request: Request) -> Response:
        if await self._is_ready():
            return PlainTextResponse("ready\n")
        return PlainTextResponse("not ready\n", HTTPStatus.SERVICE_UNAVAILABLE)

    async def _get_metrics(self, _request: Request) -> Response:
        """Return the metrics of this process, and those of the system unless the database is unavailable."""
        registry = CollectorRegistry()
        ready = Gauge(
            "wenda_ready", "Whether this process reaches its database and broker.", registry=registry
        )
        ready.set(await self._is_ready())
        if status := await self._find_status():
            _register_system_gauges(registry, status)
        return Response(generate_latest() + generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    async def _is_ready(self) -> bool:
        with suppress(Exception):
            async with asyncio.timeout(QUERY_TIMEOUT_SECONDS), self._database.read() as session:
                await session.exec(select(1))
            return self._ready.is_set()
        return False

    async def _find_status(self) -> SystemStatus | None:
        with suppress(Exception):
            async with asyncio.timeout(QUERY_TIMEOUT_SECONDS), self._database.read() as session:
                return await load_status(session, self._settings)
        return None


def _register_system_gauges(registry: CollectorRegistry, status: SystemStatus) -> None:
    """Add the gauges that have the same values in every process."""

    def create_gauge(name: str, description: str, *label_names: str) -> Gauge:
        return Gauge(f"wenda_{name}", description, label_names, registry=registry)

    lag_seconds = compute_age(status.bus.oldest_due_at).total_seconds()
    create_gauge("outbox_lag_seconds", "How overdue the oldest event is.").set(lag_seconds)
    create_gauge("parked_events", "Events that wait for an operator.").set(status.bus.parked)
    create_gauge("replies_waiting", "Replies not yet sent.").set(status.mail.replies_waiting)
    waiting_count = status.mail.waiting_for_a_person
    create_gauge("conversations_waiting", "Conversations that wait for an agent.").set(waiting_count)
    problem_gauge = create_gauge("problem", "1 while the problem lasts.", "name")
    for name in status.problems:
        problem_gauge.labels(name).set(1)
    depth_gauge = create_gauge("queue_depth", "Events in the queue.", "queue")
    for queue, depth in status.queues.items():
        if depth is not None:
            depth_gauge.labels(queue).set(depth)
