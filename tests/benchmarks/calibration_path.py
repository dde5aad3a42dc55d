"""Times 100,000 candidates × 60 items from a CSV file, and from events to an updated bank.

    python -m tests.benchmarks.calibration_path

The events go through `wenda up` on SQLite, and through RabbitMQ and PostgreSQL if WENDA_TEST_AMQP_URL
and WENDA_TEST_DATABASE_URL are set. Memory is the sum of each service process's peak, read from /proc.
"""

import asyncio
import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from uuid import uuid4

import numpy as np
from pydantic_core import to_json
from sqlalchemy import func
from sqlmodel import select

from tests.calibration.simulation import TrueParameters, build_result_rows, compute_rmse, simulate_choices
from tests.support.command import run_wenda_json
from tests.support.lms import connect_lms
from tests.support.processes import run_processes
from tests.support.servers import create_temporary_schema, reserve_amqp_namespace
from wenda.database import open_database
from wenda.settings import Settings
from wenda.topology import TOPOLOGY
from wenda_bank.item import Item
from wenda_bank.repository import load_items, store_items
from wenda_calibration.schema import SittingPartRow
from wenda_runtime.bus.request_reply import send_request, wait_for_response

CANDIDATE_COUNT = 100_000
ROWS_PER_PART = 5000
PARAMETERS = TrueParameters.from_seed(60)
ITEM_IDS = PARAMETERS.item_ids
SCORES = PARAMETERS.simulate_scores(CANDIDATE_COUNT).astype(int)


def time_file(directory):
    header = ",".join(["candidate", *ITEM_IDS])
    rows = np.c_[np.arange(CANDIDATE_COUNT), SCORES]
    np.savetxt(directory / "scores.csv", rows, "%d", ",", header=header, comments="")
    for _ in range(2):
        started_at = perf_counter()
        [result] = run_wenda_json(directory, "calibrate", "scores.csv")
        seconds = perf_counter() - started_at
        print(f"file: {seconds:.2f} s, of which analysis {result['seconds']:.2f} s", flush=True)


def iter_parts(bank, include_details):
    """Yield the JSON of each part. With `include_details`, each score has a choice and a response time."""
    for start in range(0, CANDIDATE_COUNT, ROWS_PER_PART):
        scores = SCORES[start : start + ROWS_PER_PART]
        rows = build_result_rows(scores, ITEM_IDS)
        choice_codes = simulate_choices(scores, start)
        seconds = np.random.default_rng(start).integers(10, 120, scores.shape)
        for index, row in enumerate(rows):
            row["candidate"] = f"s{start + index}"
            if include_details:
                letters = (" ABCD"[code] for code in choice_codes[index].tolist())
                row["choices"] = dict(zip(ITEM_IDS, letters, strict=True))
                row["seconds"] = dict(zip(ITEM_IDS, seconds[index].tolist(), strict=True))
        is_final = start + ROWS_PER_PART == CANDIDATE_COUNT
        yield to_json({"bank": bank, "exam_id": "big", "final": is_final, "results": rows})


def read_peak_megabytes(pid):
    """Return the sum of the peak resident set sizes of a process and its descendants."""
    child_pids = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split()
    peak_kilobytes = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
    return peak_kilobytes / 1000 + sum(map(read_peak_megabytes, child_pids))


async def send_by_database(database, parts, _server_settings):
    correlation_ids = [await send_request(database, "results.graded", part) for part in parts]
    await wait_for_response(
        database, correlation_ids[-1], until=lambda response: response.type != "results.accepted"
    )


async def send_by_broker(_database, parts, server_settings):
    async with connect_lms(server_settings["amqp_url"], server_settings["amqp_namespace"]) as lms:
        for part in parts:
            await lms.publish("results.graded", part)
        while (await lms.receive())["type"] == "results.accepted":
            pass


async def time_events(directory, include_details, **server_settings):
    bank = f"bank{include_details}"
    parts = list(iter_parts(bank, include_details))
    settings = {"data_dir": directory / bank, "smtp_port": 0, "console_port": 0} | server_settings
    command = ["serve", "calibration"] if server_settings else ["up"]
    send_parts = send_by_broker if server_settings else send_by_database
    async with (
        open_database(Settings(**settings)) as database,
        run_processes(directory, [command], **settings) as [service],
    ):
        async with database.write() as uow:
            await store_items(uow, bank, [Item(id=item_id) for item_id in ITEM_IDS])
        idle_megabytes = read_peak_megabytes(service.process.pid)
        started_at = perf_counter()
        await send_parts(database, parts, server_settings)
        seconds = perf_counter() - started_at
        peak_megabytes = read_peak_megabytes(service.process.pid)
        async with database.read() as session:
            items = await load_items(session, bank, ITEM_IDS)
            part_bytes = func.length(SittingPartRow.cells) + func.length(SittingPartRow.header)
            stored_bytes = (await session.exec(select(func.sum(part_bytes)))).one()
    print(
        f"{' '.join(command)}, {'scores, choices and times' if include_details else 'scores'}:"
        f" {seconds:.1f} s, {peak_megabytes:.0f} MB ({idle_megabytes:.0f} idle),"
        f" {sum(map(len, parts)) / 1e6:.0f} MB sent, {stored_bytes / 1e6:.1f} MB stored,"
        f" RMSE of b {compute_rmse([items[item_id].b for item_id in ITEM_IDS], PARAMETERS.b):.3f}",
        flush=True,
    )


async def main(directory):
    await asyncio.to_thread(time_file, directory)
    amqp_url, database_url = os.environ.get("WENDA_TEST_AMQP_URL"), os.environ.get("WENDA_TEST_DATABASE_URL")
    for include_details in (False, True):
        if amqp_url and database_url:
            namespace = f"test_{uuid4().hex}"
            async with (
                create_temporary_schema(database_url, namespace) as schema_url,
                reserve_amqp_namespace(amqp_url, namespace, TOPOLOGY),
            ):
                await time_events(
                    directory,
                    include_details,
                    amqp_url=amqp_url,
                    amqp_namespace=namespace,
                    database_url=schema_url,
                )
        await time_events(directory, include_details)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary_directory:
        asyncio.run(main(Path(temporary_directory)))
