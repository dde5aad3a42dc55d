"""Classical test theory (CTT) statistics, allowing for partial credit and items that were not presented."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wenda_bank.response_functions import FloatArray
from wenda_calibration.arrays import IndexArray

QUARTILE_GROUP_COUNT = 4
SCORE_ROUNDING_TOLERANCE = 0.0051  # In points: an LMS may round a maximum score to two decimals.
MIN_COMPLETE_FRACTION = 0.5  # Cronbach's alpha needs complete scores from this fraction of the candidates.


@dataclass(frozen=True)
class ItemScores:
    """One item's scores. Each array has an element for each candidate who saw the item."""

    candidate_indices: IndexArray
    fractions: FloatArray  # Score / max points.
    rest_fractions: FloatArray  # The rest score: the fraction of the points earned on the other items.
    ranks: IndexArray

    @cached_property
    def quartile_weights(self) -> FloatArray:
        """Each candidate's weight in each quartile group, weakest first: shape (4, candidates).

        Rows sum to 1. Ties at a quartile are divided between its groups, so row order is irrelevant.
        """
        tie_counts = np.bincount(self.ranks)
        lower_counts = tie_counts.cumsum() - tie_counts
        quartiles = np.linspace(0, len(self.ranks), QUARTILE_GROUP_COUNT + 1)[:, None]
        memberships = np.diff(((quartiles - lower_counts) / np.maximum(tie_counts, 1)).clip(0, 1), axis=0)
        return np.take(memberships * QUARTILE_GROUP_COUNT / len(self.ranks), self.ranks, axis=1)

    def compute_p_and_discrimination(self) -> tuple[float, float]:
        """Return the difficulty index P = (H + L) / 2 and the discrimination index D = H - L.

        H and L are the mean fractions in the upper and lower quartile groups.
        """
        lower_mean, *_, upper_mean = (self.quartile_weights @ self.fractions).clip(0, 1).round(12)
        return float(upper_mean + lower_mean) / 2, float(upper_mean - lower_mean)

    def compute_item_rest_correlation(self) -> float | None:
        """Return the Pearson correlation with the rest score, or `None` if either is constant."""
        sd_product = self.fractions.std() * self.rest_fractions.std()
        covariance = (self.fractions - self.fractions.mean()) @ self.rest_fractions / len(self.fractions)
        return float(covariance / sd_product) if sd_product > 1e-9 else None


@dataclass(frozen=True)
class ExamScores:
    """The scores of candidates who each saw at least one item."""

    scores: FloatArray  # (candidates, items), in points; NaN where not presented.
    max_points: FloatArray  # (items,)

    @cached_property
    def total_scores(self) -> FloatArray:
        total_scores: FloatArray = self.scores.sum(axis=1, where=~np.isnan(self.scores))
        return total_scores

    @cached_property
    def max_total_scores(self) -> FloatArray:
        """For each candidate, the sum of `max_points` over the items presented."""
        max_total_scores: FloatArray = np.einsum("ij,j->i", ~np.isnan(self.scores), self.max_points)
        return max_total_scores

    @cached_property
    def ranks(self) -> IndexArray:
        """Dense ranks of total / maximum total, from 0 for the weakest. Ties have the same rank."""
        return np.unique((self.total_scores / self.max_total_scores).round(7), return_inverse=True)[1]

    def get_item_scores(self, item_index: int) -> ItemScores:
        candidates = np.flatnonzero(~np.isnan(self.scores[:, item_index]))
        scores, max_points = self.scores[:, item_index][candidates], self.max_points[item_index]
        max_rest_scores = np.maximum(self.max_total_scores[candidates] - max_points, 1e-9)
        rest_fractions = (self.total_scores[candidates] - scores) / max_rest_scores
        return ItemScores(candidates, scores / max_points, rest_fractions, self.ranks[candidates])

    def compute_alpha_and_sem(self) -> tuple[float | None, float | None]:
        """Return Cronbach's alpha and the standard error of measurement (SEM), from the complete cases.

        alpha = k / (k - 1) · (1 - Σ item variances / total variance), and SEM = total SD · √(1 - alpha).
        Both are `None` if there are too few items or complete cases, or if the totals are constant.
        """
        missing_mask = np.isnan(self.scores)
        item_mask = ~missing_mask.all(axis=0)  # An item without any score yet is not part of the test.
        complete_mask, item_count = ~np.any(missing_mask & item_mask, axis=1), np.count_nonzero(item_mask)
        if item_count < 2 or complete_mask.sum() < max(2, MIN_COMPLETE_FRACTION * len(complete_mask)):
            return None, None
        total_variance = self.total_scores[complete_mask].var(ddof=1)
        if total_variance < 1e-12:
            return None, None
        variance_sum = self.scores.var(axis=0, ddof=1, where=complete_mask[:, None]).sum(where=item_mask)
        alpha = float(item_count / (item_count - 1) * (1 - variance_sum / total_variance))
        return alpha, float(np.sqrt(total_variance * np.clip(1 - alpha, 0, 1)))
