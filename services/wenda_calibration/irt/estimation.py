"""Calibration of a test: anchor purification around empirical Bayes, around EM."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from wenda_bank.response_functions import FloatArray
from wenda_calibration.arrays import Float32Array
from wenda_calibration.irt.e_step import CandidateBlock, build_blocks
from wenda_calibration.irt.em import RIDGE, EmProblem, EmState
from wenda_calibration.irt.linking import (
    ItemPriors,
    find_drifted_anchors,
    link_to_anchor_scale,
    select_anchors,
    shrink_authored_anchors,
)
from wenda_calibration.irt.models import ItemModel, PriorName
from wenda_calibration.irt.predicted_priors import PredictedPrior, build_predicted_distributions
from wenda_calibration.irt.priors import (
    DEFAULT_HYPERPARAMETERS,
    Prior,
    build_fixed_prior,
    build_flat_prior,
    build_hierarchical_prior,
    estimate_hyperparameters,
)
from wenda_calibration.irt.quadrature import run_em_on_coarsest_grid
from wenda_calibration.irt.response_functions import (
    GUESSING,
    NO_GUESSING_LOGIT,
    QUADRATURE_NODES,
    SLOPE,
    STEPS,
    ResponseFunctions,
    to_difficulty_form,
)
from wenda_calibration.irt.standard_errors import compute_complete_data_covariance

MAX_OUTER_ITERATIONS = 6  # Each outer iteration re-estimates the hyperparameters and dispersions.
OUTER_TOLERANCE = 0.01  # On the largest change in a parameter.
INITIAL_SLOPE = 1.25
INITIAL_GUESSING = 0.15
MIN_DISPERSION = 0.1  # Below it, posteriors are too narrow for the quadrature grid.
PRIOR_DISPERSION = 0.5
DISPERSION_PSEUDO_COUNT = 4  # The weight of `PRIOR_DISPERSION`, in candidates.


@dataclass(frozen=True)
class IrtFit:
    state: EmState
    converged: bool
    anchors: ItemPriors  # If empty, the scale is this population's own.
    drift_by_item: Mapping[int, float]  # The change in b of each anchor that was removed.


def fit_items(
    category_scores: Float32Array,
    models: Sequence[ItemModel],
    prior_name: PriorName = "auto",
    item_priors: ItemPriors | None = None,
    predicted_priors: Mapping[int, PredictedPrior] | None = None,
) -> IrtFit:
    """Fit `models` to `category_scores` (candidates, items), both from `select_models`.

    Only the `auto` prior uses `item_priors`, which become anchors, and `predicted_priors`. Drifted anchors
    are removed and the test is refitted until none is found, or a further removal would reach half of them.
    """
    functions = ResponseFunctions(models)
    blocks = build_blocks(category_scores, functions.step_counts)
    anchors, unlinked_priors = select_anchors(item_priors or {}, models) if prior_name == "auto" else ({}, {})
    category_counts = _count_categories(functions, blocks)
    initial_parameters = compute_initial_parameters(functions, category_counts)
    fit_with_anchors = partial(
        _fit_with_anchors,
        functions,
        blocks,
        category_scores,
        prior_name,
        initial_parameters,
        predicted_priors or {},
    )
    log_odds = functions.compute_step_means(initial_parameters) / INITIAL_SLOPE
    anchors = shrink_authored_anchors(anchors, log_odds, category_counts.sum(axis=1))
    if unlinked_priors:
        state, _ = fit_with_anchors(anchors)
        anchors |= link_to_anchor_scale(state, anchors, unlinked_priors)
    max_drift_count = (len(anchors) - 1) // 2  # The majority of the anchors defines the scale.
    drift_by_item: dict[int, float] = {}
    while True:
        state, converged = fit_with_anchors(anchors)
        new_drift = find_drifted_anchors(state, anchors) if len(drift_by_item) < max_drift_count else {}
        if not new_drift:
            return IrtFit(state, converged, anchors, drift_by_item)
        drift_by_item.update(islice(new_drift.items(), max_drift_count - len(drift_by_item)))
        anchors = {item: anchor for item, anchor in anchors.items() if item not in drift_by_item}


def _fit_with_anchors(
    functions: ResponseFunctions,
    blocks: list[CandidateBlock],
    category_scores: Float32Array,
    prior_name: PriorName,
    initial_parameters: FloatArray,
    predicted_priors: Mapping[int, PredictedPrior],
    anchors: ItemPriors,
) -> tuple[EmState, bool]:
    """Alternate EM with updates of the `auto` prior and of the continuous items' dispersions."""
    item_count = len(functions.models)
    if prior_name == "auto":
        item_priors = {**build_predicted_distributions(predicted_priors, functions), **anchors}
        prior = build_hierarchical_prior(functions, DEFAULT_HYPERPARAMETERS, item_priors)
    else:
        prior = build_fixed_prior(functions) if prior_name == "fixed" else build_flat_prior(functions)
    # Anchors identify the population's mean and SD; a fixed slope identifies only its SD.
    has_fixed_slope = not functions.free_mask[:, SLOPE].all()
    population_free_mask = np.array([bool(anchors), bool(anchors) or has_fixed_slope])
    problem = EmProblem(
        functions,
        blocks,
        prior,
        np.ones(item_count),
        population_free_mask,
        QUADRATURE_NODES,
        normalizes_node_weights=prior_name == "auto",
    )
    state, converged = run_em_on_coarsest_grid(problem, initial_parameters, np.zeros(2))

    continuous_mask = np.array([model.name == "continuous" for model in functions.models])
    if prior_name != "auto" and not continuous_mask.any():
        return state, converged
    sums_of_squares = np.zeros(item_count)
    sums_of_squares[continuous_mask] = np.nansum(
        category_scores[:, continuous_mask] ** 2, axis=0, dtype=float
    )
    for _ in range(MAX_OUTER_ITERATIONS):
        if prior_name == "auto":
            prior = estimate_prior(state, predicted_priors, anchors)
        problem = replace(problem, prior=prior, item_weights=estimate_item_weights(state, sums_of_squares))
        previous_parameters = state.parameters
        state, converged = run_em_on_coarsest_grid(problem, state.parameters, state.population)
        if abs(state.parameters - previous_parameters).max() < OUTER_TOLERANCE:
            break
    return state, converged


def estimate_prior(
    state: EmState[Any], predicted_priors: Mapping[int, PredictedPrior], anchors: ItemPriors
) -> Prior:
    """Return the next empirical Bayes prior. Its hyperparameters come from the items that are not anchors."""
    functions, difficulty_form = state.problem.functions, to_difficulty_form(state.parameters)
    non_anchor_mask = np.array([item not in anchors for item in range(len(difficulty_form))])
    covariance = compute_complete_data_covariance(state)
    hyperparameters = estimate_hyperparameters(functions, difficulty_form, covariance, non_anchor_mask)
    predicted = build_predicted_distributions(
        predicted_priors, functions, None if anchors else difficulty_form
    )
    prior = build_hierarchical_prior(functions, hyperparameters, {**predicted, **anchors})
    return replace(prior, laplace_exponents=_compute_laplace_exponents(state, list(anchors)))


def _compute_laplace_exponents(state: EmState[Any], anchor_items: list[int]) -> FloatArray:
    """Return, for each item, the power of 1/a in the Laplace approximation that integrates b out.

    It is the sum, over the item's steps, of the fraction of the posterior precision that is due to the data.
    Without this term the joint mode raises every item's prior density by compressing the scale, and a small
    sitting has too little information to prevent that. Anchors that deviate from their prior means less than
    their priors allow compress the scale less, so their exponents are reduced in proportion.
    """
    prior = state.problem.prior
    data_precisions = state.item_derivatives[1].diagonal(axis1=1, axis2=2)[:, STEPS]
    prior_precisions = state.prior_derivatives[1].diagonal(axis1=1, axis2=2)[:, STEPS]
    exponents: FloatArray = (data_precisions / (data_precisions + prior_precisions + RIDGE)).sum(axis=1)
    if anchor_items:
        deviations = (to_difficulty_form(state.parameters) - prior.mean)[anchor_items, STEPS]
        precision = prior.precision[anchor_items, STEPS, STEPS]
        squared_mahalanobis = np.einsum("jp,jpr,jr->", deviations, precision, deviations)
        exponents[anchor_items] *= min(1, squared_mahalanobis / exponents[anchor_items].sum())
    return exponents


def estimate_item_weights(state: EmState[Any], sums_of_squares: FloatArray) -> FloatArray:
    """Return 1 / dispersion for each continuous item, and 1 for the others.

    The quasi-likelihood dispersion is Σ (y - P)² / Σ P (1 - P), shrunk towards `PRIOR_DISPERSION`.
    `sums_of_squares` (items,) holds each continuous item's Σ y², where y is score / max points.
    """
    category_counts, probabilities = state.e_step.category_counts, state.probabilities[:, 1]
    node_counts = category_counts.sum(axis=1)
    cross_terms = probabilities * (node_counts * probabilities - 2 * category_counts[:, 1])
    residual_squares = sums_of_squares + cross_terms.sum(axis=1)
    bernoulli_variances = (node_counts * probabilities * (1 - probabilities)).sum(axis=1)
    prior_weight = DISPERSION_PSEUDO_COUNT / 4  # P (1 - P) is 1/4 at P = 1/2.
    dispersions = (residual_squares + prior_weight * PRIOR_DISPERSION) / (bernoulli_variances + prior_weight)
    continuous_mask = [model.name == "continuous" for model in state.problem.functions.models]
    return np.where(continuous_mask, 1 / dispersions.clip(MIN_DISPERSION, 1), 1)


def _count_categories(functions: ResponseFunctions, blocks: list[CandidateBlock]) -> FloatArray:
    """Return the observed number of candidates in each category, with shape (items, categories)."""
    counts = np.zeros((len(functions.step_counts), functions.step_counts.max() + 1, 1))
    for block in blocks:
        block.accumulate_counts(np.ones((1, len(block.candidate_indices)), np.float32), counts)
    return counts[..., 0]


def compute_initial_parameters(functions: ResponseFunctions, category_counts: FloatArray) -> FloatArray:
    """Return starting values that match the cumulative sums of `category_counts` (items, categories)."""
    smoothed_counts = category_counts + 0.25
    cumulative_counts = smoothed_counts[:, ::-1].cumsum(axis=1)[:, ::-1]
    c = INITIAL_GUESSING * functions.guessing_mask[:, None]
    proportions = np.maximum((cumulative_counts[:, 1:] / cumulative_counts[:, :1] - c) / (1 - c), c / 3)
    parameters = np.ones(functions.free_mask.shape)
    parameters[functions.free_mask[:, SLOPE] & (functions.step_counts == 1), SLOPE] = INITIAL_SLOPE
    log_odds = np.log(proportions / (1 - proportions))
    parameters[:, STEPS] = INITIAL_SLOPE * log_odds * functions.used_mask[:, STEPS]
    guessing_logit = np.log(INITIAL_GUESSING / (1 - INITIAL_GUESSING))
    parameters[:, GUESSING] = np.where(functions.guessing_mask, guessing_logit, NO_GUESSING_LOGIT)
    return parameters
