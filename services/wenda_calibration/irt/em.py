"""The Bock-Aitkin EM algorithm for the marginal posterior mode, with Anderson acceleration.

An iteration is one E-step and, as its M-step, one Fisher scoring step for all items at once. The optimizer
works on a flat vector: the item parameters in row order, then each population's (mean, log SD).
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from wenda_bank.response_functions import FloatArray
from wenda_calibration.arrays import BoolArray
from wenda_calibration.irt.e_step import CandidateBlock, ResponseBlock, run_e_step
from wenda_calibration.irt.priors import Prior, invert_free_submatrices
from wenda_calibration.irt.response_functions import (
    GUESSING,
    NO_GUESSING_LOGIT,
    SLOPE,
    STEPS,
    ResponseFunctions,
    to_difficulty_form,
)

MAX_ITERATIONS = 500
# Tolerances on the log posterior. Single-precision rounding error grows with the number of responses.
CONVERGENCE_TOLERANCE = 1e-5
CONVERGENCE_TOLERANCE_PER_RESPONSE = 1e-9
ROUNDING_ERROR_PER_RESPONSE = 2e-7

MAX_STEP_SIZE = 1.0
RIDGE = 1e-6
ANDERSON_MEMORY = 10
MAX_ANDERSON_STEP_SIZE = 3.0

MIN_SLOPE = 0.01
MAX_SLOPE = 25.0
MAX_INTERCEPT = 150.0
MIN_INTERCEPT_GAP = 0.01  # Between adjacent steps of the graded response model.
MAX_GUESSING_LOGIT = 12.0
POPULATION_BOUNDS = np.array([[-5, np.log(0.15)], [5, np.log(5)]])  # Lower and upper (mean, log SD).


@dataclass(frozen=True)
class EmProblem[Block: ResponseBlock = CandidateBlock]:
    """The data, models and prior that define the marginal posterior."""

    functions: ResponseFunctions
    blocks: list[Block]
    prior: Prior
    item_weights: FloatArray  # (items,): 1, or 1 / dispersion in a continuous item's quasi-likelihood.
    population_free_mask: BoolArray  # (2,): whether the population's mean and log SD are estimated.
    nodes: FloatArray
    # Whether the node weights sum to 1. This matters only for a population that reaches the outer nodes.
    # Bock and Aitkin's update, which other programs use, does not normalize them and underestimates its SD.
    normalizes_node_weights: bool = True


class EmState[Block: ResponseBlock = CandidateBlock]:
    """The E-step and the log posterior at `parameters` (items, parameters) and `population` (mean, log SD).

    Abilities are normal in the population. With several groups, `population` has shape (groups, 2), and the
    arrays that depend on it have the same leading axis.
    """

    def __init__(self, problem: EmProblem[Block], parameters: FloatArray, population: FloatArray) -> None:
        self.problem = problem
        self.parameters = parameters
        self.population = population
        self.prior = problem.prior.condition_on_population(population)
        self.probabilities, self.log_gradients = problem.functions.evaluate(parameters, problem.nodes)
        self.log_probabilities = problem.item_weights[:, None, None] * np.log(self.probabilities)
        means, log_sds = population[..., :1], population[..., 1:]
        z_scores = (problem.nodes - means) / np.exp(log_sds)
        spacing = problem.nodes[1] - problem.nodes[0]
        self.log_node_weights = -0.5 * z_scores**2 - log_sds + np.log(spacing / np.sqrt(2 * np.pi))
        # ∂ log node weight / ∂ (mean, log SD), with shape (2, nodes).
        self.population_log_gradients = np.stack([z_scores / np.exp(log_sds), z_scores**2 - 1], axis=-2)
        if problem.normalizes_node_weights:
            self.log_node_weights -= np.logaddexp.reduce(self.log_node_weights, axis=-1, keepdims=True)
            self.population_log_gradients -= (
                self.population_log_gradients @ np.exp(self.log_node_weights)[..., None]
            )
        self.e_step = run_e_step(problem.blocks, self.log_probabilities, self.log_node_weights)
        self.log_posterior = (
            self.e_step.log_likelihood
            + self.prior.compute_log_density(to_difficulty_form(parameters)).sum()
            - 0.5 * (problem.prior.population_precision * population**2).sum()
        )

    @property
    def weighted_counts(self) -> FloatArray:
        """The expected category counts times their items' likelihood weights."""
        return self.problem.item_weights[:, None, None] * self.e_step.category_counts

    def evaluate_on_nodes(self, nodes: FloatArray) -> EmState[Block]:
        """Return the state at the same parameters on another equally spaced grid over the same range."""
        if len(nodes) == len(self.problem.nodes):
            return self
        return EmState(replace(self.problem, nodes=nodes), self.parameters, self.population)

    @cached_property
    def prior_derivatives(self) -> tuple[FloatArray, FloatArray]:
        return self.prior.compute_derivatives(self.parameters)

    @cached_property
    def item_derivatives(self) -> tuple[FloatArray, FloatArray]:
        """Each item's log-likelihood gradient and complete-data Fisher information.

        Their shapes are (items, parameters) and (items, parameters, parameters). The prior is excluded.
        """
        item_count, parameter_count = self.parameters.shape
        counts, log_gradients = (
            self.weighted_counts,
            self.log_gradients.reshape(item_count, parameter_count, -1),
        )
        fitted_counts = (counts.sum(axis=1, keepdims=True) * self.probabilities).reshape(item_count, 1, -1)
        gradient = (log_gradients @ counts.reshape(item_count, -1, 1))[..., 0]
        return gradient, (log_gradients * fitted_counts) @ log_gradients.mT

    def compute_item_gradient_and_covariance(self) -> tuple[FloatArray, FloatArray]:
        """Return each item's log posterior gradient and inverse complete-data information, prior included."""
        free_mask = self.problem.functions.free_mask
        gradient, information = self.item_derivatives
        prior_gradient, prior_information = self.prior_derivatives
        information = information + prior_information + RIDGE * np.eye(free_mask.shape[1])
        return (gradient + prior_gradient) * free_mask, invert_free_submatrices(information, free_mask)

    def compute_population_gradient(self) -> FloatArray:
        """Return the log posterior's gradient with respect to the free ones of (mean, log SD)."""
        gradient: FloatArray = (self.population_log_gradients @ self.e_step.node_counts[..., None])[..., 0]
        prior = self.prior
        gradient -= prior.population_precision * self.population
        if prior.group_loadings is not None:
            deviations = to_difficulty_form(self.parameters) - prior.mean
            gradient[:, 0] += (
                np.einsum("jsp,jp->j", prior.precision[:, STEPS], deviations) @ prior.group_loadings
            )
        return gradient * self.problem.population_free_mask

    def compute_population_information(self) -> FloatArray:
        """Return the diagonal complete-data Fisher information of (mean, log SD). The prior is excluded."""
        candidate_counts = self.e_step.node_counts.sum(axis=-1)
        mean_information = candidate_counts * np.exp(-2 * self.population[..., 1])
        return np.stack([mean_information, 2 * candidate_counts], axis=-1)


class AndersonAccelerator:
    """Anderson acceleration: extrapolates a slowly converging fixed-point iteration from its history."""

    def __init__(self) -> None:
        self._history: deque[FloatArray] = deque(maxlen=ANDERSON_MEMORY + 1)

    def accelerate_step(self, iterate: FloatArray, gradient: FloatArray, step: FloatArray) -> FloatArray:
        """Return the step to the combination of recent iterations that minimizes `gradient` · `step`.

        With ΔX, ΔG and ΔS the successive differences of the three arguments, it is
        `step` - γ (ΔX + ΔS), where γ solves (ΔG ΔSᵀ) γ = ΔG `step`.
        """
        self._history.append(np.array([iterate, gradient, step]))
        if len(self._history) == 1:
            return step
        iterate_changes, gradient_changes, step_changes = np.diff(self._history, axis=0).swapaxes(0, 1)
        products = gradient_changes @ step_changes.T
        norms = np.sqrt(abs(products.diagonal())) + np.finfo(float).eps
        scaled_products = products / np.outer(norms, norms) + 1e-8 * np.eye(len(norms))
        coefficients = np.linalg.solve(scaled_products, gradient_changes @ step / norms) / norms
        accelerated_step: FloatArray = step - coefficients @ (iterate_changes + step_changes)
        if gradient @ accelerated_step <= 0:  # Not an ascent direction: it leads to a saddle point.
            self.restart()
            return step
        return accelerated_step / max(1.0, float(abs(accelerated_step).max()) / MAX_ANDERSON_STEP_SIZE)

    def restart(self) -> None:
        """Discard the history, except for the last iteration."""
        self._history = deque([self._history[-1]], ANDERSON_MEMORY + 1)


def run_em[Block: ResponseBlock](
    problem: EmProblem[Block],
    parameters: FloatArray,
    population: FloatArray,
    compute_step: Callable[[EmState[Block]], tuple[FloatArray, FloatArray]] | None = None,
    tolerance: float = CONVERGENCE_TOLERANCE,
) -> tuple[EmState[Block], bool]:
    """Maximize the log posterior from these starting values; return the last state and whether it converged.

    `compute_step` replaces the M-step of a single group. A fit with a slope at `MAX_SLOPE` has no finite
    maximum, and counts as not converged.
    """
    compute_step = compute_step or _compute_m_step
    project_to_bounds = partial(_project_to_bounds, problem, population_shape=population.shape)
    state = EmState(problem, *project_to_bounds(np.append(parameters, population)))
    response_count, accelerator = state.e_step.category_counts.sum(), AndersonAccelerator()
    tolerance += CONVERGENCE_TOLERANCE_PER_RESPONSE * response_count
    gradient, step = compute_step(state)
    for _ in range(MAX_ITERATIONS):
        iterate = np.append(state.parameters, state.population)
        step = np.append(*project_to_bounds(iterate + step)) - iterate  # Active bounds add no gain.
        accelerated_step = accelerator.accelerate_step(iterate, gradient, step)
        if max(gradient @ step, abs(gradient @ accelerated_step)) < tolerance:
            return state, bool(abs(state.parameters[:, SLOPE]).max() < MAX_SLOPE)
        for trial_step in (accelerated_step, step, step / 4, step / 16):  # Backtracking line search.
            trial = EmState(problem, *project_to_bounds(iterate + trial_step))
            if trial.log_posterior > state.log_posterior - ROUNDING_ERROR_PER_RESPONSE * response_count:
                break
            accelerator.restart()
        else:
            break
        state = trial
        gradient, step = compute_step(state)
    return state, False


def limit_item_step(item_step: FloatArray) -> FloatArray:
    """Shorten each row of `item_step` (items, parameters) so that no element exceeds `MAX_STEP_SIZE`."""
    limited_step: FloatArray = item_step / np.maximum(
        abs(item_step).max(axis=1, keepdims=True) / MAX_STEP_SIZE, 1
    )
    return limited_step


def _compute_m_step(state: EmState[Any]) -> tuple[FloatArray, FloatArray]:
    """Return the log posterior's gradient and the Fisher scoring step, information⁻¹ · gradient, flat."""
    problem = state.problem
    prior, (_, item_information), (_, prior_information) = (
        problem.prior,
        state.item_derivatives,
        state.prior_derivatives,
    )
    item_gradient, item_covariance = state.compute_item_gradient_and_covariance()
    item_step = limit_item_step((item_covariance @ item_gradient[..., None])[..., 0])
    population_gradient = state.compute_population_gradient()
    population_information = state.compute_population_information()
    population_step = population_gradient / (population_information + prior.population_precision)

    gradient = np.append(item_gradient, population_gradient)
    step = np.append(item_step, population_step.clip(-MAX_STEP_SIZE, MAX_STEP_SIZE))

    # EM converges slowest along a shift or a stretch of the whole ability scale, because the M-step holds
    # the posteriors fixed. The marginal curvature along those two directions is known, so the step is
    # extended to the Newton step there.
    for axis, item_direction in enumerate(_compute_rescaling_directions(state)):
        data_curvature, prior_curvature = np.einsum(
            "jp,ijpr,jr->i", item_direction, [item_information, prior_information], item_direction
        )
        if problem.population_free_mask[axis]:
            marginal_curvature = prior_curvature + prior.population_precision[axis]
            em_curvature = marginal_curvature + data_curvature + population_information[axis]
        else:
            marginal_curvature = prior_curvature + 1 / (1 / data_curvature + 1 / population_information[axis])
            em_curvature = prior_curvature + data_curvature
        direction = np.append(item_direction, np.eye(2)[axis] * problem.population_free_mask)
        extension = gradient @ direction * (1 / marginal_curvature - 1 / em_curvature)
        step += direction * np.clip(extension, -MAX_STEP_SIZE / 2, MAX_STEP_SIZE / 2)
    return gradient, step


def _compute_rescaling_directions(state: EmState) -> list[FloatArray]:
    """Return the derivatives of the item parameters under a shift and under a stretch of the ability scale.

    The stretch is omitted if a fixed slope determines the scale's unit.
    """
    functions, a = state.problem.functions, state.parameters[:, :1]
    shift = np.zeros_like(state.parameters)
    shift[:, STEPS] = -a * functions.used_mask[:, STEPS]
    stretch = -state.population[0] * shift
    stretch[:, :1] = -a
    return [shift, stretch] if functions.free_mask[:, SLOPE].all() else [shift]


def _project_to_bounds(
    problem: EmProblem[Any], iterate: FloatArray, population_shape: tuple[int, ...]
) -> tuple[FloatArray, FloatArray]:
    """Split the flat `iterate` into item and population parameters that satisfy their constraints."""
    functions = problem.functions
    item_values, population = np.split(iterate, [functions.free_mask.size])
    parameters = item_values.reshape(functions.free_mask.shape).clip(-MAX_INTERCEPT, MAX_INTERCEPT)
    has_log_slope_prior = problem.prior.precision[:, SLOPE, SLOPE] > 0
    a = parameters[:, SLOPE].clip(np.where(has_log_slope_prior, MIN_SLOPE, -MAX_SLOPE), MAX_SLOPE)
    parameters[:, SLOPE] = np.where(a == 0, MIN_SLOPE, a)
    guessing_logits = parameters[:, GUESSING].clip(-MAX_GUESSING_LOGIT, MAX_GUESSING_LOGIT)
    parameters[:, GUESSING] = np.where(functions.guessing_mask, guessing_logits, NO_GUESSING_LOGIT)
    if functions.graded_mask.any():  # A graded item's intercepts must decrease.
        offsets = MIN_INTERCEPT_GAP * np.arange(parameters.shape[1] - 2)
        intercepts = parameters[functions.graded_mask, STEPS]
        parameters[functions.graded_mask, STEPS] = (
            np.minimum.accumulate(intercepts + offsets, axis=1) - offsets
        )
    return parameters, population.reshape(population_shape).clip(*POPULATION_BOUNDS)
