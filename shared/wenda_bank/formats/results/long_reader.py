"""Reads a table in long format, with one row for each candidate and item."""

from dataclasses import replace
from math import nan

import numpy as np
from numpy.typing import NDArray

from wenda_bank.formats.results import cells
from wenda_bank.formats.results.score_matrix import ScoreMatrix
from wenda_bank.formats.results.summaries import select_scores
from wenda_runtime.errors import InputProblems, InvalidInputError
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.tabular import Table

MAX_CELL_COUNT = 100_000_000


def is_long_table(table: Table) -> bool:
    return "item" in table.header and "score" in table.header


def read_long_table(table: Table, id_column: int | None, problems: InputProblems) -> ScoreMatrix:
    """Return the table pivoted to (candidates, items), with sentinels."""
    if id_column is None:
        id_column = cells.find_column_index(table, *cells.ID_HEADINGS) or 0
    candidate_codes, first_rows = _encode_candidates(table, id_column)
    candidate_ids = [table.rows[row][id_column] for row in first_rows]
    item_codes, item_ids = cells.encode_columns(table, [table.header.index("item")])
    if len(candidate_ids) * len(item_ids) > MAX_CELL_COUNT:
        raise InvalidInputError("results_file.too_many_cells", source=table.source, limit=MAX_CELL_COUNT)
    flat_indices = candidate_codes * len(item_ids) + item_codes[:, 0]

    def parse_column(heading: str, blank_value: float) -> NDArray[np.float64]:
        return cells.parse_columns(
            table,
            [table.header.index(heading)],
            lambda cell: cells.parse_score(table, cell) if cell else blank_value,
            problems,
        )[:, 0]

    def pivot_values(values: NDArray[np.float64]) -> NDArray[np.float64]:
        flat_matrix = np.full(len(candidate_ids) * len(item_ids), nan)
        flat_matrix[flat_indices] = values
        return flat_matrix.reshape(len(candidate_ids), len(item_ids))

    row_scores = parse_column("score", cells.UNGRADED)
    scores = pivot_values(row_scores)

    def reject_rows(row_mask: NDArray[np.bool_], message: LocalizedText) -> None:
        for row in np.flatnonzero(row_mask).tolist():
            problems.add(table.get_location(row), message)
            scores.flat[flat_indices[row]] = cells.INVALID

    overwritten_mask = np.abs(scores.flat[flat_indices] - row_scores) > 0
    reject_rows(overwritten_mask, LocalizedText("results_file.conflicting_score"))
    blank_id_mask = np.array([not candidate_id for candidate_id in candidate_ids], bool)[candidate_codes]
    reject_rows(blank_id_mask, LocalizedText("results_file.missing_candidate_id"))
    blank_item_mask = np.array([not item_id for item_id in item_ids], bool)[item_codes]
    reject_rows(blank_item_mask, LocalizedText("results_file.missing_item_id"))
    scores[scores == cells.INVALID] = nan  # Only that score is dropped, not the candidate.

    max_points = {}
    if "points" in table.header:
        item_points = np.fmax.reduce(pivot_values(parse_column("points", nan)), axis=0).tolist()
        max_points = {
            item_id: points for item_id, points in zip(item_ids, item_points, strict=True) if points > 0
        }
    row_numbers = [table.row_numbers[row] for row in first_rows]
    values = np.where(scores >= cells.MIN_SCORE, scores, nan)
    rows, columns, notes = select_scores(candidate_ids, item_ids, values, row_numbers)
    if not columns:
        raise InvalidInputError("results_file.no_score_columns", source=table.source)
    matrix = replace(
        cells.build_score_matrix(table.select_rows(first_rows), candidate_ids, item_ids, scores),
        max_points=max_points,
        seconds=pivot_values(parse_column("seconds", nan)) if "seconds" in table.header else None,
        notes=notes,
    )
    return matrix.select_rows(rows).select_columns(columns) if notes else matrix


def _encode_candidates(table: Table, id_column: int) -> tuple[NDArray[np.intp], list[int]]:
    """Return a code for each row's class and id, in order of appearance, and the first row of each code."""
    id_codes, distinct_ids = cells.encode_columns(table, [id_column])
    group_codes = np.unique(cells.find_groups(table) or [""], return_inverse=True)[1]
    _, first_rows, codes = np.unique(
        group_codes * len(distinct_ids) + id_codes[:, 0], return_index=True, return_inverse=True
    )
    return first_rows.argsort().argsort()[codes], sorted(first_rows.tolist())
