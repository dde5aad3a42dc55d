"""Evaluation of a FAQ: its readiness for automatic replies, and a replay of labeled questions."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from wenda_mail.faq.reader import QUESTION_HEADINGS
from wenda_mail.learning.trainer import FaqMatcher, FaqTrainer
from wenda_mail.learning.training_data import FeedbackRecord, TrainingData
from wenda_mail.matching.cases import CaseSource, MatcherOptions
from wenda_mail.matching.result import MatchResult
from wenda_mail.matching.threshold import MIN_CASES_PER_ENTRY, MIN_KNOWN_OUTCOMES
from wenda_runtime.errors import InputProblems
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.tabular import HeadingAliases, read_table

RECENT_MAIL_COUNT = 200
ROWS_PER_RETRAINING = 50
REPLIES_PER_RATING = 10
HEADING_ALIASES: HeadingAliases = {"question": QUESTION_HEADINGS, "expected_id": ()}

type LabeledQuestion = tuple[str, str | None]  # A question and its entry's id, or `None` if out of scope.


@dataclass(frozen=True)
class ReadinessReport:
    """Progress towards automatic replies. The field names are the keys of the JSON output."""

    entries: int
    phrasings: int
    learnt_cases: int
    thin_entries: list[str]  # Entries with too few cases to match more than near-verbatim questions.
    threshold: float | None
    threshold_basis: str | None
    decisions_to_judge: int  # Known outcomes that are still needed to calibrate the threshold.
    automatic_share: float | None  # The fraction of recent mails that reached the threshold.


def compute_readiness(training_data: TrainingData, faq_matcher: FaqMatcher) -> ReadinessReport:
    """Return the report for `faq_matcher`, which was trained on `training_data`."""
    cases, outcomes = training_data.build_cases_and_outcomes()
    question_counts = Counter(
        case.entry for case in cases if case.source not in (CaseSource.ANSWER, CaseSource.NEGATIVE_RATING)
    )
    known_outcome_count = sum(outcome.is_correct is not None for outcome in outcomes)
    confident_flags = [
        record.is_confident for record in training_data.feedback if record.confidence is not None
    ]
    entries, matcher = training_data.entries, faq_matcher.matcher
    return ReadinessReport(
        entries=len(entries),
        phrasings=sum(len(entry.phrasings) for entry in entries),
        learnt_cases=sum(case.mail_id is not None for case in cases),
        thin_entries=[entry.id for entry in entries if question_counts[entry.id] < MIN_CASES_PER_ENTRY],
        threshold=round(matcher.threshold.value, 4) if matcher else None,
        threshold_basis=matcher.threshold.basis if matcher else None,
        decisions_to_judge=max(0, MIN_KNOWN_OUTCOMES - known_outcome_count),
        automatic_share=fmean(confident_flags[-RECENT_MAIL_COUNT:]) if confident_flags else None,
    )


def replay_history(
    training_data: TrainingData, history: Iterable[LabeledQuestion], options: MatcherOptions
) -> Iterator[MatchResult]:
    """Yield the result for each question, then learn the feedback that the running service would receive.

    Each question has a different sender. Agents label escalated mail and replies that were rated wrong.
    """
    trainer = FaqTrainer(options)
    feedback = list(training_data.feedback)
    reply_count = 0
    for row_index, (question, expected_id) in enumerate(history):
        if row_index % ROWS_PER_RETRAINING == 0:
            matcher = trainer.train(replace(training_data, feedback=feedback))
        result = matcher.match(question)
        yield result
        mail_id, sender = f"row-{row_index + 1}", f"sender-{row_index + 1}@"
        record = FeedbackRecord.from_match_result(mail_id, sender, question, result)
        reply_count += record.is_confident
        if record.is_confident and reply_count % REPLIES_PER_RATING == 0:
            record = replace(record, was_helpful=expected_id in result.entries)
        if not record.is_confident or record.was_helpful is False:
            record = replace(record, is_labeled=True, label_entry_id=expected_id)
        feedback.append(record)


def read_question_column(path: Path) -> list[str]:
    """Return the `question` column of a table."""
    return read_table(path, HEADING_ALIASES).get_column("question")


def read_labeled_questions(path: Path, training_data: TrainingData) -> list[LabeledQuestion]:
    """Read the `question` and `expected_id` columns of a table, checking that every id is in the FAQ."""
    table = read_table(path, HEADING_ALIASES)
    entry_ids = {entry.id for entry in training_data.entries}
    expected_ids = [entry_id or None for entry_id in table.get_column("expected_id")]
    problems = InputProblems()
    for row_index, entry_id in enumerate(expected_ids):
        if entry_id and entry_id not in entry_ids:
            problems.add(
                table.get_location(row_index), LocalizedText("faq.entry_not_found", entry_id=entry_id)
            )
    problems.raise_if_any()
    return list(zip(table.get_column("question"), expected_ids, strict=True))
