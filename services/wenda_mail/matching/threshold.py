"""Selection of the lowest confidence threshold at which automatic replies meet the target precision."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
from scipy.special import expit, logit

from wenda_mail.matching.case_base import OUT_OF_SCOPE, CaseBase, FitFunction, Mask
from wenda_mail.matching.cases import PredictionOutcome
from wenda_mail.matching.cross_validation import (
    FOLD_COUNT,
    Float64Array,
    predict_held_out_cases,
    predict_held_out_entries,
)

# The next three thresholds apply at the reference precision, and shift with the log-odds of another target.
REFERENCE_PRECISION = 0.95
SMALL_FAQ_THRESHOLD = 0.6
MIN_CROSS_VALIDATED_THRESHOLD = 0.42
MIN_CALIBRATED_THRESHOLD = 0.38
THRESHOLD_SHIFT_PER_LOG_ODDS = 0.1

MAX_THRESHOLD = 1.0  # Only a question that repeats a case reaches it.
MIN_CASES_PER_ENTRY = 5  # On average. With fewer, holding cases out biases the estimate.
MAX_CASES_FOR_FULL_FITS = 5000  # With more, ten full fits would delay the start of the service.
MIN_KNOWN_OUTCOMES = 200
OUT_OF_SCOPE_WEIGHT = 0.25  # Until outcomes are known, one question in five is assumed to be out of scope.
FEW_SHOT_MARGIN = 0.15
MARGIN_PER_MISLABELED_FRACTION = 0.5
# Fractions of the error rate that the target allows. The remainder covers the error of the estimate itself.
CROSS_VALIDATED_ERROR_FRACTION = 0.85
CALIBRATED_ERROR_FRACTION = 0.7


class ThresholdBasis(StrEnum):
    FEW_SHOT = "new-desk"
    CROSS_VALIDATION = "phrasings"
    OUTCOMES = "decisions"


@dataclass(frozen=True)
class Threshold:
    value: float
    basis: ThresholdBasis


def cross_validate_threshold(
    case_base: CaseBase, verified_mask: Mask, fit_model: FitFunction, target_precision: float
) -> Threshold:
    """Estimate the threshold from held-out cases, and from held-out entries as out-of-scope questions."""
    if case_base.entry_count < FOLD_COUNT:
        return Threshold(_shift_to_target(SMALL_FAQ_THRESHOLD, target_precision), ThresholdBasis.FEW_SHOT)
    test_mask = verified_mask & (case_base.labels != OUT_OF_SCOPE)
    if test_mask.sum() < MIN_CASES_PER_ENTRY * case_base.entry_count:
        # Too few cases to hold some out: use the mean of the top 5% of out-of-scope confidences.
        confidences = predict_held_out_entries(case_base, case_base.labels, test_mask, fit_model)[test_mask]
        top_count = max(5, len(confidences) // 20)
        top_mean = float(np.sort(confidences)[-top_count:].mean())
        value = max(top_mean + FEW_SHOT_MARGIN, MIN_CROSS_VALIDATED_THRESHOLD)
        return Threshold(_shift_to_target(value, target_precision), ThresholdBasis.FEW_SHOT)

    case_base = replace(case_base, is_approximate=len(test_mask) > MAX_CASES_FOR_FULL_FITS)
    predictions, in_scope_confidences, mislabeled_mask = predict_held_out_cases(
        case_base, test_mask, fit_model
    )
    corrected_labels = np.where(mislabeled_mask, predictions, case_base.labels)
    out_of_scope_confidences = predict_held_out_entries(case_base, corrected_labels, test_mask, fit_model)
    clean_mask = test_mask & ~mislabeled_mask
    lowest_threshold = _find_lowest_threshold(
        confidences=np.r_[in_scope_confidences[clean_mask], out_of_scope_confidences[clean_mask]],
        errors=np.r_[(predictions != case_base.labels)[clean_mask], np.ones(clean_mask.sum())],
        weights=np.repeat([1, OUT_OF_SCOPE_WEIGHT], clean_mask.sum()),
        max_error_rate=CROSS_VALIDATED_ERROR_FRACTION * (1 - target_precision),
    )
    # With more label noise, more real errors are classified as mislabeled cases and excluded.
    margin = MARGIN_PER_MISLABELED_FRACTION * float(mislabeled_mask[test_mask].mean())
    value = max(lowest_threshold, _shift_to_target(MIN_CROSS_VALIDATED_THRESHOLD, target_precision)) + margin
    return Threshold(min(value, MAX_THRESHOLD), ThresholdBasis.CROSS_VALIDATION)


def calibrate_threshold(outcomes: Sequence[PredictionOutcome], target_precision: float) -> Threshold | None:
    """Estimate the threshold by Platt scaling, or return `None` if too few `outcomes` are known.

    P(correct) is fitted to the known outcomes and applied to all of them. Agents label every escalated mail
    but customers rate few replies, so the empirical error rate would be too noisy.
    """
    known_outcomes = np.array(
        [(outcome.confidence, outcome.is_correct) for outcome in outcomes if outcome.is_correct is not None],
        float,
    )
    if len(known_outcomes) < MIN_KNOWN_OUTCOMES:
        return None
    intercept, slope = _fit_platt_scaling(*known_outcomes.T)
    confidences = np.array([outcome.confidence for outcome in outcomes])
    lowest_threshold = _find_lowest_threshold(
        confidences,
        errors=expit(-intercept - slope * confidences),
        weights=np.ones(len(outcomes)),
        max_error_rate=CALIBRATED_ERROR_FRACTION * (1 - target_precision),
    )
    value = max(lowest_threshold, _shift_to_target(MIN_CALIBRATED_THRESHOLD, target_precision))
    return Threshold(value, ThresholdBasis.OUTCOMES)


def _find_lowest_threshold(
    confidences: Float64Array, errors: Float64Array, weights: Float64Array, max_error_rate: float
) -> float:
    """Return the lowest threshold at which the weighted error rate is at most `max_error_rate`.

    A pseudocount of half an error prevents a small sample without errors from passing.
    """
    order = np.argsort(-confidences)
    sorted_confidences = confidences[order]
    error_rates = (0.5 + np.cumsum((errors * weights)[order])) / np.cumsum(weights[order])
    last_of_tie_mask = np.diff(sorted_confidences, append=-1) < 0
    feasible_mask = (error_rates <= max_error_rate) & last_of_tie_mask
    return float(sorted_confidences[feasible_mask].min(initial=MAX_THRESHOLD))


def _fit_platt_scaling(confidences: Float64Array, labels: Float64Array) -> Float64Array:
    """Return the intercept and slope of a logistic regression of `labels`, by Newton's method.

    A small L2 penalty keeps them finite when the classes are separable.
    """
    l2_penalty = 0.01
    design = np.c_[np.ones(len(labels)), confidences]
    coefficients = np.zeros(2)
    for _ in range(20):
        probabilities = expit(design @ coefficients)
        hessian = design.T * (probabilities * (1 - probabilities)) @ design + l2_penalty * np.eye(2)
        gradient = design.T @ (labels - probabilities) - l2_penalty * coefficients
        coefficients += np.linalg.solve(hessian, gradient)
    return coefficients


def _shift_to_target(threshold: float, target_precision: float) -> float:
    shift = THRESHOLD_SHIFT_PER_LOG_ODDS * (logit(target_precision) - logit(REFERENCE_PRECISION))
    return float(np.clip(threshold + shift, 0.1, MAX_THRESHOLD))
