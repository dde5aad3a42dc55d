"""Derivation of cases and outcomes from feedback, for the running service and for replays alike."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from wenda_mail.faq.entries import FaqEntry
from wenda_mail.matching.cases import Case, CaseSource, Lexicon, PredictionOutcome
from wenda_mail.matching.result import MatchResult

MAX_RATINGS_PER_SENDER = 3
MAX_RECENT_OUTCOMES = 1000


@dataclass(frozen=True, slots=True)
class FeedbackRecord:
    """A mail's question, the matcher's prediction for it, and the agent's label or the customer's rating."""

    mail_id: str
    customer: str
    question: str
    predicted_entry_id: str | None = None  # Set only if the mail had exactly one question.
    confidence: float | None = None
    is_confident: bool = False
    is_labeled: bool = False  # An agent answered, with `label_entry_id` or (if that is `None`) in free text.
    label_entry_id: str | None = None
    was_helpful: bool | None = None

    @classmethod
    def from_match_result(cls, mail_id: str, customer: str, question: str, result: MatchResult) -> Self:
        record = cls(mail_id, customer, question, is_confident=bool(result.entries))
        if len(result.parts) != 1 or not result.matches:
            return record
        return replace(
            record, predicted_entry_id=result.matches[0].faq_id, confidence=result.parts[0].confidence
        )

    @property
    def is_correct(self) -> bool | None:
        """Whether the prediction was correct, or `None` if there is neither a label nor a rating."""
        return self.predicted_entry_id == self.label_entry_id if self.is_labeled else self.was_helpful

    def to_case(self) -> Case | None:
        """Return the case to retain, if any. An agent's label takes precedence over a customer's rating."""
        if self.is_labeled:
            return Case(self.question, self.label_entry_id, CaseSource.AGENT, self.mail_id)
        if self.was_helpful is None or self.predicted_entry_id is None:
            return None
        source = CaseSource.POSITIVE_RATING if self.was_helpful else CaseSource.NEGATIVE_RATING
        return Case(self.question, self.predicted_entry_id, source, self.mail_id)


@dataclass(frozen=True)
class TrainingData:
    """Everything that a matcher is trained on."""

    entries: Sequence[FaqEntry]
    lexicon: Lexicon
    feedback: Sequence[FeedbackRecord] = ()  # Oldest first.

    @property
    def character_count(self) -> int:
        """The total length of all cases."""
        cases, _ = self.build_cases_and_outcomes()
        return sum(len(case.text) for case in cases)

    def build_cases_and_outcomes(self) -> tuple[list[Case], list[PredictionOutcome]]:
        """Return the entries' own cases followed by the learned ones, and the recent outcomes."""
        learned_cases, outcomes = derive_training_signals(self.feedback, {entry.id for entry in self.entries})
        return [*(case for entry in self.entries for case in entry.list_cases()), *learned_cases], outcomes


def derive_training_signals(
    feedback: Sequence[FeedbackRecord], entry_ids: Container[str]
) -> tuple[list[Case], list[PredictionOutcome]]:
    """Return the cases to retain, and the recent outcomes that calibrate the threshold, both oldest first."""
    records = list(_limit_ratings_per_sender(feedback))[::-1]
    cases = [case for record in records if (case := record.to_case())]
    outcomes = [
        PredictionOutcome(record.confidence, record.is_correct)
        for record in records
        if record.confidence is not None
    ]
    valid_cases = [case for case in cases if case.entry is None or case.entry in entry_ids]
    return valid_cases, outcomes[-MAX_RECENT_OUTCOMES:]


def _limit_ratings_per_sender(feedback: Sequence[FeedbackRecord]) -> Iterator[FeedbackRecord]:
    """Yield `feedback` newest first, with only each sender's latest ratings, each for a different entry.

    The limit prevents one sender from poisoning the training data.
    """
    entry_ids_by_sender: defaultdict[str, set[str | None]] = defaultdict(set)
    for record in reversed(feedback):
        if record.was_helpful is not None and not record.is_labeled:
            rated_ids = entry_ids_by_sender[_canonicalize_address(record.customer)]
            if record.predicted_entry_id in rated_ids or len(rated_ids) == MAX_RATINGS_PER_SENDER:
                continue
            rated_ids.add(record.predicted_entry_id)
        yield record


def _canonicalize_address(address: str) -> str:
    """Strip the subaddress and the dots from the local part, since they give one mailbox many addresses."""
    local_part, _, domain = address.rpartition("@")
    return f"{local_part.partition('+')[0].replace('.', '')}@{domain}"
