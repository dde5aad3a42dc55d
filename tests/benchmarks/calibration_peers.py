"""Fits one score matrix with a peer library. `calibration.py` runs this file in the peers' environment."""

import json
import sys
from time import perf_counter

import numpy as np

MAX_REPEAT_COUNT = 10
TIME_LIMIT_SECONDS = 3


def fit_theta(scores, model_name, node_count):
    import theta

    fit = theta.fit(scores, model_name.upper(), n_points=node_count)
    return fit.a, fit.b, fit.c


def fit_mirt(scores, model_name, node_count):
    import mirt

    responses = np.nan_to_num(scores, nan=-1).astype(int)
    fit = mirt.fit_mirt(
        responses, model=model_name.upper(), n_quadpts=node_count, compute_standard_errors=False
    )
    parameters = fit.model.parameters
    difficulties = parameters["difficulty"]
    return parameters["discrimination"], difficulties, parameters.get("guessing", np.zeros_like(difficulties))


def main(peer, scores_path, model_name):
    """Print a JSON line for each grid size, with its minimum time."""
    fit_peer, scores = {"theta-irt": fit_theta, "mirt": fit_mirt}[peer], np.load(scores_path)
    warmup_count = 1 if peer == "theta-irt" else 0  # Its first call includes JIT compilation.
    for node_count in (21, 61):
        durations = []
        while len(durations) < MAX_REPEAT_COUNT and sum(durations[warmup_count:]) < TIME_LIMIT_SECONDS:
            started_at = perf_counter()
            parameters = [
                np.asarray(values, float).ravel().tolist()
                for values in fit_peer(scores, model_name, node_count)
            ]
            durations.append(perf_counter() - started_at)
        print(
            json.dumps({"nodes": node_count, "seconds": min(durations), "parameters": parameters}), flush=True
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
