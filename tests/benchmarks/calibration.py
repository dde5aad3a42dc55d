"""Times the IRT fit against PyPI's `theta-irt` and `mirt`, and evaluates every fit on one quadrature grid.

    python -m tests.benchmarks.calibration PEERS_PYTHON [CASE...]

PEERS_PYTHON is the interpreter of an environment that has both peers. No fit computes standard errors.
"""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat

import numpy as np
from scipy.special import logsumexp

from tests.calibration.simulation import TrueParameters
from wenda_bank.response_functions import compute_3pl_probability, compute_logistic
from wenda_calibration.irt.estimation import fit_items
from wenda_calibration.irt.model_selection import select_models
from wenda_calibration.irt.response_functions import QUADRATURE_NODES

PEER_TIMEOUT_SECONDS = 40
DESIGNS = {  # The number of candidates, the number of items, and which items each candidate sees.
    "3k": (3000, 40, "all"),
    "20k": (20_000, 60, "all"),
    "100k": (100_000, 60, "all"),
    "booklets": (5000, 180, "booklets"),
    "scattered": (10_000, 200, "scattered"),
}


def simulate_design(design, model_name):
    candidate_count, item_count, layout = DESIGNS[design]
    parameters = TrueParameters.from_seed(item_count, c=0.2 if model_name == "3pl" else 0)
    scores = parameters.simulate_scores(candidate_count)
    if layout == "booklets":  # Each booklet has two adjacent blocks of the twelve.
        item_blocks = np.arange(item_count) * 12 // item_count
        scores[(item_blocks - np.arange(candidate_count)[:, None]) % 12 > 1] = np.nan
    if layout == "scattered":
        scores[np.random.default_rng(2).random(scores.shape) > 0.15] = np.nan
    return scores


def compute_log_likelihood(scores, a, b, c):
    probabilities = compute_3pl_probability(QUADRATURE_NODES[:, None], *map(np.asarray, (a, b, c)))
    probabilities, log_densities = probabilities.clip(1e-12, 1 - 1e-12).T, -(QUADRATURE_NODES**2) / 2
    log_joint = (
        (scores == 1) @ np.log(probabilities) + (scores == 0) @ np.log1p(-probabilities) + log_densities
    )
    return (logsumexp(log_joint, axis=1) - logsumexp(log_densities)).sum()


def fit_wenda(scores, model_name):
    item_count = scores.shape[1]
    models, category_scores = select_models(
        scores.astype(np.float32), model_name, [None] * item_count, [False] * item_count
    )
    fit = fit_items(category_scores, models, "fixed" if model_name == "3pl" else "none")
    a, intercepts, guessing_logits = fit.state.parameters.T
    return a, -intercepts / a, compute_logistic(guessing_logits)


def run_peer(python, peer, scores_path, model_name):
    """Return the fits that `peer` completes within the timeout."""
    command = [python, "-P", Path(__file__).with_name("calibration_peers.py"), peer, scores_path, model_name]
    try:
        output = subprocess.run(
            command, stdout=subprocess.PIPE, timeout=PEER_TIMEOUT_SECONDS, check=True
        ).stdout
    except subprocess.TimeoutExpired as error:
        output = error.stdout or b""
        print(f"  {peer}: timed out after {PEER_TIMEOUT_SECONDS} s")
    return map(json.loads, output.splitlines())


def main(python, *cases):
    for case in cases or [f"{design}-{model_name}" for model_name in ("2pl", "3pl") for design in DESIGNS]:
        design, model_name = case.split("-")
        scores = simulate_design(design, model_name)
        wenda_seconds = min(repeat(partial(fit_wenda, scores, model_name), number=1, repeat=10))
        log_likelihood = compute_log_likelihood(scores, *fit_wenda(scores, model_name))
        print(f"{case}: Wenda {wenda_seconds:.4f} s, log-likelihood {log_likelihood:.1f}", flush=True)
        with TemporaryDirectory() as directory:
            np.save(scores_path := Path(directory) / "scores.npy", scores)
            for peer in ("theta-irt", "mirt"):
                for fit in run_peer(python, peer, scores_path, model_name):
                    difference = compute_log_likelihood(scores, *fit["parameters"]) - log_likelihood
                    timing = f"{fit['seconds']:.3f} s, {fit['seconds'] / wenda_seconds:.1f} times Wenda's"
                    print(
                        f"  {peer}, {fit['nodes']} nodes: {timing}; log-likelihood {difference:+.1f}",
                        flush=True,
                    )


if __name__ == "__main__":
    main(*sys.argv[1:])
