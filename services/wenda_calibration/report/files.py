"""Renders the report in the format that a file's suffix selects."""

from pathlib import Path

from wenda_calibration.report.csv_tables import CsvTable, build_item_table, build_mastery_tables
from wenda_calibration.report.page import render_page
from wenda_calibration.report.report_data import ReportData
from wenda_calibration.report.workbook import render_workbook
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.files import write_file
from wenda_runtime.tabular import serialize_table


def render_report(report: ReportData, suffix: str) -> bytes:
    """Return the report in the format of `suffix`. A CSV file has only the item table."""
    match suffix.lower():
        case ".html" | ".htm":
            return render_page(report).encode()
        case ".xlsx":
            return render_workbook(report)
        case ".csv":
            return _serialize_csv(build_item_table(report))
    raise InvalidInputError("sitting.invalid_report_suffix", suffix=suffix)


def write_report(path: Path, report: ReportData) -> list[Path]:
    """Write the report, and return the paths written. For CSV, the other tables get sibling files."""
    contents_by_path = {path: render_report(report, path.suffix)}
    if path.suffix.lower() == ".csv":
        contents_by_path |= {
            path.with_stem(f"{path.stem}-{name}"): _serialize_csv(table)
            for name, table in build_mastery_tables(report).items()
        }
    for output_path, content in contents_by_path.items():
        write_file(output_path, content)
    return list(contents_by_path)


def _serialize_csv(table: CsvTable) -> bytes:
    return serialize_table(".csv", [str(heading) for heading in table[0]], table[1:])
