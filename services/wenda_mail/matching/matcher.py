"""Matching of a whole mail: split it into questions, score each one, and apply the confidence threshold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from wenda_mail.matching.case_base import predict_with_confidence
from wenda_mail.matching.clauses import split_clauses
from wenda_mail.matching.entry_vocabulary import EntryVocabulary
from wenda_mail.matching.index import TOP_MATCH_COUNT, EntryIndex, ScoredQuestion
from wenda_mail.matching.question_splitter import Question, split_questions
from wenda_mail.matching.result import EntryScore, MatchReason, MatchResult, QuestionMatch
from wenda_mail.matching.small_talk import SmallTalkClassifier
from wenda_mail.matching.threshold import Threshold
from wenda_mail.matching.tokenizer import Tokenizer

MAX_CHARACTERS = 8000
MAX_QUESTIONS = 10
TRIM_PENALTY = 0.2  # The confidence that trimming must gain for each unit of content score that it removes.
MIN_MERGE_SCORE = 0.1  # A question that gives an entry this score is about that entry's subject.
MIN_RECOVERY_CONFIDENCE = 0.3  # A trimmed clause with this confidence becomes a question of its own.


@dataclass(frozen=True)
class Matcher:
    tokenizer: Tokenizer
    small_talk_classifier: SmallTalkClassifier
    index: EntryIndex
    threshold: Threshold
    entry_vocabulary: EntryVocabulary

    def match(self, text: str) -> MatchResult:
        """Match `text`, which is a mail's subject followed by its reply text.

        The result has entries only if every question in the mail reaches the threshold.
        """
        clauses = split_clauses(text[:MAX_CHARACTERS], self.tokenizer)
        if not clauses:
            return MatchResult((), MatchReason.NO_QUESTION)
        questions = split_questions(clauses, self.small_talk_classifier)
        scored_questions = self._score_and_merge_questions(questions[:MAX_QUESTIONS])
        recovered_questions = self._recover_trimmed_clauses(questions[:MAX_QUESTIONS], scored_questions)
        parts = tuple(map(self.index.explain_question, [*scored_questions, *recovered_questions]))
        confident_ids = [part.matches[0].faq_id for part in parts if part.confidence >= self.threshold.value]
        if len(text) > MAX_CHARACTERS or len(questions) > MAX_QUESTIONS:
            reason = MatchReason.TOO_LONG
        elif len(confident_ids) < len(parts):
            reason = MatchReason.PARTIAL_MATCH if confident_ids else MatchReason.LOW_CONFIDENCE
        else:
            reason = MatchReason.MATCHED
        entry_ids = tuple(dict.fromkeys(confident_ids)) if reason is MatchReason.MATCHED else ()
        # For an escalated mail, the agent sees the most confident entry first.
        ranked_parts = parts if entry_ids else sorted(parts, key=lambda part: -part.confidence)
        top_matches = _interleave_matches(ranked_parts)
        return MatchResult(entry_ids, reason, top_matches, round(self.threshold.value, 4), parts)

    def _score_and_merge_questions(self, questions: Sequence[Question]) -> list[ScoredQuestion]:
        """Score `questions`, merging each follow-up into the question before it."""
        current = questions[0]
        scored_questions = [self._score_best_variant(current)]
        for question in questions[1:]:
            separate = self._score_best_variant(question)
            merged = None if question.is_explicitly_separate else self._score_best_variant(current + question)
            if merged and self._can_merge(scored_questions[-1], separate, merged, question.is_interrogative):
                current, scored_questions[-1] = current + question, merged
            else:
                current = question
                scored_questions.append(separate)
        return scored_questions

    def _recover_trimmed_clauses(
        self, questions: Sequence[Question], scored_questions: Sequence[ScoredQuestion]
    ) -> Iterator[ScoredQuestion]:
        """Yield the trimmed clauses that match an entry which none of `scored_questions` matches."""
        matched_indices = {question.top_entry_index for question in scored_questions}
        for clause in (clause for question in questions for clause in question.clauses):
            if any(clause.text in question.text for question in scored_questions):
                continue
            scored_clause = self.index.score_question(clause.text, clause.tokens)
            is_new_entry = scored_clause.top_entry_index not in matched_indices
            if is_new_entry and scored_clause.confidence >= MIN_RECOVERY_CONFIDENCE:
                yield scored_clause

    def _score_best_variant(self, question: Question) -> ScoredQuestion:
        """Score the trimming of `question` that has the highest penalized confidence."""
        variants, removed_contents = zip(*question.iter_trimmed_variants(), strict=True)
        if len(variants) > 1:
            features = self.index.build_term_features([variant.tokens for variant in variants])
            _, confidences = predict_with_confidence(self.index.model.compute_scores(features))
            question = variants[(confidences - TRIM_PENALTY * np.array(removed_contents)).argmax()]
        return self.index.score_question(question.text, question.tokens)

    def _can_merge(
        self,
        first: ScoredQuestion,
        second: ScoredQuestion,
        merged: ScoredQuestion,
        is_second_interrogative: bool,
    ) -> bool:
        entry_index = merged.top_entry_index
        if any(
            question.top_entry_index != entry_index and question.confidence >= self.threshold.value
            for question in (first, second)
        ):
            return False
        if is_second_interrogative and self.entry_vocabulary.has_shared_keyword(first.tokens, second.tokens):
            return True
        return all(
            question.scores[entry_index] >= MIN_MERGE_SCORE
            or self.entry_vocabulary.has_all_tokens(self.index.entry_ids[entry_index], question.tokens)
            for question in (first, second)
        )


def _interleave_matches(parts: Sequence[QuestionMatch]) -> tuple[EntryScore, ...]:
    """Return the top distinct entries: every question's first match, then every second match, and so on."""
    matches_by_id: dict[str, EntryScore] = {}
    for same_rank_matches in zip_longest(*(part.matches for part in parts)):
        for match in same_rank_matches:
            matches_by_id.setdefault(match.faq_id, match)
    return tuple(matches_by_id.values())[:TOP_MATCH_COUNT]
