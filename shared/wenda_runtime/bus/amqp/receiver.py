"""Receives the deliveries of one RabbitMQ queue in batches."""

import asyncio
from collections import deque
from collections.abc import Sequence
from itertools import islice
from typing import Any, Self

from aio_pika.abc import AbstractConnection
from aiormq.abc import AbstractChannel, DeliveredMessage

from wenda_runtime.bus.amqp.publisher import FAILURE_COUNT_HEADER, REQUESTER_HEADER
from wenda_runtime.bus.amqp.topology import AmqpTopology
from wenda_runtime.bus.delivery import MAX_BATCH_BYTES, Delivery
from wenda_runtime.clock import wait_until_set
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.events import generate_id, split_into_parts

STATE_POLL_SECONDS = 0.25  # How often an idle receiver checks for a stop or a closed channel.


class AmqpReceiver:
    """Uses aiormq directly, because an aio-pika message object costs as much as handling a small event."""

    last_message: DeliveredMessage

    def __init__(
        self, channel: AbstractChannel, topology: AmqpTopology, batch_size: int, stop: asyncio.Event
    ) -> None:
        self._topology = topology
        self._channel = channel
        self._batch_size = batch_size
        self._stop = stop
        self._buffer: deque[DeliveredMessage] = deque()
        self._message_received = asyncio.Event()
        self._is_canceled = False

    @classmethod
    async def open(
        cls,
        connection: AbstractConnection,
        topology: AmqpTopology,
        queue: str,
        batch_size: int,
        stop: asyncio.Event,
    ) -> Self:
        """Start consuming `queue` on a new channel."""
        channel = await connection.channel(publisher_confirms=False)
        # Prefetch the next batch during the commit of this one, but leave a long job for an idle replica.
        await channel.set_qos(prefetch_count=1 if batch_size == 1 else 2 * batch_size)
        receiver = cls(await channel.get_underlay_channel(), topology, batch_size, stop)
        receiver._channel.on_consumer_cancel_callbacks.add(receiver._mark_canceled)
        await receiver._channel.basic_consume(topology.qualify_name(queue), receiver._buffer_message)
        return receiver

    async def receive_batch(self) -> Sequence[Delivery]:
        while not self._stop.is_set():
            if self._channel.is_closed or self._is_canceled:
                raise ConnectionError("the broker closed the channel or deleted its queue")
            if self._buffer:
                return self._pop_batch()
            self._message_received.clear()
            await wait_until_set(self._message_received, STATE_POLL_SECONDS)
        return []

    async def mark_processed(self, uow: UnitOfWork, deliveries: Sequence[Delivery]) -> None:
        """Do nothing: the broker gets its acknowledgement after the commit."""

    async def acknowledge_batch(self) -> None:
        await self._channel.basic_ack(self.last_message.delivery_tag or 0, multiple=True)

    async def close(self) -> None:
        """Close the channel, which returns the prefetched messages to the queue."""
        await self._channel.close()

    def _pop_batch(self) -> list[Delivery]:
        candidates = islice(self._buffer, self._batch_size)
        batch = next(split_into_parts(candidates, MAX_BATCH_BYTES, lambda message: len(message.body)))
        for _ in batch:
            self.last_message = self._buffer.popleft()
        return [_to_delivery(message, self._topology) for message in batch]

    async def _buffer_message(self, message: DeliveredMessage) -> None:
        self._buffer.append(message)
        self._message_received.set()

    def _mark_canceled(self, _frame: object) -> None:
        self._is_canceled = True


def _to_delivery(message: DeliveredMessage, topology: AmqpTopology) -> Delivery:
    properties = message.header.properties
    headers: dict[str, Any] = properties.headers or {}
    exchange, routing_key = message.exchange or "", message.routing_key or ""
    if not exchange and (deaths := headers.get("x-death")):  # A dead letter. The broker's entry is first.
        exchange, routing_key = deaths[0]["exchange"], deaths[0]["routing-keys"][0]
    if exchange:
        requester, failure_count = topology.find_lms_requester(exchange, routing_key), 0
    else:  # An LMS cannot publish to the default exchange, so these headers are Wenda's own.
        requester, failure_count = headers.get(REQUESTER_HEADER) or None, headers.get(FAILURE_COUNT_HEADER, 0)
    return Delivery(
        body=message.body,
        message_id=_sanitize_property(properties.message_id) or generate_id(),
        reply_to=_sanitize_property(properties.reply_to),
        requester=requester,
        failure_count=failure_count,
        tag=message.delivery_tag or 0,
    )


def _sanitize_property(text: str | None) -> str | None:
    """Return `text`, or `None` if it is empty, has control characters or was not valid UTF-8."""
    return text if text and text.isprintable() and "\ufffd" not in text else None
