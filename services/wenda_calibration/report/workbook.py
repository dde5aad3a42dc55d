"""Renders the report as an Excel workbook, whose first sheet says what to do."""

from collections.abc import Iterator

from wenda_calibration.report import tables
from wenda_calibration.report.advice import build_advice
from wenda_calibration.report.report_data import ReportData
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.tabular import CellValue, serialize_workbook

_PERCENT_STYLES = ("percent", "mastery")


def render_workbook(report: ReportData) -> bytes:
    report_tables = [
        tables.build_question_table(report),
        tables.build_group_table(report),
        tables.build_candidate_table(report),
    ]
    if report.analysis.irt_estimates:
        report_tables += [tables.build_parameter_table(report), tables.build_ability_table(report)]
    sheets = {report.render_text(LocalizedText("report.advice")): _iter_advice_rows(report)}
    sheets |= {report.render_text(table.title): _iter_table_rows(report, table) for table in report_tables}
    return serialize_workbook(sheets)


def _iter_advice_rows(report: ReportData) -> Iterator[list[CellValue]]:
    def render_row(*texts: LocalizedText | str) -> list[CellValue]:
        return list(map(report.render_text, texts))

    yield render_row(
        LocalizedText("report.advice"), LocalizedText("report.subject"), LocalizedText("report.remarks")
    )
    if report.hold_message:
        yield render_row(LocalizedText("report.remarks"), "", report.hold_message)
    for section in build_advice(report):
        yield render_row(section.title, "", section.summary)
        for entry in section.entries:
            yield render_row("", entry.subject, LocalizedText("report.sentences", sentences=entry.texts))
        yield []
    for note in (*report.notes, LocalizedText("report.statistics_explanation")):
        yield render_row(LocalizedText("report.remarks"), "", note)


def _iter_table_rows(report: ReportData, table: tables.Table) -> Iterator[list[CellValue]]:
    def convert_cell(cell: tables.Cell, style: tables.ColumnStyle) -> CellValue:
        if isinstance(cell, LocalizedText):
            return report.render_text(cell)
        if cell is None or isinstance(cell, str):
            return cell
        return round(100 * cell, 1) if style in _PERCENT_STYLES else round(cell, 2)

    yield [
        report.render_text(
            LocalizedText("report.in_percent", heading=column.heading)
            if column.style in _PERCENT_STYLES
            else column.heading
        )
        for column in table.columns
    ]
    for row in range(table.row_count):
        yield [convert_cell(column.cells[row], column.style) for column in table.columns]
