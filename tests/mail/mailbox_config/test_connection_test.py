import socket

import pytest

from tests.support.dovecot import PASSWORD, USER, run_dovecot
from tests.support.markers import on_sqlite_only
from tests.support.smtp import find_free_port
from wenda_mail.events import ConnectionTestRequested
from wenda_mail.mailbox_config.connection_test import ConnectionTestHandler
from wenda_runtime.events import Event

pytestmark = on_sqlite_only


@pytest.fixture(scope="module")
def server():
    with run_dovecot() as dovecot:
        yield dovecot


async def run_connection_test(mail_harness, **overrides):
    handler = ConnectionTestHandler(mail_harness.build_settings(**overrides), mail_harness.database)
    _, response = await handler.prepare(
        Event("id", "id", data=ConnectionTestRequested(send_to="lead@example.com"))
    )
    return response


@pytest.mark.parametrize(
    ("url", "password", "expected_code"),
    [
        ("imap://{user}@127.0.0.1:{closed_port}", PASSWORD, "mailbox.connection_failed"),
        ("imaps://{user}@127.0.0.1:{server.tls_port}", PASSWORD, "mailbox.tls_failed"),
        ("imap://{user}@127.0.0.1:{server.port}", "wrong", "mailbox.login_refused"),
        ("imaps://{user}@127.0.0.1:{server.port}", PASSWORD, "mailbox.wrong_protocol"),
    ],
)
async def test_an_imap_failure_is_classified_by_its_cause(mail_harness, server, url, password, expected_code):
    imap_url = url.format(user=USER, server=server, closed_port=find_free_port())
    response = await run_connection_test(mail_harness, imap_url=imap_url, imap_password=password)
    assert (response.imap_message.code, response.smtp_message) == (expected_code, None)


async def test_an_unreachable_relay_is_a_connection_failure(mail_harness):
    assert (await run_connection_test(mail_harness)).smtp_message.code == "mailbox.connection_failed"


async def test_a_rejection_quotes_only_the_relays_reply(mail_harness):
    mail_harness.relay.rcpt_errors = ["550 5.7.1 Not today"]
    async with mail_harness.relay.listen():
        response = await run_connection_test(mail_harness)
    assert (response.smtp_message.code, response.smtp_error) == (
        "mailbox.request_refused",
        "550 5.7.1 Not today",
    )


async def test_a_host_name_that_does_not_resolve_is_named(mail_harness, monkeypatch):
    def fail_lookup(*_):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", fail_lookup)
    response = await run_connection_test(mail_harness, imap_url="imap://a@localhost", imap_password="b")
    assert response.imap_error == "No server is named localhost. Check its spelling."


async def test_a_relay_without_starttls_is_reported_as_unencrypted(mail_harness):
    async with mail_harness.relay.listen():
        response = await run_connection_test(mail_harness, relay_url=f"{mail_harness.relay.url}?tls=on")
    assert response.smtp_message.code == "mailbox.tls_unsupported"
