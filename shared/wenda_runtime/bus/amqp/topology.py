"""Names and declares the exchanges and the quorum queues on RabbitMQ.

A named LMS publishes to an exchange of its own and reads a queue of the same name. The broker's permissions
keep it to those two, so the exchange of a delivery identifies its requester.
"""

from collections.abc import Iterable
from datetime import timedelta
from functools import cached_property
from typing import Any

from aio_pika import ExchangeType
from aio_pika.abc import AbstractChannel, AbstractQueue

from wenda_runtime.bus.delivery import DELIVERY_LIMIT
from wenda_runtime.bus.handlers import Topology
from wenda_runtime.events import NAMED_LMS_PREFIX, SHARED_LMS

NO_DELIVERY_LIMIT = 2**31 - 1  # By default, RabbitMQ 4 drops a message after 20 deliveries.
LMS_MESSAGE_TTL = timedelta(days=7)
LMS_QUEUE = "lms"
DEAD_LETTER_QUEUE = "dead"
_LMS_QUEUE_ARGUMENTS = {"x-message-ttl": LMS_MESSAGE_TTL // timedelta(milliseconds=1)}


class AmqpTopology:
    """`topology` as a topic exchange named `namespace`, with queues whose names start with it."""

    def __init__(self, namespace: str, topology: Topology) -> None:
        self.exchange = namespace
        self.topology = topology

    @cached_property
    def queue_names(self) -> list[str]:
        return [
            self.qualify_name(queue) for queue in (LMS_QUEUE, DEAD_LETTER_QUEUE, *self.topology.queue_names)
        ]

    def qualify_name(self, queue: str) -> str:
        """Return the name of `queue` on the broker."""
        return f"{self.exchange}.{queue}"

    def get_lms_resource_name(self, requester: str) -> str:
        """Return the name of both the exchange and the queue of the LMS `lms:NAME`."""
        return self.qualify_name(f"{LMS_QUEUE}.{requester.removeprefix(NAMED_LMS_PREFIX)}")

    def is_reserved_name(self, queue_name: str) -> bool:
        """Return whether `queue_name` is a service's or an LMS's queue, which no `reply_to` may name."""
        return queue_name in self.queue_names or queue_name.startswith(self.get_lms_resource_name(""))

    def find_lms_requester(self, exchange: str, routing_key: str) -> str | None:
        """Return the LMS that publishes with `routing_key` to `exchange`, or `None` if no LMS does."""
        if (name := exchange.removeprefix(self.get_lms_resource_name(""))) != exchange:
            return NAMED_LMS_PREFIX + name
        is_request = exchange == self.exchange and routing_key in self.topology.lms_request_types
        return SHARED_LMS if is_request else None

    async def declare(self, channel: AbstractChannel, lms_requesters: Iterable[str] = ()) -> None:
        """Declare the exchanges, the queues and their bindings, including those of `lms_requesters`."""
        exchange = await channel.declare_exchange(self.exchange, ExchangeType.TOPIC, durable=True)
        dead_letter_queue = self.qualify_name(DEAD_LETTER_QUEUE)
        await _declare_queue(channel, dead_letter_queue, {})
        shared_queue = await _declare_queue(channel, self.qualify_name(LMS_QUEUE), _LMS_QUEUE_ARGUMENTS)
        for event_type in self.topology.lms_event_types:
            await shared_queue.bind(exchange, event_type)
        dead_letter_arguments = {
            "x-delivery-limit": DELIVERY_LIMIT,
            "x-dead-letter-exchange": "",
            "x-dead-letter-routing-key": dead_letter_queue,
            "x-dead-letter-strategy": "at-least-once",
            "x-overflow": "reject-publish",  # At-least-once dead-lettering requires it.
        }
        for queue in self.topology.queues:
            amqp_queue = await _declare_queue(channel, self.qualify_name(queue.name), dead_letter_arguments)
            await amqp_queue.bind(exchange, queue.message_class.type)
        for requester in lms_requesters:
            await self._declare_lms(channel, self.get_lms_resource_name(requester))

    async def delete_lms(self, channel: AbstractChannel, requester: str) -> None:
        """Delete the exchange of the LMS `requester`, and its queue with the responses that wait there."""
        await channel.exchange_delete(self.get_lms_resource_name(requester))
        await channel.queue_delete(self.get_lms_resource_name(requester))

    async def _declare_lms(self, channel: AbstractChannel, name: str) -> None:
        await _declare_queue(channel, name, _LMS_QUEUE_ARGUMENTS)
        exchange = await channel.declare_exchange(name, ExchangeType.TOPIC, durable=True)
        for event_type in self.topology.lms_request_types:
            for queue in self.topology.get_subscribed_queues(event_type):
                await (await channel.get_queue(self.qualify_name(queue))).bind(exchange, event_type)


async def _declare_queue(channel: AbstractChannel, name: str, arguments: dict[str, Any]) -> AbstractQueue:
    arguments = {"x-queue-type": "quorum", "x-delivery-limit": NO_DELIVERY_LIMIT, **arguments}
    return await channel.declare_queue(name, durable=True, arguments=arguments)
