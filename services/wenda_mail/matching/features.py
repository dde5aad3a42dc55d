"""Sparse IDF-weighted features in three blocks: character n-grams, words and word pairs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from typing import Self
from zlib import crc32

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csr_array

from wenda_mail.matching.sparse import Float32Array, Int32Array, build_csr

type Tokens = tuple[str, ...]
type TermKeys = NDArray[np.int64]  # A key has the term's block in its high 32 bits, and its CRC-32 below.

NGRAM_BLOCK = 0
WORD_BLOCK = 1
PAIR_BLOCK = 2
BLOCK_SHIFT = 32
HASH_MASK = 2**BLOCK_SHIFT - 1
BLOCK_WEIGHTS = (0.65, 0.10, 0.25)  # Each block's fraction of a vector's squared norm.
IDF_EXPONENT = 0.85
STEM_LENGTH = 5
START_HASH = crc32(b"^")
END_HASH = crc32(b"$$")


@lru_cache(maxsize=16)  # A clause is hashed once for the small talk classifier, and again for the entries.
def compute_term_keys(tokens: Tokens) -> TermKeys:
    """Return the sorted keys of the distinct terms of a text."""
    keys: set[int] = set()
    for token in tokens:
        keys.update(compute_token_keys(token))
    keys.update(
        _hash_term(NGRAM_BLOCK, left[-1] + right[0])
        for left, right in pairwise(tokens)
        if is_han(left) and is_han(right)
    )
    # A pair is an unordered skip-bigram with a gap of at most one token. The start and the end of the text
    # count as tokens, so every text has at least one term.
    stem_hashes = [START_HASH, *map(_hash_stem, tokens), END_HASH]
    for distance in (1, 2):
        pairs = zip(stem_hashes, stem_hashes[distance:], strict=False)
        keys.update([PAIR_BLOCK << BLOCK_SHIFT | (left + right) & HASH_MASK for left, right in pairs])
    return np.array(sorted(keys), np.int64)


@lru_cache(maxsize=2**16)
def compute_token_keys(token: str) -> tuple[int, ...]:
    """Return the keys of `token` as a word, and of its character n-grams."""
    text, sizes = (token, (1, 2)) if is_han(token) else (f" {token} ", (3, 4))
    ngrams = {text[start : start + size] for size in sizes for start in range(len(text) - size + 1)}
    return (_hash_term(WORD_BLOCK, token), *(_hash_term(NGRAM_BLOCK, ngram) for ngram in ngrams))


def is_han(token: str) -> bool:
    return token >= "\u3400"


def _hash_term(block: int, term: str) -> int:
    return block << BLOCK_SHIFT | crc32(term.encode())


@lru_cache(maxsize=2**16)
def _hash_stem(token: str) -> int:
    return crc32(token[:STEM_LENGTH].encode())


@dataclass(frozen=True)
class Vocabulary:
    """Maps each known term to a column. Three more columns hold the out-of-vocabulary terms of each block."""

    keys: TermKeys  # Sorted.

    @classmethod
    def from_documents(cls, documents: Sequence[TermKeys]) -> Self:
        keys = np.sort(np.concatenate(documents))
        return cls(keys[np.diff(keys, prepend=-1) > 0])

    @cached_property
    def column_blocks(self) -> NDArray[np.int8]:
        return np.append(self.keys >> BLOCK_SHIFT, [NGRAM_BLOCK, WORD_BLOCK, PAIR_BLOCK]).astype(np.int8)

    def build_term_matrix(self, documents: Sequence[TermKeys]) -> csr_array:
        """Return the binary document-term matrix.

        A row stores an out-of-vocabulary column once for each unknown term, so it may have duplicate indices.
        """
        indices = _find_columns(self.keys, np.concatenate(documents))
        indptr = np.array([0, *accumulate(map(len, documents))], np.int32)
        return build_csr(np.ones(len(indices), np.float32), indices, indptr, len(self.column_blocks))


@dataclass(frozen=True)
class IdfWeighting:
    """Weights each term by its smoothed inverse document frequency, and normalizes each block separately."""

    column_blocks: NDArray[np.int8]
    idf: Float32Array

    @classmethod
    def from_term_matrix(cls, vocabulary: Vocabulary, terms: csr_array) -> Self:
        document_frequencies = np.bincount(terms.indices, minlength=terms.shape[1])
        idf = (1 + np.log((1 + terms.shape[0]) / (1 + document_frequencies))) ** IDF_EXPONENT
        return cls(vocabulary.column_blocks, idf.astype(np.float32))

    def transform_terms(self, terms: csr_array) -> csr_array:
        """Return rows of unit norm. Unknown terms add to the norm, which lowers the scores."""
        data = _compute_weights(terms.indptr, terms.indices, self.column_blocks, self.idf)
        return build_csr(data, terms.indices, terms.indptr, terms.shape[1])


@njit(cache=True, nogil=True)
def _find_columns(known_keys: TermKeys, keys: TermKeys) -> Int32Array:
    columns = np.searchsorted(known_keys, keys).astype(np.int32)
    for index, key in enumerate(keys):
        if columns[index] == len(known_keys) or known_keys[columns[index]] != key:
            columns[index] = len(known_keys) + (key >> BLOCK_SHIFT)
    return columns


@njit(cache=True, nogil=True)
def _compute_weights(
    indptr: Int32Array, indices: Int32Array, column_blocks: NDArray[np.int8], idf: Float32Array
) -> Float32Array:
    data = np.empty(len(indices), np.float32)
    squared_norms = np.empty(len(BLOCK_WEIGHTS))
    for row in range(len(indptr) - 1):
        squared_norms[:] = 0
        for column in indices[indptr[row] : indptr[row + 1]]:
            squared_norms[column_blocks[column]] += idf[column] ** 2
        for offset in range(indptr[row], indptr[row + 1]):
            block = column_blocks[indices[offset]]
            data[offset] = idf[indices[offset]] * np.sqrt(BLOCK_WEIGHTS[block] / squared_norms[block])
    return data
