"""Parses delimited text into numbered rows."""

import csv
import io
import re
from collections.abc import Iterator

from wenda_runtime.errors import InvalidInputError
from wenda_runtime.files import MAX_FILE_BYTES
from wenda_runtime.i18n import LocalizedText

type NumberedRow = tuple[int, list[str]]  # The row number, counted from 1, and the cells.

DELIMITERS = ",;\t|"
FORMULA_PREFIX = re.compile(r"'*\s*[=+\-@＝＋－＠]")
_EXCEL_DELIMITER_HINT = re.compile(r'"?sep=([,;\t|:])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_SPACE_OR_QUOTE = re.compile(r"[^\S\r\n]|['\"]")
_STRING_FORMULA = re.compile(r'="([^"]*)"')  # Exports use it to keep an id's leading zeros in Excel.
_DOS_END_OF_FILE = "\x1a"
_SENTINEL = "\0"

csv.field_size_limit(MAX_FILE_BYTES)


def split_delimiter_hint(text: str) -> tuple[str, str]:
    """Return the candidate delimiters, and `text` without Excel's `sep=;` hint."""
    hint = _EXCEL_DELIMITER_HINT.match(text)
    return (hint[1], text[hint.end() :]) if hint else (DELIMITERS, text)


def parse_rows(text: str, delimiter: str, source: str) -> Iterator[NumberedRow]:
    """Yield the non-blank rows of `text`, with their cells stripped and unescaped."""
    text = text.removesuffix(_DOS_END_OF_FILE)
    # If the sentinel line is not parsed as a row of its own, an unclosed quote has consumed it.
    stream = io.StringIO(f"{text}\n{_SENTINEL}", newline=None)
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True)
    # Stripping takes half of the parsing time, and most files do not need it.
    needs_stripping = _SPACE_OR_QUOTE.search(text.replace(delimiter, ",")) is not None
    needs_unescaping = needs_stripping and ("'" in text or '="' in text)
    for row_number, cells in enumerate(reader, 1):
        if cells and cells[-1].endswith(_SENTINEL):
            if cells != [_SENTINEL]:
                location = LocalizedText("location.row", source=source, row=row_number)
                raise InvalidInputError("table.unclosed_quote", location=location)
            return
        if needs_stripping:
            cells = list(map(str.strip, cells))
        if needs_unescaping:
            cells = [_unescape_cell(cell) if cell.startswith(("'", '="')) else cell for cell in cells]
        if any(cells):
            yield row_number, cells


def _unescape_cell(cell: str) -> str:
    """Remove the `="…"` wrapper or the apostrophe that makes a spreadsheet treat `cell` as text."""
    if match := _STRING_FORMULA.fullmatch(cell):
        return match[1]
    return cell.removeprefix("'") if FORMULA_PREFIX.match(cell) else cell
