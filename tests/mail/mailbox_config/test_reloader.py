"""A change of the stored connection starts and stops consumers in the running service."""

import asyncio
import shutil

import pytest

from tests.support.dovecot import PASSWORD, USER, run_dovecot
from tests.support.mail_harness import KNOWN_QUESTION
from tests.support.markers import on_sqlite_only
from tests.support.services import wait_until
from tests.support.smtp import SUPPORT_ADDRESS
from wenda.database import open_database
from wenda.operations.status import load_status
from wenda_mail.mailbox_config.reloader import MailboxComponents, MailboxReloader
from wenda_mail.mailbox_config.repository import ACTIVE_CONNECTION_NAME, MailboxConnection, store_connection
from wenda_runtime.db.leases import get_process_name
from wenda_runtime.encryption import SecretCipher
from wenda_runtime.settings import RuntimeSettings


@on_sqlite_only
@pytest.mark.parametrize("bus", ["embedded", "rabbitmq"])
async def test_a_waiting_reply_is_sent_and_copied_once_a_mailbox_is_connected(
    mail_harness, bus, bus_settings
):
    with run_dovecot() as server:
        connection = MailboxConnection(
            address=SUPPORT_ADDRESS,
            imap_url=f"imap://{USER}@127.0.0.1:{server.port}",
            imap_password=PASSWORD,
            relay_url=mail_harness.relay.url,
        )
        async with mail_harness.relay.listen(), mail_harness.run_service(relay_url=None, **bus_settings):
            await mail_harness.send_mail(KNOWN_QUESTION)
            await mail_harness.run_in_transaction(store_connection, ACTIVE_CONNECTION_NAME, connection)
            await mail_harness.relay.wait_for_messages(1)
            await wait_until(lambda: server.fetch_messages("Sent Items"))
            await mail_harness.send_mail(KNOWN_QUESTION, sender="wu@example.org")
            replies = await mail_harness.relay.wait_for_messages(2)
    assert [reply["To"] for reply in replies] == ["lin@example.org", "wu@example.org"]


async def test_status_reports_a_mail_service_on_another_host_that_lacks_the_key(settings, database, tmp_path):
    async def find_key_problem():
        async with database.read() as session:
            return (await load_status(session, settings)).problems.get("secret-key-missing")

    async def is_problem_resolved():
        return not await find_key_problem()

    connection = MailboxConnection(
        address=SUPPORT_ADDRESS,
        imap_url="imap://help@127.0.0.1",
        imap_password="secret",
        relay_url="smtp://127.0.0.1",
    )
    async with database.write() as uow:
        await store_connection(uow, ACTIVE_CONNECTION_NAME, connection)
    host_settings, stop = RuntimeSettings(data_dir=tmp_path / "other-host"), asyncio.Event()
    async with (
        open_database(settings, SecretCipher(host_settings)) as host_database,
        MailboxReloader(settings, host_database, lambda _: MailboxComponents([])) as reloader,
        asyncio.TaskGroup() as tasks,
    ):
        tasks.create_task(reloader.run(stop))
        assert get_process_name() in str(await wait_until(find_key_problem))
        shutil.copy(database.cipher.key_path, host_settings.ensure_directory())
        await wait_until(is_problem_resolved)
        stop.set()


@pytest.fixture
def bus_settings(request, bus):
    return request.getfixturevalue("broker") if bus == "rabbitmq" else {}
