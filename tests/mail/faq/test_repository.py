from wenda_mail.faq.entries import Faq, FaqEntry
from wenda_mail.faq.importer import import_faq
from wenda_mail.faq.repository import load_approved_answers
from wenda_runtime.clock import get_time_after


async def test_only_approved_answers_are_loaded_for_automatic_replies(mail_harness):
    entries = (
        FaqEntry("a", "x", ("q",)),
        FaqEntry("b", "x", ("q",), agents_only=True),
        FaqEntry("c", "x", ("q",), expires_at=get_time_after(-1)),
        FaqEntry("d", "x", ("q",), expires_at=get_time_after(99)),
    )
    await mail_harness.run_in_transaction(import_faq, Faq(entries))
    answers = await mail_harness.run_in_transaction(load_approved_answers, ["a", "b", "c", "d", "missing"])
    assert answers == {"a": "x", "d": "x"}
