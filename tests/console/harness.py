"""Runs the console inside a test, and opens HTTP clients and browser pages for it."""

import re
import shutil
from contextlib import AsyncExitStack
from html import unescape

import httpx
import pytest
from argon2 import PasswordHasher
from playwright.async_api import async_playwright, expect

from tests.support.mail_harness import MailHarness
from tests.support.services import TIMEOUT_SECONDS, start_services
from tests.support.smtp import build_mail, find_free_port
from wenda.demo import sample_data
from wenda_console.auth.api_tokens import add_token
from wenda_console.auth.bank_access import set_bank_grants
from wenda_console.auth.credentials import compute_digest
from wenda_console.auth.sessions import create_session
from wenda_console.auth.users import add_user
from wenda_console.schema import Role

ITEMS_CSV = (
    "id,text,options,answer,concepts\nq/1,Is 1 < 2?,yes|no,A,order\nq2,求 \\(x^2\\) 的導數,x|2x,B,微分\n"
)
CHINESE_SCRIPTS = ("zh-Hant", "zh-Hans")

# The headless shell comes first: it is the same engine without windows, which cost more than the pages.
CHROMIUM_NAMES = ("chromium-headless-shell", "chromium", "chromium-browser")
CHROMIUM_ARGUMENTS = ["--disable-gpu", "--disable-software-rasterizer", "--renderer-process-limit=2"]
FAST_PASSWORD_HASH = PasswordHasher(time_cost=1, memory_cost=8, parallelism=1).hash("never typed")

on_each_shared_database = pytest.mark.parametrize("module_console", ["sqlite", "postgresql"], indirect=True)

expect.set_options(timeout=TIMEOUT_SECONDS * 1000)


class ConsoleHarness(MailHarness):
    def __init__(self, settings, database, exit_stack: AsyncExitStack):
        super().__init__(settings, database)
        self.console_port = find_free_port()
        self.url = f"http://127.0.0.1:{self.console_port}"
        self.browser_errors = []  # Script errors, and violations of the content security policy.
        self._exit_stack = exit_stack
        self._browser = None

    async def start(self, *other_services, samples=True, **overrides):
        if samples:
            await sample_data.load_samples(self.database)
        await self._exit_stack.enter_async_context(self.relay.listen())
        settings = self.build_settings(console_port=self.console_port, public_url=self.url, **overrides)
        await self._exit_stack.enter_async_context(start_services(settings, "console", *other_services))

    async def insert_unmatched_mail(self, body, **headers):
        """Triage a mail that matches no entry, without the mail service, and return its id."""
        (mail,) = await self.triage_batch(build_mail(body, **headers))
        return mail.id

    async def create_user_session(self, name, *roles, banks=()):
        """Add a user, and return the value of a session cookie for them."""
        async with self.database.write() as uow:
            user = await add_user(uow, name, FAST_PASSWORD_HASH, list(map(Role, roles)))
            await set_bank_grants(uow, user.principal, banks)
            return await create_session(uow, user.name, 1)

    async def open_client(self, **options):
        client = httpx.AsyncClient(
            base_url=self.url, timeout=TIMEOUT_SECONDS, trust_env=False, verify=False, **options
        )
        return await self._exit_stack.enter_async_context(client)

    async def open_user_client(self, name, *roles, banks=(), language="en"):
        secret = await self.create_user_session(name, *roles, banks=banks)
        client = await self.open_client(cookies={"wenda": secret}, headers={"Accept-Language": language})
        client.csrf = compute_digest(f"form {secret}")
        return client

    async def open_api_client(self, name="lms", banks=(sample_data.BANK_NAME,)):
        secret = await self.run_in_transaction(add_token, name, banks)
        return await self.open_client(headers={"Authorization": f"Bearer {secret}"})

    async def open_page(self, name=None, *roles, banks=(), **context_options):
        """Return a browser page that accepts all dialogs. With `name`, a new user is logged in."""
        self._browser = self._browser or await self._launch_browser()
        context = await self._browser.new_context(base_url=self.url, **{"locale": "en"} | context_options)
        context.set_default_timeout(TIMEOUT_SECONDS * 1000)
        if name:
            secret = await self.create_user_session(name, *roles, banks=banks)
            await context.add_cookies([{"name": "wenda", "value": secret, "url": self.url}])
        page = await context.new_page()
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("pageerror", lambda error: self.browser_errors.append(error))
        page.on("console", self._record_policy_violation)
        return page

    async def _launch_browser(self):
        executable = next(filter(None, map(shutil.which, CHROMIUM_NAMES)), None)
        if not executable:
            pytest.skip("install Chromium")
        playwright = await self._exit_stack.enter_async_context(async_playwright())
        browser = await playwright.chromium.launch(executable_path=executable, args=CHROMIUM_ARGUMENTS)
        self._exit_stack.push_async_callback(browser.close)
        return browser

    def _record_policy_violation(self, message):
        if "Content Security" in message.text:
            self.browser_errors.append(message.text)


async def post_form(client, url, files=None, **fields):
    return await client.post(url, data={"csrf": client.csrf, **fields}, files=files)


async def fetch_hidden_field(client, url, name):
    return re.search(rf'name="{name}" value="(\w+)"', (await client.get(url)).text)[1]


async def fetch_csrf_token(client, url="/login"):
    """Store the CSRF token of the form at `url` on `client`, and return `client`."""
    client.csrf = await fetch_hidden_field(client, url, "csrf")
    return client


def is_access_denied(response):
    location = response.headers.get("location", "")
    is_login_redirect = location.startswith("/login") and response.url.path != "/logout"
    return is_login_redirect or response.status_code in (401, 403) or "No bank of that name" in response.text


def extract_text(html):
    return unescape(re.sub(r"<[^>]*>", " ", html))


def extract_error_message(response):
    """Return the message of an error page."""
    return unescape(re.search(r'<p class="plain-text">(.*?)</p>', response.text, re.DOTALL)[1])


def find_english_words(text, allowed=()):
    """Return the Latin words and command-line options in `text`, apart from the `allowed` strings."""
    for allowed_text in allowed:
        text = text.replace(allowed_text, "")
    return re.findall(r"--\w+|[A-Za-z]{2,}", text)


def get_button(parent, name):
    return parent.get_by_role("button", name=name, exact=True)


def get_link(parent, name):
    return parent.get_by_role("link", name=name, exact=True)


def build_upload(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


async def download_file(page, locator):
    """Click `locator`, and return the content of the download that it starts."""
    async with page.expect_download() as download:
        await locator.click()
    return (await (await download.value).path()).read_bytes()
