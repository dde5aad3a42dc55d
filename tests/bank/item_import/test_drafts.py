"""Drafts stay out of the bank until they are corrected, and a teacher's work on them survives an import."""

import pytest

from tests.console.harness import on_each_shared_database
from wenda_bank import drafts, removal
from wenda_bank.drafts import DraftCorrection
from wenda_bank.formats.parse_context import ParseContext
from wenda_bank.item_import.importer import import_items
from wenda_bank.markup import Html
from wenda_bank.repository import get_item
from wenda_runtime.errors import InvalidInputError, NotFoundError
from wenda_runtime.i18n import LocalizedText

pytestmark = [pytest.mark.asyncio(loop_scope="module"), on_each_shared_database]

FILE = "id,text,A,B,answer\nq1,Why?,x,y,A\nq2,How?,u,v,E\n"
IMAGE = f'<img src="pictures/{"0" * 32}.png">'


async def import_drafts(bank, *source_texts):
    """Import a document in which each of `source_texts` is a draft, and return the result."""
    context = ParseContext("paper.docx")
    for source_text in source_texts:
        reason = LocalizedText("question_file.missing_answer")
        context.add_draft("paper.docx", {"text": Html(source_text)}, reason, Html(source_text))
    return await import_items(bank.database, bank.name, context)


async def list_draft_contents(bank):
    return [
        (draft.item.text, draft.item.options, draft.item.answer)
        for draft in await bank.call(drafts.list_drafts)
    ]


async def test_draft_is_no_item_until_it_is_corrected(bank):
    assert (await bank.import_file(FILE)).drafts == ["q2"]
    assert list(await bank.load_items()) == ["q1"]
    with pytest.raises(NotFoundError):
        await bank.call(get_item, "q2")
    await bank.call(drafts.correct_draft, "q2", DraftCorrection(answer="v"))
    assert (await bank.import_file(FILE)).unchanged == ["q1", "q2"]
    assert (await bank.load_items())["q2"].answer == "B"


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"answer": ""},
        {"answer": "A", "text": ""},
        {"answer": "A", "options": []},
        {"answer": "AB", "type": "單選題"},
    ],
)
async def test_correction_that_cannot_be_graded_is_rejected(bank, fields):
    await bank.import_file(FILE)
    with pytest.raises(InvalidInputError):
        await bank.call(drafts.correct_draft, "q2", DraftCorrection(**fields))
    assert await bank.call(drafts.count_drafts) == 1


async def test_corrected_file_makes_its_draft_an_item_and_undo_makes_it_a_draft_again(bank):
    await bank.import_file("text,A,B,answer\nHow?,u,,B\n")
    assert len((await bank.import_file("text,A,B,answer\nHow?,u,v,B\n")).added) == 1
    assert (len(await bank.load_items()), await bank.call(drafts.count_drafts)) == (1, 0)
    await bank.undo_import()
    assert (len(await bank.load_items()), await bank.call(drafts.count_drafts)) == (0, 1)


async def test_faulty_version_never_replaces_an_item(bank):
    await bank.import_file(FILE.replace(",E", ",B"))
    assert len((await bank.import_file(FILE, overwrite=True)).warnings["kept"]) == 1
    assert (await bank.load_items())["q2"].answer == "B"


@pytest.mark.parametrize("separator", ["<br>", " "])
async def test_split_reads_each_part_again_and_survives_an_import(bank, separator):
    source_text = (
        f"1. 甲是？<br>A. 一 B. 二<br>答案：B{separator}2. 乙是？{IMAGE}<br>(A)三 (B)四<br>【答案】A"
    )
    [draft_id] = (await import_drafts(bank, source_text)).drafts
    await bank.call(drafts.split_draft, draft_id, "2. 乙")
    await import_drafts(bank, source_text)
    assert await list_draft_contents(bank) == [
        ("甲是？", ("一", "二"), "B"),
        (f"乙是？{IMAGE}", ("三", "四"), "A"),
    ]


async def test_merge_reads_the_whole_again_and_survives_an_import(bank):
    source_texts = ("3. 丙是？<br>A. 五 B. 六", "C. 七 D. 八<br>答案：D")
    draft_id = await bank.call(drafts.merge_drafts, (await import_drafts(bank, *source_texts)).drafts)
    await import_drafts(bank, *source_texts)
    assert await list_draft_contents(bank) == [("丙是？", ("五", "六", "七", "八"), "D")]
    assert (await bank.call(drafts.correct_draft, draft_id, DraftCorrection())).type == "single"


async def test_deleted_draft_does_not_come_back(bank):
    await bank.import_file(FILE)
    await bank.call(drafts.delete_drafts, ["q2"])
    assert (await bank.import_file(FILE)).drafts == []


async def test_item_that_reuses_a_deleted_drafts_id_is_not_its_version(bank):
    await bank.import_file(FILE)
    await bank.call(drafts.delete_drafts, ["q2"])
    await bank.import_file("id,text,answer\nq2,Capital of France?,Paris\n", "other.csv")
    assert (await bank.import_file(FILE)).drafts == []
    assert (await bank.import_file(FILE.replace(",E", ",B"))).added == ["q2-2"]


async def test_item_that_was_made_a_draft_stays_one_until_its_file_changes_the_question(bank):
    await bank.import_file("id,text,A,B,answer,explanation\nq1,Why?,x,y,A,Because\n")
    await bank.call(removal.convert_item_to_draft, "q1", ())
    assert (await bank.import_file("id,text,A,B,answer\nq1,Why?,x,y,A\n", "other.csv")).drafts == ["q1"]
    await bank.import_file("id,text,A,B,answer\nq1,Why?,x,y,B\n", "other.csv")
    item = (await bank.load_items())["q1"]
    assert (item.answer, item.explanation) == ("B", "Because")
