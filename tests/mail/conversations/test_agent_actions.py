import pytest

from tests.support.command import run_wenda_json
from tests.support.mail_harness import KNOWN_QUESTION
from tests.support.markers import on_sqlite_only
from tests.support.smtp import build_mail
from wenda_mail.conversations.agent_actions import RevisionConflictError, answer_conversation
from wenda_mail.schema import ConversationRow


async def test_the_second_answer_to_one_revision_is_rejected(mail_harness):
    [mail] = await mail_harness.triage_batch(build_mail(KNOWN_QUESTION))
    revision = (await mail_harness.load_conversation(mail)).conversation.revision
    await mail_harness.run_in_transaction(
        answer_conversation, mail.id, text="First", expected_revision=revision
    )
    with pytest.raises(RevisionConflictError, match="expected revision 1, found 2"):
        await mail_harness.run_in_transaction(
            answer_conversation, mail.id, text="Second", expected_revision=revision
        )


@on_sqlite_only
async def test_ignored_mail_is_listed_and_restored_from_the_command_line(mail_harness, tmp_path):
    data_dir = mail_harness.build_settings().data_dir
    _, auto_reply = await mail_harness.triage_batch(
        build_mail(KNOWN_QUESTION), build_mail(KNOWN_QUESTION, auto_submitted="auto-replied")
    )
    assert [row["id"] for row in run_wenda_json(tmp_path, "mail", "ignored", data_dir=data_dir)] == [
        auto_reply.id
    ]
    run_wenda_json(tmp_path, "mail", "restore", auto_reply.id, data_dir=data_dir)
    assert (await mail_harness.get_row(ConversationRow, auto_reply.id)).state == "waiting"
