import asyncio
import smtplib
import ssl
from contextlib import asynccontextmanager

import aiosmtplib
import pytest
from sqlalchemy import text

from tests.support.markers import on_sqlite_only
from tests.support.services import run_in_background
from tests.support.smtp import SUPPORT_ADDRESS, Certificates, build_mail, find_free_port, send_mail
from wenda_mail.inbound.smtp_server import SmtpServer
from wenda_mail.inbound.spool import SpoolWriter
from wenda_mail.schema import RawMessageRow

pytestmark = on_sqlite_only


@asynccontextmanager
async def run_smtp_server(mail_harness, **overrides):
    server = SmtpServer(mail_harness.build_settings(**overrides), SpoolWriter(mail_harness.database))

    async def serve_smtp(stop, ready):
        await server.start_listening()
        ready.set()
        await server.serve_until_stopped(stop)

    async with run_in_background(serve_smtp):
        yield


async def get_smtp_error(port, content, **options):
    with pytest.raises(aiosmtplib.SMTPException) as exception_info:
        await send_mail(port, content, **options)
    error = getattr(exception_info.value, "recipients", [exception_info.value])[0]
    return error.code, error.message


@pytest.mark.parametrize(
    "content",
    [
        b"\r\n",
        b".\r\n..\r\n.a\r\nb.\r\n",
        b"Subject: long\r\n\r\n" + b"x" * 3_000_000 + b"\r\n",
        "問\0\r\n".encode("big5"),
    ],
    ids=["blank", "dots", "long line", "8-bit"],
)
async def test_mail_is_stored_byte_for_byte_before_it_is_accepted(mail_harness, content):
    async with run_smtp_server(mail_harness):
        mail_id = await send_mail(mail_harness.port, content)
        assert (await mail_harness.get_row(RawMessageRow, mail_id)).content == content


async def test_only_the_support_address_and_its_aliases_are_accepted(mail_harness):
    async with run_smtp_server(mail_harness, aliases=["help@example.com"]):
        for recipient in ("Support@Example.com", "support+billing@example.com", "help@example.com"):
            await send_mail(mail_harness.port, build_mail(), recipient=recipient)
        for recipient in ("other@example.com", "support@example.net", "support%example.net@example.com"):
            assert (await get_smtp_error(mail_harness.port, build_mail(), recipient=recipient))[0] == 550
    assert len(await mail_harness.list_rows(RawMessageRow)) == 3


async def test_an_smtputf8_sender_is_accepted_over_starttls(mail_harness, tmp_path):
    certificates = Certificates(tmp_path)
    tls_context = ssl.create_default_context(cafile=certificates.authority_file)
    async with run_smtp_server(mail_harness, tls_certificate=certificates.server_file):
        tls_mail_id = await send_mail(
            mail_harness.port, build_mail(), "小禾@例子.台灣", start_tls=True, tls_context=tls_context
        )
    assert (await mail_harness.get_row(RawMessageRow, tls_mail_id)).envelope_sender == "小禾@例子.台灣"


async def test_the_null_sender_is_stored_as_an_empty_address(mail_harness):
    async with run_smtp_server(mail_harness):
        bounce_id = await send_mail(mail_harness.port, build_mail(), "")
    assert (await mail_harness.get_row(RawMessageRow, bounce_id)).envelope_sender == ""


async def test_lmtp_replies_once_for_each_recipient_and_stores_once(mail_harness):
    port = find_free_port()

    def deliver_by_lmtp():
        with smtplib.LMTP("127.0.0.1", port, "test") as client:
            client.sendmail("lin@example.org", [SUPPORT_ADDRESS, "support+a@example.com"], build_mail())
            return client.getreply()[0], client.noop()[0]

    async with run_smtp_server(mail_harness, lmtp_port=port):
        assert await asyncio.to_thread(deliver_by_lmtp) == (250, 250)
    assert len(await mail_harness.list_rows(RawMessageRow)) == 1


async def test_an_oversized_message_is_rejected_and_the_connection_stays_usable(mail_harness):
    def send_undeclared_size():
        with smtplib.SMTP("127.0.0.1", mail_harness.port, "test") as client:
            client.ehlo(), client.mail("lin@example.org"), client.rcpt(SUPPORT_ADDRESS)
            smtp_reply = client.data(b"x.\r\n" * 300_000)
            client.sendmail("lin@example.org", SUPPORT_ADDRESS, build_mail())
            return smtp_reply

    async with run_smtp_server(mail_harness, max_mail_mib=1):
        assert await asyncio.to_thread(send_undeclared_size) == (552, b"5.3.4 Mail larger than 1 MiB")
    assert len(await mail_harness.list_rows(RawMessageRow)) == 1


async def test_a_message_over_a_mime_limit_is_rejected_with_that_limit(mail_harness):
    nested_content = "".join(
        f"Content-Type: multipart/mixed; boundary=b{n}\r\n\r\n--b{n}\r\n" for n in range(40)
    ).encode()
    async with run_smtp_server(mail_harness):
        assert await get_smtp_error(mail_harness.port, nested_content) == (
            554,
            "5.6.0 Mail refused: parts nested more than 30 deep",
        )
    assert await mail_harness.list_rows(RawMessageRow) == []


async def test_a_connection_over_the_limit_and_one_at_shutdown_get_421(mail_harness):
    async with run_smtp_server(mail_harness, max_connections=1):
        reader, writer = await asyncio.open_connection("127.0.0.1", mail_harness.port)
        assert (await reader.readline()).startswith(b"220")
        assert (await get_smtp_error(mail_harness.port, build_mail()))[0] == 421
    assert (await reader.readline()).startswith(b"421")
    writer.close()


async def test_a_storage_error_is_temporary_and_reveals_no_details(mail_harness):
    async with run_smtp_server(mail_harness):
        async with mail_harness.database.write() as uow:
            await uow.execute_statement(text("DROP TABLE outbox"))
        assert await get_smtp_error(mail_harness.port, build_mail()) == (
            451,
            "4.3.0 Cannot store mail now; try again later",
        )
    assert await mail_harness.list_rows(RawMessageRow) == []
