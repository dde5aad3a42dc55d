"""Prediction of one item field, by the estimator that cross-validation selects."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np

from wenda_bank.predictions import FeatureEffect, Prediction, PredictionMethod
from wenda_bank.response_functions import FloatArray
from wenda_calibration.ml.ant_colony import ColonyConfig
from wenda_calibration.ml.cross_validation import cross_validate
from wenda_calibration.ml.estimators import (
    Estimator,
    FittedModel,
    GroupMeanModel,
    MlpEstimator,
    ModelTreeEstimator,
    fit_group_mean,
)
from wenda_calibration.ml.preprocessing import Columns, is_categorical
from wenda_calibration.ml.progress import ignore_progress
from wenda_runtime.i18n import LocalizedText

MIN_ITEMS_FOR_ENSEMBLES = 60  # With fewer, only the group mean is evaluated.
MAX_ABLATED_COLUMN_COUNT = 8
MAX_EFFECTS_PER_ITEM = 3
MIN_EFFECT_IN_RMSES = 0.1
MAX_LABEL_LENGTH = 60
ESTIMATORS: dict[PredictionMethod, Estimator] = {
    "mean": fit_group_mean,
    "network": MlpEstimator(),
    "tree": ModelTreeEstimator(ColonyConfig(ant_count=5, generation_count=3)),
}


@dataclass(frozen=True)
class FieldTask:
    """The training data for one field, and the items that lack it."""

    field: str
    training_columns: Columns
    targets: FloatArray  # (training items,)
    new_columns: Columns
    new_item_ids: list[str]
    column_labels: Mapping[str, LocalizedText]


@dataclass(frozen=True)
class FieldReport:
    field: str
    trained_on: int  # The number of training items.
    predicted: int  # The number of items predicted.
    method: PredictionMethod
    errors: dict[PredictionMethod, float]  # The cross-validated RMSE of each method that was evaluated.


def predict_field(task: FieldTask) -> tuple[FieldReport, dict[str, Prediction]]:
    """Return a report and each new item's prediction, clipped to the range of the training targets.

    By the one-standard-error rule, an ensemble is eligible only if it is clearly better than the group mean.
    """
    targets, item_count = task.targets[:, None], len(task.targets)
    methods: list[PredictionMethod] = list(ESTIMATORS) if item_count >= MIN_ITEMS_FOR_ENSEMBLES else ["mean"]
    validations = {
        method: cross_validate(ESTIMATORS[method], task.training_columns, targets) for method in methods
    }
    errors = {method: validation.rmse for method, validation in validations.items()}
    eligible_methods = [
        method
        for method in methods
        if method == "mean" or validations[method].is_better_than(validations["mean"])
    ]
    best_method = min(eligible_methods, key=errors.__getitem__)
    model, rmse = (
        ESTIMATORS[best_method](task.training_columns, targets, ignore_progress),
        errors[best_method],
    )
    values = model.predict(task.new_columns)[:, 0].clip(task.targets.min(), task.targets.max())
    if isinstance(model, GroupMeanModel) and model.column:  # The folds may have grouped by other columns.
        ablated_names = [model.column]
    else:
        ablated_names = list(islice(validations[best_method].importances, MAX_ABLATED_COLUMN_COUNT))
    effects = _compute_feature_effects(model, task, ablated_names, MIN_EFFECT_IN_RMSES * rmse)
    predictions = {
        item_id: Prediction(
            _round_significant(value), _round_significant(rmse), best_method, item_count, item_effects
        )
        for item_id, value, item_effects in zip(task.new_item_ids, values, effects, strict=True)
    }
    return FieldReport(task.field, item_count, len(predictions), best_method, errors), predictions


def _compute_feature_effects(
    model: FittedModel, task: FieldTask, names: list[str], min_effect: float
) -> list[tuple[FeatureEffect, ...]]:
    """Return, for each new item, the columns among `names` whose ablation changes its prediction most."""
    effects = model.predict(task.new_columns) - np.hstack(
        list(model.predict_ablated(task.new_columns, names))
    )
    largest_indices = np.argsort(-abs(effects), axis=1)[:, :MAX_EFFECTS_PER_ITEM]
    return [
        tuple(
            _build_feature_effect(task, names[index], row, effects[row, index])
            for index in indices
            if abs(effects[row, index]) > min_effect
        )
        for row, indices in enumerate(largest_indices)
    ]


def _build_feature_effect(task: FieldTask, name: str, row: int, effect: float) -> FeatureEffect:
    column = task.new_columns[name]
    if is_categorical(column):
        value = column[row][:MAX_LABEL_LENGTH]
    else:
        value = "" if np.isnan(column[row]) else f"{column[row]:.4g}"
    label = LocalizedText(
        "prediction.feature_value",
        feature=task.column_labels.get(name, name)
        if len(name) <= MAX_LABEL_LENGTH
        else name[:MAX_LABEL_LENGTH],
        value=value or LocalizedText("prediction.blank"),
    )
    return FeatureEffect(str(label), _round_significant(effect), label)


def _round_significant(number: float) -> float:
    """Round to 4 significant digits."""
    return float(f"{number:.4g}")
