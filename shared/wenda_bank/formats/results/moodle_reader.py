"""Reads Moodle's Grades, Responses and Statistics reports.

Their headings are in the site's language, so they are matched by pattern.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import nan
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wenda_bank.formats.results import cells
from wenda_bank.formats.results.attempts import AttemptPolicy, parse_first_timestamp, select_attempts
from wenda_bank.formats.results.choice_cells import encode_choices
from wenda_bank.formats.results.score_matrix import MoodleQuiz, ScoreMatrix
from wenda_runtime.errors import InputProblems, InvalidInputError
from wenda_runtime.files import read_file
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.tabular import Table, parse_tables
from wenda_runtime.text import normalize_width

MIN_SCORE_STEP_COUNT = 10  # With fewer steps from 0 to a question's maximum, rounding may hide scores.
MAX_MISMATCHED_TOTAL_FRACTION = 0.1

_SLOT_HEADING_PATTERN = re.compile(r"\D{1,15}(\d+)\D{0,3}/\s*(\d+(?:[.,]\d+)?)")  # Q. 1 /0.79
_TOTAL_HEADING_PATTERN = re.compile(r"\D+/\s*(\d+(?:[.,]\d+)?)")  # Grade/10.00
_NUMBERED_HEADING_PATTERN = re.compile(r"(\D{1,30}?)\s*(\d{1,4})(\D{0,10})")  # Response 1
_QUESTION_LABEL_PATTERN = re.compile(r"question|frage|pregunta|[試试問问][題题]|[題题]目", re.IGNORECASE)
_RESPONSE_LABEL_PATTERN = re.compile(
    r"response|antwort|respuesta|réponse|作答|回答|回[應应覆]|答[題题]", re.IGNORECASE
)
_STATISTICS_HEADINGS = {
    "question_name": ("試題名稱", "试题名称", "題目名稱", "题目名称", "問題名稱", "问题名称")
}
_NAME_COLUMN_COUNT = 2


def is_moodle_table(table: Table) -> bool:
    return bool(
        _match_headings(table, _TOTAL_HEADING_PATTERN)
        and (_match_headings(table, _SLOT_HEADING_PATTERN) or _find_response_columns(table))
    )


def read_moodle_table(
    table: Table, id_column: int | None, attempt: AttemptPolicy, problems: InputProblems
) -> ScoreMatrix:
    """Return the scores or the responses of each quiz slot, with sentinels."""
    total_column, total_match = min(_match_headings(table, _TOTAL_HEADING_PATTERN).items())
    table = _select_attempt_rows(table, total_column)
    candidate_ids, notes = _get_candidate_ids(table, id_column, total_column)
    grades = np.array([_parse_score(table, row[total_column], nan) for row in table.rows])
    max_grade, grade_step = _parse_maximum(total_match[1])
    quiz = MoodleQuiz(np.where(grades > cells.UNGRADED, grades, nan), max_grade, grade_step)
    matrix = cells.build_score_matrix(table, candidate_ids, [], np.empty((len(table), 0)))
    matrix = replace(matrix, layout="Moodle", notes=notes, quiz=quiz)
    if _match_headings(table, _SLOT_HEADING_PATTERN):
        matrix = _add_scores(matrix, table, quiz, problems)
    else:
        matrix = _add_responses(matrix, table)
    matrix.scores[[cells.is_blank(row[total_column]) for row in table.rows]] = cells.ABSENT  # Unfinished.
    if total_column >= _NAME_COLUMN_COUNT and "name" not in table.header:
        named = zip(matrix.candidates, table.rows, strict=True)
        matrix = replace(matrix, candidates=[replace(entry, name=_join_name(row)) for entry, row in named])
    sort_keys = [(*parse_first_timestamp(row[:total_column]), index) for index, row in enumerate(table.rows)]
    return select_attempts(matrix, sort_keys, attempt, np.nan_to_num(quiz.grades) if matrix.choices else None)


def apply_question_order(matrix: ScoreMatrix, report_path: Path) -> ScoreMatrix:
    """Return `matrix` with each slot's question, from the same quiz's Responses or Statistics report."""
    if not matrix.quiz:
        raise InvalidInputError("results_file.order_needs_moodle")
    source = str(report_path)
    headings = {**cells.HEADING_ALIASES, **_STATISTICS_HEADINGS}
    for table in parse_tables(read_file(report_path), source, headings, InputProblems()):
        if has_names := "question_name" in table.header:
            names = zip((row[0] for row in table.rows), table.get_column("question_name"), strict=True)
            # Variants such as 2.1 follow their slot, and the analysis of responses follows the table.
            names_by_slot = dict(reversed([(slot, name) for slot, name in names if slot.isdecimal()]))
            slots = [item_id.removeprefix("Q") for item_id in matrix.item_ids]
            texts = [names_by_slot[slot] for slot in slots if slot in names_by_slot]
            texts += [""] * (str(len(slots) + 1) in names_by_slot)
        elif _match_headings(table, _TOTAL_HEADING_PATTERN) and _find_response_columns(table):
            total_column = min(_match_headings(table, _TOTAL_HEADING_PATTERN))
            texts = _read_question_texts(_select_attempt_rows(table, total_column)) or []
        else:
            continue
        if len(texts) == len(matrix.item_ids):
            return replace(matrix, question_texts=texts, quiz=replace(matrix.quiz, has_names=has_names))
    raise InvalidInputError("results_file.invalid_order_report", source=source, count=len(matrix.item_ids))


def _select_attempt_rows(table: Table, total_column: int) -> Table:
    """Drop the rows of averages, which have only their label before the total."""
    return table.select_rows(
        [
            index
            for index, row in enumerate(table.rows)
            if total_column < 2 or sum(not cells.is_blank(cell) for cell in row[:total_column]) > 1
        ]
    )


def _add_scores(matrix: ScoreMatrix, table: Table, quiz: MoodleQuiz, problems: InputProblems) -> ScoreMatrix:
    slots = _match_headings(table, _SLOT_HEADING_PATTERN)
    scores = cells.parse_columns(table, list(slots), partial(_parse_score, table, dash_value=0), problems)
    item_ids = [f"Q{int(match[1])}" for match in slots.values()]
    max_scores, steps = np.array([_parse_maximum(match[2]) for match in slots.values()]).T
    # A voided question has a dash for each attempt, but one whose maximum was rounded to 0 has numbers.
    has_rounded_maximum = any(
        max_score == 0 and step > 0.01 and any(re.search(r"\d", row[column]) for row in table.rows)
        for column, max_score, step in zip(slots, max_scores, steps, strict=True)
    )
    if has_rounded_maximum or _has_rounded_scores(scores, max_scores, steps, quiz):
        raise InvalidInputError("results_file.rounded_scores", source=table.source)
    if not max_scores.any():
        raise InvalidInputError("results_file.no_scored_questions", source=table.source)
    scores[:, max_scores == 0] = nan
    max_points = dict(zip(item_ids, max_scores.tolist(), strict=True))
    voided_ids = [item_id for item_id, points in max_points.items() if not points]
    notes = [LocalizedText("results_file.voided_questions", headings=voided_ids)] if voided_ids else []
    return replace(
        matrix,
        item_ids=item_ids,
        scores=scores,
        ungraded_mask=scores == cells.UNGRADED,
        max_points={item_id: points for item_id, points in max_points.items() if points},
        quiz=replace(quiz, score_step=float(steps.max()), voided_ids=frozenset(voided_ids)),
        notes=[*matrix.notes, *notes],
    )


def _has_rounded_scores(
    scores: NDArray[np.float64], max_scores: NDArray[np.float64], steps: NDArray[np.float64], quiz: MoodleQuiz
) -> bool:
    """Return whether the scores have so few digits that they no longer add up to the grades."""
    if not ((max_scores > 0) & (max_scores < MIN_SCORE_STEP_COUNT * steps)).any():
        return False
    complete_mask = (scores > cells.UNGRADED).all(axis=1) & ~np.isnan(quiz.grades)
    totals = scores[complete_mask].sum(axis=1) * quiz.max_grade / max_scores.sum()
    is_scaled = not np.isclose(max_scores.sum(), quiz.max_grade)  # Then the maximums are rounded too.
    tolerance = 0.51 * quiz.grade_step + (0.05 * quiz.max_grade if is_scaled else 0)
    mismatched_mask = np.abs(totals - quiz.grades[complete_mask]) > tolerance
    return bool(np.count_nonzero(mismatched_mask) > MAX_MISMATCHED_TOTAL_FRACTION * len(totals))


def _add_responses(matrix: ScoreMatrix, table: Table) -> ScoreMatrix:
    slots = _find_response_columns(table)
    codes, texts = cells.encode_columns(table, [response for _, response, _ in slots.values()])
    # Moodle puts an apostrophe before text that a spreadsheet would take for a formula.
    labels = ["" if text in ("", "-", "'-") else re.sub(r"^'(?=[-+=@])", "", text) for text in texts]
    right_answers = [
        "" if column is None else next((row[column] for row in table.rows if row[column] != "-"), "")
        for _, _, column in slots.values()
    ]
    return replace(
        matrix,
        item_ids=[f"Q{slot}" for slot in slots],
        scores=np.full(codes.shape, cells.UNSCORED),
        ungraded_mask=np.zeros(codes.shape, bool),
        choices=encode_choices(codes, labels, right_answers),
        question_texts=_read_question_texts(table),
    )


def _find_response_columns(table: Table) -> dict[int, tuple[int | None, int, int | None]]:
    """Return each slot's columns in a Responses report: its question, response and right answer."""
    labeled_columns = defaultdict[int, list[tuple[str, int]]](list)
    for column, match in _match_headings(table, _NUMBERED_HEADING_PATTERN).items():
        if "/" not in match[0]:
            labeled_columns[int(match[2])].append((match[1] + match[3], column))
    label_sequences = {tuple(label for label, _ in columns) for columns in labeled_columns.values()}
    if len(label_sequences) != 1 or len(labels := label_sequences.pop()) > 3:
        return {}
    if len(labels) < 3 and not any(map(_RESPONSE_LABEL_PATTERN.search, labels)):
        return {}
    has_question = len(labels) == 3 or (
        len(labels) == 2
        and bool(_QUESTION_LABEL_PATTERN.search(labels[0]))
        and not _RESPONSE_LABEL_PATTERN.search(labels[0])
    )
    return {
        slot: (
            columns[0][1] if has_question else None,
            columns[has_question][1],
            columns[-1][1] if len(labels) > has_question + 1 else None,
        )
        for slot, columns in labeled_columns.items()
    }


def _read_question_texts(table: Table) -> list[str] | None:
    """Return each slot's question in a Responses report, or `None` if the report was made without them."""
    texts = []
    for slot, (column, _, _) in _find_response_columns(table).items():
        if column is None:
            return None
        slot_texts = [row[column] for row in table.rows if not cells.is_blank(row[column])]
        # Shuffled options only reorder the characters.
        if len({"".join(sorted("".join(text.split()))) for text in set(slot_texts)}) > 1:
            raise InvalidInputError("results_file.random_question", source=table.source, number=slot)
        texts.append(next(iter(slot_texts), ""))
    return texts


def _parse_score(table: Table, cell: str, dash_value: float) -> float:
    cell = cell.removeprefix("'")  # Moodle guards a leading minus sign against spreadsheets.
    if cells.is_blank(cell):
        return dash_value if cell else cells.UNGRADED
    return table.parse_number(cell) if re.search(r"\d", cell) else cells.UNGRADED


def _parse_maximum(text: str) -> tuple[float, float]:
    """Return the number in a heading, and the unit of its last digit."""
    text = text.replace(",", ".")
    return float(text), 10.0 ** -len(text.partition(".")[2])


def _match_headings(table: Table, pattern: re.Pattern[str]) -> dict[int, re.Match[str]]:
    """Return the match of each heading that matches `pattern`, by column index."""
    headings = map(normalize_width, table.raw_header)
    return {column: match for column, heading in enumerate(headings) if (match := pattern.fullmatch(heading))}


def _join_name(row: Sequence[str]) -> str:
    parts = [part for part in row[:_NAME_COLUMN_COUNT] if "@" not in part]
    return ("" if re.fullmatch(r"[\u3400-\u9fff]+", "".join(parts)) else " ").join(parts).strip()


def _get_candidate_ids(
    table: Table, id_column: int | None, total_column: int
) -> tuple[list[str], list[LocalizedText]]:
    """Return the first complete column of ids or e-mail addresses, or else the names with a note."""
    columns = [[row[index] for row in table.rows] for index in range(len(table.header))]
    if id_column is not None:
        return columns[id_column], []
    id_columns = [
        columns[table.header.index(heading)] for heading in ("candidate", "user") if heading in table.header
    ]
    address_columns = [column for column in columns[:total_column] if all("@" in cell for cell in column)]
    if complete_column := next((column for column in (*id_columns, *address_columns) if all(column)), None):
        return complete_column, []
    names = [" ".join(row[: min(_NAME_COLUMN_COUNT, total_column)]).strip() for row in table.rows]
    return names, [LocalizedText("results_file.identified_by_name")]
