"""The EM estimator against a naive implementation of the likelihood, and against known parameters."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import lognorm, norm

from tests.calibration.simulation import TrueParameters, build_score_matrix, compute_rmse
from wenda_bank.response_functions import (
    compute_3pl_probability,
    compute_gpcm_probabilities,
    compute_graded_probabilities,
    compute_logistic,
)
from wenda_calibration.analysis.pipeline import analyze_scores
from wenda_calibration.irt import quadrature

NODES = np.linspace(-6, 6, 61)


def fit_scores(scores, model_name=None, prior_name="auto"):
    return analyze_scores(build_score_matrix(scores), {}, {}, model_name, prior_name).result


def get_item_values(result, field):
    return np.array([getattr(item, field) for item in result.items])


def compute_probabilities(model_name, parameters, theta=NODES):
    """Return P(category) as (abilities, categories). `parameters` holds a, the steps, and a 3PL's logit c."""
    a, steps = np.array(parameters[0]), np.array(parameters[1:])
    if model_name == "gpcm":
        return compute_gpcm_probabilities(theta, a, steps)
    if model_name == "graded":
        return compute_graded_probabilities(theta, a, steps)
    correct = compute_3pl_probability(
        theta, a, steps[0], compute_logistic(steps[1]) if model_name == "3pl" else 0
    )
    return np.column_stack([1 - correct, correct])


def draw_categories(model_name, parameters, theta, rng):
    cumulative = compute_probabilities(model_name, parameters, theta).cumsum(axis=1)
    return (cumulative < rng.random((len(theta), 1))).sum(axis=1)


def simulate_scores(model_name, item_parameters, candidate_count, missing_fraction):
    rng = np.random.default_rng(5)
    theta = rng.normal(size=candidate_count)
    scores = np.array([draw_categories(model_name, row, theta, rng) for row in item_parameters], float).T
    scores[:, 1:][rng.random((candidate_count, len(item_parameters) - 1)) < missing_fraction] = np.nan
    if missing_fraction:  # Also form two booklets.
        scores[: candidate_count // 2, -1] = np.nan
    return scores


def compute_log_likelihood(scores, model_name, item_parameters, population_sd=1):
    densities = norm.pdf(NODES, scale=population_sd)
    joint = np.tile(densities / densities.sum(), (len(scores), 1))
    for column, parameters in zip(scores.T, item_parameters, strict=True):
        presented_mask = ~np.isnan(column)
        categories = column[presented_mask].astype(int)
        joint[presented_mask] *= compute_probabilities(model_name, parameters)[:, categories].T
    return np.log(joint.sum(axis=1)).sum()


def compute_numerical_derivatives(function, point, step_size=1e-3):
    """Return the gradient and the Hessian, by central differences."""
    offsets, center = step_size * np.eye(len(point)), function(point)
    forward = np.array([function(point + offset) for offset in offsets])
    backward = np.array([function(point - offset) for offset in offsets])
    hessian = np.diag(forward + backward - 2 * center)
    for row, column in zip(*np.triu_indices(len(point), 1), strict=True):
        offset = offsets[row] + offsets[column]
        curvature = function(point + offset) + function(point - offset) - 2 * center
        hessian[row, column] = hessian[column, row] = (
            curvature - hessian[row, row] - hessian[column, column]
        ) / 2
    return (forward - backward) / (2 * step_size), hessian / step_size**2


@pytest.mark.parametrize("missing_fraction", [0, 0.1])
@pytest.mark.parametrize("model_name", ["rasch", "2pl", "3pl", "gpcm", "graded"])
def test_estimates_are_the_mode_and_standard_errors_match_the_hessian(model_name, missing_fraction):
    extra_parameters = {"3pl": [-1.4], "gpcm": [1.0], "graded": [1.2]}.get(model_name, [])
    true_parameters = [[1.2 + 0.1 * index, -1 + 0.3 * index, *extra_parameters] for index in range(6)]
    scores = simulate_scores(model_name, true_parameters, 500, missing_fraction)
    result = fit_scores(scores, model_name, "fixed" if model_name == "3pl" else "none")
    estimates = np.array(
        [
            [item.a, *(item.steps or [item.b]), *([np.log(item.c / (1 - item.c))] if item.c else [])]
            for item in result.items
        ]
    )

    def compute_log_posterior(vector):
        if model_name == "rasch":
            return compute_log_likelihood(scores, model_name, [[1, b] for b in vector[:-1]], vector[-1])
        rows = vector.reshape(estimates.shape)
        log_prior = (
            lognorm.logpdf(rows[:, 0], 0.5) + norm.logpdf(rows[:, 2], -1.4) if model_name == "3pl" else 0
        )
        return compute_log_likelihood(scores, model_name, rows) + np.sum(log_prior)

    mode = np.append(estimates[:, 1], result.ability_sd) if model_name == "rasch" else estimates.ravel()
    gradient, hessian = compute_numerical_derivatives(compute_log_posterior, mode)
    covariance = np.linalg.inv(-hessian)
    standard_errors = np.sqrt(covariance.diagonal())
    assert result.converged
    assert abs(covariance @ gradient / standard_errors).max() < 0.03
    assert result.log_likelihood == pytest.approx(
        compute_log_likelihood(scores, model_name, estimates, result.ability_sd), abs=0.01
    )
    if model_name == "rasch":
        assert get_item_values(result, "se_b") == pytest.approx(standard_errors[:-1], rel=0.02)
    else:
        expected = standard_errors.reshape(estimates.shape)[:, 0]
        assert get_item_values(result, "se_a") == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("slope_factor", [0.7, 1, 2.5])
def test_a_coarse_grid_gives_the_estimates_of_the_full_grid(slope_factor, monkeypatch):
    parameters = TrueParameters.from_seed(20)
    scores = TrueParameters(slope_factor * parameters.a, parameters.b).simulate_scores(3000)
    coarse_result = fit_scores(scores, "2pl", "none")
    monkeypatch.setattr(quadrature, "MIN_CANDIDATES_FOR_COARSE_GRID", np.inf)
    full_result = fit_scores(scores, "2pl", "none")
    for field in "ab":
        differences = get_item_values(coarse_result, field) - get_item_values(full_result, field)
        assert abs(differences / get_item_values(full_result, f"se_{field}")).max() < 0.05


def test_a_sparse_design_matrix_gives_the_same_likelihood():
    scores = TrueParameters.from_seed(150).simulate_scores(400)
    scores[np.random.default_rng(0).random(scores.shape).argsort(axis=1) >= 8] = np.nan
    result = fit_scores(scores, "2pl", "fixed")
    columns = [column for column, item in enumerate(result.items) if item.model]
    estimates = [[result.items[column].a, result.items[column].b] for column in columns]
    assert result.converged
    assert result.log_likelihood == pytest.approx(
        compute_log_likelihood(scores[:, columns], "2pl", estimates), abs=0.01
    )


def test_a_mixed_format_test_recovers_its_parameters():
    parameters, rng = TrueParameters.from_seed(16), np.random.default_rng(4)
    theta = rng.normal(size=2000)
    probabilities = compute_3pl_probability(theta[:, None], parameters.a, parameters.b, 0)
    categories = draw_categories("gpcm", [1.1, -0.8, 0.1, 0.9], theta, rng)
    scores = np.column_stack(
        [
            rng.random((2000, 12)) < probabilities[:, :12],
            rng.beta(4 * probabilities[:, 12:], 4 - 4 * probabilities[:, 12:]) * 10,
            np.array([0, 0.26, 0.53, 0.79])[categories],
        ]
    )
    matrix = build_score_matrix(scores, max_points={f"q{number}": 10 for number in range(13, 17)})
    analysis = analyze_scores(matrix, {}, {})
    result = analysis.result
    assert [item.model for item in result.items] == ["2pl"] * 12 + ["continuous"] * 4 + ["gpcm"]
    assert result.model == "mixed"
    assert compute_rmse(get_item_values(result, "b")[:16], parameters.b) < 0.1
    assert compute_rmse(get_item_values(result, "a")[:16], parameters.a) < 0.12
    assert result.items[-1].steps == pytest.approx([-0.8, 0.1, 0.9], abs=0.2)
    abilities, posterior_sds = analysis.irt_estimates.eap_abilities
    assert np.std((abilities - theta) / posterior_sds) == pytest.approx(1, abs=0.1)
    assert not any(item.flags for item in result.items)


def test_the_default_prior_halves_the_error_with_25_candidates():
    errors = {"auto": [], "none": []}
    for seed in range(4):
        parameters = TrueParameters.from_seed(30, seed)
        for prior_name, prior_errors in errors.items():
            items = fit_scores(parameters.simulate_scores(25, seed=seed + 10), "2pl", prior_name).items
            prior_errors += [
                np.clip(item.b, -6, 6) - b for item, b in zip(items, parameters.b, strict=True) if item.model
            ]
    assert compute_rmse(errors["auto"], 0) < compute_rmse(errors["none"], 0) / 2


@pytest.fixture
def scores_with_constant_items():
    scores = TrueParameters.from_seed(10).simulate_scores(25)
    scores[:, 0], scores[:, 1] = 1, 0
    return scores


def test_constant_items_get_extreme_but_finite_difficulties(scores_with_constant_items):
    easy_item, hard_item, *other_items = fit_scores(scores_with_constant_items).items
    difficulties = [item.b for item in other_items]
    assert -4 < easy_item.b < min(difficulties) < max(difficulties) < hard_item.b < 4
    assert [flag.kind for flag in easy_item.flags] == ["no-variation"]


def test_constant_items_are_not_fitted_without_a_prior(scores_with_constant_items):
    assert fit_scores(scores_with_constant_items, prior_name="none").items[0].b is None


def test_a_diverging_slope_is_reported_as_not_converged():
    scores = TrueParameters.from_seed(6).simulate_scores(30)
    scores[:, 1] = scores[:, 2] = scores[:, 0]
    assert not fit_scores(scores, "2pl", "none").converged


@settings(max_examples=40)
@given(
    arrays(
        float,
        st.tuples(st.integers(1, 12), st.integers(1, 5)),
        elements=st.sampled_from([0, 1, 0.26, 3, np.nan]),
    ),
    st.sampled_from([None, "rasch", "3pl", "gpcm", "graded", "continuous"]),
)
def test_any_scores_give_bounded_estimates(scores, model_name):
    result = fit_scores(scores, model_name)
    assert result.converged
    for item in (item for item in result.items if item.n):
        assert 0.1 < item.a < 10
        assert abs(item.b) < 6
        assert 0 < item.se_b < 4
        assert 0 <= item.p <= 1


@pytest.mark.parametrize("population_sd", [0.5, 2, 3])
def test_a_rasch_population_has_the_variance_of_its_posteriors_however_wide_it_is(population_sd):
    """This is the fixed point of Bock and Aitkin's EM, on the standard grid."""
    rng = np.random.default_rng(0)
    theta, difficulties = rng.normal(0, population_sd, (1500, 1)), rng.normal(0, 1.2, 15)
    scores = (rng.random((1500, 15)) < compute_logistic(theta - difficulties)).astype(float)
    result = fit_scores(scores, "rasch", "none")
    curves = compute_logistic(NODES - get_item_values(result, "b")[:, None])
    joint = np.exp(scores @ np.log(curves) + (1 - scores) @ np.log(1 - curves))
    joint *= norm.pdf(NODES, scale=result.ability_sd)
    posterior = (joint / joint.sum(axis=1, keepdims=True)).mean(axis=0)
    assert result.converged
    assert result.ability_sd == pytest.approx(np.sqrt(posterior @ NODES**2), abs=0.001)
    assert curves @ posterior == pytest.approx(scores.mean(axis=0), abs=1e-4)


def test_a_score_that_nobody_earned_is_reported():
    scores = simulate_scores("graded", [[1.2, -1, 0, 1]] * 4, 300, 0)
    scores[scores[:, 2] == 1, 2] = 2
    result = fit_scores(scores, "graded")
    assert [len(item.steps) for item in result.items] == [3, 3, 2, 3]
    assert result.localized_notes[-1].parameters == {"item_ids": ["q3"]}


def test_the_default_does_not_compress_the_difficulties_of_a_wide_rasch_population():
    rng = np.random.default_rng(0)
    theta, difficulties = rng.normal(0, 3, (20000, 1)), np.linspace(-2.5, 2.5, 20)
    result = fit_scores(rng.random((20000, 20)) < compute_logistic(theta - difficulties), "rasch")
    assert get_item_values(result, "b").std() == pytest.approx(difficulties.std(), rel=0.02)


def test_small_classes_move_the_prior_to_a_steep_and_narrow_test():
    errors = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        parameters = TrueParameters(2.5 * rng.lognormal(0, 0.3, 20), rng.normal(0, 0.55, 20))
        errors += list(
            get_item_values(fit_scores(parameters.simulate_scores(25, seed=rng)), "b") - parameters.b
        )
    assert compute_rmse(errors, 0) < 0.4
