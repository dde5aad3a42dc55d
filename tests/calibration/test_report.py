"""The teacher's report, as HTML, as a workbook and as CSV."""

import csv
import re
from dataclasses import replace

import lxml.html
import numpy as np
import pytest

from tests.calibration.simulation import TrueParameters, grade_choices, simulate_choices
from tests.console.harness import CHINESE_SCRIPTS, find_english_words
from tests.support.workbooks import read_workbook
from wenda_bank.formats.results import Candidate, ScoreMatrix
from wenda_bank.item import Item
from wenda_calibration.analysis.pipeline import analyze_scores
from wenda_calibration.report.advice import build_advice
from wenda_calibration.report.files import render_report, write_report
from wenda_calibration.report.report_data import ReportData

SCRIPT_TEXT = "<script>甲</script>"


@pytest.fixture(scope="module")
def matrix():
    matrix = grade_choices(simulate_choices(TrueParameters.from_seed(10).simulate_scores(60)), "A" * 10)
    matrix.candidate_ids[:2] = [SCRIPT_TEXT, "=1+1"]
    return matrix


@pytest.fixture(scope="module")
def analysis(matrix):
    items = {
        "q1": Item(id="q1", text=f"若 a < b {SCRIPT_TEXT}", options=tuple("一二三四"), concepts={"集合": 3}),
        "q2": Item(id="q2", concepts={"集合": 1, SCRIPT_TEXT: 1}),
    }
    return analyze_scores(matrix, items, {})


@pytest.fixture(scope="module")
def page(analysis):
    return lxml.html.fromstring(render_report(ReportData(analysis, SCRIPT_TEXT), ".html").decode())


@pytest.fixture
def candidate_rows(analysis, tmp_path):
    write_report(tmp_path / "report.csv", ReportData(analysis, "", "zh-Hant"))
    return list(csv.DictReader((tmp_path / "report-candidates.csv").read_text("utf-8-sig").splitlines()))


def test_the_page_has_no_scripts_or_external_resources(page):
    assert page.xpath("//script | //link | //*[@src] | //a[not(starts-with(@href, '#'))]") == []


def test_the_page_escapes_item_text(page):
    assert f"若 a < b {SCRIPT_TEXT}" in page.text_content()


def test_the_page_has_two_overview_charts_and_two_for_each_item(page):
    assert len(page.xpath("//svg")) == 2 + 2 * 10


def test_the_csv_report_escapes_formulas(candidate_rows):
    assert candidate_rows[1]["candidate"] == "'=1+1"


def test_concept_mastery_weights_items_by_relevance(candidate_rows, matrix):
    assert [float(row["集合"]) for row in candidate_rows] == list(matrix.scores[:, :2] @ [0.75, 0.25])


def build_report(scores, language="en"):
    """Return the report on `scores`, of shape (candidates, items), whose items are named by their index."""
    scores = np.array(scores, float)
    candidates = [Candidate(str(row), name=f"學生{row}") for row in range(len(scores))]
    item_ids = [str(column) for column in range(scores.shape[1])]
    matrix = ScoreMatrix(
        [candidate.id for candidate in candidates],
        item_ids,
        scores,
        np.zeros(scores.shape, bool),
        dict.fromkeys(item_ids, 1),
        candidates=candidates,
    )
    return ReportData(analyze_scores(matrix, {}, {}), "", language)


# Candidate r is right on r // 4 of six pairs of items, which therefore decide the quartiles.
RANKING_SCORES = np.repeat(np.arange(28)[:, None] // 4 > np.arange(6), 2, axis=1)


def test_the_share_correct_is_beside_p():
    is_correct = np.isin(np.arange(28), [*range(7, 21), *range(24, 28)])
    header, *rows = read_workbook(
        render_report(build_report(np.column_stack([RANKING_SCORES, is_correct])), ".xlsx")
    )["Questions"]
    start = header.index("Students")
    assert header[start : start + 4] == ["Students", "Fully correct", "Share correct (%)", "Difficulty P"]
    assert rows[-1][start : start + 3] == [28, 18, 64.3]
    assert rows[-1][start + 3] < 0.5


def test_advice_names_reversed_and_unanswerable_items_and_the_weakest_candidates():
    report = build_report(np.column_stack([RANKING_SCORES, np.arange(28) < 14, np.zeros(28)]))
    keys, questions, candidates = (
        [entry.subject for entry in section.entries] for section in build_advice(report)
    )
    assert (keys, questions) == (["12", "13"], ["10", "11", "8", "9"])
    assert candidates == [f"{row} 學生{row}" for row in range(8)]


@pytest.mark.parametrize("scores", [[[1]], [[0, 0], [0, 0]], [[1, np.nan], [0, np.nan]], [[np.nan, np.nan]]])
@pytest.mark.parametrize("suffix", [".html", ".xlsx"])
def test_a_degenerate_sitting_has_a_report_without_undefined_values(scores, suffix):
    report = build_report(scores)
    text = (
        str(read_workbook(render_report(report, ".xlsx")))
        if suffix == ".xlsx"
        else render_report(report, suffix).decode()
    )
    assert not re.search(r"\b(nan|inf)\b", text)


@pytest.mark.parametrize("language", CHINESE_SCRIPTS)
def test_a_chinese_report_has_no_english(matrix, language):
    groups = ["甲班", "乙班"] * 30
    analysis = analyze_scores(replace(matrix, candidate_ids=list(map(str, range(60))), groups=groups), {}, {})
    report = ReportData(analysis, "小考", language, absentees=[Candidate("61")])
    page = lxml.html.fromstring(render_report(report, ".html").decode())
    cells = [
        cell
        for name, rows in read_workbook(render_report(report, ".xlsx")).items()
        for row in [[name], *rows]
        for cell in row
        if cell
    ]
    text = " ".join([*page.xpath("//body//text() | //@aria-label"), *map(str, cells)])
    assert find_english_words(text, ["IRT", "Excel"]) == []
