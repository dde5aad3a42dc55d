"""The M-step of a multi-group fit, extended to a Newton step along every group's shift and stretch.

EM holds the posteriors fixed, so it is slowest where groups and their items must move together, and a bank
has such a direction for every weak link. This step lets each group's posteriors shift and stretch by u, as
in parameter-expanded EM. With x for the items and v for the groups' (mean, log SD), it solves

    [ A    C      0     ] [x]   [item gradient ]
    [ Cᵀ   D + N  -N    ] [u] = [0             ]
    [ 0    -N     N + Π ] [v]   [group gradient]

A, C and D are the complete-data information of the responses, N is that of the abilities, and Π is the
prior precision. A is block diagonal and N and Π are diagonal, so x and v are eliminated, and u is found by
conjugate gradients, in time proportional to the number of administrations.
"""

import numpy as np
from scipy.sparse import bsr_array, diags_array
from scipy.sparse.linalg import LinearOperator, cg

from wenda_bank.response_functions import FloatArray
from wenda_calibration.irt.em import MAX_STEP_SIZE, EmState, limit_item_step
from wenda_calibration.irt.multigroup_design import GroupedDesign
from wenda_calibration.irt.response_functions import SLOPE, STEPS, compute_difficulty_form_jacobian

CG_TOLERANCE = 1e-4
MAX_CG_ITERATIONS = 200
FIXED_POPULATION_PRECISION = 1e12


class MultigroupStep:
    """Computes the steps of one `run_em`. The equations' matrix is evaluated again only after a long step."""

    def __init__(self) -> None:
        self._equations: _NewtonEquations | None = None

    def __call__(self, state: EmState[GroupedDesign]) -> tuple[FloatArray, FloatArray]:
        self._equations = self._equations or _NewtonEquations(state)
        gradient, step = self._equations.solve(state)
        if abs(step).max() >= MAX_STEP_SIZE:
            self._equations = None
        return gradient, step


class _NewtonEquations:
    def __init__(self, state: EmState[GroupedDesign]) -> None:
        problem, (item_count, parameter_count) = state.problem, state.parameters.shape
        [design] = problem.blocks
        items, group_count = design.administration_items, len(state.population)
        cross_blocks, group_blocks = _compute_expansion_information(state)
        _, self._item_covariance = state.compute_item_gradient_and_covariance()
        ability_information = state.compute_population_information()
        prior_precision = np.where(
            problem.population_free_mask, problem.prior.population_precision, FIXED_POPULATION_PRECISION
        )
        self._population_variance = 1 / (ability_information + prior_precision)
        self._ability_weights = ability_information * self._population_variance  # N / (N + Π)
        group_blocks += (self._ability_weights * prior_precision)[..., None] * np.eye(2)

        starts = np.searchsorted(design.administration_groups, np.arange(group_count + 1))
        shape = (2 * group_count, item_count * parameter_count)
        self._cross = bsr_array((cross_blocks, items, starts), shape).tocsr()  # Cᵀ
        self._projection = bsr_array(  # Cᵀ A⁻¹
            (cross_blocks @ self._item_covariance[items], items, starts), shape
        ).tocsr()
        diagonal = bsr_array((group_blocks, np.arange(group_count), np.arange(group_count + 1)))
        cross_transpose = self._cross.T
        self._schur_complement = LinearOperator(
            diagonal.shape, lambda u: diagonal @ u - self._projection @ (cross_transpose @ u), dtype=float
        )
        self._preconditioner = diags_array(1 / diagonal.diagonal())

    def solve(self, state: EmState[GroupedDesign]) -> tuple[FloatArray, FloatArray]:
        """Return the log posterior's gradient and the step, both flat."""
        item_gradient, item_covariance = state.compute_item_gradient_and_covariance()
        population_gradient = state.compute_population_gradient()
        expansion, _ = cg(
            self._schur_complement,
            (self._ability_weights * population_gradient).ravel() - self._projection @ item_gradient.ravel(),
            rtol=CG_TOLERANCE,
            maxiter=MAX_CG_ITERATIONS,
            M=self._preconditioner,
        )
        coupling = (self._cross.T @ expansion).reshape(item_gradient.shape)
        item_step = item_covariance @ item_gradient[..., None] - self._item_covariance @ coupling[..., None]
        population_step = state.problem.population_free_mask * (
            self._population_variance * population_gradient + self._ability_weights * expansion.reshape(-1, 2)
        )
        step = np.append(
            limit_item_step(item_step[..., 0]), population_step.clip(-MAX_STEP_SIZE, MAX_STEP_SIZE)
        )
        return np.append(item_gradient, population_gradient), step


def _compute_expansion_information(state: EmState[GroupedDesign]) -> tuple[FloatArray, FloatArray]:
    """Return the blocks of Cᵀ (administrations, 2, parameters) and of D (groups, 2, 2)."""
    problem = state.problem
    [design] = problem.blocks
    items = design.administration_items
    ability_gradients = state.parameters[:, SLOPE, None, None] * state.log_gradients[:, STEPS].sum(axis=1)
    weighted_gradients = problem.item_weights[:, None, None] * state.probabilities * ability_gradients
    cross_information = np.einsum("jpkq,jkq->jqp", state.log_gradients, weighted_gradients)
    ability_information = (weighted_gradients * ability_gradients).sum(axis=1)

    posterior, _ = design.compute_posterior(state.log_probabilities, state.log_node_weights)
    # ∂θ / ∂(shift, stretch), with shape (administrations, 2, nodes).
    basis = np.ones((len(items), 2, len(problem.nodes)))
    basis[:, 1] = problem.nodes - state.population[design.administration_groups, :1]
    weighted_basis = basis * design.count_administration_nodes(posterior)[:, None]
    cross_blocks = weighted_basis @ cross_information[items]
    group_blocks = (weighted_basis * ability_information[items, None]) @ basis.mT
    if (loadings := state.prior.group_loadings) is not None:  # A shift also moves the items' prior means.
        weights = np.asarray(loadings[items, design.administration_groups])
        shift_precision = state.prior.precision[:, STEPS].sum(axis=1)
        shift_cross = np.einsum(
            "jp,jpr->jr", shift_precision, compute_difficulty_form_jacobian(state.parameters)
        )
        cross_blocks[:, 0] -= weights[:, None] * shift_cross[items]
        group_blocks[:, 0, 0] += weights * shift_precision[:, STEPS].sum(axis=1)[items]
    return cross_blocks, design.sum_by_group(group_blocks)
