import shutil

import pytest
from sqlalchemy import select

from tests.support.command import run_wenda, run_wenda_json
from tests.support.mail_harness import KNOWN_QUESTION, MailHarness
from tests.support.markers import on_sqlite_only
from tests.support.services import collect_responses, wait_until
from tests.support.smtp import build_mail
from wenda.database import open_database
from wenda.demo import sample_data
from wenda.operations.backup import create_backup, restore_backup
from wenda.operations.status import load_status
from wenda.schema import list_tables
from wenda.settings import Settings
from wenda_bank.formats import read_bank
from wenda_bank.repository import store_items
from wenda_mail.api import (
    MailboxConnection,
    hold_replies,
    load_connection,
    load_effective_settings,
    release_replies,
)
from wenda_mail.mailbox_config.repository import ACTIVE_CONNECTION_NAME, store_connection
from wenda_mail.schema import ConversationRow, ReplyRow
from wenda_runtime.errors import ConflictError

ITEMS = read_bank(sample_data.SAMPLES_DIRECTORY / "bank.csv")


async def dump_tables(database):
    """Return the rows of each table that a restore leaves unchanged."""
    tables = [table for table in list_tables() if table.name not in ("lease", "flag", "outbox")]
    async with database.open_snapshot() as connection:
        return {table.name: sorted(map(repr, await connection.execute(select(table)))) for table in tables}


async def calibrate_simulated_sitting(database, exam_id):
    results = sample_data.simulate_results(exam_id, ITEMS[:9])
    await collect_responses(database, "results.graded", results, until="items.calibrated")


@pytest.mark.parametrize(
    ("storage", "target_dialect"), [("sqlite", "postgresql"), ("postgresql", "sqlite")], indirect=["storage"]
)
async def test_a_backup_restores_on_the_other_database_where_services_resume_with_replies_held(
    mail_harness, tmp_path, target_dialect, postgresql_url
):
    await mail_harness.run_in_transaction(store_items, "maths", ITEMS)
    async with mail_harness.run_service("calibration", relay_url=None):
        await mail_harness.send_mail(KNOWN_QUESTION)
        await calibrate_simulated_sitting(mail_harness.database, "a")
    await create_backup(mail_harness.database, tmp_path / "backup.db")

    url = postgresql_url if target_dialect == "postgresql" else None
    settings = Settings(data_dir=tmp_path / "restored", database_url=url)
    async with open_database(settings) as database:
        await restore_backup(database, tmp_path / "backup.db", tmp_path)
        assert await dump_tables(database) == await dump_tables(mail_harness.database)

        restored = MailHarness(settings, database)
        async with restored.relay.listen(), restored.run_service("calibration"):
            await restored.send_mail(KNOWN_QUESTION, sender="wu@example.org")
            await wait_until(
                lambda: restored.list_rows(
                    ReplyRow, ReplyRow.error != "", ReplyRow.recipient == "wu@example.org"
                )
            )
            assert restored.relay.envelopes == []
            async with database.read() as session:
                assert list((await load_status(session, settings)).problems) == ["replies-held"]
            await restored.run_in_transaction(release_replies, discard=False)
            await wait_until(restored.is_idle)
            await calibrate_simulated_sitting(database, "b")
    assert sorted(message["To"] for message in restored.relay.messages) == [
        "lin@example.org",
        "wu@example.org",
    ]


async def test_a_restore_into_a_database_with_data_is_rejected(mail_harness, tmp_path):
    await mail_harness.run_in_transaction(store_items, "maths", ITEMS)
    await create_backup(mail_harness.database, tmp_path / "backup.db")
    with pytest.raises(ConflictError, match="in use"):
        await restore_backup(mail_harness.database, tmp_path / "backup.db", tmp_path)


@pytest.fixture
async def queued_reply(mail_harness):
    await mail_harness.import_sample_faq()
    await mail_harness.triage_batch(build_mail(KNOWN_QUESTION), entry_ids=("shipping_fee",))


@on_sqlite_only
@pytest.mark.usefixtures("queued_reply")
async def test_replies_cannot_be_discarded_unless_they_are_held(mail_harness):
    with pytest.raises(ConflictError, match="no replies are held"):
        await mail_harness.run_in_transaction(release_replies, discard=True)


@on_sqlite_only
@pytest.mark.usefixtures("queued_reply")
async def test_discarding_held_replies_escalates_their_conversations(mail_harness):
    await mail_harness.run_in_transaction(hold_replies)
    assert await mail_harness.run_in_transaction(release_replies, discard=True) == 1
    [conversation] = await mail_harness.list_rows(ConversationRow)
    [reply] = await mail_harness.list_rows(ReplyRow)
    assert (conversation.state, conversation.reason, reply.state) == ("waiting", "reply-failed", "failed")


def test_a_backup_of_a_missing_database_is_rejected(tmp_path):
    assert "no database in" in run_wenda(tmp_path, "backup", "backup.db").stderr


@pytest.fixture(scope="module")
def truncated_backup(tmp_path_factory):
    directory = tmp_path_factory.mktemp("backup")
    run_wenda_json(directory, "status")
    run_wenda_json(directory, "backup", "backup.db")
    path = directory / "backup.db"
    path.write_bytes(path.read_bytes()[:20_000])
    return path


def test_a_truncated_backup_is_rejected(truncated_backup):
    process = run_wenda(truncated_backup.parent, "restore", truncated_backup)
    assert process.returncode == 2
    assert "not a complete backup" in process.stderr


def test_a_backup_does_not_overwrite_a_file(truncated_backup):
    process = run_wenda(truncated_backup.parent, "backup", truncated_backup)
    assert process.returncode == 2
    assert "exists already" in process.stderr
    assert truncated_backup.stat().st_size == 20_000


@on_sqlite_only
async def test_a_backup_has_no_secret_and_a_restore_without_the_key_says_what_to_do(mail_harness, tmp_path):
    connection = MailboxConnection(
        address="help@example.com",
        imap_url="imap://help@127.0.0.1",
        imap_password="first-secret",
        relay_url="smtp://help:second-secret@127.0.0.1",
    )
    await mail_harness.run_in_transaction(store_connection, ACTIVE_CONNECTION_NAME, connection)
    await create_backup(mail_harness.database, tmp_path / "backup.db")
    assert b"-secret" not in (tmp_path / "backup.db").read_bytes()

    settings = Settings(
        data_dir=tmp_path / "restored", address="old@example.com", relay_url="smtp://127.0.0.1"
    )
    process = run_wenda(tmp_path, "restore", "backup.db", data_dir=settings.data_dir)
    assert process.returncode == 0
    assert f"to {settings.data_dir / 'secret.key'}, or set WENDA_SECRET_KEY" in process.stderr
    async with open_database(settings) as database, database.read() as session:
        assert "secret-key-missing" in (await load_status(session, settings)).problems
        effective_settings = await load_effective_settings(session, settings)
        assert (effective_settings.address, effective_settings.relay) == ("help@example.com", None)
        shutil.copy(mail_harness.database.cipher.key_path, settings.data_dir)
        assert await load_connection(session) == connection
