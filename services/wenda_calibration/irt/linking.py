"""Scale linking: selection of the anchor items, and detection of item parameter drift among them."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from wenda_bank.response_functions import FloatArray
from wenda_calibration.irt.em import EmState
from wenda_calibration.irt.models import ItemModel, ParameterDistribution
from wenda_calibration.irt.priors import invert_free_submatrices
from wenda_calibration.irt.response_functions import (
    FIRST_STEP,
    SLOPE,
    compute_difficulty_form_jacobian,
    to_difficulty_form,
    to_intercept_form,
)
from wenda_calibration.irt.standard_errors import compute_complete_data_covariance

MIN_DRIFT_Z_SCORE = 3.3  # About one false positive in a thousand anchors.
MIN_DRIFT_LOGITS = 0.4  # A large sitting detects smaller shifts, which have no practical effect.
MIN_FRACTION_OF_MAX_Z_SCORE = 0.7

# The prior on the reliability of authored difficulties, and its weight in items.
PRIOR_RELIABILITY = 0.6
RELIABILITY_PSEUDO_COUNT = 3
RELIABILITY_MARGIN = 0.15  # Added so that parameters from a real calibration are not shrunk.

LINKING_ERROR_SD = 0.15  # In logits: scales also differ in their unit, which a shift does not correct.

type ItemPriors = Mapping[int, ParameterDistribution]  # By item index.


def select_anchors(
    item_priors: ItemPriors, models: Sequence[ItemModel]
) -> tuple[dict[int, ParameterDistribution], dict[int, ParameterDistribution]]:
    """Return the priors on the scale with the greatest total precision, and those on other scales.

    Priors for a different model than the item's entry in `models` are dropped.
    """
    compatible_priors = {
        item: prior
        for item, prior in item_priors.items()
        if models[item] in (prior.model, replace(prior.model, name="continuous"))
    }
    precisions: defaultdict[str, float] = defaultdict(float)
    for prior in compatible_priors.values():
        precisions[prior.scale_id] += 1 / prior.covariance[FIRST_STEP][FIRST_STEP]
    scale_id = max(sorted(precisions), key=precisions.__getitem__, default=None)
    anchors = {item: prior for item, prior in compatible_priors.items() if prior.scale_id == scale_id}
    return anchors, {item: prior for item, prior in compatible_priors.items() if item not in anchors}


def shrink_authored_anchors(
    anchors: ItemPriors, log_odds: FloatArray, candidate_counts: FloatArray
) -> dict[int, ParameterDistribution]:
    """Shrink authored difficulties towards 0 by their reliability: Kelley's formula (Kelley, 1927).

    Authors' errors inflate the variance of their difficulties, which would stretch the whole scale. The
    reliability is the squared correlation of -a·b with `log_odds`, the logit of each item's mean score in
    this sitting, corrected for attenuation. `log_odds` and `candidate_counts` have shape (items,).
    """
    authored_items = [item for item, anchor in anchors.items() if anchor.is_authored]
    shrunk_anchors = dict(anchors)
    if not authored_items:
        return shrunk_anchors
    expected = np.array([predict_log_odds(anchors[item]) for item in authored_items])
    observed = log_odds[authored_items]
    sampling_variance = np.mean((2 + 2 * np.cosh(observed)) / candidate_counts[authored_items])
    true_variance = max(observed.var() - sampling_variance, observed.var() / 2)
    cross_covariance = max(np.mean((expected - expected.mean()) * observed), 0)
    squared_correlation = min(cross_covariance**2 / max(expected.var() * true_variance, 1e-9), 1)
    degrees_of_freedom = max(len(authored_items) - 2, 0)
    reliability = (
        degrees_of_freedom * squared_correlation + RELIABILITY_PSEUDO_COUNT * PRIOR_RELIABILITY
    ) / (degrees_of_freedom + RELIABILITY_PSEUDO_COUNT)
    shrinkage = 1 - min(reliability + RELIABILITY_MARGIN, 1)
    for item in authored_items:
        anchor = anchors[item]
        step_indicator = _build_step_indicator(anchor)
        mean = anchor.mean - shrinkage * _get_difficulty(anchor) * step_indicator
        covariance = anchor.covariance * (1 - shrinkage * np.outer(step_indicator, step_indicator))
        shrunk_anchors[item] = replace(anchor, mean=mean.tolist(), covariance=covariance.tolist())
    return shrunk_anchors


def predict_log_odds(distribution: ParameterDistribution) -> float:
    """Return -a·b, the log odds of success at ability 0."""
    return math.exp(distribution.mean[SLOPE]) * -_get_difficulty(distribution)


def link_to_anchor_scale(
    state: EmState, anchors: ItemPriors, unlinked_priors: ItemPriors
) -> dict[int, ParameterDistribution]:
    """Shift `unlinked_priors` to the scale of `anchors`, by mean linking with inverse-variance weights.

    `state` is a fit on the anchors' scale that did not use `unlinked_priors`.
    """
    difficulties = to_difficulty_form(state.parameters)[:, FIRST_STEP]
    variances = compute_complete_data_covariance(state)[:, FIRST_STEP, FIRST_STEP]
    anchor_scale_id, linked_priors = next(iter(anchors.values())).scale_id, {}
    for scale_id in {prior.scale_id for prior in unlinked_priors.values()}:
        priors = {item: prior for item, prior in unlinked_priors.items() if prior.scale_id == scale_id}
        weights = [
            1 / (variances[item] + prior.covariance[FIRST_STEP][FIRST_STEP]) for item, prior in priors.items()
        ]
        differences = [difficulties[item] - prior.mean[FIRST_STEP] for item, prior in priors.items()]
        shift = np.average(differences, weights=weights)
        shift_variance = 1 / sum(weights) + LINKING_ERROR_SD**2
        for item, prior in priors.items():
            step_indicator = _build_step_indicator(prior)
            mean = prior.mean + shift * step_indicator
            covariance = prior.covariance + np.outer(step_indicator, step_indicator) * shift_variance
            linked_priors[item] = ParameterDistribution(
                prior.model, mean.tolist(), covariance.tolist(), anchor_scale_id
            )
    return linked_priors


def find_drifted_anchors(state: EmState, anchors: ItemPriors) -> dict[int, float]:
    """Return the anchors that drifted most, worst first, each with its approximate change in b.

    A z-test compares an anchor's total score with its expectation at the prior mean, given the candidates'
    posteriors. Its variance includes the prior's, by the delta method. Only anchors near the largest
    z-score are returned, because they distort the link and inflate the z-scores of stable anchors.
    """
    functions, prior, counts = state.problem.functions, state.problem.prior, state.e_step.category_counts
    parameters = state.parameters.copy()
    parameters[list(anchors)] = to_intercept_form(prior.mean[list(anchors)])
    parameters[~functions.free_mask] = state.parameters[~functions.free_mask]
    probabilities, log_gradients = functions.evaluate(parameters)
    categories = np.arange(probabilities.shape[1])[:, None]
    expected_counts = counts.sum(axis=1, keepdims=True) * probabilities
    residuals = categories - (categories * probabilities).sum(axis=1, keepdims=True)
    residual_sums = (counts * residuals).sum(axis=(1, 2))
    score_variances = (expected_counts * residuals**2).sum(axis=(1, 2))

    # The gradient of each item's expected total score, converted to difficulty form.
    gradients = np.einsum("jpkq,jkq->jp", log_gradients, expected_counts * categories)
    gradients = np.linalg.solve(compute_difficulty_form_jacobian(parameters).mT, gradients[..., None])[..., 0]
    prior_covariance = invert_free_submatrices(prior.precision, functions.free_mask)
    prior_variances = np.einsum("jp,jpr,jr->j", gradients, prior_covariance, gradients)

    standard_errors = np.sqrt(score_variances / state.problem.item_weights + prior_variances)
    z_scores = (abs(residual_sums) - 0.5) / standard_errors  # With a continuity correction.
    logit_shifts = -residual_sums / score_variances
    significant_items = [
        item
        for item in anchors
        if z_scores[item] > MIN_DRIFT_Z_SCORE and abs(logit_shifts[item]) > MIN_DRIFT_LOGITS
    ]
    max_z_score = max((z_scores[item] for item in significant_items), default=0)
    return {
        item: float(logit_shifts[item] / parameters[item, SLOPE])
        for item in sorted(significant_items, key=lambda item: -z_scores[item])
        if z_scores[item] >= MIN_FRACTION_OF_MAX_Z_SCORE * max_z_score
    }


def _get_difficulty(distribution: ParameterDistribution) -> float:
    return fmean(distribution.mean[1 : 1 + distribution.model.step_count])


def _build_step_indicator(distribution: ParameterDistribution) -> FloatArray:
    """Return a vector like `distribution.mean`, with 1 at each step's b and 0 elsewhere."""
    step_indices = range(1, distribution.model.step_count + 1)
    return np.isin(np.arange(len(distribution.mean)), step_indices).astype(float)
