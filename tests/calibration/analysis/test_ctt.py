"""Classical test theory statistics."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.calibration.simulation import TrueParameters, build_score_matrix
from wenda_calibration.analysis.ctt import ExamScores
from wenda_calibration.analysis.pipeline import analyze_scores


def test_statistics_match_a_worked_example():
    scores = np.array(
        [[2, 1, 1], [2, 1, 0], [1, 1, 0], [1, 0, 1], [1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0]]
    )
    result = analyze_scores(build_score_matrix(scores), {}, {}).result
    item = result.items[0]
    # The lower quartile group holds the total of 0, and a third of each of the three totals of 1.
    assert (item.p, item.discrimination) == pytest.approx(((1 + 1 / 12) / 2, 1 - 1 / 12))
    assert item.item_rest == pytest.approx(np.corrcoef(scores[:, 0], scores[:, 1:].sum(1))[0, 1])
    assert result.alpha == pytest.approx(1.5 * (1 - scores.var(0).sum() / scores.sum(1).var()))
    assert result.sem == pytest.approx(scores.sum(1).std(ddof=1) * (1 - result.alpha) ** 0.5)


@given(arrays(float, st.tuples(st.integers(1, 14), st.just(3)), elements=st.sampled_from([0, 1, 2, np.nan])))
def test_p_and_discrimination_divide_ties_between_quartile_groups(scores):
    scores[:, 0] = np.nan_to_num(scores[:, 0])
    mean_scores = np.nanmean(scores, axis=1)
    tie_means = np.array([scores[mean_scores == score, 0].mean() for score in np.sort(mean_scores)]) / 2
    lower_mean, *_, upper_mean = tie_means.repeat(4).reshape(4, -1).mean(axis=1)
    actual = ExamScores(scores, np.full(3, 2.0)).get_item_scores(0).compute_p_and_discrimination()
    assert actual == pytest.approx(((upper_mean + lower_mean) / 2, upper_mean - lower_mean))


def test_an_item_without_scores_does_not_change_alpha():
    scores = TrueParameters.from_seed(8).simulate_scores(25)
    padded_scores = np.column_stack([scores, np.full(25, np.nan)])
    expected = analyze_scores(build_score_matrix(scores), {}, {}).result
    actual = analyze_scores(build_score_matrix(padded_scores), {}, {}).result
    assert expected.alpha > 0
    assert (actual.alpha, actual.sem) == pytest.approx((expected.alpha, expected.sem))
