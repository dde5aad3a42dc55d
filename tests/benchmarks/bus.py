"""Durable consume, insert and publish throughput of Wenda, FastStream and Celery on the same servers.

    python -m tests.benchmarks.bus PEERS_PYTHON

PEERS_PYTHON is the Python of a venv that has faststream[rabbit], celery, uvloop, asyncpg and psycopg. The
servers are those of the tests. Each system drains a full quorum queue, and is timed from 10% to 90% of it.
"""

import asyncio
import json
import os
import sys
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from uuid import uuid4

import aio_pika
import asyncpg
from sqlalchemy import column, insert, table

from tests.support.servers import create_temporary_schema, reserve_amqp_namespace
from wenda.database import open_database
from wenda_runtime.bus.amqp.topology import AmqpTopology
from wenda_runtime.bus.handlers import BatchHandler, HandlerResult, Queue, Topology
from wenda_runtime.events import Message
from wenda_runtime.logs import configure_logging
from wenda_runtime.process.runner import Service, run_process, run_services
from wenda_runtime.settings import RuntimeSettings

AMQP_URL = os.environ["WENDA_TEST_AMQP_URL"]
DATABASE_URL = os.environ["WENDA_TEST_DATABASE_URL"]
PEERS_SCRIPT = Path(__file__).with_name("bus_peers.py")
PAYLOAD = "x" * 200
PUBLISH_BATCH_SIZE = 500


class InsertRequested(Message):
    type = "requested"
    text: str


class InsertCompleted(Message):
    type = "completed"
    text: str


TOPOLOGY = Topology([Queue("in", InsertRequested), Queue("out", InsertCompleted)])


class InsertHandler(BatchHandler):
    queue = TOPOLOGY.queues[0]

    async def prepare_batch(self, events):
        return events

    async def apply_batch(self, uow, prepared_events):
        rows = [{"text": event.data.text} for event, _ in prepared_events]
        await uow.execute_statement(insert(table("work", column("text"))), rows)
        for event, _ in prepared_events:
            uow.publish_event(InsertCompleted(text=event.data.text), event)
        return [HandlerResult("written")] * len(prepared_events)


async def serve_insert_handler(amqp_url, database_url, namespace, stop, ready):
    with TemporaryFile("w") as log_stream:
        configure_logging("info", log_stream)
        settings = RuntimeSettings(amqp_url=amqp_url, database_url=database_url, amqp_namespace=namespace)
        async with open_database(settings) as database:
            factories = {"benchmark": lambda: nullcontext(Service([InsertHandler()]))}
            await run_services(settings, database, TOPOLOGY, factories, stop, ready)


def build_message(system):
    message_id = uuid4().hex
    options = {"message_id": message_id, "content_type": "application/json", "delivery_mode": 2}
    if system != "Celery":
        return aio_pika.Message(json.dumps({"text": PAYLOAD}).encode(), **options)
    headers = {"task": "work", "id": message_id}
    return aio_pika.Message(
        json.dumps([[PAYLOAD], {}, {}]).encode(), headers=headers, content_encoding="utf-8", **options
    )


async def measure_throughput(system, command, event_count):
    """Return events per second at the output queue, so that an outbox backlog counts against Wenda."""
    namespace = f"benchmark_{uuid4().hex}"
    async with (
        create_temporary_schema(DATABASE_URL, namespace) as url,
        reserve_amqp_namespace(AMQP_URL, namespace, TOPOLOGY),
        await aio_pika.connect(AMQP_URL) as broker,
    ):
        database, channel = await asyncpg.connect(url), await broker.channel()
        await database.execute("CREATE TABLE work (id bigserial PRIMARY KEY, text text)")
        await AmqpTopology(namespace, TOPOLOGY).declare(channel)
        for _ in range(event_count // PUBLISH_BATCH_SIZE):
            messages = (build_message(system) for _ in range(PUBLISH_BATCH_SIZE))
            await asyncio.gather(
                *(channel.default_exchange.publish(message, f"{namespace}.in") for message in messages)
            )
        process = await asyncio.create_subprocess_exec(*command, AMQP_URL, url, namespace, stdout=sys.stderr)
        try:
            start_time, start_depth = await wait_for_output(channel, namespace, 0.1 * event_count, process)
            end_time, end_depth = await wait_for_output(channel, namespace, 0.9 * event_count, process)
        finally:
            process.terminate()
            await process.wait()
        assert await database.fetchval("SELECT count(*) FROM work") >= 0.9 * event_count
        await database.close()
    return (end_depth - start_depth) / (end_time - start_time)


async def wait_for_output(channel, namespace, min_depth, process):
    """Wait until the output queue has `min_depth` messages, and return the time and its depth."""
    while True:
        queue = await channel.declare_queue(f"{namespace}.out", passive=True)
        if (depth := queue.declaration_result.message_count) >= min_depth:
            return time.perf_counter(), depth
        assert process.returncode is None
        await asyncio.sleep(0.1)


async def main(peers_python):
    systems = {
        "Wenda": ([sys.executable, "-m", __spec__.name, "--serve"], 30_000),
        "FastStream": ([peers_python, PEERS_SCRIPT, "faststream"], 10_000),
        "Celery": ([peers_python, PEERS_SCRIPT, "celery"], 6000),
    }
    for system, (command, event_count) in systems.items():
        print(
            f"{system:11} {await measure_throughput(system, command, event_count):6.0f} events/s", flush=True
        )


if __name__ == "__main__":
    if sys.argv[1] == "--serve":
        run_process(partial(serve_insert_handler, *sys.argv[2:]))
    else:
        asyncio.run(main(sys.argv[1]))
