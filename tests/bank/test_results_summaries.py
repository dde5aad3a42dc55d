"""Telling summary rows and columns from candidates and items, whatever their labels."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.bank.samples import write_sample_file
from wenda_bank.formats.results import read_scores
from wenda_bank.formats.results.summaries import select_scores

ROW_STATISTICS = {
    "mean": lambda scores: scores.mean(axis=0).round(2),
    "percentage": lambda scores: (100 * (scores == scores.max(axis=0)).mean(axis=0)).round(),
    "sum": lambda scores: scores.sum(axis=0),
    "deviation": lambda scores: scores.std(axis=0, ddof=1).round(3),
}
COLUMN_STATISTICS = {
    "total": lambda scores: scores.sum(axis=1),
    "subtotal": lambda scores: scores[:, -6:].sum(axis=1),
    "mean": lambda scores: scores.mean(axis=1).round(2),
    "percentage": lambda scores: (100 * scores.sum(axis=1) / scores.max(axis=0).sum()).round(),
    "band": lambda scores: np.digitize(total := scores.sum(axis=1), np.quantile(total, [0.25, 0.5, 0.75])),
    "rank": lambda scores: (-scores.sum(axis=1)).argsort().argsort() + 1,
    "weighted total": lambda scores: scores @ (2 + np.arange(scores.shape[1]) % 3),
}
seeds = st.integers(0, 10_000)
seeded = settings(max_examples=25, derandomize=True, deadline=None)


def simulate_scores(seed, candidate_count=30, item_count=12, max_points=1):
    rng = np.random.default_rng(seed)
    logits = 1.5 * rng.normal(size=(candidate_count, 1)) - rng.normal(size=item_count)
    return rng.binomial(max_points, 1 / (1 + np.exp(-logits))).astype(float)


def select(values, labels=(), headings=()):
    """Return the selected rows and columns. `labels` and `headings` name the last ones."""
    row_count, column_count = values.shape
    labels = [*(f"s{row}" for row in range(row_count - len(labels))), *labels]
    headings = [*(f"q{column}" for column in range(column_count - len(headings))), *headings]
    return select_scores(labels, headings, values, range(row_count))[:2]


@pytest.mark.parametrize("statistic", ROW_STATISTICS)
@seeded
@given(seeds, st.sampled_from(["", "我的統計", "s99"]), st.sampled_from([1, 4]))
def test_a_footer_is_recognized_by_its_values(statistic, seed, label, max_points):
    scores = simulate_scores(seed, max_points=max_points)
    rows, _ = select(np.vstack([scores, ROW_STATISTICS[statistic](scores)]), labels=[label])
    assert rows == list(range(30))


@pytest.mark.parametrize("statistic", COLUMN_STATISTICS)
@seeded
@given(seeds)
def test_a_derived_column_is_recognized_by_its_values(statistic, seed):
    scores = simulate_scores(seed)
    _, columns = select(np.column_stack([scores, COLUMN_STATISTICS[statistic](scores)]), headings=["表現"])
    assert columns == list(range(12))


@settings(seeded, max_examples=150)
@given(seeds, st.integers(2, 60), st.integers(2, 30), st.sampled_from([1, 2, 5]), st.sampled_from([1, 0.3]))
def test_candidates_and_items_are_never_dropped(seed, candidate_count, item_count, max_points, unit):
    scores = simulate_scores(seed, candidate_count, item_count + 1, max_points) * unit
    scores[:, -1] = simulate_scores(seed, candidate_count, 1, 20)[:, 0]
    assert select(scores, ["轉學生"], ["作文"]) == (list(range(candidate_count)), list(range(item_count + 1)))


def test_each_classs_own_mean_is_recognized_between_the_classes():
    first, second = simulate_scores(1), simulate_scores(2)
    rows, _ = select(np.vstack([first, first.mean(axis=0).round(2), second, second.mean(axis=0).round(2)]))
    assert rows == [*range(30), *range(31, 61)]


def test_a_file_with_summaries_gives_the_same_matrix_as_a_clean_one(tmp_path):
    scores = simulate_scores(3)
    lines = ["座號,姓名,代碼," + ",".join(f"q{column}" for column in range(12)) + ",合格線,百分比"]
    lines += [
        f"{row + 1},生{row},701,{','.join(map(str, cells))},{cells.sum()},1"
        for row, cells in enumerate(scores)
    ]
    lines.append(",答對率,," + ",".join(f"{mean:.0%}" for mean in scores.mean(axis=0)) + ",,")
    lines.append("高分組,,," + "1," * 12 + ",")
    matrix = read_scores(write_sample_file(tmp_path, "scores.csv", "\n".join(lines)))
    assert matrix.scores.tolist() == scores.tolist()
    assert [note.render("zh-Hant") for note in matrix.notes] == [
        "這些列是統計數字，不當作考生：答對率、高分組。",
        "這些欄位是總分、等第或代碼，不當作試題：代碼、合格線、百分比。",
    ]
