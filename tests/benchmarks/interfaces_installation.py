"""Generates an installation with a history of use, and the input files for its commands and routes."""

import mailbox
import random
from dataclasses import dataclass
from email.message import EmailMessage

from pydantic_core import to_json
from sqlalchemy import update
from sqlmodel import col, select

from tests.benchmarks.console import build_mail_rows, insert_conversations, insert_items, vacuum_database
from tests.benchmarks.formats import generate_items
from tests.support.services import collect_responses, start_services
from tests.support.smtp import SUPPORT_ADDRESS, build_mail
from wenda.demo import sample_data
from wenda_bank.formats.writers import export_questions
from wenda_bank.item_statistics import Statistics
from wenda_bank.repository import load_items, store_measured_statistics
from wenda_bank.schema import ImageRow
from wenda_mail.api import Faq, FaqEntry, import_faq, read_faq, write_faq
from wenda_mail.schema import ConversationRow, FeedbackRow, MailRow, RawMessageRow, ReplyFileRow, ReplyRow
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.schema import ParkedEventRow
from wenda_runtime.tabular import write_table

DRAFT_COUNT = 20  # The first conversations wait with a draft, so that each action can use a different one.
CONVERSATIONS_PER_IGNORED_MAIL = 25
CONVERSATIONS_PER_LABEL = 40
CHARACTERS = "課程報名退費發票證書密碼帳號影片直播作業考試成績教材優惠付款期限教室老師助教時間下載手機"


@dataclass(frozen=True)
class InstallationSize:
    conversation_count: int
    entry_count: int
    item_count: int
    exam_count: int  # Each exam has a sitting.
    candidate_count: int  # In the exam "main", and in the score file.
    parked_count: int


SIZES = {
    "small": InstallationSize(200, 10, 200, 3, 30, 10),
    "large": InstallationSize(50_000, 300, 20_000, 12, 2000, 5000),
}


def format_mail_id(index):
    return f"{index:016x}"


def generate_text(length):
    return "".join(random.choices(CHARACTERS, k=length))


def build_exam_request(exam_id, candidate_count=30):
    """Return a request for one search iteration, because the search has its own benchmark."""
    candidates = [f"s{number:03}" for number in range(1, candidate_count + 1)]
    overrides = {"bank": "big", "iterations": 1, "delivery": "shuffled", "candidates": candidates}
    return sample_data.build_exam_request(exam_id) | overrides


async def populate_installation(console, size):
    """Fill the database and the data directory, and return the results of the exam "main"."""
    random.seed(0)
    database = console.database
    await insert_conversations(database, size.conversation_count)
    await insert_items(database, size.item_count)
    faq = generate_faq(size.entry_count)
    async with database.write() as uow:
        await import_faq(uow, faq)
        await insert_mail_history(uow, size)
        await insert_parked_events(uow, size.parked_count)
        uow.add(ImageRow(bank="big", name="pictures/figure.png", content=random.randbytes(50_000)))
    await vacuum_database(console)
    async with start_services(console.build_settings(), "assembly", "calibration"):
        for number in range(1, size.exam_count):
            await simulate_exam(database, f"exam{number}", 30)
        results = await simulate_exam(database, "main", size.candidate_count)
        for sitting_id in ("open1", "open2"):
            await collect_responses(
                database, "results.graded", results | {"sitting_id": sitting_id, "final": False}
            )
    held_items = dict.fromkeys(("q18", "q19"), Statistics(held=True))
    await console.run_in_transaction(store_measured_statistics, "big", held_items)
    write_input_files(console.build_settings().data_dir, size, faq, results)
    return results


def generate_faq(entry_count):
    topics = {f"entry{index}": generate_text(6) for index in range(entry_count)}
    generated_entries = (
        FaqEntry(entry_id, generate_text(80), tuple(topic + generate_text(6) for _ in range(5)))
        for entry_id, topic in topics.items()
    )
    return Faq((*read_faq(sample_data.SAMPLES_DIRECTORY / "faq.csv").entries, *generated_entries))


async def insert_mail_history(uow, size):
    """Add each mail's raw message, reply and feedback, and some drafts and ignored mail."""
    mails = await uow.execute_statement(
        select(MailRow.id, MailRow.customer, MailRow.subject, MailRow.received_at).order_by(MailRow.id)
    )
    rows_by_table = zip(*(build_history_rows(index, *mail) for index, mail in enumerate(mails)), strict=True)
    for table, rows in zip((RawMessageRow, ReplyRow, FeedbackRow), rows_by_table, strict=True):
        await uow.insert_rows(table, rows)

    draft_ids = list(map(format_mail_id, range(DRAFT_COUNT)))
    match_result = {"matches": [], "parts": [], "entries": ["password"]}
    for statement in (
        update(MailRow).where(col(MailRow.id).in_(draft_ids)).values(match_result=match_result),
        update(ConversationRow)
        .where(col(ConversationRow.id).in_(draft_ids))
        .values(state="waiting", reason="draft"),
    ):
        await uow.execute_statement(statement)

    ignored_columns = {"conversation_id": None, "action": "ignore", "reason": "auto-replied"}
    ignored_count = size.conversation_count // CONVERSATIONS_PER_IGNORED_MAIL
    ignored_rows = [
        build_mail_rows(index, index, [generate_text(12)])[2] | ignored_columns
        for index in range(size.conversation_count, size.conversation_count + ignored_count)
    ]
    await uow.insert_rows(MailRow, ignored_rows)
    attachment = {"reply_id": format_mail_id(0), "name": "form.pdf", "content": bytes(100_000)}
    await uow.insert_rows(ReplyFileRow, [attachment])


async def insert_parked_events(uow, count):
    common_columns = {
        "queue": "mail.questions",
        "type": "question.tried",
        "body": b'{"question": "?"}',
        "error": "TimeoutError",
        "parked_at": get_current_time(),
    }
    event_ids = map(format_mail_id, range(count))
    await uow.insert_rows(
        ParkedEventRow,
        [common_columns | {"event_id": event_id, "correlation_id": event_id} for event_id in event_ids],
    )


def build_history_rows(index, mail_id, customer, question, received_at):
    """Return the raw message, reply and feedback rows of one mail."""
    content = build_mail_with_attachment(customer) if index < DRAFT_COUNT else bytes(1500)
    is_labeled = index % CONVERSATIONS_PER_LABEL == 0
    raw_message = {
        "id": mail_id,
        "received_at": received_at,
        "envelope_sender": customer,
        "size": len(content),
        "content": content,
    }
    reply = {
        **dict.fromkeys(("id", "conversation_id", "mail_id"), mail_id),
        **dict.fromkeys(("recipient", "mailbox"), customer),
        **dict.fromkeys(("created_at", "sent_at"), received_at),
        "kind": "agent",
        "author": "lin",
        "entries": [],
        "text": CHARACTERS * 2,
        "state": "sent",
        "attempts": 1,
        "error": "",
    }
    feedback = {
        "mail_id": mail_id,
        "customer": customer,
        "question": question + generate_text(4),
        "asked_at": received_at,
        "predicted_entry_id": "password",
        "confidence": random.random(),
        "is_confident": index % 3 > 0,
        "is_labeled": is_labeled,
        "learned_at": received_at if is_labeled else None,
    }
    return raw_message, reply, feedback


def build_mail_with_attachment(sender):
    message = EmailMessage()
    message["From"], message["To"] = sender, SUPPORT_ADDRESS
    message.set_content(generate_text(120))
    message.add_attachment(bytes(100_000), "application", "pdf", filename="receipt.pdf")
    return bytes(message)


async def simulate_exam(database, exam_id, candidate_count):
    """Assemble an exam, calibrate simulated results for it, and return those results."""
    [(_, exam)] = await collect_responses(
        database, "exam.requested", build_exam_request(exam_id, candidate_count)
    )
    async with database.read() as session:
        items = await load_items(session, "big", exam["forms"][0]["items"])
    results = sample_data.simulate_results(exam_id, list(items.values()), candidate_count) | {"bank": "big"}
    await collect_responses(database, "results.graded", results, until="items.calibrated")
    return results


def write_input_files(directory, size, faq, results):
    bank_files = export_questions("bank.csv", generate_items(size.item_count), {})
    (directory / "bank.csv").write_bytes(bank_files["bank.csv"])
    (directory / "request.json").write_bytes(to_json(build_exam_request("from-file", size.candidate_count)))
    (directory / "answer.txt").write_text("{{ answer }}")
    write_faq(directory / "faq.csv", faq.entries)
    rows = results["results"]
    score_rows = [[row["candidate"], *row["scores"].values()] for row in rows]
    write_table(directory / "scores.csv", ["id", *rows[0]["scores"]], score_rows)
    lexicon_rows = [
        [f"{generate_text(2)}{index}", f"{index}{generate_text(3)}"] for index in range(size.entry_count)
    ]
    write_table(directory / "lexicon.csv", ["term", "synonyms"], lexicon_rows)
    (directory / "mail.eml").write_bytes(build_mail_with_attachment("lin@example.org"))
    archive = mailbox.mbox(directory / "past.mbox")
    for index in range(size.entry_count):
        archive.add(build_mail(generate_text(40), sender=f"former{index}@example.org"))
    archive.close()
