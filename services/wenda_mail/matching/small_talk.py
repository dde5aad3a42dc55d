"""Classification of clauses as small talk (greetings, apologies, thanks and names) or content."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Self

import numpy as np

from wenda_mail.matching.cases import Lexicon
from wenda_mail.matching.features import IdfWeighting, Tokens, Vocabulary, compute_term_keys, is_han
from wenda_mail.matching.sparse import Float32Array
from wenda_mail.matching.tokenizer import Tokenizer

EXAMPLE_LANGUAGE_COUNT = 2  # The bundled examples are in Chinese and English, and a FAQ is usually in one.
MAX_GENERIC_WORD_LENGTH = 4
MIN_CLAUSE_COUNT = 200  # Bounds the denominator, so that one occurrence in a small FAQ is not frequent.
FREQUENCY_SMOOTHING = 0.001


@cache
def load_small_talk_examples() -> list[Tokens]:
    return _load_bundled_clauses("small_talk.txt")


@cache
def load_generic_words() -> frozenset[str]:
    """Return the words that identify no subject."""
    clauses = (*load_small_talk_examples(), *_load_bundled_clauses("generic_words.txt"))
    return frozenset(token for tokens in clauses for token in tokens)


def is_generic(tokens: Tokens) -> bool:
    """Return whether `tokens` consist of generic words only.

    For Chinese, any segmentation into generic words suffices, since jieba splits 请来电 into 请来 and 电.
    """
    generic_words = load_generic_words()
    if not all(map(is_han, tokens)):
        return generic_words.issuperset(tokens)
    text = "".join(tokens)
    reachable_offsets = {0}
    for start in range(len(text)):
        if start in reachable_offsets:
            ends = range(start + 1, start + MAX_GENERIC_WORD_LENGTH + 1)
            reachable_offsets.update(end for end in ends if text[start:end] in generic_words)
    return len(text) in reachable_offsets


def _load_bundled_clauses(file_name: str) -> list[Tokens]:
    lines = files(__package__).joinpath(file_name).read_text("utf-8").splitlines()
    tokenizer = Tokenizer(Lexicon())
    return [tokenizer.tokenize(text) for line in lines if line and line[0] != "#" for text in line.split("|")]


@dataclass(frozen=True)
class SmallTalkClassifier:
    """Holds each term's log ratio of document frequency in the bundled small talk to that in real questions.

    Character n-grams generalize the ratios to clauses that occur in neither set.
    """

    vocabulary: Vocabulary
    weighting: IdfWeighting
    log_ratios: Float32Array

    @classmethod
    def from_question_clauses(cls, clauses: Sequence[Tokens]) -> Self:
        # A FAQ may have entries for "hello" and "thanks", but such clauses remain small talk.
        content_clauses = [tokens for tokens in clauses if not load_generic_words().issuperset(tokens)]
        content_count = len(content_clauses)
        examples = load_small_talk_examples()
        documents = [compute_term_keys(tokens) for tokens in (*content_clauses, *examples)]
        vocabulary = Vocabulary.from_documents(documents)
        terms = vocabulary.build_term_matrix(documents)
        content_frequencies = terms[:content_count].sum(axis=0) / max(content_count, MIN_CLAUSE_COUNT)
        example_frequencies = terms[content_count:].sum(axis=0) / (len(examples) / EXAMPLE_LANGUAGE_COUNT)
        ratios = (example_frequencies + FREQUENCY_SMOOTHING) / (content_frequencies + FREQUENCY_SMOOTHING)
        weighting = IdfWeighting.from_term_matrix(vocabulary, terms)
        return cls(vocabulary, weighting, np.log(ratios).astype(np.float32))

    def score_clauses(self, clauses: Sequence[Tokens]) -> list[float]:
        """Return each clause's weighted mean log ratio: positive for small talk, and negative for content."""
        terms = self.vocabulary.build_term_matrix([compute_term_keys(tokens) for tokens in clauses])
        vectors = self.weighting.transform_terms(terms)
        contributions = vectors.data**2 * self.log_ratios[vectors.indices]
        scores: list[float] = np.add.reduceat(contributions, vectors.indptr[:-1]).tolist()
        return scores
