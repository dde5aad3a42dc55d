"""Tests whether a Moodle quiz has its paper's order, since the Grades report gives only positions."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from wenda_bank.formats.results.cells import summarize_names
from wenda_bank.formats.results.score_matrix import MoodleQuiz, ScoreMatrix
from wenda_bank.item import Item
from wenda_bank.scoring import list_attainable_credits
from wenda_runtime.i18n import LocalizedText

MAX_OVERRIDDEN_FRACTION = 0.05  # A teacher may override a few scores by hand.
MIN_HISTORY_ITEM_COUNT = 5
DIFFICULTY_DRIFT_SD = 0.6  # In logits: how far a class departs from an item's P, besides sampling error.
MIN_LOG_LIKELIHOOD_RATIO = 5
MAX_SHUFFLED_CORRELATION = 0.6


def check_question_order(
    matrix: ScoreMatrix, quiz: MoodleQuiz, items: Sequence[Item | None], bank_items: Mapping[str, Item]
) -> tuple[list[LocalizedText], list[LocalizedText]]:
    """Return the evidence against `items` being the questions of the columns, and weaker remarks."""
    columns = [column for column, item in enumerate(items) if item]
    column_items = [item for item in items if item]
    headings = [matrix.item_ids[column] for column in columns]
    max_scores = np.array([matrix.max_points[heading] for heading in headings])
    scores = (matrix.scores if matrix.signed_scores is None else matrix.signed_scores)[:, columns]
    conflicts, notes = [], []

    points = np.array([item.points or 1 for item in column_items])
    if not _is_proportional(max_scores, points, quiz.score_step):
        if not matrix.question_texts and _is_proportional(
            np.sort(max_scores), np.sort(points), quiz.score_step
        ):
            conflicts.append(LocalizedText("results_file.points_reordered"))
        else:
            notes.append(LocalizedText("results_file.points_not_proportional"))

    misfit_mask = _find_misfits(scores / max_scores, quiz.score_step / max_scores, column_items)
    if misfit_headings := [headings[index] for index in np.flatnonzero(misfit_mask.diagonal())]:
        from scipy.optimize import linear_sum_assignment

        # Penalties for retries also give unattainable scores, but no other order would explain those.
        is_reordered = 2 * misfit_mask[linear_sum_assignment(misfit_mask)].sum() <= len(misfit_headings)
        message = LocalizedText("results_file.unattainable_scores", headings=summarize_names(misfit_headings))
        (conflicts if is_reordered else notes).append(message)

    expected_p = [
        current.p if (current := bank_items.get(item.id)) and current.edition == item.edition else None
        for item in column_items
    ]
    fractions = np.maximum(scores, 0) / max_scores
    if not matrix.question_texts and _contradicts_history(fractions, np.array(expected_p, float)):
        conflicts.append(LocalizedText("results_file.order_contradicts_history"))
    return conflicts, notes


def _is_proportional(max_scores: NDArray[np.float64], points: NDArray[np.float64], step: float) -> bool:
    return bool(
        np.allclose(max_scores, points * max_scores.sum() / points.sum(), rtol=0.03, atol=step * 0.75)
    )


def _find_misfits(
    fractions: NDArray[np.float64], steps: NDArray[np.float64], items: Sequence[Item]
) -> NDArray[np.bool_]:
    """Return whether each column (rows) has scores that each item (columns) cannot give."""
    credit_sets = [list_attainable_credits(item) for item in items]
    keys = [credit_set and frozenset(credit_set) for credit_set in credit_sets]
    misfit_mask = np.zeros((len(items), len(items)), bool)
    for column, step in enumerate(steps.tolist()):
        values, counts = np.unique(fractions[~np.isnan(fractions[:, column]), column], return_counts=True)
        is_misfit = {}
        for key in set(keys):
            distances = np.abs(values[:, None] - list(key)).min(axis=1) if key else -values
            count = counts[distances > step + 1e-9].sum()
            is_misfit[key] = count >= max(2, MAX_OVERRIDDEN_FRACTION * counts.sum())
        misfit_mask[column] = [is_misfit[key] for key in keys]
    return misfit_mask


def _contradicts_history(fractions: NDArray[np.float64], expected_p: NDArray[np.float64]) -> bool:
    """Return whether the columns' difficulties are far likelier in a random order than in the expected one.

    In the expected order, a column's logit is its item's, plus the class's shift and normal noise.
    """
    counts = np.count_nonzero(~np.isnan(fractions), axis=0)
    mask = (counts > 0) & ~np.isnan(expected_p)
    if np.count_nonzero(mask) < MIN_HISTORY_ITEM_COUNT:
        return False
    counts = counts[mask]
    observed_p = (np.nansum(fractions[:, mask], axis=0) + 0.5) / (counts + 1)
    observed, expected = (np.log(p / (1 - p)) for p in (observed_p, expected_p[mask].clip(0.03, 0.97)))
    observed, expected = observed - observed.mean(), expected - expected.mean()
    if not observed.any() or expected.std() < 1e-9:
        return False
    noise_variances = DIFFICULTY_DRIFT_SD**2 + 1 / (counts * observed_p * (1 - observed_p))
    shuffled_variances = noise_variances + expected.var()
    log_likelihood_ratio = 0.5 * np.sum(
        (observed - expected) ** 2 / noise_variances
        - observed**2 / shuffled_variances
        + np.log(noise_variances / shuffled_variances)
    )
    correlation = np.corrcoef(observed, expected)[0, 1]
    return bool(log_likelihood_ratio > MIN_LOG_LIKELIHOOD_RATIO and correlation < MAX_SHUFFLED_CORRELATION)
