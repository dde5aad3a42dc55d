"""Measures the sensitivity and the false positive rate of wrong-key detection on real exams.

python -m tests.benchmarks.calibration_flags DATA_DIRECTORY

Each subdirectory with `options.csv` and `key.csv` is an exam. In every class sampled from it, one item's key
is changed to a distractor. Items that are flagged in the full sample are excluded.
"""

import sys
from pathlib import Path

import numpy as np

from tests.calibration.simulation import build_score_matrix
from wenda_bank.formats.results import ChoiceMatrix, read_scores
from wenda_calibration.analysis.pipeline import analyze_scores

CLASS_COUNT = 40


def find_likely_keys(choices, rows, keys):
    """Grade `rows` with `keys`, and return the likely key of each item flagged as mis-keyed, by column."""
    codes = choices.codes[rows]
    scores = np.where(codes < 0, np.nan, codes == [choices.labels.index(key) for key in keys])
    matrix = build_score_matrix(scores, choices=ChoiceMatrix(codes, choices.labels, keys))
    items = analyze_scores(matrix, {}, {}).result.items
    return {column: item.likely_key for column, item in enumerate(items) if item.is_mis_keyed}


def main(data_directory):
    for options_path in sorted(Path(data_directory).glob("*/options.csv")):
        choices = read_scores(options_path, options_path.with_name("key.csv")).choices
        rng, item_count = np.random.default_rng(0), len(choices.keys)
        excluded_columns = find_likely_keys(choices, slice(None), choices.keys).keys()
        columns = [column for column in range(item_count) if column not in excluded_columns]
        print(
            f"{options_path.parent.name}: the full sample flags {len(excluded_columns)} of {item_count} items"
        )
        for class_size in (25, 100):
            true_positive_count = false_positive_count = 0
            for column in rng.choice(columns, CLASS_COUNT):
                labels = {choices.labels[code] for code in choices.codes[:, column] if code > 0}
                keys = list(choices.keys)
                keys[column] = rng.choice(sorted(labels - {keys[column]}))
                rows = rng.choice(len(choices.codes), class_size, replace=False)
                likely_keys = find_likely_keys(choices, rows, keys)
                true_positive_count += likely_keys.pop(column, None) == choices.keys[column]
                false_positive_count += len(likely_keys.keys() - excluded_columns)
            sensitivity = true_positive_count / CLASS_COUNT
            false_positive_rate = false_positive_count / CLASS_COUNT / (len(columns) - 1)
            print(f"  classes of {class_size}: {sensitivity:.0%} detected, {false_positive_rate:.2%} false")


if __name__ == "__main__":
    main(*sys.argv[1:])
