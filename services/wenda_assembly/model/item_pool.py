"""An item bank in memory, as one array for each field."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from wenda_assembly.arrays import BoolArray, FloatArray, IntArray
from wenda_bank.item import Item
from wenda_bank.predictions import Predictions, apply_predictions
from wenda_bank.response_functions import (
    compute_3pl_information,
    compute_3pl_probability,
    compute_gpcm_information,
    compute_gpcm_probabilities,
    compute_graded_information,
    compute_graded_probabilities,
)
from wenda_runtime.errors import InvalidInputError, InvalidValueError
from wenda_runtime.text import build_suggestion

NUMERIC_FIELDS = ("discrimination", "p", "seconds", "points", "a", "b", "c", "exposure")
TEXT_FIELDS = ("id", "type", "passage", "model", "answer", "text")
FIELD_DEFAULTS = {"discrimination": 0.3, "p": 0.5, "seconds": 60.0, "minutes": 1.0, "points": 1.0, "a": 1.0}
MAX_CACHED_ABILITIES = 64
MAX_MAGNITUDE = 1e12


class CategoricalField:
    """A dictionary-encoded text field: item i has the label `names[codes[i]]`. Code 0 is the empty label."""

    def __init__(self, labels: Iterable[str]) -> None:
        self.codes_by_name: dict[str, int] = {"": 0}
        self.codes: IntArray = np.array(
            [self.codes_by_name.setdefault(label, len(self.codes_by_name)) for label in labels]
        )
        self.names = list(self.codes_by_name)

    @cached_property
    def numbers(self) -> FloatArray:
        """The labels as numbers, NaN for an empty one; shape (items,). Raises `InvalidValueError`."""
        return np.array([np.nan, *map(_parse_label, self.names[1:])])[self.codes]


class _PolytomousBatch(NamedTuple):
    """Items with the same response model (GPCM or graded response) and the same number of steps."""

    is_gpcm: bool
    item_indices: IntArray  # (items,)
    steps: FloatArray  # (items, steps)


class ItemPool:
    """The items that assembly selects from. Every array has shape (items,), in the order of `items`."""

    def __init__(
        self,
        items: Sequence[Item],
        version: int | None = None,
        predictions: Mapping[str, Predictions] | None = None,
    ) -> None:
        if not items:
            raise InvalidInputError("assembly.empty_bank")
        self.items = items
        self.version = version
        self.size = len(items)
        self.item_ids = [item.id for item in items]
        self.predicted_item_ids = frozenset(predictions or ())
        if predictions:  # Only the arrays get predicted values. Papers are printed from `self.items`.
            items = [apply_predictions(item, predictions.get(item.id, {})) for item in items]
        self.held_mask: BoolArray = np.array([item.held for item in items], bool)
        self.avoided_mask: BoolArray = np.zeros(self.size, bool)
        self.polytomous_mask: BoolArray = np.array([bool(item.steps) for item in items], bool)
        self.concept_index = _build_concept_index(items)
        self._numeric_fields = {
            field: np.array([getattr(item, field) for item in items], float) for field in NUMERIC_FIELDS
        }
        self._numeric_fields["minutes"] = self._numeric_fields["seconds"] / 60
        self._text_fields = {
            name: CategoricalField(item.attributes.get(name, "") for item in items)
            for name in dict.fromkeys(name for item in items for name in item.attributes)
        }
        for field in TEXT_FIELDS:
            self._text_fields[field] = CategoricalField(getattr(item, field) or "" for item in items)
        self._text_fields["level"] = CategoricalField(item.effective_level for item in items)
        self._polytomous_batches = _batch_polytomous_items(items)
        self._information_cache: dict[float, FloatArray] = {}
        self.expected_scores = self._compute_expected_scores()

    def apply_history(self, exposure_counts: Mapping[str, int], avoided_item_ids: Iterable[str]) -> Self:
        """Return a shallow copy with `exposure_counts` added to the exposure, and `avoided_mask` set."""
        pool, codes_by_id = copy(self), self._text_fields["id"].codes_by_name
        exposure = self._numeric_fields["exposure"].copy()
        exposed_ids = [item_id for item_id in exposure_counts if item_id in codes_by_id]
        exposed_indices = [codes_by_id[item_id] - 1 for item_id in exposed_ids]
        exposure[exposed_indices] += [exposure_counts[item_id] for item_id in exposed_ids]
        pool._numeric_fields = self._numeric_fields | {"exposure": exposure}
        avoided_indices = [codes_by_id[item_id] - 1 for item_id in avoided_item_ids if item_id in codes_by_id]
        pool.avoided_mask = np.zeros(self.size, bool)
        pool.avoided_mask[avoided_indices] = True
        return pool

    def release_items(self, *, held: bool, avoided: bool) -> Self:
        """Return a shallow copy in which the `held` items, the `avoided` items or both may be selected."""
        pool = copy(self)
        pool.held_mask, pool.avoided_mask = self.held_mask & (not held), self.avoided_mask & (not avoided)
        return pool

    @property
    def has_uniform_discrimination(self) -> bool:
        """Whether all items have the same discrimination, as in a bank with no statistics yet."""
        return bool(np.ptp(self.get_numbers("discrimination")) == 0)

    def get_item(self, item_id: str) -> Item:
        return self.items[self._text_fields["id"].codes_by_name[item_id] - 1]

    def is_numeric_field(self, field: str) -> bool:
        """Return whether `field` is a built-in numeric field. Attributes are text, even if all are digits."""
        return field in self._numeric_fields

    def get_raw_numbers(self, field: str) -> FloatArray:
        """Return the values of `field` as numbers, with NaN where an item has none."""
        if field in self._numeric_fields:
            return self._numeric_fields[field]
        try:
            return self.get_labels(field).numbers
        except InvalidValueError as error:
            raise InvalidInputError("assembly.field_not_numeric", field=field, cause=error.message) from error

    def get_numbers(self, field: str) -> FloatArray:
        """Return the values of `field` as numbers, with the field's default where an item has none."""
        values = self.get_raw_numbers(field)
        return np.where(np.isnan(values), FIELD_DEFAULTS.get(field, 0.0), values)

    def get_labels(self, field: str) -> CategoricalField:
        """Return the values of `field` as text."""
        if field in self._numeric_fields:
            values = self._numeric_fields[field].tolist()
            return CategoricalField("" if np.isnan(value) else f"{value:.12g}" for value in values)
        if field == "concepts":
            raise InvalidInputError("assembly.concepts_not_scalar")
        if field not in self._text_fields:
            suggestion = build_suggestion(field, [*self._numeric_fields, *self._text_fields, "concepts"])
            raise InvalidInputError("assembly.unknown_field", field=field, suggestion=suggestion)
        return self._text_fields[field]

    def get_concept_items(self, concept: str) -> tuple[IntArray, FloatArray]:
        """Return the indices of the items that have `concept`, and their relevance to it."""
        if concept not in self.concept_index:
            suggestion = build_suggestion(concept, self.concept_index)
            raise InvalidInputError("assembly.unknown_concept", concept=concept, suggestion=suggestion)
        return self.concept_index[concept]

    def get_relevance(self, concept: str) -> FloatArray:
        """Return every item's relevance to `concept`, which is 0 for an item without it."""
        item_indices, values = self.get_concept_items(concept)
        relevance = np.zeros(self.size)
        relevance[item_indices] = values
        return relevance

    def compute_information(self, ability: float) -> FloatArray:
        """Return every item's Fisher information at `ability`. A missing `b` is ln((1 - p) / p)."""
        if ability not in self._information_cache:
            if len(self._information_cache) >= MAX_CACHED_ABILITIES:
                self._information_cache.clear()
            theta, a, b = np.array(ability), self.get_numbers("a"), self.get_raw_numbers("b")
            p = self.get_numbers("p").clip(0.01, 0.99)
            b = np.where(np.isnan(b), np.log((1 - p) / p), b)
            information = compute_3pl_information(theta, a, b, self.get_numbers("c"))
            for is_gpcm, item_indices, steps in self._polytomous_batches:
                compute_batch = compute_gpcm_information if is_gpcm else compute_graded_information
                information[item_indices] = compute_batch(theta, a[item_indices], steps)
            self._information_cache[ability] = information
        return self._information_cache[ability]

    def _compute_expected_scores(self) -> FloatArray:
        """Return each item's `p`, or else the fraction of its points that IRT predicts at ability 0."""
        theta, a = np.array(0.0), self.get_numbers("a")
        irt_scores = compute_3pl_probability(theta, a, self.get_raw_numbers("b"), self.get_numbers("c"))
        for is_gpcm, item_indices, steps in self._polytomous_batches:
            compute_batch = compute_gpcm_probabilities if is_gpcm else compute_graded_probabilities
            probabilities = compute_batch(theta, a[item_indices], steps)
            irt_scores[item_indices] = probabilities @ np.linspace(0, 1, probabilities.shape[1])
        irt_mask = np.isnan(self.get_raw_numbers("p")) & ~np.isnan(irt_scores)
        return np.where(irt_mask, irt_scores, self.get_numbers("p"))


def _parse_label(label: str) -> float:
    try:
        number = float(label)
    except ValueError:
        number = np.nan
    if not abs(number) <= MAX_MAGNITUDE:
        raise InvalidValueError("assembly.label_not_numeric", value=label, max_magnitude=MAX_MAGNITUDE)
    return number


def _build_concept_index(items: Sequence[Item]) -> dict[str, tuple[IntArray, FloatArray]]:
    """Return an inverted index from each concept to its items' indices and relevance."""
    postings: dict[str, dict[int, float]] = defaultdict(dict)
    for index, item in enumerate(items):
        for concept, relevance in item.concepts.items():
            postings[concept][index] = relevance
    return {
        concept: (np.array(list(relevance_by_index)), np.array(list(relevance_by_index.values()), float))
        for concept, relevance_by_index in postings.items()
    }


def _batch_polytomous_items(items: Sequence[Item]) -> list[_PolytomousBatch]:
    indices_by_model = defaultdict(list)
    for index, item in enumerate(items):
        if item.steps:
            indices_by_model[item.model == "gpcm", len(item.steps)].append(index)
    return [
        _PolytomousBatch(is_gpcm, np.array(indices), np.array([items[index].steps for index in indices]))
        for (is_gpcm, _), indices in indices_by_model.items()
    ]
