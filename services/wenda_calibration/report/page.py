"""Renders the report as one HTML page."""

import math
from dataclasses import dataclass
from functools import cache
from html import escape

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from wenda_bank.item import OPTION_LETTERS, Item
from wenda_bank.markup.renderer import render_html
from wenda_bank.markup.sanitizer import replace_images
from wenda_calibration.analysis_result import ItemFindings
from wenda_calibration.report import charts, tables
from wenda_calibration.report.advice import build_advice
from wenda_calibration.report.report_data import ReportData
from wenda_runtime.i18n import Language, LocalizedText

# A larger page is slow in a browser. The CSV and Excel reports have no such limits.
MAX_TABLE_ROWS = 2000
MAX_ITEM_CARDS = 300
MAX_ADVICE_ENTRIES = 40

_TEXTS = {
    "advice": LocalizedText("report.advice"),
    "overview": LocalizedText("report.overview"),
    "statistics_explanation": LocalizedText("report.statistics_explanation"),
    "mastery_explanation": LocalizedText("report.mastery_explanation"),
    "cards": LocalizedText("report.cards"),
    "share_correct": LocalizedText("report.share_correct"),
    "p": LocalizedText("report.p"),
    "d": LocalizedText("report.d"),
    "irt": LocalizedText("report.irt"),
    "irt_explanation": LocalizedText("report.irt_explanation"),
    "truncated": LocalizedText("report.truncated"),
}


@dataclass(frozen=True)
class ItemCard:
    """One item's text and charts."""

    findings: ItemFindings
    anchor: str
    label: LocalizedText | str
    stem: Markup
    options: dict[str, Markup]  # By letter.
    key: str
    option_chart: charts.SvgChart | None
    irt_chart: charts.SvgChart | None


def render_page(report: ReportData) -> str:
    """Return the HTML of the report. If not all items get a card, flagged items have priority."""
    analysis = report.analysis
    result, estimates = analysis.result, analysis.irt_estimates
    card_ids = {item.id for item in sorted(report.findings, key=lambda item: not item.flags)[:MAX_ITEM_CARDS]}
    irt_section = None
    if estimates:
        candidate_counts = (item.n for item in result.items if item.id in analysis.irt_indices)
        irt_section = {
            "statistics": _list_irt_statistics(report),
            "chart": charts.build_information_chart(estimates, candidate_counts),
            "parameter_table": tables.build_parameter_table(report),
            "ability_table": tables.build_ability_table(report),
        }
    return (
        _get_environment(report.language)
        .get_template("report.html")
        .render(
            report=report,
            texts=_TEXTS,
            statistics=_list_statistics(report),
            advice_sections=build_advice(report),
            histogram=charts.build_score_histogram(analysis.exam_scores) if result.candidates else None,
            question_table=tables.build_question_table(report),
            group_table=tables.build_group_table(report),
            candidate_table=tables.build_candidate_table(report),
            cards={
                item.id: _build_item_card(report, item, f"question-{number}")
                for number, item in enumerate(report.findings, 1)
                if item.id in card_ids
            },
            irt=irt_section,
            max_table_rows=MAX_TABLE_ROWS,
            max_advice_entries=MAX_ADVICE_ENTRIES,
        )
    )


@cache
def _get_environment(language: Language) -> Environment:
    def render_localized_text(value: object) -> object:
        return value.render(language, "console") if isinstance(value, LocalizedText) else value

    environment = Environment(
        loader=PackageLoader("wenda_calibration.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=render_localized_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"decimal": _format_decimal, "percent": _format_percent, "number": _format_number}
    return environment


def _list_statistics(report: ReportData) -> list[tuple[LocalizedText, str]]:
    """Return the headline figures. One that cannot be computed is empty."""
    result = report.analysis.result
    return [
        (LocalizedText("report.candidate_count"), _format_number(result.candidates)),
        (LocalizedText("report.absentees"), _format_number(len(report.absentees) or None)),
        (LocalizedText("report.question_count"), _format_number(len(result.items))),
        (LocalizedText("report.mean_score"), _format_percent(report.mastery.group_fractions[0, 0])),
        (LocalizedText("report.alpha"), _format_decimal(result.alpha)),
        (LocalizedText("report.sem"), _format_number(result.sem and round(result.sem, 1))),
    ]


def _list_irt_statistics(report: ReportData) -> list[tuple[LocalizedText, str]]:
    result = report.analysis.result
    return [
        (LocalizedText("report.reliability"), _format_decimal(result.reliability)),
        (
            LocalizedText("report.mean_ability"),
            _format_decimal(result.ability_mean if result.linked else None),
        ),
    ]


def _build_item_card(report: ReportData, findings: ItemFindings, anchor: str) -> ItemCard:
    estimates, irt_index = report.analysis.irt_estimates, report.analysis.irt_indices.get(findings.id)
    item = report.find_item(findings.id) or Item(id=findings.id)
    image_placeholder = escape(report.render_text(LocalizedText("report.image")))

    def render_markup(text: str) -> Markup:
        return Markup(replace_images(render_html(text, item.markup), lambda _: image_placeholder))

    return ItemCard(
        findings,
        anchor,
        report.labels.get_label(findings.id),
        render_markup(item.text),
        dict(zip(OPTION_LETTERS, map(render_markup, item.options), strict=False)),
        item.answer,
        charts.build_option_chart(findings.options) if findings.options else None,
        charts.build_item_chart(estimates, irt_index) if estimates and irt_index is not None else None,
    )


def _format_decimal(value: float | None) -> str:
    return "" if value is None or math.isnan(value) else f"{value:z.2f}".replace("-", "−")


def _format_number(value: float | None) -> str:
    return "" if value is None else f"{value:z,.2f}".rstrip("0").rstrip(".")


def _format_percent(value: float | None) -> str:
    return "" if value is None or math.isnan(value) else f"{value:.0%}"
