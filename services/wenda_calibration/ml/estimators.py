"""Estimators for tables: an MLP ensemble, a model tree ensemble, and a group mean as the baseline.

An estimator is a callable that fits a model. Targets and predictions have shape (rows, outputs).
"""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

import numpy as np

from wenda_bank.response_functions import FloatArray
from wenda_calibration.arrays import Float32Array
from wenda_calibration.ml.ant_colony import ColonyConfig, search_tree
from wenda_calibration.ml.mlp import MlpEnsemble
from wenda_calibration.ml.mlp_training import TrainingConfig, train_ensemble
from wenda_calibration.ml.model_tree import ModelTree, TreeBuilder, TreeEnsemble
from wenda_calibration.ml.preprocessing import (
    Columns,
    Feature,
    ScalingMethod,
    encode_features,
    fit_features,
    is_categorical,
)
from wenda_calibration.ml.progress import ProgressCallback, ignore_progress, scale_progress

type HiddenSizeRule = Literal["auto", "mean", "root"]

MAX_FEATURE_COUNT = 400
MIN_AUTO_HIDDEN_SIZE = 16
MAX_AUTO_HIDDEN_SIZE = 32
BASE_WEIGHT_DECAY = 0.1  # Multiplied by the number of weights per row: fewer rows need more regularization.
MAX_WEIGHT_DECAY = 2.0
MAX_SEARCH_ROW_COUNT = 6000
MAX_SEARCH_CELL_COUNT = 700_000
GROUP_PSEUDO_COUNTS = (0.1, 2, 16)  # The weights, in rows, tried for shrinking group means to the grand mean.


class FittedModel(Protocol):
    def predict(self, columns: Columns) -> FloatArray: ...

    def predict_ablated(self, columns: Columns, names: Iterable[str]) -> Iterator[FloatArray]:
        """Yield the predictions with each of the columns in `names` in turn fixed at its center."""


type Estimator = Callable[[Columns, FloatArray, ProgressCallback], FittedModel]


@dataclass(frozen=True)
class ModelPipeline:
    """An ensemble, preceded by feature encoding and followed by the inverse of the target's scaling."""

    features: list[Feature]
    ensemble: MlpEnsemble | TreeEnsemble
    target_center: float = 0
    target_scale: float = 1

    def predict(self, columns: Columns) -> FloatArray:
        return self._predict_encoded(encode_features(self.features, columns))

    def predict_ablated(self, columns: Columns, names: Iterable[str]) -> Iterator[FloatArray]:
        inputs = encode_features(self.features, columns)
        source_columns = np.array([feature.column for feature in self.features])
        predictions = self._predict_encoded(inputs)
        return (
            self._predict_encoded(inputs * (source_columns != name))
            if name in source_columns
            else predictions
            for name in names
        )

    def _predict_encoded(self, inputs: Float32Array) -> FloatArray:
        outputs = self.ensemble.predict(inputs).reshape(len(inputs), -1)
        predictions: FloatArray = self.target_center + self.target_scale * outputs.astype(float)
        return predictions


@dataclass(frozen=True)
class GroupMeanModel:
    """Predicts the mean of a row's category in `column`; without a known category, the grand mean."""

    grand_mean: float
    column: str | None
    group_means: Mapping[str, float]

    def predict(self, columns: Columns) -> FloatArray:
        categories = columns[self.column or next(iter(columns))]
        return np.array([self.group_means.get(category, self.grand_mean) for category in categories])[:, None]

    def predict_ablated(self, columns: Columns, names: Iterable[str]) -> Iterator[FloatArray]:
        predictions = self.predict(columns)
        return (
            np.full_like(predictions, self.grand_mean) if name == self.column else predictions
            for name in names
        )


def fit_group_mean(
    columns: Columns, targets: FloatArray, on_progress: ProgressCallback = ignore_progress
) -> GroupMeanModel:
    """Fit shrunk group means, selecting the column and the shrinkage by leave-one-out cross-validation."""
    grand_mean = float(targets.mean())
    deviations = targets[:, 0] - grand_mean
    best_model, best_error = GroupMeanModel(grand_mean, None, {}), float(deviations @ deviations)
    for name, column in columns.items():
        if not is_categorical(column):
            continue
        categories, codes = np.unique(column, return_inverse=True)
        sums, counts = np.bincount(codes, deviations), np.bincount(codes)
        for pseudo_count in GROUP_PSEUDO_COUNTS:
            sizes = counts + pseudo_count
            error = float(np.square(deviations - (sums[codes] - deviations) / (sizes[codes] - 1)).sum())
            if error < best_error:
                group_means = dict(zip(categories, grand_mean + sums / sizes, strict=True))
                best_model, best_error = GroupMeanModel(grand_mean, name, group_means), error
    on_progress(1)
    return best_model


@dataclass(frozen=True)
class MlpEstimator:
    """Fits an MLP ensemble: a regression for one output, a classification for one-hot outputs."""

    hidden: HiddenSizeRule | tuple[int, ...] = "auto"
    member_count: int = 30
    scaling: ScalingMethod = "standard"
    config: TrainingConfig = field(default_factory=TrainingConfig)
    seed: int = 0

    def __call__(
        self, columns: Columns, targets: FloatArray, on_progress: ProgressCallback = ignore_progress
    ) -> ModelPipeline:
        rng, output_count = np.random.default_rng(self.seed), targets.shape[1]
        features, inputs = _select_features(columns, targets, self.scaling)
        center, scale = _fit_target_scale(targets) if output_count == 1 else (0, 1)
        scaled_targets = ((targets - center) / scale).astype(np.float32)
        hidden_sizes = compute_hidden_sizes(self.hidden, len(features), output_count)
        ensemble = MlpEnsemble.from_random_weights(
            self.member_count,
            (len(features), *hidden_sizes, output_count),
            rng,
            has_sigmoid_output=output_count > 1,
        )
        weight_decay = min(BASE_WEIGHT_DECAY * ensemble.weights_per_member / len(targets), MAX_WEIGHT_DECAY)
        config = replace(self.config, weight_decay=weight_decay)
        ensemble = train_ensemble(ensemble, inputs, scaled_targets, config, rng, on_progress)
        return ModelPipeline(features, ensemble, center, scale)


def compute_hidden_sizes(
    rule: HiddenSizeRule | tuple[int, ...], input_count: int, output_count: int
) -> tuple[int, ...]:
    """Return the hidden layers' sizes.

    `mean` and `root` are the arithmetic and geometric means of the counts, and `auto` is `mean` clipped.
    """
    if isinstance(rule, tuple):
        return rule
    mean = math.sqrt(input_count * output_count) if rule == "root" else (input_count + output_count) / 2
    size = max(2, round(mean))
    return (min(max(size, MIN_AUTO_HIDDEN_SIZE), MAX_AUTO_HIDDEN_SIZE) if rule == "auto" else size,)


@dataclass(frozen=True)
class ModelTreeEstimator:
    """Fits an ensemble of model trees to one numeric output."""

    config: ColonyConfig = field(default_factory=ColonyConfig)
    tree_count: int = 3
    seed: int = 0

    def __call__(
        self, columns: Columns, targets: FloatArray, on_progress: ProgressCallback = ignore_progress
    ) -> ModelPipeline:
        rng = np.random.default_rng(self.seed)
        features, inputs = _select_features(columns, targets, "standard")
        center, scale = _fit_target_scale(targets)
        scaled_targets = ((targets[:, 0] - center) / scale).astype(np.float32)
        on_tree_progress = scale_progress(on_progress, 1 / self.tree_count)
        trees = [
            self._fit_tree(inputs, scaled_targets, rng, on_tree_progress) for _ in range(self.tree_count)
        ]
        return ModelPipeline(features, TreeEnsemble(trees), center, scale)

    def _fit_tree(
        self,
        inputs: Float32Array,
        targets: Float32Array,
        rng: np.random.Generator,
        on_progress: ProgressCallback,
    ) -> ModelTree:
        """Search for the splits on a subsample if the table is large, and fit the leaves to all rows."""
        sample_size = min(MAX_SEARCH_ROW_COUNT, MAX_SEARCH_CELL_COUNT // inputs.shape[1])
        sample = rng.permutation(len(targets))[:sample_size]
        tree = search_tree(inputs[sample], targets[sample], self.config, rng, on_progress).tree
        return TreeBuilder(inputs, targets, rng).refit_tree(tree) if len(sample) < len(targets) else tree


def _fit_target_scale(targets: FloatArray) -> tuple[float, float]:
    """Return the mean and SD. A constant target gets a negligible scale, so that it is predicted exactly."""
    return float(targets.mean()), float(targets.std()) or sys.float_info.min


def _select_features(
    columns: Columns, targets: FloatArray, scaling: ScalingMethod
) -> tuple[list[Feature], Float32Array]:
    """Return the features and their encoded values; of too many, those most correlated with the targets."""
    features = fit_features(columns, scaling)
    inputs = encode_features(features, columns)
    if len(features) <= MAX_FEATURE_COUNT:
        return features, inputs
    covariances = (targets - targets.mean(axis=0)).T.astype(np.float32) @ inputs
    indices = np.sort(np.argsort(-abs(covariances).max(axis=0) / inputs.std(axis=0))[:MAX_FEATURE_COUNT])
    return [features[index] for index in indices], inputs[:, indices]
