"""Parses the values of an Office Open XML workbook."""

import io
import re
from collections.abc import Sequence
from string import ascii_uppercase
from zipfile import ZipFile

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from wenda_runtime.errors import InvalidInputError
from wenda_runtime.tabular.grid import MAX_CELLS, Grid, format_value, select_columns
from wenda_runtime.tabular.xlsx_package import XlsxPackage, parse_column_letters

# calamine allocates the bounding box of a sheet's cells. A large, sparse sheet is compacted first.
_MAX_SPARSE_AREA = 1_000_000
_MAX_AREA_PER_CELL = 10
_MULTI_LETTER_COLUMN = re.compile(rb' r="([A-Z]{2,3})\d+"[^>/]*>')
_LARGE_ROW_NUMBER = re.compile(rb'row r="(\d{4,7})"')
_CELL_START_TAG = re.compile(rb'(<(?:\w+:)?c(?: [^<>]*?)? r=")([A-Z]{1,3})(\d{1,7})("[^<>/]*)(/?>)')


def parse_xlsx(content: bytes, archive: ZipFile, source: str, with_formats: bool) -> dict[str, Grid | None]:
    """Return each worksheet by name, or `None` for a hidden one. `archive` is `content`, opened."""
    package = XlsxPackage(archive)
    compacted_parts: dict[str, bytes] = {}
    axes_by_sheet: dict[str, tuple[list[int], list[int]]] = {}
    for name, path in package.sheet_paths.items():
        sheet_xml = archive.read(path)
        area = _estimate_area(sheet_xml)
        if area > _MAX_SPARSE_AREA and area > min(
            MAX_CELLS, _MAX_AREA_PER_CELL * sheet_xml.count(b"v>") // 2
        ):
            compacted_parts[path], rows, columns = _compact_sheet(sheet_xml)
            axes_by_sheet[name] = rows, columns
            if len(rows) * len(columns) > MAX_CELLS:
                raise InvalidInputError("table.sheet_too_large", source=source, limit=MAX_CELLS)
    file = _replace_parts(archive, compacted_parts) if compacted_parts else io.BytesIO(content)
    workbook = CalamineWorkbook.from_filelike(file)
    worksheets: dict[str, Grid | None] = {}
    for metadata in (
        metadata for metadata in workbook.sheets_metadata if metadata.typ == SheetTypeEnum.WorkSheet
    ):
        if metadata.visible != SheetVisibleEnum.Visible:
            worksheets[metadata.name] = None
            continue
        sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=True)
        grid = _build_grid(sheet.to_python(skip_empty_area=False), axes_by_sheet.get(metadata.name))
        if with_formats and metadata.name in package.sheet_paths:
            package.add_formats_and_images(metadata.name, grid)
            grid.hidden_rows = package.find_hidden_rows(metadata.name)
        grid.fill_merged_cells(sheet.merged_cell_ranges or ())
        worksheets[metadata.name] = grid
    return worksheets


def _build_grid(values: Sequence[Sequence[object]], axes: tuple[list[int], list[int]] | None) -> Grid:
    text_rows = (
        [cell.strip() if isinstance(cell, str) else format_value(cell) for cell in row] for row in values
    )
    row_indices = axes[0] if axes else range(len(values))
    rows = {row_index: row for row_index, row in zip(row_indices, text_rows, strict=False) if any(row)}
    return Grid(rows, axes[1]) if axes else Grid(rows)


def _estimate_area(sheet_xml: bytes) -> int:
    """Return an upper bound on the number of cells in the sheet's bounding box."""
    columns = map(parse_column_letters, set(_MULTI_LETTER_COLUMN.findall(sheet_xml)))
    row_numbers = map(int, _LARGE_ROW_NUMBER.findall(sheet_xml))
    return (max(columns, default=25) + 1) * max(row_numbers, default=1000)


def _compact_sheet(sheet_xml: bytes) -> tuple[bytes, list[int], list[int]]:
    """Return the sheet without blank rows and runs of blank columns, and the rows and columns it keeps."""
    cells = [(tag[2], tag[3]) for tag in _CELL_START_TAG.finditer(sheet_xml) if tag[5] == b">"]
    rows = sorted({int(row_number) - 1 for _, row_number in cells})
    columns = select_columns({parse_column_letters(letters) for letters, _ in cells})
    row_numbers = {row: b"%d" % number for number, row in enumerate(rows, 1)}
    column_letters = {column: _format_column(index).encode() for index, column in enumerate(columns)}

    def move_cell(tag: re.Match[bytes]) -> bytes:
        if tag[5] != b">":  # A cell with only a style.
            return b""
        return (
            tag[1]
            + column_letters[parse_column_letters(tag[2])]
            + row_numbers[int(tag[3]) - 1]
            + tag[4]
            + b">"
        )

    return _CELL_START_TAG.sub(move_cell, sheet_xml), rows, columns


def _replace_parts(archive: ZipFile, parts: dict[str, bytes]) -> io.BytesIO:
    file = io.BytesIO()
    with ZipFile(file, "w") as copy:
        for name in dict.fromkeys(archive.namelist()):
            if "/media/" not in name:
                copy.writestr(name, parts.get(name) or archive.read(name))
    file.seek(0)
    return file


def _format_column(index: int) -> str:
    prefix, letter = divmod(index, 26)
    return (_format_column(prefix - 1) if prefix else "") + ascii_uppercase[letter]
