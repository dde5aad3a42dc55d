"""The transport without a broker: consumers read the outbox table directly."""

import asyncio
from collections.abc import Sequence
from functools import partial
from operator import attrgetter
from typing import Any

from sqlalchemy import Row, delete
from sqlmodel import col

from wenda_runtime.bus import outbox
from wenda_runtime.bus.consumer import Consumer
from wenda_runtime.bus.delivery import DELIVERY_LIMIT, Delivery
from wenda_runtime.bus.handlers import AnyHandler, HandlerGroup, Queue, Topology
from wenda_runtime.bus.outbox import OutboxReader
from wenda_runtime.bus.parked_events import park_undeliverable_event
from wenda_runtime.db.database import Database
from wenda_runtime.db.leases import run_with_lease
from wenda_runtime.db.retry import retry_on_database_outage
from wenda_runtime.db.schema import BROADCAST, OutboxRow
from wenda_runtime.db.unit_of_work import RowValues, UnitOfWork
from wenda_runtime.events import EventMetadata
from wenda_runtime.settings import RuntimeSettings

ROUTING_BATCH_SIZE = 500


class EmbeddedBus:
    def __init__(self, settings: RuntimeSettings, database: Database, topology: Topology) -> None:
        self._retry_delays = settings.retry_delays
        self._database = database
        self._topology = topology

    async def run(self, groups: Sequence[HandlerGroup], stop: asyncio.Event, ready: asyncio.Event) -> None:
        async def deliver_events(stop_delivery: asyncio.Event) -> None:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._route_external_rows(stop_delivery))
                for group in groups:
                    tasks.create_task(group.run(self._run_consumer, stop_delivery))
                ready.set()

        self._database.outbox_router = self._route_rows
        try:
            # Consumers read rows without claiming them, so only one process per database may deliver.
            await run_with_lease(self._database, "embedded bus", deliver_events, stop)
        finally:
            self._database.outbox_router = None

    async def _run_consumer(self, handler: AnyHandler, stop: asyncio.Event) -> None:
        receiver = _OutboxReceiver(self._database, handler.queue, stop)
        await Consumer(self._database, handler, receiver, self._retry_delays).run()

    def _route_rows(self, rows: Sequence[RowValues]) -> list[RowValues]:
        """Replace each broadcast row with one copy for each queue that subscribes to its type."""
        get_subscribed_queues = self._topology.get_subscribed_queues
        return [
            {**row, "queue": queue}
            for row in rows
            for queue in (get_subscribed_queues(row["type"]) if row["queue"] == BROADCAST else [row["queue"]])
        ]

    async def _route_external_rows(self, stop: asyncio.Event) -> None:
        """Route the broadcast rows that other processes wrote, by committing them again in this one."""
        reader = OutboxReader(self._database, [BROADCAST], stop)
        while ids := await reader.wait_for_due_ids(ROUTING_BATCH_SIZE):
            await retry_on_database_outage(partial(self._requeue_rows, ids))

    async def _requeue_rows(self, ids: Sequence[int]) -> None:
        async with self._database.write() as uow:
            statement = delete(OutboxRow).where(col(OutboxRow.id).in_(ids)).returning(OutboxRow)
            for row in sorted(await uow.execute_statement(statement), key=attrgetter("id")):
                metadata = EventMetadata(row.event_id, row.correlation_id, requester=row.requester)
                uow.enqueue_encoded_event(row.type, row.body, metadata, due_at=row.due_at)


class _OutboxReceiver:
    """Delivers one queue's rows, and parks a row that was delivered `DELIVERY_LIMIT` times.

    Counting a delivery costs a commit, so only the first batch is counted: a batch during which the process
    died is the first batch of the next one. A row that was counted before is delivered alone, and counted.
    """

    def __init__(self, database: Database, queue: Queue[Any], stop: asyncio.Event) -> None:
        self._database = database
        self._queue = queue
        self._reader = OutboxReader(database, [queue.name], stop)
        self._is_first_batch = True

    async def receive_batch(self) -> Sequence[Delivery]:
        while ids := await self._reader.wait_for_due_ids(self._queue.batch_size):
            if rows := await retry_on_database_outage(partial(self._load_batch, ids)):
                return [_to_delivery(row) for row in rows]
        return []

    async def _load_batch(self, ids: Sequence[int]) -> Sequence[Row[Any]]:
        rows = await outbox.load_rows(self._database, ids)
        redelivered_row = next((row for row in rows if row.deliveries), None)
        if not (redelivered_row or self._is_first_batch):
            return rows
        async with self._database.write() as uow:
            if redelivered_row and redelivered_row.deliveries >= DELIVERY_LIMIT:
                delivery = _to_delivery(redelivered_row)
                park_undeliverable_event(uow, self._queue.name, redelivered_row.type, delivery)
                await self.mark_processed(uow, [delivery])
                return []
            rows = [redelivered_row] if redelivered_row else rows
            await outbox.count_delivery(uow, [row.id for row in rows])
        self._is_first_batch = False
        return rows

    async def mark_processed(self, uow: UnitOfWork, deliveries: Sequence[Delivery]) -> None:
        await outbox.delete_rows(uow, [delivery.tag for delivery in deliveries])

    async def acknowledge_batch(self) -> None:
        """Do nothing: the commit has deleted the rows."""


def _to_delivery(row: Row[Any]) -> Delivery:
    return Delivery(row.body, row.event_id, row.reply_to, row.requester, row.failures, row.id)
