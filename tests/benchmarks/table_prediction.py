"""Compares the model tree with its ablations, and the MLP ensemble with scikit-learn's.

python -m tests.benchmarks.table_prediction DATA_DIRECTORY tree|network [SEED_COUNT]

The directory holds train.csv.gz, test.csv.gz, and expected.json, whose `target` names a column.
"""

import json
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.neural_network import MLPRegressor

from wenda_calibration.ml.ant_colony import ColonyConfig, search_tree
from wenda_calibration.ml.column_types import parse_numeric_column
from wenda_calibration.ml.estimators import MlpEstimator, compute_hidden_sizes
from wenda_calibration.ml.mlp_training import TrainingConfig
from wenda_calibration.ml.preprocessing import encode_features, fit_features
from wenda_calibration.table_prediction.dataset import read_dataset
from wenda_runtime.errors import InputProblems

MEMBER_COUNT = 30
COLONY_CONFIGS = {
    "PLS alone": ColonyConfig(generation_count=0),
    "random trees": ColonyConfig(12, 8, is_guided=False, uses_genetic_algorithm=False),
    "colony without GA": ColonyConfig(12, 8, uses_genetic_algorithm=False),
    "colony with GA": ColonyConfig(12, 8),
}


class RegressionBenchmark:
    """A dataset, with the same scaled single-precision inputs for every method."""

    def __init__(self, directory):
        target = json.loads((directory / "expected.json").read_text())["target"]
        self.dataset = dataset = read_dataset(directory / "train.csv.gz", directory / "test.csv.gz", target)
        self.test_targets = parse_numeric_column(dataset.new_table, target, InputProblems())
        features = fit_features(dataset.training_columns)
        self.training_inputs = encode_features(features, dataset.training_columns)
        self.test_inputs = encode_features(features, dataset.new_columns)
        self.center, self.scale = dataset.targets.mean(), dataset.targets.std()
        self.training_targets = ((dataset.targets[:, 0] - self.center) / self.scale).astype(np.float32)

    def unscale_predictions(self, predictions):
        return self.center + self.scale * predictions

    def format_rmse(self, predictions_by_run):
        rmses = np.sqrt(np.mean((np.array(predictions_by_run) - self.test_targets) ** 2, axis=1))
        return f"RMSE {rmses.mean():.2f} ({rmses.min():.2f} to {rmses.max():.2f})"

    def measure_method(self, name, predict, seed_count):
        started_at = time.process_time()
        rmse = self.format_rmse([predict(seed) for seed in range(seed_count)])
        print(f"{name:34} {rmse}  {(time.process_time() - started_at) / seed_count:.1f} s", flush=True)


def compare_trees(benchmark, seed_count):
    inputs, targets = benchmark.training_inputs, benchmark.training_targets
    for name, config in COLONY_CONFIGS.items():
        started_at, rng = time.process_time(), np.random.default_rng(0)
        solutions = [search_tree(inputs, targets, config, rng) for _ in range(3 * seed_count)]
        seconds = (time.process_time() - started_at) / len(solutions)
        cost = np.mean([benchmark.scale * np.sqrt(solution.cost / len(targets)) for solution in solutions])
        predictions = benchmark.unscale_predictions(
            np.array([solution.tree.predict(benchmark.test_inputs) for solution in solutions])
        )
        print(f"{name}: {seconds:.1f} s a tree; cost, as an RMSE, {cost:.2f}")
        print("  one tree   ", benchmark.format_rmse(predictions))
        print(
            "  three trees",
            benchmark.format_rmse(predictions.reshape(seed_count, 3, -1).mean(axis=1)),
            flush=True,
        )


def compare_networks(benchmark, seed_count):
    dataset = benchmark.dataset
    hidden_sizes = compute_hidden_sizes("auto", benchmark.training_inputs.shape[1], 1)

    def predict_with_wenda(seed, **options):
        model = MlpEstimator(seed=seed, **options)(dataset.training_columns, dataset.targets)
        return model.predict(dataset.new_columns)[:, 0]

    def predict_with_sklearn(seed, **options):
        predictions = [
            MLPRegressor(
                hidden_layer_sizes=hidden_sizes, early_stopping=True, random_state=member_seed, **options
            )
            .fit(benchmark.training_inputs, benchmark.training_targets)
            .predict(benchmark.test_inputs)
            for member_seed in range(MEMBER_COUNT * seed, MEMBER_COUNT * (seed + 1))
        ]
        return benchmark.unscale_predictions(np.mean(predictions, axis=0))

    methods = {
        "Wenda": predict_with_wenda,
        "Wenda, limited to 300 steps": partial(
            predict_with_wenda, config=TrainingConfig(max_validation_count=12)
        ),
        "scikit-learn, ReLU": predict_with_sklearn,
    }
    for rate in (0.003, 0.01):
        methods[f"scikit-learn, sigmoid, rate {rate}"] = partial(
            predict_with_sklearn, activation="logistic", learning_rate_init=rate
        )
    for name, predict in methods.items():
        benchmark.measure_method(name, predict, seed_count)


def main(data_directory, method, seed_count=2):
    warnings.filterwarnings("ignore", module="sklearn")
    compare_methods = {"tree": compare_trees, "network": compare_networks}[method]
    compare_methods(RegressionBenchmark(Path(data_directory)), int(seed_count))


if __name__ == "__main__":
    main(*sys.argv[1:])
