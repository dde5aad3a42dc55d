"""Triage of stored batches, with its state loaded from the database."""

import pytest

from tests.support.mail_harness import KNOWN_QUESTION, build_bounce
from tests.support.smtp import build_mail
from wenda_mail.conversations.agent_actions import answer_conversation
from wenda_mail.conversations.customers import unblock_address
from wenda_mail.parsing.identifiers import format_message_id
from wenda_mail.schema import CustomerRow, ReplyRow
from wenda_runtime.errors import ConflictError

ENTRY_IDS = ("shipping_fee",)


async def triage_known_question(mail_harness, **headers):
    [mail] = await mail_harness.triage_batch(build_mail(KNOWN_QUESTION, **headers), entry_ids=ENTRY_IDS)
    return mail


@pytest.fixture
async def answered_mail(mail_harness):
    await mail_harness.import_sample_faq()
    return await triage_known_question(mail_harness)


@pytest.fixture
async def reply_message_id(mail_harness, answered_mail):
    [reply] = await mail_harness.list_rows(ReplyRow)
    return format_message_id(answered_mail.id, reply.id, "example.com")


async def test_another_sender_cannot_join_a_conversation_by_citing_it(mail_harness, reply_message_id):
    mail = await triage_known_question(mail_harness, sender="wu@example.org", references=reply_message_id)
    assert (mail.action, mail.conversation_id) == ("escalate", mail.id)


@pytest.mark.parametrize("is_one_batch", [True, False])
async def test_a_forged_mail_does_not_capture_the_customers_follow_ups(mail_harness, is_one_batch):
    contents = [
        build_mail("第一封", message_id="<1@example.org>"),
        build_mail("偽造", message_id="<1@example.org>", authentication_results="mx.example.com; dmarc=fail"),
        build_mail("依主旨", subject="Re: 詢問"),
        build_mail("依參照", subject="補充", references="<1@example.org>"),
    ]
    batches = [contents] if is_one_batch else [[content] for content in contents]
    first, forged, *follow_ups = [
        mail for batch in batches for mail in await mail_harness.triage_batch(*batch)
    ]
    assert forged.conversation_id == forged.id
    assert [mail.conversation_id for mail in follow_ups] == [first.id, first.id]


async def test_a_delay_notification_changes_nothing(mail_harness, answered_mail, reply_message_id):
    await mail_harness.triage_batch(build_bounce("lin@example.org", reply_message_id, "4.4.1", "delayed"))
    assert (await mail_harness.load_conversation(answered_mail)).conversation.state == "answered"


async def test_repeated_bounces_escalate_the_conversation_once(mail_harness, answered_mail, reply_message_id):
    content = build_bounce("lin@example.org", reply_message_id)
    bounces = [*await mail_harness.triage_batch(content, content), *await mail_harness.triage_batch(content)]
    detail = await mail_harness.load_conversation(answered_mail)
    assert {(bounce.action, bounce.conversation_id) for bounce in bounces} == {("ignore", answered_mail.id)}
    assert (detail.conversation.reason, detail.replies[0].state) == ("reply-bounced", "bounced")
    assert detail.conversation.revision == 2


async def test_a_hard_bounce_suppresses_the_address_until_it_is_unblocked(
    mail_harness, answered_mail, reply_message_id
):
    _, same_batch_mail = await mail_harness.triage_batch(
        build_bounce("lin@example.org", reply_message_id), build_mail(KNOWN_QUESTION), entry_ids=ENTRY_IDS
    )
    assert same_batch_mail.reason == (await triage_known_question(mail_harness)).reason == "undeliverable"
    with pytest.raises(ConflictError, match="bounced permanently"):
        await mail_harness.run_in_transaction(answer_conversation, answered_mail.id, text="Hello?")

    await mail_harness.run_in_transaction(unblock_address, "lin@example.org")
    assert (await triage_known_question(mail_harness)).action == "reply"


async def test_a_follow_up_continues_a_conversation_of_the_same_batch(mail_harness):
    await mail_harness.import_sample_faq()
    first, follow_up = await mail_harness.triage_batch(
        build_mail(KNOWN_QUESTION, sender="Lin <lin@example.org>", message_id="<1@example.org>"),
        build_mail("Any news?", sender="Forger <lin@example.org>", references="<1@example.org>"),
        entry_ids=ENTRY_IDS,
    )
    conversation = (await mail_harness.load_conversation(follow_up)).conversation
    assert (conversation.id, conversation.state) == (first.id, "waiting")
    assert (conversation.reason, follow_up.is_sender_unverified) == ("unverified-follow-up", True)
    assert (await mail_harness.get_row(CustomerRow, "lin@example.org")).name == "Lin"


async def test_an_entry_that_was_deleted_after_matching_is_not_sent(mail_harness):
    mail = await triage_known_question(mail_harness)
    assert (mail.action, mail.reason) == ("escalate", "entry-not-approved")
    assert await mail_harness.list_rows(ReplyRow) == []
