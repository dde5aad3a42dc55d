"""Differential item functioning (DIF), by Mantel's extension of the Mantel-Haenszel test to partial credit.

Each group in turn is the focal group, and the other groups together are the reference group. Candidates are
stratified by total score. With n focal candidates among the N in a stratum, whose scores have variance s²:

    deficit      = Σ over focal candidates of (stratum mean - score)
    z            = (deficit - 0.5) / √(Σ over strata of s² · n (N - n) / N)
    effect size  = deficit / Σ over strata of n (N - n) / N

The effect size is the Mantel-Haenszel mean difference, as a fraction of the item's points.
"""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from wenda_calibration.analysis.ctt import ItemScores
from wenda_calibration.analysis_result import Flag
from wenda_runtime.i18n import LocalizedText

MIN_GROUP_SIZE = 20
MAX_STRATUM_COUNT = 30
MIN_STRATUM_SIZE = 12
MIN_EFFECT_SIZE = 0.08
FAMILYWISE_ERROR_RATE = 0.05  # One-sided, with a Bonferroni correction for a sitting's items and groups.
MAX_FLAGS_PER_ITEM = 3


class DifDetector:
    """Tests the items of one sitting. A candidate whose entry in `groups` is empty is excluded."""

    def __init__(self, groups: Sequence[str], item_count: int) -> None:
        self._group_names, self._group_codes, sizes = np.unique(
            groups, return_inverse=True, return_counts=True
        )
        self._named_mask = self._group_names != ""
        test_count = item_count * max(1, int(np.count_nonzero(self._named_mask & (sizes >= MIN_GROUP_SIZE))))
        self._critical_z_score = NormalDist().inv_cdf(1 - FAMILYWISE_ERROR_RATE / test_count)

    def find_flags(self, item_scores: ItemScores) -> list[Flag]:
        """Return a flag for each group that the item disadvantages, largest effect first."""
        group_codes = self._group_codes[item_scores.candidate_indices]
        mask = self._named_mask[group_codes]
        if mask.sum() < 2 * MIN_GROUP_SIZE:
            return []
        group_codes, fractions, ranks = (
            group_codes[mask],
            item_scores.fractions[mask],
            item_scores.ranks[mask],
        )
        candidate_count, group_count = len(ranks), len(self._group_names)
        stratum_count = min(MAX_STRATUM_COUNT, candidate_count // MIN_STRATUM_SIZE)
        strata = ((np.bincount(ranks).cumsum() - 1) * stratum_count // candidate_count)[ranks]
        cells = group_codes * stratum_count + strata
        cell_counts = np.bincount(cells, minlength=group_count * stratum_count).reshape(group_count, -1)
        stratum_sizes = np.maximum(cell_counts.sum(axis=0), 1)
        group_sizes = cell_counts.sum(axis=1)

        residuals = fractions - (np.bincount(strata, fractions, stratum_count) / stratum_sizes)[strata]
        variances = np.bincount(strata, residuals**2, stratum_count) / np.maximum(stratum_sizes - 1, 1)
        weights = cell_counts * (stratum_sizes - cell_counts) / stratum_sizes
        deficits = -np.bincount(group_codes, residuals, group_count)
        effect_sizes = deficits / np.maximum(weights.sum(axis=1), 1e-9)

        is_significant = deficits - 0.5 > self._critical_z_score * np.sqrt(weights @ variances)
        is_testable = np.minimum(group_sizes, candidate_count - group_sizes) >= MIN_GROUP_SIZE
        flagged_codes = np.flatnonzero(is_significant & is_testable & (effect_sizes >= MIN_EFFECT_SIZE))
        return [
            _build_flag(str(self._group_names[code]), float(effect_sizes[code]))
            for code in sorted(flagged_codes, key=lambda code: -effect_sizes[code])[:MAX_FLAGS_PER_ITEM]
        ]


def _build_flag(group: str, effect_size: float) -> Flag:
    message = LocalizedText("calibration.dif", group=group, effect_size=effect_size)
    return Flag.from_message("bias", message, group)
