"""The item response functions of a whole test and their derivatives, evaluated at the quadrature nodes.

`parameters` has shape (items, parameters) and is in slope-intercept form: each row holds the slope a, an
intercept d = -a·b for each step, and logit c. Rows are padded to one width, so that the rest of the package
is independent of which model an item follows. Priors and reported values use the *difficulty form* of the
same row: log a, each step's b, and logit c.
"""

from collections.abc import Callable, Sequence

import numpy as np

from wenda_bank.response_functions import (
    FloatArray,
    compute_3pl_probability,
    compute_gpcm_probabilities,
    compute_graded_probabilities,
    compute_logistic,
)
from wenda_calibration.irt.models import ItemModel

QUADRATURE_NODES = np.linspace(-6, 6, 61)
MIN_PROBABILITY = 1e-13
NO_GUESSING_LOGIT = -50.0

# Indices on the parameters axis.
SLOPE = 0
FIRST_STEP = 1
STEPS = slice(1, -1)
GUESSING = -1

# Maps the nodes, a (items, 1), b (items, steps) and c (items, 1) to P(category), with shape
# (items, categories, nodes), and ∂ log P / ∂ d, with shape (items, steps, categories, nodes).
type _ModelEvaluator = Callable[
    [FloatArray, FloatArray, FloatArray, FloatArray], tuple[FloatArray, FloatArray]
]


def _evaluate_dichotomous(
    nodes: FloatArray, a: FloatArray, b: FloatArray, c: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Evaluate the 3PL model, of which the Rasch, 2PL and continuous models' curves are special cases."""
    correct = compute_3pl_probability(nodes, a, b, c).clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    incorrect, without_guessing = 1 - correct, (correct - c) / (1 - c)
    gradients = np.stack([-without_guessing, without_guessing * incorrect / correct], 1)
    return np.stack([incorrect, correct], 1), gradients[:, None]


def _evaluate_gpcm(
    nodes: FloatArray, a: FloatArray, b: FloatArray, _c: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Evaluate the generalized partial credit model: ∂ log P(k) / ∂ d_s = [k ≥ s] - P(score ≥ s)."""
    probabilities = compute_gpcm_probabilities(nodes, a, b[:, None]).swapaxes(1, 2).clip(MIN_PROBABILITY)
    includes_step = np.triu(np.ones((b.shape[1], b.shape[1] + 1)), 1)
    return probabilities, includes_step[..., None] - (includes_step @ probabilities)[:, :, None]


def _evaluate_graded(
    nodes: FloatArray, a: FloatArray, b: FloatArray, _c: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Evaluate the graded response model: P(k) = P(score ≥ k) - P(score ≥ k + 1)."""
    probabilities = compute_graded_probabilities(nodes, a, b[:, None]).swapaxes(1, 2).clip(MIN_PROBABILITY)
    cumulative = compute_logistic(a[..., None] * (nodes - b[..., None]))
    signs = np.diff(np.eye(b.shape[1] + 1), axis=0)[..., None]
    return probabilities, signs * (cumulative * (1 - cumulative))[:, :, None] / probabilities[:, None]


def _get_evaluator(model: ItemModel) -> _ModelEvaluator:
    if model.step_count == 1:
        return _evaluate_dichotomous
    return _evaluate_gpcm if model.name == "gpcm" else _evaluate_graded


class ResponseFunctions:
    """The response functions of items with any mix of models.

    `used_mask` marks the parameters that an item's model has, and `free_mask` those that are estimated;
    both have shape (items, parameters). They differ only in the Rasch model's fixed slope.
    """

    def __init__(self, models: Sequence[ItemModel]) -> None:
        self.models = models
        self.step_counts = np.array([model.step_count for model in models])
        self.guessing_mask = np.array([model.has_guessing for model in models])
        self.graded_mask = np.array([model.name == "graded" for model in models])
        step_mask = np.arange(self.step_counts.max()) < self.step_counts[:, None]
        self.step_weights = step_mask / self.step_counts[:, None]
        self.used_mask = np.column_stack([np.ones(len(models), bool), step_mask, self.guessing_mask])
        self.free_mask = self.used_mask.copy()
        self.free_mask[:, SLOPE] = [model.name != "rasch" for model in models]
        groups: dict[tuple[_ModelEvaluator, int], list[int]] = {}
        for item, model in enumerate(models):
            groups.setdefault((_get_evaluator(model), model.step_count), []).append(item)
        self._model_groups = {key: np.array(items) for key, items in groups.items()}

    def evaluate(
        self, parameters: FloatArray, nodes: FloatArray = QUADRATURE_NODES
    ) -> tuple[FloatArray, FloatArray]:
        """Return the category probabilities P and the gradients of log P with respect to `parameters`.

        Their shapes are (items, categories, nodes) and (items, parameters, categories, nodes).
        """
        item_count, parameter_count = parameters.shape
        probabilities = np.full((item_count, parameter_count - 1, len(nodes)), MIN_PROBABILITY)
        gradients = np.zeros((item_count, parameter_count, parameter_count - 1, len(nodes)))
        a, c = parameters[:, :1], compute_logistic(parameters[:, GUESSING:])
        b = -parameters[:, STEPS] / a
        for (evaluate_model, step_count), items in self._model_groups.items():
            group_probabilities, step_gradients = evaluate_model(
                nodes, a[items], b[items, :step_count], c[items]
            )
            probabilities[items, : step_count + 1] = group_probabilities
            gradients[items, 1 : step_count + 1, : step_count + 1] = step_gradients
        gradients[:, SLOPE] = nodes * gradients[:, STEPS].sum(axis=1)
        if self.guessing_mask.any():
            gradients[:, GUESSING, 0] = -c
            gradients[:, GUESSING, 1] = c * probabilities[:, 0] / probabilities[:, 1]
        return probabilities, gradients

    def compute_step_means(self, parameters: FloatArray) -> FloatArray:
        """Return the mean of each item's step parameters. In difficulty form, it is the item's b."""
        means: FloatArray = (parameters[:, STEPS] * self.step_weights).sum(axis=1)
        return means

    def compute_expected_fractions(self, probabilities: FloatArray) -> FloatArray:
        """Return the item characteristic curves Σ_k k·P(k) / step_count, with shape (items, nodes)."""
        fractions: FloatArray = np.arange(probabilities.shape[1]) @ probabilities / self.step_counts[:, None]
        return fractions

    def compute_information(self, parameters: FloatArray, nodes: FloatArray = QUADRATURE_NODES) -> FloatArray:
        """Return the item information functions Σ_k P(k)·(∂ log P(k) / ∂θ)², with shape (items, nodes).

        Every step's logit is a·θ + d, so ∂/∂θ is a times the sum of ∂/∂d over the steps.
        """
        probabilities, gradients = self.evaluate(parameters, nodes)
        information: FloatArray = (probabilities * gradients[:, STEPS].sum(axis=1) ** 2).sum(axis=1)
        return parameters[:, :1] ** 2 * information


def to_difficulty_form(parameters: FloatArray) -> FloatArray:
    """Convert (a, d, logit c) to (log a, b, logit c) along the last axis."""
    difficulty_form = parameters.copy()
    difficulty_form[..., SLOPE] = np.log(abs(parameters[..., SLOPE]))
    difficulty_form[..., STEPS] /= -parameters[..., :1]
    return difficulty_form


def to_intercept_form(difficulty_form: FloatArray) -> FloatArray:
    """Convert (log a, b, logit c) to (a, d, logit c) along the last axis."""
    parameters = difficulty_form.copy()
    parameters[..., SLOPE] = np.exp(difficulty_form[..., SLOPE])
    parameters[..., STEPS] *= -parameters[..., :1]
    return parameters


def compute_difficulty_form_jacobian(parameters: FloatArray) -> FloatArray:
    """Return the Jacobian of `to_difficulty_form`, with shape (items, parameters, parameters)."""
    item_count, parameter_count = parameters.shape
    inverse_slopes, steps = 1 / parameters[:, :1], np.arange(1, parameter_count - 1)
    jacobian = np.zeros((item_count, parameter_count, parameter_count))
    jacobian[:, SLOPE, :1] = inverse_slopes
    jacobian[:, STEPS, SLOPE] = parameters[:, STEPS] * inverse_slopes**2
    jacobian[:, steps, steps] = -inverse_slopes
    jacobian[:, GUESSING, GUESSING] = 1
    return jacobian
