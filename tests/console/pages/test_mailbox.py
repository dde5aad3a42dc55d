import asyncio
import re
from base64 import b64decode
from dataclasses import replace

import pytest
import pytest_asyncio
from aiosmtpd.smtp import AuthResult
from playwright.async_api import expect

from tests.console.harness import extract_error_message, find_english_words, get_button, get_link, post_form
from tests.support.dovecot import PASSWORD, USER, run_dovecot
from tests.support.http_server import serve_post_requests
from tests.support.oauth_provider import ACCESS_TOKEN, CLIENT_ID, CLIENT_SECRET, OAuthProvider
from tests.support.services import wait_until
from tests.support.smtp import SmtpSink, build_mail, find_free_port
from wenda_console.pages.support.providers import PROVIDERS
from wenda_mail.api import disconnect_mailbox
from wenda_mail.schema import MailboxConnectionRow, MailboxCursorRow, RenewedTokenRow
from wenda_runtime.db.leases import list_running_services

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def console(module_console):
    await module_console.start("mail", relay_url=None, imap_poll_seconds=0.05)

    async def is_mail_running():
        return "mail" in dict(await module_console.run_in_transaction(list_running_services))

    await wait_until(is_mail_running)
    return module_console


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def page(console):
    return await console.open_page("lin", "lead")


@pytest.fixture(scope="module")
def imap_server():
    def introspect_token(body):
        return (200, {"email": USER}) if ACCESS_TOKEN in body else (401, {})

    with serve_post_requests(introspect_token) as url, run_dovecot(url) as server:
        yield server


@pytest_asyncio.fixture(loop_scope="module")
async def relay():
    def is_valid_login(_mechanism, _user, password):
        return password == PASSWORD.encode()

    async def verify_token(_server, arguments):
        return AuthResult(success=ACCESS_TOKEN.encode() in b64decode(arguments[1]))

    sink = SmtpSink()
    sink.auth_XOAUTH2 = verify_token
    async with sink.listen(auth_require_tls=False, auth_callback=is_valid_login):
        yield sink


@pytest.fixture
def form(imap_server, relay):
    return {
        "address": "help@example.com",
        "user": USER,
        "password": PASSWORD,
        "send_to": "lin@example.com",
        "imap_host": "127.0.0.1",
        "imap_port": imap_server.port,
        "smtp_host": "127.0.0.1",
        "smtp_port": relay.port,
    }


async def submit_mailbox_form(page, form):
    await page.goto("/mailbox")
    await get_link(page, "Another provider").click()
    for name, value in form.items():
        await page.locator(f"#connect [name={name}]").fill(str(value))
    await get_button(page, "Connect").click()


async def test_provider_preset_fills_in_the_servers(page):
    await page.goto("/mailbox")
    await get_link(page, "NetEase 163").click()
    await expect(page.get_by_label("IMAP server")).to_have_value("imap.163.com")


async def test_mailbox_is_not_stored_if_the_test_mail_is_rejected(console, page, relay, form):
    relay.rcpt_errors.append("550 5.7.1 Not today")
    await submit_mailbox_form(page, form)
    await expect(page.get_by_role("alert")).to_contain_text("Not today")
    assert await console.list_rows(MailboxConnectionRow) == []


@pytest.mark.parametrize(
    ("language", "port_field", "expected_heading"),
    [
        ("zh-Hant", "imap_port", "無法讀取信箱（IMAP）：\n"),
        ("zh-Hans", "imap_port", "无法读取邮箱（IMAP）：\n"),
        ("zh-Hant", "smtp_port", "無法寄出測試信（SMTP）：\n"),
        ("zh-Hans", "smtp_port", "无法发送测试邮件（SMTP）：\n"),
    ],
)
async def test_connection_failure_is_explained_in_the_users_script(
    console, form, language, port_field, expected_heading
):
    lead = await console.open_user_client(f"{language} {port_field}", "lead", language=language)
    message = extract_error_message(
        await post_form(lead, "/mailbox", **form | {port_field: find_free_port()})
    )
    assert message.startswith(expected_heading)
    assert find_english_words(message, ["IMAP", "SMTP"]) == [], message


async def test_mailbox_is_used_and_disconnected_without_a_restart(console, page, imap_server, relay, form):
    await console.send_mail("忘記密碼怎麼辦？", subject="")  # Its reply waits until there is a relay.
    await submit_mailbox_form(page, form)
    await expect(page.get_by_role("heading", name="help@example.com")).to_be_visible()
    assert f'"{PASSWORD}"' not in await page.content()
    recipients = [message["To"] for message in await relay.wait_for_messages(2)]
    assert recipients == ["lin@example.com", "lin@example.org"]
    await wait_until(lambda: console.list_rows(MailboxCursorRow))
    mail = build_mail("如何申請退費？", subject="", sender="wu@example.org")
    await asyncio.to_thread(imap_server.append_message, mail)
    reply = (await relay.wait_for_messages(3))[2]
    assert (reply["From"], reply["To"]) == ("help@example.com", "wu@example.org")
    await wait_until(console.is_idle)
    await get_button(page, "Disconnect").click()
    await expect(page.get_by_text("No mailbox is connected")).to_be_visible()


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def lead(console):
    return await console.open_user_client("chen", "lead")


@pytest.mark.parametrize(
    ("get_overrides", "expected_text"),
    [
        (lambda form: {"password": "wrong"}, "refused the login"),
        (lambda form: {"password": "密碼"}, "refused the login"),
        (lambda form: {"imap_host": "imaps://127.0.0.1:993"}, "only the server's name"),
        (lambda form: {"imap_port": form["smtp_port"]}, "belongs to another service"),
        (lambda form: {"smtp_port": form["imap_port"]}, "belongs to another service"),
        (lambda form: {"smtp_port": find_free_port()}, "Nothing accepts connections on port"),
        (lambda form: {"smtp_login": "own", "smtp_user": "relay"}, "login name and password"),
        (lambda form: {"smtp_login": "own", "smtp_user": "relay", "smtp_password": "x"}, "refused the login"),
        (lambda form: {"password": "", "client_id": "id", "token_url": "ftp://127.0.0.1/"}, "https://"),
    ],
)
async def test_wrong_field_is_named_in_a_plain_sentence(lead, form, get_overrides, expected_text):
    response = await post_form(lead, "/mailbox", **form | get_overrides(form))
    assert expected_text in extract_error_message(response)


@pytest.mark.parametrize(
    ("relay_options", "fields", "expected_error"),
    [
        ({"auth_required": True}, {"smtp_login": "own", "smtp_user": "relay", "smtp_password": "own"}, None),
        ({}, {"smtp_login": "none"}, None),
        ({"auth_required": True}, {"smtp_login": "none"}, "requires a login"),
        ({"auth_require_tls": True}, {}, "choose “No login”"),
    ],
)
@pytest.mark.filterwarnings("ignore:Requiring AUTH while not requiring TLS")
async def test_relay_has_its_own_login_or_none(console, lead, form, relay_options, fields, expected_error):
    options = {"auth_require_tls": False, "auth_callback": lambda _, *login: login == (b"relay", b"own")}
    async with SmtpSink().listen(**options | relay_options) as relay:
        response = await post_form(lead, "/mailbox", **form | fields | {"smtp_port": relay.port})
    await console.run_in_transaction(disconnect_mailbox)
    if expected_error:
        assert expected_error in extract_error_message(response)
    else:
        assert (response.status_code, len(relay.messages)) == (303, 1)


@pytest_asyncio.fixture(loop_scope="module")
async def provider(monkeypatch):
    """A mock in place of the OAuth endpoints of both presets, which keep their parameters and scopes."""
    async with OAuthProvider().listen() as mock:
        for name, tenant in (("microsoft", "{tenant}"), ("google", "google")):
            query = PROVIDERS[name].authorization_url.partition("?")[2]
            urls = {
                "authorization_url": f"{mock.url}/{tenant}/authorize?{query}",
                "token_url": f"{mock.url}/{tenant}/token",
            }
            monkeypatch.setitem(
                PROVIDERS,
                name,
                replace(PROVIDERS[name], **urls, imap_host="", smtp_host="", needs_oauth=True),
            )
        yield mock


async def test_page_says_that_microsoft_refuses_a_redirect_uri_with_a_loopback_ip(page):
    for provider_id, expected_count in (("microsoft", 1), ("google", 0)):
        await page.goto(f"/mailbox?provider={provider_id}")
        await expect(page.get_by_text("Microsoft takes only a redirect URI")).to_have_count(expected_count)


async def submit_consent_form(page, provider_id, form, client_secret=CLIENT_SECRET):
    await page.goto(f"/mailbox?provider={provider_id}")
    del form["password"]
    for name, value in (form | {"client_id": CLIENT_ID, "client_secret": client_secret}).items():
        await page.locator(f"#connect [name={name}]").fill(str(value))
    await get_button(page, "Connect").click()


@pytest.mark.parametrize(
    ("provider_id", "expected_tenant", "expected_scope"),
    [
        ("microsoft", "example.com", "https://outlook.office.com/SMTP.Send"),
        ("google", "google", "https://mail.google.com/"),
    ],
)
async def test_consent_connects_the_mailbox_and_disconnecting_deletes_its_tokens(
    console, page, provider, relay, form, provider_id, expected_tenant, expected_scope
):
    await submit_consent_form(page, provider_id, form)
    await expect(page.get_by_role("heading", name="help@example.com")).to_be_visible()
    [authorization] = provider.authorizations.values()
    assert (authorization["tenant"], authorization["code_challenge_method"]) == (expected_tenant, "S256")
    assert expected_scope in authorization["scope"].split()
    assert [message["To"] for message in relay.messages] == ["lin@example.com"]
    await wait_until(lambda: console.list_rows(MailboxCursorRow))  # The poller has logged in.
    [renewed_row] = await console.list_rows(RenewedTokenRow)
    assert console.database.cipher.decrypt(renewed_row.token) == provider.refresh_token
    await get_button(page, "Disconnect").click()
    await expect(page.get_by_text("No mailbox is connected")).to_be_visible()
    assert await console.list_rows(RenewedTokenRow) == []


@pytest.mark.parametrize(
    ("is_denied", "expected_text"),
    [(True, "User declined to consent."), (False, "Invalid client secret provided.")],
)
async def test_providers_error_description_is_shown(page, provider, form, is_denied, expected_text):
    provider.is_denied = is_denied
    await submit_consent_form(page, "microsoft", form, client_secret="wrong")
    await expect(page.locator("#problem")).to_have_text(re.compile(f"{expected_text}$"))


async def test_consent_with_another_state_is_refused(console, lead, provider, form):
    urls = {"authorization_url": f"{provider.url}/a/authorize", "token_url": f"{provider.url}/a/token"}
    client = {"password": "", "client_id": CLIENT_ID, "client_secret": CLIENT_SECRET, "scope": "mail"}
    assert (await post_form(lead, "/mailbox", **form | urls | client)).status_code == 303
    response = await lead.get("/mailbox/consent", params={"state": "another", "code": "1"})
    assert (response.status_code, "another browser" in response.text) == (422, True)
