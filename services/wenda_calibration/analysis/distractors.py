"""Distractor analysis: option frequencies by quartile group, wrong keys and non-functioning distractors."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from wenda_bank.formats.results import NOT_PRESENTED, ChoiceMatrix
from wenda_bank.item import OPTION_LETTERS, Item
from wenda_calibration.analysis.ctt import ItemScores
from wenda_calibration.analysis_result import Flag, OptionPull
from wenda_runtime.i18n import LocalizedText

MAX_OPTION_COUNT = 64  # An item with more distinct responses is not a choice item.
MIN_CANDIDATE_COUNT = 10
# The prior odds that a given distractor is the true key. They are lower for an item that was used before:
# a wrong key would probably have been detected then, and repeated testing accumulates false positives.
WRONG_KEY_PRIOR_ODDS = 0.005
USED_ITEM_WRONG_KEY_PRIOR_ODDS = 0.0001
# A distractor is non-functioning if its count is below both of these fractions.
MIN_FRACTION_OF_CANDIDATES = 0.02
MIN_FRACTION_OF_MEAN_DISTRACTOR_COUNT = 0.2
MIN_MEAN_DISTRACTOR_COUNT = 8  # An easy item or a small class has too few wrong responses to test.


@dataclass(frozen=True)
class OptionModel:
    """The likelihood of an option's statistics: a normal biserial correlation and a beta-binomial count."""

    biserial: NormalDist
    alpha: float
    beta: float

    def compute_log_likelihood(
        self, choice_count: int, candidate_count: int, biserial: float, standard_error: float
    ) -> float:
        """Return the log-likelihood, up to terms that are equal for all models."""
        sd = math.hypot(self.biserial.stdev, standard_error)
        count_term = _compute_log_beta(self.alpha + choice_count, self.beta + candidate_count - choice_count)
        count_term -= _compute_log_beta(self.alpha, self.beta)
        return count_term - 0.5 * ((biserial - self.biserial.mean) / sd) ** 2 - math.log(sd)


KEY_MODEL = OptionModel(NormalDist(0.42, 0.17), alpha=2.5, beta=1.8)
DISTRACTOR_MODEL = OptionModel(NormalDist(-0.2, 0.17), alpha=0.9, beta=5)


def analyze_options(
    item_scores: ItemScores, choices: ChoiceMatrix, column: int, item: Item | None, *, was_used: bool
) -> tuple[list[OptionPull], list[Flag]]:
    """Return the option statistics and the flags of the item in `column` of `choices`.

    `was_used` is whether an earlier sitting included the item. The empty label means an omitted response.
    """
    codes = choices.codes[:, column][item_scores.candidate_indices]
    recorded_mask = codes != NOT_PRESENTED
    observed_codes = np.flatnonzero(np.bincount(codes[recorded_mask]))
    if not 0 < len(observed_codes) <= MAX_OPTION_COUNT:
        return [], []
    masks = {choices.labels[code]: codes == code for code in observed_codes}
    # The key under test is the one that the grading used, which may differ from the bank's.
    keys = {label for label, mask in masks.items() if label and item_scores.fractions[mask].mean() > 0.99}
    keys = keys or {choices.keys[column]} - {""}
    bank_labels = list(OPTION_LETTERS[: len(item.options)]) if item and item.kind == "single" else []
    masks = dict.fromkeys([*bank_labels, *keys], np.zeros_like(recorded_mask)) | masks
    weights = item_scores.quartile_weights
    weights = weights / np.maximum(weights @ recorded_mask, 1e-12)[:, None]
    statistics = [
        OptionPull(
            option=label,
            is_key=label in keys,
            n=int(masks[label].sum()),
            by_quarter=list((weights @ masks[label]).round(4)),
        )
        for label in sorted(masks, key=lambda label: (not label, len(label), label))
    ]

    options = [option for option in statistics if option.option]
    candidate_count = int(recorded_mask.sum())
    if not keys or len(keys) == len(options) or candidate_count < MIN_CANDIDATE_COUNT:
        return statistics, []
    rest_fractions = item_scores.rest_fractions[recorded_mask]
    if rest_fractions.std() > 1e-9:
        z_scores = (rest_fractions - rest_fractions.mean()) / rest_fractions.std()
        z_score_sums = {label: float(z_scores @ mask[recorded_mask]) for label, mask in masks.items()}
        prior_odds = USED_ITEM_WRONG_KEY_PRIOR_ODDS if was_used else WRONG_KEY_PRIOR_ODDS
        if flag := _find_wrong_key(options, z_score_sums, candidate_count, prior_odds):
            return statistics, [flag]
    is_single_choice = item.kind != "multiple" if item else all(len(option.option) == 1 for option in options)
    return statistics, list(_iter_distractor_flags(options, candidate_count)) if is_single_choice else []


def _find_wrong_key(
    options: list[OptionPull], z_score_sums: Mapping[str, float], candidate_count: int, prior_odds: float
) -> Flag | None:
    """Return a flag if the posterior odds favor swapping the key with a distractor, or `None`.

    `z_score_sums` holds, for each option, the sum of the standardized rest scores of those who chose it.
    """

    def compute_log_bayes_factor(option: OptionPull) -> float:
        """Return the evidence that `option` is a key and not a distractor."""
        proportion = (option.n + 0.5) / (candidate_count + 1)
        ordinate = NormalDist().pdf(NormalDist().inv_cdf(proportion))
        biserial = z_score_sums[option.option] / candidate_count / ordinate
        standard_error = math.sqrt(proportion * (1 - proportion) / candidate_count) / ordinate
        data = (option.n, candidate_count, biserial, standard_error)
        return KEY_MODEL.compute_log_likelihood(*data) - DISTRACTOR_MODEL.compute_log_likelihood(*data)

    key = max((option for option in options if option.is_key), key=compute_log_bayes_factor)
    distractor = max((option for option in options if not option.is_key), key=compute_log_bayes_factor)
    log_odds = compute_log_bayes_factor(distractor) - compute_log_bayes_factor(key) + math.log(prior_odds)
    if log_odds <= 0 or distractor.by_quarter[-1] <= key.by_quarter[-1]:
        return None
    message = LocalizedText(
        "calibration.wrong_key",
        likely_key=distractor.option,
        key=key.option,
        likely_key_fraction=distractor.by_quarter[-1],
        key_fraction=key.by_quarter[-1],
    )
    return Flag.from_message("mis-keyed", message, distractor.option)


def _iter_distractor_flags(options: list[OptionPull], candidate_count: int) -> Iterator[Flag]:
    """Yield a flag for each non-functioning distractor."""
    distractors = [option for option in options if not option.is_key]
    mean_count = sum(distractor.n for distractor in distractors) / len(distractors)
    if mean_count < MIN_MEAN_DISTRACTOR_COUNT:
        return
    min_count = min(
        MIN_FRACTION_OF_CANDIDATES * candidate_count, MIN_FRACTION_OF_MEAN_DISTRACTOR_COUNT * mean_count
    )
    for distractor in distractors:
        if distractor.n < min_count:
            message = LocalizedText(
                "calibration.nonfunctioning_distractor",
                option=distractor.option,
                choice_count=distractor.n,
                candidate_count=candidate_count,
            )
            yield Flag.from_message("dead-distractor", message, distractor.option)


def _compute_log_beta(alpha: float, beta: float) -> float:
    return math.lgamma(alpha) + math.lgamma(beta) - math.lgamma(alpha + beta)
