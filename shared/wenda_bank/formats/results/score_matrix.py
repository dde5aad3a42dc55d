"""Results as arrays, with a row for each candidate and a column for each item."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from wenda_bank.formats.results.candidates import Candidate
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.tabular import Table

NOT_PRESENTED = -1
OMITTED = 0


@dataclass(frozen=True)
class ChoiceMatrix:
    """The options that candidates chose, dictionary-encoded."""

    codes: NDArray[np.int32]  # (candidates, items): an index into `labels`, or `NOT_PRESENTED`.
    labels: list[str]  # "" at index `OMITTED`, then each distinct choice or key: "3", "B", "BD".
    keys: list[str]  # Each item's correct label.


@dataclass(frozen=True)
class MoodleQuiz:
    """What a Moodle report tells about its quiz, besides each slot's scores."""

    grades: NDArray[np.float64]  # (candidates,): NaN if not graded yet.
    max_grade: float
    grade_step: float  # The unit of a grade's last digit.
    score_step: float = 0
    voided_ids: frozenset[str] = frozenset()  # The slots that are worth nothing.
    has_names: bool = False  # The matrix's `question_texts` are the questions' names.


@dataclass(frozen=True)
class ScoreMatrix:
    """The scores of one sitting. Each array has the shape (candidates, items)."""

    candidate_ids: list[str]
    item_ids: list[str]  # For a file, the column headings, which may be question numbers.
    scores: NDArray[np.float64]  # NaN where the item was not presented, or is not graded yet.
    ungraded_mask: NDArray[np.bool_]
    max_points: dict[str, float] = field(default_factory=dict)  # For the items whose points are stated.
    groups: list[str] | None = None
    choices: ChoiceMatrix | None = None
    notes: list[LocalizedText] = field(default_factory=list)  # The skipped input, with reasons.
    layout: Literal["table", "Moodle", "Canvas"] = "table"
    forms: list[str] | None = None
    seconds: NDArray[np.float64] | None = None
    question_texts: list[str] | None = None  # Set if the file identifies items by their text.
    source_rows: Table | None = None  # Each candidate's row of the file, without its cells.
    candidates: list[Candidate] = field(default_factory=list)  # For each row, or empty.
    absentees: list[Candidate] = field(default_factory=list)  # Listed, but without any score.
    unscored_mask: NDArray[np.bool_] | None = None  # The cells of `choices` that the items' keys must score.
    signed_scores: NDArray[np.float64] | None = None  # Set if negative scores became 0 in `scores`.
    quiz: MoodleQuiz | None = None

    def select_rows(self, rows: Sequence[int]) -> ScoreMatrix:
        def select[T](values: list[T]) -> list[T]:
            return values and [values[row] for row in rows]

        return replace(
            self._index_arrays((list(rows), slice(None))),
            candidate_ids=select(self.candidate_ids),
            candidates=select(self.candidates),
            groups=self.groups and select(self.groups),
            forms=self.forms and select(self.forms),
            source_rows=self.source_rows and self.source_rows.select_rows(rows),
            quiz=self.quiz and replace(self.quiz, grades=self.quiz.grades[list(rows)]),
        )

    def select_columns(self, columns: Sequence[int]) -> ScoreMatrix:
        matrix = self._index_arrays((slice(None), list(columns)))
        item_ids, choices = [self.item_ids[column] for column in columns], matrix.choices
        return replace(
            matrix,
            item_ids=item_ids,
            max_points={
                item_id: self.max_points[item_id] for item_id in item_ids if item_id in self.max_points
            },
            choices=choices and replace(choices, keys=[choices.keys[column] for column in columns]),
        )

    def _index_arrays(self, index: tuple[list[int] | slice, list[int] | slice]) -> ScoreMatrix:
        return replace(
            self,
            scores=self.scores[index],
            ungraded_mask=self.ungraded_mask[index],
            seconds=None if self.seconds is None else self.seconds[index],
            unscored_mask=None if self.unscored_mask is None else self.unscored_mask[index],
            signed_scores=None if self.signed_scores is None else self.signed_scores[index],
            choices=self.choices and replace(self.choices, codes=self.choices.codes[index]),
        )

    def get_location(self, row: int) -> LocalizedText | str:
        """Return the location in the file of the candidate at index `row`, or else the candidate's id."""
        return self.source_rows.get_location(row) if self.source_rows else self.candidate_ids[row]
