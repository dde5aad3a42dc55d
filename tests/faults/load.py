"""A mixed workload, from clients that retry until each message is acknowledged."""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import aio_pika
import aiosmtplib

from tests.support.smtp import build_mail, send_mail
from wenda.demo import sample_data
from wenda_bank.formats import read_bank
from wenda_bank.repository import store_items
from wenda_mail.faq.importer import import_faq
from wenda_mail.faq.reader import read_faq
from wenda_runtime.events import MAX_EVENT_BYTES, EventMetadata

ITEMS = read_bank(sample_data.SAMPLES_DIRECTORY / "bank.csv")
FAQ = read_faq(sample_data.SAMPLES_DIRECTORY / "faq.csv")
PHRASINGS = [phrasing for entry in FAQ.entries for phrasing in entry.phrasings]
POISON_BODIES = (b"{", b"\xff\x00", b'{"bank": 7}', b"[" * 9000)
MAX_MAIL_MIB = 1
MAX_CONCURRENT_CLIENTS = 20
OPERATION_TIMEOUT_SECONDS = 30
FIRST_CLOSING_TIME = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass
class Workload:
    mails: list[bytes] = field(default_factory=list)
    requests: list[tuple[str, bytes]] = field(default_factory=list)  # Type and body. The index is the id.


async def store_sample_data(database):
    async with database.write() as uow:
        await import_faq(uow, FAQ)
        await store_items(uow, sample_data.BANK_NAME, ITEMS)


def generate_workload(rng, mail_count, exam_count):
    """Return mails, and in random order an exam request and a results event per exam, and poison messages."""
    workload = Workload()
    for index in range(mail_count):
        body = rng.choice([*PHRASINGS, "攝影棚可以外借嗎？", ""])
        workload.mails.append(build_mail(body, sender=f"c{index}@example.org", subject=None))
    for index in range(exam_count):
        exam_request = sample_data.build_exam_request(f"exam-{index}")
        # Sittings share items and arrive in two parts, so the bank depends on the order of their closing.
        sitting_index, part_index = divmod(index, 2)
        items = ITEMS[sitting_index % 5 * 8 :][:20]
        results = sample_data.simulate_results(f"sitting-{sitting_index}", items, 40)
        results |= {
            "results": results["results"][part_index::2],
            "closes_at": (FIRST_CLOSING_TIME + timedelta(days=sitting_index)).isoformat(),
        }
        workload.requests += [
            ("exam.requested", json.dumps(exam_request).encode()),
            ("results.graded", json.dumps(results).encode()),
        ]
    workload.requests += [
        (event_type, body) for event_type in ("exam.requested", "results.graded") for body in POISON_BODIES
    ]
    rng.shuffle(workload.requests)
    return workload


async def retry_until_success(operation):
    while True:
        with suppress(Exception):
            return await asyncio.wait_for(operation(), OPERATION_TIMEOUT_SECONDS)
        await asyncio.sleep(0.2)


async def run_at_constant_rate(operations, duration_seconds):
    """Start `operations` at even intervals, retry each until it succeeds, and return their results."""
    tasks, semaphore = [], asyncio.Semaphore(MAX_CONCURRENT_CLIENTS)

    async def run_operation(operation):
        async with semaphore:
            return await retry_until_success(operation)

    for operation in operations:
        tasks.append(asyncio.create_task(run_operation(operation)))
        await asyncio.sleep(duration_seconds / len(operations))
    return await asyncio.gather(*tasks)


async def submit_by_amqp(amqp_url, event_type, body, request_id):
    async with await aio_pika.connect(amqp_url) as connection:
        exchange = await (await connection.channel(on_return_raises=True)).get_exchange("wenda")
        await exchange.publish(aio_pika.Message(body, message_id=request_id, delivery_mode=2), event_type)


async def submit_by_outbox(database, event_type, body, request_id):
    async with database.write() as uow:
        uow.enqueue_encoded_event(event_type, body, EventMetadata(request_id, request_id))


async def send_oversized_messages(smtp_port, submit_request):
    with suppress(aiosmtplib.SMTPException, OSError):
        await send_mail(
            smtp_port, build_mail("x" * (MAX_MAIL_MIB * 2**20 + 1), sender="oversized@example.org")
        )
        raise AssertionError("an oversized mail was accepted")
    with suppress(Exception):  # RabbitMQ 4 rejects it. On any other transport, Wenda must.
        submission = submit_request("exam.requested", b" " * (MAX_EVENT_BYTES + 1), "oversized")
        await asyncio.wait_for(submission, OPERATION_TIMEOUT_SECONDS)
