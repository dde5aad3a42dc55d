"""Reads and writes table files, both delimited text and spreadsheets, in the variants that users produce."""

from wenda_runtime.tabular.grid import FormattedCell, get_displayed_text
from wenda_runtime.tabular.reader import (
    HeadingAliases,
    Sheet,
    normalize_heading,
    parse_sheets,
    parse_table,
    parse_tables,
    read_table,
)
from wenda_runtime.tabular.table import Table
from wenda_runtime.tabular.writer import (
    TABLE_SUFFIXES,
    CellValue,
    serialize_table,
    serialize_workbook,
    write_table,
)

__all__ = [
    "TABLE_SUFFIXES",
    "CellValue",
    "FormattedCell",
    "HeadingAliases",
    "Sheet",
    "Table",
    "get_displayed_text",
    "normalize_heading",
    "parse_sheets",
    "parse_table",
    "parse_tables",
    "read_table",
    "serialize_table",
    "serialize_workbook",
    "write_table",
]
