"""Each method and objective, on banks that are too large to enumerate."""

from collections import Counter

import numpy as np
import pytest

from tests.assembly.builders import BLUEPRINT, CANDIDATES, build_count_rule, generate_items, run_assembly
from tests.assembly.oracle import is_exam_feasible
from wenda_bank.item import Item

TIME_RULE = {"kind": "sum", "of": "seconds", "min": 720, "max": 1080}
MEAN_P_OBJECTIVE = {
    "kind": "balance",
    "targets": [{"kind": "mean", "of": "p", "weight": "points", "target": 0.6}],
}


@pytest.mark.parametrize(
    ("method", "rules", "objective"),
    [
        ("clfg", [TIME_RULE, {"kind": "relevance", "of": "sets", "min": 4}], {"kind": "discrimination"}),
        ("fifg", BLUEPRINT, {"kind": "discrimination"}),
        ("genetic", [TIME_RULE], MEAN_P_OBJECTIVE),
        ("shuffle", [*BLUEPRINT, TIME_RULE], {"kind": "discrimination"}),
        ("draw", BLUEPRINT, {"kind": "random"}),
        ("auto", [*BLUEPRINT, TIME_RULE], MEAN_P_OBJECTIVE),
        ("auto", [*BLUEPRINT, TIME_RULE], {"kind": "random"}),
    ],
)
@pytest.mark.parametrize("form_count", [1, 2])
def test_each_method_is_feasible_and_reproducible(method, rules, objective, form_count):
    items = generate_items(80)
    request = {"rules": rules, "objective": objective, "method": method, "forms": form_count}
    first, second = (run_assembly(items, **request, iterations=40) for _ in range(2))
    assert is_exam_feasible(first, rules, items)
    assert first.forms == second.forms


def test_random_objective_selects_the_least_exposed_items():
    items = [Item(id=str(number), exposure=number // 5) for number in range(30)]
    [form] = run_assembly(items, rules=[build_count_rule(5)], objective={"kind": "random"}).forms
    assert set(form.items) == set("01234")


def test_mir_cut_tightens_the_upper_bound():
    strong_items = [Item(id=f"q{number}", discrimination=0.8) for number in range(4)]
    weak_items = [Item(id=f"w{number}", discrimination=0.2, concepts={"sets": 5}) for number in range(4)]
    rules = [build_count_rule(4), {"kind": "relevance", "of": "sets", "min": 6}]
    response = run_assembly([*strong_items, *weak_items], rules=rules, iterations=1)
    assert (response.objective, response.bound) == pytest.approx((0.5, 0.5))


@pytest.mark.parametrize("bound", [{"max": 0.35}, {"min": 0.75}])
def test_all_forms_match_the_difficulty_that_a_rule_sets_for_one(bound):
    rules = [build_count_rule(6), {"kind": "mean", "of": "p", "weight": "points", "forms": [1], **bound}]
    response = run_assembly(generate_items(80), rules=rules, forms=3, tolerance=0.02, iterations=20)
    assert np.ptp([form.difficulty for form in response.forms]) <= 0.02 + 1e-5


@pytest.mark.parametrize("method", ["auto", "shuffle"])
def test_individual_forms_have_equal_difficulty_and_low_item_reuse(method):
    items = generate_items(200)
    response = run_assembly(
        items, rules=BLUEPRINT, delivery="individual", candidates=CANDIDATES, method=method, tolerance=0.04
    )
    assert is_exam_feasible(response, BLUEPRINT, items)
    assert [paper.candidate for paper in response.papers] == CANDIDATES
    assert np.ptp([form.difficulty for form in response.forms]) <= 0.04 + 1e-5
    assert max(Counter(item_id for form in response.forms for item_id in form.items).values()) <= 6


def test_individual_forms_with_passages_are_distinct():
    items = generate_items(400, passage_count=50)
    rules = [build_count_rule(20), {"kind": "together", "each": "passage"}]
    response = run_assembly(items, rules=rules, delivery="individual", candidates=CANDIDATES)
    assert len({frozenset(form.items) for form in response.forms}) == len(CANDIDATES)


def test_worst_individual_form_is_near_the_bank_mean():
    items = generate_items(200)
    response = run_assembly(items, rules=BLUEPRINT, delivery="individual", candidates=CANDIDATES)
    assert response.objective > 0.85 * np.mean([item.discrimination for item in items])


def test_sampling_for_a_large_class_does_not_stall_on_the_last_forms():
    candidates = [*map(str, range(1000))]
    request = {"delivery": "individual", "candidates": candidates, "method": "shuffle", "tolerance": 0.02}
    assert len(run_assembly(generate_items(400), rules=BLUEPRINT, iterations=30, **request).forms) == 1000
