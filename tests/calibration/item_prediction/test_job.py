"""Prediction runs, their schedule, and the use of predictions by calibration and assembly."""

import asyncio
from datetime import timedelta
from unittest.mock import AsyncMock

import numpy as np
import pytest

from tests.support.command import run_wenda_json
from tests.support.markers import on_sqlite_only
from tests.support.services import start_services, wait_until
from wenda_assembly.diagnostics.notes import list_predicted_item_ids
from wenda_assembly.model.item_pool import ItemPool
from wenda_bank.item import Item
from wenda_bank.item_statistics import Statistics
from wenda_bank.prediction_repository import (
    load_item_predictions,
    load_prediction_rows,
    parse_applicable_predictions,
)
from wenda_bank.repository import get_bank_version, load_bank, store_measured_statistics
from wenda_bank.response_functions import compute_logistic
from wenda_calibration.item_prediction import job
from wenda_calibration.item_prediction.job import predict_bank

EASY_STATISTICS = {"p": 0.85, "b": -2, "a": 1.2, "discrimination": 0.3, "seconds": 30}
HARD_STATISTICS = {"p": 0.15, "b": 2, "a": 0.9, "discrimination": 0.5, "seconds": 300}
NEW_EASY_ITEM = Item(id="new-easy", type="single", text="1 + 1")
NEW_HARD_ITEM = Item(id="new-hard", type="essay", text="Why?")
NEW_ITEMS = [NEW_EASY_ITEM, NEW_HARD_ITEM]


def build_training_items(item_count=40):
    return [
        Item(id=f"q{index}", type="single", **EASY_STATISTICS)
        if index % 2
        else Item(id=f"q{index}", type="essay", **HARD_STATISTICS)
        for index in range(item_count)
    ]


async def run_prediction(harness, offload=asyncio.to_thread):
    return await predict_bank(harness.database, "maths", offload)


async def load_predictions(harness, item_id):
    return await harness.run_query(load_item_predictions, "maths", item_id)


@pytest.fixture
async def harness(stopped_calibration):
    """A bank with 40 items to train on and the two new items."""
    await stopped_calibration.store_items([*build_training_items(), *NEW_ITEMS])
    return stopped_calibration


async def test_missing_fields_are_predicted_without_changing_the_items(harness):
    items_before = await harness.load_items()
    await run_prediction(harness)
    predictions = await load_predictions(harness, "new-hard")
    values = {field: prediction.value for field, prediction in predictions.items()}
    assert values == pytest.approx(HARD_STATISTICS, rel=0.25)
    assert await harness.load_items() == items_before


@on_sqlite_only
async def test_authored_fields_are_not_predicted(harness):
    await harness.store_items([Item(id="authored", type="essay", p=0.9, seconds=10)])
    await run_prediction(harness)
    assert list(await load_predictions(harness, "authored")) == ["discrimination"]


async def test_a_repeated_run_does_not_change_the_bank_version(harness):
    assert [(await run_prediction(harness)).bank_version for _ in range(2)] == [2, 2]


@on_sqlite_only
async def test_a_measurement_supersedes_a_prediction(harness):
    await run_prediction(harness)
    statistics = {"new-hard": Statistics(p=0.5, discrimination=0.2)}
    await harness.run_in_transaction(store_measured_statistics, "maths", statistics)
    assert list(await load_predictions(harness, "new-hard")) == ["seconds"]


@on_sqlite_only
async def test_an_edit_invalidates_the_predictions_of_an_item(harness):
    await run_prediction(harness)
    await harness.store_items([Item(id="new-easy", type="single", text="Another question")])
    assert await load_predictions(harness, "new-easy") == {}


@on_sqlite_only
async def test_an_item_that_is_edited_during_a_run_gets_no_prediction(harness):
    async def edit_and_run(function, argument):
        await harness.store_items([Item(id="new-easy", text="Another question")])
        return function(argument)

    await run_prediction(harness, edit_and_run)
    assert await load_predictions(harness, "new-easy") == {}
    assert await load_predictions(harness, "new-hard")


@pytest.fixture
def predict_bank_spy(monkeypatch):
    spy = AsyncMock(side_effect=predict_bank)
    monkeypatch.setattr(job, "predict_bank", spy)
    return spy


async def poll_from_two_replicas(harness):
    await asyncio.gather(
        *(job.predict_due_banks(harness.database, asyncio.to_thread, asyncio.Event()) for _ in range(2))
    )


def advance_clock_one_day(monkeypatch):
    later_time = job.get_current_time() + timedelta(days=1, minutes=1)
    monkeypatch.setattr(job, "get_current_time", lambda: later_time)


async def test_replicas_run_a_changed_bank_once_a_day(stopped_calibration, predict_bank_spy, monkeypatch):
    await stopped_calibration.store_items([*build_training_items(), NEW_EASY_ITEM])
    await poll_from_two_replicas(stopped_calibration)
    assert predict_bank_spy.await_count == 1
    await stopped_calibration.store_items([NEW_HARD_ITEM])
    await poll_from_two_replicas(stopped_calibration)
    assert predict_bank_spy.await_count == 1
    advance_clock_one_day(monkeypatch)
    await poll_from_two_replicas(stopped_calibration)
    assert predict_bank_spy.await_count == 2
    assert await load_predictions(stopped_calibration, "new-hard")


async def test_an_unchanged_bank_is_not_run_again(harness, predict_bank_spy, monkeypatch):
    await poll_from_two_replicas(harness)
    advance_clock_one_day(monkeypatch)
    await poll_from_two_replicas(harness)
    assert predict_bank_spy.await_count == 1


@on_sqlite_only
async def test_the_service_runs_the_job(harness, settings, monkeypatch):
    monkeypatch.setattr(job, "POLL_INTERVAL_SECONDS", 0.05)
    async with start_services(settings, "calibration"):
        assert (await wait_until(lambda: load_predictions(harness, "new-easy")))["p"].value > 0.7


@pytest.fixture
async def first_sitting(running_calibration):
    """The true difficulties and the result rows of 8 candidates on 10 new items.

    The banks `maths` and `control` hold the same items, but only `maths` has predictions.
    """
    rng = np.random.default_rng(0)
    new_items = [Item(id=f"n{index}", type="single" if index % 2 else "essay") for index in range(10)]
    difficulties = np.tile([2, -2], 5) + rng.normal(0, 0.2, 10)
    scores = rng.random((8, 10)) < compute_logistic(rng.normal(size=(8, 1)) - difficulties)
    rows = [
        {"candidate": candidate, "scores": {f"n{index}": int(score) for index, score in enumerate(row)}}
        for candidate, row in enumerate(scores)
    ]
    for bank in ("maths", "control"):
        await running_calibration.store_items([*build_training_items(), *new_items], bank)
    await run_prediction(running_calibration)
    return difficulties, rows


def get_difficulties(result):
    return [item["b"] for item in result["items"]]


@on_sqlite_only
async def test_a_prediction_is_a_prior_but_not_an_anchor(running_calibration, first_sitting):
    difficulties, rows = first_sitting
    result = await running_calibration.calibrate_results(rows)
    control_result = await running_calibration.calibrate_results(rows, bank="control")
    control_error = np.std(get_difficulties(control_result) - difficulties)
    assert np.std(get_difficulties(result) - difficulties) < 0.7 * control_error
    assert not result["linked"]


@on_sqlite_only
async def test_a_regrade_uses_the_same_predicted_prior(running_calibration, first_sitting):
    _, rows = first_sitting
    result = await running_calibration.calibrate_results(rows)
    await run_prediction(running_calibration)
    regraded_result = await running_calibration.calibrate_results(rows[:1])
    assert get_difficulties(regraded_result) == pytest.approx(get_difficulties(result), abs=1e-3)


@on_sqlite_only
async def test_the_command_reports_fields_with_too_few_items(stopped_calibration, settings, tmp_path):
    timed_items = [Item(id=f"t{index}", seconds=60) for index in range(8)]
    await stopped_calibration.store_items([*build_training_items(4), *timed_items, *NEW_ITEMS])
    [report] = await asyncio.to_thread(
        run_wenda_json, tmp_path, "bank", "predict", "maths", data_dir=settings.data_dir
    )
    assert [(field["field"], field["predicted"]) for field in report["fields"]] == [("seconds", 2)]
    assert "p: 4 items have it, and predicting needs 10." in report["notes"]
    assert await stopped_calibration.run_query(get_bank_version, "maths") == report["bank_version"]


@on_sqlite_only
async def test_assembly_selects_by_predicted_values_but_issues_unmodified_items(harness):
    await run_prediction(harness)
    async with harness.database.read() as session:
        bank, rows = await load_bank(session, "maths"), await load_prediction_rows(session, "maths")
    items = bank.parse_items()
    pool = ItemPool(items, bank.version, parse_applicable_predictions(items, rows))
    assert pool.get_numbers("minutes")[-2:] == pytest.approx([0.5, 5], rel=0.1)
    levels = pool.get_labels("level")
    assert [levels.names[code] for code in levels.codes[-2:]] == ["easy", "hard"]
    assert list_predicted_item_ids(pool, [np.array([0, 41])]) == ["new-hard"]
    assert pool.get_item("new-hard") == NEW_HARD_ITEM
