"""Feature importance and error metrics."""

import numpy as np
import pytest

from wenda_calibration.ml.cross_validation import (
    compute_confusion_matrix,
    compute_regression_metrics,
    cross_validate,
)
from wenda_calibration.ml.estimators import MlpEstimator


@pytest.mark.parametrize("scaling", ["standard", "range"])
def test_importance_ranks_columns_by_their_effect(scaling):
    rng = np.random.default_rng(0)
    columns = {name: 1000 + 50 * rng.normal(size=2500) for name in ("noise", "weak", "strong")}
    targets = 3 * abs(columns["strong"] - 1000) + columns["weak"] + 10 * rng.normal(size=2500)
    result = cross_validate(MlpEstimator(member_count=10, scaling=scaling), columns, targets[:, None])
    assert list(result.importances) == ["strong", "weak", "noise"]
    assert result.importances["noise"] == pytest.approx(1, abs=0.03)
    assert result.rmse < 20


def test_regression_metrics_match_a_worked_example():
    metrics = compute_regression_metrics(np.array([0.0, 2, 4, 6]), np.array([1.0, 1, 5, 9]))
    expected = {"rmse": 3**0.5, "mad": 1.5, "mape": 125 / 3, "mean_error": 1, "sd_ratio": 0.4**0.5, "r2": 0.4}
    assert metrics == pytest.approx(expected)


def test_the_rows_of_the_confusion_matrix_are_the_true_classes():
    observed, predicted = np.eye(2)[[0, 0, 1]], np.array([[0.9, 0.1], [0.2, 0.8], [0.4, 0.6]])
    assert compute_confusion_matrix(observed, predicted) == [[1, 1], [0, 1]]
