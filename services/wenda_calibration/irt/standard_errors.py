"""The posterior covariance and mean of the item parameters, in difficulty form.

Covariances have shape (items, parameters, parameters), and are converted by the delta method.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from wenda_bank.response_functions import FloatArray
from wenda_calibration.arrays import Float32Array
from wenda_calibration.irt.e_step import compute_category_weights
from wenda_calibration.irt.em import EmState
from wenda_calibration.irt.response_functions import (
    STEPS,
    compute_difficulty_form_jacobian,
    to_difficulty_form,
    to_intercept_form,
)

MAX_JOINT_PARAMETER_COUNT = 3000
POLYNOMIAL_DEGREE = 3
FINITE_DIFFERENCE_STEP = 1e-5
IMPORTANCE_SAMPLE_COUNT = 96
PROPOSAL_SD_RATIO = 1.25  # The proposal must have heavier tails than the target.


def compute_complete_data_covariance(state: EmState[Any]) -> FloatArray:
    """Return the inverse complete-data information, prior included. It treats abilities as known."""
    _, covariance = state.compute_item_gradient_and_covariance()
    return _apply_delta_method(state, covariance)


def compute_observed_covariance(state: EmState) -> FloatArray:
    """Return each item's block of the inverse observed information, prior included.

    By Louis's identity, observed information = complete information - missing information (Louis, 1982).
    The complete-data covariance is returned instead above `MAX_JOINT_PARAMETER_COUNT` parameters, and where
    the information is not positive definite, as when a slope diverges.
    """
    problem, free_count = state.problem, state.problem.functions.free_mask.sum()
    if free_count > MAX_JOINT_PARAMETER_COUNT:
        return compute_complete_data_covariance(state)
    information = -_compute_missing_information(state)
    population_information = state.compute_population_information()
    information[-2:, -2:] += np.diag(population_information + problem.prior.population_precision)
    estimated = np.append(np.arange(free_count), free_count + np.flatnonzero(problem.population_free_mask))
    return invert_observed_information(state, information[np.ix_(estimated, estimated)])


def invert_observed_information(state: EmState[Any], information: FloatArray) -> FloatArray:
    """Add the items' complete-data information to `information`, and return each item's block of the inverse.

    `information` has the free item parameters first, and only its upper triangle is read. If the sum is not
    positive definite, the complete-data covariance is returned.
    """
    free_mask = state.problem.functions.free_mask
    flat_indices = (free_mask.cumsum() - 1).reshape(free_mask.shape)
    items, rows, columns = np.nonzero(free_mask[:, :, None] & free_mask[:, None, :])
    cells = (flat_indices[items, rows], flat_indices[items, columns])
    information[cells] += _compute_complete_information(state)[items, rows, columns]
    cholesky_factor, is_indefinite = dpotrf(information)
    if is_indefinite:
        return compute_complete_data_covariance(state)
    upper_inverse, _ = dpotri(cholesky_factor)
    covariance = np.zeros(free_mask.shape + free_mask.shape[1:])
    covariance[items, rows, columns] = upper_inverse[np.minimum(*cells), np.maximum(*cells)]
    return _apply_delta_method(state, covariance)


def compute_posterior_mean(state: EmState) -> FloatArray:
    """Return the posterior mean (items, parameters), given the expected counts, by importance sampling.

    The proposal is normal about the mode. Its draws are antithetic, whitened and from a fixed seed.
    """
    functions, counts = state.problem.functions, state.weighted_counts
    mode = to_difficulty_form(state.parameters)
    half_sample = np.random.default_rng(0).standard_normal((IMPORTANCE_SAMPLE_COUNT // 2, mode.shape[1]))
    sample_covariance = half_sample.T @ half_sample / len(half_sample)
    half_sample = half_sample @ np.linalg.inv(np.linalg.cholesky(sample_covariance)).T
    z_scores = np.concatenate([half_sample, -half_sample])[:, None] * functions.free_mask
    fixed_identity = ~functions.free_mask[:, None] * np.eye(mode.shape[1])
    cholesky_factors = np.linalg.cholesky(compute_complete_data_covariance(state) + fixed_identity)
    draws = mode + PROPOSAL_SD_RATIO * np.einsum("jpr,djr->djp", cholesky_factors, z_scores)

    prior = replace(state.problem.prior, laplace_exponents=0.0)
    log_weights = prior.compute_log_density(draws) + 0.5 * (z_scores**2).sum(axis=-1)
    for draw, draw_log_weights in zip(draws, log_weights, strict=True):
        probabilities, _ = functions.evaluate(to_intercept_form(draw))
        draw_log_weights += (counts * np.log(probabilities)).sum(axis=(1, 2))
    has_unordered_steps = ((np.diff(draws[..., STEPS]) < 0) & functions.used_mask[:, 2:-1]).any(axis=-1)
    log_weights -= 1e9 * (has_unordered_steps & functions.graded_mask)
    weights = np.exp(log_weights - log_weights.max(axis=0))
    mean: FloatArray = np.einsum("dj,djp->jp", weights / weights.sum(axis=0), draws)
    return mean


def _apply_delta_method(state: EmState[Any], covariance: FloatArray) -> FloatArray:
    """Convert `covariance` from slope-intercept form to difficulty form."""
    jacobian = compute_difficulty_form_jacobian(state.parameters)
    return jacobian @ covariance @ jacobian.mT


def _compute_complete_information(state: EmState[Any]) -> FloatArray:
    """Return each item's negative Hessian of the EM objective Q, prior included, by central differences."""
    counts, problem = state.weighted_counts, state.problem

    def compute_gradient(parameters: FloatArray) -> FloatArray:
        _, log_gradients = problem.functions.evaluate(parameters, problem.nodes)
        prior_gradient, _ = state.prior.compute_derivatives(parameters)
        data_gradient: FloatArray = np.einsum("jpkq,jkq->jp", log_gradients, counts)
        return data_gradient + prior_gradient

    differences = [
        compute_gradient(state.parameters - offset) - compute_gradient(state.parameters + offset)
        for offset in FINITE_DIFFERENCE_STEP * np.eye(state.parameters.shape[1])
    ]
    return np.stack(differences, axis=1) / (2 * FINITE_DIFFERENCE_STEP)


def _compute_missing_information(state: EmState) -> FloatArray:
    """Return the posterior covariance of the complete-data score function, summed over candidates.

    Its rows and columns are the free item parameters, then the population's two. The score function is
    smooth in θ, so its covariance is that of its projections on the posterior's first few orthonormal
    polynomials. That takes a matrix product for each degree instead of one for each node.
    """
    problem, functions = state.problem, state.problem.functions
    items, columns = np.nonzero(functions.free_mask)
    item_weights = problem.item_weights[items, None, None]
    log_gradients = (item_weights * state.log_gradients[items, columns]).astype(np.float32)
    information = np.zeros((len(items) + 2, len(items) + 2))
    for block in problem.blocks:
        block_parameters = np.flatnonzero(np.isin(items, block.item_indices))
        block_items = items[block_parameters]
        category_scores = block.category_scores[np.searchsorted(block.item_indices, block_items)]
        rows_by_category = [
            np.flatnonzero(functions.step_counts[block_items] >= category)
            for category in range(log_gradients.shape[1])
        ]
        category_weights = [
            compute_category_weights(category, category_scores[rows])
            for category, rows in enumerate(rows_by_category)
        ]
        indices = np.append(block_parameters, [-2, -1])
        posterior, _ = block.compute_posterior(state.log_probabilities, state.log_node_weights)
        for polynomial in iter_weighted_polynomials(posterior, problem.nodes):
            projections = np.zeros((len(indices), len(block.candidate_indices)), np.float32)
            for category, rows in enumerate(rows_by_category):
                category_projections = log_gradients[block_parameters[rows], category] @ polynomial
                projections[rows] += category_weights[category] * category_projections
            projections[-2:] = state.population_log_gradients.astype(np.float32) @ polynomial
            information[np.ix_(indices, indices)] += projections @ projections.T
    return information


def iter_weighted_polynomials(posterior: Float32Array, abilities: FloatArray) -> Iterator[Float32Array]:
    """Yield `posterior` (nodes, candidates) times its orthonormal polynomials of degree 1, 2, ...

    `abilities` has the nodes. The polynomials come from the three-term recurrence of the Stieltjes procedure.
    """
    nodes, sqrt_posterior = abilities.astype(np.float32)[:, None], np.sqrt(posterior)
    previous, current, norm = np.zeros_like(posterior), sqrt_posterior, np.float32(0)
    for _ in range(POLYNOMIAL_DEGREE):
        unnormalized = (nodes - nodes.T @ current**2) * current - norm * previous
        norm = np.sqrt((unnormalized**2).sum(axis=0) + np.float32(1e-10))
        previous, current = current, unnormalized / norm
        yield sqrt_posterior * current
