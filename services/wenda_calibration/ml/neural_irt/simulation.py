"""Monte Carlo simulation of exams, as training data.

Each exam draws its own hyperparameters, because networks trained on a single prior fail on real exams.
"""

import math
from dataclasses import dataclass

import numpy as np

from wenda_bank.response_functions import FloatArray, compute_3pl_probability, compute_logistic
from wenda_calibration.arrays import BoolArray

MIN_CANDIDATE_COUNT = 8
MAX_CANDIDATE_COUNT = 1000
MIN_ITEM_COUNT = 4
MAX_ITEM_COUNT = 120
MAX_DIFFICULTY = 5.0


@dataclass(frozen=True)
class SimulatedExam:
    fractions: FloatArray  # (candidates, items): score / max points, or NaN where not presented.
    guessing_mask: BoolArray  # (items,)
    theta: FloatArray
    a: FloatArray
    b: FloatArray
    c: FloatArray


def simulate_exam(rng: np.random.Generator) -> SimulatedExam:
    """Draw an exam's size, parameters and scores. Small classes, the most common case, are oversampled."""
    candidate_count = _interpolate_geometrically(
        MIN_CANDIDATE_COUNT, MAX_CANDIDATE_COUNT, rng.random() ** 1.5
    )
    item_count = _interpolate_geometrically(MIN_ITEM_COUNT, MAX_ITEM_COUNT, rng.random() ** 0.7)
    guessing_mask = _draw_item_mask(item_count, 0.35, rng)
    continuous_mask = _draw_item_mask(item_count, 0.3, rng)
    a, b = _draw_slopes_and_difficulties(item_count, rng)
    c = guessing_mask * compute_logistic(rng.normal(rng.normal(-1.6, 0.4), rng.uniform(0.2, 0.7), item_count))
    theta = rng.standard_normal(candidate_count)
    dispersions = np.where(continuous_mask, rng.uniform(0.05, 0.7) * rng.uniform(0.7, 1.3, item_count), 1)
    fractions = draw_fractions(compute_3pl_probability(theta[:, None], a, b, c), dispersions, rng)
    if rng.random() < 0.2 and item_count > 10:
        fractions[rng.random(fractions.shape) < rng.uniform(0, 0.8)] = np.nan
    return SimulatedExam(fractions, guessing_mask, theta, a, b, c)


def draw_fractions(
    probabilities: FloatArray, dispersions: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """Draw scores with mean P = `probabilities` (candidates, items) and variance dispersion · P (1 - P).

    An item's scores are Bernoulli if its dispersion is 1, and beta-distributed if it is less.
    """
    fractions = (rng.random(probabilities.shape) < probabilities).astype(float)
    continuous_mask = dispersions < 1
    means = probabilities[:, continuous_mask].clip(1e-3, 1 - 1e-3)
    concentrations = 1 / dispersions[continuous_mask] - 1
    fractions[:, continuous_mask] = rng.beta(concentrations * means, concentrations * (1 - means))
    return fractions


def _draw_slopes_and_difficulties(item_count: int, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
    """Draw a and b. Hard items tend to have low slopes, and low slopes tend to have extreme difficulties."""
    slope_z_scores, noise = rng.standard_normal((2, item_count))
    correlation = rng.uniform(-0.8, 0.2)
    a = np.exp(rng.normal(0.05, 0.35) + rng.uniform(0.15, 0.55) * slope_z_scores)
    difficulty_z_scores = correlation * slope_z_scores + np.sqrt(1 - correlation**2) * noise
    b = rng.normal(-0.3, 0.7) + rng.uniform(0.5, 1.6) * difficulty_z_scores
    return a, (b / a ** rng.uniform(0, 0.5)).clip(-MAX_DIFFICULTY, MAX_DIFFICULTY)


def _interpolate_geometrically(minimum: int, maximum: int, fraction: float) -> int:
    return round(minimum * math.pow(maximum / minimum, fraction))


def _draw_item_mask(item_count: int, all_true_probability: float, rng: np.random.Generator) -> BoolArray:
    """Draw a mask that is mixed in 15% of exams, and otherwise all true or all false."""
    true_fraction = rng.random() if rng.random() < 0.15 else float(rng.random() < all_true_probability)
    return rng.random(item_count) < true_fraction
