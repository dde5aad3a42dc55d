"""Reading and validation of the training table and the table to predict."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from wenda_bank.response_functions import FloatArray
from wenda_calibration.ml.column_types import is_missing, parse_column, parse_numeric_column, to_categorical
from wenda_calibration.ml.preprocessing import Column, Columns, is_categorical, take_rows
from wenda_runtime.errors import InputProblems, InvalidInputError
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.tabular import Table, normalize_heading, read_table

MIN_ROW_COUNT = 4
MAX_COLUMN_COUNT = 5000
MAX_CLASS_COUNT = 100
MAX_LISTED_NAME_COUNT = 10
_TOTAL_PATTERN = re.compile(r"\b(?:totals?|sum)\b|[合總总][計计]|[總总][和分]", re.IGNORECASE)


@dataclass(frozen=True)
class Dataset:
    training_columns: Columns
    targets: FloatArray  # (rows, 1) for regression; one-hot (rows, classes) for classification.
    classes: list[str]
    new_columns: Columns
    new_table: Table
    notes: list[LocalizedText]


def read_dataset(
    training_path: Path,
    new_path: Path,
    target: str,
    ignored_columns: Collection[str] = (),
    is_classification: bool = False,
) -> Dataset:
    """Read both tables. The features are the columns that they share, other than `target` and `id`.

    A non-numeric target is a classification even without `is_classification`.
    """
    table, problems = _read_table_with_columns(training_path, [target, *ignored_columns]), InputProblems()
    target_cells = table.get_column(target)
    target_column = (
        to_categorical(target_cells) if is_classification else parse_column(table, target, problems)
    )
    feature_names = _list_feature_columns(table, target, ignored_columns)
    rows = np.flatnonzero([not is_missing(cell) for cell in target_cells])
    if len(rows) < MIN_ROW_COUNT:
        raise InvalidInputError(
            "prediction.too_few_rows",
            source=str(training_path),
            row_count=len(rows),
            target=target,
            min_row_count=MIN_ROW_COUNT,
        )
    new_table, notes = _read_table_with_columns(new_path, feature_names), []
    if len(rows) < len(table):
        notes.append(
            LocalizedText("prediction.rows_without_target", row_count=len(table) - len(rows), target=target)
        )
    if not is_categorical(target_column) and _is_last_row_total(target_column[rows], table.rows[rows[-1]]):
        notes.append(LocalizedText("prediction.total_row", location=table.get_location(int(rows[-1]))))
        rows = rows[:-1]
    shared_names = _list_shared_columns(feature_names, table, new_table)
    if unshared_names := sorted(set(feature_names) - set(shared_names)):
        notes.append(
            LocalizedText(
                "prediction.unshared_columns",
                source=new_table.source,
                columns=_describe_names(unshared_names),
            )
        )
    columns = {name: parse_column(table, name, problems) for name in shared_names}
    new_columns = {
        name: to_categorical(new_table.get_column(name), column)
        if is_categorical(column)
        else parse_numeric_column(new_table, name, problems)
        for name, column in columns.items()
    }
    problems.raise_if_any(LocalizedText("prediction.invalid_cells_advice"))
    training_columns = take_rows(columns, rows)
    notes += _iter_category_notes(training_columns, new_columns)
    targets, classes = _encode_targets(target_column[rows], training_path)
    return Dataset(training_columns, targets, classes, new_columns, new_table, notes)


def _read_table_with_columns(path: Path, names: Sequence[str]) -> Table:
    """Read `path`, renaming a heading that matches a missing one of `names` except in case or spacing."""
    table = read_table(path)
    headings, expected_names = set(table.header), set(names)
    absent_names = {normalize_heading(name): name for name in names if name not in headings}
    header = [
        heading if heading in expected_names else absent_names.get(normalize_heading(heading), heading)
        for heading in table.header
    ]
    return replace(table, header=header)


def _list_feature_columns(table: Table, target: str, ignored_columns: Collection[str]) -> list[str]:
    for name in ignored_columns:
        table.get_column(name)  # Raises for a misspelled name.
    excluded_names = {target, *ignored_columns}
    names = [name for name in table.header if name.lower() not in ("", "id") and name not in excluded_names]
    if not 0 < len(names) <= MAX_COLUMN_COUNT:
        raise InvalidInputError(
            "prediction.invalid_column_count",
            source=table.source,
            column_count=len(names),
            max_column_count=MAX_COLUMN_COUNT,
        )
    return names


def _list_shared_columns(names: list[str], training_table: Table, new_table: Table) -> list[str]:
    """Return those of `names` that `new_table` has, and that have a value in `training_table`."""
    if not new_table:
        raise InvalidInputError("prediction.no_rows", source=new_table.source)
    shared_names = [
        name
        for name in names
        if name in new_table.header and not all(map(is_missing, training_table.get_column(name)))
    ]
    if not shared_names:
        raise InvalidInputError(
            "prediction.no_shared_columns",
            source=new_table.source,
            training_source=training_table.source,
            columns=_describe_names(names),
        )
    return shared_names


def _is_last_row_total(values: FloatArray, last_row: Sequence[str]) -> bool:
    """Return whether the last value is the sum of the others, and also labeled as a total or far larger.

    The sum alone could be a coincidence.
    """
    *other_values, last_value = values.tolist()
    is_outlier = abs(last_value) > 2 * max(map(abs, other_values))
    is_labeled = any(map(_TOTAL_PATTERN.search, last_row))
    return bool((is_outlier or is_labeled) and np.isclose(last_value, sum(other_values), rtol=1e-3, atol=0))


def _iter_category_notes(training_columns: Columns, new_columns: Columns) -> Iterator[LocalizedText]:
    """Yield a note for each categorical column with only unique values, or with unseen categories."""
    for name, column in training_columns.items():
        if not is_categorical(column):
            continue
        if len(set(column)) == len(column):
            yield LocalizedText("prediction.unique_categories", column=name)
        elif unseen := sorted(set(new_columns[name]) - set(column) - {""}):
            yield LocalizedText(
                "prediction.unseen_categories", column=name, categories=_describe_names(unseen)
            )


def _describe_names(names: list[str]) -> LocalizedText:
    listed_names = [name[:30] for name in names[:MAX_LISTED_NAME_COUNT]]
    if omitted_count := len(names) - len(listed_names):
        return LocalizedText("prediction.truncated_names", names=listed_names, count=omitted_count)
    return LocalizedText("prediction.names", names=listed_names)


def _encode_targets(target_column: Column, source: Path) -> tuple[FloatArray, list[str]]:
    """Return the targets and the sorted classes, of which a regression has none."""
    if not is_categorical(target_column):
        return target_column[:, None], []
    classes = sorted(set(target_column))
    if not 2 <= len(classes) <= MAX_CLASS_COUNT:
        raise InvalidInputError(
            "prediction.invalid_class_count",
            source=str(source),
            class_count=len(classes),
            max_class_count=MAX_CLASS_COUNT,
        )
    return (target_column[:, None] == np.array(classes, object)).astype(float), classes
