"""Selects the items of a rule or target: those that match its `where`, grouped by its `each`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wenda_assembly.arrays import BoolArray, FloatArray, IntArray
from wenda_assembly.messages.request import ExamRequest
from wenda_assembly.messages.rule_descriptions import describe_field
from wenda_assembly.messages.rules import Aggregation, FilterCondition, FilterValue, Range, Target
from wenda_assembly.model.item_pool import ItemPool
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.text import build_suggestion, suggest_name

TYPO_SIMILARITY_CUTOFF = 0.8


@dataclass(frozen=True)
class ItemSelection:
    """Matching items in groups, as the entries of a sparse (groups, items) matrix in coordinate format.

    Without `each` there is one group. With `each: "concepts"`, an item can be in several.
    """

    item_indices: IntArray  # (entries,)
    group_indices: IntArray  # (entries,)
    group_labels: list[str]
    values: FloatArray  # (entries,): what each item contributes to a count, sum or mean.
    weights: FloatArray  # (entries,): each item's weight in a mean.

    @property
    def group_count(self) -> int:
        return len(self.group_labels)

    @property
    def group_sizes(self) -> IntArray:
        return np.bincount(self.group_indices, minlength=self.group_count)

    def group_by_passage(self, pool: ItemPool) -> tuple[ItemSelection, IntArray]:
        """Return a selection with a group for each passage of each group, and their parent groups' indices.

        Items without a passage are dropped.
        """
        passages = pool.get_labels("passage")
        codes, code_count = passages.codes[self.item_indices], len(passages.names)
        mask = codes > 0
        keys, group_indices = np.unique(
            self.group_indices[mask] * code_count + codes[mask], return_inverse=True
        )
        parent_indices, passage_codes = np.divmod(keys, code_count)
        labels = [passages.names[code] for code in passage_codes.tolist()]
        selection = ItemSelection(
            self.item_indices[mask], group_indices, labels, self.values[mask], self.weights[mask]
        )
        return selection, parent_indices


def select_items(pool: ItemPool, aggregation: Aggregation) -> ItemSelection:
    """Evaluate `aggregation` on `pool`. An `InvalidInputError` starts with the rule's name."""
    try:
        if aggregation.kind == "relevance" and not aggregation.where and not aggregation.each:
            item_indices, relevance = pool.get_concept_items(aggregation.of or "")
            group_indices = np.zeros(len(item_indices), np.intp)
            return ItemSelection(item_indices, group_indices, [""], relevance, relevance)
        match_mask = _match_conditions(pool, aggregation.where)
        item_indices, group_indices, labels = _group_items(pool, aggregation.each, match_mask)
        weights = _get_weights(pool, aggregation.weight, item_indices)
        values = _get_values(pool, aggregation, item_indices)
        return ItemSelection(item_indices, group_indices, labels, values, weights)
    except InvalidInputError as error:
        location = aggregation.name or "objective"
        raise InvalidInputError("runtime.problem", location=location, message=error.message) from error


def compute_use_limits(pool: ItemPool, request: ExamRequest, selections: Sequence[ItemSelection]) -> IntArray:
    """Return `max_uses` for each item, shape (items,). It exempts items that rules include on every form."""
    form_count = request.form_count
    use_limits = np.full(pool.size, min(request.max_uses or form_count, form_count))
    form_numbers_by_item: dict[int, set[int]] = {}
    for rule, selection in zip(request.rules, selections, strict=True):
        if rule.kind == "include" and rule.forms:
            for item_index in selection.item_indices.tolist():
                form_numbers_by_item.setdefault(item_index, set()).update(rule.forms)
        elif rule.kind == "include":
            use_limits[selection.item_indices] = form_count
    use_limits[[index for index, numbers in form_numbers_by_item.items() if len(numbers) == form_count]] = (
        form_count
    )
    return use_limits


def _get_weights(pool: ItemPool, field: str | None, item_indices: IntArray) -> FloatArray:
    if not field:
        return np.ones(len(item_indices))
    weights = pool.get_numbers(field)[item_indices]
    if (weights < 0).any():
        raise InvalidInputError("assembly.negative_weight", field=field)
    return weights


def _get_values(pool: ItemPool, aggregation: Aggregation, item_indices: IntArray) -> FloatArray:
    if isinstance(aggregation, Target) and aggregation.at is not None:
        return pool.compute_information(aggregation.at)[item_indices]
    if aggregation.of is None:
        return np.ones(len(item_indices))
    get_values = pool.get_relevance if aggregation.kind == "relevance" else pool.get_numbers
    return get_values(aggregation.of)[item_indices]


def _group_items(
    pool: ItemPool, field: str | None, match_mask: BoolArray
) -> tuple[IntArray, IntArray, list[str]]:
    """Return item indices, group indices and group labels. Items with no value in `field` are dropped."""
    if field is None:
        item_indices = match_mask.nonzero()[0]
        return item_indices, np.zeros(len(item_indices), np.intp), [""]
    if field == "concepts":
        names = list(pool.concept_index)
        groups = [indices[match_mask[indices]] for indices, _ in pool.concept_index.values()]
        item_indices = np.concatenate([np.zeros(0, np.intp), *groups])
        codes = np.repeat(np.arange(len(names)), [len(group) for group in groups])
    else:
        labels = pool.get_labels(field)
        item_indices = np.flatnonzero(match_mask & (labels.codes > 0))
        names, codes = labels.names, labels.codes[item_indices]
    unique_codes, group_indices = np.unique(codes, return_inverse=True)
    return item_indices, group_indices, [names[code] for code in unique_codes.tolist()]


def _match_conditions(pool: ItemPool, conditions: dict[str, FilterCondition]) -> BoolArray:
    match_mask = np.ones(pool.size, bool)
    for field, condition in conditions.items():
        if isinstance(condition, Range):
            numbers = pool.get_raw_numbers(field)
            match_mask &= (numbers >= condition.lower_bound) & (numbers <= condition.upper_bound)
        else:
            match_mask &= _match_values(
                pool, field, condition if isinstance(condition, list) else [condition]
            )
    return match_mask


def _match_values(pool: ItemPool, field: str, values: list[FilterValue]) -> BoolArray:
    """Return a mask of the items that have any of `values` in `field`. "" matches a missing value."""
    if field == "concepts":
        match_mask = np.zeros(pool.size, bool)
        for value in values:
            match_mask[pool.get_concept_items(str(value))[0]] = True
        return match_mask
    if pool.is_numeric_field(field):
        item_numbers = pool.get_raw_numbers(field)
        numbers = [_parse_filter_number(field, value) for value in values if value != ""]
        return np.isin(item_numbers, numbers) | (np.isnan(item_numbers) & ("" in values))
    labels = pool.get_labels(field)
    label_mask = np.zeros(len(labels.names), bool)
    for label in map(str, values):
        if label in labels.codes_by_name:
            label_mask[labels.codes_by_name[label]] = True
        else:
            _validate_unmatched_label(field, label, labels.names)
    return label_mask[labels.codes]


def _parse_filter_number(field: str, value: FilterValue) -> float:
    try:
        return float(value)
    except (ValueError, OverflowError) as error:
        raise InvalidInputError("assembly.filter_not_numeric", field=field, value=value) from error


def _validate_unmatched_label(field: str, label: str, known_labels: list[str]) -> None:
    """Reject an unknown item id or a probable typo, such as "esay".

    Other labels are accepted, because a blueprint may name a type that this bank lacks. A label with
    different digits is not a typo: "unit 12" is not "unit 1".
    """
    if field == "id":
        suggestion = build_suggestion(label, known_labels)
        raise InvalidInputError("assembly.unknown_item", item_id=label, suggestion=suggestion)
    similar_label = suggest_name(label, known_labels, cutoff=TYPO_SIMILARITY_CUTOFF)
    if similar_label and [*filter(str.isdigit, similar_label)] == [*filter(str.isdigit, label)]:
        raise InvalidInputError(
            "assembly.misspelled_value", field=describe_field(field), value=label, suggestion=similar_label
        )
