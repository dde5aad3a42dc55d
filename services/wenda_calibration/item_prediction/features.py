"""Feature extraction from items: interpretable columns that need no response data."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from wenda_bank.item import OPTION_LETTERS, Item
from wenda_bank.markup import to_plain_text
from wenda_bank.markup.conversion import TEX_FORMULA
from wenda_calibration.ml.column_types import MAX_MAGNITUDE, is_missing, to_categorical
from wenda_calibration.ml.preprocessing import Column
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.tabular.numbers import parse_number

MAX_CONCEPT_COUNT = 30
MAX_TERM_COUNT = 30
MAX_ATTRIBUTE_COUNT = 50
MIN_DOCUMENT_FREQUENCY = 8  # The number of items in which a concept, term or attribute must occur.
MAX_SCANNED_CHARACTERS = 2000

# A term is a bigram of Chinese characters, or a word in another script.
_TERM_PATTERN = re.compile(r"(?=([\u3400-\u9fff]{2}))|\b([^\W\d\u3400-\u9fff]{3,20})\b")
_NUMBER_PATTERN = re.compile(r"\d+(?:[.,]\d+)?")
_NEGATION_PATTERN = re.compile(
    r"\b(?:not|except|incorrect|false)\b|不正[確确]|[錯错][誤误]|不是|不[屬属]|何者[為为]非"
)


@dataclass(frozen=True)
class ItemFeatures:
    """Feature columns by English name, and the localized names of those that are not item attributes."""

    columns: dict[str, Column] = field(default_factory=dict)
    labels: dict[str, LocalizedText] = field(default_factory=dict)

    def add_column(self, label: LocalizedText, column: Column) -> None:
        name = str(label)
        self.columns[name], self.labels[name] = column, label


def extract_item_features(items: Sequence[Item]) -> ItemFeatures:
    """Return columns with a row for each of `items`.

    The columns are selected without reference to any target, so there is no leakage into cross-validation.
    """
    features, texts = ItemFeatures(), [to_plain_text(item.text, item.markup) for item in items]
    main_concepts = [max(item.concepts, key=item.concepts.__getitem__, default="") for item in items]
    for label, cells in (
        (LocalizedText("prediction.feature_type"), [item.type or item.kind for item in items]),
        (LocalizedText("prediction.feature_level"), [item.level for item in items]),
        (LocalizedText("prediction.feature_main_concept"), main_concepts),
    ):
        features.add_column(label, to_categorical(cells))
    surface_rows = [_compute_surface_features(item, text) for item, text in zip(items, texts, strict=True)]
    for index, (label, _) in enumerate(surface_rows[0]):
        features.add_column(label, np.array([row[index][1] for row in surface_rows], float))
    for concept in _select_frequent_names((item.concepts for item in items), MAX_CONCEPT_COUNT):
        relevances = np.array([item.concepts.get(concept, 0) for item in items], float)
        features.add_column(
            LocalizedText("prediction.feature_concept_relevance", concept=concept), relevances
        )
    term_counts = [_count_terms(text) for text in texts]
    for term in _select_frequent_names(term_counts, MAX_TERM_COUNT):
        frequencies = np.array([counts[term] for counts in term_counts], float)
        features.add_column(LocalizedText("prediction.feature_term_count", term=term), frequencies)
    for name in _select_frequent_names((item.attributes for item in items), MAX_ATTRIBUTE_COUNT):
        features.columns.setdefault(name, _parse_attribute([item.attributes.get(name, "") for item in items]))
    return features


def _compute_surface_features(item: Item, text: str) -> list[tuple[LocalizedText, float | None]]:
    """Return the counts and lengths of the parts of `item`, whose stem is `text` without markup."""
    options = {
        letter: to_plain_text(option, item.markup)
        for letter, option in zip(OPTION_LETTERS, item.options, strict=False)
    }
    key = " ".join(option for letter, option in options.items() if letter in item.answer)
    distractors = [option for letter, option in options.items() if letter not in item.answer]
    length_difference = len(key) - fmean(map(len, distractors)) if key and distractors else 0
    similarities = [_compute_jaccard_similarity(key, distractor) for distractor in distractors]
    return [
        (LocalizedText("prediction.feature_points"), item.points),
        (LocalizedText("prediction.feature_concept_count"), len(item.concepts)),
        (LocalizedText("prediction.feature_text_length"), len(text)),
        (
            LocalizedText("prediction.feature_passage_length"),
            len(to_plain_text(item.passage_text, item.markup)),
        ),
        (LocalizedText("prediction.feature_number_count"), len(_NUMBER_PATTERN.findall(text))),
        (
            LocalizedText("prediction.feature_formula_count"),
            len(TEX_FORMULA.findall(text[:MAX_SCANNED_CHARACTERS])),
        ),
        (LocalizedText("prediction.feature_image_count"), text.count("[picture]")),
        (LocalizedText("prediction.feature_negation_count"), len(_NEGATION_PATTERN.findall(text.lower()))),
        (LocalizedText("prediction.feature_option_count"), len(options) or len(item.pairs)),
        (LocalizedText("prediction.feature_options_length"), sum(map(len, options.values()))),
        (LocalizedText("prediction.feature_key_length_difference"), length_difference),
        (LocalizedText("prediction.feature_key_similarity"), fmean(similarities) if similarities else 0),
    ]


def _compute_jaccard_similarity(first: str, second: str) -> float:
    """Return the Jaccard index of the two texts' sets of characters."""
    return len(set(first) & set(second)) / max(len(set(first) | set(second)), 1)


def _count_terms(text: str) -> Counter[str]:
    matches = _TERM_PATTERN.findall(text[:MAX_SCANNED_CHARACTERS].lower())
    return Counter(bigram or word for bigram, word in matches)


def _select_frequent_names(names_by_item: Iterable[Iterable[str]], max_count: int) -> list[str]:
    frequencies = Counter(name for names in names_by_item for name in names)
    return [
        name for name, frequency in frequencies.most_common(max_count) if frequency >= MIN_DOCUMENT_FREQUENCY
    ]


def _parse_attribute(cells: list[str]) -> Column:
    """Return a numeric column if every present value is a number, otherwise a categorical one."""
    try:
        numbers = {cell: math.nan if is_missing(cell) else parse_number(cell, ".") for cell in set(cells)}
    except ValueError:
        return to_categorical(cells)
    return np.array([numbers[cell] for cell in cells]).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
