"""Parses Excel and OpenDocument workbooks into grids of text."""

import io
import struct
from datetime import datetime

from wenda_runtime.errors import InvalidInputError
from wenda_runtime.files import ZIP_SIGNATURE, open_archive
from wenda_runtime.tabular.grid import Grid, build_cell, format_value

type Worksheets = dict[str, Grid | None]  # By name. `None` stands for a hidden sheet.

_OLE2_SIGNATURE = b"\xd0\xcf\x11\xe0"  # The container of .xls files.
_XLS_IMAGE_SIGNATURES = (b"\x89PNG\r\n", b"\xff\xd8\xff\xe0")


def is_workbook(content: bytes) -> bool:
    return content.startswith((ZIP_SIGNATURE, _OLE2_SIGNATURE))


def parse_workbook(content: bytes, source: str, *, with_formats: bool) -> Worksheets:
    """Return the worksheets. With `with_formats`, a cell may be a `FormattedCell`."""
    if content.startswith(_OLE2_SIGNATURE):
        return _parse_xls(content, source, with_formats)
    from lxml import etree
    from python_calamine import CalamineError

    with open_archive(content, source) as archive:
        try:
            if "content.xml" in archive.namelist():
                from wenda_runtime.tabular.ods_reader import parse_ods

                return parse_ods(archive, source, with_formats)
            from wenda_runtime.tabular.xlsx_reader import parse_xlsx

            return parse_xlsx(content, archive, source, with_formats)
        except (CalamineError, etree.XMLSyntaxError, LookupError, ValueError) as error:
            raise InvalidInputError("table.unreadable_workbook", source=source, detail=str(error)) from error


def _parse_xls(content: bytes, source: str, with_formats: bool) -> Worksheets:
    import xlrd

    from wenda_runtime.tabular.number_formats import BUILTIN_FORMATS, format_number

    def convert_cell(cell: xlrd.sheet.Cell) -> str:
        if cell.ctype not in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
            return (
                format_value(bool(cell.value))
                if cell.ctype == xlrd.XL_CELL_BOOLEAN
                else str(cell.value).strip()
            )
        number = float(cell.value)
        value = format_value(number)
        if cell.ctype == xlrd.XL_CELL_DATE and 0 <= number < 2**21:
            value = _format_time(xlrd.xldate_as_datetime(number, book.datemode), number)
        if not with_formats:
            return value
        format_id = book.xf_list[cell.xf_index].format_key
        format_code = BUILTIN_FORMATS.get(format_id) or book.format_map[format_id].format_str or ""
        return build_cell(value, format_number(number, format_code, bool(book.datemode)))

    worksheets: Worksheets = {}
    try:
        book = xlrd.open_workbook(
            file_contents=content,
            logfile=io.StringIO(),
            formatting_info=True,  # Also loads the merged ranges.
            ragged_rows=True,
            ignore_workbook_corruption=True,  # Excel opens such files, and some libraries write them.
        )
        blank_types = (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK, xlrd.XL_CELL_ERROR)
        has_images = any(signature in content for signature in _XLS_IMAGE_SIGNATURES)
        for sheet in book.sheets():
            grid = Grid.from_cells(
                {
                    (row, column): convert_cell(sheet.cell(row, column))
                    for row in range(sheet.nrows)
                    for column, cell_type in enumerate(sheet.row_types(row))
                    if cell_type not in blank_types
                }
            )
            grid.fill_merged_cells(((top, left), (end - 1, left)) for top, end, left, _ in sheet.merged_cells)
            grid.has_unread_images = has_images
            grid.hidden_rows = {row for row, row_info in sheet.rowinfo_map.items() if row_info.hidden}
            worksheets[sheet.name] = None if sheet.visibility else grid
    # xlrd reports a damaged file with whatever error its parser runs into.
    except (
        xlrd.XLRDError,
        xlrd.compdoc.CompDocError,
        struct.error,
        AssertionError,
        LookupError,
        ValueError,
        TypeError,
        ArithmeticError,
    ) as error:
        raise InvalidInputError("table.unreadable_workbook", source=source, detail=str(error)) from error
    return worksheets


def _format_time(time: datetime, serial: float) -> str:
    """Return `time` in ISO form, without the part that the date serial number `serial` does not have."""
    return str(time.time() if serial < 1 else time.date() if serial.is_integer() else time)
