"""Writes CSV, TSV and Excel files. Text that starts like a formula is written as text."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from unicodedata import east_asian_width

from wenda_runtime.errors import InvalidInputError
from wenda_runtime.files import write_file
from wenda_runtime.tabular.csv_reader import FORMULA_PREFIX

type CellValue = str | float | None
type Rows = Iterable[Sequence[CellValue]]

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
EXCEL_MAX_CELL_CHARACTERS = 32_767
EXCEL_MAX_ROWS = 2**20
EXCEL_MAX_COLUMNS = 2**14
WIDTH_SAMPLE_ROW_COUNT = 50
MAX_COLUMN_WIDTH = 60
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")


def write_table(path: Path, header: Sequence[str], rows: Rows) -> None:
    """Write a table in the format that the suffix of `path` names."""
    write_file(path, serialize_table(path.suffix, header, rows))


def serialize_table(suffix: str, header: Sequence[str], rows: Rows) -> bytes:
    """Return the content of a table file of the format `suffix`. `None` and NaN become blank cells."""
    if suffix.lower() not in TABLE_SUFFIXES:
        raise InvalidInputError("table.unsupported_suffix", suffix=suffix, supported_suffixes=TABLE_SUFFIXES)
    if suffix.lower() == ".xlsx":
        return serialize_workbook({"Sheet1": chain([header], rows)})
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter="\t" if suffix.lower() == ".tsv" else ",")
    writer.writerows(map(_format_csv_cell, row) for row in chain([header], rows))
    return buffer.getvalue().encode("utf-8-sig")  # Without the byte order mark, Excel misreads Chinese.


def serialize_workbook(sheets: Mapping[str, Rows]) -> bytes:
    """Return the content of an .xlsx file. The first row of each sheet is its header."""
    import xlsxwriter

    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as workbook:
        header_format = workbook.add_format({"bold": True, "bottom": 1})
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            sheet.freeze_panes(1, 0)
            column_widths: dict[int, int] = {}
            for row_index, row in enumerate(rows):
                _validate_excel_limits(row_index, row)
                for column, cell in enumerate(row):
                    if _is_blank(cell):
                        continue
                    write_cell = sheet.write_string if isinstance(cell, str) else sheet.write_number
                    write_cell(row_index, column, cell, None if row_index else header_format)
                    if row_index < WIDTH_SAMPLE_ROW_COUNT:
                        column_widths[column] = max(column_widths.get(column, 4), _measure_width(cell))
            for column, width in column_widths.items():
                sheet.set_column(column, column, width + 2)
    return buffer.getvalue()


def _is_blank(cell: CellValue) -> bool:
    return cell is None or cell == "" or cell != cell  # Only NaN differs from itself.


def _format_csv_cell(cell: CellValue) -> str:
    if _is_blank(cell):
        return ""
    if not isinstance(cell, str):
        return repr(float(cell or 0)).removesuffix(".0")
    # The apostrophe prevents formula injection. `csv_reader` removes it again.
    return f"'{cell}" if FORMULA_PREFIX.match(cell) and not _NEGATIVE_NUMBER.fullmatch(cell) else cell


def _validate_excel_limits(row_index: int, row: Sequence[CellValue]) -> None:
    """Raise if `row` exceeds Excel's limits, because XlsxWriter would truncate it silently."""
    max_length = max((len(cell) for cell in row if isinstance(cell, str)), default=0)
    if row_index >= EXCEL_MAX_ROWS or len(row) > EXCEL_MAX_COLUMNS or max_length > EXCEL_MAX_CELL_CHARACTERS:
        raise InvalidInputError("table.exceeds_excel_limits", row=row_index + 1)


def _measure_width(cell: CellValue) -> int:
    """Return the display width of `cell` in characters, of which a wide East Asian one counts as two."""
    text = (cell if isinstance(cell, str) else f"{cell:g}")[:MAX_COLUMN_WIDTH]
    return min(MAX_COLUMN_WIDTH, sum(2 if east_asian_width(character) in "WF" else 1 for character in text))
