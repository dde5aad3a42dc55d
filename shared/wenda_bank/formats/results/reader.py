"""Detects the layout of a results file, and reads it."""

from dataclasses import replace
from pathlib import Path

from wenda_bank.formats.results.attempts import AttemptPolicy
from wenda_bank.formats.results.canvas_reader import is_canvas_table, read_canvas_table
from wenda_bank.formats.results.cells import (
    HEADING_ALIASES,
    ID_HEADINGS,
    append_groups,
    find_column_index,
    resolve_sentinels,
    summarize_names,
)
from wenda_bank.formats.results.long_reader import is_long_table, read_long_table
from wenda_bank.formats.results.moodle_reader import apply_question_order, is_moodle_table, read_moodle_table
from wenda_bank.formats.results.score_matrix import ScoreMatrix
from wenda_bank.formats.results.wide_reader import read_wide_table
from wenda_runtime.errors import InputProblems, InvalidInputError
from wenda_runtime.gc_tuning import pause_gc
from wenda_runtime.tabular import Table, normalize_heading, read_table


@pause_gc()
def read_scores(
    path: Path,
    key_path: Path | None = None,
    omitted_code: str | None = None,
    *,
    attempt: AttemptPolicy = "first",
    candidate_column: str | None = None,
    group: str | None = None,
    order_path: Path | None = None,
    allow_choices: bool = False,
    problems: InputProblems | None = None,
) -> ScoreMatrix:
    """Return the scores in the file at `path`. With `key_path`, its cells are chosen options.

    `group` is the class of the rows without one, and `order_path` a Moodle report that names each slot's
    question. With `allow_choices`, responses are returned unscored, for the items' own keys.
    Invalid rows are skipped and added to `problems`. Without `problems` they raise `InvalidInputError`.
    """
    if omitted_code is not None and key_path is None:
        raise InvalidInputError("results_file.omitted_code_without_key")
    is_strict = problems is None
    if problems is None:
        problems = InputProblems()
    table = read_table(path, HEADING_ALIASES, problems).strip_summary_rows()
    if not table.rows:
        problems.raise_if_any()
        raise InvalidInputError("results_file.no_rows", source=str(path))
    id_column = None if candidate_column is None else _get_column_index(table, candidate_column)
    _strip_decimal_zeros(table, id_column or 0)
    if group:
        table = _fill_groups(table, group)
    matrix = None if key_path else _read_known_layout(table, id_column, attempt, problems)
    matrix = matrix or read_wide_table(table, id_column, key_path, omitted_code, allow_choices, problems)
    matrix = resolve_sentinels(matrix, problems)
    if matrix.unscored_mask is not None and not allow_choices:
        raise InvalidInputError("results_file.responses_need_bank", source=str(path))
    if order_path:
        matrix = apply_question_order(matrix, order_path)
    if is_strict or not matrix.candidate_ids:
        problems.raise_if_any()
    if not matrix.candidate_ids:
        raise InvalidInputError("results_file.no_scores", source=str(path))
    return matrix


def _read_known_layout(
    table: Table, id_column: int | None, attempt: AttemptPolicy, problems: InputProblems
) -> ScoreMatrix | None:
    """Return the scores of an LMS's export or a long table, or `None` for any other layout."""
    if is_canvas_table(table):
        return read_canvas_table(table, id_column, attempt, problems)
    if is_moodle_table(table):
        return read_moodle_table(table, id_column, attempt, problems)
    return read_long_table(table, id_column, problems) if is_long_table(table) else None


def _strip_decimal_zeros(table: Table, id_column: int) -> None:
    """Restore the ids, classes and forms that a program has written as "701.0"."""
    headings = (*ID_HEADINGS, "group", "year", "form")
    for column in {id_column, *(index for index, heading in enumerate(table.header) if heading in headings)}:
        for row in table.rows:
            if row[column].endswith(".0") and row[column][:-2].isdecimal():
                row[column] = row[column][:-2]


def _fill_groups(table: Table, group: str) -> Table:
    if (column := find_column_index(table, "group")) is None:
        return append_groups(table, [group] * len(table))
    return replace(
        table, rows=[[*row[:column], row[column] or group, *row[column + 1 :]] for row in table.rows]
    )


def _get_column_index(table: Table, heading: str) -> int:
    normalized_headings = list(map(normalize_heading, table.raw_header))
    if normalize_heading(heading) not in normalized_headings:
        raise InvalidInputError(
            "results_file.column_not_found",
            source=table.source,
            heading=heading,
            headings=summarize_names(table.raw_header),
        )
    return normalized_headings.index(normalize_heading(heading))
