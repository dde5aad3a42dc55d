"""Compares neural IRT with EM: parameter recovery in simulation, and classes of 25 sampled from real exams.

python -m tests.benchmarks.neural_irt [DATA_DIRECTORY]

Each exam's subdirectory holds responses.csv, and reference-2pl.csv with the full sample's `b`.
"""

import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from wenda.settings import load_settings
from wenda_bank.formats.results import read_scores
from wenda_bank.response_functions import compute_3pl_probability
from wenda_calibration.analysis.irt_estimates import IrtEstimates
from wenda_calibration.irt.estimation import fit_items
from wenda_calibration.irt.models import ItemModel, ParameterDistribution
from wenda_calibration.ml.neural_irt.ensembles import load_or_train_ensembles
from wenda_calibration.ml.neural_irt.estimation import estimate_parameters
from wenda_calibration.ml.neural_irt.simulation import draw_fractions
from wenda_runtime.tabular import read_table

CANDIDATE_COUNT = 25
ITEM_COUNT = 45
ANCHOR_COUNT = 15
REPLICATION_COUNT = 40
ANCHOR_SD = 0.05


def estimate_with_ensembles(ensembles, fractions, model, anchors):
    estimates = estimate_parameters(
        ensembles, fractions, np.full(fractions.shape[1], model.has_guessing), anchors
    )
    return estimates.theta.mean, estimates.a.mean, estimates.b.mean, estimates.c.mean


def estimate_with_em(_ensembles, fractions, model, anchors):
    item_count, covariance = fractions.shape[1], (ANCHOR_SD**2 * np.eye(3)).tolist()
    item_priors = {
        item: ParameterDistribution(model, [np.log(a), b, np.log(c / (1 - c))], covariance)
        for item, (a, b, c) in anchors.items()
    }
    fit = fit_items(fractions.astype(np.float32), [model] * item_count, "auto", item_priors)
    estimates = IrtEstimates(fit, use_posterior_mean=True)
    items = [estimates.get_item_fields(item) for item in range(item_count)]
    return estimates.eap_abilities[0], *(np.array([item[name] for item in items], float) for name in "abc")


METHODS = {"network": estimate_with_ensembles, "EM": estimate_with_em}


def compute_pooled_rmse(error_arrays):
    return np.sqrt(np.mean(np.concatenate(error_arrays) ** 2))


def measure_recovery(ensembles, model, dispersion):
    """Print the RMSEs over the non-anchor items. Mean abilities vary between classes, so linking matters."""
    rng, errors, seconds = np.random.default_rng(1), defaultdict(list), defaultdict(float)
    for _ in range(REPLICATION_COUNT):
        theta = rng.normal(rng.normal(0, 0.7), 1, CANDIDATE_COUNT)
        a = rng.uniform(0.5, 2, ITEM_COUNT)
        b = rng.uniform(-2, 2, ITEM_COUNT)
        c = rng.uniform(0.05, 0.3, ITEM_COUNT)
        probabilities = compute_3pl_probability(theta[:, None], a, b, c)
        fractions = draw_fractions(probabilities, np.full(ITEM_COUNT, dispersion), rng)
        for anchors in ({}, {item: (a[item], b[item], c[item]) for item in range(ANCHOR_COUNT)}):
            for name, method in METHODS.items():
                started_at, label = time.process_time(), f"{name}, {len(anchors)} anchors"
                abilities, *item_parameters = method(ensembles, fractions, model, anchors)
                seconds[label] += (time.process_time() - started_at) / REPLICATION_COUNT
                item_errors = (np.array(item_parameters) - [a, b, c])[:, ANCHOR_COUNT:]
                errors[label].append([abilities - theta, *item_errors])
    for label, replications in errors.items():
        rmses = "  ".join(
            f"{parameter} {compute_pooled_rmse(error_arrays):.3f}"
            for parameter, *error_arrays in zip("θabc", *replications, strict=True)
        )
        print(f"{model.name:11} {label:20} {rmses}  {1000 * seconds[label]:.1f} ms", flush=True)


def measure_small_samples(ensembles, exam_directory):
    scores, rng = read_scores(exam_directory / "responses.csv").scores, np.random.default_rng(1)
    reference_b = np.array(read_table(exam_directory / "reference-2pl.csv").get_column("b"), float)
    errors = defaultdict(list)
    for _ in range(REPLICATION_COUNT):
        fractions = scores[rng.choice(len(scores), CANDIDATE_COUNT, replace=False)]
        item_mask = ~np.isnan(fractions).all(axis=0)
        expected_b = reference_b[item_mask]
        for name, method in METHODS.items():
            _, _, b, _ = method(ensembles, fractions[:, item_mask], ItemModel("2pl"), {})
            errors[name].append((b - expected_b)[abs(expected_b) < 4])
    network_rmse, em_rmse = map(compute_pooled_rmse, errors.values())
    rmses = f"network {network_rmse:.3f}, auto {em_rmse:.3f} ({network_rmse / em_rmse - 1:+.1%})"
    print(f"{exam_directory.name:11} RMSE of b: {rmses}", flush=True)


def main(data_directory=None):
    ensembles = load_or_train_ensembles(load_settings().ensure_directory("cache"))
    measure_recovery(ensembles, ItemModel("3pl", has_guessing=True), dispersion=1.0)
    measure_recovery(ensembles, ItemModel("continuous", has_guessing=True), dispersion=0.3)
    if data_directory:
        for reference_path in sorted(Path(data_directory).glob("*/reference-2pl.csv")):
            measure_small_samples(ensembles, reference_path.parent)


if __name__ == "__main__":
    main(*sys.argv[1:])
