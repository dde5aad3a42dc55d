"""Delivery of replies by the running service, when the relay is missing or returns errors."""

import asyncio
from unittest.mock import AsyncMock

import pytest

from tests.support.command import run_wenda
from tests.support.mail_harness import KNOWN_QUESTION
from tests.support.markers import on_sqlite_only
from tests.support.services import wait_until
from tests.support.smtp import build_mail, get_body_text
from wenda_mail.conversations.queries import localize_stored_error
from wenda_mail.conversations.reports import load_performance_report
from wenda_mail.inbound.handler import MailReceivedHandler
from wenda_mail.outbound import handlers
from wenda_mail.outbound.template_repository import store_template
from wenda_mail.schema import ConversationRow, CustomerRow, ReplyRow
from wenda_runtime.bus.parked_events import drop_events
from wenda_runtime.clock import get_time_after
from wenda_runtime.db.schema import ParkedEventRow
from wenda_runtime.errors import InvalidInputError


async def test_without_a_relay_replies_wait_and_the_status_reports_them(mail_harness, tmp_path, storage):
    async with mail_harness.run_service(relay_url=None):
        await mail_harness.send_mail(KNOWN_QUESTION)
        status = await asyncio.to_thread(
            run_wenda, tmp_path, "status", data_dir=mail_harness.build_settings().data_dir, **storage
        )
    assert "Replies waiting to be sent: 1." in status.stdout
    assert "WENDA_RELAY_URL" in status.stdout


async def test_a_waiting_reply_is_sent_once_after_an_outage_and_temporary_errors(mail_harness):
    await mail_harness.import_sample_faq()
    await mail_harness.triage_batch(build_mail(KNOWN_QUESTION), entry_ids=("shipping_fee",))
    async with mail_harness.run_service():
        await wait_until(lambda: mail_harness.list_rows(ReplyRow, ReplyRow.error != ""))
        mail_harness.relay.rcpt_errors = [
            "550 5.4.5 Daily sending quota exceeded",
            "450 4.2.0 Greylisted",
            "451 4.3.0 Later",
        ]
        async with mail_harness.relay.listen():
            [reply] = await wait_until(lambda: mail_harness.list_rows(ReplyRow, ReplyRow.state == "sent"))
    assert reply.attempts == 3
    assert ["免運費" in get_body_text(message) for message in mail_harness.relay.messages] == [True]
    assert [row.state for row in await mail_harness.list_rows(ConversationRow)] == ["answered"]


async def test_an_unknown_recipient_escalates_the_conversation_and_suppresses_the_address(mail_harness):
    mail_harness.relay.rcpt_errors = ["550 5.1.1 No such user"]
    async with mail_harness.relay.listen(), mail_harness.run_service():
        mail = await mail_harness.send_mail(KNOWN_QUESTION, sender="gone@example.org")
        [conversation] = await wait_until(
            lambda: mail_harness.list_rows(ConversationRow, ConversationRow.state == "waiting")
        )
    customer = await mail_harness.get_row(CustomerRow, "gone@example.org")
    assert (conversation.id, conversation.reason) == (mail.id, "reply-failed")
    assert customer.undeliverable == "550 5.1.1 No such user"


async def test_replies_that_cannot_be_sent_are_escalated_and_are_not_counted(mail_harness):
    source = "{{ answer }}{% if '保固' in answer %}{{ answer.missing.name }}{% endif %}"
    await mail_harness.run_in_transaction(store_template, "answer.zh-Hant.txt", source)
    mail_harness.relay.errors_by_recipient["denied@example.org"] = "554 5.7.1 Relay access denied"
    async with mail_harness.relay.listen(), mail_harness.run_service():
        denied = await mail_harness.send_mail(KNOWN_QUESTION, sender="denied@example.org")
        unrendered = await mail_harness.send_mail("商品保固期多久？", sender="wu@example.org")
        await mail_harness.send_mail(KNOWN_QUESTION)
        await wait_until(mail_harness.is_idle)
    assert [message["To"] for message in mail_harness.relay.messages] == ["lin@example.org"]
    details = [await mail_harness.load_conversation(mail) for mail in (denied, unrendered)]
    assert {(detail.conversation.state, detail.conversation.reason) for detail in details} == {
        ("waiting", "reply-failed")
    }
    assert "範本 answer.zh-Hant.txt" in localize_stored_error(details[1].replies[0].error).render("zh-Hant")
    total, _ = await mail_harness.run_in_transaction(load_performance_report, [get_time_after(-3600)])
    assert (total.auto_reply_rate.numerator, total.auto_reply_rate.denominator) == (1, 3)


@on_sqlite_only
@pytest.mark.parametrize(
    "source",
    [
        "{{ answer }}{% if '退款' in answer %}{{ customer }}{% endif %}",
        "{% if rating_link and not desk_name %}{{ rating_link }}{% else %}{{ answer }}{% endif %}",
    ],
)
async def test_a_template_with_an_error_inside_a_condition_is_rejected(mail_harness, source):
    with pytest.raises(InvalidInputError):
        await mail_harness.run_in_transaction(store_template, "answer.zh-Hant.txt", source)


@on_sqlite_only
async def test_a_parked_reply_and_a_parked_mail_are_escalated(mail_harness, monkeypatch):
    async def raise_error(*_):
        raise RuntimeError("a defect")

    monkeypatch.setattr(handlers, "compose_replies", raise_error)
    async with mail_harness.run_service(retry_delays=(0.01,)):
        answered = await mail_harness.send_mail(KNOWN_QUESTION)
        await wait_until(lambda: mail_harness.list_rows(ReplyRow, ReplyRow.state == "failed"))
        monkeypatch.setattr(MailReceivedHandler, "prepare_batch", raise_error)
        unparsed = await mail_harness.send_mail(KNOWN_QUESTION, sender="wu@example.org")
    conversations = [
        (await mail_harness.load_conversation(mail)).conversation for mail in (answered, unparsed)
    ]
    assert [(row.state, row.reason) for row in conversations] == [
        ("waiting", "reply-failed"),
        ("waiting", "unreadable"),
    ]


async def test_dropping_a_parked_reply_returns_its_conversation_to_an_agent(mail_harness, monkeypatch):
    async with mail_harness.relay.listen(), mail_harness.run_service(retry_delays=(0.01,)):
        with monkeypatch.context() as patch:  # An earlier release parked a reply without failing it.
            patch.setattr(handlers, "compose_replies", AsyncMock(side_effect=RuntimeError("a defect")))
            patch.setattr(handlers, "fail_reply", AsyncMock())
            mail = await mail_harness.send_mail(KNOWN_QUESTION)
            [parked_event] = await wait_until(lambda: mail_harness.list_rows(ParkedEventRow))
        assert (await mail_harness.load_conversation(mail)).conversation.state == "answered"
        await mail_harness.run_in_transaction(drop_events, [parked_event.id])
        await wait_until(lambda: mail_harness.list_rows(ReplyRow, ReplyRow.state == "failed"))
    conversation = (await mail_harness.load_conversation(mail)).conversation
    assert (conversation.state, conversation.reason) == ("waiting", "reply-failed")
    assert mail_harness.relay.messages == []
    assert await mail_harness.list_rows(ParkedEventRow) == []


async def test_a_slow_reply_blocks_no_other_and_is_sent_once(mail_harness, monkeypatch):
    monkeypatch.setattr(handlers, "SLOW_ATTEMPT_SECONDS", 0.05)
    scan_finished = asyncio.Event()
    mail_harness.relay.data_delays["slow@example.org"] = scan_finished.wait
    async with mail_harness.relay.listen(), mail_harness.run_service():
        await mail_harness.send_mail(KNOWN_QUESTION, sender="slow@example.org")
        await mail_harness.relay.wait_for_messages(1)
        await mail_harness.send_mail(KNOWN_QUESTION)
        [reply] = await wait_until(lambda: mail_harness.list_rows(ReplyRow, ReplyRow.state == "sent"))
        assert reply.recipient == "lin@example.org"
        assert await mail_harness.list_rows(ReplyRow, ReplyRow.locked_until > get_time_after(0))
        scan_finished.set()
        await wait_until(mail_harness.is_idle)
    assert [row.state for row in await mail_harness.list_rows(ReplyRow)] == ["sent", "sent"]
    assert len(mail_harness.relay.envelopes) == 2
