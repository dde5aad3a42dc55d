"""The networks' inputs: permutation-invariant summary statistics of each candidate and each item.

Their number is independent of the exam's size, so one training serves every exam.
"""

import numpy as np
from numpy.typing import ArrayLike

from wenda_bank.response_functions import FloatArray
from wenda_calibration.arrays import BoolArray, Float32Array
from wenda_calibration.ml.neural_irt.simulation import MAX_CANDIDATE_COUNT, MAX_ITEM_COUNT

CORRELATION_PSEUDO_COUNT = 40  # The weight, in candidates, of the test's mean correlation in an item's.
EPSILON = 1e-3


def compute_features(fractions: FloatArray, guessing_mask: BoolArray) -> tuple[Float32Array, Float32Array]:
    """Return the candidates' features (candidates, features) and the items' (items, features).

    `fractions` has shape (candidates, items), with NaN where not presented. Every feature is of order 1.
    """
    presented = (~np.isnan(fractions)).astype(np.float32)
    scores = np.nan_to_num(fractions).astype(np.float32)
    candidate_counts = presented.sum(axis=0).clip(1)
    item_counts = presented.sum(axis=1).clip(1)
    p_values = (scores.sum(axis=0) + 0.5) / (candidate_counts + 1)
    residuals = presented * (scores - scores.sum(axis=0) / candidate_counts)
    bernoulli_variances = p_values * (1 - p_values)
    variances = np.square(residuals).sum(axis=0) / candidate_counts
    dispersions = (variances + 0.25 / candidate_counts) / (bernoulli_variances + 0.25 / candidate_counts)

    def compute_rest_scores(item_weights: Float32Array) -> tuple[Float32Array, Float32Array]:
        """Return the weighted total scores, and the rest scores (candidates, items) standardized by item."""
        totals = residuals @ item_weights
        normalizers = presented @ (bernoulli_variances * item_weights) + 0.5
        rest_scores = presented * (totals[:, None] - residuals * item_weights) / normalizers[:, None]
        rest_scores -= presented * (rest_scores.sum(axis=0) / candidate_counts)
        sds = np.sqrt(np.square(rest_scores).sum(axis=0) / candidate_counts + EPSILON)
        return totals / normalizers, rest_scores / sds

    def compute_correlations(values: Float32Array) -> Float32Array:
        covariances = (residuals * values).sum(axis=0) / candidate_counts
        correlations: Float32Array = covariances / np.sqrt(variances + EPSILON)
        return correlations

    def shrink_correlations(correlations: Float32Array) -> Float32Array:
        weights = candidate_counts / (candidate_counts + CORRELATION_PSEUDO_COUNT)
        shrunk_correlations: Float32Array = weights * correlations + (1 - weights) * correlations.mean()
        return shrunk_correlations.clip(0.05, 0.9)

    unweighted_totals, rest_scores = compute_rest_scores(np.ones_like(p_values))
    item_weights = 2 * shrink_correlations(compute_correlations(rest_scores)) / np.sqrt(dispersions)
    weighted_totals, rest_scores = compute_rest_scores(item_weights)
    correlations = compute_correlations(rest_scores)
    logits = np.log(p_values / (1 - p_values))
    slopes = shrink_correlations(correlations) * np.sqrt(dispersions / bernoulli_variances)
    abilities = _standardize(weighted_totals)
    # Proportional to the standard errors, and constant beyond the simulated sizes.
    item_errors = 5 / np.sqrt(candidate_counts.clip(max=MAX_CANDIDATE_COUNT))
    ability_errors = 3 / np.sqrt(item_counts.clip(max=MAX_ITEM_COUNT))
    mean_fractions = (scores.sum(axis=1) + 0.5) / (item_counts + 1)

    # Candidates get the means of these over the items that they saw.
    pooled_features = [
        logits,
        4 * correlations,
        3 * np.log(slopes),
        item_errors,
        2 * dispersions,
        guessing_mask,
    ]
    pooled_means = presented @ np.column_stack(pooled_features) / item_counts[:, None]
    item_features = [
        (logits / slopes).clip(-6, 6),
        4 * compute_correlations(rest_scores**2),  # Guessing makes the curve convex at low abilities.
        abilities @ presented / candidate_counts,
        ability_errors @ presented / candidate_counts,
    ]
    candidate_features = [
        _standardize(unweighted_totals),
        abilities,
        np.log(mean_fractions / (1 - mean_fractions)),
        ability_errors,
    ]
    test_features = [
        logits.mean(),
        logits.std(),
        6 * correlations.mean(),
        10 * correlations.std(),
        unweighted_totals.std(),
        2 * (_standardize(logits) * _standardize(correlations)).mean(),
    ]
    return (
        _stack_features([*candidate_features, *pooled_means.T, *test_features]),
        _stack_features([*pooled_features, *item_features, *test_features]),
    )


def _standardize(values: Float32Array) -> Float32Array:
    z_scores: Float32Array = (values - values.mean()) / (values.std() + EPSILON)
    return z_scores


def _stack_features(features: list[ArrayLike]) -> Float32Array:
    return np.column_stack(np.broadcast_arrays(*features)).astype(np.float32)
