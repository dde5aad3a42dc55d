"""Finds the rows and columns of a score table that summarize the others, by their labels and their values."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from math import lgamma

import numpy as np
from numpy.typing import NDArray

from wenda_bank.formats.results.cells import summarize_names
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.text import normalize_width

type Values = NDArray[np.float64]  # NaN where a cell is not a number.

MAX_SAMPLE_ROW_COUNT = 500
MAX_EDGE_COLUMN_COUNT = 8
MIN_REFERENCE_ROW_COUNT = 10  # Fewer candidates do not show which scores are possible.
MIN_MONOTONIC_ROW_COUNT = 15
MAX_ITEM_POINTS = 30  # A column that is higher, and follows the total closely, is a total itself.
MIN_CODE_VALUE = 101
MIN_MAJORITY_FRACTION = 0.6
MIN_UNUSUAL_CELL_FRACTION = 0.4
MIN_MATCHING_CELL_FRACTION = 0.8
# A column is derived only if its values have over e^14, a million, orders that would not fit.
MIN_LOG_ORDER_COUNT = 14

_SUMMARY_LABEL_PATTERN = re.compile(
    r"(?:各[題题]|每[題题]|全[班體体校]|本班|班[級级]?|年[級级]|[總总]|\d+班?)?\s*"
    r"(?:平均[分值數数]?|平均得分|均分|[答作][對对錯错](?:率|人[數数]|[題题][數数])|正[確确]率|[錯错][誤误]率|通[過过]率"
    r"|得分率|及格率|百分比|標準差|标准差|變異數|方差|中位[數数]|[眾众][數数]|最[高低]分?|最[大小]值|[高低]分[組组]"
    r"|[難难]易?度|鑑別度|鉴别度|[區区]分度|人[數数]|[小合總总][計计]|[總总]分)"
    r"|(?:class |overall |item )?(?:average|avg|mean|median|(?:sub)?totals?|sum|count|min(?:imum)?|highest"
    r"|lowest|std\.? ?dev\.?|standard deviation|(?:%|percent(?:age)?|number|share) correct|percent(?:age)?"
    r"|difficulty|discrimination|facility|p.value)",
    re.IGNORECASE,
)


def is_summary_label(label: str) -> bool:
    return _SUMMARY_LABEL_PATTERN.fullmatch(normalize_width(label).rstrip(":(%) ")) is not None


def select_scores(
    labels: Sequence[str], headings: Sequence[str], values: Values, row_numbers: Sequence[int]
) -> tuple[list[int], list[int], list[LocalizedText]]:
    """Return the indices of the candidates' rows and the items' columns, and notes on the others."""
    summary_rows = _find_summary_rows(labels, values)
    rows = sorted(set(range(len(labels))).difference(summary_rows))
    summary_columns = _find_summary_columns(headings, values[rows] if summary_rows else values)
    notes = []
    if summary_rows:
        names = [
            labels[row] or LocalizedText("results_file.unnamed_row", number=row_numbers[row])
            for row in summary_rows
        ]
        notes.append(LocalizedText("results_file.summary_rows", labels=summarize_names(names)))
    if summary_columns:
        names = [headings[column] for column in summary_columns]
        notes.append(LocalizedText("results_file.summary_columns", headings=summarize_names(names)))
    return rows, sorted(set(range(len(headings))).difference(summary_columns)), notes


def _find_summary_rows(labels: Sequence[str], values: Values) -> list[int]:
    """Return the indices of the rows that are statistics of other rows, and not candidates.

    Besides a known label, the evidence is two of: a label unlike the other ids, values unlike the other
    scores, and values equal to a statistic of the whole table or of the block of rows above.
    """
    odd_mask = _find_odd_labels(labels)
    is_numbered = not all(odd_mask | [not re.search(r"\d", label) for label in labels])
    checked_rows = np.flatnonzero(odd_mask).tolist() if is_numbered else range(len(labels))
    summary_mask = np.zeros(len(labels), bool)
    summary_mask[[row for row in checked_rows if is_summary_label(labels[row])]] = True
    if np.count_nonzero(~odd_mask & ~summary_mask) < 3 or values.shape[1] < 2:
        return np.flatnonzero(summary_mask).tolist()
    unusual_mask = _find_unusual_rows(values, values[~odd_mask & ~summary_mask])
    has_fine_scores = 2 * np.count_nonzero(unusual_mask & ~odd_mask) >= np.count_nonzero(~odd_mask)
    if has_fine_scores:  # Then any row may look unusual, and only the last is tested without an odd label.
        unusual_mask = odd_mask.copy()
        unusual_mask[-1] = True
        unusual_mask[unusual_mask] = _find_foreign_rows(values[unusual_mask], values[~unusual_mask])
    elif np.count_nonzero(~odd_mask) >= MIN_REFERENCE_ROW_COUNT and values.shape[1] >= 4:
        # A blank label may be a candidate's missing id, which must be reported.
        labeled_mask = odd_mask & unusual_mask & np.array(list(map(bool, labels)))
        summary_mask[labeled_mask] |= _find_foreign_rows(values[labeled_mask], values[~odd_mask])
    plain_mask = ~unusual_mask & ~summary_mask
    table_statistics, block_start = None, 0
    for row in np.flatnonzero(~plain_mask).tolist():
        if not summary_mask[row] and np.count_nonzero(plain_mask) >= 3:
            table_statistics = table_statistics or list(_iter_statistics(values[plain_mask]))
            block_end = row
            while block_end > block_start and not plain_mask[block_end - 1]:
                block_end -= 1
            block = values[block_start:block_end][plain_mask[block_start:block_end]]
            statistics = [*table_statistics, *(_iter_statistics(block) if len(block) >= 3 else ())]
            summary_mask[row] = any(_is_rounded_copy(values[row], statistic) for statistic in statistics)
        if summary_mask[row] and plain_mask[row + 1 : row + 2].any():
            block_start = row + 1
    return np.flatnonzero(summary_mask).tolist()


def _find_summary_columns(headings: Sequence[str], values: Values) -> list[int]:
    """Return the indices of the columns that are computed from the others, such as subtotals and grades."""
    values = values[~np.isnan(values).all(axis=1)]
    values = np.nan_to_num(values[:: len(values) // MAX_SAMPLE_ROW_COUNT + 1])
    summary_columns = {column for column, heading in enumerate(headings) if is_summary_label(heading)}
    if len(values) < 4 or len(headings) < 3:
        return sorted(summary_columns)
    is_numbered = np.array([bool(re.search(r"\d", heading)) for heading in headings])
    shapes = [re.sub(r"\d+", "0", heading) for heading in headings]
    shape_counts = Counter(shapes)
    is_series = is_numbered & [shape_counts[shape] >= 3 for shape in shapes]
    has_series = is_series.mean() >= MIN_MAJORITY_FRACTION / 2
    odd_mask = ~is_series if has_series else np.zeros(len(headings), bool)
    if has_series:  # A class or an id under an unknown heading dwarfs every score.
        code_mask = values.min(axis=0) >= max(MIN_CODE_VALUE, 10 * values[:, is_series].max())
        summary_columns.update(np.flatnonzero(odd_mask & code_mask).tolist())
    summary_columns |= _find_subtotals(values, summary_columns, odd_mask)
    columns = [column for column in range(len(headings)) if column not in summary_columns]
    if has_series:
        summary_columns |= _find_derived_columns(values, columns, [c for c in columns if odd_mask[c]])
        return sorted(summary_columns)
    for width in range(min(MAX_EDGE_COLUMN_COUNT, len(columns) - 3), 0, -1):
        for edge in (columns[-width:], columns[:width]):
            is_varied = all(len(np.unique(values[:, column])) > 2 for column in edge)
            if is_varied and len(_find_derived_columns(values, columns, edge)) == width:
                return sorted(summary_columns.union(edge))
    return sorted(summary_columns)


def _find_odd_labels(labels: Sequence[str]) -> NDArray[np.bool_]:
    """Return which labels are blank, or lack the digits or have the Han characters that most ids do not."""
    has_digit = np.array([bool(re.search(r"\d", label)) for label in labels], bool)
    is_ascii = np.array([label.isascii() for label in labels], bool)
    odd_mask = np.array([not label for label in labels], bool)
    for mask in (has_digit, is_ascii):
        if len(labels) and mask.mean() >= MIN_MAJORITY_FRACTION:
            odd_mask |= ~mask
    return odd_mask


def _find_unusual_rows(values: Values, reference: Values) -> NDArray[np.bool_]:
    """Return the rows with many values finer than half points, or far above their column's scores."""
    sample = np.nan_to_num(reference[:: len(reference) // MAX_SAMPLE_ROW_COUNT + 1])
    limits = 2 * np.maximum(np.quantile(sample, 0.75, axis=0), max(1, float(np.quantile(sample, 0.75))))
    doubled = 2 * values
    return _find_rows_with_many((np.abs(doubled - doubled.round()) > 1e-6) | (values > limits), values)


def _find_foreign_rows(values: Values, reference: Values) -> NDArray[np.bool_]:
    """Return the rows with many values that no row of `reference` has."""
    foreign_mask = np.isin(values, reference[:MAX_SAMPLE_ROW_COUNT], invert=True) & ~np.isnan(values)
    return _find_rows_with_many(foreign_mask, values)


def _find_rows_with_many(cell_mask: NDArray[np.bool_], values: Values) -> NDArray[np.bool_]:
    min_counts = np.maximum(MIN_UNUSUAL_CELL_FRACTION * np.count_nonzero(~np.isnan(values), axis=1), 2)
    row_mask: NDArray[np.bool_] = cell_mask.sum(axis=1) >= min_counts
    return row_mask


def _iter_statistics(scores: Values) -> Iterator[Values]:
    """Yield the statistics of each column that a spreadsheet's footer may have."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A column may be empty.
        means, maximums = np.nanmean(scores, axis=0), np.maximum(np.nanmax(scores, axis=0), 1)
        deviations = [np.nanstd(scores, axis=0, ddof=degrees) for degrees in (0, 1)]
    counts, correct_counts = (~np.isnan(scores)).sum(axis=0), (scores == maximums).sum(axis=0)
    sums = np.nansum(scores, axis=0)
    yield from (means, sums, sums / len(scores), counts, correct_counts, counts - correct_counts)
    for deviation in deviations:
        yield from (deviation, deviation**2)
    for fractions in (means / maximums, correct_counts / np.maximum(counts, 1)):
        yield from (fractions, 1 - fractions, 100 * fractions, 100 - 100 * fractions)


def _is_rounded_copy(row: Values, statistic: Values) -> bool:
    filled_mask = ~np.isnan(row)
    row, statistic = row[filled_mask], statistic[filled_mask]
    digits = next((digits for digits in range(3) if np.allclose(row, row.round(digits))), 3)
    matching_mask = np.abs(row - statistic) <= 0.51 * 10.0**-digits
    return len(row) >= 2 and bool(matching_mask.mean() >= MIN_MATCHING_CELL_FRACTION)


def _find_subtotals(values: Values, known_columns: set[int], odd_mask: NDArray[np.bool_]) -> set[int]:
    """Return the columns that equal the sum of two or more adjacent columns on either side."""
    subtotals = set[int]()
    column_sums = values.sum(axis=0)
    for order in (range(values.shape[1]), reversed(range(values.shape[1]))):
        item_columns: list[int] = []
        for column in (column for column in order if column not in known_columns | subtotals):
            neighbors = item_columns[::-1]
            lengths = np.flatnonzero(np.isclose(column_sums[neighbors].cumsum(), column_sums[column])) + 1
            if any(
                length >= 2 and np.allclose(values[:, neighbors[:length]].sum(axis=1), values[:, column])
                for length in lengths.tolist()
            ) and _compute_log_order_count(values[:, column]) >= (
                2 if odd_mask[column] else MIN_LOG_ORDER_COUNT
            ):
                subtotals.add(column)
            else:
                item_columns.append(column)
    return subtotals


def _find_derived_columns(values: Values, columns: Sequence[int], suspects: Sequence[int]) -> set[int]:
    """Return the `suspects` that are a function of the total score on the other `columns`."""
    items = values[:, [column for column in columns if column not in suspects]]
    if items.shape[1] < 2 or not suspects:
        return set()
    totals = [items.sum(axis=1), (items > 0).sum(axis=1).astype(float)]
    # An item with its own kind of heading, such as an essay, is part of the total too.
    totals += [
        totals[0] + values[:, suspects[:count]].sum(axis=1) for count in range(1, min(4, len(suspects)))
    ]
    first_dependents = [0, 0, *range(1, len(totals) - 1)]
    derived_columns = set()
    for index, column in enumerate(suspects):
        if _is_weighted_total(values[:, column], items) or any(
            index >= first_dependent and _is_function_of(values[:, column], total)
            for total, first_dependent in zip(totals, first_dependents, strict=True)
        ):
            derived_columns.add(column)
    return derived_columns | {
        column
        for column in suspects
        if any(_is_function_of(values[:, column], values[:, other]) for other in derived_columns)
    }


def _is_function_of(column: Values, total: Values) -> bool:
    """Return whether `column` rises or falls with `total` too strictly for chance, as a grade does."""
    if not np.ptp(column) or not np.ptp(total):
        return False
    if len(np.unique(column)) > 2 and len(column) >= 5 and abs(np.corrcoef(column, total)[0, 1]) > 0.999:
        return True
    if _compute_log_order_count(column) < MIN_LOG_ORDER_COUNT:
        return False
    order = np.argsort(total, kind="stable")
    steps, tie_mask = np.diff(column[order]), np.diff(total[order]) < 1e-9
    is_ranking = (np.diff(np.sort(column)) == 1).all()  # A ranking may break ties.
    # In a small class, a long essay can follow the total by chance.
    if not is_ranking and (steps[tie_mask].any() or len(column) < MIN_MONOTONIC_ROW_COUNT):
        return False
    return any(
        (np.diff(signed[np.lexsort((signed, total.round(6)))]) >= 0).all() for signed in (column, -column)
    )


def _is_weighted_total(column: Values, items: Values) -> bool:
    """Return whether `column` is a total in which the items have points that the table does not state."""
    if len(np.unique(column)) < 5 or not np.ptp(total := items.sum(axis=1)):
        return False
    correlation = np.corrcoef(column, total)[0, 1]
    if len(items) < items.shape[1] + 10:  # Too few rows to estimate the weights.
        return bool(
            min(items.shape) >= 10 and correlation > 0.95 and column.max() > max(MAX_ITEM_POINTS, total.max())
        )
    residuals = column - items @ np.linalg.lstsq(items, column)[0]
    return bool(correlation > 0.5 and residuals.var() < 1e-3 * column.var())


def _compute_log_order_count(column: Values) -> float:
    """Return the logarithm of the number of distinct orders of the values in `column`."""
    counts = np.unique(column, return_counts=True)[1]
    return lgamma(len(column) + 1) - sum(lgamma(count + 1) for count in counts.tolist())
