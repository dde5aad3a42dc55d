"""Mini-batch training of an MLP ensemble: AdamW, weight averaging, learning rate decay and early stopping.

All members train at once, each with its own validation fold.
"""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from wenda_calibration.arrays import BoolArray, Float32Array, IndexArray
from wenda_calibration.ml.mlp import MlpEnsemble
from wenda_calibration.ml.progress import ProgressCallback, ignore_progress

VALIDATION_FOLD_COUNT = 10
MAX_VALIDATION_ROW_COUNT = 5000
TARGET_SSE = 0.001  # Training stops when every member's sum of squared errors is below it.
MIN_RELATIVE_IMPROVEMENT = 0.002  # A smaller decrease in the validation error counts as a plateau.
LEARNING_RATE_DIVISOR = 4
# The exponential moving average (EMA) of the weights, which removes mini-batch noise.
EMA_INTERVAL_STEPS = 5
EMA_RATE = 0.2
ADAM_BETA_1 = 0.9
ADAM_BETA_2 = 0.99
ADAM_EPSILON = 1e-7


@dataclass(frozen=True)
class TrainingConfig:
    learning_rate: float = 0.02
    weight_decay: float = 0.0  # Each step multiplies the weights by 1 - learning rate · weight decay.
    batch_size: int = 128
    steps_per_validation: int = 25
    max_validation_count: int = 120
    plateau_length: int = 4  # Validations without improvement, after which the learning rate is reduced.
    max_rate_reductions: int = 2  # The next plateau stops the training.


def train_ensemble(
    ensemble: MlpEnsemble,
    inputs: Float32Array,
    targets: Float32Array,
    config: TrainingConfig,
    rng: np.random.Generator,
    on_progress: ProgressCallback = ignore_progress,
) -> MlpEnsemble:
    """Train `ensemble` in place, and return the checkpoint of its EMA with the lowest validation error.

    `inputs` has shape (rows, features), and `targets` (rows, outputs).
    """
    member_count, row_count = len(ensemble.layers[0]), len(inputs)
    fold_count = min(VALIDATION_FOLD_COUNT, row_count)
    validation_mask = rng.permutation(row_count) % fold_count == np.arange(member_count)[:, None] % fold_count
    sample_weights = (~validation_mask / min(row_count, config.batch_size)).astype(np.float32)
    validation_rows = rng.permutation(row_count)[:MAX_VALIDATION_ROW_COUNT]
    batches = _iter_batches(row_count, config.batch_size, rng)
    optimizer, averaged_ensemble = _AdamW(ensemble.layers, config), deepcopy(ensemble)
    best_ensemble, best_error = ensemble, np.inf
    stalled_count, reduction_count, remaining_fraction = 0, 0, 1.0
    for _ in range(config.max_validation_count):
        for step in range(1, config.steps_per_validation + 1):
            batch = next(batches)
            optimizer.apply_gradients(
                ensemble.compute_gradients(inputs[batch], targets[batch], sample_weights[:, batch])
            )
            if step % EMA_INTERVAL_STEPS == 0:
                for averaged_layer, layer in zip(averaged_ensemble.layers, ensemble.layers, strict=True):
                    averaged_layer += EMA_RATE * (layer - averaged_layer)
        residuals = averaged_ensemble.predict_members(inputs[validation_rows]) - targets[validation_rows]
        error = _estimate_ensemble_error(residuals, validation_mask[:, validation_rows])
        stalled_count = 0 if error < (1 - MIN_RELATIVE_IMPROVEMENT) * best_error else stalled_count + 1
        if error < best_error:
            best_ensemble, best_error = deepcopy(averaged_ensemble), error
        on_progress(1 / config.max_validation_count)
        remaining_fraction -= 1 / config.max_validation_count
        if stalled_count == config.plateau_length:
            stalled_count, reduction_count = 0, reduction_count + 1
            optimizer.learning_rate /= LEARNING_RATE_DIVISOR
        if reduction_count > config.max_rate_reductions or (residuals**2).sum(axis=(1, 2)).max() < TARGET_SSE:
            break
    on_progress(remaining_fraction)
    return best_ensemble


def _iter_batches(row_count: int, batch_size: int, rng: np.random.Generator) -> Iterator[IndexArray]:
    """Yield row indices indefinitely, reshuffling for each epoch."""
    while True:
        yield from np.array_split(rng.permutation(row_count), max(1, round(row_count / batch_size)))


def _estimate_ensemble_error(residuals: Float32Array, validation_mask: BoolArray) -> float:
    """Return the out-of-bag estimate of the whole ensemble's sum of squared errors.

    `residuals` has shape (members, rows, outputs), and `validation_mask` (members, rows). The mean of the k
    members that held a row out has a squared error above that of all m by their variance · (1/k - 1/m).
    Stopping each member at its own minimum would be too early, since averaging cancels most overfitting.
    """
    member_counts, mask = validation_mask.sum(axis=0)[:, None], validation_mask[..., None]
    means = residuals.sum(axis=0, where=mask) / member_counts.clip(1)
    variances = ((residuals - means) ** 2).sum(axis=0, where=mask) / (member_counts - 1).clip(1)
    return float((means**2 - variances * (1 / member_counts.clip(1) - 1 / len(residuals))).sum())


class _AdamW:
    """Adam with decoupled weight decay (Kingma and Ba, 2015; Loshchilov and Hutter, 2019)."""

    def __init__(self, layers: list[Float32Array], config: TrainingConfig) -> None:
        self.learning_rate = config.learning_rate
        self._weight_decay = config.weight_decay
        self._step_count = 0
        self._state = [(layer, np.zeros_like(layer), np.zeros_like(layer)) for layer in layers]

    def apply_gradients(self, gradients: list[Float32Array]) -> None:
        """Update the layers in place, overwriting `gradients`.

        The moments are stored as decayed sums; their bias corrections are folded into the step size.
        """
        self._step_count += 1
        first_correction = (1 - ADAM_BETA_1) / (1 - ADAM_BETA_1**self._step_count)
        second_correction = (1 - ADAM_BETA_2) / (1 - ADAM_BETA_2**self._step_count)
        for (layer, first_moment, second_moment), buffer in zip(self._state, gradients, strict=True):
            first_moment *= ADAM_BETA_1
            first_moment += buffer
            second_moment *= ADAM_BETA_2
            second_moment += np.square(buffer, out=buffer)
            np.sqrt(second_moment, out=buffer)
            buffer += ADAM_EPSILON
            np.divide(first_moment, buffer, out=buffer)
            buffer *= self.learning_rate * first_correction / second_correction**0.5
            layer *= 1 - self.learning_rate * self._weight_decay
            layer -= buffer
