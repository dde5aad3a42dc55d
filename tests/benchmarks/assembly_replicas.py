"""Exams per second over RabbitMQ, with one assembly replica and with two.

python -m tests.benchmarks.assembly_replicas
"""

import asyncio
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from uuid import uuid4

from tests.benchmarks.assembly_instances import generate_instance
from tests.support.lms import connect_lms
from tests.support.processes import run_processes
from tests.support.servers import create_temporary_schema, reserve_amqp_namespace
from wenda.database import open_database
from wenda.settings import Settings
from wenda.topology import TOPOLOGY
from wenda_bank.repository import store_items

EXAM_COUNT = 50
WARM_UP_EXAM_COUNT = 20  # Enough for each replica to load the bank.
ITERATIONS = 20  # Equal work: under a time limit, replicas that shared one core would seem twice as fast too.


async def measure_throughput(broker_settings, request, exam_count):
    """Return the exams assembled per second."""
    async with connect_lms(**broker_settings) as lms:
        responses = asyncio.Queue()
        await lms.reply_queue.consume(responses.put, no_ack=True)
        start_time = perf_counter()
        for seed in range(exam_count):
            await lms.publish("exam.requested", request | {"exam_id": uuid4().hex, "seed": seed})
        for _ in range(exam_count):
            assert (await responses.get()).type == "exam.assembled"
        return exam_count / (perf_counter() - start_time)


async def main(data_directory, namespace):
    broker_settings = {"amqp_url": os.environ["WENDA_TEST_AMQP_URL"], "amqp_namespace": namespace}
    pool, request = generate_instance("drat", 10_000, bank="bank", iterations=ITERATIONS, time_limit=60)
    request = request.model_dump(exclude_unset=True)
    async with (
        create_temporary_schema(os.environ["WENDA_TEST_DATABASE_URL"], namespace) as database_url,
        reserve_amqp_namespace(broker_settings["amqp_url"], namespace, TOPOLOGY),
    ):
        settings = {"data_dir": data_directory, "database_url": database_url, **broker_settings}
        async with open_database(Settings(**settings)) as database, database.write() as uow:
            await store_items(uow, "bank", pool.items)
        for replica_count in (1, 2):
            async with run_processes(data_directory, [("serve", "assembly")] * replica_count, **settings):
                await measure_throughput(broker_settings, request, WARM_UP_EXAM_COUNT)
                throughput = await measure_throughput(broker_settings, request, EXAM_COUNT)
                print(f"replicas: {replica_count}, {throughput:.1f} exams/s", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as directory:
        asyncio.run(main(Path(directory), f"benchmark_{uuid4().hex}"))
