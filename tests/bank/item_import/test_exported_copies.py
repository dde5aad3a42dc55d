"""An export that comes back from an LMS changes no key, although its format holds only some credits."""

import pytest

from tests.bank.formats.test_lms_exports import (
    LMS_FILE_NAMES,
    UNIT_ITEM,
    WILDCARD_ITEM,
    build_choice,
    build_typed,
    export_file,
)
from tests.bank.samples import parse_sample_file
from wenda_bank.item import Response
from wenda_bank.item_import.importer import import_items
from wenda_bank.repository import load_bank, store_items

ITEMS = {
    "single": build_choice("single", 1, 0.35, -0.35),
    "single-with-tie": build_choice("single", 0.93, 0.95, 0),
    "multiple": build_choice("multiple", 0.35, 0.65, -1),
    "multiple-near-default": build_choice("multiple", 0.48, 0.52, -0.5),
    "multiple-default": build_choice("multiple", *[1 / 11] * 11, -1 / 11),
    "truefalse": build_typed("truefalse", Response("true"), Response("false", 0.35)),
    "short": build_typed("short", Response("*", 0.07), Response("x", 1, "Yes"), Response("y", 0.35, "Near")),
    "numeric": build_typed("numeric", Response("2.50"), Response("3", 0.35, tolerance=1), Response("*", 0.1)),
    "arrow": build_typed("short", Response("p->q")),
    "wildcards": WILDCARD_ITEM,
    "units": UNIT_ITEM,
}
ITEMS = {name: item.model_copy(update={"id": name, "text": f"Which {name}?"}) for name, item in ITEMS.items()}


@pytest.fixture
async def import_export(database, tmp_path):
    async with database.write() as uow:
        await store_items(uow, "b", list(ITEMS.values()))

    async def import_export(name, *items):
        result = await import_items(
            database, "b", parse_sample_file(tmp_path, name, export_file(name, *items))
        )
        async with database.read() as session:
            return result, {item.id: item for item in (await load_bank(session, "b")).parse_items()}

    return import_export


@pytest.mark.parametrize("name", LMS_FILE_NAMES)
async def test_returning_export_changes_no_grading(import_export, name):
    for _ in range(2):
        result, stored_items = await import_export(name, *ITEMS.values())
        assert (result.added, result.changed, result.drafts, result.warnings["conflict"]) == ([], [], [], [])
        assert {
            item.id: (item.answer, set(item.get_responses()), item.units) for item in stored_items.values()
        } == {item.id: (item.answer, set(item.get_responses()), item.units) for item in ITEMS.values()}


async def test_credit_that_was_edited_in_moodle_is_a_key_change(import_export):
    edited_item = build_choice("single", 1, 0.5, 0, id="single", text="Which single?")
    result, stored_items = await import_export("q.xml", edited_item)
    assert (result.changed, stored_items["single"].responses) == (["single"], edited_item.responses)


async def test_feedback_that_was_edited_in_moodle_is_stored_with_the_exact_credit(import_export):
    responses = (Response("A"), Response("B", 0.35, "Almost"), Response("C", -0.35))
    result, stored_items = await import_export(
        "q.xml", ITEMS["single"].model_copy(update={"responses": responses})
    )
    assert (result.updated, stored_items["single"].responses) == (["single"], responses)


async def test_wrong_answer_that_was_added_in_moodle_is_stored(import_export):
    responses = (*ITEMS["short"].responses, Response("z", 0, "No"))
    _, stored_items = await import_export("q.xml", ITEMS["short"].model_copy(update={"responses": responses}))
    assert stored_items["short"].responses == responses
