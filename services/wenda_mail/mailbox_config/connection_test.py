"""Tests a mailbox by an IMAP login and a test mail, and activates a new connection that passes."""

import asyncio
import imaplib
import socket
import ssl
from collections.abc import Awaitable
from contextlib import closing
from email.message import EmailMessage
from email.utils import format_datetime, make_msgid
from types import UnionType

from aiosmtplib import (
    SMTPAuthenticationError,
    SMTPException,
    SMTPRecipientsRefused,
    SMTPResponseException,
    SMTPServerDisconnected,
)
from imap_tools import MailboxLoginError, MailboxStarttlsError

from wenda_mail.events import CONNECTION_TEST_QUEUE, ConnectionTestCompleted, ConnectionTestRequested
from wenda_mail.mailbox_config.repository import (
    MailboxConnection,
    UndecryptableConnection,
    activate_connection,
    delete_connection,
    describe_missing_key,
    is_key_missing,
    load_connection,
    load_effective_settings,
)
from wenda_mail.server_url import ServerAccount
from wenda_mail.settings import MailSettings
from wenda_mail.transport.imap_client import ImapClient
from wenda_mail.transport.oauth import AccessTokenProvider
from wenda_mail.transport.smtp_client import SmtpConnectionPool
from wenda_mail.transport.smtp_errors import format_server_error
from wenda_runtime.bus.handlers import Handler, HandlerResult
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.database import Database
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import InvalidInputError, LocalizedError
from wenda_runtime.events import Event
from wenda_runtime.i18n import LocalizedText

STEP_TIMEOUT_SECONDS = 20
SMTP_AUTHENTICATION_REQUIRED = 530  # RFC 4954, section 6.
_NO_STARTTLS_ERRORS = ("SMTP STARTTLS extension not supported", "TLS not supported")  # aiosmtplib, imaplib.
TEST_SUBJECT = "Wenda 測試信 / test mail"
TEST_BODY = "Wenda 可以用這個信箱寄信。\nWenda 可以用这个邮箱发信。\nWenda can send mail from this mailbox.\n"

type ConnectionTestResult = tuple[MailboxConnection | None, ConnectionTestCompleted]


class ConnectionTestHandler(Handler[ConnectionTestRequested, ConnectionTestResult]):
    queue = CONNECTION_TEST_QUEUE

    def __init__(self, settings: MailSettings, database: Database) -> None:
        self._settings = settings
        self._database = database

    async def prepare(self, event: Event[ConnectionTestRequested]) -> ConnectionTestResult:
        async with self._database.read() as session:
            new_connection = await load_connection(session, event.correlation_id)
            if isinstance(new_connection, UndecryptableConnection):  # The console has another key.
                return None, _build_imap_failure(describe_missing_key(session))
            if not new_connection and await is_key_missing(session):
                return None, _build_imap_failure(describe_missing_key(session))
            settings = (
                new_connection.apply_to(self._settings)
                if new_connection
                else await load_effective_settings(session, self._settings)
            )
        token_provider = AccessTokenProvider(settings, self._database)
        if error := await _run_step(_open_imap_folder(settings, token_provider), settings.mailbox):
            return new_connection, _build_imap_failure(error)
        error = await _run_step(_send_test_mail(settings, token_provider, event.data.send_to), settings.relay)
        return new_connection, ConnectionTestCompleted(smtp_error=str(error or ""), smtp_message=error)

    async def apply(
        self, uow: UnitOfWork, event: Event[ConnectionTestRequested], prepared: ConnectionTestResult
    ) -> HandlerResult:
        new_connection, response = prepared
        has_passed = not (response.imap_error or response.smtp_error)
        if new_connection and has_passed:
            await activate_connection(uow, self._settings, new_connection)
        await delete_connection(uow, event.correlation_id)
        uow.publish_response(event, response)
        return HandlerResult("works" if has_passed else "fails")

    async def record_parked_event(
        self, uow: UnitOfWork, event: Event[ConnectionTestRequested], error: str
    ) -> None:
        await delete_connection(uow, event.correlation_id)


def _build_imap_failure(message: LocalizedText) -> ConnectionTestCompleted:
    return ConnectionTestCompleted(imap_error=str(message), imap_message=message)


async def _run_step(step: Awaitable[None], account: ServerAccount | None) -> LocalizedText | None:
    """Await `step`, which uses `account`, with a timeout. Return its error message, or `None` on success."""
    try:
        await asyncio.wait_for(step, STEP_TIMEOUT_SECONDS)
    except LocalizedError as error:
        return error.message
    except Exception as error:
        if not account:
            raise
        return _describe_server_error(error, account)
    return None


def _describe_server_error(error: Exception, account: ServerAccount) -> LocalizedText:
    """Classify `error`, so that the console can name the field to check instead of quoting a library."""
    if isinstance(error, SMTPRecipientsRefused):
        error = error.recipients[0]
    cause = format_server_error(error)
    if isinstance(error, SMTPAuthenticationError | MailboxLoginError | UnicodeEncodeError):
        return _describe_login_error(cause, account)
    if isinstance(error, SMTPResponseException) and error.code == SMTP_AUTHENTICATION_REQUIRED:
        return LocalizedText("mailbox.login_required", cause=cause)
    # aiosmtplib raises its base class if the server lacks an extension or a login mechanism.
    if type(error) is SMTPException and "auth" in cause.lower():
        return LocalizedText("mailbox.login_unsupported", cause=cause)
    if isinstance(error, MailboxStarttlsError) or cause.startswith(_NO_STARTTLS_ERRORS):
        return LocalizedText("mailbox.tls_unsupported", host=account.host, port=account.port)
    return _describe_connection_error(error, cause, account.host, account.port)


def _describe_connection_error(error: Exception, cause: str, host: str, port: int) -> LocalizedText:
    if _has_cause(error, socket.gaierror):
        return LocalizedText("mailbox.host_not_found", host=host)
    if _has_cause(error, ssl.SSLCertVerificationError):
        return LocalizedText("mailbox.tls_failed", cause=cause)
    if _has_cause(error, TimeoutError):
        return LocalizedText("mailbox.connection_timeout", seconds=STEP_TIMEOUT_SECONDS, host=host, port=port)
    is_malformed_reply = isinstance(error, SMTPResponseException) and error.code < 0
    if is_malformed_reply or _has_cause(error, ssl.SSLError | imaplib.IMAP4.abort | SMTPServerDisconnected):
        return LocalizedText("mailbox.wrong_protocol", host=host, port=port)
    if isinstance(error, OSError):
        return LocalizedText("mailbox.connection_failed", cause=cause, port=port)
    return LocalizedText("mailbox.request_refused", cause=cause)


def _describe_login_error(cause: str, account: ServerAccount) -> LocalizedText:
    if "SmtpClientAuthentication is disabled" in cause:  # Microsoft 365's default.
        return LocalizedText("mailbox.smtp_login_disabled")
    if account.uses_oauth:
        return LocalizedText("mailbox.oauth_login_refused", user=account.user)
    return LocalizedText("mailbox.login_refused", cause=cause)


def _has_cause(error: BaseException | None, error_type: type | UnionType) -> bool:
    """Return whether `error`, or an exception from which it was raised, is an `error_type`."""
    return error is not None and (isinstance(error, error_type) or _has_cause(error.__cause__, error_type))


async def _open_imap_folder(settings: MailSettings, token_provider: AccessTokenProvider) -> None:
    if settings.mailbox:
        client = ImapClient(settings.mailbox, settings, token_provider)
        await client.fetch_uid_validity()
        await client.close()


async def _send_test_mail(
    settings: MailSettings, token_provider: AccessTokenProvider, recipient: str
) -> None:
    if not settings.relay:
        raise InvalidInputError("mailbox.no_relay")
    message = EmailMessage()
    message["From"] = settings.address
    message["To"] = recipient
    message["Subject"] = TEST_SUBJECT
    message["Date"] = format_datetime(get_current_time())
    message["Message-ID"] = make_msgid(domain="wenda.invalid")
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(TEST_BODY, cte="base64")
    with closing(await SmtpConnectionPool(settings.relay, settings, token_provider).connect()) as connection:
        await connection.send_message(message)
