"""Item response functions and their Fisher information, logistic with D = 1. Arguments broadcast."""

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]


def compute_logistic(logits: FloatArray) -> FloatArray:
    """Return 1 / (1 + exp(-logits)), computed with tanh so that it cannot overflow."""
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def compute_3pl_probability(theta: FloatArray, a: FloatArray, b: FloatArray, c: FloatArray) -> FloatArray:
    """Return the probability of a correct response, P = c + (1 - c) · logistic(a (θ - b))."""
    return c + (1 - c) * compute_logistic(a * (theta - b))


def compute_3pl_information(theta: FloatArray, a: FloatArray, b: FloatArray, c: FloatArray) -> FloatArray:
    """Return the 3PL item information, a² · (1 - P) / P · ((P - c) / (1 - c))²."""
    probability_2pl = compute_logistic(a * (theta - b))
    probability = np.maximum(c + (1 - c) * probability_2pl, np.finfo(float).tiny)
    information: FloatArray = a**2 * (1 - probability) / probability * probability_2pl**2
    return information


def compute_gpcm_probabilities(theta: FloatArray, a: FloatArray, steps: FloatArray) -> FloatArray:
    """Return the generalized partial credit model's P(score = k) ∝ exp(Σ_{j ≤ k} a (θ - step_j)).

    `steps` has shape (..., step_count), and the result (..., step_count + 1).
    """
    logits = np.cumsum(_pad_last_axis(_compute_step_logits(theta, a, steps), first=0), axis=-1)
    probabilities: FloatArray = np.exp(logits - logits.max(axis=-1, keepdims=True))
    probabilities /= probabilities.sum(axis=-1, keepdims=True)
    return probabilities


def compute_gpcm_information(theta: FloatArray, a: FloatArray, steps: FloatArray) -> FloatArray:
    """Return the generalized partial credit model's item information, a² · Var(score)."""
    probabilities = compute_gpcm_probabilities(theta, a, steps)
    scores = np.arange(probabilities.shape[-1])
    return np.multiply(a**2, probabilities @ scores**2 - (probabilities @ scores) ** 2)


def compute_graded_probabilities(theta: FloatArray, a: FloatArray, steps: FloatArray) -> FloatArray:
    """Return the graded response model's P(score = k) = P(score ≥ k) - P(score ≥ k + 1).

    P(score ≥ k) = logistic(a (θ - step_k)). The shapes are those of `compute_gpcm_probabilities`.
    """
    return -np.diff(_compute_cumulative_probabilities(theta, a, steps), axis=-1)


def compute_graded_information(theta: FloatArray, a: FloatArray, steps: FloatArray) -> FloatArray:
    """Return the graded response model's item information, Σ_k P'(score = k)² / P(score = k)."""
    cumulative = _compute_cumulative_probabilities(theta, a, steps)
    derivatives = np.diff(cumulative * (1 - cumulative), axis=-1)
    probabilities = np.maximum(-np.diff(cumulative, axis=-1), np.finfo(float).tiny)
    information: FloatArray = a**2 * (derivatives**2 / probabilities).sum(axis=-1)
    return information


def _compute_cumulative_probabilities(theta: FloatArray, a: FloatArray, steps: FloatArray) -> FloatArray:
    return _pad_last_axis(compute_logistic(_compute_step_logits(theta, a, steps)), first=1, last=0)


def _compute_step_logits(theta: FloatArray, a: FloatArray, steps: FloatArray) -> FloatArray:
    return np.expand_dims(a, -1) * (np.expand_dims(theta, -1) - steps)


def _pad_last_axis(values: FloatArray, first: float, last: float | None = None) -> FloatArray:
    ones = np.ones((*values.shape[:-1], 1))
    return np.concatenate([first * ones, values, *([] if last is None else [last * ones])], axis=-1)
