"""`wenda doctor`'s checks: each dependency is tried, and each failure comes with a remedy."""

import os
import ssl
from collections.abc import AsyncIterator, Awaitable
from contextlib import AsyncExitStack
from dataclasses import dataclass

import aio_pika
from aiosmtplib import SMTPAuthenticationError
from dotenv import dotenv_values
from imap_tools import MailboxLoginError

from wenda.database import open_database
from wenda.settings import ENV_FILE, ENV_FILE_ENCODING, ENV_PREFIX, Settings, get_variable_name, load_settings
from wenda.topology import TOPOLOGY
from wenda_mail import api as mail
from wenda_runtime.bus.amqp.topology import AmqpTopology
from wenda_runtime.db.clock_recovery import has_postdated_rows
from wenda_runtime.db.database import Database
from wenda_runtime.errors import InvalidInputError, format_error
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.text import suggest_name

BROKER_TIMEOUT_SECONDS = 10

# The first matching type applies, so a subclass comes before its base.
_REMEDIES: dict[type[BaseException], LocalizedText] = {
    ssl.SSLCertVerificationError: LocalizedText("cli.remedy_certificate"),
    ssl.SSLError: LocalizedText("cli.remedy_tls"),
    SMTPAuthenticationError: LocalizedText("cli.remedy_login"),
    MailboxLoginError: LocalizedText("cli.remedy_login"),
    mail.TokenRefreshError: LocalizedText("cli.remedy_oauth"),
}


@dataclass(frozen=True)
class CheckResult:
    name: str
    has_passed: bool
    detail: LocalizedText | str
    remedy: LocalizedText | str = ""

    def to_json(self) -> dict[str, object]:
        """Return the result in English, with the keys that `--json` output has."""
        return {
            "check": self.name,
            "is_well": self.has_passed,
            "found": str(self.detail),
            "remedy": str(self.remedy),
        }


async def run_diagnostics() -> AsyncIterator[CheckResult]:
    """Yield the result of each check. A failure of the settings or of the database ends the sequence."""
    try:
        settings = load_settings()
    except InvalidInputError as error:
        yield CheckResult("settings", False, error.message, LocalizedText("cli.remedy_settings"))
        return
    yield _check_variable_names()
    yield await _run_check("broker", _check_broker(settings), LocalizedText("cli.remedy_broker"))
    async with AsyncExitStack() as stack:
        try:
            database = await stack.enter_async_context(open_database(settings))
        except Exception as error:
            yield CheckResult("database", False, format_error(error), LocalizedText("cli.remedy_database"))
            return
        yield CheckResult("database", True, settings.describe_database())
        async with database.read() as session:
            is_clock_set_back = await has_postdated_rows(session)
        if is_clock_set_back:
            detail = LocalizedText("operations.clock_set_back")
            yield CheckResult("clock", False, detail, LocalizedText("operations.remedy_clock"))
        async for result in _run_mail_checks(settings, database):
            yield result


async def _run_mail_checks(settings: Settings, database: Database) -> AsyncIterator[CheckResult]:
    async with database.read() as session:
        address = (await mail.load_effective_settings(session, settings)).address
        key_problem = await mail.find_missing_key_problem(session)
    if key_problem:
        yield CheckResult("secret key", False, key_problem)
        return
    if address == mail.PLACEHOLDER_ADDRESS:
        yield CheckResult("mail", True, LocalizedText("cli.check_mail_unused"))
        return
    yield await _run_check("FAQ", _check_faq(database), LocalizedText("cli.remedy_faq"))
    if settings.matching.semantic_model:
        yield await _run_check("sentence model", _check_model(settings), LocalizedText("cli.remedy_model"))
    yield await _run_check("relay", _check_relay(settings, database), LocalizedText("cli.remedy_relay"))
    yield await _run_check("mailbox", _check_mailbox(settings, database), LocalizedText("cli.remedy_mailbox"))


async def _run_check(
    name: str, check: Awaitable[LocalizedText], default_remedy: LocalizedText
) -> CheckResult:
    try:
        return CheckResult(name, True, await check)
    except Exception as error:
        remedies = (
            remedy
            for error_type, remedy in _REMEDIES.items()
            if isinstance(error, error_type) or isinstance(error.__cause__, error_type)
        )
        detail = error.message if isinstance(error, InvalidInputError) else format_error(error)
        return CheckResult(name, False, detail, next(remedies, default_remedy))


def _check_variable_names() -> CheckResult:
    known_names = [get_variable_name(name) for name in Settings.model_fields]
    names = {name.upper() for name in (*os.environ, *dotenv_values(ENV_FILE, encoding=ENV_FILE_ENCODING))}
    unknown_names = sorted(
        name for name in names.difference(known_names) if name.startswith(ENV_PREFIX) and "_TEST_" not in name
    )
    if not unknown_names:
        return CheckResult("settings", True, LocalizedText("cli.check_settings_valid"))
    suggestions = [suggestion for name in unknown_names if (suggestion := suggest_name(name, known_names))]
    remedy = (
        LocalizedText("cli.remedy_variable_names", names=suggestions)
        if suggestions
        else LocalizedText("cli.remedy_settings")
    )
    return CheckResult(
        "settings", False, LocalizedText("cli.check_unknown_variables", names=unknown_names), remedy
    )


async def _check_broker(settings: Settings) -> LocalizedText:
    if not settings.amqp_url:
        return LocalizedText("cli.check_no_broker")
    url = settings.amqp_url.get_secret_value()
    async with await aio_pika.connect(url, timeout=BROKER_TIMEOUT_SECONDS) as connection:
        await AmqpTopology(settings.amqp_namespace, TOPOLOGY).declare(await connection.channel())
    return LocalizedText("cli.check_broker_connected")


async def _check_faq(database: Database) -> LocalizedText:
    async with database.read() as session:
        entries = await mail.load_entries(session)
    if not entries:
        raise InvalidInputError("cli.check_faq_empty")
    return LocalizedText("cli.check_faq_size", count=len(entries))


async def _check_model(settings: Settings) -> LocalizedText:
    mail.validate_embedding_model(settings.matching)
    return LocalizedText("cli.check_model_loaded")


async def _check_relay(settings: Settings, database: Database) -> LocalizedText:
    if host := await mail.check_relay(database, settings):
        return LocalizedText("cli.check_relay_connected", host=host)
    raise InvalidInputError("cli.check_no_relay")


async def _check_mailbox(settings: Settings, database: Database) -> LocalizedText:
    if name := await mail.check_mailbox(database, settings):
        return LocalizedText("cli.check_mailbox_opened", name=name)
    return LocalizedText("cli.check_no_mailbox", host=settings.smtp_host, port=settings.smtp_port)
