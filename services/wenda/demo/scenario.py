"""Runs the real services in a temporary directory, and acts as their customers and their LMS."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from email import message_from_bytes, policy
from email.message import EmailMessage
from pathlib import Path
from typing import Any

import aiosmtplib
from aiosmtpd.smtp import SMTP, Envelope, Session
from pydantic import SecretStr
from pydantic_core import to_json

from wenda.bootstrap import serve_services
from wenda.database import open_database
from wenda.demo import sample_data
from wenda.demo.simulated_mail import build_message
from wenda.settings import Settings
from wenda_bank.item import Item
from wenda_bank.repository import load_items
from wenda_mail import api as mail
from wenda_runtime.bus.request_reply import send_request, wait_for_response
from wenda_runtime.db.database import Database

LOOPBACK = "127.0.0.1"
POLL_SECONDS = 0.02
# The subject and body of each customer's mail.
CUSTOMER_MAILS = (
    ("上課問題", "老師您好：\n\n昨天的直播我錯過了，請問可以看回放嗎？\n\n謝謝"),
    ("咨询", "你好，请问发票抬头要怎么修改？谢谢！"),
    ("場地", "我們社團想借你們的攝影棚拍畢業影片，該找誰談？"),
)


@dataclass(frozen=True)
class MailStep:
    question: str
    action: str
    reason: str
    reply: str | None
    step: str = "mail"


@dataclass(frozen=True)
class ExamStep:
    exam_id: str
    items: list[Item]
    mean_discrimination: float
    seconds: float
    step: str = "exam"


@dataclass(frozen=True)
class CalibrationStep:
    candidates: int
    alpha: float
    before: list[Item]
    after: list[Item]
    step: str = "calibration"


type DemoStep = MailStep | ExamStep | CalibrationStep


class ReplyCollector:
    """An aiosmtpd handler that acts as the relay, and queues the text of each reply."""

    def __init__(self) -> None:
        self.texts: asyncio.Queue[str] = asyncio.Queue()

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:  # noqa: N802
        body = message_from_bytes(envelope.original_content or b"", policy=policy.default).get_body(["plain"])
        self.texts.put_nowait(body.get_content() if body else "")
        return "250 OK"


async def run_scenario(data_directory: Path, on_step: Callable[[DemoStep], None]) -> None:
    """Send three mails, assemble an exam, calibrate it and assemble the next. `on_step` gets each step."""
    collector = ReplyCollector()
    relay = await asyncio.get_running_loop().create_server(lambda: SMTP(collector, hostname="demo"), LOOPBACK)
    settings = Settings(  # Not from the environment: a demo must never use a real database or relay.
        data_dir=data_directory,
        address=sample_data.SUPPORT_ADDRESS,
        desk_name="範例學堂",
        smtp_port=_find_free_port(),
        relay_url=SecretStr(f"smtp://{LOOPBACK}:{relay.sockets[0].getsockname()[1]}"),
    )
    async with relay, open_database(settings) as database:
        await sample_data.load_samples(database)
        async with _start_services(settings):
            for number, (subject, body) in enumerate(CUSTOMER_MAILS, 1):
                row = await _send_mail(database, settings.smtp_port, build_message(number, subject, body))
                reply = await collector.texts.get() if row.action == "reply" else None
                on_step(MailStep(body, row.action, row.reason, reply))
            first_exam = await _assemble_exam(database, "week-1")
            on_step(first_exam)
            on_step(await _calibrate_exam(database, first_exam))
            on_step(await _assemble_exam(database, "week-2"))


@asynccontextmanager
async def _start_services(settings: Settings) -> AsyncIterator[None]:
    stop, ready = asyncio.Event(), asyncio.Event()
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(serve_services(settings, ["mail", "assembly", "calibration"], stop, ready))
        await ready.wait()
        yield
        stop.set()


async def _send_mail(database: Database, port: int, message: EmailMessage) -> mail.MailRow:
    """Send `message` over SMTP, and return its row once it is triaged."""
    _, smtp_reply = await aiosmtplib.send(message, hostname=LOOPBACK, port=port, local_hostname="demo")
    mail_id = smtp_reply.split()[-1]
    while True:
        await asyncio.sleep(POLL_SECONDS)
        async with database.read() as session:
            if row := await session.get(mail.MailRow, mail_id):
                return row


async def _assemble_exam(database: Database, exam_id: str) -> ExamStep:
    request = sample_data.build_exam_request(exam_id)
    exam = await _fetch_response(database, "exam.requested", request, "exam.assembled")
    items = await _load_items_in_order(database, exam["forms"][0]["items"])
    return ExamStep(exam_id, items, exam["objective"], exam["seconds"])


async def _calibrate_exam(database: Database, exam: ExamStep) -> CalibrationStep:
    results = sample_data.simulate_results(exam.exam_id, exam.items)
    calibration = await _fetch_response(database, "results.graded", results, "items.calibrated")
    updated_items = await _load_items_in_order(database, [item.id for item in exam.items])
    return CalibrationStep(len(results["results"]), calibration["alpha"], exam.items, updated_items)


async def _fetch_response(
    database: Database, request_type: str, data: object, expected_type: str
) -> dict[str, Any]:
    response = await wait_for_response(
        database,
        await send_request(database, request_type, to_json(data)),
        until=lambda response: response.type == expected_type or response.type.endswith(".rejected"),
    )
    if response.type != expected_type:
        raise RuntimeError(f"the demo's {request_type} was rejected: {response.data}")
    return response.data


async def _load_items_in_order(database: Database, item_ids: list[str]) -> list[Item]:
    async with database.read() as session:
        items = await load_items(session, sample_data.BANK_NAME, item_ids)
    return [items[item_id] for item_id in item_ids]


def _find_free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as server:
        return int(server.getsockname()[1])
