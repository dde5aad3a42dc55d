"""Finds the table in a file: its delimiter or sheets, its header row, and the names of its columns."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from wenda_runtime.errors import InputProblems, InvalidInputError
from wenda_runtime.files import decode_text, read_file
from wenda_runtime.gc_tuning import pause_gc
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.tabular import csv_reader, spreadsheet_reader
from wenda_runtime.tabular.csv_reader import NumberedRow
from wenda_runtime.tabular.grid import MAX_CELLS, Grid
from wenda_runtime.tabular.table import Table
from wenda_runtime.text import normalize_text

type HeadingAliases = Mapping[str, Sequence[str]]  # The alternative headings of each known column, by name.

SAMPLE_ROW_COUNT = 30
SAMPLE_CHARACTER_COUNT = 2**20
MAX_HEADING_LENGTH = 200
MAX_QUOTED_CELLS = 5
_IGNORED_CHARACTERS = re.compile(r"[\s_*:\-\u200b\ufeff]")
_PARENTHESIZED_SUFFIX = re.compile(r"\s*[(（][^()（）]*[)）]\W*$")


def read_table(
    path: Path, headings: HeadingAliases | None = None, problems: InputProblems | None = None
) -> Table:
    """Read the file at `path` with `parse_table`."""
    return parse_table(read_file(path), str(path), headings, problems)


def parse_table(
    content: bytes, source: str, headings: HeadingAliases | None = None, problems: InputProblems | None = None
) -> Table:
    """Parse a CSV, TSV, Excel or OpenDocument file. `source` names the file in errors.

    From a workbook it takes the sheet with the most known headings, and all sheets with the same header.
    Rows that are wider than the header are skipped and added to `problems`. Without `problems`, they raise.
    """
    row_problems = InputProblems() if problems is None else problems
    tables = parse_tables(content, source, headings or {}, row_problems)
    if problems is None:
        row_problems.raise_if_any()
    best_table = max(tables, key=lambda table: (len(set(table.header) & set(headings or ())), len(table) > 0))
    matching_tables = [table for table in tables if table.header == best_table.header]
    if len(matching_tables) == 1:
        return best_table
    return replace(
        best_table,
        rows=[row for table in matching_tables for row in table.rows],
        row_numbers=[row_number for table in matching_tables for row_number in table.row_numbers],
        sheets=[sheet for table in matching_tables for sheet in table.sheets],
    )


@pause_gc()
def parse_tables(
    content: bytes, source: str, headings: HeadingAliases, problems: InputProblems
) -> list[Table]:
    """Return one table for each visible, non-empty sheet. Raises `InvalidInputError` if there is none."""
    return [sheet.build_table(problems) for sheet in parse_sheets(content, source, headings)]


@pause_gc()
def parse_sheets(
    content: bytes,
    source: str,
    headings: HeadingAliases,
    notes: InputProblems | None = None,
    *,
    with_formats: bool = False,
) -> list[Sheet]:
    """Return each visible, non-empty sheet. Raises `InvalidInputError` if there is none.

    `notes` receives the hidden sheets, and later the cells beside each table. With `with_formats`, a cell
    that shows more than its value is a `FormattedCell`, and each sheet has its `hidden_row_numbers`.
    """
    matcher, notes = HeadingMatcher(headings), InputProblems() if notes is None else notes
    hidden_row_numbers: dict[str, set[int]] = {}
    if spreadsheet_reader.is_workbook(content):
        grids = _parse_worksheets(content, source, notes, with_formats)
        delimiter, rows_by_sheet = " ", {name: grid.list_rows() for name, grid in grids.items()}
        hidden_row_numbers = {name: {index + 1 for index in grid.hidden_rows} for name, grid in grids.items()}
    else:
        delimiters, text = csv_reader.split_delimiter_hint(decode_text(content, source))
        delimiter = max(delimiters, key=lambda candidate: _score_delimiter(text, candidate, matcher))
        rows_by_sheet = {"": list(csv_reader.parse_rows(text, delimiter, source))}
    rows_by_sheet = {name: rows for name, rows in rows_by_sheet.items() if rows}
    if not rows_by_sheet:
        raise InvalidInputError("table.empty_file", source=source)
    return [
        Sheet(
            source,
            name if len(rows_by_sheet) > 1 else "",
            rows,
            delimiter,
            matcher,
            notes,
            hidden_row_numbers.get(name, ()),
        )
        for name, rows in rows_by_sheet.items()
    ]


def _parse_worksheets(
    content: bytes, source: str, notes: InputProblems, with_formats: bool
) -> dict[str, Grid]:
    worksheets = spreadsheet_reader.parse_workbook(content, source, with_formats=with_formats)
    if hidden_names := [name for name, grid in worksheets.items() if grid is None]:
        notes.add(source, LocalizedText("table.hidden_sheets", names=hidden_names))
    grids = {name: grid for name, grid in worksheets.items() if grid}
    if with_formats and any(grid.has_unread_images for grid in grids.values()):
        notes.add(source, LocalizedText("table.images_not_read"))
    if any(
        len(grid.rows) * max(map(len, grid.rows.values()), default=0) > MAX_CELLS for grid in grids.values()
    ):
        raise InvalidInputError("table.sheet_too_large", source=source, limit=MAX_CELLS)
    return grids


def normalize_heading(heading: str) -> str:
    """Return `heading` in a form that ignores case, width, whitespace and punctuation such as `*` and `:`."""
    return _IGNORED_CHARACTERS.sub("", normalize_text(heading))


class HeadingMatcher:
    """Maps the headings in a file to the names of known columns."""

    def __init__(self, headings: HeadingAliases) -> None:
        self._names_by_heading = {
            normalize_heading(alias): name for name, aliases in headings.items() for alias in (name, *aliases)
        }

    def find_column_name(self, heading: str) -> str | None:
        """Return the column that `heading` names, ignoring a suffix as in 題幹（必填）, or `None`."""
        if len(heading) > MAX_HEADING_LENGTH:
            return None
        names = self._names_by_heading
        return names.get(normalize_heading(heading)) or names.get(
            normalize_heading(_PARENTHESIZED_SUFFIX.sub("", heading))
        )

    def count_known_columns(self, cells: Sequence[str]) -> int:
        return len(set(map(self.find_column_name, cells)) - {None})

    def find_header_index(self, rows: Sequence[NumberedRow]) -> int:
        """Return the index of the first row with the most known headings.

        Rows with few filled cells are taken for titles or notes.
        """
        sample = [cells for _, cells in rows[:SAMPLE_ROW_COUNT]]
        filled_counts = [sum(map(bool, cells)) for cells in sample]
        known_counts = [self.count_known_columns(cells) for cells in sample]
        wide_indices = [index for index, count in enumerate(filled_counts) if 2 * count > max(filled_counts)]
        best_index = max(
            wide_indices,
            key=lambda index: (known_counts[index], known_counts[index] and filled_counts[index]),
        )
        # In a one-column list, commas in the text make later rows look wider than the header.
        fully_known_indices = (
            index
            for index in range(best_index)
            if known_counts[index] == filled_counts[index] > known_counts[best_index]
        )
        return next(fully_known_indices, best_index)


def _score_delimiter(text: str, delimiter: str, matcher: HeadingMatcher) -> tuple[int, int]:
    """Return the number of known headings, and of sample rows as wide as the header, under `delimiter`."""
    rows: list[NumberedRow] = []
    with suppress(InvalidInputError):  # The sample may end inside a quoted cell.
        rows.extend(
            islice(csv_reader.parse_rows(text[:SAMPLE_CHARACTER_COUNT], delimiter, ""), SAMPLE_ROW_COUNT)
        )
    if not rows:
        return 0, 0
    header_index = matcher.find_header_index(rows)
    _, header = rows[header_index]
    full_row_count = sum(len(cells) == len(header) > 1 for _, cells in rows[header_index:])
    return matcher.count_known_columns(header), full_row_count


@dataclass(frozen=True)
class Sheet:
    """The rows of a worksheet or of a delimited file, before its header is known."""

    source: str
    name: str  # Empty if the file has no other sheet.
    rows: list[NumberedRow]
    delimiter: str
    matcher: HeadingMatcher
    notes: InputProblems
    hidden_row_numbers: Collection[int] = ()

    @property
    def location(self) -> LocalizedText | str:
        return (
            LocalizedText("location.sheet", source=self.source, sheet=self.name) if self.name else self.source
        )

    def build_table(self, problems: InputProblems, header: list[str] | None = None) -> Table:
        """Return the rows under the header row or, given a `header`, all rows under that.

        Rows that are wider than the header are skipped and added to `problems`.
        """
        header_index = -1 if header else self.matcher.find_header_index(self.rows)
        header = header or self.rows[header_index][1]
        if len(header) * len(self.rows) > MAX_CELLS:
            raise InvalidInputError("table.too_many_cells", source=self.source, limit=MAX_CELLS)
        rows, row_numbers = self._align_rows(self.rows[header_index + 1 :], header, problems)
        used_columns = [
            index for index, heading in enumerate(header) if heading or any(row[index] for row in rows)
        ]
        used_columns = self._drop_stray_columns(used_columns, header, rows)
        if len(used_columns) < len(header):
            rows = [[row[index] for index in used_columns] for row in rows]
            row_numbers = [number for number, row in zip(row_numbers, rows, strict=True) if any(row)]
            rows = list(filter(any, rows))
        raw_header = [header[index] for index in used_columns]
        column_names = [self.matcher.find_column_name(heading) or heading for heading in raw_header]
        sheets = [self.name] * len(rows) if self.name else ()
        hidden_row_numbers = [number for number in row_numbers if number in self.hidden_row_numbers]
        return Table(self.source, column_names, rows, row_numbers, raw_header, sheets, hidden_row_numbers)

    def _align_rows(
        self, numbered_rows: Sequence[NumberedRow], header: list[str], problems: InputProblems
    ) -> tuple[list[list[str]], list[int]]:
        """Return the rows at the width of `header`, and their numbers."""
        width, delimiter = len(header), self.delimiter
        rows, row_numbers = [], []
        for row_number, cells in numbered_rows:
            if width == 1 and len(cells) > 1:  # In a one-column list, the delimiter is part of the text.
                cells = [delimiter.join(cells).rstrip(delimiter) or delimiter]
            elif len(cells) != width:
                if any(cells[width:]):
                    problems.add(
                        LocalizedText("location.row", source=self.source, row=row_number),
                        LocalizedText(
                            "table.row_too_wide",
                            cell_count=len(cells),
                            heading_count=width,
                            delimiter=delimiter,
                        ),
                    )
                    continue
                cells = cells[:width] + [""] * (width - len(cells))
            if cells != header or width == 1:  # Concatenated files and printed pages repeat the header.
                rows.append(cells)
                row_numbers.append(row_number)
        return rows, row_numbers

    def _drop_stray_columns(self, columns: list[int], header: list[str], rows: list[list[str]]) -> list[int]:
        """Return `columns` without those that have no heading and follow a blank column after the table."""
        end = max(index for index, heading in enumerate(header) if heading) + 1
        while end in columns:
            end += 1
        stray_cells = (row[index] for index in columns if index > end for row in rows if row[index])
        if excerpts := [cell[:20] for cell in islice(stray_cells, MAX_QUOTED_CELLS)]:
            self.notes.add(self.location, LocalizedText("table.stray_cells", cells=excerpts))
        return [index for index in columns if index < end]
