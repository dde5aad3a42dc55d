"""The running mail service, from incoming SMTP to outgoing SMTP."""

import asyncio
import json
from base64 import b64decode
from itertools import batched

from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import select
from sqlmodel import SQLModel

from tests.support.command import run_wenda, run_wenda_json
from tests.support.http_server import serve_post_requests
from tests.support.mail_harness import KNOWN_QUESTION, UNKNOWN_QUESTION, build_bounce
from tests.support.markers import on_sqlite_only
from tests.support.services import wait_until
from tests.support.smtp import SAMPLES_DIRECTORY, build_mail, get_body_text, send_mail
from wenda_mail.conversations.agent_actions import answer_conversation
from wenda_mail.conversations.customers import erase_customer, export_customer
from wenda_mail.events import MailRated
from wenda_mail.schema import ConversationRow, MailRow, RawMessageRow, ReplyRow
from wenda_runtime.db.schema import ParkedEventRow

# Each function returns the `send_mail` arguments of an automatic response to `reply` in round `n`.
AUTORESPONDERS = {
    "same.address": lambda reply, n: {
        "body": KNOWN_QUESTION,
        "sender": reply["To"],
        "subject": f"Ticket {n}",
    },
    "same.subject": lambda reply, n: {
        "body": KNOWN_QUESTION,
        "sender": f"a{n}@example.net",
        "subject": reply["Subject"],
    },
    "quoting": lambda reply, n: {
        "body": get_body_text(reply),
        "sender": f"b{n}@example.net",
        "subject": f"No. {n}",
    },
    "unmatched": lambda reply, n: {"body": UNKNOWN_QUESTION, "sender": reply["To"], "subject": f"Case {n}"},
}
CORRUPT_FRAGMENTS = [
    b"\r\n",
    b"\r\n\r\n",
    b"\0",
    b"=?utf-7?Q?+2AA-?=",
    b"=?x?B?A?=",
    b"; charset=utf-16",
    b"(" * 900,
    b"<",
    b"\xff",
]


async def dump_all_tables(database):
    async with database.read() as session:
        connection = await session.connection()
        return repr(
            [(await connection.execute(select(table))).all() for table in SQLModel.metadata.sorted_tables]
        )


def build_corrupt_mail_strategy():
    samples = [file.read_bytes() for file in sorted(SAMPLES_DIRECTORY.glob("*.eml"))]
    fragments = st.binary(max_size=12) | st.sampled_from(CORRUPT_FRAGMENTS)

    @st.composite
    def corrupt_sample(draw):
        content = bytearray(draw(st.sampled_from(samples)))
        for _ in range(draw(st.integers(1, 5))):
            start = draw(st.integers(0, len(content)))
            content[start : start + draw(st.integers(0, 20))] = draw(fragments)
        return bytes(content)

    return st.binary(max_size=300) | corrupt_sample()


async def test_answer_follow_up_and_agent_reply_form_one_thread(mail_harness):
    async with mail_harness.relay.listen(), mail_harness.run_service():
        first = await mail_harness.send_mail(KNOWN_QUESTION, message_id="<first@example.org>")
        [answer] = await mail_harness.relay.wait_for_messages(1)
        assert "1,000 元免運費" in get_body_text(answer)
        assert (answer["To"], answer["In-Reply-To"]) == ("lin@example.org", "<first@example.org>")

        follow_up = await mail_harness.send_mail(
            f"還是不懂，{KNOWN_QUESTION}", in_reply_to=answer["Message-ID"]
        )
        assert (follow_up.reason, follow_up.conversation_id) == ("follow-up", first.id)

        await mail_harness.run_in_transaction(answer_conversation, first.id, text="離島另計。")
        agent_reply = (await mail_harness.relay.wait_for_messages(2))[1]
    assert "離島另計。" in get_body_text(agent_reply)
    assert (agent_reply["In-Reply-To"], agent_reply["Auto-Submitted"]) == (follow_up.message_id, None)


async def test_everything_that_is_exported_about_a_customer_is_erased(mail_harness):
    async with mail_harness.relay.listen(), mail_harness.run_service():
        first = await mail_harness.send_mail(KNOWN_QUESTION, message_id="<first@example.org>")
        [answer] = await mail_harness.relay.wait_for_messages(1)
        await mail_harness.send_mail(f"還是不懂，{KNOWN_QUESTION}", in_reply_to=answer["Message-ID"])
        await mail_harness.send_mail(KNOWN_QUESTION, sender="wu@example.org", references=answer["Message-ID"])
        await mail_harness.run_in_transaction(answer_conversation, first.id, text="離島另計。")
        await mail_harness.relay.wait_for_messages(2)
        unmatched = await mail_harness.send_mail(UNKNOWN_QUESTION, subject="攝影棚")
        await mail_harness.run_in_transaction(answer_conversation, unmatched.id, entries=["hours"])
        last_reply = (await mail_harness.relay.wait_for_messages(3))[2]
        await mail_harness.send_raw_mail(build_bounce(last_reply["To"], last_reply["Message-ID"]), "")

    export = await mail_harness.run_in_transaction(export_customer, "Lin@example.org")
    assert [len(export[key]) for key in ("originals", "mails", "replies", "conversations")] == [4, 4, 3, 2]
    assert any(UNKNOWN_QUESTION in feedback["question"] for feedback in export["learnt"])
    assert any(b"<first@example.org>" in b64decode(row["content"]) for row in export["originals"])

    await mail_harness.run_in_transaction(erase_customer, "lin@example.org")
    dump = await dump_all_tables(mail_harness.database)
    assert "wu@example.org" in dump
    assert not any(text in dump for text in ("lin@example.org", "攝影棚", "離島", "還是不懂"))


async def test_rate_limits_and_deduplication_hold_within_and_across_batches(mail_harness):
    duplicate = build_mail(KNOWN_QUESTION, sender="twice@example.org")
    burst = [build_mail(KNOWN_QUESTION, sender=f"busy+{n}@example.org") for n in range(5)] + [duplicate] * 2
    async with mail_harness.relay.listen(), mail_harness.run_service(overall_cap=5):
        mails = await asyncio.gather(*map(mail_harness.send_raw_mail, burst))
        assert sorted(mail.reason for mail in mails) == [*["matched"] * 4, "repeat", *["sender-cap"] * 2]
        assert (await mail_harness.send_raw_mail(duplicate)).reason == "repeat"
        assert (
            await mail_harness.send_mail(KNOWN_QUESTION, sender="busy@example.org")
        ).reason == "sender-cap"
        later_mails = [
            await mail_harness.send_mail(KNOWN_QUESTION, sender=f"other{n}@example.org") for n in range(2)
        ]
        assert [mail.reason for mail in later_mails] == ["matched", "overall-cap"]


@on_sqlite_only
async def test_a_loop_with_an_unmarked_autoresponder_ends_within_three_rounds(mail_harness):
    async with mail_harness.relay.listen(), mail_harness.run_service(acknowledge=True):
        for name, build_response in AUTORESPONDERS.items():
            initial_count = len(mail_harness.relay.envelopes)
            mail = await mail_harness.send_mail(KNOWN_QUESTION, sender=f"{name}@example.net", subject="運費")
            while (await mail_harness.load_conversation(mail)).replies and mail.conversation_id == mail.id:
                round_count = len(await mail_harness.list_rows(ReplyRow)) - initial_count
                assert round_count <= 3, name
                reply = (await mail_harness.relay.wait_for_messages(initial_count + round_count))[-1]
                mail = await mail_harness.send_mail(**build_response(reply, round_count), message_id=None)
            assert mail.action == "escalate"


@on_sqlite_only
async def test_an_escalation_notifies_the_team_once_and_acknowledges_the_customer(mail_harness):
    payloads = []

    def fail_first_post(body):
        payloads.append(json.loads(body))
        return (200 if len(payloads) > 1 else 503), {}

    with serve_post_requests(fail_first_post) as url:
        overrides = {"notify_address": "team@example.net", "notify_webhook": url, "acknowledge": True}
        async with mail_harness.relay.listen(), mail_harness.run_service(**overrides):
            mail = await mail_harness.send_mail(
                UNKNOWN_QUESTION, subject="<!channel>", message_id="<1@example.org>"
            )
            messages = {message["To"]: message for message in await mail_harness.relay.wait_for_messages(2)}
            await wait_until(lambda: len(payloads) == 2)
            await mail_harness.send_mail("Any news?", references="<1@example.org>")
            await mail_harness.send_mail(
                UNKNOWN_QUESTION,
                sender="autoresponder@example.net",
                subject=messages["team@example.net"]["Subject"],
            )
            await wait_until(mail_harness.is_idle)
    assert "專人" in get_body_text(messages["lin@example.org"])
    assert mail.id in get_body_text(messages["team@example.net"])
    assert (len(payloads), len(mail_harness.relay.envelopes)) == (2, 2)
    assert (payloads[1]["conversation_id"], payloads[1]["subject"]) == (mail.id, "<!channel>")
    assert "channel" not in payloads[1]["text"]


@on_sqlite_only
async def test_a_draft_is_sent_after_approval_and_escalated_by_a_negative_rating(mail_harness, tmp_path):
    data_dir = mail_harness.build_settings().data_dir

    def run_command(*arguments):
        return asyncio.to_thread(run_wenda_json, tmp_path, *arguments, data_dir=data_dir)

    async with mail_harness.relay.listen(), mail_harness.run_service(drafts_only=True):
        draft = await mail_harness.send_mail(KNOWN_QUESTION)
        conversations = await run_command("conversation", "list")
        assert [(row["id"], row["reason"]) for row in conversations] == [(draft.id, "draft")]
        assert mail_harness.relay.envelopes == []
        await run_command("conversation", "approve", f"W-{draft.id}")
        assert "免運費" in get_body_text((await mail_harness.relay.wait_for_messages(1))[0])

        async with mail_harness.database.write() as uow:
            uow.publish_event(MailRated(mail_id=draft.id, helped=False))
        await wait_until(
            lambda: mail_harness.list_rows(ConversationRow, ConversationRow.reason == "did-not-help")
        )

    assert (await mail_harness.load_conversation(draft)).conversation.state == "waiting"
    output = run_wenda(tmp_path, "conversation", "show", draft.id, data_dir=data_dir).stdout
    assert KNOWN_QUESTION in output
    assert "Best matches: shipping_fee" in output


async def test_arbitrary_bytes_are_stored_unchanged_and_triaged(mail_harness):
    contents = []

    @settings(max_examples=300)
    @given(build_corrupt_mail_strategy())
    def collect_example(content):
        contents.append(b"\r\n".join([*content.splitlines(), b""]) or b"\r\n")  # SMTP's line endings.

    collect_example()
    async with mail_harness.relay.listen(), mail_harness.run_service():
        contents_by_id = {}
        for batch in batched(contents, 50, strict=False):
            mail_ids = await asyncio.gather(*(send_mail(mail_harness.port, content) for content in batch))
            contents_by_id |= zip(mail_ids, batch, strict=True)
        await wait_until(mail_harness.is_idle)
    assert await mail_harness.list_rows(ParkedEventRow) == []
    assert {row.id: row.content for row in await mail_harness.list_rows(RawMessageRow)} == contents_by_id
    mails = await mail_harness.list_rows(MailRow)
    assert {mail.id for mail in mails} == set(contents_by_id)
    assert {mail.action for mail in mails} == {"reply", "escalate", "ignore"}
