import asyncio
import re

import pytest
from pydantic import HttpUrl

from tests.support.markers import on_sqlite_only
from tests.support.services import wait_until
from tests.support.smtp import get_body_text
from wenda_mail.conversations.agent_actions import answer_conversation
from wenda_mail.learning.ratings import build_rating_links, load_rating_form, store_rating
from wenda_mail.learning.repository import load_training_data, store_feedback, undo_learning
from wenda_mail.learning.training_data import FeedbackRecord
from wenda_runtime.db.schema import OutboxRow

PUBLIC_URL = "https://help.example.com/"


@pytest.fixture
def create_token(mail_harness, settings):
    async def create_token(mail_id, **overrides):
        record = FeedbackRecord(
            mail_id, "lin@example.org", "運費多少", "shipping_fee", 0.7, is_confident=True
        )
        await mail_harness.run_in_transaction(store_feedback, [record])
        public_settings = settings.model_copy(update={"public_url": HttpUrl(PUBLIC_URL)} | overrides)
        links = await mail_harness.run_in_transaction(build_rating_links, public_settings, [mail_id])
        return links[mail_id].removeprefix(f"{PUBLIC_URL}rate/")

    return create_token


async def test_loading_the_form_stores_no_rating(mail_harness, create_token):
    form = await mail_harness.run_in_transaction(load_rating_form, await create_token("m1"))
    assert form.was_helpful is None


async def test_only_one_of_several_concurrent_ratings_is_stored(mail_harness, create_token):
    token = await create_token("m1")
    forms = await asyncio.gather(
        *(mail_harness.run_in_transaction(store_rating, token, value) for value in (True, False, True, False))
    )
    assert len({form.was_helpful for form in forms}) == len(await mail_harness.list_rows(OutboxRow)) == 1


async def test_a_link_cannot_restore_a_rating_that_was_undone(mail_harness, create_token):
    token = await create_token("m1")
    await mail_harness.run_in_transaction(store_rating, token, True)
    await mail_harness.run_in_transaction(undo_learning, ["m1"])
    await mail_harness.run_in_transaction(store_rating, token, True)
    training_data = await mail_harness.run_in_transaction(load_training_data)
    assert [record.to_case() for record in training_data.feedback] == [None]


async def test_an_altered_or_expired_token_is_rejected(mail_harness, create_token):
    token, expired_token = await create_token("m1"), await create_token("m2", rating_days=-1)
    for invalid_token in (token.replace("m1", "m2"), token[:-1], expired_token, "", "...", "問"):
        assert await mail_harness.run_in_transaction(store_rating, invalid_token, True) is None


async def test_there_are_no_links_without_a_public_url(mail_harness, settings):
    assert await mail_harness.run_in_transaction(build_rating_links, settings, ["m1"]) == {}


@on_sqlite_only
async def test_a_negative_rating_of_a_learned_answer_reopens_the_conversation(mail_harness):
    question = "可以刷悠遊卡嗎？"
    senders = (f"c{index}@example.org" for index in range(10_000))

    async def send_and_find_answered_mail():
        mail = await mail_harness.send_mail(question, sender=next(senders))
        return mail if mail.action == "reply" else None

    async def is_reopened():
        return (await mail_harness.load_conversation(answered_mail)).conversation.state == "waiting"

    async with mail_harness.relay.listen(), mail_harness.run_service(public_url=PUBLIC_URL):
        first_mail = await mail_harness.send_mail(question)
        assert first_mail.action == "escalate"
        await mail_harness.run_in_transaction(
            answer_conversation, first_mail.conversation_id, entries=["payment"]
        )
        answered_mail = await wait_until(send_and_find_answered_mail)
        replies = await mail_harness.relay.wait_for_messages(2)
        reply = next(reply for reply in replies if answered_mail.customer in reply["to"])
        token = re.search(r"/rate/([\w.]+)", get_body_text(reply))[1]
        await mail_harness.run_in_transaction(store_rating, token, False)
        await wait_until(is_reopened)
