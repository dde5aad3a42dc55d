"""Tokenization with jieba and the team's lexicon, after normalizing width, case and script."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache, lru_cache

import jieba

from wenda_mail.matching.cases import Lexicon
from wenda_runtime.text import normalize_text, to_simplified

HAN_RANGES = "\u3400-\u9fff\U00020000-\U0003134f"
DICTIONARY_TOTAL_FREQUENCY = 60_101_967  # The sum over all words in jieba's dictionary.

_CHARACTER_RUN = re.compile(rf"([{HAN_RANGES}]+)|[^\W_{HAN_RANGES}]+|[$€£¥%]")
_IGNORED_CHARACTERS = re.compile("['’\u00ad\u200b-\u200d\ufeff]")
_REGIONAL_VARIANTS = str.maketrans("妳帐", "你账")  # OpenCC does not unify these.


def normalize_for_matching(text: str) -> str:
    """Return `text` case-folded, in NFKC and Simplified Chinese, without apostrophes or invisible marks."""
    return _IGNORED_CHARACTERS.sub("", to_simplified(normalize_text(text))).translate(_REGIONAL_VARIANTS)


class Tokenizer:
    def __init__(self, lexicon: Lexicon) -> None:
        self._replacements = {term: term for term in map(normalize_for_matching, lexicon.terms)}
        self._replacements |= {
            normalize_for_matching(word): normalize_for_matching(group[0])
            for group in lexicon.synonyms
            for word in group
        }
        # A one-character stop word is removed only where it is a whole token: 的 must remain in 目的.
        self._stop_words = set(map(normalize_for_matching, lexicon.stop_words))
        self._replacements |= {phrase: "" for phrase in self._stop_words if len(phrase) > 1}
        self._replacements.pop("", None)
        patterns = map(_build_term_pattern, sorted(self._replacements, key=len, reverse=True))
        self._lexicon_pattern = re.compile(f"({'|'.join(patterns) or '(?!)'})")

    def tokenize(self, text: str) -> tuple[str, ...]:
        return self.tokenize_normalized(normalize_for_matching(text))

    def tokenize_normalized(self, normalized_text: str) -> tuple[str, ...]:
        """Tokenize the output of `normalize_for_matching`."""
        tokens: list[str] = []
        for index, segment in enumerate(self._lexicon_pattern.split(normalized_text)):
            is_lexicon_term = index % 2
            tokens.extend([self._replacements[segment]] if is_lexicon_term else _split_tokens(segment))
        return tuple(token for token in tokens if token and token not in self._stop_words)


def _build_term_pattern(term: str) -> str:
    """Return a regular expression for `term` that does not match inside a longer Latin word."""
    lookbehind = "(?<![a-z0-9])" if term[0].isascii() and term[0].isalnum() else ""
    lookahead = "(?![a-z0-9])" if term[-1].isascii() and term[-1].isalnum() else ""
    return lookbehind + re.escape(term) + lookahead


def _split_tokens(text: str) -> Iterator[str]:
    for match in _CHARACTER_RUN.finditer(text):
        yield from segment_chinese(match[0]) if match[1] else [match[0]]


@lru_cache(maxsize=2**15)
def segment_chinese(han_text: str) -> list[str]:
    """Split a run of Han characters into dictionary words."""
    words: list[str] = _create_jieba_tokenizer().lcut(han_text, HMM=False)
    return words


@cache
def _create_jieba_tokenizer() -> jieba.Tokenizer:
    """Return a tokenizer that searches the dictionary on demand. Building jieba's prefix table takes 1 s."""
    tokenizer = jieba.Tokenizer()
    tokenizer.FREQ = _LazyFrequencyTable()
    tokenizer.total = DICTIONARY_TOTAL_FREQUENCY
    tokenizer.initialized = True
    return tokenizer


@cache
def _load_dictionary_lines() -> list[bytes]:
    """Return the sorted lines of jieba's dictionary. Each has a word, a frequency and a POS tag."""
    with jieba.Tokenizer().get_dict_file() as file:
        return sorted(file.read().splitlines())


@lru_cache(maxsize=2**17)
def _find_frequency(text: str) -> int | None:
    """Return the frequency of a word, 0 for a proper prefix of a word, or `None` for any other `text`."""
    lines, prefix = _load_dictionary_lines(), text.encode()
    index = bisect_left(lines, prefix)
    if index == len(lines) or not lines[index].startswith(prefix):
        return None
    word, frequency, _ = lines[index].split()
    return int(frequency) if word == prefix else 0


class _LazyFrequencyTable:
    """The subset of the `dict` interface that jieba uses on its prefix table."""

    get = __getitem__ = staticmethod(_find_frequency)

    def __contains__(self, text: str) -> bool:
        return _find_frequency(text) is not None
