"""Request errors, rule descriptions and multipart responses."""

import pytest
from pydantic import ValidationError

from tests.assembly.builders import BLUEPRINT, build_count_rule, generate_items, run_assembly
from wenda_assembly.messages.response import ExamAssembled, ExamRejected
from wenda_assembly.messages.rule_descriptions import describe_rule
from wenda_assembly.messages.rules import Rule
from wenda_runtime.errors import InvalidInputError


@pytest.mark.parametrize(
    ("rule", "expected_suggestion"),
    [
        (build_count_rule(1, where={"tpye": "essay"}), "type"),
        (build_count_rule(1, where={"type": "esay"}), "essay"),
        ({"kind": "relevance", "of": "logik", "min": 1}, "logic"),
        ({"kind": "count", "mni": 1}, "min"),
    ],
)
def test_misspelled_name_gets_a_suggestion(rule, expected_suggestion):
    with pytest.raises((InvalidInputError, ValidationError), match=f"did you mean '{expected_suggestion}'"):
        run_assembly(generate_items(10), rules=[rule])


def test_sum_of_a_text_field_names_the_value():
    with pytest.raises(
        InvalidInputError, match="rule 1: the field 'type' does not hold numbers: found 'single'"
    ):
        run_assembly(generate_items(10), rules=[{"kind": "sum", "of": "type", "min": 1}])


@pytest.mark.parametrize(
    ("rule", "expected_english", "expected_chinese"),
    [
        (
            {"kind": "count", "min": 1, "each": "concepts"},
            "at least 1 items for each concept",
            "每個知識點都是至少 1 道試題",
        ),
        (
            {"kind": "mean", "of": "p", "min": 0.5, "max": 0.6, "where": {"type": "essay"}},
            "a mean p of 0.5 to 0.6 among essay items",
            "在「問答題」中，難度的平均值介於 0.5 至 0.6",
        ),
        (
            {"kind": "enemies", "where": {"id": ["q1", "q2"], "points": {"max": 2}}},
            "at most one of the items with id q1 or q2 and points at most 2",
            "試題（題號：q1 或 q2；配分：至多 2）至多選一道",
        ),
    ],
)
def test_rule_is_described_in_each_language(rule, expected_english, expected_chinese):
    description = describe_rule(Rule.model_validate(rule))
    assert description.render("en") == expected_english
    assert description.render("zh-Hant") == expected_chinese


def test_large_response_splits_into_parts_that_join_again():
    candidates = [*map(str, range(3000))]
    response = run_assembly(
        generate_items(200), rules=BLUEPRINT, delivery="individual", candidates=candidates
    )
    parts = response.to_parts()
    assert len(parts) > 1
    assert all(len(part.model_dump_json()) < 2**20 for part in parts)
    assert ExamAssembled.from_parts(parts[::-1]) == response


def test_exam_without_localized_notes_falls_back_to_english():
    response = run_assembly(generate_items(5))
    stored_json = response.model_dump_json(exclude={"localized_notes"})
    assert ExamAssembled.model_validate_json(stored_json).note_texts == response.notes != []


def test_rejection_without_localized_fields_falls_back_to_english():
    rejection = ExamRejected.model_validate({"status": "not_found", "reason": "timeout", "advice": ["retry"]})
    assert (rejection.reason_text, rejection.advice_texts) == ("timeout", ["retry"])
