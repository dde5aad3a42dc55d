"""Verifies forms against the request itself, independently of the compiled constraints that selected them."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from math import isnan

import numpy as np
from scipy.sparse import csr_array

from wenda_assembly.arrays import BoolArray, FloatArray, IntArray
from wenda_assembly.messages.request import ExamRequest
from wenda_assembly.messages.rules import Rule
from wenda_assembly.model.item_filters import ItemSelection, compute_use_limits
from wenda_assembly.model.item_pool import ItemPool

VERIFICATION_TOLERANCE = 1e-6
FORM_BATCH_SIZE = 250

type RuleValue = float | dict[str, float] | None


class ConstraintViolationError(Exception):
    """A solver returned a form that violates the request. That is a bug, and the form must not be issued."""


class FormIncidence:
    """The incidence of forms and items, for sums over each form's items."""

    def __init__(self, pool: ItemPool, forms: Sequence[IntArray]) -> None:
        self._item_count, self._form_count = pool.size, len(forms)
        self.item_indices = np.concatenate(forms)
        self._form_indices = np.repeat(np.arange(len(forms)), [len(form) for form in forms])

    @cached_property
    def matrix(self) -> csr_array:
        """The 0-1 matrix of shape (forms, items)."""
        entries = (np.ones(len(self.item_indices)), (self._form_indices, self.item_indices))
        return csr_array(entries, shape=(self._form_count, self._item_count))

    def sum_by_form(self, item_values: FloatArray) -> FloatArray:
        """Sum `item_values`, shape (items,), to shape (forms,)."""
        totals = np.bincount(self._form_indices, item_values[self.item_indices], self._form_count)
        return totals.astype(float, copy=False)

    def sum_by_group(self, selection: ItemSelection, entry_values: FloatArray) -> FloatArray:
        """Sum `entry_values`, one for each entry of `selection`, to shape (forms, groups)."""
        if selection.group_count == 1:
            item_values = np.zeros(self._item_count)
            item_values[selection.item_indices] = entry_values
            return self.sum_by_form(item_values)[:, None]
        entries = (entry_values, (selection.item_indices, selection.group_indices))
        group_matrix = csr_array(entries, shape=(self._item_count, selection.group_count))
        return np.asarray((self.matrix @ group_matrix).toarray())


def compute_difficulties(pool: ItemPool, forms: Sequence[IntArray]) -> FloatArray:
    """Return each form's expected score as a fraction of its points, shape (forms,)."""
    incidence, points = FormIncidence(pool, forms), pool.get_numbers("points")
    return incidence.sum_by_form(points * pool.expected_scores) / incidence.sum_by_form(points)


def verify_forms(
    pool: ItemPool, request: ExamRequest, selections: Sequence[ItemSelection], forms: Sequence[IntArray]
) -> list[dict[str, RuleValue]]:
    """Return each form's achieved values by rule name, or raise `ConstraintViolationError`."""
    _verify_exam_constraints(pool, request, selections, forms)
    rule_values: list[dict[str, RuleValue]] = [{} for _ in forms]
    keys = _disambiguate_names([rule.name for rule in request.rules])
    for start in range(0, len(forms), FORM_BATCH_SIZE):
        incidence = FormIncidence(pool, forms[start : start + FORM_BATCH_SIZE])
        for key, rule, selection in zip(keys, request.rules, selections, strict=True):
            values, satisfied_mask = _evaluate_rule(pool, incidence, rule, selection)
            form_results = zip(values.tolist(), satisfied_mask.tolist(), strict=True)
            for form_number, (group_values, group_is_satisfied) in enumerate(form_results, start + 1):
                if rule.forms is None or form_number in rule.forms:
                    if not all(group_is_satisfied):
                        raise ConstraintViolationError(f"form {form_number} violates {rule.name!r}")
                    rule_values[form_number - 1][key] = _to_rule_value(rule, selection, group_values)
    return rule_values


def _evaluate_rule(
    pool: ItemPool, incidence: FormIncidence, rule: Rule, selection: ItemSelection
) -> tuple[FloatArray, BoolArray]:
    """Return the values of `rule`, and the mask of those that satisfy it.

    Both have shape (forms, groups), or (forms, passages) for a `per_passage` rule.
    """

    def is_within_bounds(values: FloatArray) -> BoolArray:
        tolerance = VERIFICATION_TOLERANCE
        return (values >= rule.lower_bound - tolerance) & (values <= rule.upper_bound + tolerance)

    if rule.kind == "mean":
        weights = incidence.sum_by_group(selection, selection.weights)
        weighted_sums = incidence.sum_by_group(selection, selection.weights * selection.values)
        means = weighted_sums / np.where(weights > 0, weights, np.nan)
        return means, is_within_bounds(means) | (weights == 0)
    if rule.kind in ("passages", "per_passage"):
        passages, parent_indices = selection.group_by_passage(pool)
        item_counts = incidence.sum_by_group(passages, passages.values)
        if rule.kind == "per_passage":
            return item_counts, is_within_bounds(item_counts) | (item_counts == 0)
        passage_counts = np.array(
            [np.bincount(parent_indices[row > 0], minlength=selection.group_count) for row in item_counts],
            float,
        )
        return passage_counts, is_within_bounds(passage_counts)
    totals = incidence.sum_by_group(selection, selection.values)
    match rule.kind:
        case "include":
            return totals, totals == selection.group_sizes
        case "together":
            return totals, (totals == selection.group_sizes) | (totals == 0)
        case "exclude":
            return totals, totals <= 0
        case "enemies":
            return totals, totals <= 1
    return totals, is_within_bounds(totals)


def _to_rule_value(rule: Rule, selection: ItemSelection, group_values: list[float]) -> RuleValue:
    """Return the reported value: the largest count for `per_passage`, and the nonzero groups for `each`."""
    if rule.kind == "per_passage":
        return max(group_values, default=0)
    if rule.each:
        labeled_values = zip(selection.group_labels, group_values, strict=True)
        return {label: round(value, 9) for label, value in labeled_values if abs(value) > 0}
    return None if isnan(group_values[0]) else round(group_values[0], 9)  # The mean of no items is NaN.


def _verify_exam_constraints(
    pool: ItemPool, request: ExamRequest, selections: Sequence[ItemSelection], forms: Sequence[IntArray]
) -> None:
    """Verify the constraints that are not rules: form count, exposure, uses, overlap and difficulty."""
    if len(forms) != request.form_count:
        raise ConstraintViolationError(f"expected {request.form_count} forms, found {len(forms)}")
    if any(not 0 < len(form) == len(set(form.tolist())) for form in forms):
        raise ConstraintViolationError("a form is empty or has a duplicate item")
    incidence = FormIncidence(pool, forms)
    use_counts = np.bincount(incidence.item_indices, minlength=pool.size)
    remaining_exposure = (request.max_exposure or np.inf) - pool.get_raw_numbers("exposure")
    usable_mask = ~pool.held_mask & ~pool.avoided_mask & (remaining_exposure > 0)
    if use_counts[~usable_mask].any() or (use_counts > remaining_exposure)[usable_mask].any():
        raise ConstraintViolationError(
            f"an item is held, avoided or over max_exposure={request.max_exposure}"
        )
    use_limits = compute_use_limits(pool, request, selections)
    if (use_counts > use_limits).any() or (use_counts[usable_mask] < request.min_uses).any():
        raise ConstraintViolationError(
            f"an item's use count is outside min_uses={request.min_uses}, max_uses={request.max_uses}"
        )
    if len(forms) > 1 and request.overlap_limit is not None:
        overlap = np.triu((incidence.matrix @ incidence.matrix.T).toarray(), 1).max()
        if overlap > request.overlap_limit:
            raise ConstraintViolationError(
                f"two forms share {overlap:g} items, expected at most {request.overlap_limit}"
            )
    if tolerance := request.difficulty_tolerance:
        difficulty_range = np.ptp(compute_difficulties(pool, forms))
        if difficulty_range > tolerance + VERIFICATION_TOLERANCE:
            raise ConstraintViolationError(
                f"the forms' difficulties differ by {difficulty_range:g}, expected at most {tolerance:g}"
            )


def _disambiguate_names(names: Sequence[str]) -> list[str]:
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} (rule {number})" for number, name in enumerate(names, 1)]
