"""Throughput and latency from incoming SMTP to the outgoing reply, with a bare aiosmtpd as the baseline.

    python -m tests.benchmarks.mail_flow FAQ.csv rate|latency|soak [MINUTES]

1,000 of the FAQ's phrasings are both the FAQ and the questions. The sender, the relay and both servers share
the machine. `latency` sends 20 mails/s while a large exam and a large calibration run.
`soak` sends each deployment a burst every minute, and prints rate and memory as the databases grow.
"""

import asyncio
import csv
import multiprocessing
import os
import random
import sys
import time
from base64 import b64encode
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import numpy as np
from aiosmtpd.handlers import Sink
from aiosmtpd.smtp import SMTP
from sqlmodel import select

from tests.support.command import run_wenda_json
from tests.support.processes import run_processes
from tests.support.servers import create_temporary_schema, reserve_amqp_namespace
from tests.support.services import collect_responses, wait_until
from tests.support.smtp import SUPPORT_ADDRESS, find_free_port
from wenda.database import open_database
from wenda.settings import Settings
from wenda.topology import TOPOLOGY
from wenda_bank.item import Item
from wenda_bank.repository import store_items
from wenda_mail.conversations.queries import load_backlog
from wenda_mail.schema import MailRow

CONNECTION_COUNT = 20
MAILS_PER_MINUTE = 2000
MAIL_NUMBERS = count()


class MinimalSmtpSink(asyncio.Protocol):
    """A minimal SMTP server, so that the benchmark itself uses little CPU."""

    def __init__(self, reply_times):
        self.reply_times, self.buffer, self.is_in_data = reply_times, b"", False

    def connection_made(self, transport):
        self.transport = transport
        transport.write(b"220 relay\r\n")

    def data_received(self, data):
        self.buffer += data
        if self.buffer.endswith(b"\r\n.\r\n" if self.is_in_data else b"\r\n"):
            if self.buffer.startswith(b"RCPT"):
                self.number = int(self.buffer.partition(b"<c")[2].partition(b"@")[0])
            if self.is_in_data:
                self.reply_times[self.number] = time.perf_counter()
            self.is_in_data, self.buffer = self.buffer == b"DATA\r\n", b""
            self.transport.write(b"354 go\r\n" if self.is_in_data else b"250 ok\r\n")


async def send_mails(port, questions, mail_count, interval_seconds=0.0, connection_count=CONNECTION_COUNT):
    """Send `mail_count` mails, and return their send times by mail number."""
    send_times = {}

    async def run_client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        await reader.readline()

        async def send_command(line):
            writer.write(line.encode() + b"\r\n")
            assert (await reader.readline())[:1] in b"23"

        await send_command("HELO benchmark")
        for _ in range(mail_count // connection_count):
            send_times[number := next(MAIL_NUMBERS)] = time.perf_counter()
            headers = f"From: c{number}@example.org\r\nTo: {SUPPORT_ADDRESS}\r\n"
            headers += f"Message-ID: <{number}@example.org>\r\n"
            headers += "Content-Type: text/plain; charset=utf-8\r\nContent-Transfer-Encoding: base64\r\n"
            body = b64encode(random.choice(questions).encode()).decode()
            for line in (
                f"MAIL FROM:<c{number}@example.org>",
                f"RCPT TO:<{SUPPORT_ADDRESS}>",
                "DATA",
                f"{headers}\r\n{body}\r\n.",
            ):
                await send_command(line)
            if interval_seconds:
                await asyncio.sleep(send_times[number] + interval_seconds - time.perf_counter())
        writer.close()

    await asyncio.gather(*(run_client() for _ in range(connection_count)))
    return send_times


def run_bare_server(port):
    loop = asyncio.new_event_loop()
    loop.run_until_complete(
        loop.create_server(lambda: SMTP(Sink(), hostname="bare", loop=loop), "127.0.0.1", port)
    )
    loop.run_forever()


async def measure_bare_rate(questions):
    port = find_free_port()
    server = multiprocessing.get_context("spawn").Process(target=run_bare_server, args=(port,))
    server.start()
    await asyncio.sleep(4)
    send_times = await send_mails(port, questions, 10_000)
    server.kill()
    return len(send_times) / (time.perf_counter() - min(send_times.values()))


@dataclass
class Deployment:
    questions: list
    settings: Settings
    database: object
    processes: list
    reply_times: dict

    async def wait_for_replies(self, send_times):
        async def is_drained():
            await asyncio.sleep(0.3)
            async with self.database.read() as session:
                is_triaged = (
                    await session.exec(
                        select(MailRow.id).where(MailRow.customer == f"c{max(send_times)}@example.org")
                    )
                ).first()
                return is_triaged and not (await load_backlog(session)).replies_waiting

        await wait_until(is_drained, timeout_seconds=600)
        return {number: self.reply_times.pop(number) for number in send_times if number in self.reply_times}

    async def measure_rate(self, mail_count):
        send_times = await send_mails(self.settings.smtp_port, self.questions, mail_count)
        reply_times = await self.wait_for_replies(send_times)
        elapsed_seconds = max(reply_times.values()) - min(send_times.values())
        return len(send_times) / elapsed_seconds, len(reply_times) / len(send_times)

    def measure_memory_mb(self):
        pids = [str(service.process.pid) for service in self.processes]
        pids += [
            child
            for pid in pids
            for task in Path(f"/proc/{pid}/task").iterdir()
            for child in (task / "children").read_text().split()
        ]
        return sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids) * 4096 / 1e6


@asynccontextmanager
async def start_deployment(rows, is_production, services=("mail",)):
    async with AsyncExitStack() as stack:
        directory, name, reply_times = (
            Path(stack.enter_context(TemporaryDirectory())),
            f"benchmark_{uuid4().hex}",
            {},
        )
        relay = await stack.enter_async_context(
            await asyncio.get_running_loop().create_server(lambda: MinimalSmtpSink(reply_times), "127.0.0.1")
        )
        settings = {
            "data_dir": directory,
            "address": SUPPORT_ADDRESS,
            "smtp_port": find_free_port(),
            "console_port": 0,
            "overall_cap": 10**9,
        }
        settings["relay_url"] = f"smtp://127.0.0.1:{relay.sockets[0].getsockname()[1]}"
        if is_production:
            settings |= {"amqp_url": os.environ["WENDA_TEST_AMQP_URL"], "amqp_namespace": name}
            settings["database_url"] = await stack.enter_async_context(
                create_temporary_schema(os.environ["WENDA_TEST_DATABASE_URL"], name)
            )
            await stack.enter_async_context(reserve_amqp_namespace(settings["amqp_url"], name, TOPOLOGY))
        with (directory / "faq.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])
        run_wenda_json(directory, "faq", "import", "faq.csv", **settings)
        database = await stack.enter_async_context(open_database(Settings(**settings)))
        commands = [("serve", service) for service in services] if is_production else [("up",)]
        processes = await stack.enter_async_context(run_processes(directory, commands, **settings))
        deployment = Deployment(
            [row["question"] for row in rows], Settings(**settings), database, processes, reply_times
        )
        # A warm-up, during which the other services compile their kernels.
        await deployment.measure_rate(1000)
        yield deployment


async def compare_rates(rows):
    bare_rate = await measure_bare_rate([row["question"] for row in rows])
    print(f"bare aiosmtpd: {bare_rate:.0f} mails/s")
    for is_production in (False, True):
        async with start_deployment(rows, is_production) as deployment:
            rate, answered_fraction = await deployment.measure_rate(6000)
        print(
            f"{format_label(is_production)}: {rate:.0f} mails/s, "
            f"1/{bare_rate / rate:.1f} of that; {answered_fraction:.1%} answered",
            flush=True,
        )


async def assemble_and_calibrate(database, items, name):
    rules = [{"kind": "count", "min": 60, "max": 60}, {"kind": "sum", "of": "seconds", "max": 5000}]
    assert (
        await collect_responses(
            database, "exam.requested", {"bank": "large", "exam_id": name, "rules": rules}
        )
    )[0][0] == "exam.assembled"
    rng = np.random.default_rng(0)
    for part in range(10):
        correct_mask = rng.logistic(size=(2000, 60)) < rng.normal(size=(2000, 1))
        results = [
            {"candidate": f"{part}-{n}", "scores": dict(zip(items, row, strict=True))}
            for n, row in enumerate(correct_mask.astype(int).tolist())
        ]
        data = {"bank": "large", "exam_id": name, "results": results, "final": part == 9}
        await collect_responses(
            database, "results.graded", data, until="items.calibrated" if part == 9 else None
        )


def run_background_load(settings, items):
    """Request exams and calibrations for a minute. Each calibration invalidates the cached bank."""

    async def repeat_requests():
        deadline = time.monotonic() + 60
        async with open_database(settings) as database:
            while time.monotonic() < deadline:
                await assemble_and_calibrate(database, items, uuid4().hex)

    asyncio.run(repeat_requests())


async def measure_latency(rows):
    for is_production in (False, True):
        async with start_deployment(rows, is_production, ("mail", "assembly", "calibration")) as deployment:
            items = [
                Item(id=f"q{n}", discrimination=random.random(), seconds=random.randint(30, 200))
                for n in range(100_000)
            ]
            async with deployment.database.write() as uow:
                await store_items(uow, "large", items)
            load_process = multiprocessing.get_context("spawn").Process(
                target=run_background_load, args=(deployment.settings, [item.id for item in items[:60]])
            )
            del items
            load_process.start()
            send_times = {}
            while load_process.is_alive():
                send_times |= await send_mails(
                    deployment.settings.smtp_port,
                    deployment.questions,
                    40,
                    interval_seconds=0.05,
                    connection_count=1,
                )
            assert load_process.exitcode == 0
            delays_ms = [
                1000 * (reply_time - send_times[number])
                for number, reply_time in (await deployment.wait_for_replies(send_times)).items()
            ]
        median, p99 = np.percentile(delays_ms, [50, 99])
        print(
            f"{format_label(is_production)}: {len(delays_ms)} replies, "
            f"median {median:.0f} ms, p99 {p99:.0f} ms"
        )


async def run_soak_test(rows, minutes=60):
    async with (
        start_deployment(rows, is_production=False) as embedded_deployment,
        start_deployment(rows, is_production=True) as production_deployment,
    ):
        for minute in range(1, int(minutes) + 1):
            deadline = time.monotonic() + 60
            for deployment in (embedded_deployment, production_deployment):
                rate, _ = await deployment.measure_rate(MAILS_PER_MINUTE)
                memory_mb = deployment.measure_memory_mb()
                figures = f"{minute * MAILS_PER_MINUTE:7} mails, {rate:4.0f}/s, {memory_mb:.0f} MB"
                print(f"{format_label(deployment is production_deployment)}: {figures}", flush=True)
            await asyncio.sleep(deadline - time.monotonic())


def format_label(is_production):
    return "RabbitMQ and PostgreSQL" if is_production else "embedded"


if __name__ == "__main__":
    random.seed(0)
    with Path(sys.argv[1]).open(encoding="utf-8", newline="") as faq:
        faq_rows = random.sample(list(csv.DictReader(faq)), 1000)
    asyncio.run(
        {"rate": compare_rates, "latency": measure_latency, "soak": run_soak_test}[sys.argv[2]](
            faq_rows, *sys.argv[3:]
        )
    )
