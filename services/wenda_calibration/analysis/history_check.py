"""Detects a sitting that grossly contradicts its items' history: shuffled columns, a wrong key or scale.

The test is a Bayes factor on each item's mean score and item-rest correlation. Under every hypothesis, an
item either follows its history, or is an unrelated item, or was marked by a wrong key; the hypotheses differ
in how often. The class's ability, and how far its syllabus departs from the bank's, are integrated out.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from wenda_bank.response_functions import FloatArray
from wenda_calibration.analysis.pipeline import ScoreAnalysis
from wenda_calibration.irt.models import ParameterDistribution
from wenda_calibration.irt.response_functions import (
    NO_GUESSING_LOGIT,
    QUADRATURE_NODES,
    ResponseFunctions,
    to_intercept_form,
)
from wenda_calibration.item_state import ItemCalibrationState

type ContradictionKind = Literal["shuffled_columns", "wrong_key", "wrong_scale"]

MIN_ITEM_COUNT = 5
MIN_CANDIDATE_COUNT = 8
MIN_BAYES_FACTOR = 2
MIN_CAPPED_FRACTION = 1 / 3  # Of the items: with this many whose scores stop short, the scale is wrong.

# The probabilities that an item follows its history, is an unrelated item, and has a wrong key.
SOUND_RATES = (0.92, 0.05, 0.03)
CORRUPT_RATES: list[tuple[ContradictionKind, tuple[float, float, float]]] = [
    ("shuffled_columns", (0.05, 0.94, 0.01)),
    ("shuffled_columns", (0.45, 0.54, 0.01)),
    ("wrong_key", (0.65, 0.02, 0.33)),
    ("wrong_key", (0.25, 0.02, 0.73)),
]

# The axes of the nuisance parameters: class mean, class SD, syllabus SD, correlation ratio, and then items.
CLASS_MEANS = np.linspace(-4, 4, 41).reshape(-1, 1, 1, 1, 1)
CLASS_MEAN_SD = 1.0
CLASS_SDS = np.array([0.6, 1.0, 1.5]).reshape(-1, 1, 1, 1)
SYLLABUS_SDS = np.array([0.2, 0.5]).reshape(-1, 1, 1)  # Of an item's logit between classes of equal ability.
CORRELATION_RATIOS = np.array([0.35, 0.75]).reshape(-1, 1)  # The item-rest correlation / the bank's D.
CORRELATION_SD = 0.12
DEFAULT_DISCRIMINATION = 0.4

# Under a wrong key, the candidates who earn the points are those who chose one of the distractors.
DISTRACTOR_COUNT = 4
WRONG_KEY_LOGIT_SD = 0.9
WRONG_KEY_CORRELATION_RATIO = -0.3


@dataclass(frozen=True)
class Contradiction:
    kind: ContradictionKind
    item_ids: list[str]


@dataclass(frozen=True)
class _ComparedItem:
    """An item's scores in the sitting, and its history."""

    id: str
    candidate_count: int
    mean_fraction: float
    max_fraction: float
    item_rest: float  # NaN if the scores are constant.
    # The ability of the candidates who saw the item, relative to the class: the difference of the means, and
    # the ratio of the SDs. Adaptive tests and streamed forms give hard items to able candidates.
    ability_offset: float
    ability_sd_ratio: float
    posterior: ParameterDistribution
    bank_p: float
    bank_discrimination: float


def find_contradiction(
    analysis: ScoreAnalysis, item_states: Mapping[str, ItemCalibrationState]
) -> Contradiction | None:
    """Return how `analysis` contradicts `item_states`, which come from the other sittings, or `None`."""
    items = _list_compared_items(analysis, item_states)
    if len(items) < MIN_ITEM_COUNT or analysis.result.candidates < MIN_CANDIDATE_COUNT:
        return None
    capped_ids = [item.id for item in items if _is_capped(item)]
    if len(capped_ids) >= max(MIN_CAPPED_FRACTION * len(items), MIN_ITEM_COUNT):
        return Contradiction("wrong_scale", capped_ids)

    items_by_scale = defaultdict(list)
    for item in items:
        items_by_scale[item.posterior.scale_id].append(item)
    likelihoods = [_compute_item_likelihoods(scale_items) for scale_items in items_by_scale.values()]
    sound_evidence, *corrupt_evidence = [
        sum(np.logaddexp.reduce(_compute_log_joint(values, rates), axis=None) for values in likelihoods)
        for rates in (SOUND_RATES, *(rates for _, rates in CORRUPT_RATES))
    ]
    mean_corrupt_evidence = np.logaddexp.reduce(corrupt_evidence) - np.log(len(CORRUPT_RATES))
    if mean_corrupt_evidence - sound_evidence < np.log(MIN_BAYES_FACTOR):
        return None
    kind, rates = CORRUPT_RATES[np.argmax(corrupt_evidence)]
    contradicting_ids = set()
    for scale_items, values in zip(items_by_scale.values(), likelihoods, strict=True):
        best_values = values.reshape(-1, len(scale_items), 3)[_compute_log_joint(values, rates).argmax()]
        contradicting_ids |= {scale_items[index].id for index in np.flatnonzero(best_values.argmax(axis=1))}
    # Shuffling preserves the mean score. A whole wrong key also looks like unrelated items, but lowers it.
    if sum(item.mean_fraction for item in items) < sum(item.bank_p for item in items) / 2:
        kind = "wrong_key"
    return Contradiction(kind, [item.id for item in items if item.id in contradicting_ids])


def _list_compared_items(
    analysis: ScoreAnalysis, item_states: Mapping[str, ItemCalibrationState]
) -> list[_ComparedItem]:
    if analysis.irt_estimates is None:
        return []
    abilities, ability_sds = analysis.irt_estimates.eap_abilities
    class_variance = abilities.var() + np.mean(ability_sds**2)
    items = []
    for findings, scores in zip(analysis.result.items, analysis.exam_scores.scores.T, strict=True):
        state = item_states.get(findings.id)
        if not (state and state.posterior and findings.mean_fraction is not None):
            continue
        seen_mask = ~np.isnan(scores)
        variance = abilities[seen_mask].var() + np.mean(ability_sds[seen_mask] ** 2)
        items.append(
            _ComparedItem(
                findings.id,
                findings.n,
                findings.mean_fraction,
                scores[seen_mask].max() / findings.points,
                np.nan if findings.item_rest is None else findings.item_rest,
                abilities[seen_mask].mean() - abilities.mean(),
                np.sqrt(variance / class_variance),
                state.posterior,
                state.p.compute_blended_mean(None),
                state.discrimination.compute_blended_mean(DEFAULT_DISCRIMINATION),
            )
        )
    return items


def _is_capped(item: _ComparedItem) -> bool:
    """Return whether even the best score is partial credit that the item's history cannot explain."""
    is_dichotomous = item.posterior.model.name in ("rasch", "2pl", "3pl")
    limit = 1 if is_dichotomous else item.bank_p
    return item.candidate_count >= MIN_CANDIDATE_COUNT and 0 < item.max_fraction < limit


def _compute_log_joint(likelihoods: FloatArray, rates: Sequence[float]) -> FloatArray:
    """Return the log of prior × likelihood at each point of the grid, up to a common constant."""
    log_likelihoods = np.log(likelihoods @ rates + np.finfo(float).tiny).sum(axis=-1, keepdims=True)
    log_joint: FloatArray = log_likelihoods - 0.5 * (CLASS_MEANS / CLASS_MEAN_SD) ** 2
    return log_joint


def _compute_item_likelihoods(items: Sequence[_ComparedItem]) -> FloatArray:
    """Return each item's likelihood if it follows its history, is unrelated, and has a wrong key.

    The shape is the grid's, and then 3.
    """
    counts = np.array([item.candidate_count for item in items])

    def compute_empirical_logits(fractions: FloatArray) -> FloatArray:
        smoothed_logits: FloatArray = np.log((fractions * counts + 0.5) / ((1 - fractions) * counts + 0.5))
        return smoothed_logits

    logits = compute_empirical_logits(np.array([item.mean_fraction for item in items]))
    sampling_variances = (2 + 2 * np.cosh(logits)) / (counts + 1)
    expected_fractions, history_variances = _predict_mean_fractions(items)
    expected_logits = compute_empirical_logits(expected_fractions)
    variances = sampling_variances + history_variances + SYLLABUS_SDS**2
    wrong_key_logits = compute_empirical_logits((1 - expected_fractions) / DISTRACTOR_COUNT)

    correlations = np.array([item.item_rest for item in items])
    correlation_variances = 1 / counts + CORRELATION_SD**2
    # One class measures D too noisily to tell items apart, so only the mean is used.
    expected_correlations = CORRELATION_RATIOS * np.mean([item.bank_discrimination for item in items])

    def compute_likelihood(logit: FloatArray, variance: FloatArray, correlation: FloatArray) -> FloatArray:
        squared_z_scores = (logits - logit) ** 2 / variance + np.nan_to_num(
            (correlations - correlation) ** 2 / correlation_variances
        )
        likelihood: FloatArray = np.exp(-0.5 * squared_z_scores) / np.sqrt(variance)
        return likelihood

    likelihoods = [
        compute_likelihood(expected_logits, variances, expected_correlations),
        compute_likelihood(
            expected_logits.mean(axis=-1, keepdims=True),
            variances + expected_logits.var(axis=-1, keepdims=True),
            expected_correlations,
        ),
        compute_likelihood(
            wrong_key_logits,
            variances + WRONG_KEY_LOGIT_SD**2,
            WRONG_KEY_CORRELATION_RATIO * expected_correlations,
        ),
    ]
    return np.stack(likelihoods, axis=-1)


def _predict_mean_fractions(items: Sequence[_ComparedItem]) -> tuple[FloatArray, FloatArray]:
    """Return each item's expected mean fraction on the grid, and the posterior variance of its logit."""
    functions = ResponseFunctions([item.posterior.model for item in items])
    difficulty_form = np.zeros(functions.used_mask.shape)
    difficulty_form[:, -1] = NO_GUESSING_LOGIT
    covariances = np.zeros((len(items), 2, 2))  # Of (log a, b).
    for index, item in enumerate(items):
        used_mask = functions.used_mask[index]
        difficulty_form[index, used_mask] = item.posterior.mean
        projection = np.array([np.eye(len(used_mask))[0], [0, *functions.step_weights[index], 0]])
        covariances[index] = projection[:, used_mask] @ item.posterior.covariance @ projection[:, used_mask].T
    probabilities, _ = functions.evaluate(to_intercept_form(difficulty_form))
    means = CLASS_MEANS + CLASS_SDS * [item.ability_offset for item in items]
    sds = CLASS_SDS * [item.ability_sd_ratio for item in items]
    weights = np.exp(-0.5 * ((QUADRATURE_NODES - means[..., None]) / sds[..., None]) ** 2)
    weights += np.finfo(float).tiny
    fractions = (weights * functions.compute_expected_fractions(probabilities)).sum(-1) / weights.sum(-1)

    # The marginal logit is about a (mean - b) / √(1 + (a · SD / 1.7)²). Its variance is by the delta method.
    slopes = np.exp(difficulty_form[:, 0])
    attenuations = 1 / np.sqrt(1 + (slopes * sds / 1.7) ** 2)
    slope_gradients = slopes * (means - functions.compute_step_means(difficulty_form)) * attenuations**3
    gradients = np.stack(np.broadcast_arrays(slope_gradients, -slopes * attenuations), axis=-1)
    return fractions, np.einsum("...jp,jpr,...jr->...j", gradients, covariances, gradients)
