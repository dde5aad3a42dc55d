"""Publishes the outbox to RabbitMQ, and deletes a row only after the broker has confirmed it."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

from aio_pika import DeliveryMode
from aiormq import Channel
from aiormq.exceptions import DeliveryError, PublishError
from pamqp.commands import Basic
from sqlalchemy import Row, bindparam, update
from sqlmodel import col

from wenda_runtime.bus import outbox
from wenda_runtime.bus.amqp.topology import AmqpTopology
from wenda_runtime.bus.handlers import LmsRegistry
from wenda_runtime.bus.outbox import OutboxReader
from wenda_runtime.clock import get_current_time, get_time_after
from wenda_runtime.db.database import Database
from wenda_runtime.db.retry import retry_on_database_outage
from wenda_runtime.db.schema import BROADCAST, OutboxRow
from wenda_runtime.errors import format_error
from wenda_runtime.events import SHARED_LMS, is_amqp_lms
from wenda_runtime.logs import log

PUBLISH_BATCH_SIZE = 500
CLAIM_SECONDS = 15  # After this time, another replica can claim the rows of one that died.
NACK_RETRY_SECONDS = 300  # Long, because each retry sends a duplicate to every other subscribed queue.
FAILURE_COUNT_HEADER = "wenda-failures"
REQUESTER_HEADER = "wenda-requester"


class OutboxPublisher:
    def __init__(
        self,
        database: Database,
        amqp_topology: AmqpTopology,
        lms_registry: LmsRegistry | None,
        channel: Channel,
        stop: asyncio.Event,
    ) -> None:
        self._database = database
        self._amqp_topology = amqp_topology
        self._topology = amqp_topology.topology
        self._lms_registry = lms_registry
        self._channel = channel
        self._reader = OutboxReader(database, [BROADCAST, *self._topology.queue_names], stop)

    async def run(self) -> None:
        """Publish rows as they become due, until `stop` is set."""
        while ids := await self._reader.wait_for_due_ids(PUBLISH_BATCH_SIZE):
            await self._publish_batch(ids)

    async def flush(self) -> None:
        """Publish one more batch, for the events that handlers committed during shutdown."""
        await self._publish_batch(await self._reader.list_due_ids(PUBLISH_BATCH_SIZE))

    async def _publish_batch(self, ids: Sequence[int]) -> None:
        rows = await retry_on_database_outage(partial(self._claim_rows, ids))
        errors = await asyncio.gather(*map(self._publish_row, rows), return_exceptions=True)
        retry_times: dict[int, datetime] = {}
        connection_error = None
        for row, error in zip(rows, errors, strict=True):
            if _is_nack(error):
                log.warning("a full queue refused an event", type=row.type, event_id=row.event_id)
                if self._is_delivery_required(row):
                    retry_times[row.id] = get_time_after(NACK_RETRY_SECONDS)
            elif error:
                retry_times[row.id] = get_current_time()
                connection_error = connection_error or error
        completed_ids = [row.id for row in rows if row.id not in retry_times]
        await retry_on_database_outage(partial(self._release_rows, completed_ids, retry_times))
        if connection_error:  # The transport reconnects.
            raise ConnectionError(format_error(connection_error)) from connection_error

    def _is_delivery_required(self, row: Row[Any]) -> bool:
        return row.type in self._topology.lms_event_types or bool(
            self._topology.get_subscribed_queues(row.type)
        )

    async def _claim_rows(self, ids: Sequence[int]) -> list[Row[Any]]:
        """Claim rows in a transaction of their own, so that none stays open while the broker confirms."""
        async with self._database.write() as uow:
            return await outbox.claim_rows(uow, ids, CLAIM_SECONDS)

    async def _release_rows(self, completed_ids: Sequence[int], retry_times: Mapping[int, datetime]) -> None:
        async with self._database.write() as uow:
            await outbox.delete_rows(uow, completed_ids)
            if retry_times:
                await uow.execute_statement(
                    update(OutboxRow).where(col(OutboxRow.id) == bindparam("row_id")),
                    [
                        {"row_id": row_id, "due_at": due_at, "scheduled_at": get_current_time()}
                        for row_id, due_at in retry_times.items()
                    ],
                )

    async def _publish_row(self, row: Row[Any]) -> None:
        if row.queue != BROADCAST:
            await self._publish_to_work_queue(row, row.queue)
            return
        if row.reply_to and not self._amqp_topology.is_reserved_name(row.reply_to):
            with suppress(DeliveryError):  # Best effort: the client's queue may be deleted or full.
                await self._publish_message(row, row.reply_to)
        queues = self._topology.get_subscribed_queues(row.type)
        if self._is_public(row):
            # A notification may have no subscriber, but an event with a declared queue must be routed to it.
            await self._publish_message(
                row, row.type, self._amqp_topology.exchange, is_mandatory=bool(queues)
            )
            return
        for queue in queues:
            await self._publish_to_work_queue(row, queue)
        if row.type in self._topology.lms_event_types and is_amqp_lms(row.requester):
            await self._publish_to_lms_queue(row)

    def _is_public(self, row: Row[Any]) -> bool:
        """Return whether `row` goes to the main exchange, to which the shared LMS queue is bound."""
        if row.type in self._topology.lms_event_types:
            return bool(row.requester == SHARED_LMS)
        return not row.requester and row.type not in self._topology.lms_request_types

    async def _publish_to_work_queue(self, row: Row[Any], queue: str) -> None:
        headers = {FAILURE_COUNT_HEADER: row.failures, REQUESTER_HEADER: row.requester or ""}
        reply_to = row.reply_to if row.queue != BROADCAST else None
        queue_name = self._amqp_topology.qualify_name(queue)
        await self._publish_message(row, queue_name, is_mandatory=True, reply_to=reply_to, headers=headers)

    async def _publish_to_lms_queue(self, row: Row[Any]) -> None:
        queue_name = self._amqp_topology.get_lms_resource_name(row.requester)
        try:
            await self._publish_message(row, queue_name, is_mandatory=True)
        except PublishError:  # The queue is missing. A reconnection declares it, unless its LMS was removed.
            registry = self._lms_registry
            if registry and row.requester in await retry_on_database_outage(registry.list_requesters):
                raise
            log.warning("no queue for a removed LMS", type=row.type, requester=row.requester)

    async def _publish_message(
        self,
        row: Row[Any],
        routing_key: str,
        exchange: str = "",
        *,
        is_mandatory: bool = False,
        **extra_properties: Any,
    ) -> None:
        properties = Basic.Properties(
            content_type="application/cloudevents+json",
            delivery_mode=DeliveryMode.PERSISTENT,
            message_id=row.event_id,
            correlation_id=row.correlation_id,
            message_type=row.type,
            **extra_properties,
        )
        # `wait=True` would drain the socket after each message. The publisher confirm is awaited either way.
        await self._channel.basic_publish(
            row.body,
            exchange=exchange,
            routing_key=routing_key,
            properties=properties,
            mandatory=is_mandatory,
            wait=False,
        )


def _is_nack(error: BaseException | None) -> bool:
    """Return whether `error` is a negative confirm, which means that a subscriber's queue is full."""
    return isinstance(error, DeliveryError) and not isinstance(error, PublishError)
