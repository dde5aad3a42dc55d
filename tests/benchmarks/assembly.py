"""Assembly against plain HiGHS: python -m tests.benchmarks.assembly [single large forms service command]."""

import asyncio
import csv
import json
import os
import resource
import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time
from uuid import uuid4

import aio_pika
import numpy as np

from tests.benchmarks.assembly_highs import compile_request, solve_forms_sequentially, solve_single_form
from tests.benchmarks.assembly_instances import build_range_rule, generate_instance
from tests.support.command import run_wenda_json
from tests.support.servers import create_temporary_schema, reserve_amqp_namespace
from tests.support.services import start_services
from wenda.database import open_database
from wenda.settings import Settings
from wenda.topology import TOPOLOGY
from wenda_assembly.assembler import assemble_exam, warm_up_kernels
from wenda_bank.repository import store_items

HIGHS_TIME_LIMIT_SECONDS = 10
TARGET_FRACTION = 0.995  # The target, as a fraction of the best known objective value.


def run_reference_search(pool, request):
    return assemble_exam(pool, request.model_copy(update={"seed": 0, "time_limit": 2}))


def measure_time_to_target(pool, request, target_objective):
    """Return the median CPU seconds that five seeds take to reach `target_objective`."""
    durations = []
    for seed in range(1, 6):
        start_time = process_time()
        response = assemble_exam(pool, request.model_copy(update={"seed": seed}), target_objective)
        durations.append(process_time() - start_time if response.objective >= target_objective else np.inf)
    return np.median(durations)


def benchmark_single_form():
    """Time both solvers to a target from the better of HiGHS's full run and a reference search."""
    speedups = []
    for item_count, kind in product((1000, 4000, 20_000), ("drat", "fnti", "blueprint")):
        pool, request = generate_instance(kind, item_count)
        problem = compile_request(pool, request)
        _, improvements, is_optimal = solve_single_form(problem, HIGHS_TIME_LIMIT_SECONDS)
        reference = run_reference_search(pool, request)
        best_value = max([reference.objective, *(value for _, value in improvements)])
        target = TARGET_FRACTION * best_value
        wenda_seconds = measure_time_to_target(pool, request, target)
        highs_seconds = min(
            [HIGHS_TIME_LIMIT_SECONDS, *(seconds for seconds, value in improvements if value >= target)]
        )
        speedups.append(highs_seconds / wenda_seconds)
        is_proven = is_optimal or reference.optimal
        status = "proven" if is_proven else f"{1 - best_value / reference.bound:.2%} from the bound"
        print(
            f"{kind} {item_count} ({status}): {1000 * wenda_seconds:.1f} ms; "
            f"HiGHS {highs_seconds:.3f} s; {speedups[-1]:.0f} times"
        )
    print(f"speedup: median {np.median(speedups):.0f}, minimum {min(speedups):.0f}")


def benchmark_large_bank():
    pool, request = generate_instance("drat", 100_000)
    target = TARGET_FRACTION * run_reference_search(pool, request).objective
    seconds = measure_time_to_target(pool, request, target)
    print(f"100,000 items: {seconds:.3f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")


def benchmark_parallel_forms():
    for form_count, item_count in ((10, 1000), (100, 4000)):
        pool, request = generate_instance(
            "blueprint", item_count, 30, forms=form_count, max_overlap=6, max_uses=10, seed=1
        )
        response = assemble_exam(pool, request)
        highs_value = solve_forms_sequentially(compile_request(pool, request), HIGHS_TIME_LIMIT_SECONDS)
        wenda_gap = f"{1 - response.objective / response.bound:.2%}"
        highs_gap = f"{1 - highs_value / response.bound:.2%}" if highs_value else "did not fill every form"
        print(f"{form_count} forms, gap to the bound: {wenda_gap}; HiGHS {highs_gap}")


async def measure_round_trips(settings):
    pool, request = generate_instance("cells", 4000, 50, bank="bank")
    async with open_database(settings) as database, database.write() as uow:
        await store_items(uow, "bank", pool.items)
    amqp_url = settings.amqp_url.get_secret_value()
    async with start_services(settings, "assembly"), await aio_pika.connect(amqp_url) as connection:
        channel, responses = await connection.channel(), asyncio.Queue()
        exchange = await channel.get_exchange(settings.amqp_namespace)
        reply_queue = await channel.declare_queue(exclusive=True)
        await reply_queue.consume(responses.put, no_ack=True)

        async def time_request(**changes):
            """Return the seconds of the whole round trip, and of the search within it."""
            data = request.model_dump(exclude_unset=True) | {"exam_id": uuid4().hex} | changes
            start_time = perf_counter()
            message = aio_pika.Message(json.dumps(data).encode(), reply_to=reply_queue.name)
            await exchange.publish(message, request.type)
            first_part = json.loads((await responses.get()).body)["data"]
            for _ in range(first_part["parts"] - 1):
                await responses.get()
            return perf_counter() - start_time, first_part["seconds"]

        overhead_seconds = [np.subtract(*await time_request()) for _ in range(25)][5:]
        print(f"over RabbitMQ: the search's time plus {1000 * np.median(overhead_seconds):.0f} ms")
        candidates = [f"s{number}" for number in range(5000)]
        total_seconds, _ = await time_request(method="shuffle", delivery="individual", candidates=candidates)
        print(f"5,000 papers of 50 items, stored and received: {total_seconds:.2f} s")


def benchmark_service():
    async def run_in_namespace(namespace, data_directory):
        amqp_url, server_url = os.environ["WENDA_TEST_AMQP_URL"], os.environ["WENDA_TEST_DATABASE_URL"]
        async with (
            create_temporary_schema(server_url, namespace) as database_url,
            reserve_amqp_namespace(amqp_url, namespace, TOPOLOGY),
        ):
            await measure_round_trips(
                Settings(
                    data_dir=data_directory,
                    database_url=database_url,
                    amqp_url=amqp_url,
                    amqp_namespace=namespace,
                )
            )

    with TemporaryDirectory() as directory:
        asyncio.run(run_in_namespace(f"bench_{uuid4().hex}", Path(directory)))


def benchmark_command():
    pool, _ = generate_instance("drat", 1000)
    with TemporaryDirectory() as directory:
        with Path(directory, "bank.csv").open("w", newline="") as file:
            rows = ((item.id, item.discrimination, item.seconds) for item in pool.items)
            csv.writer(file).writerows([("id", "discrimination", "seconds"), *rows])
        request = {"rules": [build_range_rule("sum", 3000, 3100, of="seconds")]}
        Path(directory, "exam.json").write_text(json.dumps(request))
        start_time = perf_counter()
        [response] = run_wenda_json(directory, "assemble", "bank.csv", "exam.json")
        print(f"wenda assemble: {perf_counter() - start_time - response['seconds']:.2f} s beyond the search")


# `large` is first, because it reports the peak memory of the process.
BENCHMARKS = {
    "large": benchmark_large_bank,
    "single": benchmark_single_form,
    "forms": benchmark_parallel_forms,
    "service": benchmark_service,
    "command": benchmark_command,
}

if __name__ == "__main__":
    warm_up_kernels()
    for name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[name]()
