"""A database written by release 0.1.0 opens whole: rows, JSON documents and events in flight."""

import asyncio
import json
import sqlite3
from collections import Counter
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from pydantic import TypeAdapter, ValidationError

from tests.support.command import run_wenda_json
from tests.support.dovecot import PASSWORD, USER, run_dovecot
from tests.support.http_server import serve_post_requests
from tests.support.markers import on_sqlite_only
from tests.support.services import start_services, wait_until
from tests.support.smtp import SUPPORT_ADDRESS, SmtpSink
from wenda.database import open_database
from wenda.schema import list_tables
from wenda.settings import Settings
from wenda.topology import TOPOLOGY
from wenda_assembly.messages.request import ExamRequest
from wenda_assembly.messages.response import ExamAssembled, ExamRejected
from wenda_bank.item import Item
from wenda_bank.item_statistics import Statistics
from wenda_bank.predictions import Prediction
from wenda_bank.repository import load_items
from wenda_calibration import api as calibration
from wenda_calibration.analysis_result import ItemFindings
from wenda_calibration.events import ItemsCalibrated, ResultsAccepted, ResultsRejected, SittingWithdrawn
from wenda_calibration.item_state import ItemCalibrationState, to_bank_parameters
from wenda_calibration.sittings.part_codec import PartHeader
from wenda_calibration.sittings.state_repository import load_item_states
from wenda_console.banks.blueprints import Blueprint
from wenda_mail.events import ConnectionTestCompleted, MailAnswered, MatchCompleted, SuggestionsComputed
from wenda_mail.mailbox_config.repository import MailboxConnection, store_connection
from wenda_mail.matching.cases import Lexicon
from wenda_mail.matching.result import MatchResult
from wenda_runtime.db.database import Database

DUMP_FILE = Path(__file__).with_name("database_0008.sql")
RELEASED_REVISION = "0008"
UNKNOWN_KEY = "unknown_key"
# `staged_item` held only the leftovers of interrupted imports, which no release ever read back.
IGNORED_TABLES = ("alembic_version", "staged_item")

# What later migrations rename. A key is "table", "table.column" or "table.column.json_key" (at any depth),
# in the names of the dump, as everywhere in this file. Its value is the new name of the last component.
RENAMED = {
    "bank_share": "bank_grant",
    "bank_share.holder": "principal",
    "console_login": "console_session",
    "faq_inquiry": "faq_feedback",
    "faq_inquiry.guess": "predicted_entry_id",
    "faq_inquiry.helped": "was_helpful",
    "faq_inquiry.label": "label_entry_id",
    "faq_inquiry.labelled": "is_labeled",
    "faq_inquiry.sure": "is_confident",
    "faq_inquiry.taught_at": "learned_at",
    "inbox.decision": "result",
    "item_history.ledger": "calibration_state",
    "item_history.ledger.belief": "posterior",
    "item_history.ledger.guessing": "has_guessing",
    "item_history.ledger.key_is_doubted": "is_key_suspect",
    "item_history.ledger.scale": "scale_id",
    "item_history.ledger.steps": "step_count",
    "login_attempt.made_at": "attempted_at",
    "mail.topic": "base_subject",
    "mail.verdict": "match_result",
    "original": "raw_message",
    "outcome": "response",
    "picture": "image",
    "prediction_round": "prediction_run",
    "reply.echoed_topic": "echoed_subject",
    "reply_tally": "reply_counter",
    "sitting.outcome": "result",
    "viewer": "conversation_viewer",
}

DOCUMENT_TYPES = {
    "blueprint.content": Blueprint,
    "console_user.roles": list[str],
    "exam.request": ExamRequest,
    "exam_item.content": Item,
    "exam_part.outcome": ExamAssembled,
    "faq_entry.phrasings": list[str],
    "faq_state.lexicon": Lexicon,
    "inbox.decision": dict[str, Any],
    "item.authored": Item,
    "item.measured": Statistics,
    "item_history.findings": ItemFindings,
    "item_history.ledger": ItemCalibrationState,
    "item_prediction.predictions": dict[str, Prediction],
    "mail.verdict": MatchResult,
    "mailbox_connection.settings": MailboxConnection,
    "option_order.orders": dict[str, str],
    "reply.entries": list[str],
    "sitting.outcome": ItemsCalibrated,
    "sitting.points": dict[str, float],
    "sitting_part.header": PartHeader,
}
# The publisher's model comes last, so that it replaces a consumer's partial view of the same event.
EVENT_TYPES = {queue.message_class.type: queue.message_class for queue in TOPOLOGY.queues} | {
    model.type: model
    for model in (
        ExamAssembled,
        ExamRejected,
        ItemsCalibrated,
        MailAnswered,
        ConnectionTestCompleted,
        MatchCompleted,
        ResultsAccepted,
        ResultsRejected,
        SittingWithdrawn,
        SuggestionsComputed,
    )
}


def get_current_name(path):
    return RENAMED.get(path, path.rpartition(".")[2])


def get_current_table(table_name):
    return next(table for table in list_tables() if table.name == get_current_name(table_name))


def normalize_value(value):
    """Return `value` with JSON text parsed and timestamps in UTC, so that both databases compare equal."""
    if isinstance(value, datetime):
        return value.replace(tzinfo=value.tzinfo or UTC)
    return json.loads(value) if isinstance(value, str) and value.startswith(('{"', "{}")) else value


def rename_json_keys(value, column_path):
    if isinstance(value, dict):
        return {
            RENAMED.get(f"{column_path}.{key}", key): rename_json_keys(child, column_path)
            for key, child in value.items()
        }
    return [rename_json_keys(child, column_path) for child in value] if isinstance(value, list) else value


def select_stored_keys(dumped, stored):
    """Return `dumped` without the keys that `stored` lacks: a model may gain optional fields."""
    if isinstance(dumped, dict) and isinstance(stored, dict):
        return {key: select_stored_keys(dumped[key], stored[key]) for key in stored.keys() & dumped.keys()}
    if isinstance(dumped, list) and isinstance(stored, list):
        return [select_stored_keys(*pair) for pair in zip(dumped, stored, strict=True)]
    return dumped


def round_trip_document(document_type, document):
    adapter = TypeAdapter(document_type)
    return json.loads(adapter.dump_json(adapter.validate_json(json.dumps(document))))


def iter_with_unknown_key(document, path=""):
    """Yield the path of each object in `document`, and a copy that has an unknown key there."""
    if isinstance(document, dict):
        yield path, document | {UNKNOWN_KEY: 1}
        for key, child in document.items():
            for child_path, variant in iter_with_unknown_key(child, f"{path}.{key}"):
                yield child_path, document | {key: variant}
    elif isinstance(document, list):
        for index, child in enumerate(document):
            for child_path, variant in iter_with_unknown_key(child, f"{path}[]"):
                yield child_path, [*document[:index], variant, *document[index + 1 :]]


def parse_event_data(body):
    """Return the `data` of a CloudEvent, or the body itself if the request was published bare."""
    event = json.loads(body)
    return event["data"] if "specversion" in event else event


@pytest.fixture(scope="module")
def backup_file(tmp_path_factory):
    """The dump as a SQLite file, which is also the format of a backup."""
    file = tmp_path_factory.mktemp("released") / "backup.db"
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript(DUMP_FILE.read_text("utf-8"))
    return file


@pytest.fixture(scope="module")
def released_rows(backup_file):
    """The rows of the dump, by table name."""
    engine = sa.create_engine(f"sqlite:///{backup_file}", poolclass=sa.NullPool)
    metadata = sa.MetaData()
    with engine.connect() as connection:
        metadata.reflect(connection, only=lambda name, _: name not in IGNORED_TABLES)
        return {
            table.name: [
                {
                    name: value.replace(tzinfo=UTC) if isinstance(value, datetime) else value
                    for name, value in row.items()
                }
                for row in connection.execute(sa.select(table)).mappings()
            ]
            for table in metadata.sorted_tables
        }


def create_released_database(connection, released_rows):
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "wenda:migrations")
    command.upgrade(config, RELEASED_REVISION)
    metadata = sa.MetaData()
    metadata.reflect(connection)
    for table_name, rows in released_rows.items():
        table = metadata.tables[table_name]
        connection.execute(sa.delete(table))  # The migrations insert the row of `faq_state`.
        connection.execute(sa.insert(table), rows)
        if connection.dialect.name == "postgresql" and (key := table.autoincrement_column) is not None:
            sequence = sa.func.pg_get_serial_sequence(f'"{table_name}"', key.name)
            connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(key))))


@pytest.fixture
async def migrated_database(settings, released_rows):
    """A database that was filled at the released revision, and then migrated to the latest."""
    database = Database(settings)
    async with database.write() as uow:
        await (await uow.connection()).run_sync(create_released_database, released_rows)
    await database.close()
    async with open_database(settings) as database:
        yield database


async def load_rows(database, table_name):
    """Return the current rows of a table of the dump, under the current column names."""
    rows = await database.fetch_rows(sa.select(get_current_table(table_name)))
    values = [{name: normalize_value(value) for name, value in row._asdict().items()} for row in rows]
    for row in values:  # Secrets are compared after decryption.
        if table_name == "mailbox_connection":
            row["settings"] |= json.loads(database.cipher.decrypt(row["settings"].pop("encrypted")))
        elif table_name == "renewed_token":
            row["token"] = database.cipher.decrypt(row["token"])
    return values


async def load_values(database, table_name, *column_names):
    """Return a tuple of the named columns for each current row."""
    current_names = [get_current_name(f"{table_name}.{name}") for name in column_names]
    return [tuple(row[name] for name in current_names) for row in await load_rows(database, table_name)]


async def assert_rows_survived(database, table_name, rows, *, may_have_more=False):
    column_names = list(rows[0])
    expected = [
        tuple(rename_json_keys(normalize_value(row[name]), f"{table_name}.{name}") for name in column_names)
        for row in rows
    ]
    actual = await load_values(database, table_name, *column_names)
    assert [row for row in expected if row not in actual] == [], table_name
    assert may_have_more or len(actual) == len(expected), table_name


def test_the_dump_has_rows_in_every_table_and_events_of_every_type(released_rows):
    assert [name for name, rows in released_rows.items() if not rows] == []
    assert {row["type"] for row in released_rows["outbox"]} == set(EVENT_TYPES)


def test_every_json_column_of_the_dump_has_a_document_type(released_rows):
    json_columns = {
        f"{table_name}.{name}"
        for table_name, rows in released_rows.items()
        for row in rows
        for name, value in row.items()
        if isinstance(normalize_value(value), dict | list)
    }
    assert json_columns == set(DOCUMENT_TYPES)


async def test_migrations_preserve_every_value(migrated_database, released_rows):
    for table_name, rows in released_rows.items():
        await assert_rows_survived(migrated_database, table_name, rows)


@on_sqlite_only
async def test_migrations_leave_no_mailbox_secret_in_the_databases_files(migrated_database, settings):
    content = b"".join(path.read_bytes() for path in settings.data_dir.glob("wenda.db*"))
    assert [
        text for text in (b"p@ss w0rd", b"sample-renewed", b"support@example.com") if text in content
    ] == [b"support@example.com"]


async def test_a_released_backup_restores_every_value(
    tmp_path, settings, storage, backup_file, released_rows
):
    await asyncio.to_thread(
        run_wenda_json, tmp_path, "restore", backup_file, data_dir=settings.data_dir, **storage
    )
    async with open_database(settings) as database:
        for table_name, rows in released_rows.items():
            if table_name != "lease":  # Leases belong to processes, so a restore leaves them out.
                # A restore also sets the flag that holds replies, and republishes unfinished work.
                may_have_more = table_name in ("flag", "outbox")
                await assert_rows_survived(database, table_name, rows, may_have_more=may_have_more)


@on_sqlite_only
async def test_every_stored_document_survives_a_round_trip_through_its_model(migrated_database):
    for column_path, document_type in DOCUMENT_TYPES.items():
        values = await load_values(migrated_database, *column_path.split("."))
        documents = [document for (document,) in values if document is not None]
        assert documents, column_path
        for document in documents:
            dumped = round_trip_document(document_type, document)
            assert select_stored_keys(dumped, document) == document, column_path


@on_sqlite_only
async def test_no_stored_model_silently_drops_an_unknown_key(migrated_database):
    lossy_paths = []
    for column_path, document_type in DOCUMENT_TYPES.items():
        variants = {
            path: variant
            for (document,) in await load_values(migrated_database, *column_path.split("."))
            for path, variant in iter_with_unknown_key(document, column_path)
        }
        for path, variant in variants.items():
            with suppress(ValidationError):  # A model must reject the key, and a mapping must keep it.
                if UNKNOWN_KEY not in json.dumps(round_trip_document(document_type, variant)):
                    lossy_paths.append(path)
    assert not lossy_paths, "\n".join(lossy_paths)


@pytest.mark.parametrize("table_name", ["outbox", "outcome", "parked"])
def test_every_stored_event_survives_a_round_trip_through_its_model(released_rows, table_name):
    for row in released_rows[table_name]:
        data = parse_event_data(row["body"])
        dumped = round_trip_document(EVENT_TYPES[row["type"]], data)
        assert select_stored_keys(dumped, data) == data, row["type"]


async def redirect_mailboxes(database, **urls):
    """Point the stored mailboxes at the servers of this test."""
    for name, stored in await load_values(database, "mailbox_connection", "name", "settings"):
        async with database.write() as uow:
            await store_connection(uow, name, MailboxConnection(**stored | urls))


async def test_events_in_flight_and_a_parked_event_are_handled(
    tmp_path, settings, storage, migrated_database, released_rows
):
    database, relay, webhook_bodies = migrated_database, SmtpSink(), []

    async def is_drained():
        return not await load_rows(database, "outbox")

    (parked,) = released_rows["parked"]
    await asyncio.to_thread(
        run_wenda_json, tmp_path, "parked", "replay", parked["id"], data_dir=settings.data_dir, **storage
    )
    with (
        run_dovecot() as imap_server,
        serve_post_requests(lambda body: (200, webhook_bodies.append(body))) as url,
    ):
        imap_url = f"imap://{USER}@127.0.0.1:{imap_server.port}"
        await redirect_mailboxes(database, imap_url=imap_url, imap_password=PASSWORD, relay_url=relay.url)
        # The dump is dated in the past: all its events are due, and its inbox must not count as expired.
        overrides = {"address": SUPPORT_ADDRESS, "notify_webhook": url, "inbox_days": 100 * 365}
        service_settings = Settings.model_validate(settings.model_dump() | overrides)
        async with relay.listen(), start_services(service_settings, "mail", "assembly", "calibration"):
            await wait_until(is_drained)

    released_fingerprints = {row["fingerprint"] for row in released_rows["inbox"]}
    results = Counter(
        (queue, decision["outcome"])
        for fingerprint, queue, decision in await load_values(
            database, "inbox", "fingerprint", "queue", "decision"
        )
        if fingerprint not in released_fingerprints
    )
    assert results == {
        ("assembly.requests", "assembled"): 1,  # The other request is a duplicate, known by its fingerprint.
        ("calibration.due", "calibrated"): 2,
        ("calibration.papers", "noted"): 1,
        ("calibration.results", "accepted"): 1,
        ("mail.arrivals", "reply"): 1,
        ("mail.escalations", "team told"): 2,
        ("mail.filing", "filed"): 3,
        ("mail.questions", "tried"): 1,
        ("mail.ratings", "reopened"): 1,
        ("mail.replies", "sent"): 2,
        ("mail.suggestions", "grouped"): 1,
        ("mail.trials", "works"): 1,
        ("mail.webhooks", "posted"): 4,
    }
    assert await load_rows(database, "parked") == []
    assert len(webhook_bodies) == 4
    recipients = sorted(message["To"] for message in relay.messages)
    assert recipients == ["student3@example.com", "student6@example.com", "team@example.com"]
    assert dict(await load_values(database, "sitting", "sitting_id", "candidates")) == {
        "morning": 120,
        "mistake": 0,
        "evening": 3,
        "makeup": 3,
    }


async def test_a_released_bank_keeps_its_item_states_and_can_lose_a_sitting(migrated_database):
    async with migrated_database.read() as session:
        result = await calibration.load_sitting_result(session, "maths", "morning")
        items = await load_items(session, "maths", [item.id for item in result.items if item.bank])
        states = await load_item_states(session, "maths", items)
    assert states
    for item_id, state in states.items():
        if state.posterior:
            assert to_bank_parameters(state.posterior)["b"] == items[item_id].b
    await calibration.withdraw_and_recalibrate_sitting(migrated_database, "maths", "morning")
    async with migrated_database.read() as session:
        assert await load_items(session, "maths", items) != items
