"""Selection of the estimator for one field, and the feature effects of its predictions."""

import numpy as np
import pytest

from wenda_bank.item import Item
from wenda_calibration.item_prediction.features import extract_item_features
from wenda_calibration.item_prediction.model_selection import FieldTask, predict_field
from wenda_calibration.ml.preprocessing import take_rows

NEW_ITEM_COUNT = 10


def build_task(items, seconds):
    """Return the task of predicting the first `NEW_ITEM_COUNT` of `items` from the others."""
    features = extract_item_features(items)
    new_rows, training_rows = np.split(np.arange(len(items)), [NEW_ITEM_COUNT])
    return FieldTask(
        "seconds",
        take_rows(features.columns, training_rows),
        seconds[training_rows],
        take_rows(features.columns, new_rows),
        [items[row].id for row in new_rows],
        features.labels,
    )


def test_an_ensemble_is_selected_when_it_outperforms_the_group_mean():
    rng = np.random.default_rng(0)
    lengths = np.append([200, 10], rng.integers(10, 200, 88))
    items = [Item(id=str(index), text="題" * length) for index, length in enumerate(lengths)]
    report, predictions = predict_field(build_task(items, lengths + rng.normal(0, 5, 90)))
    assert report.errors[report.method] < report.errors["mean"] / 4
    assert [predictions["0"].value, predictions["1"].value] == pytest.approx([200, 10], abs=15)
    assert "length of text = 200" in [
        driver.name for driver in predictions["0"].drivers if driver.effect > 20
    ]


def test_the_group_mean_is_selected_when_no_ensemble_outperforms_it():
    rng = np.random.default_rng(0)
    items = [Item(id=str(index), type="AB"[index % 2], text="x" * rng.integers(99)) for index in range(90)]
    report, predictions = predict_field(
        build_task(items, 60 + 30 * (np.arange(90) % 2) + rng.normal(0, 10, 90))
    )
    assert (report.method, set(report.errors)) == ("mean", {"mean", "network", "tree"})
    assert predictions["1"].error == pytest.approx(10, rel=0.2)
    [driver] = predictions["1"].drivers
    assert (driver.name, driver.label.render("zh-Hant")) == ("type = B", "題型 = B")


def test_the_grouping_column_is_reported_whatever_its_cross_validated_importance():
    items = [Item(id=str(index), type="ABC"[index % 3]) for index in range(30)]
    grouped_predictions = []
    for seconds in np.random.default_rng(0).normal(60, 10, (40, 30)):
        _, predictions = predict_field(build_task(items, seconds))
        grand_mean = seconds[NEW_ITEM_COUNT:].mean()
        grouped_predictions += [
            prediction
            for prediction in predictions.values()
            if abs(prediction.value - grand_mean) > 0.11 * prediction.error
        ]
    assert grouped_predictions
    assert all(prediction.drivers for prediction in grouped_predictions)
