import pytest

from tests.support.smtp import build_mail
from wenda_mail.conversations.queries import list_conversations, list_ignored_mail, localize_stored_error
from wenda_mail.schema import ConversationState
from wenda_runtime.i18n import render_text


async def test_waiting_conversations_are_paged_oldest_first(mail_harness):
    await mail_harness.triage_batch(*(build_mail(f"Question {n}") for n in range(4)))
    summaries = await mail_harness.run_in_transaction(
        list_conversations, ConversationState.WAITING, slice(1, 3)
    )
    assert [summary.excerpt for summary in summaries] == ["Question 1", "Question 2"]


@pytest.mark.parametrize(("query", "expected_bodies"), [("", ["Out", "出差"]), ("ＯＵＴ", ["Out"])])
async def test_ignored_mail_is_filtered_and_paged_newest_first(mail_harness, query, expected_bodies):
    contents = (build_mail(body, auto_submitted="auto-replied") for body in ("休假", "出差", "Out"))
    await mail_harness.triage_batch(*contents, build_mail("Out"))
    mails = await mail_harness.run_in_transaction(list_ignored_mail, query, slice(0, 2))
    assert [mail.body for mail in mails] == expected_bodies


@pytest.mark.parametrize(
    ("stored_text", "expected"),
    [
        ("the text is encrypted", "內文已加密"),
        ("more than 10,000 characters of new text", "不含引文的內文超過 10,000 個字元"),
        ("past the size limit: read it in the mailbox", "郵件超過大小上限，請到信箱中閱讀"),
        (
            "the OAuth provider refused the refresh token: invalid_grant",
            "OAuth 服務拒絕了更新權杖：invalid_grant",
        ),
        ("550 5.1.1 <lin@example.org>: No such user", "550 5.1.1 <lin@example.org>: No such user"),
    ],
)
def test_stored_errors_are_translated_unless_a_server_wrote_them(stored_text, expected):
    assert render_text(localize_stored_error(stored_text), "zh-Hant") == expected
