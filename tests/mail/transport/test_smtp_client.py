import asyncio
from base64 import b64decode
from functools import partial
from types import SimpleNamespace

import pytest
from aiosmtpd.smtp import AuthResult

from tests.support.http_server import serve_post_requests
from tests.support.markers import on_sqlite_only
from tests.support.smtp import Certificates, build_mail
from wenda_mail.transport import smtp_client
from wenda_mail.transport.oauth import AccessTokenProvider
from wenda_mail.transport.smtp_client import SmtpConnectionPool
from wenda_runtime import clock

pytestmark = on_sqlite_only


@pytest.fixture
def relay(mail_harness):
    return mail_harness.relay


@pytest.fixture
def build_pool(mail_harness):
    def build_with_overrides(**overrides):
        settings = mail_harness.build_settings(**overrides)
        return SmtpConnectionPool(
            settings.relay, settings, AccessTokenProvider(settings, mail_harness.database)
        )

    return build_with_overrides


@pytest.fixture
def certificates(tmp_path):
    return Certificates(tmp_path)


async def send_sample(pool):
    """Send one mail through `pool`, and return its delivery status."""
    return (await pool.send_message("lin@example.org", build_mail())).status


@pytest.mark.parametrize(
    ("smtp_reply", "expected"),
    [
        ("450 4.2.0 Greylisted", "deferred"),
        ("452 4.2.2 Mailbox over quota", "deferred"),
        ("552 5.2.2 Mailbox over quota", "failed"),
        ("550 5.7.1 Refused as spam", "failed"),
        ("550 5.1.1 <quota@example.org>: No such user", "dead-address"),
        ("552 User is over quota", "failed"),
        ("550 5.1.0 <support@example.com>: Sender address rejected: User unknown", "account-error"),
        ("550 5.4.5 Daily user sending limit exceeded", "account-error"),
        ("554 5.7.1 Relay access denied", "relay-denied"),
        ("550 Connection frequency limited", "account-error"),
        ("530 5.7.0 Log in first", "account-error"),
        (
            "550 5.2.1 The user you are trying to contact is receiving mail at a rate that prevents it",
            "deferred",
        ),
        ("550 5.2.1 The email account that you tried to reach is inactive", "dead-address"),
        ("554 5.2.2 mailbox full; STOREDRV.Submission.Exception:QuotaExceededException", "account-error"),
        ("554 5.2.0 STOREDRV.Submission.Exception:InvalidRecipientsException", "failed"),
        ("554 5.2.0 STOREDRV.Submission.Exception:MapiExceptionMaxSubmissionExceeded", "failed"),
        ("450 4.7.1 Recipient address rejected: Rate limit reached for this recipient", "deferred"),
        ("550-5.2.1 The user is receiving mail at a\r\n550 5.2.1 rate that prevents delivery", "deferred"),
        ("552 5.3.4 Message size exceeds fixed limit", "failed"),
        ("452 4.3.1 Insufficient system storage", "deferred"),
    ],
)
async def test_an_smtp_error_is_classified_by_its_cause(relay, build_pool, smtp_reply, expected):
    relay.rcpt_errors = [smtp_reply]
    async with relay.listen():
        assert await send_sample(build_pool()) == expected


async def test_an_oversized_message_fails_and_the_next_is_sent(relay, build_pool):
    pool = build_pool(resend_seconds=6000)
    async with relay.listen(data_size_limit=1000):
        assert (await pool.send_message("wu@example.org", build_mail("x" * 2000))).status == "failed"
        assert await send_sample(pool) == "sent"


@pytest.mark.parametrize(
    ("smtp_reply", "is_retry", "next_status"),
    [
        ("554 5.7.1 Relay access denied", False, "sent"),
        ("550 5.4.5 Daily user sending limit exceeded", False, "paused"),
        ("550 5.4.5 Daily user sending limit exceeded", True, "sent"),
    ],
)
async def test_only_an_account_error_on_a_first_attempt_pauses_sending(
    relay, build_pool, smtp_reply, is_retry, next_status
):
    pool, relay.rcpt_errors = build_pool(resend_seconds=6000), [smtp_reply]
    async with relay.listen():
        await pool.send_message("wu@example.org", build_mail(), is_retry=is_retry)
        assert await send_sample(pool) == next_status


async def test_the_reply_to_the_final_dot_may_take_longer_than_other_replies(relay, build_pool, monkeypatch):
    monkeypatch.setattr(smtp_client, "TIMEOUT_SECONDS", 1)
    relay.data_delays["lin@example.org"] = partial(asyncio.sleep, 1.2)
    async with relay.listen():
        assert await send_sample(build_pool()) == "sent"


async def test_a_disconnect_after_the_final_dot_is_not_followed_by_an_immediate_duplicate(relay, build_pool):
    async def close_connection():
        relay.sessions[-1].transport.close()

    pool = build_pool()
    async with relay.listen():
        await send_sample(pool)
        relay.data_delays["lin@example.org"] = close_connection
        assert await send_sample(pool) == "deferred"
    assert len(relay.envelopes) == 2


async def test_the_pool_shrinks_to_the_connections_that_the_relay_allows(relay, build_pool):
    pool, relay.max_sessions = build_pool(resend_seconds=6000), 2
    relay.data_delays["lin@example.org"] = partial(asyncio.sleep, 0.02)
    async with relay.listen():
        assert await asyncio.gather(*(send_sample(pool) for _ in range(20))) == ["sent"] * 20
    assert len(relay.envelopes) == 20


async def test_setting_the_clock_back_does_not_pause_sending(relay, build_pool, monkeypatch):
    pool, yesterday = build_pool(), clock.get_time_after(-86_400)
    monkeypatch.setattr(clock, "datetime", SimpleNamespace(now=lambda time_zone: yesterday))
    async with relay.listen():
        assert await send_sample(pool) == "sent"


async def test_connections_are_reused_and_reopened_after_a_disconnect(relay, build_pool):
    pool = build_pool(relay_connections=2)
    for _ in range(2):
        async with relay.listen():
            assert await asyncio.gather(*(send_sample(pool) for _ in range(20))) == ["sent"] * 20
    assert len(relay.envelopes) == 40
    assert len(relay.sessions) <= 4


async def test_required_starttls_never_falls_back_to_plain_text(relay, build_pool, certificates):
    pool = build_pool(relay_url=f"{relay.url}?tls=on", ca_file=certificates.authority_file)
    async with relay.listen():
        assert await send_sample(pool) == "paused"
    assert relay.envelopes == []


async def test_starttls_verifies_the_certificate(relay, build_pool, certificates):
    url = f"{relay.url}?tls=on"
    async with relay.listen(tls_context=certificates.create_server_context(), require_starttls=True):
        assert await send_sample(build_pool(relay_url=url)) == "paused"
        assert await send_sample(build_pool(relay_url=url, ca_file=certificates.authority_file)) == "sent"
    assert len(relay.envelopes) == 1


async def test_smtps_uses_implicit_tls(relay, build_pool, certificates):
    pool = build_pool(relay_url=relay.url.replace("smtp", "smtps"), ca_file=certificates.authority_file)
    async with relay.listen(implicit_tls=certificates.create_server_context()):
        assert await send_sample(pool) == "sent"
    assert len(relay.envelopes) == 1


def test_a_remote_host_requires_tls_unless_the_url_disables_it(mail_harness):
    assert mail_harness.build_settings(relay_url="smtp://relay.example.com").relay.start_tls
    assert not mail_harness.build_settings(relay_url="smtp://relay.example.com?tls=off").relay.start_tls


async def test_a_failed_login_is_attempted_once_for_concurrent_replies(relay, build_pool):
    passwords = []

    def authenticate_login(server, session, envelope, mechanism, login):
        passwords.append(login.password)
        return AuthResult(success=login.password == b"p@ss", handled=False)

    url = relay.url.replace("//", "//user@")
    async with relay.listen(
        authenticator=authenticate_login, auth_require_tls=False, auth_exclude_mechanism=["LOGIN"]
    ):
        failing_pool = build_pool(relay_url=url, relay_password="wrong", resend_seconds=6000)
        assert await asyncio.gather(*(send_sample(failing_pool) for _ in range(10))) == ["paused"] * 10
        assert await send_sample(build_pool(relay_url=url.replace("user", "user:p%40ss"))) == "sent"
    assert passwords == [b"wrong", b"p@ss"]


async def test_xoauth2_logs_in_with_a_fresh_token(relay, build_pool):
    async def verify_token(server, arguments):
        return AuthResult(success=b64decode(arguments[1]) == b"user=user\x01auth=Bearer fresh\x01\x01")

    relay.auth_XOAUTH2 = verify_token
    with serve_post_requests(lambda body: (200, {"access_token": "fresh"})) as url:
        oauth = {"oauth_token_url": url, "oauth_client_id": "id", "oauth_refresh_token": "refresh"}
        async with relay.listen(auth_require_tls=False):
            assert (
                await send_sample(build_pool(relay_url=relay.url.replace("//", "//user@"), **oauth)) == "sent"
            )
            assert relay.sessions[0].session.authenticated
