import json
from datetime import timedelta

import pytest
from sqlalchemy import update

from tests.support.mail_harness import KNOWN_QUESTION
from tests.support.markers import on_sqlite_only
from tests.support.services import start_services, wait_until
from wenda.operations.status import load_status
from wenda_mail.mailbox_config.repository import ACTIVE_CONNECTION_NAME, MailboxConnection, store_connection
from wenda_mail.schema import ReplyRow
from wenda_runtime.bus.request_reply import send_request
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.schema import OutboxRow

pytestmark = on_sqlite_only


async def test_an_event_for_a_stopped_service_is_reported_as_a_problem(settings, database):
    async def load_problems():
        async with database.read() as session:
            return (await load_status(session, settings)).render_problems()

    await send_request(database, "exam.requested", b"{}")
    async with start_services(settings):
        assert "assembly" in (await wait_until(load_problems))["service-missing"]


@pytest.mark.parametrize(
    ("queue", "is_connected", "is_late"),
    [
        ("mail.replies", False, False),
        ("mail.filing", False, False),
        ("mail.arrivals", False, True),
        ("mail.replies", True, True),
        ("mail.filing", True, True),
    ],
)
async def test_an_old_event_is_late_unless_its_server_is_not_configured(
    settings, database, queue, is_connected, is_late
):
    await send_request(database, "reply.due", b"{}")
    async with database.write() as uow:
        due_at = get_current_time() - timedelta(hours=1)
        await uow.execute_statement(update(OutboxRow).values(queue=queue, due_at=due_at))
        if is_connected:
            connection = MailboxConnection(
                address="support@example.org",
                imap_url="imap://desk:secret@127.0.0.1",
                relay_url="smtp://127.0.0.1",
            )
            await store_connection(uow, ACTIVE_CONNECTION_NAME, connection)
    async with database.read() as session:
        status = await load_status(session, settings)
    assert status.queues[queue] == 1
    assert ("outbox-late" in status.problems) == is_late


async def test_a_trace_shows_each_delivery_attempt_of_a_reply(mail_harness, run_command):
    async with mail_harness.run_service():
        row = await mail_harness.send_mail(KNOWN_QUESTION)
        await wait_until(lambda: mail_harness.list_rows(ReplyRow, ReplyRow.error != ""))
        async with mail_harness.relay.listen():
            await wait_until(mail_harness.is_idle)
    steps = map(json.loads, (await run_command("trace", row.id, "--json")).stdout.splitlines())
    outcomes = [(step["where"], step["outcome"]) for step in steps if step["outcome"] != "due"]
    assert list(dict.fromkeys(outcomes)) == [
        ("mail.arrivals", "reply"),
        ("mail.replies", "paused"),
        ("mail.replies", "sent"),
    ]
