"""An import never destroys: it merges three ways, trusts no id alone, and can be undone."""

import base64
import random

import pytest

from tests.bank.item_import.harness import BankHarness
from tests.bank.samples import PNG, write_sample_file
from tests.console.harness import on_each_shared_database
from wenda_bank.formats.writers import export_questions
from wenda_bank.item import Statistics
from wenda_bank.item_import import history, importer
from wenda_bank.repository import store_measured_statistics
from wenda_runtime.errors import ConflictError, NotFoundError

pytestmark = [pytest.mark.asyncio(loop_scope="module"), on_each_shared_database]

HEADER = "id,text,A,B,C,answer,explanation\n"
RIVER = "Q1,Which river is the longest?,Nile,Rhine,Volga,A,\n"
MOUNTAIN = "Q2,Which moutain is the highest?,Fuji,Everest,Etna,A,Measured in 1856\n"
FILE = HEADER + RIVER + MOUNTAIN
IMAGE_DATA = base64.b64encode(PNG).decode().replace("=", "\\=")
IMAGE_GIFT = f'[html]Name <img src\\="data\\:image/png;base64,{IMAGE_DATA}" width\\="9">{{=dot}}'


def count_warnings(result):
    return {kind: len(problems) for kind, problems in result.warnings.items() if problems}


def export_moodle_xml(items):
    return export_questions("out.xml", list(items), {}, "Midterm")["out.xml"]


def build_exam_copy(item, number, order):
    title = f"{number}. {item.text}"
    return item.permute_options(order).model_copy(update={"attributes": {"title": title}, "points": 5})


@pytest.mark.parametrize("file_name", ["bank.csv", "bank (1).csv"])
async def test_importing_a_file_again_keeps_later_edits(bank, file_name):
    await bank.import_file(FILE)
    await bank.edit_item("Q2", answer="B", text="Which summit is the tallest on Earth?", explanation="")
    edited_items = await bank.load_items()
    assert count_warnings(await bank.import_file(FILE, file_name)) == {"kept": 1}
    assert await bank.load_items() == edited_items


async def test_question_without_an_id_is_recognized_after_it_was_rewritten(bank):
    [item_id] = (await bank.import_file("text,answer\nCapital of France?,Paris\n")).added
    await bank.edit_item(item_id, text="巴黎是哪一國的首都？", answer="法國")
    assert (await bank.import_file("text,answer\nCapital of France?,Paris\n")).unchanged == [item_id]


async def test_original_file_does_not_undo_a_correction_from_another_file(bank):
    await bank.import_file(FILE)
    assert (await bank.import_file(HEADER + MOUNTAIN.replace(",A,", ",B,"), "errata.csv")).changed == ["Q2"]
    await bank.import_file(FILE)
    assert (await bank.load_items())["Q2"].answer == "B"


async def test_changes_to_different_fields_are_both_kept(bank):
    await bank.import_file(FILE)
    await bank.edit_item("Q2", answer="B")
    await bank.import_file(FILE.replace("1856", "1852").replace("Etna", "Mount Etna"))
    item = (await bank.load_items())["Q2"]
    assert (item.explanation, item.options[2], item.answer) == ("Measured in 1852", "Mount Etna", "B")


@pytest.mark.parametrize("new_cells", ["Fuji,Everest,Etna,C", "Fuji,Etna,Everest,A", "Everest,Fuji,Etna,B"])
async def test_conflict_keeps_the_banks_question_unless_it_is_overwritten(bank, new_cells):
    await bank.import_file(FILE)
    await bank.edit_item("Q2", answer="B")
    edited_items, new_file = await bank.load_items(), FILE.replace("Fuji,Everest,Etna,A", new_cells)
    assert count_warnings(await bank.import_file(new_file)) == {"conflict": 1}
    assert await bank.load_items() == edited_items
    await bank.import_file(new_file, overwrite=True)
    item = (await bank.load_items())["Q2"]
    assert ",".join([*item.options, item.answer]) == new_cells


async def test_table_with_fewer_columns_erases_nothing(bank):
    await bank.import_file(FILE)
    await bank.import_file("id,text\nQ2,Which mountain is the highest?\n", "typos.csv")
    item = (await bank.load_items())["Q2"]
    assert (item.edition, len(item.options), item.answer, item.explanation) == (2, 3, "A", "Measured in 1856")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("蜜蜂採集什麼？,花蜜,樹葉,石頭,A", "五邊形有幾條邊？,四,五,六,B"),
        ("下列何者正確？,鯨是魚,蝙蝠是鳥,海豚是哺乳類,C", "下列何者正確？,1 是質數,2 是質數,4 是質數,B"),
        ("What is 3 + 4?,6,7,8,B", "What is 3 + 5?,6,7,8,C"),
        ("What is the capital of France?,,,,Paris", "What is the capital of Spain?,,,,Madrid"),
        ("地球繞著太陽轉。,,,,對", "月亮繞著地球轉。,,,,對"),
    ],
)
async def test_reused_id_adds_a_question_once(bank, first, second):
    await bank.import_file(f"{HEADER}Q1,{first},\n", "first.csv")
    first_item = (await bank.load_items())["Q1"]
    assert count_warnings(await bank.import_file(f"{HEADER}Q1,{second},\n", "second.csv")) == {"renamed": 1}
    assert (await bank.import_file(f"{HEADER}Q1,{second},Why\n", "second.csv")).updated == ["Q1-2"]
    items = await bank.load_items()
    assert (list(items), items["Q1"]) == (["Q1", "Q1-2"], first_item)


@pytest.mark.parametrize(
    ("item_id", "has_other_rows", "is_rewrite"),
    [("Q7", False, True), ("Q1", True, True), ("Q1", False, False)],
)
async def test_id_alone_counts_in_a_copy_of_the_bank_or_a_selection_from_it(
    bank, item_id, has_other_rows, is_rewrite
):
    rows = {f"Q{number}": f"Q{number},What is {number} squared?,,,,{number**2},\n" for number in range(1, 9)}
    await bank.import_file(HEADER + "".join(rows.values()))
    new_rows = (rows if has_other_rows else {}) | {item_id: RIVER.replace("Q1", item_id)}
    result = await bank.import_file(HEADER + "".join(new_rows.values()), "new.csv")
    assert (result.changed, result.added) == (([item_id], []) if is_rewrite else ([], ["Q1-2"]))


def build_square_rows(count):
    return "".join(f"Q{number},What is {number} squared?,,,,{number**2},\n" for number in range(1, count + 1))


async def test_file_that_continues_a_numbering_replaces_nothing(bank):
    await bank.import_file(HEADER + build_square_rows(12))
    result = await bank.import_file(FILE.replace("Q1", "Q11").replace("Q2", "Q12"), "colleague.csv")
    assert result.added == ["Q11-2", "Q12-2"]


@pytest.mark.parametrize("stem", ["下列何者正確？", "哪一個是質數？"])
async def test_two_teachers_extend_one_export_with_the_same_id(bank, stem):
    export = HEADER + build_square_rows(8)
    await bank.import_file(export)
    await bank.import_file(f"{export}Q9,下列何者正確？,鯨是魚,蝙蝠是鳥,海豚是哺乳類,C,\n", "first.csv")
    assert (await bank.import_file(f"{export}Q9,{stem},4,5,6,B,\n", "second.csv")).added == ["Q9-2"]


async def test_similar_question_in_a_file_that_reuses_ids_is_added(bank):
    await bank.import_file(FILE + "Q3,He ___ a student.,is,am,are,A,\n")
    result = await bank.import_file(
        HEADER + build_square_rows(2) + "Q3,She ___ a student.,is,am,are,A,\n", "unit2.csv"
    )
    assert result.added == ["Q1-2", "Q2-2", "Q3-2"]


@pytest.mark.parametrize("overwrite", [False, True])
async def test_rewriting_a_renamed_question_keeps_the_item_that_has_its_id(bank, overwrite):
    await bank.import_file(HEADER + RIVER)
    river = (await bank.load_items())["Q1"]
    content = HEADER + build_square_rows(8)
    await bank.import_file(content, "unit2.csv")
    new_content = content.replace("What is 1 squared?,,,,1", "Which river is in Paris?,Seine,Po,Elbe,A")
    result = await bank.import_file(new_content, "unit2.csv", overwrite=overwrite)
    assert result.changed == (["Q1-2"] if overwrite else [])
    assert (await bank.load_items())["Q1"] == river


@pytest.mark.parametrize(
    ("stem", "new_stem"),
    [
        ("下列敘述何者正確？", "下列敘述何者不正確？"),
        ("Which equals 3 + 4?", "Which equals 3 + 3?"),
        ("Which of these numbers is prime?", "Which of these numbers is perfect?"),
    ],
)
async def test_stem_that_was_changed_to_fit_the_old_key_conflicts_with_a_corrected_key(bank, stem, new_stem):
    await bank.import_file(f"{HEADER}Q1,{stem},6,7,8,A,\n")
    await bank.edit_item("Q1", answer="B")
    items = await bank.load_items()
    assert count_warnings(await bank.import_file(f"{HEADER}Q1,{new_stem},6,7,8,A,\n")) == {"conflict": 1}
    assert await bank.load_items() == items


async def test_renumbered_questions_keep_their_items(bank):
    await bank.import_file(FILE)
    inserted_row = "Q1,Which ocean is the deepest?,Pacific,Arctic,Indian,A,\n"
    result = await bank.import_file(
        HEADER + inserted_row + RIVER.replace("Q1", "Q2") + MOUNTAIN.replace("Q2", "Q3")
    )
    assert (result.added, result.unchanged) == (["Q1-2"], ["Q1", "Q2"])


@pytest.mark.parametrize("with_originals", [False, True])
async def test_exam_copies_that_come_back_change_nothing(bank, with_originals):
    await bank.import_file(
        "id,text,A,B,C,answer,points,passage_text\nQ1,Why?,x,y,z,A,2,Once upon a time\nQ2,How?,u,v,w,C,2,\n"
    )
    items = await bank.load_items()
    copies = [build_exam_copy(item, number, "CAB") for number, item in enumerate(items.values(), 1)]
    await bank.import_file(
        export_moodle_xml([*copies, *(items.values() if with_originals else ())]), "moodle.xml"
    )
    stored_items = await bank.load_items()
    assert [item.model_dump(exclude={"concepts"}) for item in stored_items.values()] == [
        item.model_dump(exclude={"concepts"}) for item in items.values()
    ]


async def test_key_that_was_corrected_in_a_shuffled_copy_is_relettered(bank):
    await bank.import_file(FILE)
    corrected_item = (await bank.load_items())["Q2"].model_copy(update={"answer": "B"})
    await bank.import_file(export_moodle_xml([build_exam_copy(corrected_item, 1, "CAB")]), "moodle.xml")
    item = (await bank.load_items())["Q2"]
    assert (item.options, item.answer) == (("Fuji", "Everest", "Etna"), "B")


async def test_table_without_its_pictures_directory_keeps_the_stored_pictures(bank):
    await bank.import_file(IMAGE_GIFT, "bank.gift")
    items = await bank.load_items()
    table = export_questions("out.xlsx", list(items.values()), {})["out.xlsx"]
    assert (await bank.import_file(table, "out.xlsx")).unchanged == list(items)
    other_bank = BankHarness(bank.database, f"{bank.name} copy", bank.directory)
    await other_bank.import_file(table, "out.xlsx")
    assert [item.text[:15] for item in (await other_bank.load_items()).values()] == ["Name [picture: "]


async def test_file_that_has_lost_its_linked_picture_keeps_the_stored_one(bank):
    image_file, gift = write_sample_file(bank.directory, "a.png", PNG), '[html]Name <img src\\="a.png">{=dot}'
    await bank.import_file(gift, "bank.gift")
    items = await bank.load_items()
    image_file.unlink()
    await bank.import_file(gift, "bank.gift")
    assert await bank.load_items() == items


async def test_undo_restores_the_edition_and_statistics_and_never_reuses_an_edition(bank):
    await bank.import_file(FILE)
    await bank.call(store_measured_statistics, {"Q2": Statistics(p=0.25)})
    items = await bank.load_items()
    await bank.import_file(FILE.replace("Etna,A", "Etna,B") + "Q3,New?,x,y,z,A,\n")
    result = await bank.undo_import()
    assert (result.deleted, result.restored, await bank.load_items()) == (["Q3"], ["Q2"], items)
    await bank.edit_item("Q2", answer="C")
    assert (await bank.load_items())["Q2"].edition == 3
    with pytest.raises(ConflictError):
        await bank.undo_import(result.import_id)


async def test_undo_keeps_an_item_that_was_edited_since(bank):
    await bank.import_file(FILE)
    await bank.edit_item("Q2", answer="B")
    result = await bank.undo_import()
    assert (result.deleted, result.kept) == (["Q1"], ["Q2"])
    with pytest.raises(NotFoundError):
        await bank.undo_import()
    assert (await bank.import_file(FILE)).added == ["Q1"]
    assert (await bank.load_items())["Q2"].answer == "B"


async def test_accepted_file_version_is_undone_with_its_import(bank):
    await bank.import_file(FILE)
    await bank.edit_item("Q2", answer="B")
    await bank.call(store_measured_statistics, {"Q2": Statistics(p=0.25)})
    items = await bank.load_items()
    result = await bank.import_file(FILE.replace("Etna,A", "Etna,C"))
    record = await bank.call(history.get_import, result.import_id)
    async with bank.database.write() as uow:
        await importer.accept_file_version(uow, record, 1)
    assert (await bank.load_items())["Q2"].answer == "C"
    await bank.undo_import()
    assert await bank.load_items() == items


@pytest.mark.parametrize("seed", range(3))
async def test_random_imports_are_idempotent_and_undo_in_reverse(bank, seed):
    generator, states = random.Random(seed), [{}]
    stems = [
        "蜜蜂採集什麼？",
        "五邊形有幾條邊？",
        "Which river is the longest?",
        "水的沸點是幾度？",
        "Who wrote Emma?",
    ]
    for _ in range(5):
        rows = (
            f"Q{number},{stem},{stem[0]}1,{stem[1]}2,{stem[2]}3,"
            f"{generator.choice('ABC')},{generator.choice(['', 'x', 'y'])}\n"
            for number, stem in enumerate(generator.sample(stems, 3))
        )
        content, file_name = HEADER + "".join(rows), generator.choice(["a.csv", "b.csv"])
        await bank.import_file(content, file_name)
        items = await bank.load_items()
        assert {item.text for item in items.values()} >= {item.text for item in states[-1].values()}
        assert len({item.text for item in items.values()}) == len(items)
        assert len((await bank.import_file(content, file_name)).unchanged) == 3
        if items != states[-1]:
            states.append(items)
    for expected_items in reversed(states[:-1]):
        await bank.undo_import()
        assert await bank.load_items() == expected_items
