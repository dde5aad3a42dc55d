"""A sitting that grossly contradicts its items' history waits for a teacher."""

import numpy as np
import pytest

from tests.calibration.bank_simulation import SimulatedBank
from tests.calibration.simulation import TrueParameters, build_result_rows
from tests.support.markers import on_postgresql_only, on_sqlite_only
from tests.support.services import TIMEOUT_SECONDS
from wenda_bank.item import Item
from wenda_bank.response_functions import compute_3pl_probability
from wenda_calibration import api
from wenda_calibration.sittings.calibrator import reanalyze_sitting
from wenda_runtime.bus.request_reply import wait_for_response
from wenda_runtime.errors import ConflictError

PARAMETERS = TrueParameters(np.full(20, 1.3), np.linspace(-2, 1.5, 20))
ITEM_IDS = PARAMETERS.item_ids
HISTORY_SCORES = PARAMETERS.simulate_scores(90)
CLASS_SCORES = PARAMETERS.simulate_scores(30, seed=2)
SOUND_ROWS = build_result_rows(CLASS_SCORES, ITEM_IDS)
REVERSED_ROWS = build_result_rows(CLASS_SCORES[:, ::-1], ITEM_IDS)


@pytest.fixture(scope="module")
def bank():
    return SimulatedBank(ITEM_IDS).add_sittings(HISTORY_SCORES)


def apply_wrong_key(scores, columns):
    """Return `scores` with `columns` marked by one of three equally popular distractors."""
    marked = scores.copy()
    marked[:, columns] = ((1 - scores) * (np.random.default_rng(0).random(scores.shape) < 1 / 3))[:, columns]
    return marked


@pytest.mark.parametrize(
    ("scores", "expected_kind"),
    [
        (CLASS_SCORES[:, np.random.default_rng(0).permutation(20)], "shuffled_columns"),
        (1 - CLASS_SCORES, "shuffled_columns"),
        (apply_wrong_key(CLASS_SCORES, slice(None)), "wrong_key"),
        (apply_wrong_key(CLASS_SCORES, slice(0, 20, 2)), "wrong_key"),
        (CLASS_SCORES / 5, "wrong_scale"),
    ],
    ids=["shuffled", "inverted", "whole key", "half the key", "scale"],
)
def test_corrupted_scores_contradict_the_history(bank, scores, expected_kind):
    assert bank.find_contradiction(scores).kind == expected_kind


def test_a_contradiction_names_the_items_with_a_wrong_key(bank):
    item_ids = bank.find_contradiction(apply_wrong_key(CLASS_SCORES, slice(0, 10))).item_ids
    assert set(ITEM_IDS[:7]) <= set(item_ids)
    assert len(set(item_ids) - set(ITEM_IDS[:10])) <= 1


@pytest.mark.parametrize(
    "scores",
    [
        PARAMETERS.simulate_scores(30, -2, seed=3),
        PARAMETERS.simulate_scores(30, 2, seed=3),
        PARAMETERS.simulate_scores(1000, 0.5, seed=3),
        apply_wrong_key(CLASS_SCORES, [0, 5]),
    ],
    ids=["weak", "strong", "large", "two wrong keys"],
)
def test_an_unusual_class_does_not_contradict_the_history(bank, scores):
    assert bank.find_contradiction(scores) is None


def test_an_adaptive_test_on_which_all_items_look_equally_hard_does_not_contradict_the_history(bank):
    rng = np.random.default_rng(0)
    theta, scores = rng.normal(size=200), np.full((200, 20), np.nan)
    grid, log_posteriors = np.linspace(-4, 4, 41), np.tile(-0.5 * np.linspace(-4, 4, 41) ** 2, (200, 1))
    for _ in range(8):
        distances = abs(grid[log_posteriors.argmax(axis=1), None] - PARAMETERS.b)
        items = np.where(np.isnan(scores), distances, np.inf).argmin(axis=1)
        is_correct = rng.random(200) < compute_3pl_probability(theta, 1.3, PARAMETERS.b[items], 0)
        scores[np.arange(200), items] = is_correct
        curves = compute_3pl_probability(grid, 1.3, PARAMETERS.b[items, None], 0)
        log_posteriors += np.log(np.where(is_correct[:, None], curves, 1 - curves))
    assert bank.find_contradiction(scores) is None


@pytest.fixture
async def harness(running_calibration):
    await running_calibration.store_items([Item(id=item_id, points=1) for item_id in ITEM_IDS])
    await running_calibration.calibrate_results(
        build_result_rows(HISTORY_SCORES, ITEM_IDS), exam_id="history"
    )
    return running_calibration


async def get_state(harness):
    return (await harness.run_query(api.list_sittings))[0].state


@on_postgresql_only
async def test_a_held_sitting_updates_the_bank_only_once_it_is_accepted(harness):
    items_before = await harness.load_items()
    result = await harness.calibrate_results(REVERSED_ROWS)
    assert result["hold"]["message"]["code"] == "sitting_hold.shuffled_columns"
    assert {"q1", "q20"} <= set(result["hold"]["item_ids"])
    assert {item["bank"] for item in result["items"]} == {None}
    assert (await get_state(harness), await harness.load_items()) == ("held", items_before)
    assert (await reanalyze_sitting(harness.database, "maths", "quiz")).result.candidates == 30

    correlation_id = await harness.run_in_transaction(api.accept_sitting, "maths", "quiz")
    response = await wait_for_response(harness.database, correlation_id, timeout_seconds=TIMEOUT_SECONDS)
    assert (response.data["hold"], response.data["revision"]) == (None, 2)
    assert await get_state(harness) == "calibrated"
    assert (await harness.load_items())["q1"].p < items_before["q1"].p - 0.1
    with pytest.raises(ConflictError, match="is not waiting"):
        await harness.run_in_transaction(api.accept_sitting, "maths", "quiz")


@on_sqlite_only
async def test_each_regrade_is_checked_and_a_held_one_leaves_the_earlier_results_in_the_bank(harness):
    items_before = await harness.load_items()
    await harness.calibrate_results(REVERSED_ROWS)
    assert (await harness.calibrate_results(SOUND_ROWS))["hold"] is None
    sound_items = await harness.load_items()
    assert sound_items != items_before
    assert (await harness.calibrate_results(REVERSED_ROWS))["hold"]
    assert await harness.load_items() == sound_items
    await api.withdraw_and_recalibrate_sitting(harness.database, "maths", "quiz")
    assert (await get_state(harness), await harness.load_items()) == ("withdrawn", items_before)
