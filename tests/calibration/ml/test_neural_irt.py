"""The neural IRT estimator: parameter recovery, linking, invariance and the cache."""

import inspect
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from tests.calibration.simulation import compute_rmse
from tests.support.command import run_wenda_json
from wenda_bank.response_functions import compute_3pl_probability
from wenda_calibration.ml import mlp
from wenda_calibration.ml.mlp_training import TrainingConfig
from wenda_calibration.ml.neural_irt import ensembles as ensembles_module
from wenda_calibration.ml.neural_irt import features, simulation
from wenda_calibration.ml.neural_irt.ensembles import load_or_train_ensembles, save_ensembles, train_ensembles
from wenda_calibration.ml.neural_irt.estimation import estimate_parameters
from wenda_runtime.tabular import write_table

ITEM_COUNT = 40
TRUE_A = np.tile([0.7, 1.5], ITEM_COUNT // 2)
TRUE_B = np.linspace(-1.8, 1.8, ITEM_COUNT)
TRUE_C = np.full(ITEM_COUNT, 0.15)
GUESSING_MASK = np.ones(ITEM_COUNT, bool)
ANCHORS = {
    item: (float(TRUE_A[item]), float(TRUE_B[item]), float(TRUE_C[item])) for item in range(0, ITEM_COUNT, 3)
}


@pytest.fixture(scope="session")
def ensembles():
    """Trained briefly, and so less accurate than the default ones."""
    config = TrainingConfig(learning_rate=0.02, steps_per_validation=100, max_validation_count=3)
    return train_ensembles(exam_count=500, config=config)


@pytest.fixture
def training_mock(ensembles, monkeypatch):
    mock = Mock(return_value=ensembles)
    monkeypatch.setattr(ensembles_module, "train_ensembles", mock)
    return mock


def simulate_responses(candidate_count, ability_mean=0.0, dispersion=1.0):
    """Return the true abilities and the score fractions."""
    rng = np.random.default_rng(0)
    theta = rng.normal(ability_mean, 1, candidate_count)
    probabilities = compute_3pl_probability(theta[:, None], TRUE_A, TRUE_B, TRUE_C)
    return theta, simulation.draw_fractions(probabilities, np.full(ITEM_COUNT, dispersion), rng)


@pytest.mark.parametrize("dispersion", [1.0, 0.3])
def test_parameters_are_recovered_from_dichotomous_and_continuous_scores(ensembles, dispersion):
    theta, fractions = simulate_responses(300, dispersion=dispersion)
    estimates = estimate_parameters(ensembles, fractions, GUESSING_MASK)
    assert compute_rmse(estimates.theta.mean, theta) < 0.5
    assert compute_rmse(estimates.b.mean, TRUE_B) < 0.45
    assert compute_rmse(estimates.a.mean, TRUE_A) < 0.35
    assert compute_rmse(estimates.c.mean, TRUE_C) < 0.07
    assert 0 < estimates.b.sd.min() < estimates.b.sd.max() < 0.5


def test_anchors_remove_the_bias_from_a_high_ability_population(ensembles):
    _, fractions = simulate_responses(100, ability_mean=1.2)
    unlinked = estimate_parameters(ensembles, fractions, GUESSING_MASK)
    linked = estimate_parameters(ensembles, fractions, GUESSING_MASK, ANCHORS)
    assert (unlinked.b.mean - TRUE_B).mean() < -0.8
    assert abs((linked.b.mean - TRUE_B).mean()) < 0.25
    assert linked.population_mean == pytest.approx(1.2, abs=0.3)


def test_estimates_are_invariant_to_row_and_column_order(ensembles):
    _, fractions = simulate_responses(25)
    expected = estimate_parameters(ensembles, fractions, GUESSING_MASK)
    reversed_estimates = estimate_parameters(ensembles, fractions[::-1, ::-1], GUESSING_MASK)
    assert reversed_estimates.b.mean[::-1] == pytest.approx(expected.b.mean, abs=1e-3)
    assert reversed_estimates.theta.mean[::-1] == pytest.approx(expected.theta.mean, abs=1e-3)


@pytest.mark.parametrize("fractions", [[[1]], [[1, 1], [1, 1]], [[0, 1, np.nan], [0, np.nan, 0.5]]])
def test_degenerate_exams_give_bounded_estimates(ensembles, fractions):
    estimates = estimate_parameters(ensembles, np.array(fractions, float), np.zeros(len(fractions[0]), bool))
    assert abs(estimates.b.mean).max() < 6
    assert 0.1 < estimates.a.mean.min() <= estimates.a.mean.max() < 5
    assert not estimates.c.mean.any()


def test_ensembles_are_trained_once_and_then_loaded(training_mock, tmp_path):
    _, fractions = simulate_responses(25)
    first, second = (
        estimate_parameters(load_or_train_ensembles(tmp_path), fractions, GUESSING_MASK) for _ in range(2)
    )
    assert training_mock.call_count == 1
    assert first.b.mean.tolist() == second.b.mean.tolist()


def test_a_truncated_cache_file_causes_retraining(training_mock, tmp_path):
    load_or_train_ensembles(tmp_path)
    [cache_path] = tmp_path.iterdir()
    cache_path.write_bytes(cache_path.read_bytes()[:1000])
    load_or_train_ensembles(tmp_path)
    assert training_mock.call_count == 2


@pytest.mark.parametrize("module", [ensembles_module, features, simulation, mlp])
def test_a_changed_source_file_invalidates_the_cache(training_mock, tmp_path, monkeypatch, module):
    load_or_train_ensembles(tmp_path)
    source_path, read_bytes = Path(inspect.getfile(module)), Path.read_bytes
    monkeypatch.setattr(
        Path, "read_bytes", lambda path: b"edited" if path == source_path else read_bytes(path)
    )
    load_or_train_ensembles(tmp_path)
    assert training_mock.call_count == 2


def test_the_calibrate_command_uses_anchors_and_reports_spreads(ensembles, tmp_path):
    cache_directory = tmp_path / "data" / "cache"
    cache_directory.mkdir(parents=True)
    save_ensembles(ensembles, cache_directory)
    _, fractions = simulate_responses(60, ability_mean=1)
    score_rows = ([f"s{index}", *row] for index, row in enumerate(fractions.tolist()))
    write_table(
        tmp_path / "scores.csv", ["candidate", *(f"q{item}" for item in range(ITEM_COUNT))], score_rows
    )
    write_table(
        tmp_path / "bank.csv", ["id", "a", "b", "c"], ([f"q{item}", *ANCHORS[item]] for item in ANCHORS)
    )
    command = ["calibrate", "scores.csv", "--method", "network", "--model", "3pl", "--bank", "bank.csv"]
    [result] = run_wenda_json(tmp_path, *command, data_dir="data")
    assert (result["model"], result["linked"], len(result["abilities"])) == ("3pl", True, 60)
    assert set(result["abilities"][0]) == {"candidate", "theta", "spread"}
    assert result["ability_mean"] == pytest.approx(1, abs=0.4)
    assert np.corrcoef([item["b"] for item in result["items"]], TRUE_B)[0, 1] > 0.85
    assert all(item[key] > 0 for item in result["items"] for key in ("spread_a", "spread_b", "spread_c", "p"))
