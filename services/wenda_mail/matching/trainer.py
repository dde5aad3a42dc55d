"""Training of a matcher from cases, with caches that make retraining cheap when few cases change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
from scipy.sparse import csr_array

from wenda_mail.matching.case_base import OUT_OF_SCOPE, CaseBase, FitFunction, TextFeatures
from wenda_mail.matching.cases import (
    Case,
    CaseSource,
    Lexicon,
    MatcherOptions,
    MatchMethod,
    PredictionOutcome,
)
from wenda_mail.matching.clauses import split_clauses
from wenda_mail.matching.embeddings import load_encoder
from wenda_mail.matching.entry_vocabulary import EntryVocabulary
from wenda_mail.matching.features import IdfWeighting, TermKeys, Tokens, Vocabulary, compute_term_keys
from wenda_mail.matching.index import EntryIndex
from wenda_mail.matching.keyword_model import fit_keyword_model
from wenda_mail.matching.linear_model import fit_linear_model
from wenda_mail.matching.matcher import MAX_CHARACTERS, Matcher
from wenda_mail.matching.question_splitter import extract_question
from wenda_mail.matching.small_talk import SmallTalkClassifier
from wenda_mail.matching.sparse import Float32Array
from wenda_mail.matching.threshold import Threshold, calibrate_threshold, cross_validate_threshold
from wenda_mail.matching.tokenizer import Tokenizer

TEAM_INVERSE_COST = 0.33
RATING_INVERSE_COST = 1.0  # A customer's rating affects the model less than the team's label.
INVERSE_COSTS = {
    CaseSource.PHRASING: TEAM_INVERSE_COST,
    CaseSource.ANSWER: TEAM_INVERSE_COST,
    CaseSource.AGENT: TEAM_INVERSE_COST,
    CaseSource.POSITIVE_RATING: RATING_INVERSE_COST,
    CaseSource.NEGATIVE_RATING: RATING_INVERSE_COST,
}
FIT_FUNCTIONS: dict[MatchMethod, FitFunction] = {
    MatchMethod.LINEAR: fit_linear_model,
    MatchMethod.KEYWORD: fit_keyword_model,
}
VERIFIED_SOURCES = (CaseSource.PHRASING, CaseSource.AGENT)
MAX_SMALL_TALK_SAMPLE_SIZE = 3000
CACHE_INVALIDATION_FRACTION = 0.15  # The cache is rebuilt when this fraction of the cases has changed.


@dataclass(frozen=True, slots=True)
class TokenizedCase:
    text: str
    tokens: Tokens
    term_keys: TermKeys


@dataclass
class _TrainingCache:
    """Results that are expensive to compute, and that a few more cases hardly change."""

    cases: frozenset[Case]
    small_talk_classifier: SmallTalkClassifier
    threshold: Threshold | None = None
    tokenized_cases: dict[Case, TokenizedCase] = field(default_factory=dict)


class MatcherTrainer:
    def __init__(self, options: MatcherOptions, lexicon: Lexicon) -> None:
        self.options = options
        self.lexicon = lexicon
        self._tokenizer = Tokenizer(lexicon)
        self._cache: _TrainingCache | None = None
        self._embeddings_by_text: dict[str, Float32Array] = {}

    def train(self, cases: Sequence[Case], outcomes: Sequence[PredictionOutcome] = ()) -> Matcher:
        """Return a matcher fitted to `cases`, at least one of which must have an entry.

        The threshold is calibrated on `outcomes` if enough are known, and is otherwise cross-validated.
        """
        tokenized_cases, entry_ids, case_base = self.prepare_cases(cases)
        cache = self._refresh_cache(cases)
        fit_model = FIT_FUNCTIONS[self.options.method]
        verified_mask = np.array([case.source in VERIFIED_SOURCES for case in tokenized_cases])
        threshold = calibrate_threshold(outcomes, self.options.precision) or cache.threshold
        if not threshold:
            threshold = cross_validate_threshold(case_base, verified_mask, fit_model, self.options.precision)
            cache.threshold = threshold
        entry_vocabulary = EntryVocabulary.from_cases(
            (case.entry, tokenized.tokens) for case, tokenized in tokenized_cases.items()
        )
        weighting = IdfWeighting.from_term_matrix(case_base.vocabulary, case_base.features.terms)
        index = EntryIndex(
            entry_ids,
            case_base.vocabulary,
            weighting,
            fit_model(case_base),
            verified_cases=list(compress(tokenized_cases, verified_mask)),
            postings=csr_array(weighting.transform_terms(case_base.features.terms[verified_mask]).T),
            semantic_model=self.options.semantic_model,
        )
        return Matcher(self._tokenizer, cache.small_talk_classifier, index, threshold, entry_vocabulary)

    def prepare_cases(self, cases: Sequence[Case]) -> tuple[dict[Case, TokenizedCase], list[str], CaseBase]:
        """Return the distinct `cases` tokenized, the entry id for each label, and the cases as arrays."""
        cache = self._refresh_cache(cases)
        cache.tokenized_cases = {
            case: cache.tokenized_cases.get(case) or self._tokenize_case(case, cache) for case in cases
        }
        entry_ids = list(dict.fromkeys(case.entry for case in cases if case.entry is not None))
        return cache.tokenized_cases, entry_ids, self._build_case_base(cache.tokenized_cases, entry_ids)

    def _refresh_cache(self, cases: Sequence[Case]) -> _TrainingCache:
        old_cache, case_set = self._cache, frozenset(cases)
        if old_cache and len(old_cache.cases ^ case_set) < CACHE_INVALIDATION_FRACTION * len(old_cache.cases):
            return old_cache
        verified_cases = [case for case in cases if case.source in VERIFIED_SOURCES]
        question_clauses = [
            clause.tokens
            for case in verified_cases[:: 1 + len(verified_cases) // MAX_SMALL_TALK_SAMPLE_SIZE]
            for clause in split_clauses(case.text[:MAX_CHARACTERS], self._tokenizer)
            if case.source is CaseSource.PHRASING or clause.is_question
        ]
        self._cache = _TrainingCache(case_set, SmallTalkClassifier.from_question_clauses(question_clauses))
        if old_cache:  # Only the cases from mail depend on the small talk classifier.
            self._cache.tokenized_cases = {
                case: tokenized for case, tokenized in old_cache.tokenized_cases.items() if not case.mail_id
            }
        return self._cache

    def _tokenize_case(self, case: Case, cache: _TrainingCache) -> TokenizedCase:
        """Tokenize `case`. A case from a mail loses its small talk and signature."""
        text = case.text[:MAX_CHARACTERS]
        if case.mail_id:
            question = extract_question(text, self._tokenizer, cache.small_talk_classifier)
            text, tokens = question.text, question.tokens
        else:
            tokens = self._tokenizer.tokenize(text)
        return TokenizedCase(text, tokens, compute_term_keys(tokens))

    def _build_case_base(self, cases: Mapping[Case, TokenizedCase], entry_ids: Sequence[str]) -> CaseBase:
        documents = [tokenized.term_keys for tokenized in cases.values()]
        vocabulary = Vocabulary.from_documents(documents)
        embeddings = self._embed_texts([tokenized.text for tokenized in cases.values()])
        labels_by_id: dict[str | None, int] = {entry_id: label for label, entry_id in enumerate(entry_ids)}
        return CaseBase(
            vocabulary,
            len(entry_ids),
            TextFeatures(vocabulary.build_term_matrix(documents), embeddings),
            labels=np.array([labels_by_id.get(case.entry, OUT_OF_SCOPE) for case in cases], np.int32),
            negative_mask=np.array([case.source is CaseSource.NEGATIVE_RATING for case in cases]),
            inverse_costs=np.array([INVERSE_COSTS[case.source] for case in cases], np.float32),
        )

    def _embed_texts(self, texts: Sequence[str]) -> Float32Array | None:
        """Return the embeddings of `texts`, encoding only those that the previous call did not have."""
        if not self.options.semantic_model:
            return None
        new_texts = list(set(texts) - self._embeddings_by_text.keys())
        new_embeddings = load_encoder(self.options.semantic_model)(new_texts)
        embeddings_by_text = self._embeddings_by_text | dict(zip(new_texts, new_embeddings, strict=True))
        self._embeddings_by_text = {text: embeddings_by_text[text] for text in texts}
        return np.array([embeddings_by_text[text] for text in texts])
