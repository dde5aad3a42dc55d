"""The posterior covariance of the item parameters of a multi-group fit, from the observed information."""

import numpy as np

from wenda_bank.response_functions import FloatArray
from wenda_calibration.irt.em import EmState
from wenda_calibration.irt.multigroup_design import GroupedDesign
from wenda_calibration.irt.response_functions import SLOPE, STEPS, compute_difficulty_form_jacobian
from wenda_calibration.irt.standard_errors import (
    compute_complete_data_covariance,
    invert_observed_information,
    iter_weighted_polynomials,
)

# Every sitting refits its bank, so these limits keep the covariance under half a second.
MAX_GROUP_COUNT = 250
MAX_PARAMETER_COUNT = 2000
CONSTRAINT_PRECISION_PER_CANDIDATE = 1e4


def compute_multigroup_covariance(state: EmState[GroupedDesign]) -> FloatArray:
    """Return each item's covariance in difficulty form, given the pooled population's mean and SD.

    Above `MAX_GROUP_COUNT` groups or `MAX_PARAMETER_COUNT` parameters, it is the complete-data covariance.
    """
    item_parameter_count = state.problem.functions.free_mask.sum()
    if (
        len(state.population) > MAX_GROUP_COUNT
        or item_parameter_count + state.population.size > MAX_PARAMETER_COUNT
    ):
        return compute_complete_data_covariance(state)
    information = -_compute_missing_information(state)
    information[item_parameter_count:, item_parameter_count:] += _compute_population_information(state)
    if (group_loadings := state.prior.group_loadings) is not None:  # Group means shift the items' priors.
        loadings = group_loadings.toarray()
        shift_precision = state.prior.precision[:, STEPS].sum(axis=1)
        shift_cross = np.einsum(
            "jp,jpr->jr", shift_precision, compute_difficulty_form_jacobian(state.parameters)
        )
        items, columns = np.nonzero(state.problem.functions.free_mask)
        means = slice(item_parameter_count, None, 2)
        information[:item_parameter_count, means] -= shift_cross[items, columns, None] * loadings[items]
        information[means, means] += (loadings.T * shift_precision[:, STEPS].sum(axis=1)) @ loadings
    return invert_observed_information(state, information)


def _compute_population_information(state: EmState[GroupedDesign]) -> FloatArray:
    """Return the information of each group's (mean, log SD), with a penalty that fixes the pooled moments."""
    [design] = state.problem.blocks
    means, variances = state.population[:, 0], np.exp(2 * state.population[:, 1])
    weights = design.group_sizes / design.group_sizes.sum()
    # The gradients of the pooled mean, and of half the pooled variance.
    constraints = np.zeros((2, *state.population.shape))
    constraints[0, :, 0] = weights
    constraints[1] = weights[:, None] * np.column_stack([means - weights @ means, variances])
    gradients = constraints.reshape(2, -1)
    penalty = CONSTRAINT_PRECISION_PER_CANDIDATE * design.group_sizes.sum() * gradients.T @ gradients
    diagonal = state.compute_population_information() + state.prior.population_precision
    information: FloatArray = np.diag(diagonal.ravel()) + penalty
    return information


def _compute_missing_information(state: EmState[GroupedDesign]) -> FloatArray:
    """Return the posterior covariance of the complete-data score function, summed over candidates.

    Its rows and columns are the free item parameters, then each group's (mean, log SD).
    """
    problem, [design] = state.problem, state.problem.blocks
    items, columns = np.nonzero(problem.functions.free_mask)
    item_weights = problem.item_weights[items, None, None]
    log_gradients = (item_weights * state.log_gradients[items, columns]).astype(np.float32)
    discrete_mask = np.array([model.name != "continuous" for model in problem.functions.models])
    discrete_slope_mask = discrete_mask[items] & (columns == SLOPE)
    posterior, _ = design.compute_posterior(state.log_probabilities, state.log_node_weights)
    polynomials = np.array(list(iter_weighted_polynomials(posterior, problem.nodes)))
    polynomials *= np.sqrt(design.row_sizes)
    information = np.zeros((len(items) + state.population.size,) * 2)
    for group, (rows, proportions) in enumerate(design.iter_group_proportions()):
        parameters = np.flatnonzero(proportions.any(axis=(1, 2))[items])
        group_polynomials = polynomials[:, :, rows]  # (degrees, nodes, rows)
        weights = proportions[items[parameters]]  # (parameters, categories, rows)
        category_projections = np.tensordot(log_gradients[parameters], group_polynomials, (2, 1))
        item_projections = np.einsum("pkdr,pkr->pdr", category_projections, weights)
        population_projections = np.tensordot(
            state.population_log_gradients[group], group_polynomials, (1, 1)
        )
        indices = np.append(parameters, len(items) + 2 * group + np.arange(2))
        projections = np.concatenate([item_projections, population_projections]).reshape(len(indices), -1)
        information[np.ix_(indices, indices)] += projections @ projections.T
        if design.row_sizes[rows].max() > 1 and (mask := discrete_slope_mask[parameters]).any():
            deviations = category_projections[mask, :, 0] - item_projections[mask, None, 0]
            information[np.ix_(parameters[mask], parameters[mask])] += _compute_within_bin_covariance(
                (weights[mask] * deviations**2).sum(axis=1), state.parameters[items[parameters[mask]], :1]
            )
    return information


def _compute_within_bin_covariance(variances: FloatArray, slopes: FloatArray) -> FloatArray:
    """Return the part of the slopes' missing information that averaging a bin's candidates removes.

    `variances` (items, rows) are within each row. Its candidates have about the same total weighted by
    `slopes` (items, 1), so their scores are modeled as independent and then conditioned on that total.
    """
    epsilon = np.finfo(np.float32).eps
    fractions = variances * slopes**2 / ((variances * slopes**2).sum(axis=0) + epsilon)
    unconditional_variances = variances / (1 - fractions.clip(max=0.5))
    total_covariances = unconditional_variances * slopes
    loadings = total_covariances / np.sqrt((total_covariances * slopes).sum(axis=0) + epsilon)
    covariance: FloatArray = np.diag(unconditional_variances.sum(axis=1)) - loadings @ loadings.T
    return covariance
