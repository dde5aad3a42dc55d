"""Verification of forms, notes on an exam, and explanations of infeasibility."""

import numpy as np
import pytest

from tests.assembly.builders import CANDIDATES, build_count_rule, generate_items, run_assembly
from wenda_assembly.diagnostics.verification import ConstraintViolationError
from wenda_assembly.solvers import dispatch
from wenda_assembly.solvers.result import SolverResult
from wenda_bank.item import Item


def test_form_that_violates_a_rule_is_never_returned(monkeypatch):
    monkeypatch.setattr(dispatch, "maximize_objective", lambda *_: SolverResult([np.arange(3)]))
    with pytest.raises(ConstraintViolationError, match="rule 1"):
        run_assembly(generate_items(10), rules=[build_count_rule(4)])


def test_new_items_use_reported_defaults_and_held_items_are_excluded():
    items = [
        Item(id="new"),
        Item(id="weak", discrimination=0.1),
        Item(id="held", discrimination=0.9, held=True),
    ]
    response = run_assembly(items, rules=[build_count_rule(1)])
    assert response.forms[0].items == response.defaults["discrimination"].items == ["new"]


def test_notes_are_in_english_and_localized():
    response = run_assembly(generate_items(5))
    [note] = response.note_texts
    assert note.code == "assembly.note_no_count"
    assert response.notes == [note.render("en")]


@pytest.fixture(scope="module")
def shortage():
    items = [
        Item(id=str(number), type="essay", level="hard" if number < 3 else "easy") for number in range(9)
    ]
    hard_essays = build_count_rule(5, where={"type": "essay", "level": "hard"}, name="essays")
    return run_assembly(items, rules=[build_count_rule(6), hard_essays])


def test_shortage_names_the_rule_and_the_supply(shortage):
    assert shortage.conflict == ["essays"]
    assert shortage.reason == "essays needs 5 hard essay items; the bank has 3"


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("zh-Hant", "「essays」要求恰好 5 道難易度為「難」的「問答題」，但題庫最多只能達到 3"),
        ("zh-Hans", "“essays”要求恰好 5 道难易度为“难”的“问答题”，但题库最多只能达到 3"),
    ],
)
def test_shortage_is_localized(shortage, language, expected):
    assert shortage.reason_text.render(language) == expected


def test_exposure_limit_shortage_reports_the_supply_for_each_form():
    request = {"delivery": "individual", "candidates": CANDIDATES, "max_exposure": 3}
    response = run_assembly(generate_items(100), rules=[build_count_rule(10)], **request)
    assert response.status == "infeasible"
    assert response.reason == "rule 1 needs 10 items on each of 40 forms; the bank has enough for 7 on each"


def test_advice_gives_the_bound_that_the_other_rules_imply():
    items = [Item(id=str(number), points=2) for number in range(10)]
    rules = [build_count_rule(3, name="size"), {"kind": "sum", "of": "points", "min": 10, "name": "total"}]
    response = run_assembly(items, rules=rules)
    assert response.advice == [
        "size asks for 3 items, but the other rules need at least 5: raise its max",
        "total asks for a total of at least 10 in points, but the other rules allow at most 6: lower its min",
    ]
    assert response.model_validate_json(response.model_dump_json()) == response


def test_console_advice_names_the_screen_field_instead_of_the_request_key():
    response = run_assembly(generate_items(5), rules=[build_count_rule(3)], forms=2)
    assert response.advice[-1].endswith("raise `max_overlap`")
    assert response.advice_texts[-1].render("en", "console").endswith("lower “Parallel forms”")
