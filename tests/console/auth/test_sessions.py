import asyncio

import pytest

from tests.console.harness import fetch_csrf_token, is_access_denied, post_form
from tests.support.command import run_wenda_json
from tests.support.markers import on_sqlite_only
from wenda_console.auth.api_tokens import add_token
from wenda_console.auth.credentials import hash_password
from wenda_console.auth.users import add_user, create_setup_secret
from wenda_console.schema import ApiTokenRow, Role, SessionRow, UserRow

pytestmark = on_sqlite_only

PASSWORD = "long enough 密碼"


@pytest.fixture
async def setup_url(console):
    await console.start()
    return f"/setup/{await console.run_in_transaction(create_setup_secret)}"


@pytest.fixture
async def login_client(console):
    """An anonymous client on the login page, where `lin` can log in with `PASSWORD`."""
    await console.start()
    await console.run_in_transaction(add_user, "lin", await hash_password(PASSWORD), [Role.AGENT])
    return await fetch_csrf_token(await console.open_client())


async def test_setup_link_creates_only_one_user(console, setup_url):
    first, second = [await fetch_csrf_token(await console.open_client(), setup_url) for _ in range(2)]
    assert (await post_form(first, setup_url, name="Admin", password="short")).status_code == 422
    assert (await post_form(first, setup_url, name="Admin", password=PASSWORD)).status_code == 303
    assert (await post_form(second, setup_url, name="late", password=PASSWORD)).status_code == 404
    assert [user.name for user in await console.list_rows(UserRow)] == ["admin"]
    assert (await first.get("/banks/maths")).status_code == 200


async def test_credentials_are_stored_only_as_hashes(console, setup_url):
    client = await fetch_csrf_token(await console.open_client(), setup_url)
    await post_form(client, setup_url, name="Admin", password=PASSWORD)
    token = await console.run_in_transaction(add_token, "lms", [])
    rows = str([await console.list_rows(table) for table in (UserRow, SessionRow, ApiTokenRow)])
    assert "$argon2id$" in rows
    assert not any(secret in rows for secret in ("long enough", token, client.cookies["wenda"]))


async def test_failed_logins_are_rate_limited_for_each_ip_address(console, login_client):
    responses = await asyncio.gather(
        *(post_form(login_client, "/login", name="lin", password=str(guess)) for guess in range(8))
    )
    assert sorted(response.status_code for response in responses) == [422] * 5 + [429] * 3
    assert (await post_form(login_client, "/login", name="lin", password=PASSWORD)).status_code == 429
    other_client = await fetch_csrf_token(await console.open_client(headers={"X-Forwarded-For": "192.0.2.7"}))
    assert (await post_form(other_client, "/login", name="lin", password=PASSWORD)).status_code == 303


async def test_login_replaces_the_anonymous_cookie(login_client):
    anonymous_secret = login_client.cookies["wenda"]
    response = await post_form(login_client, "/login", name="lin", password=PASSWORD)
    assert "HttpOnly" in response.headers["set-cookie"]
    assert login_client.cookies["wenda"] != anonymous_secret
    assert (await login_client.get("/inbox")).status_code == 200


@pytest.mark.parametrize(("next_url", "expected"), [("/ignored?q=a", "/ignored?q=a"), ("//example.org", "/")])
async def test_login_redirects_only_within_the_site(login_client, next_url, expected):
    response = await post_form(login_client, "/login", name="lin", password=PASSWORD, next_url=next_url)
    assert response.headers["location"] == expected


async def test_reset_command_replaces_the_password_and_ends_sessions(console, settings, tmp_path):
    await console.start()
    old_client = await console.open_user_client("lin", "agent")
    (output,) = await asyncio.to_thread(
        run_wenda_json, tmp_path, "user", "reset", "LIN", data_dir=settings.data_dir
    )
    assert is_access_denied(await old_client.get("/inbox"))
    new_client = await fetch_csrf_token(await console.open_client())
    assert (await post_form(new_client, "/login", name="lin", password=output["password"])).status_code == 303
