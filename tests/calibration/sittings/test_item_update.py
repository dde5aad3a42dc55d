"""Which items a sitting updates in the bank, and with which values."""

import numpy as np
import pytest
from pydantic_core import to_json

from tests.calibration.simulation import build_result_rows, simulate_choices
from tests.calibration.sittings.samples import ITEM_IDS, PARAMETERS, ROWS
from tests.support.markers import on_sqlite_only
from tests.support.services import start_services, wait_until
from wenda_bank.item import Item
from wenda_calibration import api
from wenda_runtime.bus.request_reply import send_request
from wenda_runtime.errors import ConflictError

# Option indices (candidates, items). The correct option is always A.
CHOICES = simulate_choices(PARAMETERS.simulate_scores(150)) - 1


def build_choice_items(first_key, **fields):
    return [
        Item(id=item_id, options=tuple("wxyz"), answer=first_key if item_id == "q1" else "A", **fields)
        for item_id in ITEM_IDS
    ]


def build_choice_rows(first_key):
    """Return rows with `CHOICES`, scored with `first_key` for q1 and with A for the other items."""
    key_indices = ["ABCD".index(first_key)] + [0] * 11
    rows = build_result_rows(np.equal(CHOICES, key_indices).astype(float), ITEM_IDS)
    letters = np.array(list("ABCD"))[CHOICES].tolist()
    return [
        row | {"choices": dict(zip(ITEM_IDS, row_letters, strict=True))}
        for row, row_letters in zip(rows, letters, strict=True)
    ]


@on_sqlite_only
async def test_results_are_blended_with_the_authored_estimates(stopped_calibration, settings):
    harness = stopped_calibration
    await harness.store_items(
        [Item(id="q1", p=0.9, discrimination=0.1, seconds=100), *ITEM_IDS[1:], "unused"]
    )
    async with start_services(settings, "calibration"):
        result = await harness.calibrate_results([row | {"seconds": {"q1": 30}} for row in ROWS])
    (first, second, *_), items = result["items"], await harness.load_items()
    assert (result["candidates"], result["revision"], result["linked"]) == (40, 1, False)
    assert "unlinked" in result["notes"][0]
    assert [item["id"] for item in result["items"]] == ITEM_IDS
    assert items["q1"].p == first["bank"]["p"] == pytest.approx((30 * 0.9 + 40 * first["p"]) / 70)
    assert items["q1"].discrimination == pytest.approx((30 * 0.1 + 40 * first["discrimination"]) / 70)
    assert items["q1"].seconds == pytest.approx(60)
    assert (items["q2"].p, items["q2"].a, items["q2"].b) == pytest.approx([second[name] for name in "pab"])
    assert items["unused"] == Item(id="unused")


async def test_a_mis_keyed_item_on_shuffled_papers_is_held_even_if_the_papers_arrive_late(
    running_calibration,
):
    harness, rng = running_calibration, np.random.default_rng(3)
    await harness.store_items(build_choice_items("B"))
    rows, papers = build_choice_rows("B"), []
    for row in rows:
        orders = {item_id: "".join(rng.permutation(list("ABCD"))) for item_id in ITEM_IDS}
        papers.append({"candidate": row["candidate"], "options": orders})
        row["choices"] = {
            item_id: "abcd"[orders[item_id].index(letter)] for item_id, letter in row["choices"].items()
        }
    await harness.calibrate_results(rows)
    exam = {"bank": "maths", "exam_id": "quiz", "papers": papers}
    await send_request(harness.database, "exam.assembled", to_json(exam))

    async def list_later_revisions():
        return (await harness.list_calibrated_events())[1:]

    [result] = await wait_until(list_later_revisions)
    findings = result["items"][0]
    assert [option["n"] for option in findings["options"]] == np.bincount(CHOICES[:, 0]).tolist()
    assert (findings["flags"][0]["kind"], findings["flags"][0]["subject"]) == ("mis-keyed", "A")
    assert [item.id for item in (await harness.load_items()).values() if item.held] == ["q1"]


async def test_a_cleared_item_keeps_its_statistics_and_is_not_held_again(running_calibration):
    harness, rows = running_calibration, build_choice_rows("B")
    await harness.store_items(build_choice_items("B"))
    await harness.calibrate_results(rows)
    held_item = (await harness.load_items())["q1"]
    await harness.run_in_transaction(api.clear_item, "maths", "q1")
    assert (await harness.load_items())["q1"] == held_item.model_copy(update={"held": False})
    await harness.calibrate_results(rows, sitting_id="again")
    assert not (await harness.load_items())["q1"].held
    with pytest.raises(ConflictError, match="is not held"):
        await harness.run_in_transaction(api.clear_item, "maths", "q1")


@on_sqlite_only
async def test_scores_by_a_wrong_key_do_not_update_an_item_whose_key_is_correct(running_calibration):
    harness = running_calibration
    await harness.store_items(build_choice_items("A", p=0.6))
    authored_items = await harness.load_items()
    result = await harness.calibrate_results(build_choice_rows("B"))
    assert "Marked by a wrong key, so left as they are in the bank: q1." in result["notes"]
    assert (await harness.load_items())["q1"].held
    await harness.run_in_transaction(api.clear_item, "maths", "q1")
    assert (await harness.load_items())["q1"] == authored_items["q1"]
    regraded, *_ = (await harness.calibrate_results(build_choice_rows("A")))["items"]
    assert (await harness.load_items())["q1"].discrimination == pytest.approx(regraded["discrimination"])


@on_sqlite_only
async def test_results_from_before_an_edit_do_not_update_the_item(running_calibration):
    harness = running_calibration
    await harness.store_items([Item(id=item_id, text="old", answer="1") for item_id in ITEM_IDS])
    await harness.calibrate_results(ROWS[:30])
    await harness.store_items([Item(id="q1", text="old", answer="2")])
    partly_outdated = await harness.calibrate_results(ROWS[30:])
    assert (await harness.load_items())["q1"].p is None
    assert (
        "Changed since these results came, so left as they are in the bank: q1." in partly_outdated["notes"]
    )
    regraded = await harness.calibrate_results(ROWS)
    assert (await harness.load_items())["q1"].p == pytest.approx(regraded["items"][0]["p"])


@on_sqlite_only
async def test_rounded_maximum_scores_are_still_dichotomous(running_calibration):
    await running_calibration.store_items(ITEM_IDS)
    rows = build_result_rows(PARAMETERS.simulate_scores(40) * 0.79, ITEM_IDS)
    result = await running_calibration.calibrate_results(rows, points=dict.fromkeys(ITEM_IDS, 0.78947))
    assert result["model"] == "2pl"


@on_sqlite_only
async def test_an_item_graded_for_too_few_candidates_is_skipped_with_a_localized_note(running_calibration):
    harness = running_calibration
    await harness.store_items(ITEM_IDS)
    ungraded_rows = [row | {"scores": row["scores"] | {"q12": None}} for row in ROWS[3:]]
    result = await harness.calibrate_results([*ROWS[:3], *ungraded_rows])
    assert (result["model"], result["items"][-1]["n"]) == ("2pl", 3)
    assert (await harness.load_items())["q12"].p is None
    stored_result = await harness.run_query(api.load_sitting_result, "maths", "quiz")
    assert list(map(str, stored_result.note_messages)) == result["notes"]
    expected_note = "已評分的考生不到 4 位，因此題庫中這些試題的數值不變：q12。"
    assert stored_result.note_messages[-1].render("zh-Hant") == expected_note


@pytest.mark.parametrize("candidate_count", [0, 1])
@on_sqlite_only
async def test_a_tiny_sitting_of_calibrated_items_gets_a_result(running_calibration, candidate_count):
    await running_calibration.store_items(ITEM_IDS)
    await running_calibration.calibrate_results(ROWS)
    result = await running_calibration.calibrate_results(ROWS[:candidate_count], exam_id="tiny")
    assert result["candidates"] == candidate_count


@on_sqlite_only
async def test_a_quiz_too_short_to_rank_candidates_does_not_update_discrimination(running_calibration):
    await running_calibration.store_items([Item(id=item_id, discrimination=0.2) for item_id in ITEM_IDS])
    rows = [{"candidate": f"s{index}", "scores": {"q1": int(index % 10 > 0)}} for index in range(40)]
    await running_calibration.calibrate_results(rows)
    item = (await running_calibration.load_items())["q1"]
    assert (item.p, item.discrimination) == (pytest.approx(0.9), 0.2)


@on_sqlite_only
async def test_a_sitting_with_only_zeros_changes_nothing(running_calibration):
    harness = running_calibration
    await harness.store_items([Item(id=item_id, p=0.6, a=1, b=0) for item_id in ITEM_IDS])
    authored_items = await harness.load_items()
    result = await harness.calibrate_results(build_result_rows(np.zeros((25, 12)), ITEM_IDS))
    assert await harness.load_items() == authored_items
    assert any("Every candidate earned nothing" in note for note in result["notes"])


@on_sqlite_only
async def test_an_outlier_does_not_become_an_items_maximum_score(running_calibration):
    harness = running_calibration
    await harness.store_items(ITEM_IDS)
    result = await harness.calibrate_results(
        [ROWS[0] | {"scores": ROWS[0]["scores"] | {"q1": 11}}, *ROWS[1:]]
    )
    assert [item.id for item in (await harness.load_items()).values() if item.p is None] == ["q1"]
    assert any("far above the rest" in note for note in result["notes"])
