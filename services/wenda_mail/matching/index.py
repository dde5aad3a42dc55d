"""Scoring of one question against the entries, with the tokens and cases that explain the scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from wenda_mail.matching.case_base import ScoringModel, TextFeatures, predict_with_confidence
from wenda_mail.matching.cases import Case, CaseSource
from wenda_mail.matching.embeddings import load_encoder
from wenda_mail.matching.features import (
    IdfWeighting,
    Tokens,
    Vocabulary,
    compute_term_keys,
    compute_token_keys,
)
from wenda_mail.matching.result import EntryScore, NearestCase, QuestionMatch
from wenda_mail.matching.sparse import Float32Array, multiply_to_dense

TOP_MATCH_COUNT = 3
TOP_TOKEN_COUNT = 5
NEAR_VERBATIM_SIMILARITY = 0.9


@dataclass(frozen=True)
class ScoredQuestion:
    text: str
    tokens: Tokens
    terms: csr_array  # Shape (1, terms).
    scores: Float32Array  # Shape (entries,).
    top_entry_index: int
    confidence: float


@dataclass(frozen=True)
class EntryIndex:
    """A fitted model, and an inverted index of the verified cases."""

    entry_ids: list[str]
    vocabulary: Vocabulary
    weighting: IdfWeighting
    model: ScoringModel
    verified_cases: list[Case]  # Phrasings, and questions that agents labeled.
    postings: csr_array  # Shape (terms, verified cases).
    semantic_model: str | None

    def build_term_features(self, texts: Sequence[Tokens]) -> TextFeatures:
        """Return the features of tokenized `texts`, without embeddings."""
        return TextFeatures(
            self.vocabulary.build_term_matrix([compute_term_keys(tokens) for tokens in texts])
        )

    def score_question(self, text: str, tokens: Tokens) -> ScoredQuestion:
        embeddings = load_encoder(self.semantic_model)([text]) if self.semantic_model else None
        terms = self.build_term_features([tokens]).terms
        scores = self.model.compute_scores(TextFeatures(terms, embeddings))
        predictions, confidences = predict_with_confidence(scores)
        return ScoredQuestion(text, tokens, terms, scores[0], int(predictions[0]), float(confidences[0]))

    def explain_question(self, question: ScoredQuestion) -> QuestionMatch:
        """Return the top entries for `question`, with its nearest cases and most influential tokens."""
        ranking = np.argsort(-question.scores, kind="stable")[:TOP_MATCH_COUNT]
        matches = tuple(
            EntryScore(self.entry_ids[index], _round_score(question.scores[index])) for index in ranking
        )
        nearest_cases = self._find_nearest_cases(question.terms)
        confidence = question.confidence
        # A question that repeats a case gets a high confidence even with few cases or similar entries.
        verbatim_entry_ids = {
            case.faq_id for case in nearest_cases if case.similarity >= NEAR_VERBATIM_SIMILARITY
        }
        if verbatim_entry_ids == {matches[0].faq_id}:
            confidence = max(confidence, nearest_cases[0].similarity)
        top_tokens = self._find_top_tokens(question)
        return QuestionMatch(question.text, matches, _round_score(confidence), top_tokens, nearest_cases)

    def _find_nearest_cases(self, terms: csr_array) -> tuple[NearestCase, ...]:
        similarities = multiply_to_dense(self.weighting.transform_terms(terms), self.postings)[0]
        return tuple(
            _build_nearest_case(self.verified_cases[index], similarities[index])
            for index in _find_top_indices(similarities, TOP_MATCH_COUNT)
        )

    def _find_top_tokens(self, question: ScoredQuestion) -> Tokens:
        tokens = list(dict.fromkeys(question.tokens))
        terms = self.vocabulary.build_term_matrix([np.array(compute_token_keys(token)) for token in tokens])
        terms.data = self.weighting.idf[terms.indices]
        contributions = multiply_to_dense(terms, self.model.weights)[:, question.top_entry_index]
        return tuple(tokens[index] for index in _find_top_indices(contributions, TOP_TOKEN_COUNT))


def _build_nearest_case(case: Case, similarity: float) -> NearestCase:
    phrasing = case.text if case.source is CaseSource.PHRASING else None
    return NearestCase(case.entry, _round_score(similarity), phrasing, case.mail_id)


def _find_top_indices(values: Float32Array, count: int) -> NDArray[np.intp]:
    """Return the indices of up to `count` largest positive `values`, in descending order of value."""
    indices = np.argpartition(-values, count)[:count] if len(values) > count else np.arange(len(values))
    indices = indices[values[indices] > 0]
    return indices[np.argsort(-values[indices], kind="stable")]


def _round_score(score: float) -> float:
    """Clip `score` to [0, 1], and round it to four decimals."""
    return round(min(max(float(score), 0.0), 1.0), 4)
