from dataclasses import replace

import pytest

from wenda_mail.faq.entries import Faq, FaqEntry
from wenda_mail.faq.importer import import_faq, list_faq_imports, undo_faq_import
from wenda_mail.faq.repository import add_entry, delete_entry, load_entries, update_entry
from wenda_mail.learning.repository import load_training_data, retain_case
from wenda_runtime.errors import NotFoundError

HOURS = FaqEntry("1", "上午十點。", ("門市幾點開門？",))
INVOICE = FaqEntry("1", "結帳時填寫。", ("可以開統編嗎？",))
PARKING = FaqEntry("2", "地下二樓。", ("有停車場嗎？",))


@pytest.fixture
async def run(mail_harness):
    """The transaction runner of a database that has `HOURS`, with one learned case."""
    run = mail_harness.run_in_transaction
    await run(import_faq, Faq((HOURS,)))
    await run(retain_case, "你們幾點開", "1", mail_id="m1", customer="lin@example.org")
    return run


async def list_learned_entry_ids(run):
    cases, _ = (await run(load_training_data)).build_cases_and_outcomes()
    return [case.entry for case in cases if case.mail_id]


async def undo_newest_import(run):
    return await run(undo_faq_import, (await run(list_faq_imports))[0].id)


async def test_an_entry_that_replaces_an_unrelated_one_gets_none_of_its_cases(run):
    await run(import_faq, Faq((INVOICE,)), lambda _: "replace")
    assert (await run(load_entries), await list_learned_entry_ids(run)) == ([INVOICE], [])


@pytest.mark.parametrize(("entry", "expected_ids"), [(HOURS, ["1"]), (INVOICE, [])])
async def test_a_deleted_entrys_cases_apply_only_to_the_same_entry(run, entry, expected_ids):
    await run(delete_entry, "1")
    await run(add_entry, entry)
    assert await list_learned_entry_ids(run) == expected_ids


async def test_an_undo_restores_the_entries_and_their_cases(run):
    await run(import_faq, Faq((INVOICE, PARKING)), lambda _: "replace")
    result = await undo_newest_import(run)
    assert (result.restored, result.removed) == (["1"], ["2"])
    assert (await run(load_entries), await list_learned_entry_ids(run)) == ([HOURS], ["1"])
    assert (await run(import_faq, Faq((HOURS, PARKING)))).added == [PARKING]


async def test_an_undo_keeps_later_edits(run):
    corrected_hours = replace(HOURS, answer="上午九點。")
    await run(import_faq, Faq((corrected_hours, PARKING)))
    await run(update_entry, replace(corrected_hours, agents_only=True))
    await run(update_entry, replace(PARKING, answer="地下三樓。"))
    assert (await undo_newest_import(run)).kept == ["2"]
    assert await run(load_entries) == [
        replace(HOURS, agents_only=True),
        replace(PARKING, answer="地下三樓。"),
    ]


async def test_a_repeated_undo_does_not_revert_a_later_import(run):
    (first_import,) = await run(list_faq_imports)
    await run(undo_faq_import, first_import.id)
    await run(import_faq, Faq((PARKING,)))
    with pytest.raises(NotFoundError):
        await run(undo_faq_import, first_import.id)
