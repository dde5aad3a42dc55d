from collections import Counter

import numpy as np
import pytest
from scipy.optimize import minimize

from tests.mail.matching.synthetic_cases import generate_cases, train_matcher
from wenda_mail.matching.cases import Case, CaseSource, Lexicon, MatcherOptions, MatchMethod
from wenda_mail.matching.features import IdfWeighting
from wenda_mail.matching.svm import ENTRY_BATCH_SIZE, NEGATIVE_TARGET, fit_svm
from wenda_mail.matching.trainer import MatcherTrainer


@pytest.fixture(scope="module")
def case_base():
    """More entries than one solver batch holds, with an out-of-scope case and a negative case."""
    cases = generate_cases(ENTRY_BATCH_SIZE + 2, 2)
    cases.append(Case("nothing like it", None, CaseSource.AGENT))
    cases.append(Case(cases[0].text + " x", "e0", CaseSource.NEGATIVE_RATING))
    _, _, case_base = MatcherTrainer(MatcherOptions(), Lexicon()).prepare_cases(cases)
    return case_base


@pytest.fixture(scope="module")
def vectors(case_base):
    terms = case_base.features.terms
    return IdfWeighting.from_term_matrix(case_base.vocabulary, terms).transform_terms(terms)


def test_weighted_vectors_have_unit_norm(vectors):
    assert (vectors * vectors).sum(axis=1) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("entry_index", [0, ENTRY_BATCH_SIZE + 1])
def test_the_svm_objective_is_close_to_its_minimum(case_base, vectors, entry_index):
    label_mask = case_base.labels == entry_index
    signs = np.where(case_base.negative_mask, -1.0 * label_mask, 2.0 * label_mask - 1)

    def compute_objective_and_gradient(weights):
        violations = np.maximum(0, signs * (np.where(signs > 0, 1, NEGATIVE_TARGET) - vectors @ weights))
        dual_coefficients = violations / case_base.inverse_costs
        objective = (weights @ weights + dual_coefficients @ violations) / 2
        return objective, weights - vectors.T @ (signs * dual_coefficients)

    weights = fit_svm(vectors, case_base).toarray()[:, entry_index]
    optimum = minimize(compute_objective_and_gradient, np.zeros(len(weights)), jac=True, method="L-BFGS-B")
    assert compute_objective_and_gradient(weights)[0] == pytest.approx(optimum.fun, rel=0.02)


def test_keyword_scores_equal_the_scaled_sum_of_the_classic_weights():
    phrasings = {"a": ["red fox", "red hen", "old fox"], "b": ["red car", "old car"], "c": ["blue hen"]}
    query_words = ["red", "fox", "car"]
    cases = [Case(text, entry_id) for entry_id, texts in phrasings.items() for text in texts]
    word_counts = {entry_id: Counter(" ".join(texts).split()) for entry_id, texts in phrasings.items()}
    total_counts = sum(word_counts.values(), Counter())
    bound = sum(total_counts[word] for word in query_words) / len(phrasings)
    expected_scores = {}
    for entry_id, counts in word_counts.items():
        weights = [
            (counts[word] - (total_counts[word] - counts[word])) / len(phrasings) for word in query_words
        ]
        expected_scores[entry_id] = (sum(weights) + bound) / (2 * bound)

    result = train_matcher(cases, method=MatchMethod.KEYWORD).match(" ".join(query_words))
    assert {match.faq_id: match.score for match in result.matches} == pytest.approx(expected_scores, abs=1e-4)


def test_a_faq_of_one_phrasing_matches_it_and_nothing_else():
    matcher = train_matcher([Case("如何申請退費？", "refund")])
    assert matcher.match("如何申请退费").entries == ("refund",)
    assert matcher.match("如何申請證書？").entries == ()


def test_a_phrasing_of_two_entries_is_escalated():
    matcher = train_matcher([Case("如何申請退費", "a"), Case("如何申請退費", "b"), Case("上課時間", "c")])
    assert matcher.match("如何申請退費").entries == ()
