"""An analysis with the names of its questions and candidates, and the mastery of each concept."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from wenda_bank.formats.results import Candidate
from wenda_bank.item import Item
from wenda_bank.response_functions import FloatArray
from wenda_calibration.analysis.pipeline import ScoreAnalysis
from wenda_calibration.analysis_result import ItemFindings
from wenda_calibration.report.question_labels import QuestionLabels
from wenda_runtime.i18n import Language, LocalizedText, render_text


@dataclass(frozen=True)
class Mastery:
    """Fractions of the points earned: overall in column 0, and then for each concept. NaN without items."""

    concepts: list[str]
    candidate_fractions: FloatArray  # (candidates, 1 + concepts)
    group_names: list[str]  # The first is "", for all candidates.
    group_sizes: list[int]
    group_fractions: FloatArray  # (groups, 1 + concepts)


@dataclass(frozen=True)
class ReportData:
    analysis: ScoreAnalysis
    title: str
    language: Language = "en"
    labels: QuestionLabels = field(default_factory=QuestionLabels)
    absentees: Sequence[Candidate] = ()
    hold_message: LocalizedText | None = None  # Why the sitting has not updated the bank.

    @cached_property
    def findings(self) -> list[ItemFindings]:
        """The items' findings in printed order."""
        return self.labels.sort_findings(self.analysis.result.items)

    @cached_property
    def candidates(self) -> list[Candidate]:
        """The candidate of each row of the analysis."""
        analysis, matrix = self.analysis, self.analysis.matrix
        known_candidates = dict(zip(matrix.candidate_ids, matrix.candidates, strict=False))
        groups = analysis.groups or [""] * len(analysis.candidate_ids)
        return [
            known_candidates.get(candidate_id) or Candidate(candidate_id, group)
            for candidate_id, group in zip(analysis.candidate_ids, groups, strict=True)
        ]

    @cached_property
    def mastery(self) -> Mastery:
        """Mastery without the items whose key is in doubt, which would make a concept look weak."""
        return self.compute_mastery({item.id for item in self.findings if item.key_flags})

    @cached_property
    def penalties(self) -> FloatArray:
        """The sum of each candidate's negative scores, which the analysis counts as 0."""
        signed_scores = self.analysis.matrix.signed_scores
        if signed_scores is None:
            return np.zeros(len(self.analysis.candidate_ids))
        present_mask = ~np.isnan(signed_scores).all(axis=1)
        penalties: FloatArray = np.fmin(signed_scores[present_mask], 0).sum(axis=1)
        return penalties

    @cached_property
    def total_scores(self) -> FloatArray:
        """Each candidate's total, including `penalties`."""
        return self.analysis.exam_scores.total_scores + self.penalties

    @property
    def notes(self) -> list[LocalizedText | str]:
        notes = self.labels.list_notes(self.analysis.result)
        return [*notes, LocalizedText("report.penalties_note")] if self.penalties.any() else notes

    def find_item(self, item_id: str) -> Item | None:
        """Return the item in the edition that the candidates saw, if it is known."""
        return self.analysis.bank_items.get(item_id) or self.labels.printed_items.get(item_id)

    def get_concepts(self, item_id: str) -> dict[str, float]:
        return item.concepts if (item := self.find_item(item_id)) else {}

    def render_text(self, text: LocalizedText | str) -> str:
        return render_text(text, self.language, "console")

    def compute_mastery(self, excluded_item_ids: Collection[str] = ()) -> Mastery:
        """Weight each item by its relevance to a concept. Excluded items count only in the overall column."""
        analysis, exam_scores = self.analysis, self.analysis.exam_scores
        item_relevances = [
            {} if item.id in excluded_item_ids else self.get_concepts(item.id)
            for item in analysis.result.items
        ]
        concepts = list(dict.fromkeys(concept for relevances in item_relevances for concept in relevances))
        weights = np.array(
            [[1, *(relevances.get(concept, 0) for concept in concepts)] for relevances in item_relevances],
            float,
        ).reshape(len(item_relevances), 1 + len(concepts))
        scores = np.nan_to_num(exam_scores.scores) @ weights
        max_scores = ~np.isnan(exam_scores.scores) @ (exam_scores.max_points[:, None] * weights)
        rows_by_group: dict[str, list[int]] = {"": list(range(len(scores)))}
        for row, group in sorted(enumerate(analysis.groups or ()), key=lambda entry: entry[1]):
            if group:
                rows_by_group.setdefault(group, []).append(row)
        group_fractions = [
            _divide(scores[rows].sum(axis=0), max_scores[rows].sum(axis=0)) for rows in rows_by_group.values()
        ]
        group_sizes = list(map(len, rows_by_group.values()))
        return Mastery(
            concepts, _divide(scores, max_scores), list(rows_by_group), group_sizes, np.array(group_fractions)
        )


def _divide(scores: FloatArray, max_scores: FloatArray) -> FloatArray:
    """Return `scores` / `max_scores`, with NaN where the maximum is 0."""
    return scores / np.where(max_scores > 0, max_scores, np.nan)
