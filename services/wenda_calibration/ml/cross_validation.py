"""K-fold cross-validation, feature importance by ablation, and error metrics."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wenda_bank.response_functions import FloatArray
from wenda_calibration.ml.estimators import Estimator
from wenda_calibration.ml.preprocessing import Columns, take_rows
from wenda_calibration.ml.progress import ProgressCallback, ignore_progress, scale_progress

FOLD_COUNT = 5
TARGET_HELD_OUT_ROW_COUNT = 500  # No further fold is evaluated once this many rows were held out.
MAX_FOLD_SIZE = 2000


@dataclass(frozen=True)
class CrossValidationResult:
    observed: FloatArray  # (held-out rows, outputs)
    predicted: FloatArray
    importances: dict[str, float]  # By column, in descending order: RMSE with it ablated / RMSE.

    @cached_property
    def squared_errors(self) -> FloatArray:
        squared_errors: FloatArray = np.square(self.predicted - self.observed).sum(axis=1)
        return squared_errors

    @property
    def rmse(self) -> float:
        return math.sqrt(self.squared_errors.mean())

    def is_better_than(self, baseline: CrossValidationResult) -> bool:
        """Return whether the mean squared error is lower by more than one paired standard error."""
        differences = baseline.squared_errors - self.squared_errors
        return bool(differences.mean() > differences.std() / math.sqrt(len(differences)))


def count_evaluated_folds(row_count: int) -> int:
    """Return how many of the `FOLD_COUNT` folds hold out `TARGET_HELD_OUT_ROW_COUNT` rows."""
    return min(FOLD_COUNT, row_count, math.ceil(TARGET_HELD_OUT_ROW_COUNT * FOLD_COUNT / row_count))


def cross_validate(
    estimator: Estimator,
    columns: Columns,
    targets: FloatArray,
    on_progress: ProgressCallback = ignore_progress,
    seed: int = 0,
) -> CrossValidationResult:
    """Evaluate `estimator` on held-out rows. The same `seed` gives the same folds for any estimator."""
    shuffled_rows = np.random.default_rng(seed).permutation(len(targets))
    fold_count = count_evaluated_folds(len(targets))
    on_fold_progress = scale_progress(on_progress, 1 / fold_count)
    observed_folds, predicted_folds, ablated_errors = [], [], np.zeros(len(columns))
    for fold in range(fold_count):
        test_rows = shuffled_rows[fold::FOLD_COUNT][:MAX_FOLD_SIZE]
        training_rows = np.setdiff1d(shuffled_rows, test_rows)
        model = estimator(take_rows(columns, training_rows), targets[training_rows], on_fold_progress)
        test_columns, test_targets = take_rows(columns, test_rows), targets[test_rows]
        observed_folds.append(test_targets)
        predicted_folds.append(model.predict(test_columns))
        ablated_errors += [
            np.square(predictions - test_targets).sum()
            for predictions in model.predict_ablated(test_columns, columns)
        ]
    observed, predicted = np.concatenate(observed_folds), np.concatenate(predicted_folds)
    error = np.square(predicted - observed).sum()
    ratios = np.sqrt(ablated_errors / error) if error else np.ones(len(columns))
    importances = sorted(zip(columns, ratios.tolist(), strict=True), key=lambda pair: -pair[1])
    return CrossValidationResult(observed, predicted, dict(importances))


def compute_regression_metrics(observed: FloatArray, predicted: FloatArray) -> dict[str, float | None]:
    """Return metrics of the errors `predicted` - `observed`. MAPE is in percent, over the nonzero targets."""
    errors, nonzero_mask = predicted - observed, observed != 0
    sd = float(observed.std()) if np.ptp(observed) else 0  # The SD of equal values is rounding error.
    rmse = math.sqrt(np.mean(errors**2))
    relative_errors = abs(errors[nonzero_mask] / observed[nonzero_mask])
    return {
        "rmse": rmse,
        "mad": float(abs(errors).mean()),
        "mape": 100 * float(relative_errors.mean()) if len(relative_errors) else None,
        "mean_error": float(errors.mean()),
        "sd_ratio": float(errors.std()) / sd if sd else None,
        "r2": 1 - (rmse / sd) ** 2 if sd else None,
    }


def compute_confusion_matrix(observed: FloatArray, predicted: FloatArray) -> list[list[int]]:
    """Return counts by true class (rows) and predicted class (columns), from arrays (rows, classes)."""
    counts = np.zeros((observed.shape[1],) * 2, int)
    np.add.at(counts, (observed.argmax(axis=1), predicted.argmax(axis=1)), 1)
    return [list(map(int, row)) for row in counts]
