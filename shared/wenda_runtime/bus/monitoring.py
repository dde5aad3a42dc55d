"""The bus's backlog across all processes, and this process's Prometheus metrics."""

import collections
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from prometheus_client import Counter, Histogram
from sqlalchemy import func
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_runtime.clock import get_current_time
from wenda_runtime.db.leases import list_running_services
from wenda_runtime.db.schema import OutboxRow, ParkedEventRow
from wenda_runtime.settings import RuntimeSettings

BROKER_TIMEOUT_SECONDS = 3

_EVENT_COUNTER = Counter("wenda_events", "Events handled, by outcome.", ["queue", "outcome"])
_BATCH_DURATION_HISTOGRAM = Histogram(
    "wenda_group_seconds",
    "Time from receiving a batch of events to its commit.",
    ["queue"],
    buckets=(0.005, 0.02, 0.05, 0.1, 0.25, 1, 2.5, 10, 60),
)


@dataclass(frozen=True)
class BusStatus:
    """The running services, and counts of events. The field names are keys of `--json` output."""

    services: list[tuple[str, str]]
    due: int
    oldest_due_at: datetime | None
    scheduled: int
    parked: int


def record_batch_metrics(queue: str, outcomes: Sequence[str], duration_seconds: float) -> None:
    _BATCH_DURATION_HISTOGRAM.labels(queue).observe(duration_seconds)
    for outcome, count in collections.Counter(outcomes).items():
        _EVENT_COUNTER.labels(queue, outcome).inc(count)


async def load_bus_status(session: AsyncSession, paused_queues: Sequence[str] = ()) -> BusStatus:
    """Return the backlog. `oldest_due_at` ignores `paused_queues`, which have no consumer by design."""
    is_due = col(OutboxRow.due_at) <= get_current_time()
    outbox_query = select(
        func.count().filter(is_due),
        func.min(col(OutboxRow.due_at)).filter(is_due, col(OutboxRow.queue).not_in(paused_queues)),
        func.count().filter(~is_due),
    )
    due_count, oldest_due_at, scheduled_count = (await session.exec(outbox_query)).one()
    parked_count = (await session.exec(select(func.count()).select_from(ParkedEventRow))).one()
    services = await list_running_services(session)
    return BusStatus(services, due_count, oldest_due_at, scheduled_count, parked_count)


async def fetch_queue_depths(
    session: AsyncSession, settings: RuntimeSettings, queues: Sequence[str]
) -> dict[str, int | None]:
    """Return the number of waiting events in each queue, or `None` where the broker does not report it."""
    if not settings.amqp_url:
        is_due = OutboxRow.due_at <= get_current_time()
        query = select(OutboxRow.queue, func.count()).where(is_due).group_by(OutboxRow.queue)
        due_counts = dict((await session.exec(query)).all())
        return {queue: due_counts.get(queue, 0) for queue in queues}

    import aio_pika

    depths: dict[str, int | None] = dict.fromkeys(queues)
    url = settings.amqp_url.get_secret_value()
    with suppress(OSError, aio_pika.AMQPException):
        async with await aio_pika.connect(url, timeout=BROKER_TIMEOUT_SECONDS) as connection:
            channel = await connection.channel()
            for queue in queues:
                amqp_queue = await channel.declare_queue(f"{settings.amqp_namespace}.{queue}", passive=True)
                depths[queue] = amqp_queue.declaration_result.message_count
    return depths
