"""Which rows of a sitting are one candidate's, and which of their scores count."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wenda_bank.item import Item
from wenda_calibration.events import ResultsGraded
from wenda_calibration.sittings.part_merge import find_replacements, merge_parts
from wenda_calibration.sittings.validation import ResultsPart
from wenda_runtime.errors import ConflictError

NOW = datetime(2027, 1, 5, tzinfo=UTC)
ITEMS = {
    **{item_id: Item(id=item_id, points=4) for item_id in "xyz"},
    "c": Item(id="c", options=("p", "q", "r"), answer="B", points=4),
}


def build_part(*rows, sender="", hours=0, **fields):
    data = ResultsGraded(
        bank="maths",
        exam_id="quiz",
        results=[{"candidate": "1", "scores": {}} | row for row in rows],
        **fields,
    )
    return ResultsPart(data, ITEMS).encode(data.points, NOW + timedelta(hours=hours), sender)


def merge_scores(*parts, option_orders=None):
    matrix = merge_parts(parts, ITEMS, option_orders or {}).matrix
    return {
        candidate_id: {
            item: score for item, score in zip(matrix.item_ids, row, strict=True) if not np.isnan(score)
        }
        for candidate_id, row in zip(matrix.candidate_ids, matrix.scores.tolist(), strict=True)
    }


def test_classes_and_senders_that_share_an_id_are_different_candidates():
    classes = (
        build_part({"group": "701", "scores": {"x": 2}}),
        build_part({"group": "702", "scores": {"x": 3}}),
    )
    assert merge_scores(*classes) == {"701-1": {"x": 2}, "702-1": {"x": 3}}
    tokens = [
        build_part({"scores": {"x": score}}, sender=f"token:{name}") for name, score in ("a2", "b3", "a4")
    ]
    assert merge_scores(*tokens) == {"1": {"x": 4}, "1 (2)": {"x": 3}}
    for parts in (classes, tokens):
        with pytest.raises(ConflictError, match="several candidates"):
            find_replacements(parts, build_part({"scores": {"x": 0}}), {})


def test_an_lms_regrades_what_it_sent_through_the_shared_account():
    senders = {"lms": 1, "token:web": 2, "lms:moodle": 3, "lms:canvas": 4}
    parts = [build_part({"scores": {"x": score}}, sender=sender) for sender, score in senders.items()]
    assert sorted(scores["x"] for scores in merge_scores(*parts).values()) == [2, 3, 4]


@pytest.mark.parametrize(
    "identity",
    [
        {"candidate": "01150007"},
        {"candidate": "1150007", "group": "701班"},
        {"candidate": "1150007", "group": "七年一班"},
        {"candidate": "701-07", "group": "701", "number": "07"},
    ],
)
def test_a_candidate_is_recognized_however_their_id_and_class_are_written(identity):
    stored = build_part({"candidate": "1150007", "group": "701", "number": "7", "scores": {"x": 2}})
    assert merge_scores(stored, build_part(identity | {"scores": {"y": 3}})) == {"1150007": {"x": 2, "y": 3}}


def test_another_name_under_a_stored_number_needs_consent_even_for_other_items():
    stored = build_part({"name": "林美", "scores": {"x": 2}})
    [replacement] = find_replacements([stored], build_part({"name": "吳安", "scores": {"y": 2}}), {})
    assert str(replacement.to_text()) == "1 林美 (0 marks; the new row is named 吳安)"


@pytest.mark.parametrize(
    ("row", "fields", "expected"),
    [
        ({"scores": {"x": None, "y": None, "z": 3}}, {}, {"x": 2, "y": 2, "z": 3}),
        ({"scores": {"x": 3}}, {}, {"x": 3}),
        ({"scores": {"x": 3}}, {"keep_other_scores": True}, {"x": 3, "y": 2}),
        ({"scores": {"z": 3}, "form": "2"}, {"keep_other_scores": True}, {"z": 3}),
        ({"scores": {}}, {}, {}),
        ({"scores": {}, "marked_absent": True}, {"keep_other_scores": True}, {}),
    ],
    ids=["second marker", "regrade", "correction", "other form", "empty row", "absent"],
)
def test_a_later_row_adds_to_the_earlier_or_replaces_it(row, fields, expected):
    stored, part = build_part({"form": "1", "scores": {"x": 2, "y": 2, "z": None}}), build_part(row, **fields)
    assert merge_scores(stored, part) == {"1": expected}
    assert bool(find_replacements([stored], part, {})) == (expected.get("x") != 2)


@pytest.mark.parametrize("regraded_hours", [-1, 1, 5])
def test_a_grading_time_in_the_future_does_not_override_a_later_regrade(regraded_hours):
    first = build_part({"scores": {"x": 2}}, graded_at=NOW + timedelta(hours=8))
    regrade = build_part({"scores": {"x": 3}}, hours=1, graded_at=NOW + timedelta(hours=regraded_hours))
    assert merge_scores(first, regrade) == {"1": {"x": 3}}


def test_choices_without_scores_are_scored_through_the_option_order():
    part = build_part(
        {"choices": {"c": "A"}},
        {"candidate": "2", "choices": {"c": "A"}},
        {"candidate": "3", "choices": {"c": None}},
    )
    assert merge_scores(part, option_orders={"1": '{"c": "BCA"}'}) == {
        "1": {"c": 4},
        "2": {"c": 0},
        "3": {"c": 0},
    }


def test_a_penalty_is_zero_and_one_is_right_where_it_cannot_be_one_point():
    assert merge_scores(build_part({"scores": {"c": 1, "x": 1, "y": -1}})) == {"1": {"c": 4, "x": 1, "y": 0}}


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.data(),
    st.lists(
        st.tuples(st.sampled_from(["701", "702"]), st.sampled_from("12"), st.sampled_from("xyz")),
        min_size=1,
        max_size=8,
    ),
)
def test_the_latest_grading_of_each_cell_counts_in_any_order_of_arrival(data, cells):
    parts = [
        build_part(
            {"group": group, "candidate": seat, "scores": {item_id: index / 2 + 0.25}},
            graded_at=NOW - timedelta(hours=9 - index),
        )
        for index, (group, seat, item_id) in enumerate(cells)
    ]
    matrix = merge_parts(data.draw(st.permutations(parts)), ITEMS, {}).matrix
    actual = {
        (matrix.candidates[row].group, matrix.candidates[row].id, matrix.item_ids[column]): matrix.scores[
            row, column
        ]
        for row, column in np.argwhere(~np.isnan(matrix.scores))
    }
    assert actual == {cell: index / 2 + 0.25 for index, cell in enumerate(cells)}
