"""A pool of authenticated connections to the SMTP relay, with a circuit breaker for account errors."""

import asyncio
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from aiosmtplib import SMTP, SMTPException, SMTPResponse, SMTPSenderRefused, SMTPServerDisconnected

from wenda_mail.server_url import ServerAccount
from wenda_mail.settings import MailSettings
from wenda_mail.transport.oauth import AccessTokenProvider, TokenRefreshError
from wenda_mail.transport.smtp_errors import (
    DeliveryStatus,
    classify_smtp_error,
    format_server_error,
    is_connection_limit_error,
    redact_addresses,
)
from wenda_runtime.clock import get_time_after
from wenda_runtime.logs import log

TIMEOUT_SECONDS = 60
# A relay may scan a message before it answers. Giving up sooner sends it twice (RFC 5321, 4.5.3.2.6).
DATA_TIMEOUT_SECONDS = 600
MICROSOFT_DOMAINS = (".office365.com", ".office365.us", ".outlook.com", ".outlook.cn")
MICROSOFT_MAX_CONNECTIONS = 3
CONNECTION_LIMIT_SECONDS = 600  # How long the pool stays smaller after the relay refuses a connection.
# The backoff delay doubles between these multiples of `resend_seconds`: by default from 1 s to 10 minutes.
MIN_BACKOFF_FACTOR = 1 / 60
MAX_BACKOFF_FACTOR = 10


@dataclass(frozen=True)
class DeliveryResult:
    status: DeliveryStatus
    error: str = ""
    paused_until: datetime | None = None


class _RelayConnection(SMTP):
    async def data(self, message: str | bytes, /, *, timeout: object = None) -> SMTPResponse:
        try:
            return await super().data(message, timeout=DATA_TIMEOUT_SECONDS)
        except (
            SMTPServerDisconnected
        ) as error:  # The relay may have the message, so it is not resent at once.
            raise SMTPException(error.message) from error


class _RetryOnOtherConnectionError(Exception):
    """The connection was unusable, and nothing was sent on it."""


class SmtpConnectionPool:
    def __init__(
        self, account: ServerAccount, settings: MailSettings, token_provider: AccessTokenProvider
    ) -> None:
        self._account = account
        self._settings = settings
        self._token_provider = token_provider
        self._tls_context = ssl.create_default_context(cafile=settings.ca_file)
        self._max_connections = settings.relay_connections
        if account.host.endswith(MICROSOFT_DOMAINS):
            self._max_connections = min(self._max_connections, MICROSOFT_MAX_CONNECTIONS)
        self._semaphore = asyncio.Semaphore(self._max_connections)
        self._login_lock = asyncio.Lock()  # Providers lock an account after a few failed logins.
        self._idle_connections: list[SMTP] = []
        self._pause_error = ""
        self._resume_time = 0.0  # On the monotonic clock, so that setting the clock back extends no pause.
        self._backoff_factor = MIN_BACKOFF_FACTOR

    async def send_message(
        self,
        recipient: str,
        content: bytes,
        *,
        is_retry: bool = False,
        on_start: Callable[[], object] = lambda: None,
    ) -> DeliveryResult:
        """Send `content` to `recipient`. While sending is paused, return that result without connecting.

        `on_start` is called once a connection is available. The refusal of a retry never pauses sending:
        an error that only looks like the account's must not block other messages again and again.
        """
        while True:
            await self._semaphore.acquire()
            on_start()
            is_over_limit = False
            try:
                result = await self._send_on_any_connection(recipient, content)
                is_over_limit = self._max_connections > 1 and is_connection_limit_error(result.error)
            finally:
                if not is_over_limit:
                    self._semaphore.release()
            if not is_over_limit:
                break
            self._max_connections -= 1
            asyncio.get_running_loop().call_later(CONNECTION_LIMIT_SECONDS, self._restore_connection_slot)
        if result.status is DeliveryStatus.SENT:
            self._backoff_factor = MIN_BACKOFF_FACTOR
        elif result.status is DeliveryStatus.ACCOUNT_ERROR and not is_retry:
            self._pause_sending(result.error)
        return result

    async def close(self) -> None:
        while self._idle_connections:
            with suppress(SMTPException, OSError):
                await self._idle_connections.pop().quit(timeout=2)

    async def connect(self) -> SMTP:
        """Return a new authenticated connection, which the caller owns."""
        account = self._account
        connection = _RelayConnection(
            hostname=account.host,
            port=account.port,
            use_tls=account.implicit_tls,
            start_tls=account.start_tls,
            tls_context=self._tls_context,
            timeout=TIMEOUT_SECONDS,
            username=account.user or None,
            password=account.password or None,
            oauth_token_generator=self._token_provider.get_token if account.uses_oauth else None,
        )
        await connection.connect()
        return connection

    @property
    def _is_paused(self) -> bool:
        return time.monotonic() < self._resume_time

    @property
    def _paused_result(self) -> DeliveryResult:
        paused_until = get_time_after(self._resume_time - time.monotonic())
        return DeliveryResult(DeliveryStatus.PAUSED, self._pause_error, paused_until)

    def _restore_connection_slot(self) -> None:
        self._max_connections += 1
        self._semaphore.release()

    async def _send_on_any_connection(self, recipient: str, content: bytes) -> DeliveryResult:
        while self._idle_connections and not self._is_paused:
            with suppress(_RetryOnOtherConnectionError):
                return await self._send_on_connection(
                    self._idle_connections.pop(), recipient, content, is_reused=True
                )
        async with self._login_lock:
            if self._is_paused:
                return self._paused_result
            try:
                connection = await self.connect()
            except (SMTPException, OSError, TokenRefreshError) as error:
                error_text = format_server_error(error)
                if self._max_connections > 1 and is_connection_limit_error(error_text):
                    return DeliveryResult(DeliveryStatus.DEFERRED, error_text)
                self._token_provider.invalidate_token()
                return self._pause_sending(error_text)
        return await self._send_on_connection(connection, recipient, content, is_reused=False)

    async def _send_on_connection(
        self, connection: SMTP, recipient: str, content: bytes, *, is_reused: bool
    ) -> DeliveryResult:
        sender = self._settings.address
        options = [] if (sender + recipient).isascii() else ["SMTPUTF8"]
        try:
            await connection.sendmail(sender, [recipient], content, mail_options=options)
        except (SMTPException, OSError, ValueError) as error:
            connection.close()
            # A relay ends an idle or long session by closing it, or by a 4xx reply to the next command.
            has_expired = isinstance(error, SMTPServerDisconnected) or (
                isinstance(error, SMTPSenderRefused) and error.code < 500
            )
            if is_reused and has_expired:
                raise _RetryOnOtherConnectionError from error
            return DeliveryResult(*classify_smtp_error(error))
        self._idle_connections.append(connection)
        return DeliveryResult(DeliveryStatus.SENT)

    def _pause_sending(self, error_text: str) -> DeliveryResult:
        if not self._is_paused:
            delay_seconds = self._backoff_factor * self._settings.resend_seconds
            self._backoff_factor = min(2 * self._backoff_factor, MAX_BACKOFF_FACTOR)
            self._pause_error, self._resume_time = error_text, time.monotonic() + delay_seconds
            log.error(
                "sending paused",
                service="mail",
                error=redact_addresses(error_text),
                retry_in=round(delay_seconds, 2),
            )
        return self._paused_result
