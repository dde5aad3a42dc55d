"""The inputs of training: cases, past outcomes, the lexicon and the options."""

from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar


class MatchMethod(StrEnum):
    LINEAR = "linear"
    KEYWORD = "keyword"


class CaseSource(StrEnum):
    PHRASING = "phrasing"
    ANSWER = "answer"  # The text of an entry's answer, used as one more positive example.
    AGENT = "agent"
    POSITIVE_RATING = "helped"
    NEGATIVE_RATING = "did-not-help"  # A negative example for its entry, and no example for the others.


@dataclass(frozen=True, slots=True)
class Case:
    """A labeled training example."""

    text: str
    entry: str | None  # The entry's id, or `None` for an out-of-scope question.
    source: CaseSource = CaseSource.PHRASING
    mail_id: str | None = None


@dataclass(frozen=True, slots=True)
class PredictionOutcome:
    """The confidence of a past prediction, and whether its top entry was correct (`None` if unknown)."""

    confidence: float
    is_correct: bool | None


@dataclass(frozen=True)
class Lexicon:
    """The team's own dictionary for the tokenizer."""

    __pydantic_config__: ClassVar = {"extra": "forbid"}

    terms: tuple[str, ...] = ()  # Never split into shorter tokens.
    synonyms: tuple[tuple[str, ...], ...] = ()  # Every word of a group is replaced by the group's first word.
    stop_words: tuple[str, ...] = ()


@dataclass(frozen=True)
class MatcherOptions:
    precision: float = 0.95  # The target precision of automatic replies.
    method: MatchMethod = MatchMethod.LINEAR
    semantic_model: str | None = None  # A sentence embedding model: its name on the hub, or a directory.
