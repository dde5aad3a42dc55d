"""Runs the mail service inside a test, between an SMTP client and an SMTP sink."""

from contextlib import asynccontextmanager

from sqlmodel import select

from tests.support.services import start_services, wait_until
from tests.support.smtp import (
    SAMPLES_DIRECTORY,
    SUPPORT_ADDRESS,
    SmtpSink,
    build_mail,
    find_free_port,
    send_mail,
)
from wenda_mail.conversations.queries import load_conversation
from wenda_mail.faq.importer import import_faq
from wenda_mail.faq.reader import read_faq
from wenda_mail.inbound.batch_writer import MatchedMail, triage_and_store
from wenda_mail.matching.result import MatchReason, MatchResult
from wenda_mail.parsing.identifiers import generate_short_id
from wenda_mail.parsing.parser import parse_message
from wenda_mail.schema import MailRow
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.schema import OutboxRow

KNOWN_QUESTION = "請問運費怎麼算？"  # The sample FAQ answers it with the entry `shipping_fee`.
UNKNOWN_QUESTION = "想借你們的攝影棚拍畢業作品，該找誰談？"


class MailHarness:
    def __init__(self, settings, database):
        self.database = database
        self.relay = SmtpSink()
        self.port = find_free_port()
        self._settings = settings

    def build_settings(self, **overrides):
        defaults = {
            "address": SUPPORT_ADDRESS,
            "smtp_port": self.port,
            "relay_url": self.relay.url,
            "resend_seconds": 0.05,
        }
        return type(self._settings).model_validate(self._settings.model_dump() | defaults | overrides)

    async def import_sample_faq(self):
        await self.run_in_transaction(import_faq, read_faq(SAMPLES_DIRECTORY / "faq.csv"))

    @asynccontextmanager
    async def run_service(self, *other_services, **overrides):
        await self.import_sample_faq()
        async with start_services(self.build_settings(**overrides), "mail", *other_services):
            yield self

    async def send_mail(self, body, *, sender="lin@example.org", **headers):
        return await self.send_raw_mail(build_mail(body, sender=sender, **headers), sender)

    async def send_raw_mail(self, content, sender="lin@example.org"):
        """Send a mail by SMTP, and return its row once the service has triaged it."""
        mail_id = await send_mail(self.port, content, sender)
        return await wait_until(lambda: self.get_row(MailRow, mail_id))

    async def triage_batch(self, *contents, entry_ids=(), **overrides):
        """Triage mails that match `entry_ids` as one batch, without the service, and return their rows."""
        match_result = MatchResult(
            entry_ids, MatchReason.MATCHED if entry_ids else MatchReason.LOW_CONFIDENCE
        )
        mails = [
            MatchedMail(generate_short_id(), get_current_time(), parse_message(content), match_result)
            for content in contents
        ]
        await self.run_in_transaction(triage_and_store, self.build_settings(**overrides).policy, mails)
        return [await self.get_row(MailRow, mail.id) for mail in mails]

    async def get_row(self, table, key):
        async with self.database.read() as session:
            return await session.get(table, key)

    async def list_rows(self, table, *conditions):
        async with self.database.read() as session:
            return (await session.exec(select(table).where(*conditions))).all()

    async def is_idle(self):
        return not await self.list_rows(OutboxRow)

    async def load_conversation(self, mail):
        async with self.database.read() as session:
            return await load_conversation(session, mail.conversation_id)

    async def run_in_transaction(self, operation, *arguments, **options):
        async with self.database.write() as uow:
            return await operation(uow, *arguments, **options)


def build_bounce(recipient, message_id, status="5.1.1", action="failed"):
    """Return a delivery status notification (RFC 3464) about the message `message_id`."""
    return (
        "From: MAILER-DAEMON@example.org\r\n"
        "Content-Type: multipart/report; report-type=delivery-status; boundary=b\r\n\r\n"
        "--b\r\nContent-Type: message/delivery-status\r\n\r\nReporting-MTA: dns; example.org\r\n\r\n"
        f"Final-Recipient: rfc822; {recipient}\r\nAction: {action}\r\nStatus: {status}\r\n"
        "Diagnostic-Code: smtp; 550 gone\r\n\r\n"
        f"--b\r\nContent-Type: text/rfc822-headers\r\n\r\nMessage-ID: {message_id}\r\n\r\n--b--\r\n"
    ).encode()
