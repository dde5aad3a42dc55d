"""Measures the RMSE of b in classes of 25, over exams that differ in slope, difficulty and spread.

python -m tests.benchmarks.calibration_classes [DATA_DIRECTORY]

Each subdirectory of DATA_DIRECTORY with `responses.csv` and `reference-2pl.csv` is a further, real exam.
Items whose true |b| is 4 or more are not scored.
"""

import csv
import sys
from pathlib import Path

import numpy as np

from tests.calibration.simulation import TrueParameters, build_score_matrix, compute_rmse
from wenda_bank.formats.results import read_scores
from wenda_calibration.analysis.pipeline import analyze_scores

FIRST_SEED = 0
CLASS_COUNT = 24
CLASS_SIZE = 25
# The item count, the median slope, and the mean and SD of b.
SIMULATED_EXAMS = {
    "typical": (30, 1.1, 0, 1.1),
    "steep and narrow": (20, 2.5, -0.1, 0.55),
    "narrow": (30, 1.3, 0, 0.5),
    "easy": (28, 1.0, -1.3, 0.7),
    "hard and steep": (20, 1.8, 1.0, 0.7),
    "wide": (30, 1.1, 0, 1.9),
    "flat": (30, 0.6, -0.4, 1.3),
    "short": (8, 1.3, -0.5, 0.9),
}


def iter_simulated_classes(item_count, slope, mean_b, b_sd):
    for seed in range(FIRST_SEED, FIRST_SEED + CLASS_COUNT):
        rng = np.random.default_rng(seed)
        parameters = TrueParameters(
            slope * rng.lognormal(0, 0.3, item_count), rng.normal(mean_b, b_sd, item_count)
        )
        yield parameters.simulate_scores(CLASS_SIZE, seed=rng), parameters.b


def iter_real_classes(reference_path):
    """Yield classes that each took one booklet, with the whole sample's b."""
    scores = read_scores(reference_path.with_name("responses.csv")).scores
    with reference_path.open(newline="") as file:
        difficulties = np.array([float(row["b"]) for row in csv.DictReader(file)])
    missing_mask = np.isnan(scores)
    for seed in range(FIRST_SEED, FIRST_SEED + CLASS_COUNT):
        rng = np.random.default_rng(seed)
        booklets = (missing_mask == missing_mask[row] for row in rng.permutation(len(scores)))
        rows = next(rows for same in booklets if len(rows := np.flatnonzero(same.all(axis=1))) >= 100)
        columns = ~missing_mask[rows[0]]
        yield scores[rng.choice(rows, CLASS_SIZE, replace=False)][:, columns], difficulties[columns]


def measure_rmse(classes):
    errors = []
    for scores, difficulties in classes:
        items = analyze_scores(build_score_matrix(scores), {}, {}, "2pl").result.items
        errors += [item.b - b for item, b in zip(items, difficulties, strict=True) if abs(b) < 4]
    return compute_rmse(errors, 0)


def main(data_directory=None):
    exams = {name: iter_simulated_classes(*design) for name, design in SIMULATED_EXAMS.items()}
    paths = sorted(Path(data_directory).glob("*/reference-2pl.csv")) if data_directory else []
    exams |= {path.parent.name: iter_real_classes(path) for path in paths}
    print(", ".join(f"{name} {measure_rmse(classes):.3f}" for name, classes in exams.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
