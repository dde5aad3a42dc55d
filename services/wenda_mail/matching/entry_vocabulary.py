"""The tokens of each entry's cases. A follow-up such as "and how long does it take?" adds no other tokens."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Self

from wenda_mail.matching.features import Tokens
from wenda_mail.matching.small_talk import load_generic_words

# A token that occurs in at least this fraction and this number of the entries identifies no subject.
MIN_COMMON_ENTRY_FRACTION = 0.1
MIN_COMMON_ENTRY_COUNT = 5


@dataclass(frozen=True)
class EntryVocabulary:
    common_tokens: frozenset[str]
    tokens_by_entry_id: dict[str | None, set[str]]

    @classmethod
    def from_cases(cls, cases: Iterable[tuple[str | None, Tokens]]) -> Self:
        """Build the vocabulary from pairs of an entry id and a case's tokens."""
        tokens_by_entry_id: defaultdict[str | None, set[str]] = defaultdict(set)
        for entry_id, tokens in cases:
            tokens_by_entry_id[entry_id].update(tokens)
        entry_counts = Counter(chain.from_iterable(tokens_by_entry_id.values()))
        min_count = max(MIN_COMMON_ENTRY_COUNT, MIN_COMMON_ENTRY_FRACTION * len(tokens_by_entry_id))
        frequent_tokens = {token for token, count in entry_counts.items() if count >= min_count}
        return cls(load_generic_words() | frequent_tokens, dict(tokens_by_entry_id))

    def has_all_tokens(self, entry_id: str, tokens: Tokens) -> bool:
        """Return whether each of `tokens` is common or occurs in a case of the entry."""
        return all(
            token in self.common_tokens or token in self.tokens_by_entry_id[entry_id] for token in tokens
        )

    def has_shared_keyword(self, tokens: Tokens, other_tokens: Tokens) -> bool:
        """Return whether two texts share an uncommon token of at least two characters."""
        shared_tokens = set(tokens).intersection(other_tokens)
        return any(len(token) > 1 and token not in self.common_tokens for token in shared_tokens)
