"""Seeded simulation of items with known parameters, and of their responses."""

from dataclasses import dataclass
from math import isnan

import numpy as np

from wenda_bank.formats.results import ChoiceMatrix, ScoreMatrix
from wenda_bank.response_functions import compute_3pl_probability


@dataclass
class TrueParameters:
    a: np.ndarray
    b: np.ndarray
    c: float = 0

    @classmethod
    def from_seed(cls, item_count, seed=0, c=0):
        rng = np.random.default_rng(seed)
        return cls(rng.lognormal(0.2, 0.25, item_count), rng.normal(0, 0.9, item_count), c)

    @property
    def item_ids(self):
        return [f"q{number}" for number in range(1, len(self.a) + 1)]

    def simulate_scores(self, candidate_count, ability=0, seed=1):
        """Return dichotomous scores (candidates, items) of a N(`ability`, 1) population."""
        rng = np.random.default_rng(seed)
        theta = rng.normal(ability, 1, (candidate_count, 1))
        probabilities = compute_3pl_probability(theta, self.a, self.b, self.c)
        return (rng.random(probabilities.shape) < probabilities).astype(float)


def build_score_matrix(scores, **fields):
    """Return a `ScoreMatrix` with candidates s1, s2, ... and items q1, q2, ..."""
    scores = np.asarray(scores, float)
    candidate_ids = [f"s{row + 1}" for row in range(scores.shape[0])]
    item_ids = [f"q{column + 1}" for column in range(scores.shape[1])]
    return ScoreMatrix(candidate_ids, item_ids, scores, np.zeros(scores.shape, bool), **fields)


def simulate_choices(scores, seed=2):
    """Return option codes: 1 (A) for a correct response, and a random one of 2 to 4 (B to D) otherwise."""
    distractor_codes = np.random.default_rng(seed).integers(2, 5, scores.shape)
    return np.where(scores == 1, 1, distractor_codes).astype(np.int32)


def grade_choices(codes, keys):
    """Return the `ScoreMatrix` of the option `codes` under `keys`."""
    labels = ["", *"ABCD"]
    scores = codes == [labels.index(key) for key in keys]
    return build_score_matrix(scores, choices=ChoiceMatrix(codes, labels, list(keys)))


def build_result_rows(scores, item_ids, **fields):
    """Return the `results` of a `results.graded` event. NaN scores are omitted."""
    return [
        {
            "candidate": f"s{number}",
            "scores": {
                item_id: score for item_id, score in zip(item_ids, row, strict=True) if not isnan(score)
            },
            **fields,
        }
        for number, row in enumerate(scores.tolist(), 1)
    ]


def compute_rmse(actual, expected):
    return float(np.sqrt(np.mean((np.array(actual) - expected) ** 2)))
