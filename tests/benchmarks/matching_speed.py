"""Measures the command's time and memory by FAQ size, and the throughput of matching through SMTP.

python -m tests.benchmarks.matching_speed DATA_DIRECTORY
"""

import asyncio
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

from sqlmodel import func, select

from tests.benchmarks.matching_datasets import generate_entries, load_datasets
from tests.support.command import WENDA_COMMAND, build_environment
from tests.support.mail_harness import MailHarness
from tests.support.services import start_services, wait_until
from tests.support.smtp import build_mail, send_mail
from wenda.commands.output import print_table
from wenda.database import open_database
from wenda.settings import Settings
from wenda_mail.faq.entries import Faq
from wenda_mail.faq.importer import import_faq
from wenda_mail.faq.writer import write_faq
from wenda_mail.schema import MailRow
from wenda_runtime.logs import configure_logging
from wenda_runtime.tabular import write_table

PHRASING_COUNTS = (1000, 10_000, 100_000)
QUESTION_COUNT = 500
CONNECTION_COUNT = 10


def measure_command(directory, phrasing_count, datasets):
    """Return the size, CPU seconds until the first result, milliseconds for each later one, and peak MiB."""
    write_faq(directory / "faq.csv", generate_entries(datasets, phrasing_count))
    rows = [[question] for dataset in datasets for question in dataset.questions[:QUESTION_COUNT]]
    write_table(directory / "questions.csv", ["question"], rows)
    command = [*WENDA_COMMAND, "faq", "match", "--faq", "faq.csv", "questions.csv", "--json"]
    with subprocess.Popen(command, cwd=directory, env=build_environment(), stdout=subprocess.PIPE) as process:
        cpu_times = [read_cpu_seconds(process.pid) for _ in process.stdout]
        peak_mib = os.wait4(process.pid, 0)[2].ru_maxrss // 1024
    return phrasing_count, cpu_times[0], 1000 * (cpu_times[-1] - cpu_times[0]) / len(cpu_times), peak_mib


def read_cpu_seconds(pid):
    """Return the CPU time of a process, from Linux's /proc."""
    user_ticks, system_ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")


async def measure_smtp(directory, dataset):
    """Return a table row for `dataset`. The clients, the service and the relay all run in this process."""
    settings = Settings(data_dir=directory / dataset.name)
    questions = dataset.questions[:QUESTION_COUNT]
    senders = [f"c{index}@example.org" for index in range(len(questions))]
    expected_ids = dict(zip(senders, dataset.expected_ids, strict=False))
    pending_mails = iter(
        [
            (build_mail(question, sender=sender), sender)
            for question, sender in zip(questions, senders, strict=True)
        ]
    )

    async def send_pending_mails():
        for content, sender in pending_mails:
            await send_mail(harness.port, content, sender)

    async def is_done():
        async with database.read() as session:
            mail_count = (await session.exec(select(func.count(MailRow.id)))).one()
            return mail_count == len(questions) and await harness.is_idle()

    async with open_database(settings) as database:
        harness = MailHarness(settings, database)
        await harness.run_in_transaction(import_faq, Faq(dataset.training_data.entries))
        async with harness.relay.listen(), start_services(harness.build_settings(), "mail"):
            start_time = process_time()
            await asyncio.gather(*(send_pending_mails() for _ in range(CONNECTION_COUNT)))
            await wait_until(is_done)
            seconds = process_time() - start_time
        answered_mails = await harness.list_rows(MailRow, MailRow.action == "reply")
    correct_count = sum(
        mail.match_result["entries"][0] == expected_ids[mail.customer] for mail in answered_mails
    )
    precision = 100 * correct_count / len(answered_mails)
    coverage = 100 * correct_count / sum(map(bool, expected_ids.values()))
    return dataset.name, len(questions) / seconds, len(harness.relay.envelopes), precision, coverage


def main(data_directory):
    configure_logging("error")
    datasets = list(load_datasets(data_directory))
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        rows = [measure_command(directory, phrasing_count, datasets) for phrasing_count in PHRASING_COUNTS]
        headings = ("phrasings", "ready, CPU s", "ms a question", "peak MiB")
        print_table(headings, rows, "wenda faq match, 200 entries")
        rows = [asyncio.run(measure_smtp(directory, dataset)) for dataset in datasets]
        headings = ("dataset", "mails a CPU second", "replies", "precision", "coverage")
        print_table(headings, rows, "SMTP in, reply out")


if __name__ == "__main__":
    main(*sys.argv[1:])
