"""The SMTP and LMTP server. It accepts mail only for the support addresses, so it is not an open relay."""

import asyncio
import socket
import ssl
from functools import partial

from aiosmtpd.smtp import SMTP, Envelope, Session

from wenda_mail.inbound.smtp_session import LmtpSession, SmtpRejectionError, SmtpSession
from wenda_mail.inbound.spool import RawMessage, SpoolWriter
from wenda_mail.parsing import mime
from wenda_mail.parsing.errors import MessageLimitError
from wenda_mail.parsing.text import to_single_line
from wenda_mail.settings import MailSettings
from wenda_runtime.errors import InvalidInputError, format_error
from wenda_runtime.logs import log

MAX_RECIPIENTS = 100  # RFC 5321, section 4.5.3.1.8
MAX_BUFFERED_MESSAGES = 8  # The memory limit over all sessions, in messages of the maximum size.
SMALL_MESSAGE_BYTES = 2**18  # Messages up to this size are exempt from that limit.


class SmtpServer:
    def __init__(self, settings: MailSettings, spool_writer: SpoolWriter) -> None:
        self._settings = settings
        self._policy = settings.policy
        self._spool_writer = spool_writer
        self._sessions: set[SmtpSession] = set()
        self._servers: list[asyncio.Server] = []

    async def start_listening(self) -> None:
        """Bind the SMTP port, and the LMTP port if one is configured."""
        settings = self._settings
        session_options = {
            "hostname": socket.gethostname(),
            "data_size_limit": settings.max_mail_bytes,
            "tls_context": _build_tls_context(settings),
        }
        for protocol, session_class, port in (
            ("SMTP", SmtpSession, settings.smtp_port),
            ("LMTP", LmtpSession, settings.lmtp_port),
        ):
            if port is None:
                continue
            create_session = partial(session_class, self, **session_options)
            try:
                server = await asyncio.get_running_loop().create_server(
                    create_session, settings.smtp_host, port, backlog=settings.max_connections
                )
            except OSError as error:
                raise InvalidInputError(
                    "mailbox.cannot_listen", setting=f"WENDA_{protocol}_PORT", cause=error.strerror
                ) from error
            self._servers.append(server)
            log.info(
                "listening",
                service="mail",
                protocol=protocol,
                host=settings.smtp_host,
                port=server.sockets[0].getsockname()[1],
                address=settings.address,
            )

    async def serve_until_stopped(self, stop: asyncio.Event) -> None:
        """Close all sessions once `stop` is set. A message that is being stored gets its 250 reply first."""
        await stop.wait()
        for server in self._servers:
            server.close()
        while self._sessions:
            for session in [session for session in self._sessions if not session.is_delivering]:
                self._sessions.remove(session)
                session.close_for_shutdown()
            await asyncio.sleep(0.01)

    def register_session(self, session: SmtpSession) -> bool:
        """Return whether `session` is within the connection limit. STARTTLS registers a session again."""
        if len(self._sessions) < self._settings.max_connections:
            self._sessions.add(session)
        return session in self._sessions

    def unregister_session(self, session: SmtpSession) -> None:
        self._sessions.discard(session)

    def validate_size(self, size: int) -> None:
        """Raise `SmtpRejectionError` if a message of `size` bytes exceeds the size or memory limit."""
        max_size = self._settings.max_mail_bytes
        if size > max_size:
            raise SmtpRejectionError(f"552 5.3.4 Mail larger than {self._settings.max_mail_mib} MiB")
        if (
            size > SMALL_MESSAGE_BYTES
            and sum(session.buffered_bytes for session in self._sessions) > MAX_BUFFERED_MESSAGES * max_size
        ):
            raise SmtpRejectionError("452 4.3.1 Too many large mails at once; try again later")

    async def deliver_message(self, sender: str, content: bytes) -> str:
        """Store a message, and return the SMTP reply."""
        message = RawMessage(content, "" if sender == "<>" else to_single_line(sender).lower())
        try:
            if not mime.can_skip_limit_validation(content):
                await asyncio.to_thread(mime.validate_limits, content)
            await self._spool_writer.store_message(message)
        except MessageLimitError as error:
            log.info("smtp", service="mail", outcome="refused", reason=str(error))
            return f"554 5.6.0 Mail refused: {error}"
        except Exception as error:
            log.error("smtp", service="mail", outcome="deferred", error=format_error(error))
            return "451 4.3.0 Cannot store mail now; try again later"
        return f"250 2.0.0 Stored as {message.id}"

    async def handle_RCPT(  # noqa: N802 (aiosmtpd's name)
        self, server: SMTP, session: Session, envelope: Envelope, address: str, options: list[str]
    ) -> str:
        if not self._policy.is_own_address(address.lower()):
            log.info("smtp", service="mail", outcome="refused", reason="unknown recipient")
            return "550 5.1.1 No such recipient here"
        if len(envelope.rcpt_tos) >= MAX_RECIPIENTS:
            return "452 4.5.3 Too many recipients"
        envelope.rcpt_tos.append(address)
        return "250 2.1.5 OK"

    async def handle_exception(self, error: Exception) -> str:
        """Return a temporary error. aiosmtpd's default is a permanent 500 that quotes the exception."""
        log.warning("smtp", service="mail", outcome="deferred", error=format_error(error))
        return "451 4.3.0 Try again later"


def _build_tls_context(settings: MailSettings) -> ssl.SSLContext | None:
    if not settings.tls_certificate:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.tls_certificate, settings.tls_key)
    except ssl.SSLError as error:
        raise InvalidInputError("mailbox.invalid_certificate", cause=str(error)) from error
    return context
