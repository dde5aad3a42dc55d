"""A simulated LMS: a plain AMQP client that uses none of Wenda's code."""

import json
from contextlib import asynccontextmanager

import aio_pika

from tests.support.services import wait_until


class LmsClient:
    def __init__(self, channel, exchange, reply_queue):
        self.channel = channel
        self.exchange = exchange
        self.reply_queue = reply_queue

    async def publish(self, event_type, data, **properties):
        body = data if isinstance(data, bytes) else json.dumps(data).encode()
        message = aio_pika.Message(body, **{"reply_to": self.reply_queue.name} | properties)
        await self.exchange.publish(message, event_type)

    async def receive(self, queue_name=None):
        """Return the next CloudEvent from `queue_name`, or from this client's reply queue."""
        queue = await self.channel.get_queue(queue_name) if queue_name else self.reply_queue
        message = await wait_until(lambda: queue.get(fail=False))
        await message.ack()
        return json.loads(message.body)

    async def send_request(self, event_type, data, **properties):
        """Publish a request, and return the next response."""
        await self.publish(event_type, data, **properties)
        return await self.receive()


@asynccontextmanager
async def connect_lms(amqp_url, amqp_namespace, name=None):
    """Connect as the LMS `name`, or as the shared LMS."""
    async with await aio_pika.connect(amqp_url) as connection:
        channel = await connection.channel()
        exchange = await channel.get_exchange(f"{amqp_namespace}.lms.{name}" if name else amqp_namespace)
        yield LmsClient(channel, exchange, await channel.declare_queue(exclusive=True))
