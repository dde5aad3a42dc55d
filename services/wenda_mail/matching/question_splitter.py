"""Grouping of a mail's clauses into separate questions, without its small talk and signature."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from operator import add

from wenda_mail.matching.clauses import Clause, split_clauses
from wenda_mail.matching.features import Tokens
from wenda_mail.matching.small_talk import SmallTalkClassifier, is_generic
from wenda_mail.matching.tokenizer import Tokenizer

# Thresholds on a clause's small talk score. Above a discard threshold the clause is dropped. Above a trim
# threshold, at either end of a question, the question is scored both with and without the clause.
STATEMENT_DISCARD_THRESHOLD = 0.35
INTENT_DISCARD_THRESHOLD = 0.6  # For a clause that has an intent cue but is not actionable.
STATEMENT_TRIM_THRESHOLD = -0.6
INTENT_TRIM_THRESHOLD = -0.1
FREE_TRIM_THRESHOLD = 0.1  # Trimming a clause with a higher score has no penalty.
TERSE_MAIL_OFFSET = 0.3  # Subtracted from all scores of a mail that has no small talk at all.
MAX_TRIMMED_CLAUSES = 4  # At each end.


@dataclass(frozen=True)
class Question:
    clauses: tuple[Clause, ...]
    small_talk_scores: tuple[float, ...]  # One for each clause.
    is_explicitly_separate: bool = False  # It starts a list item, or starts with "also".

    @property
    def tokens(self) -> Tokens:
        return tuple(chain.from_iterable(clause.tokens for clause in self.clauses))

    @property
    def text(self) -> str:
        return " ".join(clause.text for clause in self.clauses)

    @property
    def is_interrogative(self) -> bool:
        return any(clause.is_question for clause in self.clauses)

    @property
    def has_content(self) -> bool:
        """Whether any clause is actionable, or is clearly not small talk."""
        return min(self.small_talk_scores) < INTENT_TRIM_THRESHOLD or any(
            clause.is_actionable for clause in self.clauses
        )

    def __add__(self, other: Question) -> Question:
        return Question(
            self.clauses + other.clauses,
            self.small_talk_scores + other.small_talk_scores,
            self.is_explicitly_separate,
        )

    def iter_trimmed_variants(self) -> Iterator[tuple[Question, float]]:
        """Yield the question and each trimming of its ends, with the content score that it removes."""
        clause_count = len(self.clauses)
        trimmable_flags = list(map(_is_trimmable, self.clauses, self.small_talk_scores, strict=True))
        content_scores = [max(FREE_TRIM_THRESHOLD - score, 0) for score in self.small_talk_scores]
        leading_count, trailing_count = (
            min([*flags, False].index(False), MAX_TRIMMED_CLAUSES)
            for flags in (trimmable_flags, trimmable_flags[::-1])
        )
        for start in range(leading_count + 1):
            for end in range(clause_count, max(start, clause_count - trailing_count - 1), -1):
                removed_content = sum(content_scores[:start] + content_scores[end:])
                yield Question(self.clauses[start:end], self.small_talk_scores[start:end]), removed_content


def split_questions(clauses: Sequence[Clause], classifier: SmallTalkClassifier) -> list[Question]:
    """Return at least one question. A mail of only small talk is kept, since an entry may answer it."""
    scores = classifier.score_clauses([clause.tokens for clause in clauses])
    if not any(map(_is_small_talk, clauses, scores, strict=True)):
        scores = [score - TERSE_MAIL_OFFSET for score in scores]
    return list(_group_clauses(clauses, scores)) or [
        Question(tuple(clauses), tuple(score - max(scores) for score in scores))
    ]


def extract_question(text: str, tokenizer: Tokenizer, classifier: SmallTalkClassifier) -> Question:
    """Return all questions in `text` as one, without small talk and signature."""
    clauses = split_clauses(text, tokenizer)
    return reduce(add, split_questions(clauses, classifier)) if clauses else Question((), ())


def _group_clauses(clauses: Sequence[Clause], scores: Sequence[float]) -> Iterator[Question]:
    current: Question | None = None
    seen_clauses: set[Tokens] = set()  # The subject line often repeats the body.
    has_separator = is_after_closing = False
    for clause, score in zip(clauses, scores, strict=True):
        has_separator = has_separator or clause.starts_list_item or clause.shifts_topic
        if _is_small_talk(clause, score):
            is_after_closing = is_after_closing or (current is not None and clause.is_closing)
            continue
        if clause.tokens in seen_clauses or (current and _is_signature(clause, current, is_after_closing)):
            continue
        seen_clauses.add(clause.tokens)
        addition = Question((clause,), (score,), has_separator)
        if current and _is_question_boundary(current, addition):
            yield current
            current = None
        current = current + addition if current else addition
        has_separator = is_after_closing = False
    if current:
        yield current


def _is_small_talk(clause: Clause, score: float) -> bool:
    if not clause.has_intent_cue:
        return score > STATEMENT_DISCARD_THRESHOLD
    if is_generic(clause.tokens):
        return score > INTENT_TRIM_THRESHOLD
    # "Could you please help me with a refund" has a high score, and must still be answered.
    return score > INTENT_DISCARD_THRESHOLD and not clause.is_actionable


def _is_trimmable(clause: Clause, score: float) -> bool:
    threshold = INTENT_TRIM_THRESHOLD if clause.has_intent_cue else STATEMENT_TRIM_THRESHOLD
    return not clause.is_actionable and score > threshold


def _is_signature(clause: Clause, question: Question, is_after_closing: bool) -> bool:
    previous_clause = question.clauses[-1]
    if not clause.is_signature_like or clause.line_index == previous_clause.line_index:
        return False
    starts_last_paragraph = clause.in_last_paragraph and not previous_clause.in_last_paragraph
    return is_after_closing or (question.has_content and starts_last_paragraph)


def _is_question_boundary(current: Question, addition: Question) -> bool:
    """Return whether the single clause in `addition` starts a new question.

    Ambiguous cases are split, because the matcher merges adjacent questions that match the same entry.
    """
    clause = addition.clauses[0]
    if addition.is_explicitly_separate and (current.is_explicitly_separate or current.has_content):
        return True
    if clause.refers_back:
        return False
    actionable_sentences = {
        previous.sentence_number for previous in current.clauses if previous.is_actionable
    }
    if not actionable_sentences:
        return current.has_content and clause.is_actionable and not clause.is_question
    if clause.sentence_number == current.clauses[-1].sentence_number:
        return clause.is_actionable and clause.sentence_number in actionable_sentences
    threshold = 0 if clause.has_intent_cue else STATEMENT_TRIM_THRESHOLD
    return clause.in_actionable_sentence or addition.small_talk_scores[0] < threshold
