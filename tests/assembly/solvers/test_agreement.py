"""On small random requests, the default method agrees with `exhaustive`, and that with a naive oracle."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.assembly.builders import build_count_rule, generate_items, run_assembly
from tests.assembly.oracle import is_exam_feasible, list_feasible_forms
from wenda_assembly.solvers.tabu.search import search_parallel_forms, search_single_form

FILTERS = [{}, {"type": "essay"}, {"concepts": "sets"}, {"p": {"min": 0.5}}, {"id": ["q1", "q2"]}]

RULES = [
    build_count_rule(1, 3),
    build_count_rule(2),
    {"kind": "sum", "of": "seconds", "min": 120, "max": 300},
    {"kind": "mean", "of": "p", "weight": "points", "min": 0.45, "max": 0.65},
    {"kind": "relevance", "of": "logic", "min": 2},
    {"kind": "passages", "min": 1, "max": 2},
    {"kind": "per_passage", "min": 2, "max": 2},
    *({"kind": kind} for kind in ("include", "exclude", "enemies", "together")),
]
OBJECTIVES = [
    {"kind": "discrimination"},
    {"kind": "information", "at": [-1, 1]},
    {"kind": "information", "at": [-1, 0, 1], "combine": "min"},
    {"kind": "sum", "of": "seconds", "target": 250},
    {
        "kind": "balance",
        "targets": [
            {"kind": "count", "target": 3, "importance": 2},
            {"kind": "information", "at": 0, "target": 1},
        ],
    },
]
FORM_OPTIONS = [
    {},
    {},
    {"forms": 2},
    {"forms": 2, "max_overlap": 1},
    {"forms": 3, "max_uses": 2},
    {"forms": 2, "max_uses": 2, "min_uses": 1},
]

rule_lists = st.lists(
    st.builds(
        lambda rule, where, keys: rule | {"where": where} | keys,
        st.sampled_from(RULES),
        st.sampled_from(FILTERS),
        st.sampled_from([{}, {}, {}, {"each": "passage"}, {"each": "type"}, {"forms": [1]}]),
    ),
    max_size=3,
)


@settings(max_examples=60)
@given(st.integers(0, 999), rule_lists)
def test_exhaustive_finds_the_optimal_form(seed, rules):
    items = generate_items(7, seed)
    means = [np.mean([item.discrimination for item in form]) for form in list_feasible_forms(rules, items)]
    response = run_assembly(items, rules=rules, method="exhaustive")
    assert response.status == ("assembled" if means else "infeasible")
    assert not means or response.objective == pytest.approx(max(means))


@settings(max_examples=60)
@given(st.integers(0, 999), rule_lists, st.sampled_from(OBJECTIVES), st.sampled_from(FORM_OPTIONS))
def test_default_method_agrees_with_exhaustive(seed, rules, objective, form_options):
    items, request = generate_items(7, seed), {"rules": rules, "objective": objective, **form_options}
    expected = run_assembly(items, **request, method="exhaustive")
    response = run_assembly(items, **request, time_limit=10)
    assert response.status == expected.status
    # A second signature would mean that a kernel was compiled within a request's time limit.
    assert len(search_single_form.signatures) == len(search_parallel_forms.signatures) == 1
    if expected.status == "assembled":
        assert is_exam_feasible(response, rules, items)
        assert response.objective == pytest.approx(expected.objective, abs=1e-5)
        assert response.optimal


@settings(max_examples=40)
@given(st.integers(0, 999), rule_lists, rule_lists)
def test_conflict_is_an_irreducible_infeasible_subset(seed, first_rules, second_rules):
    items, rules = generate_items(7, seed), [build_count_rule(3), *first_rules, *second_rules]
    response = run_assembly(items, rules=rules)
    if response.status == "infeasible":
        conflict = [rules[int(name.split()[1]) - 1] for name in response.conflict]
        assert not list_feasible_forms(conflict, items)
        for index in range(len(conflict)):
            assert list_feasible_forms(conflict[:index] + conflict[index + 1 :], items)
    else:
        assert is_exam_feasible(response, rules, items)
