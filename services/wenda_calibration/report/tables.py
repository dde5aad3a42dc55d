"""Builds the tables that the page and the workbook share, in the teacher's terms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from wenda_bank.formats.exams.protocols import format_form_name, parse_form_number
from wenda_bank.markup import to_plain_text
from wenda_calibration.analysis_result import IRT_FLAG_KINDS, Flag
from wenda_calibration.report.report_data import ReportData
from wenda_runtime.i18n import LocalizedText

type Cell = LocalizedText | str | float | None
# On the page, a "question" links to the item's card, and a "stem" shows its formulas.
type ColumnStyle = Literal["question", "stem", "text", "remarks", "number", "decimal", "percent", "mastery"]

MAX_STEM_LENGTH = 120
MODEL_LABELS = {
    "rasch": LocalizedText("report.model_rasch"),
    "2pl": LocalizedText("report.model_2pl"),
    "3pl": LocalizedText("report.model_3pl"),
    "gpcm": LocalizedText("report.model_gpcm"),
    "graded": LocalizedText("report.model_graded"),
    "continuous": LocalizedText("report.model_continuous"),
}


@dataclass(frozen=True)
class Column:
    heading: LocalizedText | str
    style: ColumnStyle
    cells: Sequence[Cell]

    @property
    def is_empty(self) -> bool:
        return all(cell is None or cell == "" for cell in self.cells)


@dataclass(frozen=True)
class Table:
    title: LocalizedText
    columns: list[Column]

    @classmethod
    def from_columns(cls, title: LocalizedText, *columns: Column) -> Table:
        """Build a table without those of `columns` that are empty. At least one is kept."""
        return cls(title, [column for column in columns if not column.is_empty] or [columns[0]])

    def reorder_rows(self, row_indices: Sequence[int]) -> Table:
        columns = [
            replace(column, cells=[column.cells[row] for row in row_indices]) for column in self.columns
        ]
        return Table(self.title, columns)

    @property
    def row_count(self) -> int:
        return len(self.columns[0].cells)


def build_question_table(report: ReportData) -> Table:
    """Return each item's classical statistics, in the order of `report.findings`."""
    findings, exam_scores = report.findings, report.analysis.exam_scores
    full_credit_counts = (exam_scores.scores >= exam_scores.max_points - 1e-9).sum(axis=0).tolist()
    counts_by_id = dict(zip(report.analysis.matrix.item_ids, full_credit_counts, strict=True))
    items = [report.find_item(item.id) for item in findings]
    stems = [
        " ".join(to_plain_text(item.text, item.markup).split())[:MAX_STEM_LENGTH] if item else ""
        for item in items
    ]
    remarks = [[flag for flag in item.flags if flag.kind not in IRT_FLAG_KINDS] for item in findings]
    return Table.from_columns(
        LocalizedText("report.questions"),
        _build_label_column(report),
        Column(LocalizedText("report.stem"), "stem", stems),
        Column(
            LocalizedText("report.key"),
            "text",
            [item.answer if item and item.options else None for item in items],
        ),
        Column(LocalizedText("report.points"), "number", [item.points for item in findings]),
        Column(LocalizedText("report.answered_count"), "number", [item.n for item in findings]),
        Column(LocalizedText("report.correct_count"), "number", [counts_by_id[item.id] for item in findings]),
        Column(LocalizedText("report.share_correct"), "percent", [item.mean_fraction for item in findings]),
        Column(LocalizedText("report.p"), "decimal", [item.p for item in findings]),
        Column(LocalizedText("report.d"), "decimal", [item.discrimination for item in findings]),
        Column(
            LocalizedText("report.seconds"),
            "number",
            [item.seconds and round(item.seconds) for item in findings],
        ),
        Column(LocalizedText("report.remarks"), "remarks", list(map(_join_flags, remarks))),
    )


def build_group_table(report: ReportData) -> Table:
    """Return the fraction of the points, overall and by concept, for all candidates and for each class."""
    mastery = report.mastery
    names = [name or LocalizedText("report.everyone") for name in mastery.group_names]
    headings: list[LocalizedText | str] = [LocalizedText("report.overall"), *mastery.concepts]
    return Table.from_columns(
        LocalizedText("report.groups"),
        Column(LocalizedText("report.group"), "text", names),
        Column(LocalizedText("report.candidate_count"), "number", mastery.group_sizes),
        *(
            Column(heading, "mastery", cells)
            for heading, cells in zip(headings, mastery.group_fractions.T.tolist(), strict=True)
        ),
    )


def build_candidate_table(report: ReportData) -> Table:
    """Return each candidate's total, and their fraction of the points for each concept."""
    mastery, exam_scores = report.mastery, report.analysis.exam_scores
    forms = (
        [_format_form(candidate.form) for candidate in report.candidates]
        if report.labels.has_multiple_forms
        else []
    )
    headings: list[LocalizedText | str] = [LocalizedText("report.overall"), *mastery.concepts]
    table = Table.from_columns(
        LocalizedText("report.candidates"),
        *_build_identity_columns(report),
        Column(LocalizedText("report.form"), "text", forms),
        Column(
            LocalizedText("report.penalty"),
            "number",
            [penalty or None for penalty in report.penalties.tolist()],
        ),
        Column(LocalizedText("report.total"), "number", report.total_scores.tolist()),
        Column(LocalizedText("report.max_total"), "number", exam_scores.max_total_scores.tolist()),
        *(
            Column(heading, "mastery", cells)
            for heading, cells in zip(headings, mastery.candidate_fractions.T.tolist(), strict=True)
        ),
    )
    return table.reorder_rows(_sort_rows_by_group(report))


def build_parameter_table(report: ReportData) -> Table:
    """Return each item's IRT parameters, in the order of `report.findings`."""
    findings = report.findings
    parameter_columns = [
        Column(heading, "decimal", [getattr(item, field) for item in findings])
        for name, label in (
            ("a", LocalizedText("report.a")),
            ("b", LocalizedText("report.b")),
            ("c", LocalizedText("report.c")),
        )
        for field, heading in (
            (name, label),
            (f"se_{name}", LocalizedText("report.standard_error", name=name)),
        )
    ]
    steps = ["; ".join(f"{step:z.2f}" for step in item.steps or ()) for item in findings]
    remarks = [[flag for flag in item.flags if flag.kind in IRT_FLAG_KINDS] for item in findings]
    return Table.from_columns(
        LocalizedText("report.parameters"),
        _build_label_column(report),
        Column(
            LocalizedText("report.model"), "text", [MODEL_LABELS.get(item.model or "") for item in findings]
        ),
        *parameter_columns,
        Column(LocalizedText("report.steps"), "text", steps),
        Column(LocalizedText("report.item_rest"), "decimal", [item.item_rest for item in findings]),
        Column(LocalizedText("report.remarks"), "remarks", list(map(_join_flags, remarks))),
    )


def build_ability_table(report: ReportData) -> Table:
    """Return each candidate's ability estimate, with its standard error."""
    estimates = report.analysis.irt_estimates
    abilities, errors = np.asarray(estimates.eap_abilities).tolist() if estimates else ([], [])
    table = Table.from_columns(
        LocalizedText("report.abilities"),
        *_build_identity_columns(report),
        Column(LocalizedText("report.ability"), "decimal", abilities),
        Column(LocalizedText("report.ability_error"), "decimal", errors),
    )
    return table.reorder_rows(_sort_rows_by_group(report))


def _sort_rows_by_group(report: ReportData) -> list[int]:
    """Return the candidates' row indices class by class, and within a class by seat number."""
    keys = [(candidate.group, len(candidate.number), candidate.number) for candidate in report.candidates]
    return sorted(range(len(keys)), key=keys.__getitem__)


def _build_label_column(report: ReportData) -> Column:
    labels = [report.labels.get_label(item.id) for item in report.findings]
    return Column(LocalizedText("report.question_number"), "question", labels)


def _build_identity_columns(report: ReportData) -> list[Column]:
    candidates = report.candidates
    return [
        Column(LocalizedText("report.group"), "text", [candidate.group for candidate in candidates]),
        Column(
            LocalizedText("report.number"), "text", [candidate.display_number for candidate in candidates]
        ),
        Column(LocalizedText("report.name"), "text", [candidate.name for candidate in candidates]),
    ]


def _format_form(form: str) -> str:
    return format_form_name(number) if (number := parse_form_number(form)) else form


def _join_flags(flags: list[Flag]) -> LocalizedText | None:
    return (
        LocalizedText("report.sentences", sentences=[flag.message or flag.text for flag in flags])
        if flags
        else None
    )
