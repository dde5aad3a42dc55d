import json
from datetime import timedelta

from sqlalchemy import update

from tests.support.http_server import serve_post_requests
from tests.support.mail_harness import KNOWN_QUESTION, UNKNOWN_QUESTION
from tests.support.markers import on_sqlite_only
from tests.support.services import start_services, wait_until
from tests.support.smtp import find_free_port
from wenda.operations.periodic_tasks import report_problems
from wenda.operations.status import load_status
from wenda_mail.api import send_agent_reply
from wenda_mail.schema import ConversationRow, CustomerRow, FeedbackRow, MailRow, RawMessageRow
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.schema import InboxRow


async def test_old_mail_is_purged_only_if_configured_and_never_open_conversations_or_learned_cases(
    mail_harness,
):
    async with mail_harness.relay.listen(), mail_harness.run_service():
        await mail_harness.send_mail(KNOWN_QUESTION, sender="answered@example.org")
        await mail_harness.send_mail(KNOWN_QUESTION, auto_submitted="auto-replied")
        waiting_mail = await mail_harness.send_mail(UNKNOWN_QUESTION, sender="waiting@example.org")
        labeled_mail = await mail_harness.send_mail(UNKNOWN_QUESTION, sender="labeled@example.org")
        await mail_harness.run_in_transaction(
            send_agent_reply, mail_harness.build_settings(), labeled_mail.id, entries=["hours"]
        )
        await wait_until(mail_harness.is_idle)
    expired_at = get_current_time() - timedelta(days=400)
    async with mail_harness.database.write() as uow:
        for column in (
            InboxRow.handled_at,
            MailRow.received_at,
            ConversationRow.changed_at,
            FeedbackRow.asked_at,
        ):
            await uow.execute_statement(update(column.class_).values({column: expired_at}))

    async def has_row_count(table, count):
        return len(await mail_harness.list_rows(table)) == count

    async with start_services(mail_harness.build_settings()):
        await wait_until(lambda: has_row_count(InboxRow, 0))
    assert await has_row_count(RawMessageRow, 4)
    async with start_services(mail_harness.build_settings(mail_days=365)):
        await wait_until(lambda: has_row_count(RawMessageRow, 1))
    assert [row.id for row in await mail_harness.list_rows(MailRow)] == [waiting_mail.id]
    assert [row.address for row in await mail_harness.list_rows(CustomerRow)] == ["waiting@example.org"]
    assert {row.mail_id for row in await mail_harness.list_rows(FeedbackRow)} == {labeled_mail.id}


@on_sqlite_only
async def test_an_alert_is_posted_once_when_a_problem_starts_and_once_when_it_is_resolved(mail_harness):
    alerts = []

    async def collect_alerts(**overrides):
        alerts.clear()
        await report_problems(
            mail_harness.build_settings(alert_webhook=url, **overrides), mail_harness.database
        )
        return {alert["problem"]: alert["firing"] for alert in alerts}

    async def has_problems(*names):
        async with mail_harness.database.read() as session:
            return set((await load_status(session, mail_harness.build_settings())).problems) == set(names)

    unreachable_imap_url = f"imap://user:secret@127.0.0.1:{find_free_port()}"
    with serve_post_requests(lambda body: (200, alerts.append(json.loads(body)))) as url:
        async with mail_harness.run_service(imap_url=unreachable_imap_url, imap_poll_seconds=0.01):
            await mail_harness.send_mail(KNOWN_QUESTION)
            await wait_until(lambda: has_problems("relay-failing", "mailbox-failing"))
            assert await collect_alerts() == {"relay-failing": True, "mailbox-failing": True}
            assert "secret" not in str(alerts)
            assert await collect_alerts() == {}
            async with mail_harness.relay.listen():
                await wait_until(lambda: has_problems("mailbox-failing"))
            assert await collect_alerts(silence_hours=1e-6) == {
                "relay-failing": False,
                "mailbox-silent": True,
            }
