"""An ensemble of multilayer perceptrons (MLPs), with a batched forward pass and backpropagation.

A hidden unit computes sigmoid(Σ w·x + bias), so a bias is the negative of the classic threshold. A layer's
weights have shape (members, units, fan-in + 1), with the bias last. Its activations have shape
(members, units, rows).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from wenda_calibration.arrays import Float32Array

INFERENCE_BATCH_SIZE = 256  # In rows. The activations of a whole ensemble must fit the CPU cache.


@dataclass(frozen=True)
class MlpEnsemble:
    layers: list[Float32Array]
    has_sigmoid_output: bool = False  # For classification. Otherwise the output units are linear.

    @classmethod
    def from_random_weights(
        cls,
        member_count: int,
        layer_sizes: Sequence[int],
        rng: np.random.Generator,
        has_sigmoid_output: bool = False,
    ) -> Self:
        """Return an ensemble with Glorot (Xavier) uniform initialization.

        `layer_sizes` counts the inputs, the units of each hidden layer, and the outputs.
        """
        layers = []
        for depth, (fan_in, unit_count) in enumerate(pairwise(layer_sizes)):
            gain = 4 if 0 < depth < len(layer_sizes) - 2 else 1  # 4 between two sigmoid layers.
            limit = gain * np.sqrt(6 / (fan_in + unit_count))
            layer = rng.uniform(-limit, limit, (member_count, unit_count, fan_in + 1)).astype(np.float32)
            if depth:  # Sigmoid activations have a mean of about 0.5, which the bias cancels.
                layer[..., -1] = -0.5 * layer[..., :-1].sum(axis=-1)
            layers.append(layer)
        return cls(layers, has_sigmoid_output)

    @property
    def weights_per_member(self) -> int:
        return sum(layer[0].size for layer in self.layers)

    def predict(self, inputs: Float32Array) -> Float32Array:
        """Return the members' mean prediction: shape (rows, features) to (rows, outputs)."""
        mean: Float32Array = self.predict_members(inputs).mean(axis=0)
        return mean

    def predict_members(self, inputs: Float32Array) -> Float32Array:
        """Return each member's prediction: shape (rows, features) to (members, rows, outputs)."""
        outputs = [
            self._run_forward_pass(_append_bias_input(inputs[start : start + INFERENCE_BATCH_SIZE]))[-1]
            for start in range(0, max(len(inputs), 1), INFERENCE_BATCH_SIZE)
        ]
        return np.concatenate(outputs, axis=-1).mT

    def compute_gradients(
        self, inputs: Float32Array, targets: Float32Array, sample_weights: Float32Array
    ) -> list[Float32Array]:
        """Return each layer's gradient of ½ Σ sample weight · (output - target)², by backpropagation.

        `targets` has shape (rows, outputs), and `sample_weights` (members, rows).
        """
        inputs = _append_bias_input(inputs)
        *hidden_activations, outputs = self._run_forward_pass(inputs)
        deltas = (outputs - targets.T) * sample_weights[:, None]
        if self.has_sigmoid_output:
            deltas *= outputs * (1 - outputs)
        gradients = []
        for layer, activations in zip(self.layers[:0:-1], hidden_activations[::-1], strict=True):
            bias_gradient = deltas.sum(axis=-1, keepdims=True)
            gradients.append(np.concatenate([deltas @ activations.mT, bias_gradient], axis=-1))
            transposed_weights = layer[..., :-1].mT
            is_outer_product = transposed_weights.shape[-1] == 1  # Broadcasting is then faster than BLAS.
            deltas = transposed_weights * deltas if is_outer_product else transposed_weights @ deltas
            deltas *= activations
            deltas *= np.subtract(1, activations, out=activations)
        first_gradient = deltas.reshape(-1, len(inputs)) @ inputs
        return [first_gradient.reshape(self.layers[0].shape), *gradients[::-1]]

    def _run_forward_pass(self, inputs: Float32Array) -> list[Float32Array]:
        """Return every layer's activations. Members share `inputs`, so layer 0 is one matrix product."""
        first_layer, *later_layers = self.layers
        preactivations = first_layer.reshape(-1, first_layer.shape[-1]) @ inputs.T
        preactivations = preactivations.reshape(*first_layer.shape[:2], len(inputs))
        activations = []
        for layer in later_layers:
            activations.append(_apply_sigmoid(preactivations))
            preactivations = layer[..., :-1] @ activations[-1]
            preactivations += layer[..., -1:]
        return [*activations, _apply_sigmoid(preactivations) if self.has_sigmoid_output else preactivations]


def _append_bias_input(inputs: Float32Array) -> Float32Array:
    return np.concatenate([inputs, np.ones((len(inputs), 1), inputs.dtype)], axis=1)


def _apply_sigmoid(values: Float32Array) -> Float32Array:
    """Overwrite `values` with their sigmoid. It is in place because these arrays dominate the run time."""
    np.negative(values, out=values)
    with np.errstate(over="ignore"):
        np.exp(values, out=values)
    values += 1
    return np.reciprocal(values, out=values)
