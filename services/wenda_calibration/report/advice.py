"""Derives what a teacher should do after a sitting: check keys, reteach concepts and help candidates."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wenda_calibration.analysis_result import ItemFindings
from wenda_calibration.report.report_data import ReportData
from wenda_runtime.i18n import LocalizedText

PASS_FRACTION = 0.6
HARD_QUESTION_FRACTION = 0.4
MIN_GROUP_SIZE = 5  # A smaller group's mastery says more about its members than about the teaching.
MAX_EXAMPLES = 3  # The questions named for a concept, and the concepts named for a candidate.


@dataclass(frozen=True)
class Advice:
    subject: LocalizedText | str
    texts: list[LocalizedText | str]
    item_id: str | None = None  # Set if the subject is a question.


@dataclass(frozen=True)
class AdviceSection:
    title: LocalizedText
    summary: LocalizedText  # The criterion, or that nothing meets it.
    entries: list[Advice]


def build_advice(report: ReportData) -> list[AdviceSection]:
    """Return the sections in the order in which a teacher should act on them."""
    reteaching = (
        _build_concept_section(report) if report.mastery.concepts else _build_question_section(report)
    )
    sections = [_build_key_section(report), reteaching, _build_candidate_section(report)]
    if report.absentees:
        entries = [Advice(candidate.label, []) for candidate in report.absentees]
        summary = LocalizedText("report.absentees_summary", count=len(entries))
        sections.append(AdviceSection(LocalizedText("report.absentees"), summary, entries))
    return sections


def _build_key_section(report: ReportData) -> AdviceSection:
    suspects = sorted(
        (item for item in report.findings if item.key_flags), key=lambda item: not item.is_mis_keyed
    )
    entries = [
        Advice(report.labels.get_label(item.id), list(_iter_key_evidence(item)), item.id) for item in suspects
    ]
    summary = LocalizedText("report.keys_summary") if entries else LocalizedText("report.keys_none")
    return AdviceSection(LocalizedText("report.keys"), summary, entries)


def _iter_key_evidence(item: ItemFindings) -> Iterator[LocalizedText | str]:
    """Yield the strongest flag, and the option that the top quartile preferred unless that flag names it."""
    flag = item.key_flags[0]
    yield flag.message or flag.text
    keys = [option.option for option in item.options if option.is_key]
    favorite = max(item.options, key=lambda option: option.by_quarter[-1], default=None)
    if not item.is_mis_keyed and keys and favorite and favorite.option and not favorite.is_key:
        yield LocalizedText(
            "report.top_quartile_choice", option=favorite.option, fraction=favorite.by_quarter[-1], keys=keys
        )


def _list_hardest_questions(report: ReportData, max_fraction: float) -> list[ItemFindings]:
    """Return the items with a trusted key and a mean below `max_fraction`, the hardest first."""
    items = [
        item
        for item in report.findings
        if item.mean_fraction is not None and item.mean_fraction < max_fraction and not item.key_flags
    ]
    return sorted(items, key=lambda item: item.mean_fraction or 0)


def _is_failing(fraction: float) -> bool:
    """Return whether `fraction` is below the pass mark even as it is displayed. NaN is not."""
    return fraction < PASS_FRACTION - 0.005


def _build_concept_section(report: ReportData) -> AdviceSection:
    mastery, hardest_questions, entries = report.mastery, _list_hardest_questions(report, PASS_FRACTION), []
    fractions = mastery.group_fractions[:, 1:]
    group_indices = [
        index for index, size in enumerate(mastery.group_sizes) if index and size >= MIN_GROUP_SIZE
    ]
    for column in np.argsort(fractions[0], kind="stable").tolist():
        concept, concept_fractions = mastery.concepts[column], fractions[:, column].tolist()
        weak_groups = [
            LocalizedText(
                "report.name_and_fraction", name=mastery.group_names[index], fraction=concept_fractions[index]
            )
            for index in group_indices
            if _is_failing(concept_fractions[index])
        ]
        if not (weak_groups or _is_failing(concept_fractions[0])):
            continue
        texts: list[LocalizedText | str] = [
            LocalizedText("report.concept_fraction", fraction=concept_fractions[0])
        ]
        if weak_groups and len(mastery.group_names) > 2:
            texts.append(LocalizedText("report.weak_groups", groups=weak_groups))
        if example_ids := [
            item.id for item in hardest_questions if report.get_concepts(item.id).get(concept)
        ]:
            questions = report.labels.list_labels(example_ids[:MAX_EXAMPLES])
            texts.append(LocalizedText("report.example_questions", questions=questions))
        entries.append(Advice(concept, texts))
    summary = (
        LocalizedText("report.concepts_summary", fraction=PASS_FRACTION)
        if entries
        else LocalizedText("report.concepts_none", fraction=PASS_FRACTION)
    )
    return AdviceSection(LocalizedText("report.concepts"), summary, entries)


def _build_question_section(report: ReportData) -> AdviceSection:
    """Advise on questions, for items that have no concepts."""
    entries = [
        Advice(
            report.labels.get_label(item.id),
            [LocalizedText("report.concept_fraction", fraction=item.mean_fraction)],
            item.id,
        )
        for item in _list_hardest_questions(report, HARD_QUESTION_FRACTION)
    ]
    summary = (
        LocalizedText("report.hard_questions_summary", fraction=HARD_QUESTION_FRACTION)
        if entries
        else LocalizedText("report.hard_questions_none", fraction=HARD_QUESTION_FRACTION)
    )
    return AdviceSection(LocalizedText("report.hard_questions"), summary, entries)


def _build_candidate_section(report: ReportData) -> AdviceSection:
    """List only the failing candidates of the lowest quartile, since nearly all may fail a hard exam."""
    mastery, exam_scores = report.mastery, report.analysis.exam_scores
    overall_fractions = mastery.candidate_fractions[:, 0]
    failing_rows = np.flatnonzero(overall_fractions < PASS_FRACTION - 1e-9)
    title = LocalizedText("report.help")
    if not len(failing_rows):
        return AdviceSection(title, LocalizedText("report.help_none", fraction=PASS_FRACTION), [])
    rows = failing_rows[overall_fractions[failing_rows] <= np.quantile(overall_fractions, 0.25) + 1e-9]
    entries = []
    for row in rows[np.argsort(overall_fractions[rows], kind="stable")].tolist():
        total, max_total = float(report.total_scores[row]), float(exam_scores.max_total_scores[row])
        texts: list[LocalizedText | str] = [
            LocalizedText("report.candidate_total", total=total, max_total=max_total)
        ]
        fractions = mastery.candidate_fractions[row, 1:]
        if weak_concepts := [
            LocalizedText(
                "report.name_and_fraction", name=mastery.concepts[column], fraction=float(fractions[column])
            )
            for column in np.argsort(fractions, kind="stable")[:MAX_EXAMPLES]
            if _is_failing(fractions[column])
        ]:
            texts.append(LocalizedText("report.weak_concepts", concepts=weak_concepts))
        entries.append(Advice(report.candidates[row].label, texts))
    summary = LocalizedText(
        "report.help_summary", count=len(failing_rows), fraction=PASS_FRACTION, listed_count=len(entries)
    )
    return AdviceSection(title, summary, entries)
