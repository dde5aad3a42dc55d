"""IMAP polling, against a real Dovecot server."""

import asyncio
import imaplib
import ssl
import time
from datetime import timedelta
from urllib.parse import parse_qs

import pytest
from sqlalchemy import update

from tests.support.dovecot import PASSWORD, USER, run_dovecot
from tests.support.http_server import serve_post_requests
from tests.support.imap_proxy import FETCH_FAULTS, ImapProxy
from tests.support.mail_harness import KNOWN_QUESTION
from tests.support.markers import on_sqlite_only
from tests.support.services import wait_until
from tests.support.smtp import build_mail
from wenda_mail.client import request_connection_test
from wenda_mail.inbound.imap_poller import MAX_POLL_COUNT, ImapPoller
from wenda_mail.mailbox_config.repository import MailboxConnection, disconnect_mailbox
from wenda_mail.parsing.errors import NOT_FETCHED
from wenda_mail.schema import MailboxCursorRow, MailRow, RawMessageRow
from wenda_mail.transport.imap_client import ImapClient
from wenda_mail.transport.oauth import AccessTokenProvider
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.schema import LeaseRow

YESTERDAY = time.time() - 86_400


@pytest.fixture
def server():
    with run_dovecot() as dovecot:
        yield dovecot


@pytest.fixture
async def proxy(server):
    async with ImapProxy(server).listen() as imap_proxy:
        yield imap_proxy


def build_imap_settings(server, **overrides):
    url = f"imaps://{USER}@127.0.0.1:{server.tls_port}"
    return {
        "imap_url": url,
        "imap_password": PASSWORD,
        "ca_file": server.certificates.authority_file,
    } | overrides


async def poll_mailbox(mail_harness, **overrides):
    """Poll once with a new client, as after a restart, and return the contents of all stored messages."""
    settings = mail_harness.build_settings(**overrides)
    client = ImapClient(settings.mailbox, settings, AccessTokenProvider(settings, mail_harness.database))
    try:
        await ImapPoller(settings, mail_harness.database, client).poll_once(asyncio.Event())
    finally:
        await client.close()
    return sorted(row.content for row in await mail_harness.list_rows(RawMessageRow))


async def test_only_mail_that_arrives_after_the_first_poll_is_stored_and_no_flag_changes(
    mail_harness, server
):
    server.append_message(build_mail("old and unread"))
    assert await poll_mailbox(mail_harness, **build_imap_settings(server)) == []

    new_messages = [build_mail("unread"), build_mail("an agent opened it first")]
    server.append_message(new_messages[0])
    server.append_message(new_messages[1], flags=r"\Seen")
    server.append_message(build_mail("old mail, dragged back in"), received_at=YESTERDAY)
    assert (
        await poll_mailbox(mail_harness, **build_imap_settings(server))
        == await poll_mailbox(mail_harness, **build_imap_settings(server))
        == sorted(new_messages)
    )
    assert [rb"\Seen" in flags for flags, _ in server.fetch_messages()] == [False, False, True, False]


@on_sqlite_only
async def test_after_a_uidvalidity_change_exactly_the_new_mail_is_stored(mail_harness, server):
    for n in range(3):
        server.append_message(build_mail(f"old {n}"), received_at=time.time() - 5)
    await poll_mailbox(mail_harness, **build_imap_settings(server))
    [old_cursor] = await mail_harness.list_rows(MailboxCursorRow)
    server.append_message(new_message := build_mail("new"))
    server.reset_uids()
    assert await poll_mailbox(mail_harness, **build_imap_settings(server)) == [new_message]
    assert (await mail_harness.list_rows(MailboxCursorRow))[0].uid_validity != old_cursor.uid_validity


@on_sqlite_only
async def test_a_failed_fetch_is_retried_and_blocks_no_later_mail(mail_harness, server, proxy):
    imap_settings = build_imap_settings(server, imap_url=proxy.url)
    await poll_mailbox(mail_harness, **imap_settings)
    messages = [build_mail(fault) for fault in (*FETCH_FAULTS, "no fault")]
    for message in messages:
        server.append_message(message)
    proxy.faults = dict(enumerate(FETCH_FAULTS, 1))
    assert await poll_mailbox(mail_harness, **imap_settings) == messages[-1:]
    proxy.faults = {}
    assert await poll_mailbox(mail_harness, **imap_settings) == sorted(messages)
    assert await poll_mailbox(mail_harness, **imap_settings) == sorted(messages)


@on_sqlite_only
async def test_a_pending_mail_survives_a_uidvalidity_change(mail_harness, server, proxy):
    imap_settings = build_imap_settings(server, imap_url=proxy.url)
    await poll_mailbox(mail_harness, **imap_settings)
    server.append_message(pending_message := build_mail("pending"), received_at=time.time() - 60)
    server.append_message(build_mail("later"))
    proxy.faults = {1: "refused"}
    await poll_mailbox(mail_harness, **imap_settings)
    proxy.faults = {}
    server.reset_uids()
    assert pending_message in await poll_mailbox(mail_harness, **imap_settings)


@on_sqlite_only
async def test_a_pending_mail_that_is_deleted_gets_no_stub(mail_harness, server, proxy):
    imap_settings = build_imap_settings(server, imap_url=proxy.url)
    await poll_mailbox(mail_harness, **imap_settings)
    server.append_message(build_mail("deleted"))
    proxy.faults = {1: "no data"}
    await poll_mailbox(mail_harness, **imap_settings)
    with server.connect_client() as client:
        client.select()
        client.store("1", "+FLAGS", r"\Deleted")
        client.expunge()
    assert await poll_mailbox(mail_harness, **imap_settings) == []
    assert (await mail_harness.list_rows(MailboxCursorRow))[0].pending_poll_counts == {}


@on_sqlite_only
async def test_new_mail_is_stored_after_the_clock_is_set_back(mail_harness, server):
    await poll_mailbox(mail_harness, **build_imap_settings(server))
    tomorrow = get_current_time() + timedelta(days=1)
    async with mail_harness.database.write() as uow:
        await uow.execute_statement(update(MailboxCursorRow).values(not_before=tomorrow, newest_at=tomorrow))
    server.append_message(new_message := build_mail("new"))
    assert await poll_mailbox(mail_harness, **build_imap_settings(server)) == [new_message]


async def test_a_mail_that_can_never_be_fetched_reaches_an_agent_as_a_stub(mail_harness, server, proxy):
    async with mail_harness.run_service(
        **build_imap_settings(server, imap_url=proxy.url), imap_poll_seconds=0.01
    ):
        await wait_until(lambda: mail_harness.list_rows(MailboxCursorRow))
        proxy.faults = {1: "no data"}
        server.append_message(build_mail(KNOWN_QUESTION, subject=KNOWN_QUESTION))
        [with_headers] = await wait_until(lambda: mail_harness.list_rows(MailRow))
        assert proxy.failure_count == MAX_POLL_COUNT.bit_length()

        proxy.faults, proxy.failing_item = {2: "refused"}, b""
        server.append_message(build_mail(KNOWN_QUESTION))
        server.append_message(build_mail(KNOWN_QUESTION, sender="wu@example.org"))
        [without_headers] = await wait_until(lambda: mail_harness.list_rows(MailRow, MailRow.customer == ""))
    assert (with_headers.customer, with_headers.reason) == ("lin@example.org", "unreadable")
    assert without_headers.subject.startswith("UID 2, ")
    for stub in (with_headers, without_headers):
        assert stub.detail == str(NOT_FETCHED)
        assert (await mail_harness.load_conversation(stub)).conversation.state == "waiting"
    assert await mail_harness.list_rows(MailRow, MailRow.customer == "wu@example.org")


@on_sqlite_only
async def test_mail_that_arrives_while_a_mailbox_is_disconnected_is_skipped(mail_harness, server, proxy):
    connection = MailboxConnection(
        address="support@example.com",
        imap_url=proxy.url,
        imap_password=PASSWORD,
        relay_url=mail_harness.relay.url,
    )

    async def connect_mailbox():
        result = await request_connection_test(mail_harness.database, "lead@example.com", connection)
        assert (result.imap_error, result.smtp_error) == ("", "")
        await wait_until(lambda: mail_harness.list_rows(MailboxCursorRow))

    async def has_stopped_polling():
        return not await mail_harness.list_rows(LeaseRow, LeaseRow.name.startswith("mailbox"))

    async with mail_harness.relay.listen(), mail_harness.run_service(imap_poll_seconds=0.05):
        await connect_mailbox()
        await mail_harness.run_in_transaction(disconnect_mailbox)
        await wait_until(has_stopped_polling)
        server.append_message(build_mail(KNOWN_QUESTION, sender="meanwhile@example.org"))
        await connect_mailbox()
        server.append_message(build_mail(KNOWN_QUESTION))
        await wait_until(lambda: mail_harness.list_rows(MailRow, MailRow.customer == "lin@example.org"))
    assert len(await mail_harness.list_rows(RawMessageRow)) == 1


@on_sqlite_only
async def test_new_mail_is_stored_although_the_clock_is_hours_ahead_of_the_servers(mail_harness, server):
    await poll_mailbox(mail_harness, **build_imap_settings(server))
    server.append_message(new_message := build_mail("new"), received_at=time.time() - 8 * 3600)
    assert await poll_mailbox(mail_harness, **build_imap_settings(server)) == [new_message]


@on_sqlite_only
async def test_recent_mail_that_was_in_another_folder_is_skipped_when_it_is_moved_in(mail_harness, server):
    with server.connect_client() as client:
        client.create("Archive.2026")
    for age_seconds in (14 * 3600, 3600, 60):
        server.append_message(build_mail("handled"), "Archive.2026", received_at=time.time() - age_seconds)
    server.append_message(build_mail("from a wrong clock"), "Archive.2026", received_at=time.time() + 3600)
    await poll_mailbox(mail_harness, **build_imap_settings(server))
    with server.connect_client() as client:
        client.select("Archive.2026")
        assert client.copy("1:3", "INBOX")[0] == "OK"
    server.append_message(new_message := build_mail("new"))
    assert await poll_mailbox(mail_harness, **build_imap_settings(server)) == [new_message]


@on_sqlite_only
async def test_both_tls_modes_verify_the_certificate(mail_harness, server):
    starttls_settings = build_imap_settings(server, imap_url=f"imap://{USER}@127.0.0.1:{server.port}?tls=on")
    assert await poll_mailbox(mail_harness, **starttls_settings) == []
    for untrusted_settings in (
        starttls_settings | {"ca_file": None},
        build_imap_settings(server, ca_file=None),
    ):
        with pytest.raises(ssl.SSLCertVerificationError):
            await poll_mailbox(mail_harness, **untrusted_settings)


@on_sqlite_only
async def test_the_client_sends_id_before_it_opens_a_folder(mail_harness, server, monkeypatch):
    commands, original_send = [], imaplib.IMAP4.send

    def record_command(client, data):
        commands.append(data.split()[1])
        original_send(client, data)

    monkeypatch.setattr(imaplib.IMAP4, "send", record_command)
    await poll_mailbox(mail_harness, **build_imap_settings(server))
    assert commands.index(b"LOGIN") < commands.index(b"ID") < commands.index(b"EXAMINE")


@on_sqlite_only
async def test_xoauth2_refreshes_its_token_and_keeps_a_renewed_refresh_token(mail_harness):
    used_refresh_tokens = []

    def handle_oauth_request(body):
        form = parse_qs(body)
        if "token" in form:
            is_current = form["token"] == [f"access{len(used_refresh_tokens)}"]
            return (200, {"email": USER}) if is_current else (401, {})
        used_refresh_tokens.extend(form["refresh_token"])
        return 200, {
            "access_token": f"access{len(used_refresh_tokens)}",
            "refresh_token": f"renewed{len(used_refresh_tokens)}",
        }

    with serve_post_requests(handle_oauth_request) as url, run_dovecot(url) as server:
        oauth = build_imap_settings(
            server, imap_password=None, oauth_token_url=url, oauth_client_id="id", oauth_refresh_token="first"
        )
        await poll_mailbox(mail_harness, **oauth)
        server.append_message(new_message := build_mail("new"))
        assert await poll_mailbox(mail_harness, **oauth) == [new_message]
    assert used_refresh_tokens == ["first", "renewed1"]


@on_sqlite_only
async def test_the_service_answers_from_the_mailbox_and_stores_a_sent_copy(mail_harness, server):
    async with (
        mail_harness.relay.listen(),
        mail_harness.run_service(**build_imap_settings(server), imap_poll_seconds=0.05, max_mail_mib=1),
    ):
        await wait_until(lambda: mail_harness.list_rows(MailboxCursorRow))
        server.append_message(build_mail(KNOWN_QUESTION))
        server.append_message(build_mail(f"{KNOWN_QUESTION}\n" + "x" * 2**20, sender="wu@example.org"))
        [reply] = await mail_harness.relay.wait_for_messages(1)
        [(_, sent_copy)] = await wait_until(lambda: server.fetch_messages("Sent Items"))
        [oversized_mail] = await wait_until(
            lambda: mail_harness.list_rows(MailRow, MailRow.customer == "wu@example.org")
        )
    assert reply["Message-ID"].encode() in sent_copy
    assert (oversized_mail.action, oversized_mail.detail) == (
        "escalate",
        "past the size limit: read it in the mailbox",
    )
    assert len(server.fetch_messages()) == 2
