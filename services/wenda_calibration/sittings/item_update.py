"""Analyzes one sitting, and extracts its evidence. It takes and returns plain values, for a worker."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain

import numpy as np

from wenda_bank.item import Item
from wenda_bank.predictions import Predictions
from wenda_bank.response_functions import FloatArray
from wenda_calibration.analysis.distractors import analyze_options
from wenda_calibration.analysis.history_check import Contradiction, find_contradiction
from wenda_calibration.analysis.pipeline import ScoreAnalysis, analyze_scores
from wenda_calibration.analysis_result import AnalysisResult, Flag
from wenda_calibration.item_prediction.priors import build_predicted_prior
from wenda_calibration.item_state import ItemCalibrationState
from wenda_calibration.sittings.evidence import ItemEvidence, KeyStatus, SittingEvidence
from wenda_calibration.sittings.part_codec import EncodedPart
from wenda_calibration.sittings.part_merge import MergedResults, merge_parts
from wenda_runtime.i18n import LocalizedText

MIN_CANDIDATE_COUNT = 4  # One for each quartile.
MIN_ITEM_COUNT = 5  # With fewer, an item's own score decides the quartiles, so every D is near 1.
OUTLIER_RATIO = 4  # A highest score above this multiple of the next is a typo, such as 11 for 1.

_WRONG_KEY_REASON = LocalizedText("sitting.skipped_for_wrong_key")


@dataclass(frozen=True)
class SittingInput:
    """A sitting's results, and what the bank knows about its items."""

    parts: list[EncodedPart]
    option_orders: Mapping[str, str]  # JSON, by candidate id.
    items: Mapping[str, Item]  # As authored.
    item_states: Mapping[str, ItemCalibrationState]
    predictions: Mapping[str, Predictions]  # For the values that the authors did not give.


@dataclass(frozen=True)
class SittingUpdate:
    result: AnalysisResult
    evidence: SittingEvidence
    contradiction: Contradiction | None


def analyze_sitting(sitting: SittingInput) -> ScoreAnalysis:
    """Merge and analyze a sitting's results, with notes on the items that it cannot update."""
    return _SittingAnalyzer(sitting).analysis


def extract_evidence(sitting: SittingInput) -> SittingEvidence:
    """Return a sitting's evidence, without its IRT analysis."""
    return _SittingAnalyzer(sitting, with_irt=False).build_evidence()


def compute_sitting_update(sitting: SittingInput) -> SittingUpdate:
    """Analyze a sitting, and check it against the states of its items, which must not include it."""
    analyzer = _SittingAnalyzer(sitting)
    evidence = analyzer.build_evidence()
    contradiction = find_contradiction(analyzer.analysis, analyzer.anchor_states)
    return SittingUpdate(
        analyzer.analysis.result, evidence, contradiction if evidence.parse_items() else None
    )


class _SittingAnalyzer:
    def __init__(self, sitting: SittingInput, *, with_irt: bool = True) -> None:
        self._merged = merged = merge_parts(sitting.parts, sitting.items, sitting.option_orders)
        self.anchor_states = {
            item_id: state
            for item_id, state in sitting.item_states.items()
            if item_id in merged.current_items
        }
        item_priors = {
            item_id: state.posterior for item_id, state in self.anchor_states.items() if state.posterior
        }
        predicted_priors = {
            item_id: prior
            for item_id in merged.current_items
            if (prior := build_predicted_prior(sitting.predictions.get(item_id, {})))
        }
        self.analysis = analyze_scores(
            merged.matrix,
            merged.current_items,
            item_priors,
            predicted_priors=predicted_priors,
            with_irt=with_irt,
        )
        result = self.analysis.result
        # A finding's own flag depends on whether the item was used before, which evidence must not.
        self._key_flags = {
            item.id: flag
            for column, item in enumerate(result.items)
            if (flag := self._find_key_flag(column, was_used=False))
        }
        self._skipped_ids = _find_skipped_items(merged, result, self._key_flags)
        item_counts = np.count_nonzero(~np.isnan(self.analysis.exam_scores.scores), axis=1)
        self._has_too_few_items = bool(len(item_counts) and np.median(item_counts) < MIN_ITEM_COUNT)
        for item in result.items:
            item.seconds, _ = merged.response_times.get(item.id, (None, 0))
        for reason, item_ids in self._skipped_ids.items():
            if item_ids:
                result.add_note(LocalizedText("sitting.skipped_items", reason=reason, item_ids=item_ids))
        if self._has_too_few_items:
            result.add_note(LocalizedText("sitting.too_few_items", min_item_count=MIN_ITEM_COUNT))

    def build_evidence(self) -> SittingEvidence:
        skipped_by_reason = dict(self._skipped_ids)
        wrong_key_ids = set(skipped_by_reason.pop(_WRONG_KEY_REASON))
        skipped_ids = set(chain.from_iterable(skipped_by_reason.values()))
        items, columns = [], []
        for column, findings in enumerate(self.analysis.result.items):
            if findings.id in skipped_ids:
                continue
            item = self._merged.current_items[findings.id]
            if item.id in wrong_key_ids:
                items.append(ItemEvidence(item.id, item.edition, "wrong"))
                continue
            columns.append(column)
            seconds, timed_count = self._merged.response_times.get(item.id, (None, 0))
            items.append(
                ItemEvidence(
                    item.id,
                    item.edition,
                    self._get_key_status(column),
                    findings.n,
                    (findings.mean_fraction if self._has_too_few_items else findings.p) or 0,
                    None if self._has_too_few_items else findings.discrimination,
                    seconds,
                    timed_count,
                    is_guessable=bool(item.options),
                )
            )
        scores = self.analysis.exam_scores
        fractions = np.divide(scores.scores, scores.max_points, dtype=np.float32)
        return SittingEvidence.from_scores(items, fractions[:, columns])

    def _get_key_status(self, column: int) -> KeyStatus:
        findings = self.analysis.result.items[column]
        if findings.id in self._key_flags:
            return "wrong" if self._find_key_flag(column, was_used=True) else "doubtful"
        # The correlation must be more than one standard error, 1 / √n, above 0.
        return "supported" if (findings.item_rest or 0) * math.sqrt(findings.n) > 1 else "untested"

    def _find_key_flag(self, column: int, *, was_used: bool) -> Flag | None:
        findings, choices = self.analysis.result.items[column], self.analysis.choices
        if not (choices and findings.n):
            return None
        flags = findings.flags
        if was_used != self._has_posterior(findings.id):
            item_scores = self.analysis.exam_scores.get_item_scores(column)
            item = self._merged.current_items.get(findings.id)
            _, flags = analyze_options(item_scores, choices, column, item, was_used=was_used)
        return next((flag for flag in flags if flag.kind == "mis-keyed"), None)

    def _has_posterior(self, item_id: str) -> bool:
        return item_id in self.anchor_states and self.anchor_states[item_id].posterior is not None


def _find_skipped_items(
    merged: MergedResults, result: AnalysisResult, key_flags: Mapping[str, Flag]
) -> dict[LocalizedText, list[str]]:
    """Return the ids of the items whose statistics this sitting must not update, by reason."""
    matrix, current_items = merged.matrix, merged.current_items
    graded_items = [item for item in result.items if item.n >= MIN_CANDIDATE_COUNT]
    # Uniform scores are placeholder zeros, or full credit for participation.
    is_uniform = {item.p for item in graded_items} in ({0}, {1})
    return {
        LocalizedText("sitting.skipped_as_edited"): [
            item.id for item in result.items if item.id not in current_items
        ],
        LocalizedText("sitting.skipped_for_few_candidates", min_candidate_count=MIN_CANDIDATE_COUNT): [
            item.id for item in result.items if item.n < MIN_CANDIDATE_COUNT
        ],
        LocalizedText("sitting.skipped_for_uniform_scores"): [item.id for item in graded_items if is_uniform],
        LocalizedText("sitting.skipped_for_outlier"): [
            item_id
            for item_id, scores in zip(matrix.item_ids, matrix.scores.T, strict=True)
            if item_id not in matrix.max_points and _has_high_outlier(scores)
        ],
        _WRONG_KEY_REASON: [
            item_id
            for item_id, flag in key_flags.items()
            if item_id in current_items and flag.subject == current_items[item_id].answer
        ],
    }


def _has_high_outlier(scores: FloatArray) -> bool:
    positive_scores = np.sort(scores[scores > 0])
    return len(positive_scores) >= MIN_CANDIDATE_COUNT and bool(
        positive_scores[-1] > OUTLIER_RATIO * positive_scores[-2]
    )
