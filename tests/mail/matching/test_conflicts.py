import pytest

from tests.mail.matching.synthetic_cases import generate_cases
from wenda_mail.matching.cases import Case, Lexicon, MatcherOptions
from wenda_mail.matching.conflicts import find_conflicts
from wenda_mail.matching.trainer import MatcherTrainer

MISLABELED_TEXT = generate_cases(10, 1, seed=1)[2].text


@pytest.fixture(scope="module")
def conflicts():
    cases = generate_cases(10, 20)
    duplicate_case = Case(cases[0].text.upper(), "e5")
    overlapping_cases = [Case(case.text, "e9-copy") for case in generate_cases(10, 20, seed=2)[-20:]]
    cases += [duplicate_case, Case(MISLABELED_TEXT, "e7"), *overlapping_cases]
    return list(find_conflicts(MatcherTrainer(MatcherOptions(), Lexicon()), cases))


def list_entry_pairs(conflicts, kind):
    return [(conflict.entry, conflict.other) for conflict in conflicts if conflict.kind == kind]


def test_a_phrasing_of_two_entries_is_a_duplicate(conflicts):
    assert list_entry_pairs(conflicts, "duplicate") == [("e5", "e0")]


def test_a_phrasing_with_the_wrong_entry_is_reported(conflicts):
    assert MISLABELED_TEXT in [conflict.text for conflict in conflicts if conflict.kind == "misfiled"]


def test_entries_with_the_same_distribution_overlap(conflicts):
    assert ("e9", "e9-copy") in list_entry_pairs(conflicts, "overlap")
