import random

import numpy as np
import pytest
from scipy.special import expit

from tests.mail.matching.synthetic_cases import generate_cases, generate_question, train_matcher
from wenda_mail.matching.cases import Case, PredictionOutcome
from wenda_mail.matching.threshold import MAX_THRESHOLD, MIN_KNOWN_OUTCOMES, calibrate_threshold

ENTRY_COUNT = 30
# Every fifth entry is omitted, so that its questions are out of scope.
CASES = [case for case in generate_cases(ENTRY_COUNT, 25) if int(case.entry[1:]) % 5]


def measure_precision_and_reply_rate(matcher):
    rng = random.Random(9)
    queries = [
        (f"e{index}", generate_question(index, rng)) for index in range(ENTRY_COUNT) for _ in range(40)
    ]
    correct_flags = [
        entry_ids == (expected_id,)
        for expected_id, text in queries
        if (entry_ids := matcher.match(text).entries)
    ]
    return np.mean(correct_flags), len(correct_flags) / len(queries)


@pytest.fixture(scope="module")
def default_metrics():
    return measure_precision_and_reply_rate(train_matcher(CASES))


def test_the_target_precision_is_met_when_a_fifth_of_the_questions_are_out_of_scope(default_metrics):
    precision, reply_rate = default_metrics
    assert precision >= 0.95
    assert reply_rate > 0.2


def test_a_lower_target_precision_raises_the_reply_rate(default_metrics):
    _, default_reply_rate = default_metrics
    precision, reply_rate = measure_precision_and_reply_rate(train_matcher(CASES, precision=0.8))
    assert precision >= 0.8
    assert reply_rate > default_reply_rate


def test_label_noise_neither_breaks_the_target_nor_stops_the_replies():
    rng = random.Random(0)
    noisy_cases = [
        Case(case.text, rng.choice(CASES).entry) if index % 10 == 0 else case
        for index, case in enumerate(CASES)
    ]
    precision, reply_rate = measure_precision_and_reply_rate(train_matcher(noisy_cases))
    assert precision >= 0.95
    assert reply_rate > 0.15


@pytest.mark.parametrize("target", [0.9, 0.95, 0.98])
def test_outcomes_calibrate_the_threshold_although_few_replies_are_rated(target):
    rng = np.random.default_rng(0)
    confidences = rng.random(1000)
    probabilities = expit(10 * (confidences - 0.45))
    known_mask = (confidences < 0.6) | (rng.random(1000) < 0.1)
    correct_flags = np.where(known_mask, rng.random(1000) < probabilities, None)
    outcomes = list(map(PredictionOutcome, confidences, correct_flags, strict=True))
    threshold = calibrate_threshold(outcomes, target).value
    assert target <= probabilities[confidences >= threshold].mean() <= (1 + target) / 2


def test_too_few_known_outcomes_give_no_threshold():
    outcomes = [PredictionOutcome(0.5, True)] * (MIN_KNOWN_OUTCOMES - 1) + [PredictionOutcome(0.5, None)]
    assert calibrate_threshold(outcomes, 0.95) is None


def test_outcomes_at_chance_level_give_the_maximum_threshold():
    outcomes = [PredictionOutcome(index / 300, index % 2 == 0) for index in range(300)]
    assert calibrate_threshold(outcomes, 0.95).value == MAX_THRESHOLD
