"""Random banks and requests. The bounds are set around a planted solution, so each instance is feasible."""

import numpy as np

from wenda_assembly.messages.request import ExamRequest
from wenda_assembly.model.item_pool import ItemPool
from wenda_bank.item import Item

ITEM_TYPES = ("single", "multiple", "truefalse", "essay")


def generate_instance(kind, item_count, form_length=40, **request_keys):
    """Return a pool and a request, which are the same for the same arguments."""
    rng = np.random.default_rng([item_count, form_length, *kind.encode()])
    items = generate_items(item_count, rng)
    request = {"rules": generate_rules(kind, items, form_length, rng), **request_keys}
    return ItemPool(items), ExamRequest.model_validate(request)


def generate_items(item_count, rng):
    """Return items whose discrimination rises with their time, so that a greedy selection is not optimal."""
    concept_count = int(np.clip(np.sqrt(item_count) / 2, 4, 40))
    seconds = rng.integers(6, 72, item_count) * 5
    discrimination = np.clip(0.2 + seconds / 1200 + rng.normal(0, 0.13, item_count), 0, 0.95).round(4)
    p, type_indices = rng.uniform(0.15, 0.95, item_count).round(2), rng.integers(4, size=item_count)
    concepts = rng.integers(concept_count, size=(item_count, 3))
    relevance = rng.integers(1, 6, (item_count, 3))
    return [
        Item(
            id=f"q{index}",
            type=ITEM_TYPES[type_indices[index]],
            points=type_indices[index] + 1,
            discrimination=discrimination[index],
            seconds=seconds[index],
            p=p[index],
            concepts={
                f"k{concepts[index, column]}": relevance[index, column] for column in range(1 + index % 3)
            },
        )
        for index in range(item_count)
    ]


def build_range_rule(kind, lower_bound, upper_bound, **keys):
    return {"kind": kind, "min": float(lower_bound), "max": float(upper_bound), **keys}


def generate_rules(kind, items, form_length, rng):
    """Return the rules of `kind`: `drat` (time, concepts), `fnti` (count, concepts), `cells`, `blueprint`."""
    planted_form = [items[index] for index in rng.choice(len(items), form_length, replace=False)]
    seconds = sum(item.seconds for item in planted_form)
    relevance_rules = [
        {
            "kind": "relevance",
            "of": concept,
            "min": int(0.85 * sum(item.concepts.get(concept, 0) for item in planted_form)),
        }
        for concept in sorted({concept for item in planted_form for concept in item.concepts})
    ]
    if kind == "drat":
        return [build_range_rule("sum", 0.98 * seconds, 1.02 * seconds, of="seconds"), *relevance_rules]
    if kind == "fnti":
        return [build_range_rule("count", form_length, form_length), *relevance_rules]
    cell_rules = [
        build_range_rule("count", count, count, where={"type": item_type, "level": level})
        for item_type in ITEM_TYPES
        for level in ("easy", "medium", "hard")
        for count in [sum((item.type, item.effective_level) == (item_type, level) for item in planted_form)]
    ]
    if kind == "cells":
        return cell_rules
    time_rule = build_range_rule("sum", 0.95 * seconds, 1.05 * seconds, of="seconds")
    return [*cell_rules, time_rule, *relevance_rules[::2]]
