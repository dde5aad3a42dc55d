"""Runs the bus on RabbitMQ. After any failure it reconnects from scratch, and the inbox drops duplicates."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import cast

import aio_pika
from aio_pika.abc import AbstractChannel, AbstractConnection
from aiormq import Channel

from wenda_runtime.bus.amqp.properties import install_lenient_decoders
from wenda_runtime.bus.amqp.publisher import OutboxPublisher
from wenda_runtime.bus.amqp.receiver import AmqpReceiver
from wenda_runtime.bus.amqp.topology import DEAD_LETTER_QUEUE, AmqpTopology
from wenda_runtime.bus.consumer import Consumer
from wenda_runtime.bus.delivery import Delivery
from wenda_runtime.bus.handlers import AnyHandler, HandlerGroup, LmsRegistry, Topology
from wenda_runtime.bus.parked_events import UNKNOWN_EVENT_TYPE, park_undeliverable_event
from wenda_runtime.clock import wait_until_set
from wenda_runtime.db.database import Database
from wenda_runtime.db.retry import retry_on_database_outage
from wenda_runtime.errors import format_error
from wenda_runtime.logs import log
from wenda_runtime.settings import RuntimeSettings

CONNECT_TIMEOUT_SECONDS = 10
RECONNECT_DELAY_SECONDS = 2.0
SHUTDOWN_TIMEOUT_SECONDS = 3.0


class AmqpBus:
    def __init__(
        self,
        url: str,
        settings: RuntimeSettings,
        database: Database,
        topology: Topology,
        lms_registry: LmsRegistry | None,
    ) -> None:
        install_lenient_decoders()
        self._url = url
        self._retry_delays = settings.retry_delays
        self._database = database
        self._lms_registry = lms_registry
        self._amqp_topology = AmqpTopology(settings.amqp_namespace, topology)

    async def run(self, groups: Sequence[HandlerGroup], stop: asyncio.Event, ready: asyncio.Event) -> None:
        while not stop.is_set():
            try:
                # Under a memory or disk alarm, the broker stops reading from connections that publish.
                # On a shared connection that would block acknowledgements too, and no queue could drain.
                async with self._connect() as consumer_connection, self._connect() as publisher_connection:
                    await self._deliver_events(consumer_connection, publisher_connection, groups, stop, ready)
            except Exception as error:
                ready.clear()
                log.warning("broker unavailable", error=format_error(error), retry_in=RECONNECT_DELAY_SECONDS)
            await wait_until_set(stop, RECONNECT_DELAY_SECONDS)

    @asynccontextmanager
    async def _connect(self) -> AsyncIterator[AbstractConnection]:
        connection = await aio_pika.connect(self._url, timeout=CONNECT_TIMEOUT_SECONDS)
        try:
            yield connection
        finally:
            await _wait_with_shutdown_timeout(connection.close())

    async def _deliver_events(
        self,
        consumer_connection: AbstractConnection,
        publisher_connection: AbstractConnection,
        groups: Sequence[HandlerGroup],
        stop: asyncio.Event,
        ready: asyncio.Event,
    ) -> None:
        """Publish and consume until `stop` or any failure. In both cases each consumer finishes its batch."""
        stop_delivery = asyncio.Event()
        channel = await publisher_connection.channel(on_return_raises=True)
        await self._declare_topology(channel)
        aiormq_channel = cast(Channel, await channel.get_underlay_channel())
        publisher = OutboxPublisher(
            self._database, self._amqp_topology, self._lms_registry, aiormq_channel, stop_delivery
        )
        dead_letter_receiver = await AmqpReceiver.open(
            consumer_connection, self._amqp_topology, DEAD_LETTER_QUEUE, 1, stop_delivery
        )
        run_consumer = partial(self._run_consumer, consumer_connection)
        stop_task = asyncio.create_task(stop.wait())
        publisher_task = asyncio.create_task(publisher.run())
        consumer_tasks = [
            asyncio.create_task(self._park_dead_letters(dead_letter_receiver)),
            *(asyncio.create_task(group.run(run_consumer, stop_delivery)) for group in groups),
        ]
        ready.set()
        log.info("broker connected")
        try:
            await asyncio.wait(
                [stop_task, publisher_task, *consumer_tasks], return_when=asyncio.FIRST_COMPLETED
            )
            stop_delivery.set()
            results = await asyncio.gather(
                *consumer_tasks, _wait_with_shutdown_timeout(publisher_task), return_exceptions=True
            )
        finally:
            for task in (stop_task, publisher_task, *consumer_tasks):
                task.cancel()
        for result in results:
            if isinstance(result, BaseException):
                raise (
                    result if isinstance(result, Exception) else ConnectionError("the connection was closed")
                )
        await _wait_with_shutdown_timeout(publisher.flush())

    async def _declare_topology(self, channel: AbstractChannel) -> None:
        registry = self._lms_registry
        lms_requesters = await retry_on_database_outage(registry.list_requesters) if registry else ()
        await self._amqp_topology.declare(channel, lms_requesters)

    async def _run_consumer(
        self, connection: AbstractConnection, handler: AnyHandler, stop: asyncio.Event
    ) -> None:
        queue, registry = handler.queue, self._lms_registry
        is_lms_request = queue.message_class.type in self._amqp_topology.topology.lms_request_types
        authorize = registry.authorize_request if registry and is_lms_request else None
        receiver = await AmqpReceiver.open(
            connection, self._amqp_topology, queue.name, queue.batch_size, stop
        )
        await Consumer(self._database, handler, receiver, self._retry_delays, authorize).run()
        await _wait_with_shutdown_timeout(receiver.close())

    async def _park_dead_letters(self, receiver: AmqpReceiver) -> None:
        while deliveries := await receiver.receive_batch():
            headers = receiver.last_message.header.properties.headers or {}
            original_queue = str(headers.get("x-first-death-queue"))
            await retry_on_database_outage(partial(self._park_dead_letter, deliveries[0], original_queue))
            await receiver.acknowledge_batch()

    async def _park_dead_letter(self, delivery: Delivery, qualified_queue_name: str) -> None:
        queue_name = qualified_queue_name.removeprefix(self._amqp_topology.qualify_name(""))
        event_types = {queue.name: queue.message_class.type for queue in self._amqp_topology.topology.queues}
        async with self._database.write() as uow:
            park_undeliverable_event(
                uow, queue_name, event_types.get(queue_name, UNKNOWN_EVENT_TYPE), delivery
            )


async def _wait_with_shutdown_timeout(operation: Awaitable[object]) -> None:
    """Limit a wait that a blocked connection would never end. Unconfirmed events stay in the outbox."""
    with suppress(TimeoutError):
        await asyncio.wait_for(operation, SHUTDOWN_TIMEOUT_SECONDS)
