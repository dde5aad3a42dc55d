"""PLS, the model tree and its rules, the ant colony search, and the group mean baseline."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wenda_calibration.ml import estimators
from wenda_calibration.ml.ant_colony import ColonyConfig, evolve_genomes, search_tree
from wenda_calibration.ml.estimators import MlpEstimator, ModelTreeEstimator, fit_group_mean
from wenda_calibration.ml.model_tree import iter_pls_path
from wenda_calibration.ml.rule_extraction import extract_rules

TREE_ESTIMATOR = ModelTreeEstimator(ColonyConfig(ant_count=5, generation_count=3), tree_count=2)


def fit_nipals(inputs, targets, component_count):
    """Return the fitted values of PLS by the NIPALS algorithm, with deflation."""
    inputs, residuals = inputs.copy(), targets.copy()
    for _ in range(component_count):
        scores = inputs @ (inputs.T @ residuals)
        scores /= np.linalg.norm(scores)
        inputs -= np.outer(scores, scores @ inputs)
        residuals -= scores * (scores @ residuals)
    return targets - residuals


def simulate_response_times(row_count, seed=0):
    """Return columns and targets. The time increases with length for essays, and otherwise decreases."""
    rng = np.random.default_rng(seed)
    types = rng.choice(np.array(["essay", "single", "short"], object), row_count)
    lengths = rng.uniform(100, 200, row_count)
    seconds = np.where(types == "essay", 2 * lengths, 300 - lengths) + rng.normal(0, 3, row_count)
    return {"noise": rng.normal(size=row_count), "type": types, "length": lengths}, seconds[:, None]


def is_rule_satisfied(rule, row):
    return all(eval(str(condition).replace("≤", "<="), dict(row)) for condition in rule.conditions)


def evaluate_rule(rule, row):
    return rule.intercept + sum(coefficient * row[name] for name, coefficient in rule.coefficients.items())


@settings(max_examples=15)
@given(st.integers(1, 5), st.integers(0, 99))
def test_pls_matches_nipals_on_the_training_rows(component_count, seed):
    rng = np.random.default_rng(seed)
    inputs, targets = rng.normal(size=(40, 6)), rng.normal(size=(40, 1))
    training_weights = np.arange(40)[:, None] < 30
    *_, (coefficients, fitted) = islice(iter_pls_path(inputs, targets, training_weights), component_count)
    assert fitted[:30, 0] == pytest.approx(
        fit_nipals(inputs[:30], targets[:30, 0], component_count), abs=1e-3
    )
    assert inputs @ coefficients == pytest.approx(fitted)


@pytest.mark.parametrize("max_search_row_count", [1000, 200])
def test_the_tree_splits_on_an_interaction(monkeypatch, max_search_row_count):
    monkeypatch.setattr(estimators, "MAX_SEARCH_ROW_COUNT", max_search_row_count)
    training_columns, training_targets = simulate_response_times(400)
    test_columns, test_targets = simulate_response_times(200, seed=1)
    model = TREE_ESTIMATOR(training_columns, training_targets)
    assert np.std(model.predict(test_columns) - test_targets) < 5
    rules = extract_rules(model, training_columns)
    assert {str(rule.conditions[0]) for rule in rules} == {"type is essay", "type is not essay"}
    assert sum(rule.row_count for rule in rules) == 2 * 400


def test_evaluating_the_rules_reproduces_the_predictions():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(-50, 150, (2, 500))
    model = TREE_ESTIMATOR({"x": x, "y": y}, (abs(x - 20) + abs(y - 70) + rng.normal(size=500))[:, None])
    rules = extract_rules(model, {"x": x, "y": y})
    assert len(rules) > 3
    for x, y in rng.uniform(-50, 150, (20, 2)):
        row = {"x": x, "y": y}
        matching_rules = [rule for rule in rules if is_rule_satisfied(rule, row)]
        assert [rule.tree for rule in matching_rules] == [1, 2]
        expected = np.mean([evaluate_rule(rule, row) for rule in matching_rules])
        prediction = model.predict({name: np.array([value]) for name, value in row.items()})
        assert prediction.item() == pytest.approx(expected, abs=0.01)


def test_the_tree_does_not_overfit_noise():
    rng = np.random.default_rng(0)
    training_columns, new_columns = (
        {str(name): rng.normal(size=300) for name in range(10)} for _ in range(2)
    )
    assert TREE_ESTIMATOR(training_columns, rng.normal(size=(300, 1))).predict(new_columns).std() < 0.3


def test_the_ant_colony_outperforms_random_search():
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((400, 12), np.float32)
    targets = inputs[:, 0] * np.sign(inputs[:, 1]) + abs(inputs[:, 2])
    colony_solution = search_tree(inputs, targets, ColonyConfig(5, 3), rng)
    random_solution = search_tree(inputs, targets, ColonyConfig(5, 3, is_guided=False), rng)
    assert colony_solution.cost < 0.7 * random_solution.cost


def test_the_genetic_algorithm_reduces_the_cost():
    rng = np.random.default_rng(0)
    genomes = rng.random((20, 4))
    for _ in range(10):
        genomes = evolve_genomes(genomes, genomes[:, 0], rng)
    assert genomes[:, 0].mean() < 0.15


def test_the_group_mean_selects_the_informative_column():
    columns, seconds = simulate_response_times(300)
    columns["id"] = np.arange(300).astype(str).astype(object)
    seconds += 500 * (columns["type"] == "short")[:, None]
    assert fit_group_mean(columns, seconds).column == "type"


@pytest.mark.parametrize("estimator", [TREE_ESTIMATOR, MlpEstimator(member_count=10), fit_group_mean])
@settings(max_examples=8)
@given(st.lists(st.tuples(*[st.sampled_from([0, 1, -1e30, 1e-30, np.nan])] * 2), min_size=3, max_size=40))
def test_any_table_gives_finite_predictions(estimator, rows):
    x, y = np.array(rows, float).T
    model = estimator({"x": x, "category": y.astype(str).astype(object)}, np.nan_to_num(y)[:, None])
    new_columns = {"x": np.array([1e90, np.nan]), "category": np.array(["unseen", ""], object)}
    assert np.isfinite(model.predict(new_columns)).all()
