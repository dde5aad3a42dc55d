"""Cross-validation of an estimator on a dataset, and prediction of the dataset's new rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel

from wenda_calibration.ml.cross_validation import (
    CrossValidationResult,
    compute_confusion_matrix,
    compute_regression_metrics,
    count_evaluated_folds,
    cross_validate,
)
from wenda_calibration.ml.estimators import MlpEstimator, ModelPipeline, ModelTreeEstimator
from wenda_calibration.ml.mlp import MlpEnsemble
from wenda_calibration.ml.progress import ProgressCallback, ignore_progress, scale_progress
from wenda_calibration.ml.rule_extraction import LeafRule, extract_rules
from wenda_calibration.serialization import EnglishJsonText
from wenda_calibration.table_prediction.dataset import Dataset
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.i18n import LocalizedText

RECOMMENDED_ROWS_PER_WEIGHT = 5


@dataclass(frozen=True)
class ColumnImportance:
    column: str
    error_ratio: float  # The RMSE with the column ablated, divided by the RMSE with it.


class TablePrediction(BaseModel, frozen=True):
    predictions: list[float] | list[str]
    metrics: dict[str, Any]  # On held-out rows of the training table.
    importance: list[ColumnImportance]
    rules: list[LeafRule]
    notes: list[EnglishJsonText]


def fit_and_predict(
    dataset: Dataset,
    estimator: MlpEstimator | ModelTreeEstimator,
    on_progress: ProgressCallback = ignore_progress,
) -> TablePrediction:
    """Cross-validate `estimator`, then fit it to all training rows and predict the new rows."""
    columns, targets, classes = dataset.training_columns, dataset.targets, dataset.classes
    if classes and isinstance(estimator, ModelTreeEstimator):
        raise InvalidInputError("prediction.tree_needs_numbers")
    final_fit_weight = 1 / (count_evaluated_folds(len(targets)) + 1)
    validation = cross_validate(
        estimator, columns, targets, scale_progress(on_progress, 1 - final_fit_weight), estimator.seed
    )
    model = estimator(columns, targets, scale_progress(on_progress, final_fit_weight))
    outputs = model.predict(dataset.new_columns)
    return TablePrediction(
        predictions=[classes[index] for index in outputs.argmax(axis=1)]
        if classes
        else outputs[:, 0].tolist(),
        metrics={"rows": len(validation.observed), **_compute_metrics(validation, classes)},
        importance=[ColumnImportance(column, ratio) for column, ratio in validation.importances.items()],
        rules=extract_rules(model, columns),
        notes=[*dataset.notes, *_iter_warnings(model, validation, len(targets))],
    )


def _compute_metrics(validation: CrossValidationResult, classes: list[str]) -> dict[str, Any]:
    if not classes:
        return compute_regression_metrics(validation.observed, validation.predicted)
    confusion = compute_confusion_matrix(validation.observed, validation.predicted)
    accuracy = float(np.trace(confusion) / np.sum(confusion))
    return {"accuracy": accuracy, "classes": classes, "confusion": confusion}


def _iter_warnings(
    model: ModelPipeline, validation: CrossValidationResult, row_count: int
) -> Iterator[LocalizedText]:
    weight_count = model.ensemble.weights_per_member if isinstance(model.ensemble, MlpEnsemble) else 0
    if row_count < RECOMMENDED_ROWS_PER_WEIGHT * weight_count:
        yield LocalizedText(
            "prediction.few_rows_per_weight",
            weight_count=weight_count,
            row_count=row_count,
            rows_per_weight=RECOMMENDED_ROWS_PER_WEIGHT,
        )
    if validation.rmse**2 >= validation.observed.var(axis=0).sum():
        yield LocalizedText("prediction.no_better_than_mean")
