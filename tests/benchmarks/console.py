"""Times the console's lists and searches over HTTP, with 100,000 conversations and 100,000 items.

python -m tests.benchmarks.console            on SQLite, or in a temporary schema at WENDA_TEST_DATABASE_URL
"""

import asyncio
import os
import random
from contextlib import AsyncExitStack
from datetime import timedelta
from itertools import batched
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from uuid import uuid4

from sqlalchemy import text

from tests.console.harness import ConsoleHarness
from tests.support.servers import create_temporary_schema
from wenda.database import open_database
from wenda.demo import sample_data
from wenda.settings import Settings
from wenda_bank.formats import read_bank
from wenda_bank.repository import store_items
from wenda_mail.conversations.search import index_mails
from wenda_mail.faq.reader import read_faq
from wenda_mail.schema import ConversationRow, CustomerRow, MailRow
from wenda_runtime.clock import get_current_time
from wenda_runtime.logs import configure_logging

ROW_COUNT = 100_000
INSERT_BATCH_SIZE = 5000
RUN_COUNT = 15
STATES = ["answered"] * 16 + ["waiting"] * 2 + ["closed"] * 2
POPULATED_TABLES = (
    "conversation",
    "customer",
    "mail",
    "search_text",
    "item",
    "raw_message",
    "reply",
    "faq_feedback",
)
PAGE_URLS = (
    "/inbox",
    "/inbox?state=answered&page=200",
    "/inbox?state=answered&assignee=lin",
    "/inbox?state=answered&reason=spam",
    "/inbox?q=退費",
    "/inbox?q=student17@",
    "/inbox?q=無此字詞",
    "/inbox?q=發票 無此字詞",
    "/ignored?q=無此字詞",
    f"/conversations/{17:016x}",
    "/banks",
    "/banks/big",
    "/banks/big?q=方程式",
    "/banks/big?q=無此字詞",
    "/banks/big?concept=幾何&level=hard&page=20",
    "/banks/big/items/q17",
    "/banks/big/blueprint",
    "/reports",
)


def build_mail_rows(index, conversation_count, phrasings):
    """Return a customer, a conversation and a mail of about 120 characters with a realistic match result."""
    mail_id, address = f"{index:016x}", f"student{index}@example.org"
    received_at = get_current_time() - timedelta(minutes=5 * (conversation_count - index))
    common_columns = {
        "id": mail_id,
        "customer": address,
        "subject": random.choice(phrasings),
        "reason": "unsure",
    }
    customer = {"address": address, "name": "", "first_seen_at": received_at, "last_seen_at": received_at}
    conversation = common_columns | {
        "state": random.choice(STATES),
        "assignee": "lin" if index % 50 == 0 else None,
        "revision": 1,
        "opened_at": received_at,
        "changed_at": received_at,
    }
    mail = common_columns | {
        **dict.fromkeys(("fingerprint", "message_id", "references", "base_subject", "detail"), ""),
        "question": " ".join(random.choices(phrasings, k=10)),
        "action": "escalate",
        "match_result": {"matches": [], "parts": [], "padding": "x" * 900},
        "conversation_id": mail_id,
        "received_at": received_at,
    }
    return customer, conversation, mail


async def insert_conversations(database, conversation_count):
    entries = read_faq(sample_data.SAMPLES_DIRECTORY / "faq.csv").entries
    phrasings = [phrasing for entry in entries for phrasing in entry.phrasings]
    for indices in batched(range(conversation_count), INSERT_BATCH_SIZE, strict=False):
        row_triples = [build_mail_rows(index, conversation_count, phrasings) for index in indices]
        rows_by_table = zip(*row_triples, strict=True)
        async with database.write() as uow:
            for table, rows in zip((CustomerRow, ConversationRow, MailRow), rows_by_table, strict=True):
                await uow.insert_rows(table, rows)
            await index_mails(uow, [f"{index:016x}" for index in indices])


async def insert_items(database, item_count):
    sample_items = read_bank(sample_data.SAMPLES_DIRECTORY / "bank.csv")
    for indices in batched(range(item_count), INSERT_BATCH_SIZE, strict=False):
        texts = ("".join(item.text for item in random.choices(sample_items, k=3)) for _ in indices)
        items = [
            random.choice(sample_items).model_copy(update={"id": f"q{index}", "text": text})
            for index, text in zip(indices, texts, strict=True)
        ]
        async with database.write() as uow:
            await store_items(uow, "big", items)


async def open_empty_console(exit_stack):
    """Return a harness on SQLite, or in a temporary schema at WENDA_TEST_DATABASE_URL."""
    url = os.environ.get("WENDA_TEST_DATABASE_URL") or None
    if url:
        url = await exit_stack.enter_async_context(create_temporary_schema(url, f"benchmark_{uuid4().hex}"))
    settings = Settings(data_dir=Path(exit_stack.enter_context(TemporaryDirectory())), database_url=url)
    return ConsoleHarness(settings, await exit_stack.enter_async_context(open_database(settings)), exit_stack)


async def vacuum_database(console):
    """On PostgreSQL, do what autovacuum would have done in an installation of this size."""
    if console.build_settings().database_url:
        async with console.database.read() as session:
            await session.exec(text(f"VACUUM ANALYZE {', '.join(POPULATED_TABLES)}"))


async def measure_milliseconds(client, url):
    start_time = perf_counter()
    (await client.get(url)).raise_for_status()
    return 1000 * (perf_counter() - start_time)


async def main():
    random.seed(0)
    configure_logging("error")
    async with AsyncExitStack() as exit_stack:
        console = await open_empty_console(exit_stack)
        await insert_conversations(console.database, ROW_COUNT)
        await insert_items(console.database, ROW_COUNT)
        await vacuum_database(console)
        await console.start(samples=False)
        client = await console.open_user_client("lin", "lead", "teacher", banks=["big"])
        print("   first  median   worst  (ms)")
        for url in PAGE_URLS:
            first_ms, *later_ms = [await measure_milliseconds(client, url) for _ in range(RUN_COUNT + 1)]
            print(f"{first_ms:8.0f}{median(later_ms):8.0f}{max(later_ms):8.0f}  {url}")


if __name__ == "__main__":
    asyncio.run(main())
