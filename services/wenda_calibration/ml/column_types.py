"""Type inference for a table's columns, and their conversion to numeric or categorical arrays."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from wenda_calibration.ml.preprocessing import Column
from wenda_runtime.errors import InputProblems, InvalidValueError, get_error_message
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.tabular import Table
from wenda_runtime.text import normalize_text

MISSING_VALUE_MARKERS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "?", "-", "–", "—"})
MAX_MAGNITUDE = 1e100
MIN_NUMBERS_PER_TYPO = 9  # A column with this many numbers for each invalid cell is numeric.
MAX_NUMERIC_CATEGORY_COUNT = 20  # Distinct numbers in a categorical column, such as 1, 2, 3, K.


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING_VALUE_MARKERS


def parse_column(table: Table, name: str, problems: InputProblems) -> Column:
    """Infer the type of column `name` and parse it. A numeric column's invalid cells go to `problems`."""
    parse_problems = InputProblems()
    numbers = parse_numeric_column(table, name, parse_problems)
    if not _is_numeric(numbers[~np.isnan(numbers)], len(parse_problems)):
        return to_categorical(table.get_column(name))
    problems.extend(parse_problems)
    return numbers


def parse_numeric_column(table: Table, name: str, problems: InputProblems) -> Column:
    """Parse column `name` as numbers. Invalid cells become NaN, and are added to `problems`."""
    numbers = np.full(len(table), math.nan)
    for row, cell in enumerate(table.get_column(name)):
        try:
            numbers[row] = math.nan if is_missing(cell) else _parse_number(table, cell)
        except ValueError as error:
            message = LocalizedText("runtime.problem", location=name, message=get_error_message(error))
            problems.add(table.get_location(row), message)
    return numbers


def to_categorical(cells: Sequence[str], training_column: Column | None = None) -> Column:
    """Return a categorical column in which cells that differ only in case, width or spacing are equal.

    They take the spelling in `training_column` if it has one, otherwise their most frequent spelling.
    """
    counts = Counter(cells)
    spellings = {_normalize_category(cell): cell for cell, _ in reversed(counts.most_common())}
    if training_column is not None:
        spellings |= {_normalize_category(category): category for category in set(training_column)}
    categories = {cell: "" if is_missing(cell) else spellings[_normalize_category(cell)] for cell in counts}
    return np.array([categories[cell] for cell in cells], dtype=object)


def _normalize_category(category: str) -> tuple[str, ...]:
    return tuple(normalize_text(category).split())


def _is_numeric(numbers: Column, invalid_count: int) -> bool:
    """Return whether a column with these `numbers` and `invalid_count` other cells is numeric.

    It is if the other cells are rare, or if they are a minority and the numbers have many distinct values.
    """
    is_varied = len(np.unique(numbers)) > min(MAX_NUMERIC_CATEGORY_COUNT, len(numbers) / 2)
    return len(numbers) >= MIN_NUMBERS_PER_TYPO * invalid_count or (
        len(numbers) > invalid_count and is_varied
    )


def _parse_number(table: Table, cell: str) -> float:
    if abs(number := table.parse_number(cell)) > MAX_MAGNITUDE:
        raise InvalidValueError("prediction.number_too_large", cell=cell[:40], max_magnitude=MAX_MAGNITUDE)
    return number
