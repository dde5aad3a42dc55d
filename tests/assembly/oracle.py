"""A naive reference implementation of the rules, on items and JSON."""

from collections import Counter
from itertools import combinations
from math import inf

import numpy as np


def get_field_values(item, field):
    return set(item.concepts) if field == "concepts" else {getattr(item, field)} - {""}


def is_condition_met(item, field, condition):
    if isinstance(condition, dict):
        return condition.get("min", -inf) <= getattr(item, field) <= condition.get("max", inf)
    return bool(
        get_field_values(item, field) & set(condition if isinstance(condition, list) else [condition])
    )


def filter_items(items, where):
    return [item for item in items if all(is_condition_met(item, *condition) for condition in where.items())]


def is_rule_satisfied(rule, where, form, bank_items):
    selected_items, matching_count = filter_items(form, where), len(filter_items(bank_items, where))
    passage_sizes = Counter(item.passage for item in selected_items if item.passage)
    item_values = [getattr(item, rule.get("of", ""), 0) for item in selected_items]
    weights = [item.points if "weight" in rule else 1 for item in selected_items]
    allowed_counts = {
        "include": [matching_count],
        "exclude": [0],
        "enemies": [0, 1],
        "together": [0, matching_count],
    }
    if rule["kind"] in allowed_counts:
        return len(selected_items) in allowed_counts[rule["kind"]]
    values = {
        "count": [len(selected_items)],
        "sum": [sum(item_values)],
        "mean": [np.average(item_values, weights=weights)] if selected_items else [],
        "relevance": [sum(item.concepts.get(rule.get("of"), 0) for item in selected_items)],
        "passages": [len(passage_sizes)],
        "per_passage": passage_sizes.values(),
    }[rule["kind"]]
    return all(rule.get("min", -inf) - 1e-6 <= value <= rule.get("max", inf) + 1e-6 for value in values)


def expand_filters(rule, bank_items):
    """Return the rule's `where`, once for each value of its `each`."""
    where, field = rule.get("where", {}), rule.get("each")
    if not field:
        return [where]
    labels = {label for item in filter_items(bank_items, where) for label in get_field_values(item, field)}
    return [where | {field: label} for label in labels]


def is_form_feasible(form, form_number, rules, bank_items):
    return all(
        is_rule_satisfied(rule, where, form, bank_items)
        for rule in rules
        if form_number in rule.get("forms", [form_number])
        for where in expand_filters(rule, bank_items)
    )


def is_exam_feasible(response, rules, bank_items):
    items_by_id = {item.id: item for item in bank_items}
    return all(
        is_form_feasible([items_by_id[item_id] for item_id in form.items], form.form, rules, bank_items)
        for form in response.forms
    )


def list_feasible_forms(rules, bank_items):
    forms = (form for size in range(1, len(bank_items) + 1) for form in combinations(bank_items, size))
    return [form for form in forms if is_form_feasible(form, 1, rules, bank_items)]
