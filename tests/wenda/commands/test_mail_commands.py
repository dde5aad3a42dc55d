"""The mail commands behave as the console does."""

import json

import pytest

from tests.support.dovecot import PASSWORD, USER, run_dovecot
from tests.support.mail_harness import UNKNOWN_QUESTION
from tests.support.markers import on_sqlite_only
from tests.support.smtp import build_mail, find_free_port
from wenda_mail import api as mail
from wenda_mail.mailbox_config.repository import ACTIVE_CONNECTION_NAME, store_connection
from wenda_mail.schema import FeedbackRow, ReplyRow

CONNECTED_ADDRESS = "help@example.net"

pytestmark = on_sqlite_only


async def connect_mailbox(mail_harness, imap_port):
    """Store a mailbox as the console does after a successful connection test."""
    connection = mail.MailboxConnection(
        address=CONNECTED_ADDRESS,
        imap_url=f"imap://{USER}@127.0.0.1:{imap_port}",
        imap_password=PASSWORD,
        relay_url=mail_harness.relay.url,
    )
    await mail_harness.run_in_transaction(store_connection, ACTIVE_CONNECTION_NAME, connection)


@pytest.mark.parametrize(
    ("sender", "expected_exit_code", "expected_recipients"),
    [(CONNECTED_ADDRESS, 2, []), ("lin@example.org", 0, ["lin@example.org"])],
)
async def test_an_answer_is_never_sent_to_the_address_of_the_connected_mailbox(
    mail_harness, run_command, sender, expected_exit_code, expected_recipients
):
    [row] = await mail_harness.triage_batch(build_mail(UNKNOWN_QUESTION, sender=sender))
    await connect_mailbox(mail_harness, find_free_port())
    process = await run_command("conversation", "answer", row.conversation_id, "--text", "請洽櫃台")
    assert process.returncode == expected_exit_code, process.stderr
    assert (CONNECTED_ADDRESS in process.stderr) == (sender == CONNECTED_ADDRESS)
    assert [reply.recipient for reply in await mail_harness.list_rows(ReplyRow)] == expected_recipients


async def test_past_mail_is_imported_from_the_connected_mailbox(mail_harness, run_command):
    with run_dovecot() as server:
        server.append_message(build_mail(UNKNOWN_QUESTION))
        server.append_message(build_mail("本週的公告", sender=CONNECTED_ADDRESS))
        await connect_mailbox(mail_harness, server.port)
        process = await run_command("faq", "import-mail", "INBOX", "--imap", "--json")
    assert process.returncode == 0, process.stderr
    assert json.loads(process.stdout) == {"mails": 2, "questions": 1}
    assert [row.customer for row in await mail_harness.list_rows(FeedbackRow)] == ["lin@example.org"]


async def test_a_conversation_is_shown_with_its_notes_in_time_order(mail_harness, run_command):
    [row] = await mail_harness.triage_batch(build_mail(UNKNOWN_QUESTION))
    await mail_harness.run_in_transaction(mail.add_note, row.conversation_id, "chen", "已詢問場地組")
    await mail_harness.run_in_transaction(
        mail.send_agent_reply, mail_harness.build_settings(), row.conversation_id, text="請洽櫃台"
    )
    output = (await run_command("conversation", "show", row.conversation_id)).stdout
    indexes = [output.index(text) for text in (UNKNOWN_QUESTION, "note by chen\n已詢問場地組", "請洽櫃台")]
    assert indexes == sorted(indexes)
