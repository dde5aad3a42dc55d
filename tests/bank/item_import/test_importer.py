"""Importing again creates no duplicates, preserves calibration, and flags the items that changed."""

import asyncio

import pytest
from sqlmodel import select

from tests.bank.samples import PNG, parse_sample_file
from wenda_bank.formats.writers import export_questions
from wenda_bank.images import compute_image_name, find_image_names
from wenda_bank.item import Item, Statistics
from wenda_bank.item_import.importer import import_items
from wenda_bank.repository import (
    list_banks,
    load_bank,
    load_images,
    load_items,
    store_items,
    store_measured_statistics,
)
from wenda_bank.schema import ImportRow

HEADER = "text,A,B,answer\n"
ROWS = [
    "Which river is the longest?,Nile,Rhine,A\n",
    "Which moutain is the highest?,Fuji,Everest,B\n",
    "2 + 2,4,5,A\n",
]
RESPACED_CSV = HEADER + "".join(reversed(ROWS)).replace("is the", "is  the")


@pytest.fixture
def import_file(database, tmp_path):
    async def import_file(content, name="bank.csv", **options):
        return await import_items(database, "b", parse_sample_file(tmp_path, name, content), **options)

    return import_file


async def load_stored_items(database):
    async with database.read() as session:
        return (await load_bank(session, "b")).parse_items()


async def store_calibration(database, item_ids):
    async with database.write() as uow:
        await store_measured_statistics(uow, "b", dict.fromkeys(item_ids, Statistics(p=0.25, held=True)))


async def test_reordered_and_respaced_questions_match_the_stored_items(database, import_file):
    first_result = await import_file(HEADER + "".join(ROWS))
    second_result = await import_file(RESPACED_CSV)
    assert (second_result.added, second_result.changed) == ([], [])
    assert [item.id for item in await load_stored_items(database)] == first_result.added


async def test_bank_version_increases_only_if_an_item_differs(import_file):
    await import_file(HEADER + "".join(ROWS))
    version = (await import_file(RESPACED_CSV)).version
    assert (await import_file(HEADER + "".join(ROWS))).version == version + 1
    assert (await import_file(HEADER + "".join(ROWS))).version == version + 1


async def test_changed_question_keeps_its_id_and_needs_recalibration(database, import_file):
    item_ids = (await import_file(HEADER + "".join(ROWS))).added
    await store_calibration(database, item_ids)
    result = await import_file(HEADER + "".join(ROWS).replace("moutain", "mountain").replace("5,A", "5,B"))
    assert (result.unchanged, result.changed) == (item_ids[:1], item_ids[1:])
    states = [
        (item.edition, item.needs_recalibration, item.p, item.held)
        for item in await load_stored_items(database)
    ]
    assert states == [(1, False, 0.25, True), (2, True, 0.25, True), (2, True, None, False)]


async def test_calibration_clears_the_recalibration_flag(database, import_file):
    item_ids = (await import_file(HEADER + "".join(ROWS))).added
    await store_calibration(database, item_ids)
    await import_file(HEADER + "".join(ROWS).replace("moutain", "mountain").replace("5,A", "5,B"))
    assert any(item.needs_recalibration for item in await load_stored_items(database))
    await store_calibration(database, item_ids)
    assert not any(item.needs_recalibration for item in await load_stored_items(database))


async def test_similar_question_from_another_file_is_added(database, import_file):
    await import_file(HEADER + ROWS[0])
    await import_file(HEADER + "What is 12 + 30?,42,43,A\n")
    assert len((await import_file(HEADER + ROWS[0] + "What is 11 + 31?,42,43,A\n")).added) == 1
    assert len(await load_stored_items(database)) == 3


@pytest.mark.parametrize("name", ["out.csv", "out.xml", "out.gift", "out.zip"])
async def test_importing_an_export_preserves_the_item(database, import_file, name):
    await import_file(
        "id,type,text,A,B,answer,p,concepts,passage_text,dok\n第1題,單選題,Why,x,y,A,0.9,sets:3,Once,2\n"
    )
    await store_calibration(database, ["第1題"])
    [original_item] = await load_stored_items(database)
    result = await import_file(export_questions(name, [original_item], {})[name], name)
    assert (result.added, result.changed) == ([], [])
    [reimported_item] = await load_stored_items(database)
    assert reimported_item.model_dump(exclude={"points", "attributes"}) == original_item.model_dump(
        exclude={"points", "attributes"}
    )
    async with database.read() as session:
        assert (await load_items(session, "b", [reimported_item.id], as_authored=True))[
            reimported_item.id
        ].p == 0.9


async def test_statistics_table_does_not_change_question_text(database, import_file):
    await import_file("id,text,A,B,answer\nq1,Why,x,y,A\n")
    assert (await import_file("id,minutes\nq1,2\n")).updated == ["q1"]
    [item] = await load_stored_items(database)
    assert (item.text, item.answer, item.seconds, item.edition) == ("Why", "A", 120, 1)


async def test_dry_run_stores_nothing(database, import_file):
    assert len((await import_file(HEADER + "".join(ROWS), dry_run=True)).added) == 3
    async with database.read() as session:
        assert await list_banks(session) == []


async def test_shared_image_is_stored_once(database, import_file, tmp_path):
    (tmp_path / "a.png").write_bytes(PNG)
    await import_file('[html]One <img src\\="a.png">{T}\n\n[html]Two <img src\\="a.png">{F}', "bank.gift")
    async with database.read() as session:
        assert await load_images(session, "b", find_image_names(await load_stored_items(database))) == {
            compute_image_name(PNG): PNG
        }


async def test_concurrent_imports_create_no_duplicates(database, import_file, monkeypatch):
    monkeypatch.setattr("wenda_bank.item_import.importer.ROWS_PER_TRANSACTION", 2)
    csv_with_ids = "id," + HEADER + "".join(f"k{number},{row}" for number, row in enumerate(ROWS))
    await asyncio.gather(import_file(HEADER + "".join(ROWS), "one.csv"), import_file(csv_with_ids, "two.csv"))
    assert len(await load_stored_items(database)) == 3
    async with database.read() as session:
        assert (await session.exec(select(ImportRow).filter_by(state="pending"))).all() == []


async def test_editing_the_text_increments_the_edition(database):
    for text in ("Why", "Why", "How"):
        async with database.write() as uow:
            await store_items(uow, "b", [Item(id="q", text=text)])
    assert [(item.text, item.edition) for item in await load_stored_items(database)] == [("How", 2)]
