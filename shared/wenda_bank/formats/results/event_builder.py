"""Converts a file's score matrix to the rows of a `results.graded` event, through each candidate's paper."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isnan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wenda_bank.formats.exams.protocols import PaperLike, format_form_name, parse_form_number
from wenda_bank.formats.results.candidates import Candidate, normalize_id
from wenda_bank.formats.results.cells import summarize_names
from wenda_bank.formats.results.choice_check import check_choices
from wenda_bank.formats.results.column_mapping import ColumnMapper
from wenda_bank.formats.results.order_check import check_question_order
from wenda_bank.formats.results.response_scoring import NO_ITEM, PrintedItem, ScoredCells, score_cells
from wenda_bank.formats.results.score_matrix import MoodleQuiz, ScoreMatrix
from wenda_bank.issued_items import select_edition
from wenda_bank.item import OPTION_LETTERS, Item
from wenda_bank.markup import to_plain_text
from wenda_runtime.errors import InputProblems, InvalidInputError, InvalidValueError
from wenda_runtime.gc_tuning import pause_gc
from wenda_runtime.i18n import LocalizedText, MessageParameter, join_clauses

MAX_DISPLAYED_CHARACTERS = 60
_SCORE_TOLERANCE = 1e-6


@dataclass
class GradedResults:
    """The rows and points to store, and what a person should review first."""

    results: list[dict[str, Any]] = field(default_factory=list)  # As in `results.graded`.
    max_points: dict[str, float] = field(default_factory=dict)
    column_items: Sequence[Item | None] = ()  # Each column's item, on the first paper that was used.
    paper_count: int = 0
    is_partial: bool = True  # Whether stored scores that the file lacks still count.
    notes: list[LocalizedText] = field(default_factory=list)
    conflicts: list[LocalizedText] = field(default_factory=list)  # Where the file contradicts the exam.

    @property
    def candidate_count(self) -> int:
        """The number of rows that are not absentees'."""
        return sum(bool(result["scores"]) for result in self.results)

    def describe_mapping(self, matrix: ScoreMatrix) -> list[dict[str, Any]]:
        """Return each column of `matrix` with its own text and its item, for review."""
        texts = matrix.question_texts or [""] * len(matrix.item_ids)
        return [
            {
                "column": heading,
                "text": _shorten_text(text),
                "marks": self.max_points.get(item.id),
                "item": item.id,
                "question": _shorten_text(to_plain_text(item.text, item.markup)),
            }
            for heading, text, item in zip(matrix.item_ids, texts, self.column_items, strict=True)
            if item
        ]

    def raise_if_conflicting(self) -> None:
        if self.conflicts:
            raise InvalidInputError("results_file.conflicts", conflicts=join_clauses(self.conflicts))


@pause_gc()
def build_graded_results(mapper: ColumnMapper, form: str | None, problems: InputProblems) -> GradedResults:
    """Return a result for each candidate. Invalid rows are skipped and added to `problems`.

    `form` names the form of the candidates for whom the file names none.
    """
    matrix = mapper.matrix
    graded = GradedResults(is_partial=matrix.layout == "table", notes=list(matrix.notes))
    papers, errors = _select_papers(mapper, form, graded)
    distinct_papers = list(
        {id(paper): paper for row, paper in enumerate(papers) if row not in errors}.values()
    )
    table = _PrintedItemTable(mapper)
    indices_by_paper = {id(paper): table.index_columns(paper) for paper in distinct_papers}
    no_items = np.full(len(matrix.item_ids), NO_ITEM, np.int32)
    item_indices = np.array(
        [no_items if row in errors else indices_by_paper[id(paper)] for row, paper in enumerate(papers)]
    )
    if distinct_papers:
        graded.paper_count = len(distinct_papers)
        graded.column_items = mapper.map_columns(distinct_papers[0])
    key_overrides = _find_key_overrides(mapper, table, distinct_papers, graded)
    has_paper = np.array([paper is not None for paper in papers])
    cells = score_cells(matrix, table.items, item_indices, has_paper=has_paper, key_overrides=key_overrides)
    errors = _find_excessive_scores(matrix, cells) | cells.errors | errors
    for row in sorted(errors):
        problems.add(matrix.get_location(row), errors[row])
    valid_mask = np.ones(len(papers), bool)
    valid_mask[list(errors)] = False
    graded.notes += cells.notes
    if matrix.layout == "table" and matrix.choices:
        graded.conflicts += check_choices(mapper, matrix.choices, cells, papers)
    if matrix.layout == "Canvas":
        _unset_ungraded_essays(cells, graded)
    if matrix.quiz:
        _check_moodle_quiz(mapper, matrix.quiz, cells, papers, valid_mask, graded)
    if matrix.unscored_mask is not None and (
        ungraded_count := np.count_nonzero(cells.ungraded_mask[valid_mask])
    ):
        graded.notes.append(LocalizedText("results_file.ungraded_answers", count=int(ungraded_count)))
    if rewritten_items := table.list_rewritten_items():
        graded.notes.append(
            LocalizedText("results_file.rewritten_items", questions=_summarize_questions(rewritten_items))
        )
    graded.max_points = _unify_max_points(cells, valid_mask)
    item_ids = np.array([*(printed.item.id for printed in cells.items), ""], object)
    graded.results = [
        _build_result(matrix, cells, row, item_ids[item_indices[row]].tolist(), papers[row])
        for row in np.flatnonzero(valid_mask).tolist()
    ]
    if graded.results:
        graded.results += [_describe_candidate(absentee) | {"scores": {}} for absentee in matrix.absentees]
    return graded


class _PrintedItemTable:
    """The distinct items of all papers, each with its points and option order."""

    def __init__(self, mapper: ColumnMapper) -> None:
        self._mapper = mapper
        self._issued_items = {item.id: item for form in mapper.forms.values() for item in form.items}
        self._indices: dict[tuple[str, float | None, tuple[str, ...]], int] = {}
        self.items: list[PrintedItem] = []

    def index_columns(self, paper: PaperLike | None) -> NDArray[np.int32]:
        """Return the index in `items` of each column's item on `paper`."""
        return np.array(
            [self._index_item(item) if item else NO_ITEM for item in self._mapper.map_columns(paper)],
            np.int32,
        )

    def build_printed_item(self, item: Item) -> PrintedItem:
        issued = self._issued_items.get(item.id, item)
        is_shuffled = issued.options != item.options
        order = (
            "".join(OPTION_LETTERS[issued.options.index(option)] for option in item.options)
            if is_shuffled
            else ""
        )
        return PrintedItem(select_edition(issued, self._mapper.bank_items.get(item.id)), item.points, order)

    def list_rewritten_items(self) -> list[Item]:
        return [
            printed.item
            for printed in self.items
            if (item := self._mapper.bank_items.get(printed.item.id)) and item.edition != printed.item.edition
        ]

    def _index_item(self, item: Item) -> int:
        if (key := (item.id, item.points, item.options)) not in self._indices:
            self._indices[key] = len(self.items)
            self.items.append(self.build_printed_item(item))
        return self._indices[key]


def _select_papers(
    mapper: ColumnMapper, default_form: str | None, graded: GradedResults
) -> tuple[list[PaperLike | None], dict[int, LocalizedText]]:
    """Return the paper that each candidate sat, or `None` if it is not needed, and the errors by row."""
    matrix, papers, errors, reassigned = mapper.matrix, list[PaperLike | None](), {}, []
    candidate_papers = {paper.candidate: paper for paper in mapper.papers if paper.candidate}
    candidate_papers = {
        normalize_id(name): paper for name, paper in candidate_papers.items()
    } | candidate_papers
    id_counts = Counter(candidate.id for candidate in matrix.candidates)
    for row, candidate in enumerate(matrix.candidates):
        assigned_paper = None
        if candidate_papers:
            # Two classes that share a number cannot both have sat the paper that has only that number.
            names = [
                f"{candidate.group}-{candidate.id}",
                *([candidate.id] if id_counts[candidate.id] == 1 else []),
            ]
            names += map(normalize_id, names.copy())
            assigned_paper = next(filter(None, map(candidate_papers.get, names)), None)
        try:
            paper = _select_paper(mapper, candidate, candidate.form or default_form, assigned_paper)
        except InvalidValueError as error:
            paper, errors[row] = None, error.message
        papers.append(paper)
        is_reassigned = paper and assigned_paper and paper.form != assigned_paper.form
        if is_reassigned and not candidate.form and matrix.layout == "table":
            reassigned.append(candidate.label)
    if reassigned:
        graded.conflicts.append(
            LocalizedText(
                "results_file.form_differs", form=default_form, candidates=summarize_names(reassigned)
            )
        )
    return papers, errors


def _select_paper(
    mapper: ColumnMapper, candidate: Candidate, form_name: str | None, assigned_paper: PaperLike | None
) -> PaperLike | None:
    # An LMS quiz has the same order for all candidates: that of the exported form.
    is_from_lms, forms = mapper.matrix.layout != "table", mapper.forms
    form_number = assigned_paper.form if assigned_paper else None
    if form_name and forms:
        form_number = parse_form_number(form_name)
    if form_number is not None:
        if form_number not in forms:
            raise InvalidValueError("results_file.unknown_form", form=form_name)
        if assigned_paper and assigned_paper.form == form_number and not is_from_lms:
            return assigned_paper
        return forms[form_number]
    needs_own_paper = mapper.match_by == "numbers" or (mapper.matrix.choices and mapper.has_shuffled_options)
    if needs_own_paper and len(mapper.papers) > len(forms) and not is_from_lms:
        raise InvalidValueError("results_file.candidate_without_paper", candidate_id=candidate.id)
    if mapper.match_by == "numbers" and len(forms) > 1:
        raise InvalidInputError("results_file.ambiguous_form", form_count=len(forms))
    return forms[1] if len(forms) == 1 else None


def _find_key_overrides(
    mapper: ColumnMapper, table: _PrintedItemTable, papers: Sequence[PaperLike | None], graded: GradedResults
) -> dict[str, str]:
    """Return, by item id, the file's keys that the exam lacks or that differ from its own.

    A key belongs to one unshuffled form: the one that it agrees with most. Other papers use their own keys.
    """
    matrix = mapper.matrix
    if matrix.layout != "table" or not matrix.choices or not any(keys := matrix.choices.keys):
        return {}
    used_forms = {paper.form for paper in papers if paper}
    comparisons = []
    for form in mapper.forms.values() if mapper.match_by == "numbers" else [None]:
        overrides, differences = {}, []
        for heading, key, item in zip(matrix.item_ids, keys, mapper.map_columns(form), strict=True):
            if not (item and key):
                continue
            printed = table.build_printed_item(item)
            label = printed.to_bank_label(key)
            credit = printed.key.compute_credit(label) if printed.key else None
            if credit != 1:
                overrides[item.id] = label
            if credit != 1 and printed.key and (credit is not None or item.options):
                answer = printed.to_bank_label(printed.item.answer)
                differences.append(
                    LocalizedText("results_file.key_difference", heading=heading, key=label, answer=answer)
                )
        comparisons.append((differences, form is not None and form.form not in used_forms, form, overrides))
    differences, is_unused, form, overrides = min(comparisons, key=lambda entry: (len(entry[0]), entry[1]))
    if differences:
        graded.conflicts.append(
            LocalizedText("results_file.key_differs", differences=summarize_names(differences))
        )
    elif form and is_unused and used_forms:
        graded.conflicts.append(
            LocalizedText("results_file.key_of_other_form", form=format_form_name(form.form))
        )
    return overrides


def _find_excessive_scores(matrix: ScoreMatrix, cells: ScoredCells) -> dict[int, LocalizedText]:
    limits = np.where(cells.item_indices == NO_ITEM, -1, cells.max_scores + _SCORE_TOLERANCE)
    excessive_mask = np.abs(cells.scores) > limits
    errors = {}
    for row in np.flatnonzero(excessive_mask.any(axis=1)).tolist():
        column = int(excessive_mask[row].argmax())
        heading = matrix.item_ids[column]
        if limits[row, column] < 0:
            errors[row] = LocalizedText("results_file.question_not_on_paper", heading=heading)
        elif (score := cells.scores.item(row, column)) < 0:
            message = LocalizedText("results_file.negative_score", value=f"{score:g}")
            errors[row] = LocalizedText("runtime.problem", location=heading, message=message)
        else:
            errors[row] = LocalizedText(
                "results_file.score_above_maximum",
                heading=heading,
                score=score,
                max_points=cells.max_scores.item(row, column),
            )
    return errors


def _check_moodle_quiz(
    mapper: ColumnMapper,
    quiz: MoodleQuiz,
    cells: ScoredCells,
    papers: Sequence[PaperLike | None],
    valid_mask: NDArray[np.bool_],
    graded: GradedResults,
) -> None:
    """Test the order of a Grades report, or compare the scored responses with Moodle's own grades."""
    matrix = mapper.matrix
    if cells.signed_credits is None:
        for paper in {
            id(paper): paper for paper, is_valid in zip(papers, valid_mask, strict=True) if is_valid
        }.values():
            rows = np.flatnonzero(valid_mask & [other is paper for other in papers]).tolist()
            conflicts, notes = check_question_order(
                matrix.select_rows(rows), quiz, mapper.map_columns(paper), mapper.bank_items
            )
            if conflicts:
                graded.conflicts.append(
                    LocalizedText("results_file.order_in_doubt", evidence=join_clauses(conflicts))
                )
            graded.notes += notes
        return
    weights = cells.max_scores * quiz.max_grade / cells.max_scores.sum(axis=1, keepdims=True)
    lower_bounds = np.nansum(cells.signed_credits * weights, axis=1)
    upper_bounds = lower_bounds + np.where(cells.ungraded_mask, weights, 0).sum(axis=1)
    mismatched_mask = valid_mask & (
        (quiz.grades < lower_bounds - quiz.grade_step) | (quiz.grades > upper_bounds + quiz.grade_step)
    )
    if labels := [matrix.candidates[row].label for row in np.flatnonzero(mismatched_mask)]:
        graded.conflicts.append(
            LocalizedText("results_file.grades_differ", candidates=summarize_names(labels))
        )


def _unset_ungraded_essays(cells: ScoredCells, graded: GradedResults) -> None:
    """Treat an essay whose scores are all 0 as ungraded, because Canvas exports 0 for an ungraded one."""
    essay_mask = cells.map_items([printed.item.kind == "essay" for printed in cells.items], 0) > 0
    ungraded_mask = essay_mask & (cells.scores == 0) & (np.fmax.reduce(cells.scores, axis=0) == 0)
    if ungraded_mask.any():
        cells.scores[ungraded_mask] = np.nan
        cells.ungraded_mask |= ungraded_mask
        items = [cells.items[index].item for index in np.unique(cells.item_indices[ungraded_mask])]
        graded.notes.append(
            LocalizedText("results_file.ungraded_essays", questions=_summarize_questions(items))
        )


def _unify_max_points(cells: ScoredCells, valid_mask: NDArray[np.bool_]) -> dict[str, float]:
    """Return each item's known points. Where its papers disagree, rescale the scores to the highest."""
    known_mask = np.isfinite(cells.max_scores) & (cells.item_indices != NO_ITEM) & valid_mask[:, None]
    highest = np.zeros(len(cells.items))
    np.maximum.at(highest, cells.item_indices[known_mask], cells.max_scores[known_mask])
    max_points: dict[str, float] = {}
    for printed, points in zip(cells.items, highest.tolist(), strict=True):
        if points > max_points.get(printed.item.id, 0):
            max_points[printed.item.id] = points
    targets = cells.map_items([max_points.get(printed.item.id, 0) for printed in cells.items], 0)
    rescaled_mask = known_mask & (targets != cells.max_scores)
    cells.scores[rescaled_mask] *= targets[rescaled_mask] / cells.max_scores[rescaled_mask]
    return max_points


def _build_result(
    matrix: ScoreMatrix, cells: ScoredCells, row: int, item_ids: list[str], paper: PaperLike | None
) -> dict[str, Any]:
    scores: dict[str, float | None] = {
        item_id: score
        for item_id, score in zip(item_ids, cells.scores[row].tolist(), strict=True)
        if not isnan(score)
    }
    for column in cells.ungraded_mask[row].nonzero()[0].tolist():
        if item_ids[column]:
            scores[item_ids[column]] = None
    result = _describe_candidate(matrix.candidates[row]) | {"scores": scores}
    if paper:
        result["form"] = str(paper.form)
    if matrix.seconds is not None:
        durations = zip(item_ids, matrix.seconds[row].tolist(), strict=True)
        result["seconds"] = {item_id: seconds for item_id, seconds in durations if seconds > 0}
    if cells.choice_labels is not None:
        labels = zip(item_ids, cells.choice_labels[row].tolist(), strict=True)
        result["choices"] = {item_id: label for item_id, label in labels if label is not None}
    return result


def _describe_candidate(candidate: Candidate) -> dict[str, Any]:
    fields = {
        "candidate": candidate.id,
        "group": candidate.group,
        "number": candidate.number,
        "name": candidate.name,
        "marked_absent": candidate.is_marked_absent,
    }
    return {name: value for name, value in fields.items() if value}


def _summarize_questions(items: Sequence[Item]) -> MessageParameter:
    """Name each distinct item by the start of its stem, or by its id if it has none."""
    stems = {item.id: _shorten_text(to_plain_text(item.text, item.markup)) or item.id for item in items}
    return summarize_names(
        [LocalizedText("results_file.quoted_question", text=stem) for stem in stems.values()]
    )


def _shorten_text(text: str) -> str:
    return " ".join(text.split())[:MAX_DISPLAYED_CHARACTERS]
