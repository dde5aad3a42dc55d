"""One SMTP or LMTP connection: aiosmtpd's protocol, with a DATA command that accepts any line length.

`_reader`, `_reset_timeout` and `_getaddr` are private to aiosmtpd and have no public equivalent, so
pyproject.toml caps its version.
"""

import asyncio
import re
from typing import Any, Protocol, cast

from aiosmtpd.lmtp import LMTP
from aiosmtpd.smtp import SMTP, Envelope, syntax

_END_OF_DATA = b"\r\n.\r\n"
_SIMPLE_PATH = re.compile(r"<([\w+-]+(?:\.[\w+-]+)*@[\w-]+(?:\.[\w-]+)*)> *((?:[A-Za-z].*)?)", re.ASCII)


class SmtpRejectionError(Exception):
    """The server rejects a message. The exception's text is the SMTP reply."""


class SessionServer(Protocol):
    """The server that enforces the limits across sessions and stores their messages."""

    def register_session(self, session: SmtpSession) -> bool: ...
    def unregister_session(self, session: SmtpSession) -> None: ...
    def validate_size(self, size: int) -> None: ...
    async def deliver_message(self, sender: str, content: bytes) -> str: ...


class SmtpSession(SMTP):
    line_length_limit = 2**18  # Only the size of the read buffer: DATA accepts longer lines.

    def __init__(self, server: SessionServer, **options: Any) -> None:
        super().__init__(server, enable_SMTPUTF8=True, ident="ESMTP Wenda", **options)
        self._server = server
        self._is_registered = False
        self.buffered_bytes = 0
        self.is_delivering = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._is_registered = self._server.register_session(self)
        if self._is_registered:
            super().connection_made(transport)
        else:
            _close_with_421(transport, "Too many connections")

    def connection_lost(self, error: Exception | None) -> None:
        self._server.unregister_session(self)
        if self._is_registered:
            super().connection_lost(error)

    def close_for_shutdown(self) -> None:
        if self.transport and not self.transport.is_closing():
            _close_with_421(self.transport, "Shutting down")

    @syntax("DATA")
    async def smtp_DATA(self, arg: str) -> None:  # noqa: N802 (aiosmtpd's name)
        assert self.envelope
        if not self.envelope.rcpt_tos:
            await self.push("503 5.5.1 Need RCPT first")
            return
        await self.push("354 End data with <CR><LF>.<CR><LF>")
        try:
            content = await self._read_data()
            self.is_delivering = True
            reply = await self._server.deliver_message(self.envelope.mail_from or "", content)
        except SmtpRejectionError as error:
            reply = str(error)
        finally:
            self.buffered_bytes, self.is_delivering = 0, False
        reply_count = len(self.envelope.rcpt_tos) if isinstance(self, LMTP) else 1  # RFC 2033, section 4.2
        self.envelope = Envelope()
        await self.push("\r\n".join([reply] * reply_count))

    def _getaddr(self, arg: str) -> tuple[str | None, str | None]:
        """Parse a simple address directly. aiosmtpd's parser takes longer than the rest of a session."""
        match = _SIMPLE_PATH.fullmatch(arg)
        return (match[1], match[2]) if match else super()._getaddr(arg)

    async def _read_data(self) -> bytes:
        """Read the message in blocks. aiosmtpd keeps an object per line, and limits lines to 1,001 bytes."""
        data, rejection = bytearray(b"\r\n"), None
        while not data.endswith(_END_OF_DATA):
            try:
                data += await self._reader.readuntil(b".\r\n")
            except asyncio.LimitOverrunError as overrun:
                data += await self._reader.readexactly(overrun.consumed)
                self._reset_timeout()  # A slow transfer of a large message must not time out as idle.
            self.buffered_bytes = len(data) - len(_END_OF_DATA)
            try:
                self._server.validate_size(self.buffered_bytes)
            except SmtpRejectionError as error:
                rejection = rejection or error
            if rejection:  # SMTP allows a reply only after the end of the data, so the rest is discarded.
                del data[: -len(_END_OF_DATA)]
        if rejection:
            raise rejection
        del data[-3:]
        return bytes(memoryview(data.replace(b"\r\n.", b"\r\n"))[2:])  # Dot-stuffing: RFC 5321, section 4.5.2


class LmtpSession(SmtpSession, LMTP):
    pass


def _close_with_421(transport: asyncio.BaseTransport, reason: str) -> None:
    cast(asyncio.WriteTransport, transport).write(f"421 4.3.2 {reason}; try again later\r\n".encode())
    transport.close()
