"""Builds mail, sends it over SMTP, and records the mail that Wenda sends."""

import asyncio
import os
import socket
import ssl
from contextlib import asynccontextmanager, suppress
from email import message_from_bytes, policy
from email.message import EmailMessage
from email.utils import make_msgid
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import aiosmtplib
import trustme
from aiosmtpd.smtp import SMTP

from tests.support.services import wait_until

SUPPORT_ADDRESS = "support@example.com"
SAMPLES_DIRECTORY = Path(__file__).parents[1] / "mail" / "samples"
_PORT_OFFSETS = count(os.getpid() * 1009)  # Far from the offsets of other test processes.


def find_free_port():
    """Return an unused port below the ephemeral range, so that no outgoing connection can take it."""
    while True:
        port = 10_000 + next(_PORT_OFFSETS) % 15_000
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def build_mail(body="", *, sender="lin@example.org", subject="詢問", subtype="plain", **headers):
    """Return a message's bytes. `in_reply_to="<x>"` sets In-Reply-To, and `None` omits a header."""
    message = EmailMessage(policy.SMTP if sender.isascii() else policy.SMTPUTF8)
    default_headers = {
        "from": sender,
        "to": SUPPORT_ADDRESS,
        "subject": subject,
        "message_id": make_msgid(domain="example.org"),
    }
    for name, value in (default_headers | headers).items():
        if value is not None:
            message[name.replace("_", "-").title()] = value
    message.set_content(body, subtype=subtype)
    return bytes(message)


async def send_mail(port, content, sender="lin@example.org", recipient=SUPPORT_ADDRESS, **options):
    """Send `content` over SMTP, and return the id under which the server stored it."""
    options = {"start_tls": False, "local_hostname": "test"} | options
    async with aiosmtplib.SMTP(hostname="127.0.0.1", port=port, **options) as client:
        _, reply = await client.sendmail(sender, [recipient], content, mail_options=["SMTPUTF8"])
    return reply.split()[-1]


def get_body_text(message, subtype="plain"):
    return message.get_body([subtype]).get_content()


class Certificates:
    """PEM files of a private certificate authority, and of its certificate for 127.0.0.1."""

    def __init__(self, directory):
        authority = trustme.CA()
        self.authority_file, self.server_file = directory / "authority.pem", directory / "server.pem"
        authority.cert_pem.write_to_path(self.authority_file)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(self.server_file)

    def create_server_context(self):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(self.server_file)
        return context


class SmtpSink:
    """An SMTP server that records its messages. Each of `rcpt_errors` is the reply to one RCPT command."""

    def __init__(self):
        self.port = find_free_port()
        self.url = f"smtp://127.0.0.1:{self.port}"
        self.envelopes = []
        self.rcpt_errors = []
        self.errors_by_recipient = {}  # The reply to every RCPT command for an address.
        self.data_delays = {}  # By recipient: a function that is awaited before the reply to the final dot.
        self.max_sessions = None
        self.sessions = []

    @property
    def messages(self):
        return [message_from_bytes(envelope.content, policy=policy.default) for envelope in self.envelopes]

    async def wait_for_messages(self, message_count):
        """Wait until at least `message_count` messages have arrived, and return all of them."""
        await wait_until(lambda: len(self.envelopes) >= message_count)
        return self.messages

    @asynccontextmanager
    async def listen(self, implicit_tls=None, **options):
        def create_session():
            # aiosmtpd reads every attribute of its handler, and reading `messages` parses all of them.
            hooks = {name: getattr(self, name) for name in dir(self) if name.startswith(("handle_", "auth_"))}
            session = SMTP(SimpleNamespace(**hooks), hostname="relay", enable_SMTPUTF8=True, **options)
            self.sessions.append(session)
            return session

        server = await asyncio.get_running_loop().create_server(
            create_session, "127.0.0.1", self.port, ssl=implicit_tls
        )
        try:
            yield self
        finally:
            server.close()
            for session in self.sessions:
                if session.transport:
                    session.transport.close()

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if self.rcpt_errors:
            return self.rcpt_errors.pop(0)
        if address in self.errors_by_recipient:
            return self.errors_by_recipient[address]
        if (
            self.max_sessions
            and server not in [other for other in self.sessions if other.transport][: self.max_sessions]
        ):
            return "432 4.3.2 Concurrent connections limit exceeded"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.envelopes.append(envelope)
        if delay := self.data_delays.get(envelope.rcpt_tos[0]):
            await delay()
        return "250 OK"
