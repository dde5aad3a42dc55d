"""The result of matching one mail. It is stored as JSON, so it never quotes another customer's text."""

from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar


class MatchReason(StrEnum):
    MATCHED = "matched"
    LOW_CONFIDENCE = "unsure"
    PARTIAL_MATCH = "partly-unsure"
    NO_QUESTION = "no-question"
    TOO_LONG = "too-long"
    EMPTY_FAQ = "empty-faq"
    NOT_APPROVED = "entry-not-approved"


@dataclass(frozen=True)
class EntryScore:
    faq_id: str
    score: float  # In [0, 1].


@dataclass(frozen=True)
class NearestCase:
    """A case similar to the question: either a phrasing, or an earlier mail identified by `mail_id`."""

    faq_id: str | None
    similarity: float  # Cosine similarity, in [0, 1].
    phrasing: str | None = None
    mail_id: str | None = None


@dataclass(frozen=True)
class QuestionMatch:
    """The ranking for one of the questions in a mail."""

    text: str
    matches: tuple[EntryScore, ...]
    confidence: float  # In [0, 1]. An automatic reply requires it to reach the threshold.
    words: tuple[str, ...] = ()  # The tokens that contributed most to the top entry's score.
    nearest: tuple[NearestCase, ...] = ()


@dataclass(frozen=True)
class MatchResult:
    """The entries that answer a mail, or the reason to escalate it."""

    __pydantic_config__: ClassVar = {"extra": "forbid"}  # The nested dataclasses inherit it.

    entries: tuple[str, ...]  # Entry ids in the order of the questions. Empty if the mail must be escalated.
    reason: str
    matches: tuple[EntryScore, ...] = ()  # The top three entries of the whole mail.
    threshold: float | None = None
    parts: tuple[QuestionMatch, ...] = ()
