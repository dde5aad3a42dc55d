"""The bounds that a rejection suggests, and the constraints that it blames."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.assembly.builders import build_count_rule, generate_items, run_assembly
from tests.assembly.oracle import list_feasible_forms
from wenda_bank.item import Item

POINTS_BY_TYPE = {"single": 2, "multiple": 4, "short": 3, "numeric": 5, "essay": 10}
CELL_COUNTS = {"single": 15, "multiple": 5, "short": 5, "numeric": 3, "essay": 3}  # Worth 110 points.
ITEMS = [
    Item(id=f"{item_type}{number}", type=item_type, points=points, p=0.3 + number / 100)
    for item_type, points in POINTS_BY_TYPE.items()
    for number in range(40)
]
TABLE = [
    build_count_rule(sum(CELL_COUNTS.values())),
    *({"kind": "count", "where": {"type": name}, "min": count} for name, count in CELL_COUNTS.items()),
]


def build_total_rule(points):
    return {"kind": "sum", "of": "points", "min": points, "max": points, "name": "total"}


def list_bounds(response, rule_name):
    return [(entry.bound, entry.value) for entry in response.relaxations if entry.rule == rule_name]


@pytest.mark.parametrize("form_count", [1, 2])
@pytest.mark.parametrize(("total", "bound"), [(100, "max"), (60, "max"), (120, "min"), (5000, "min")])
def test_bound_is_the_worth_of_the_whole_table(total, bound, form_count):
    response = run_assembly(ITEMS, rules=[*TABLE, build_total_rule(total)], forms=form_count)
    assert list_bounds(response, "total") == [(bound, 110)]
    assert any("110" in advice for advice in response.advice)
    assert not any("max_overlap" in advice for advice in response.advice)


def test_bound_is_not_weakened_by_a_second_conflict():
    difficulty_rule = {"kind": "mean", "of": "p", "min": 0.685}
    response = run_assembly(ITEMS, rules=[*TABLE, build_total_rule(5000), difficulty_rule])
    assert list_bounds(response, "total") == [("min", 110)]


def test_total_between_two_attainable_ones_gets_both():
    items = [Item(id=str(number), points=5) for number in range(60)]
    response = run_assembly(items, rules=[build_total_rule(102)], forms=2)
    assert list_bounds(response, "total") == [("min", 100), ("max", 105)]
    assert not any("max_overlap" in advice for advice in response.advice)


def test_exact_total_is_one_that_every_form_can_have():
    items = [Item(id=str(index), points=points) for index, points in enumerate([2, 3, 5, 7, 7])]
    response = run_assembly(items, rules=[build_count_rule(1), build_total_rule(1)], forms=2)
    assert list_bounds(response, "total") == [("max", 7)]


def test_only_the_constraint_whose_removal_helps_is_named():
    items = [Item(id=str(number), held=number == 0) for number in range(5)]
    response = run_assembly(items, rules=[build_count_rule(3)], forms=2)
    assert [advice.code for advice in response.localized_advice[1:]] == ["assembly.advice_no_overlap"]


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(2, 4), st.sampled_from(["sum", "mean"]))
def test_bound_equals_the_best_of_all_forms(seed, item_count, kind):
    items = generate_items(8, seed)
    other_rules = [build_count_rule(item_count), {"kind": "count", "where": {"type": "essay"}, "min": 2}]
    rule = {"kind": kind, "of": "p", "min": 5 if kind == "sum" else 0.95, "name": "target"}
    divisor = 1 if kind == "sum" else item_count
    expected = max(sum(item.p for item in form) / divisor for form in list_feasible_forms(other_rules, items))
    [(bound, value)] = list_bounds(run_assembly(items, rules=[*other_rules, rule]), "target")
    assert (bound, value) == ("min", pytest.approx(expected, abs=0.001))
    assert run_assembly(items, rules=[*other_rules, rule | {"min": value}]).status == "assembled"


@pytest.mark.parametrize(
    "options",
    [
        {"forms": 3},
        {"forms": 3, "method": "exhaustive"},
        {"forms": 3, "method": "draw"},
        {"delivery": "individual", "candidates": ["s1", "s2", "s3"], "tolerance": 1},
    ],
)
def test_items_included_on_every_form_do_not_count_against_max_uses(options):
    rules = [build_count_rule(3), {"kind": "include", "where": {"id": "q0"}}]
    response = run_assembly(generate_items(7), rules=rules, max_uses=1, **options)
    assert response.count_item_uses() == {"q0": 3} | {f"q{number}": 1 for number in range(1, 7)}


@pytest.mark.parametrize(("form_lists", "status"), [([[1, 2]], "infeasible"), ([[1, 2], [3]], "assembled")])
def test_item_is_exempt_from_max_uses_only_if_the_rules_cover_every_form(form_lists, status):
    rules = [{"kind": "include", "where": {"id": "q0"}, "forms": forms} for forms in form_lists]
    assert (
        run_assembly(generate_items(7), rules=[build_count_rule(2), *rules], forms=3, max_uses=1).status
        == status
    )
