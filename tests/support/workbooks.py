"""Reads the workbooks that Wenda writes."""

import io

from python_calamine import CalamineWorkbook


def read_workbook(content):
    """Return the rows of each sheet of an .xlsx file, by the sheet's name."""
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    return {
        name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python()
        for name in workbook.sheet_names
    }
