"""A model tree: a regression tree with a partial least squares (PLS) model in each leaf.

Each node fits PLS to its parent's residuals, and adds that fit multiplied by a cross-validated shrinkage
factor. A small leaf is thus regularized towards its ancestors, and its model is still one linear equation.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from wenda_bank.response_functions import FloatArray
from wenda_calibration.arrays import Float32Array, IndexArray

FOLD_COUNT = 5
MAX_COMPONENT_COUNT = 60
MIN_ROWS_PER_COMPONENT = 10
MAX_COMPONENTS_WITHOUT_IMPROVEMENT = 3
NULL_GAIN_PER_FEATURE = 6  # In multiples of the node's mean squared error.
MIN_SHRINKAGE_LIMIT = 0.25


@dataclass(frozen=True)
class TreeSplit:
    feature_index: int
    threshold: float
    left: ModelTree  # For rows whose feature is at most `threshold`.
    right: ModelTree


@dataclass(frozen=True)
class ModelTree:
    """A subtree. Without a `split` it is a leaf, and predicts with its linear model."""

    coefficients: Float32Array  # (features,)
    intercept: float
    row_count: int
    target_mean: float
    split: TreeSplit | None = None

    def predict(self, inputs: Float32Array) -> FloatArray:
        """Return the predictions: shape (rows, features) to (rows,)."""
        if not (split := self.split):
            return (inputs @ self.coefficients + self.intercept).astype(float)
        predictions, left_mask = np.empty(len(inputs)), inputs[:, split.feature_index] <= split.threshold
        predictions[left_mask] = split.left.predict(inputs[left_mask])
        predictions[~left_mask] = split.right.predict(inputs[~left_mask])
        return predictions


@dataclass(frozen=True)
class TreeEnsemble:
    """The mean of a few trees, which reduces the variance that their randomized search causes."""

    trees: list[ModelTree]

    def predict(self, inputs: Float32Array) -> FloatArray:
        mean: FloatArray = np.mean([tree.predict(inputs) for tree in self.trees], axis=0)
        return mean


@dataclass(frozen=True)
class FittedNode:
    """A subset of the training rows, and the linear model fitted to it."""

    rows: IndexArray
    residuals: Float32Array  # (rows, folds + 1): of the fit without each fold, then of the fit to all rows.
    cv_error: float  # The cross-validated sum of squared errors.
    leaf: ModelTree


class TreeBuilder:
    """Fits nodes to `inputs` (rows, features) and `targets` (rows,), with one assignment of rows to folds."""

    def __init__(self, inputs: Float32Array, targets: Float32Array, rng: np.random.Generator) -> None:
        self.inputs = inputs
        self._targets = targets
        self._folds = rng.permutation(len(inputs)) % FOLD_COUNT
        zero_model = ModelTree(np.zeros(inputs.shape[1], np.float32), 0, 0, 0)
        residuals = np.tile(targets[:, None], FOLD_COUNT + 1)
        self.root = self._fit_node(np.arange(len(inputs)), residuals, zero_model, null_gain=0)

    def split_node(
        self, node: FittedNode, feature_index: int, threshold: float
    ) -> tuple[FittedNode, FittedNode]:
        """Return the left and right children of `node`."""
        left_mask = self.inputs[node.rows, feature_index] <= threshold
        null_gain = NULL_GAIN_PER_FEATURE * self.inputs.shape[1] * node.cv_error / len(node.rows)
        left, right = (
            self._fit_node(node.rows[mask], node.residuals[mask], node.leaf, null_gain)
            for mask in (left_mask, ~left_mask)
        )
        return left, right

    def refit_tree(self, tree: ModelTree, node: FittedNode | None = None) -> ModelTree:
        """Return a tree with the splits of `tree`, and with linear models fitted to this builder's rows."""
        node = node or self.root
        if not (split := tree.split):
            return node.leaf
        left, right = self.split_node(node, split.feature_index, split.threshold)
        split = replace(
            split, left=self.refit_tree(split.left, left), right=self.refit_tree(split.right, right)
        )
        return replace(node.leaf, split=split)

    def _fit_node(
        self, rows: IndexArray, residuals: Float32Array, parent: ModelTree, null_gain: float
    ) -> FittedNode:
        """Fit PLS to `residuals`, selecting the component count and the shrinkage by cross-validation."""
        folds = self._folds[rows]
        held_out_cells = np.arange(len(rows)), folds
        training_weights = np.ones_like(residuals)
        training_weights[held_out_cells] = 0
        inputs = self.inputs[rows]
        input_means = inputs.mean(axis=0)
        inputs -= input_means
        training_counts = training_weights.sum(axis=0).clip(1)
        offsets = (training_weights * residuals).sum(axis=0) / training_counts
        observed = residuals[held_out_cells]
        best_error, stalled_count = np.inf, 0
        for coefficients, fitted in _iter_candidate_fits(inputs, residuals - offsets, training_weights):
            predicted = fitted[held_out_cells] + offsets[folds]
            shrinkage = _compute_shrinkage(predicted, observed, null_gain)
            error = float(np.square(observed - shrinkage * predicted).sum())
            stalled_count += 1
            if error < best_error:
                best_error, stalled_count, best_fit = error, 0, (shrinkage, coefficients[:, -1], fitted)
            if stalled_count > MAX_COMPONENTS_WITHOUT_IMPROVEMENT:
                break
        shrinkage, coefficients, fitted = best_fit
        leaf = ModelTree(
            parent.coefficients + shrinkage * coefficients,
            parent.intercept + shrinkage * float(offsets[-1] - input_means @ coefficients),
            len(rows),
            float(self._targets[rows].mean()),
        )
        return FittedNode(rows, residuals - shrinkage * (fitted + offsets), best_error, leaf)


def iter_pls_path(
    inputs: Float32Array, targets: Float32Array, training_weights: Float32Array
) -> Iterator[tuple[Float32Array, Float32Array]]:
    """Yield the PLS1 coefficients (features, fits) and fitted values (rows, fits) for 1, 2, ... components.

    `inputs` (rows, features) and `targets` (rows, fits) are centered. Each fit has a column of `targets`, and
    trains on the rows that are 1 in its column of `training_weights`. PLS with k components equals k steps of
    conjugate gradients on the normal equations (Phatak and de Hoog, 2002), which needs no deflation.
    """
    fitted = np.zeros_like(targets)
    direction = covariances = inputs.T @ (training_weights * targets)
    coefficients, squared_norms = np.zeros_like(direction), (covariances**2).sum(axis=0)
    tolerances = np.float32(1e-9) * squared_norms + np.float32(1e-20)
    while (squared_norms > tolerances).any():
        scores = inputs @ direction
        curvatures = (training_weights * scores**2).sum(axis=0) + np.float32(1e-20)
        step_sizes: Float32Array = np.where(squared_norms > tolerances, squared_norms / curvatures, 0)
        coefficients, fitted = coefficients + step_sizes * direction, fitted + step_sizes * scores
        yield coefficients, fitted
        covariances = inputs.T @ (training_weights * (targets - fitted))
        previous_norms, squared_norms = squared_norms, (covariances**2).sum(axis=0)
        direction = covariances + squared_norms / np.maximum(previous_norms, tolerances) * direction


def _iter_candidate_fits(
    inputs: Float32Array, targets: Float32Array, training_weights: Float32Array
) -> Iterator[tuple[Float32Array, Float32Array]]:
    """Yield the fit with no components, then the PLS path as far as the number of rows supports."""
    yield np.zeros((inputs.shape[1], targets.shape[1]), np.float32), np.zeros_like(targets)
    max_component_count = min(MAX_COMPONENT_COUNT, 1 + len(inputs) // MIN_ROWS_PER_COMPONENT)
    yield from islice(iter_pls_path(inputs, targets, training_weights), max_component_count)


def _compute_shrinkage(predicted: Float32Array, observed: Float32Array, null_gain: float) -> float:
    """Return the least-squares multiplier of `predicted`, limited to offset the search's selection bias.

    `null_gain` is a decrease in squared error that the search could plausibly find in pure noise.
    """
    cross_product, squared_norm = float(predicted @ observed), float(predicted @ predicted)
    if cross_product <= 0:
        return 0
    gain = cross_product**2 / squared_norm
    return min(cross_product / squared_norm, max(gain / (gain + null_gain), MIN_SHRINKAGE_LIMIT))
