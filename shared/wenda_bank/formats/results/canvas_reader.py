"""Reads Canvas's student analysis report, where each question has an answer column and a points column."""

import re
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, pairwise

import numpy as np

from wenda_bank.formats.results import cells
from wenda_bank.formats.results.attempts import AttemptPolicy, parse_first_timestamp, select_attempts
from wenda_bank.formats.results.score_matrix import ScoreMatrix
from wenda_runtime.errors import InputProblems, InvalidInputError
from wenda_runtime.tabular import Table

_QUESTION_HEADING_PATTERN = re.compile(r"(\d+):\s*(.*)", re.DOTALL)
_POINTS_HEADING_PATTERN = re.compile(r"\d+(?:[.,]\d+)?")


@dataclass(frozen=True)
class _CanvasQuestion:
    answer_column: int  # The scores are in the next column.
    id: str
    text: str
    max_points: float


def is_canvas_table(table: Table) -> bool:
    return bool(_find_questions(table))


def read_canvas_table(
    table: Table, id_column: int | None, attempt: AttemptPolicy, problems: InputProblems
) -> ScoreMatrix:
    """Return the scores of the questions that carry points, with sentinels."""
    questions = _find_questions(table)
    answer_columns = [question.answer_column for question in questions]
    score_columns = [column + 1 for column in answer_columns]
    scores = cells.parse_columns(table, score_columns, partial(cells.parse_score, table), problems)
    answer_codes, distinct_answers = cells.encode_columns(table, answer_columns)
    answered_mask = np.array(list(map(bool, distinct_answers)), bool)[answer_codes]
    # If the answer is blank too, the question was not presented.
    scores[np.isnan(scores) & answered_mask] = cells.UNGRADED
    scored_mask = [
        question.max_points > 0 or bool((scores[:, index] > 0).any())
        for index, question in enumerate(questions)
    ]
    if not any(scored_mask):
        raise InvalidInputError("results_file.no_scored_questions", source=table.source)
    questions = list(compress(questions, scored_mask))
    item_ids = [question.id for question in questions]
    matrix = replace(
        cells.build_score_matrix(
            table, _get_candidate_ids(table, id_column), item_ids, scores[:, scored_mask]
        ),
        max_points={question.id: question.max_points for question in questions if question.max_points},
        question_texts=[question.text for question in questions],
        layout="Canvas",
    )
    attempt_numbers = cells.find_column(table, "attempt") or [""] * len(table)
    sort_keys = [
        (int(number) if number.isdecimal() else 0, *parse_first_timestamp(row[: answer_columns[0]]))
        for number, row in zip(attempt_numbers, table.rows, strict=True)
    ]
    return select_attempts(matrix, sort_keys, attempt)


def _find_questions(table: Table) -> list[_CanvasQuestion]:
    return [
        _CanvasQuestion(column, match[1], match[2], float(next_heading.replace(",", ".")))
        for column, (heading, next_heading) in enumerate(pairwise(table.raw_header))
        if (match := _QUESTION_HEADING_PATTERN.fullmatch(heading))
        and _POINTS_HEADING_PATTERN.fullmatch(next_heading)
    ]


def _get_candidate_ids(table: Table, id_column: int | None) -> list[str]:
    """Return the cells of `id_column`, else of the first complete id column, else of the first column."""
    if id_column is not None:
        return [row[id_column] for row in table.rows]
    id_columns = (cells.find_column(table, heading) for heading in cells.ID_HEADINGS)
    return next((ids for ids in id_columns if ids and all(ids)), [row[0] for row in table.rows])
