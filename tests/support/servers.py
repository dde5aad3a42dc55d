"""Temporary schemas and namespaces on shared PostgreSQL and RabbitMQ servers."""

from contextlib import asynccontextmanager

import aio_pika
import asyncpg
from yarl import URL

from wenda_runtime.bus.amqp.topology import AmqpTopology


@asynccontextmanager
async def create_temporary_schema(url, name):
    """Create the schema `name`, yield a URL that selects it, and drop it on exit."""
    await _execute_sql(url, f"CREATE SCHEMA {name}")
    try:
        yield str(URL(url).update_query(search_path=name))
    finally:
        await _execute_sql(url, f"DROP SCHEMA {name} CASCADE")


@asynccontextmanager
async def reserve_amqp_namespace(url, namespace, topology):
    """Delete the exchange and the queues of `namespace` on exit."""
    try:
        yield
    finally:
        async with await aio_pika.connect(url) as connection:
            channel = await connection.channel()
            for name in AmqpTopology(namespace, topology).queue_names:
                await channel.queue_delete(name)
            await channel.exchange_delete(namespace)


async def _execute_sql(url, statement):
    connection = await asyncpg.connect(url)
    await connection.execute(statement)
    await connection.close()
