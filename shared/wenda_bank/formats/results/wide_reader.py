"""Reads a table in wide format: a row for each candidate, and a column of scores or choices for each item."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from operator import itemgetter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wenda_bank.formats.results import cells
from wenda_bank.formats.results.candidates import Candidate, normalize_group
from wenda_bank.formats.results.cells import HEADING_ALIASES, ID_HEADINGS, summarize_names
from wenda_bank.formats.results.choice_cells import (
    KEY_LABELS,
    encode_choices,
    is_choice,
    normalize_choice,
    score_by_key_file,
)
from wenda_bank.formats.results.score_matrix import ChoiceMatrix, ScoreMatrix
from wenda_bank.formats.results.summaries import is_summary_label, select_scores
from wenda_bank.question_types import parse_truth_value
from wenda_runtime.errors import InputProblems, InvalidInputError
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.tabular import Table

_SAMPLE_CELL_COUNT = 500
_HEADING_WITH_POINTS_PATTERN = re.compile(
    r"(.+?)\s*[(（]\s*([\d.,]+)\s*(?:分|marks?|points?|pts?)\s*[)）]", re.IGNORECASE
)
_MAX_POINTS_LABEL_PATTERN = re.compile(
    r"max(imum)?( score)?|points( possible)?|out of|full marks"
    r"|([每各][題题])?([滿满配]分|分值)|[每各][題题]分[數数]",
    re.IGNORECASE,
)


_CLASS_NAME_PATTERN = re.compile(r".*班|.*class.*|\d{3,4}|\d{1,2}[-A-Z]\d{0,2}", re.IGNORECASE)


def read_wide_table(
    table: Table,
    id_column: int | None,
    key_path: Path | None,
    omitted_code: str | None,
    allow_choices: bool,
    problems: InputProblems,
) -> ScoreMatrix:
    """Return the table's scores, with sentinels.

    With `key_path`, all cells are choices, and are scored. With `allow_choices`, a cell may be a choice that
    is left unscored.
    """
    if id_column is None:
        id_column = _select_id_column(table)
    columns, notes = _select_item_columns(table, id_column, key_path is None, allow_choices)
    labels = [row[id_column] or next((cell for cell in row[: columns[0]] if cell), "") for row in table.rows]
    points_rows = [row for row, label in enumerate(labels) if _MAX_POINTS_LABEL_PATTERN.fullmatch(label)]
    # An optical mark reader gives the key a number, and labels it in the column of names.
    key_rows = [
        row
        for row, (label, name) in enumerate(
            zip(labels, cells.find_column(table, "name") or labels, strict=True)
        )
        if label.casefold() in KEY_LABELS or name.casefold() in KEY_LABELS
    ]
    codes, distinct_cells = cells.encode_columns(table, columns)
    rows = sorted(set(range(len(table))).difference(points_rows, key_rows))
    values = np.array([_parse_number_or_nan(table, cell) for cell in distinct_cells])[codes[rows]]
    # A blank id beside a name is a candidate's, so only a known label counts from the other columns.
    row_labels = [
        table.rows[row][id_column] or next(filter(is_summary_label, table.rows[row]), "") for row in rows
    ]
    row_indices, column_indices, summary_notes = select_scores(
        row_labels,
        [_strip_points(table.raw_header[column]) for column in columns],
        values,
        [table.row_numbers[row] for row in rows],
    )
    rows, columns = [rows[index] for index in row_indices], [columns[index] for index in column_indices]
    if not columns:
        raise InvalidInputError("results_file.no_score_columns", source=table.source)
    codes = codes[np.ix_(rows, column_indices)]
    item_ids, points_texts = _parse_item_headings(table, columns)
    for row in points_rows:
        row_cells = zip(item_ids, map(table.rows[row].__getitem__, columns), strict=True)
        points_texts |= {item_id: cell for item_id, cell in row_cells if cell}
    keys = [normalize_choice(table.rows[key_rows[0]][column]) if key_rows else "" for column in columns]
    table = _add_sheet_classes(table.select_rows(rows), id_column)
    max_points = {}
    with problems.collect_at(LocalizedText("results_file.full_marks_location", source=table.source)):
        max_points = {item_id: table.parse_number(text) for item_id, text in points_texts.items()}
    choices: ChoiceMatrix | None
    if key_path:
        scores, choices = score_by_key_file(
            table.source, codes, distinct_cells, item_ids, key_path, omitted_code
        )
        max_points = dict.fromkeys(item_ids, 1.0)
    else:
        choice_cells = set(filter(is_choice, distinct_cells)) if allow_choices else set()

        def parse_cell(cell: str) -> float:
            return cells.UNSCORED if cell in choice_cells else cells.parse_score(table, cell)

        scores = cells.parse_codes(table, columns, codes, distinct_cells, parse_cell, problems)
        choice_labels = [normalize_choice(cell) if cell in choice_cells else None for cell in distinct_cells]
        choices = encode_choices(codes, choice_labels, keys) if (scores == cells.UNSCORED).any() else None
    if absent_cells := cells.find_column(table, "absent"):
        # This is an exported score sheet, in which a blank cell is not graded yet.
        scores[np.isnan(scores) & ~np.isnan(scores).all(axis=1, keepdims=True)] = cells.UNGRADED
        scores[list(map(_is_marked_absent, absent_cells))] = cells.ABSENT
    matrix = cells.build_score_matrix(table, _get_candidate_ids(table, id_column), item_ids, scores)
    _reject_invalid_ids(table, matrix.candidates, scores, problems)
    return replace(matrix, max_points=max_points, choices=choices, notes=notes + summary_notes)


def _parse_number_or_nan(table: Table, cell: str) -> float:
    try:
        return table.parse_number(cell)
    except ValueError:
        return np.nan


def _strip_points(heading: str) -> str:
    match = _HEADING_WITH_POINTS_PATTERN.fullmatch(heading)
    return match[1] if match else heading


def _add_sheet_classes(table: Table, id_column: int) -> Table:
    """Take each sheet of a workbook for a class, if the table has no classes and the sheets are named so.

    Sheets that give the same ids to different names are classes too.
    """
    sheets = set(table.sheets)
    if len(sheets) < 2 or "group" in table.header:
        return table
    ids, names = [row[id_column] for row in table.rows], cells.find_column(table, "name") or []
    has_namesakes = len(set(zip(ids, names, strict=False))) > len(set(ids))
    if not (has_namesakes or all(map(_CLASS_NAME_PATTERN.fullmatch, sheets))):
        return table
    return cells.append_groups(table, table.sheets)


def _select_id_column(table: Table) -> int:
    """Return the first column, unless a heading identifies a better one."""
    is_first_heading_custom = table.header[0] and table.header[0] not in HEADING_ALIASES
    headings = ID_HEADINGS[:2] if is_first_heading_custom else ID_HEADINGS
    return cells.find_column_index(table, *headings) or 0


def _select_item_columns(
    table: Table, id_column: int, has_scores: bool, allow_choices: bool
) -> tuple[list[int], list[LocalizedText]]:
    """Return the indices of the item columns, and a note if any unrecognized column is ignored."""
    unrecognized_columns = [
        column
        for column, heading in enumerate(table.header)
        if heading not in HEADING_ALIASES and column != id_column
    ]

    def is_item_column(column: int) -> bool:
        filled_cells = (row[column] for row in table.rows if row[column])
        has_only_text = (
            has_scores and any(row[column] for row in table.rows) and all(map(_is_text, filled_cells))
        )
        if has_only_text and allow_choices:
            cell_counts = Counter(
                islice(filter(None, map(itemgetter(column), table.rows)), _SAMPLE_CELL_COUNT)
            )
            choice_count = sum(count for cell, count in cell_counts.items() if is_choice(cell))
            has_only_text = 2 * choice_count <= cell_counts.total()
        # Columns before the id are seat numbers and counters, unless the id comes after all of them.
        is_in_item_range = column > id_column or unrecognized_columns[-1] < id_column
        return is_in_item_range and bool(table.header[column]) and not has_only_text

    if not unrecognized_columns:
        raise InvalidInputError("results_file.no_score_columns", source=table.source)
    item_columns = list(filter(is_item_column, unrecognized_columns))
    if not item_columns:
        raise InvalidInputError("results_file.only_text_columns", source=table.source)
    ignored_headings = [
        table.raw_header[column] or LocalizedText("results_file.unnamed_column", number=column + 1)
        for column in sorted(set(unrecognized_columns) - set(item_columns))
    ]
    if not ignored_headings:
        return item_columns, []
    note = LocalizedText("results_file.ignored_columns", headings=summarize_names(ignored_headings))
    return item_columns, [note]


def _parse_item_headings(table: Table, item_columns: Sequence[int]) -> tuple[list[str], dict[str, str]]:
    """Return the item ids, and the points that headings such as "Q1 (2 marks)" state."""
    item_ids, points_texts = [], {}
    for column in item_columns:
        heading = table.raw_header[column]
        if match := _HEADING_WITH_POINTS_PATTERN.fullmatch(heading):
            points_texts[match[1]] = match[2]
        item_ids.append(match[1] if match else heading)
    if duplicate_ids := [item_id for item_id, count in Counter(item_ids).items() if count > 1]:
        raise InvalidInputError(
            "results_file.duplicate_columns", source=table.source, headings=summarize_names(duplicate_ids)
        )
    return item_ids, points_texts


def _is_text(cell: str) -> bool:
    return (
        re.fullmatch(r"[\W\d]*\d[\W\deE]*分?", cell) is None
        and not cells.is_blank(cell)
        and not cells.is_ungraded(cell)
    )


def _is_marked_absent(cell: str) -> bool:
    return cell not in ("", "0") and (cell in "xX×" or parse_truth_value(cell) != "false")


def _get_candidate_ids(table: Table, id_column: int) -> list[str]:
    """Return the cells of `id_column`. A seat number is unique only in its group, so it gets a prefix."""
    ids, groups = [row[id_column] for row in table.rows], cells.find_groups(table)
    if groups and table.header[id_column] == "seat":
        return [
            f"{group}-{seat}" if group and seat else seat for group, seat in zip(groups, ids, strict=True)
        ]
    return ids


def _reject_invalid_ids(
    table: Table, candidates: Sequence[Candidate], scores: NDArray[np.float64], problems: InputProblems
) -> None:
    """Set each scored row with a blank or duplicate id to `INVALID`, and add it to `problems`."""
    first_rows: dict[tuple[str, str], int] = {}
    for row in np.flatnonzero((scores > cells.UNGRADED).any(axis=1)).tolist():
        candidate_id = candidates[row].id
        first_row = first_rows.setdefault(
            (normalize_group(candidates[row].group), candidates[row].id_key), row
        )
        if first_row != row or not candidate_id:
            if candidate_id:
                row_number = table.row_numbers[first_row]
                message = LocalizedText(
                    "results_file.duplicate_candidate", candidate_id=candidate_id, row=row_number
                )
            else:
                message = LocalizedText("results_file.missing_candidate_id")
            problems.add(table.get_location(row), message)
            scores[row] = cells.INVALID
