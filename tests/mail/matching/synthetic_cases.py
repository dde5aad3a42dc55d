"""Synthetic cases, whose questions mix an entry's own words with words common to all entries."""

import random

from wenda_mail.matching.cases import Case, Lexicon, MatcherOptions
from wenda_mail.matching.trainer import MatcherTrainer


def generate_word(seed):
    return "".join(random.Random(seed).choices("bcdfghjklmnpqrstvwxz", k=6))


def generate_question(entry_index, rng):
    """Return a question for an entry. Adjacent entries share a quarter of their words."""
    entry_words = [generate_word(1000 + 6 * entry_index + offset) for offset in rng.sample(range(8), 3)]
    return " ".join(entry_words + [generate_word(rng.randrange(60)) for _ in range(3)])


def generate_cases(entry_count, cases_per_entry, seed=0):
    rng = random.Random(seed)
    return [
        Case(generate_question(entry_index, rng), f"e{entry_index}")
        for entry_index in range(entry_count)
        for _ in range(cases_per_entry)
    ]


def train_matcher(cases, **options):
    return MatcherTrainer(MatcherOptions(**options), Lexicon()).train(cases)
