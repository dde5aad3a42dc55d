"""Builds the report's CSV tables. They are for programs, so their headings are never translated."""

import numpy as np

from wenda_calibration.report.report_data import Mastery, ReportData
from wenda_runtime.tabular import CellValue

type CsvTable = list[list[CellValue]]  # The first row is the header.

ALL_CANDIDATES_LABEL = "Everyone"
_NUMERIC_ITEM_FIELDS = (
    *("n", "points", "p", "discrimination", "item_rest", "seconds"),
    *("a", "b", "c", "se_a", "se_b", "misfit"),
)


def build_item_table(report: ReportData) -> CsvTable:
    """Return each item's statistics and flags."""
    table: CsvTable = [["id", "model", *_NUMERIC_ITEM_FIELDS, "steps", "flags", "mean_fraction", "question"]]
    for item in report.analysis.result.items:
        values = (getattr(item, name) for name in _NUMERIC_ITEM_FIELDS)
        table.append(
            [
                item.id,
                item.model,
                *(value and round(value, 4) for value in values),
                ";".join(f"{step:.4f}" for step in item.steps or ()),
                " ".join(flag.text for flag in item.flags),
                item.mean_fraction and round(item.mean_fraction, 4),
                report.render_text(report.labels.get_label(item.id)),
            ]
        )
    return table


def build_mastery_tables(report: ReportData) -> dict[str, CsvTable]:
    """Return the tables of candidates and of groups, by the suffix of their file's name."""
    mastery = report.compute_mastery()
    return {"candidates": _build_candidate_table(report, mastery), "groups": _build_group_table(mastery)}


def _build_candidate_table(report: ReportData, mastery: Mastery) -> CsvTable:
    analysis = report.analysis
    exam_scores, estimates = analysis.exam_scores, analysis.irt_estimates
    candidate_count = len(analysis.candidate_ids)
    abilities = estimates.eap_abilities if estimates else np.full((2, candidate_count), np.nan)
    values = np.column_stack(
        [
            report.total_scores,
            exam_scores.max_total_scores,
            *abilities,
            mastery.candidate_fractions[:, 1:],
        ]
    )
    groups = analysis.groups or [""] * candidate_count
    rows = zip(analysis.candidate_ids, groups, values.round(3).tolist(), strict=True)
    header: list[CellValue] = [
        "candidate",
        "group",
        "total",
        "out_of",
        "ability",
        "se_ability",
        *mastery.concepts,
    ]
    return [header, *([candidate_id, group, *row_values] for candidate_id, group, row_values in rows)]


def _build_group_table(mastery: Mastery) -> CsvTable:
    rows = zip(
        mastery.group_names, mastery.group_sizes, mastery.group_fractions.round(3).tolist(), strict=True
    )
    table: CsvTable = [["group", "candidates", "overall", *mastery.concepts]]
    table.extend([name or ALL_CANDIDATES_LABEL, size, *fractions] for name, size, fractions in rows)
    return table
