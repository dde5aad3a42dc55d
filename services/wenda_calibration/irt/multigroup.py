"""Concurrent calibration of linked groups, each with its own normal population (Bock & Zimowski, 1997)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from wenda_bank.response_functions import FloatArray, compute_logistic
from wenda_calibration.arrays import BoolArray, Float32Array
from wenda_calibration.irt.em import EmProblem, EmState, run_em
from wenda_calibration.irt.estimation import (
    INITIAL_SLOPE,
    compute_initial_parameters,
    estimate_item_weights,
    estimate_prior,
)
from wenda_calibration.irt.linking import (
    ItemPriors,
    predict_log_odds,
    select_anchors,
    shrink_authored_anchors,
)
from wenda_calibration.irt.model_selection import select_default_model, to_category_scores
from wenda_calibration.irt.models import AUTHORED_SCALE_ID, ItemModel, ParameterDistribution
from wenda_calibration.irt.multigroup_covariance import compute_multigroup_covariance
from wenda_calibration.irt.multigroup_design import GroupedDesign, GroupedResponses
from wenda_calibration.irt.multigroup_step import MultigroupStep
from wenda_calibration.irt.predicted_priors import PredictedPrior, build_predicted_distributions
from wenda_calibration.irt.priors import DEFAULT_HYPERPARAMETERS, Prior, build_hierarchical_prior
from wenda_calibration.irt.quadrature import build_nodes, compute_probe_information
from wenda_calibration.irt.response_functions import (
    QUADRATURE_NODES,
    SLOPE,
    STEPS,
    ResponseFunctions,
    to_difficulty_form,
)

# The tolerance on the log posterior, for each item, in each empirical Bayes round. The last leaves
# parameters about a hundredth of a standard error from the mode.
ROUND_TOLERANCES = (0.1, 0.01, 0.01, 0.0002)
MIN_RESOLVED_INFORMATION = 15  # The nodes must also resolve a narrow population, of SD 0.25.
FORM_PSEUDO_COUNT = 4  # The weight, in items, that shrinks a form's mean difficulty towards the bank's.
RASCH_SLOPE_VARIANCE = 0.1  # The variance of log a, in case a sitting's own analysis estimates the slope.
UPPER_QUARTILE_Z_SCORE = 0.6745
PROBIT_TO_LOGIT = 1.702


@dataclass(frozen=True)
class MultigroupFit:
    posteriors: list[ParameterDistribution]  # For each item.
    populations: FloatArray  # (groups, 2): the mean and SD of ability.
    # (administrations, 2), by group and then by item: the terms that convert the item's P and D in that
    # group to those in the pooled population.
    ctt_corrections: FloatArray


def fit_groups(
    responses: GroupedResponses,
    is_guessable: Sequence[bool],
    authored_priors: ItemPriors,
    predicted_priors: Mapping[int, PredictedPrior],
    scale_id: str,
) -> MultigroupFit:
    """Fit the items and populations of `responses`. `is_guessable` has an element for each item.

    Authored priors define the scale. Without any, the scale is named `scale_id`, and ability has mean 0 and
    SD 1 in the pooled population.
    """
    models, category_scores = _select_models(responses, is_guessable, authored_priors)
    functions = ResponseFunctions(models)
    design = GroupedDesign(responses, category_scores, functions.step_counts)
    category_counts = np.zeros((len(models), functions.step_counts.max() + 1, 1))
    design.accumulate_counts(np.ones((1, len(responses.row_sizes)), np.float32), category_counts)
    parameters = compute_initial_parameters(functions, category_counts[..., 0])
    anchors, _ = select_anchors(authored_priors, models)
    log_odds = _remove_group_effects(
        functions.compute_step_means(parameters) / INITIAL_SLOPE, design, anchors
    )
    anchors = shrink_authored_anchors(anchors, log_odds, category_counts.sum(axis=(1, 2)))
    sums_of_squares = np.bincount(responses.items, responses.counts * category_scores**2)
    state = _maximize_posterior(functions, design, parameters, anchors, predicted_priors, sums_of_squares)

    populations = np.column_stack([state.population[:, 0], np.exp(state.population[:, 1])])
    origin, unit = (0.0, 1.0) if anchors else _compute_pooled_moments(populations, design.group_sizes)
    return MultigroupFit(
        _build_posteriors(state, origin, unit, AUTHORED_SCALE_ID if anchors else scale_id),
        (populations - [origin, 0]) / unit,
        _compute_ctt_corrections(state, populations),
    )


def _select_models(
    responses: GroupedResponses, is_guessable: Sequence[bool], authored_priors: ItemPriors
) -> tuple[list[ItemModel], Float32Array]:
    """Return each item's model, selected from its scores in all groups, and each cell's category score."""
    candidate_counts = np.bincount(responses.items, responses.counts)
    cells_by_item = np.split(
        np.argsort(responses.items, kind="stable"), np.bincount(responses.items).cumsum()[:-1]
    )
    models, category_scores = [], responses.fractions.copy()
    for item, cells in enumerate(cells_by_item):
        fractions, prior = responses.fractions[cells], authored_priors.get(item)
        model = select_default_model(
            fractions, int(candidate_counts[item]), prior.model if prior else None, is_guessable[item]
        )
        if model.step_count > 1:
            category_scores[cells] = to_category_scores(fractions, model.step_count)
        models.append(model)
    return models, category_scores


def _remove_group_effects(log_odds: FloatArray, design: GroupedDesign, anchors: ItemPriors) -> FloatArray:
    """Return `log_odds` (items,) without the groups' abilities, which would count as authors' errors."""
    groups, items = design.administration_groups, design.administration_items
    residuals, anchor_mask = np.zeros(len(log_odds)), np.isin(items, list(anchors))
    for item, anchor in anchors.items():
        residuals[item] = log_odds[item] - predict_log_odds(anchor)
    # The 1 keeps a group from absorbing the whole error of its only anchor.
    group_effects = np.bincount(groups, residuals[items]) / (np.bincount(groups, anchor_mask) + 1)
    adjusted: FloatArray = log_odds - design.compute_group_fractions() @ group_effects
    return adjusted


def _maximize_posterior(
    functions: ResponseFunctions,
    design: GroupedDesign,
    parameters: FloatArray,
    anchors: ItemPriors,
    predicted_priors: Mapping[int, PredictedPrior],
    sums_of_squares: FloatArray,
) -> EmState[GroupedDesign]:
    """Alternate EM with updates of the empirical Bayes prior and of the continuous items' dispersions."""
    item_count, group_count = len(parameters), len(design.group_sizes)
    item_priors = {**build_predicted_distributions(predicted_priors, functions), **anchors}
    prior = build_hierarchical_prior(functions, DEFAULT_HYPERPARAMETERS, item_priors)
    exchangeable_mask = ~np.isin(np.arange(item_count), list(item_priors))
    population_free_mask = np.full(2, bool(anchors) or group_count > 1)
    problem = EmProblem(
        functions, [design], prior, np.ones(item_count), population_free_mask, QUADRATURE_NODES
    )
    population, state = np.zeros((group_count, 2)), None
    for tolerance in ROUND_TOLERANCES:
        if state:
            parameters, population = state.parameters, state.population
            prior = estimate_prior(state, predicted_priors, anchors)
            problem = replace(problem, item_weights=estimate_item_weights(state, sums_of_squares))
        difficulties = functions.compute_step_means(to_difficulty_form(parameters))
        problem = replace(
            problem,
            prior=_center_prior_on_forms(prior, design, difficulties, population[:, 0], exchangeable_mask),
            nodes=_select_nodes(problem, parameters),
        )
        state, _ = run_em(problem, parameters, population, MultigroupStep(), tolerance * item_count)
    assert state is not None
    return state


def _select_nodes(problem: EmProblem[GroupedDesign], parameters: FloatArray) -> FloatArray:
    [design] = problem.blocks
    information = design.compute_test_information(compute_probe_information(problem, parameters))
    return build_nodes(max(information.max(), MIN_RESOLVED_INFORMATION), parameters)


def _center_prior_on_forms(
    prior: Prior,
    design: GroupedDesign,
    difficulties: FloatArray,
    group_means: FloatArray,
    item_mask: BoolArray,
) -> Prior:
    """Return `prior` with the difficulties in `item_mask` centered on their forms, and tied to their groups.

    With one fixed prior mean for all items, a hard exam would be mistaken for a low-ability group, and a
    scale that spans several school years would be compressed. This prior leaves the groups' means to the
    common items.
    """
    groups, items = design.administration_groups, design.administration_items
    loadings = csr_array(design.compute_group_fractions().multiply(item_mask[:, None]))
    # The difficulty of each item in each form, relative to the group that took it.
    relative_difficulties = difficulties[items] - group_means[groups]
    overall_mean = relative_difficulties.mean()
    form_means = overall_mean + np.bincount(groups, relative_difficulties - overall_mean) / (
        np.bincount(groups) + FORM_PSEUDO_COUNT
    )
    mean = prior.mean.copy()
    mean[:, STEPS] += (loadings @ (form_means - difficulties.mean()))[:, None]
    return replace(prior, mean=mean, group_loadings=loadings)


def _compute_pooled_moments(populations: FloatArray, group_sizes: FloatArray) -> tuple[float, float]:
    """Return the mean and SD of the mixture of `populations` (groups, 2), weighted by `group_sizes`."""
    means, sds = populations.T
    mean = np.average(means, weights=group_sizes)
    return float(mean), float(np.sqrt(np.average(sds**2 + (means - mean) ** 2, weights=group_sizes)))


def _build_posteriors(
    state: EmState[GroupedDesign], origin: float, unit: float, scale_id: str
) -> list[ParameterDistribution]:
    """Return the normal approximation of each item's posterior, on the scale (θ - `origin`) / `unit`."""
    functions, means = state.problem.functions, to_difficulty_form(state.parameters)
    covariances = compute_multigroup_covariance(state)
    means[:, SLOPE] += np.log(unit)
    means[:, STEPS] = (means[:, STEPS] - origin) / unit
    covariances[:, STEPS] /= unit
    covariances[:, :, STEPS] /= unit
    covariances[~functions.free_mask[:, SLOPE], SLOPE, SLOPE] = RASCH_SLOPE_VARIANCE
    return [
        ParameterDistribution(model, mean[mask].tolist(), covariance[mask][:, mask].tolist(), scale_id)
        for model, mean, covariance, mask in zip(
            functions.models, means, covariances, functions.used_mask, strict=True
        )
    ]


def _compute_ctt_corrections(state: EmState[GroupedDesign], populations: FloatArray) -> FloatArray:
    """Return the model-implied P and D in the pooled population, minus those in each administration's group.

    In both, the quartile groups are those that a test with the reliability of the group's test would form.
    """
    functions, [design] = state.problem.functions, state.problem.blocks
    groups, items = design.administration_groups, design.administration_items
    z_scores = (state.problem.nodes - populations[:, :1]) / populations[:, 1:]
    densities = np.exp(state.log_node_weights)
    item_information = (
        functions.compute_information(state.parameters, state.problem.nodes)
        * state.problem.item_weights[:, None]
    )
    mean_information = (design.compute_test_information(item_information) * densities).sum(axis=1)
    signal_to_noise = mean_information * populations[:, 1] ** 2
    reliabilities = (signal_to_noise / (1 + signal_to_noise)).clip(0.5, 0.95)

    pooled_mean, pooled_sd = _compute_pooled_moments(populations, design.group_sizes)
    pooled_z_scores = (state.problem.nodes - pooled_mean) / pooled_sd
    weight_changes = _compute_quartile_weights(
        pooled_z_scores, design.group_sizes @ densities, reliabilities
    ) - _compute_quartile_weights(z_scores, densities, reliabilities)
    curves = functions.compute_expected_fractions(state.probabilities)
    upper_changes, lower_changes = np.einsum("tsq,sq->ts", weight_changes[:, groups], curves[items])
    return np.column_stack([(upper_changes + lower_changes) / 2, upper_changes - lower_changes])


def _compute_quartile_weights(
    z_scores: FloatArray, densities: FloatArray, reliabilities: FloatArray
) -> FloatArray:
    """Return the ability distribution of the upper and the lower quartile group: shape (2, groups, nodes).

    `z_scores` and `densities` have shape (nodes,) or (groups, nodes), and `reliabilities` (groups,).
    """
    expected_scores = np.sqrt(reliabilities)[:, None] * z_scores
    margins = np.array([expected_scores, -expected_scores]) - UPPER_QUARTILE_Z_SCORE
    weights: FloatArray = densities * compute_logistic(
        PROBIT_TO_LOGIT * margins / np.sqrt(1 - reliabilities)[:, None]
    )
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights
