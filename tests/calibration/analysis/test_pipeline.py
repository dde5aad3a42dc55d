"""Each item flag's true positives and true negatives, and the size limit."""

import numpy as np
import pytest

from tests.calibration.simulation import TrueParameters, build_score_matrix, grade_choices, simulate_choices
from wenda_bank.item import Item
from wenda_calibration.analysis.pipeline import analyze_scores, validate_matrix_size
from wenda_runtime.errors import InvalidInputError

PARAMETERS = TrueParameters.from_seed(24)


def list_flags(matrix, bank_items=None):
    items = analyze_scores(matrix, bank_items or {}, {}).result.items
    return [(item.id, flag.kind, flag.subject) for item in items for flag in item.flags]


def test_an_exam_that_fits_the_model_has_no_flags():
    assert list_flags(grade_choices(simulate_choices(PARAMETERS.simulate_scores(1500)), "A" * 24)) == []


def test_most_wrong_keys_are_detected_with_25_candidates_without_false_positives():
    key_flags = []
    for seed in range(10):
        codes = simulate_choices(PARAMETERS.simulate_scores(25, 0.3, seed), seed)
        key_flags += [
            flag for flag in list_flags(grade_choices(codes, "B" + "A" * 23)) if flag[1] == "mis-keyed"
        ]
    assert set(key_flags) == {("q1", "mis-keyed", "A")}
    assert len(key_flags) >= 6


def test_an_option_that_nobody_chose_is_a_nonfunctioning_distractor():
    matrix = grade_choices(simulate_choices(PARAMETERS.simulate_scores(300)), "A" * 24)
    bank_items = {"q1": Item(id="q1", options=tuple("vwxyz"), answer="A")}
    assert list_flags(matrix, bank_items) == [("q1", "dead-distractor", "E")]


def test_a_reverse_scored_item_has_negative_discrimination():
    scores = PARAMETERS.simulate_scores(200)
    scores[:, 2] = 1 - scores[:, 2]
    assert ("q3", "negative-discrimination", None) in list_flags(build_score_matrix(scores))


def test_a_nonmonotonic_item_is_flagged_as_misfit():
    scores = PARAMETERS.simulate_scores(1000)
    scores[:, 0] = abs(scores[:, 1:].sum(axis=1) - 14) < 4
    assert list_flags(build_score_matrix(scores)) == [("q1", "misfit", None)]


def test_dif_is_distinguished_from_a_difference_in_group_ability():
    focal_parameters = TrueParameters(PARAMETERS.a, PARAMETERS.b + (np.arange(24) == 4))
    scores = np.vstack([PARAMETERS.simulate_scores(600, 0.4), focal_parameters.simulate_scores(600, -0.4, 2)])
    matrix = build_score_matrix(scores, groups=["甲"] * 600 + ["乙"] * 600)
    assert list_flags(matrix) == [("q5", "bias", "乙")]


def test_flags_have_english_text_and_a_localized_message():
    [flag] = analyze_scores(build_score_matrix([[1, 0], [1, 1]]), {}, {}).result.items[0].flags
    assert flag.text == "Every candidate earned 100% of its marks, so it does not discriminate."
    assert flag.message.render("zh-Hant") == "所有考生都得到這一題配分的 100%，因此沒有鑑別度。"


def test_a_matrix_above_the_size_limit_is_rejected():
    with pytest.raises(InvalidInputError, match="split it"):
        validate_matrix_size(100_000, 300)
