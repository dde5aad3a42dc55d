"""Erasure of a customer's data."""

from tests.support.mail_harness import UNKNOWN_QUESTION
from tests.support.markers import on_sqlite_only
from tests.support.smtp import build_mail
from wenda_mail.conversations.agent_actions import create_entry_from_conversation
from wenda_mail.conversations.customers import erase_customer, export_customer
from wenda_mail.faq.entries import FaqEntry
from wenda_mail.schema import CustomerRow, FeedbackRow, MailRow


async def test_every_subaddress_is_exported_and_erased_and_no_other_address(mail_harness):
    own_addresses = ["l_n@example.org", "l_n+shop@example.org", "l_n+a+b@example.org"]
    other_addresses = {"lin+shop@example.org", "l_n+shop@example.net", "l_n2@example.org"}
    mails = [build_mail(UNKNOWN_QUESTION, sender=sender) for sender in (*own_addresses, *other_addresses)]
    await mail_harness.triage_batch(*mails, build_mail(sender="l_n+away@example.org", precedence="bulk"))
    export = await mail_harness.run_in_transaction(export_customer, "l_n@example.org")
    erasure = await mail_harness.run_in_transaction(erase_customer, "L_n+other@example.org")
    assert len(export["mails"]) == erasure.row_counts["mails"] == 4
    assert {row.address for row in await mail_harness.list_rows(CustomerRow)} == other_addresses
    for table in (MailRow, FeedbackRow):
        assert {row.customer for row in await mail_harness.list_rows(table)} == other_addresses


@on_sqlite_only
async def test_no_file_of_an_open_database_keeps_the_erased_text(mail_harness, settings):
    def list_files_with_text():
        contents = {path.name: path.read_bytes() for path in settings.data_dir.glob("wenda.db*")}
        texts = ("攝影棚".encode(), "摄影棚".encode(), b"lin@example.org")
        return [name for name, content in contents.items() if any(text in content for text in texts)]

    await mail_harness.triage_batch(build_mail(UNKNOWN_QUESTION))
    assert list_files_with_text()
    await mail_harness.run_in_transaction(erase_customer, "lin@example.org")
    assert list_files_with_text() == []


async def test_an_entry_that_was_made_from_the_customers_words_is_reported(mail_harness):
    await mail_harness.import_sample_faq()
    [mail] = await mail_harness.triage_batch(build_mail(UNKNOWN_QUESTION))
    entry = FaqEntry("studio", "請洽總務處。", ("可以借你們的攝影棚拍畢業作品嗎？",))
    await mail_harness.run_in_transaction(create_entry_from_conversation, mail.id, entry)
    assert (await mail_harness.run_in_transaction(erase_customer, "lin@example.org")).entry_ids == ["studio"]
