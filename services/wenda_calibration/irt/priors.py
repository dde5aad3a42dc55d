"""Normal priors on item parameters in difficulty form, and on the population's mean and log SD."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.sparse import csr_array

from wenda_bank.response_functions import FloatArray
from wenda_calibration.arrays import BoolArray
from wenda_calibration.irt.models import ParameterDistribution
from wenda_calibration.irt.response_functions import (
    FIRST_STEP,
    GUESSING,
    SLOPE,
    STEPS,
    ResponseFunctions,
    compute_difficulty_form_jacobian,
    to_difficulty_form,
)

STEP_SD = 1.0  # The SD of a step about its prior mean, in logits.
STEP_SPACING = 0.5  # Between the prior means of adjacent steps, in logits.
# The prior SDs of a population's mean and log SD, on the bank's scale.
POPULATION_PRIOR_SDS = np.array([1.5, 0.35])

# The hyperprior's weight, in items, on the mean and the variance of (log a, b, logit c). It is asymmetric.
# A small class that overestimates the spread of b, or underestimates the slopes, extrapolates b far beyond
# its abilities. The opposite errors cost little, so a steep or narrow test may move the prior almost freely.
_MEAN_PSEUDO_COUNTS = np.array([3, 1, 4])
_VARIANCE_PSEUDO_COUNTS = np.array([10, 10, 10])
_STEEP_MEAN_PSEUDO_COUNTS = np.array([0.5, 1, 4])
_NARROW_VARIANCE_PSEUDO_COUNTS = np.array([10, 2, 10])


@dataclass(frozen=True)
class Prior:
    """Independent multivariate normal priors for the items, and a zero-mean one for the population."""

    mean: FloatArray  # (items, parameters)
    precision: FloatArray  # (items, parameters, parameters)
    population_precision: FloatArray = field(default_factory=lambda: np.zeros(2))
    # Each item's density is divided by a to this power; see `estimation._compute_laplace_exponents`.
    laplace_exponents: FloatArray | float = 0.0
    # (items, groups): the weights with which the groups' mean abilities add to the means of an item's steps.
    group_loadings: csr_array[np.float64] | None = None

    def condition_on_population(self, population: FloatArray) -> Prior:
        """Return the items' prior given `population` (groups, 2), whose first column has the means."""
        if self.group_loadings is None:
            return self
        mean = self.mean.copy()
        mean[:, STEPS] += self.group_loadings @ population[:, :1]
        return replace(self, mean=mean)

    def compute_log_density(self, difficulty_form: FloatArray) -> FloatArray:
        """Return each item's log density up to a constant: shape (..., items, parameters) to (..., items)."""
        deviations = difficulty_form - self.mean
        log_density: FloatArray = -0.5 * np.einsum(
            "...jp,jpr,...jr->...j", deviations, self.precision, deviations
        )
        return log_density - self.laplace_exponents * difficulty_form[..., SLOPE]

    def compute_derivatives(self, parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the log density's gradient and Gauss-Newton information, in slope-intercept form.

        Their shapes are (items, parameters) and (items, parameters, parameters).
        """
        jacobian = compute_difficulty_form_jacobian(parameters)
        weighted_jacobian = jacobian.mT @ self.precision
        gradient = (weighted_jacobian @ (self.mean - to_difficulty_form(parameters))[..., None])[..., 0]
        gradient[:, SLOPE] -= self.laplace_exponents / parameters[:, SLOPE]
        return gradient, weighted_jacobian @ jacobian


@dataclass(frozen=True)
class Hyperparameters:
    """The distribution of (log a, b, logit c) across a test's items."""

    mean: FloatArray  # (3,)
    variance: FloatArray  # (3,)
    correlation: float  # Between log a and b. Guessing flattens the curves of hard items.


DEFAULT_HYPERPARAMETERS = Hyperparameters(np.array([0.05, 0.0, -1.6]), np.array([0.35, 1.25, 0.6]) ** 2, -0.2)


def build_flat_prior(functions: ResponseFunctions) -> Prior:
    """Return the prior with zero precision, under which the posterior mode is the maximum likelihood."""
    shape = functions.free_mask.shape
    return Prior(np.zeros(shape), np.zeros((*shape, shape[1])))


def build_fixed_prior(functions: ResponseFunctions) -> Prior:
    """Return the prior a ~ LogNormal(0, 0.5), logit c ~ N(-1.4, 1).

    As a density of a, the log-normal has its mode at log a = -0.25.
    """
    prior = build_flat_prior(functions)
    prior.mean[:, SLOPE] = -0.25
    prior.precision[:, SLOPE, SLOPE] = 4 * functions.free_mask[:, SLOPE]
    prior.mean[:, GUESSING] = -1.4
    prior.precision[:, GUESSING, GUESSING] = functions.guessing_mask
    return prior


def build_hierarchical_prior(
    functions: ResponseFunctions,
    hyperparameters: Hyperparameters,
    item_priors: Mapping[int, ParameterDistribution],
) -> Prior:
    """Return the prior that takes an item from `item_priors` if present, else from `hyperparameters`."""
    item_count, parameter_count = functions.free_mask.shape
    mean = np.zeros((item_count, parameter_count))
    step_offsets = np.arange(parameter_count - 2) - (functions.step_counts[:, None] - 1) / 2
    mean[:, [SLOPE, GUESSING]] = hyperparameters.mean[[0, 2]]
    mean[:, STEPS] = hyperparameters.mean[1] + STEP_SPACING * step_offsets

    covariance = np.zeros((item_count, parameter_count, parameter_count))
    slope_variance, difficulty_variance, guessing_variance = hyperparameters.variance
    covariance[:, SLOPE, SLOPE] = slope_variance
    covariance[:, GUESSING, GUESSING] = guessing_variance
    covariance[:, STEPS, STEPS] = difficulty_variance
    covariance[functions.step_counts > 1, STEPS, STEPS] += STEP_SD**2 * np.eye(parameter_count - 2)
    cross_covariance = hyperparameters.correlation * np.sqrt(slope_variance * difficulty_variance)
    covariance[:, SLOPE, STEPS] = covariance[:, STEPS, SLOPE] = cross_covariance

    for item, item_prior in item_priors.items():
        used_indices = np.flatnonzero(functions.used_mask[item])
        mean[item, used_indices] = item_prior.mean
        covariance[item, used_indices[:, None], used_indices] = item_prior.covariance
    return Prior(mean, invert_free_submatrices(covariance, functions.free_mask), POPULATION_PRIOR_SDS**-2)


def estimate_hyperparameters(
    functions: ResponseFunctions, difficulty_form: FloatArray, covariance: FloatArray, item_mask: BoolArray
) -> Hyperparameters:
    """Take one empirical Bayes EM step from the posteriors of the items in `item_mask`.

    The posteriors have modes `difficulty_form` (items, parameters) and `covariance` (items, parameters,
    parameters). The estimates are shrunk towards `DEFAULT_HYPERPARAMETERS`.
    """
    projection = np.zeros((len(difficulty_form), 3, difficulty_form.shape[1]))  # To (log a, b, logit c).
    projection[:, 0, SLOPE] = 1
    projection[:, 1, STEPS] = functions.step_weights
    projection[:, 2, GUESSING] = 1
    item_means = np.einsum("jsp,jp->js", projection, difficulty_form)
    item_variances = np.einsum("jsp,jpr,jsr->js", projection, covariance, projection)
    mask = functions.free_mask[:, [SLOPE, FIRST_STEP, GUESSING]] & item_mask[:, None]
    item_counts, default = mask.sum(axis=0), DEFAULT_HYPERPARAMETERS
    sums = item_means.sum(axis=0, where=mask)
    is_steep = sums[0] > item_counts[0] * default.mean[0]
    pseudo_counts = _STEEP_MEAN_PSEUDO_COUNTS if is_steep else _MEAN_PSEUDO_COUNTS
    mean = (sums + pseudo_counts * default.mean) / (item_counts + pseudo_counts)
    squares = ((item_means - mean) ** 2 + item_variances).sum(axis=0, where=mask)
    # Tests differ less in the spread of a·b than in that of b, so a steep test is typically narrow.
    default_variance = default.variance.copy()
    default_variance[1] /= np.exp(2 * max(mean[0] - default.mean[0], 0))
    is_narrow = squares[1] < item_counts[1] * default_variance[1]
    pseudo_counts = _NARROW_VARIANCE_PSEUDO_COUNTS if is_narrow else _VARIANCE_PSEUDO_COUNTS
    variance = (squares + pseudo_counts * default_variance) / (item_counts + pseudo_counts)
    return Hyperparameters(mean, variance, default.correlation)


def invert_free_submatrices(matrices: FloatArray, free_mask: BoolArray) -> FloatArray:
    """Invert the free rows and columns of `matrices` (items, parameters, parameters); the rest are 0."""
    pair_mask = free_mask[:, :, None] & free_mask[:, None, :]
    inverses: FloatArray = np.linalg.inv(np.where(pair_mask, matrices, np.eye(free_mask.shape[1])))
    return inverses * pair_mask
