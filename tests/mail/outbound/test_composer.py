from email import message_from_bytes, policy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.smtp import SUPPORT_ADDRESS, get_body_text
from wenda_mail.outbound.composer import serialize_reply
from wenda_mail.outbound.renderer import render_reply
from wenda_mail.outbound.template_repository import (
    BUNDLED_TEMPLATES,
    load_templates,
    reset_template,
    store_template,
)
from wenda_mail.parsing.text import to_single_line
from wenda_mail.schema import MailRow, ReplyRow
from wenda_mail.settings import MailSettings
from wenda_runtime.errors import InvalidInputError

SETTINGS = MailSettings(address=SUPPORT_ADDRESS, desk_name="範例學堂, 客服")
ANSWER = "請看 https://example.com/課程?a=1&b=2，<b>退費</b>說明。"
TEMPLATE_NAME = "answer.zh-Hant.txt"


def compose_bytes(templates=BUNDLED_TEMPLATES, recipient="lin@example.org", **mail_overrides):
    reply = ReplyRow(
        id="b" * 16, conversation_id="a" * 16, kind="answer", recipient=recipient, entries=["e"], text=ANSWER
    )
    defaults = {
        "message_id": "<1@example.org>",
        "references": "",
        "base_subject": "詢問",
        "language": "zh-Hant",
    }
    mail = MailRow(**defaults | mail_overrides, question="買便宜的藥")
    rendered_reply = render_reply(reply, mail, SETTINGS, templates, "https://example.com/r")
    return serialize_reply(reply, mail, SETTINGS, rendered_reply).content


def compose_message(**overrides):
    return message_from_bytes(compose_bytes(**overrides), policy=policy.default)


def test_an_answer_is_marked_as_automatic_and_offers_an_agent_and_a_rating():
    message = compose_message()
    assert (message["Auto-Submitted"], message["Subject"]) == ("auto-replied", "Re: 詢問")
    assert message["From"].addresses[0].display_name == "範例學堂, 客服"
    assert all(text in get_body_text(message) for text in (ANSWER, "專人", "https://example.com/r"))


def test_the_html_part_escapes_the_answer_and_links_its_urls():
    html = get_body_text(compose_message(), "html")
    assert "&lt;b&gt;退費" in html
    assert '<a href="https://example.com/課程?a=1&amp;b=2">' in html


def test_an_answer_repeats_neither_the_question_nor_a_subject_with_a_domain():
    message = compose_message()
    assert "藥" not in get_body_text(message) + get_body_text(message, "html")
    assert compose_message(base_subject="買藥 www.example.net")["Subject"] == "Re: 您的來信"


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("zh-Hans", "请看 https://example.com/課程?a=1&b=2，<b>退费</b>说明。"),
        ("en", "This is an automatic reply"),
    ],
)
def test_an_answer_uses_the_customers_language_and_keeps_urls_unchanged(language, expected):
    assert expected in get_body_text(compose_message(language=language))


def test_long_message_ids_and_chinese_addresses_are_not_encoded():
    long_id = f"<{'x' * 150}@example.org>"
    content = compose_bytes(
        message_id=long_id, references="<0@example.org>", recipient="小禾@例子.台灣"
    ).decode()
    assert f"In-Reply-To: {long_id}\r\nReferences: <0@example.org>\r\n {long_id}\r\n" in content
    assert "To: 小禾@例子.台灣\r\n" in content


def test_in_reply_to_is_omitted_for_a_mail_without_a_message_id():
    assert compose_message(message_id="")["In-Reply-To"] is None


@given(
    st.lists(
        st.sampled_from(["\r\n", "\n", "Bcc: x", "=?utf-8?Q?=0D=0A?=", "\u2028", "問" * 20])
        | st.text(max_size=3),
        max_size=6,
    )
)
def test_a_subject_cannot_inject_a_header(fragments):
    subject = "a" + "".join(fragments)
    message = compose_message(base_subject=subject)
    assert message.keys() == compose_message().keys()
    assert message["Subject"] in (to_single_line(f"Re: {subject}"), "Re: 您的來信")


async def test_an_invalid_template_is_rejected_with_its_cause(database):
    expected_errors = {
        "{{ answer": "line 1",
        "{{ answer }} {{ question }}": "question",
        "您好": "no answer",
        "{{ answer.__class__.__mro__ }}": "unsafe",
    }
    async with database.write() as uow:
        for source, expected_error in expected_errors.items():
            with pytest.raises(InvalidInputError, match=expected_error):
                await store_template(uow, TEMPLATE_NAME, source)


async def test_a_stored_template_applies_until_it_is_reset(database):
    async with database.write() as uow:
        await store_template(uow, TEMPLATE_NAME, "同學好：{{ answer }}")
        message = compose_message(templates=await load_templates(uow))
        assert get_body_text(message).strip() == f"同學好：{ANSWER}"
        await reset_template(uow, TEMPLATE_NAME)
        assert await load_templates(uow) == BUNDLED_TEMPLATES
