"""Training of a matcher that applies the entries' restrictions, from stored data or from files."""

from dataclasses import dataclass, replace
from pathlib import Path

from wenda_mail.faq.entries import FaqEntry
from wenda_mail.faq.lexicon_files import read_lexicon
from wenda_mail.faq.reader import read_faq
from wenda_mail.learning.training_data import TrainingData
from wenda_mail.matching.cases import Lexicon, MatcherOptions
from wenda_mail.matching.conflicts import CaseConflict, find_conflicts
from wenda_mail.matching.embeddings import load_encoder
from wenda_mail.matching.matcher import Matcher
from wenda_mail.matching.result import MatchReason, MatchResult
from wenda_mail.matching.trainer import MatcherTrainer
from wenda_runtime.clock import get_current_time


@dataclass(frozen=True)
class FaqMatcher:
    """A matcher that answers only with approved entries. The others are still suggested to agents."""

    matcher: Matcher | None = None  # `None` while the FAQ is empty.
    restricted_entries: tuple[FaqEntry, ...] = ()

    def match(self, question: str) -> MatchResult:
        if not self.matcher:
            return MatchResult((), MatchReason.EMPTY_FAQ)
        result = self.matcher.match(question)
        if any(
            entry.id in result.entries and not entry.is_approved(get_current_time())
            for entry in self.restricted_entries
        ):
            return replace(result, entries=(), reason=MatchReason.NOT_APPROVED)
        return result


class FaqTrainer:
    """Trains successive matchers. Reuse one instance, because it caches most of its work between calls."""

    def __init__(self, options: MatcherOptions) -> None:
        self._trainer = MatcherTrainer(options, Lexicon())

    def train(self, training_data: TrainingData) -> FaqMatcher:
        validate_embedding_model(self._trainer.options)  # Even for an empty FAQ, so a typo fails at startup.
        if not training_data.entries:
            return FaqMatcher()
        if training_data.lexicon != self._trainer.lexicon:
            self._trainer = MatcherTrainer(self._trainer.options, training_data.lexicon)
        matcher = self._trainer.train(*training_data.build_cases_and_outcomes())
        restricted_entries = (
            entry for entry in training_data.entries if entry.agents_only or entry.expires_at
        )
        return FaqMatcher(matcher, tuple(restricted_entries))


def validate_embedding_model(options: MatcherOptions) -> None:
    """Raise `EmbeddingModelError` if `options` names a sentence embedding model that cannot be loaded."""
    if options.semantic_model:
        load_encoder(options.semantic_model)


def find_training_conflicts(training_data: TrainingData) -> list[CaseConflict]:
    """Return the duplicate cases, mislabeled cases and overlapping entries in `training_data`."""
    cases, _ = training_data.build_cases_and_outcomes()
    if not cases:
        return []
    return list(find_conflicts(MatcherTrainer(MatcherOptions(), training_data.lexicon), cases))


def read_training_data(faq_path: Path, lexicon_path: Path | None = None) -> TrainingData:
    """Read a FAQ file, and optionally a lexicon file."""
    return TrainingData(read_faq(faq_path).entries, read_lexicon(lexicon_path) if lexicon_path else Lexicon())


def train_matcher_from_file(
    faq_path: Path, options: MatcherOptions | None = None, lexicon_path: Path | None = None
) -> FaqMatcher:
    """Return a matcher for a FAQ file, without using a database."""
    return FaqTrainer(options or MatcherOptions()).train(read_training_data(faq_path, lexicon_path))
