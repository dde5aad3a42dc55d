"""Feature encoding: one-hot encoding, missing-value indicators, scaling and mean imputation."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from wenda_bank.response_functions import FloatArray
from wenda_calibration.arrays import Float32Array, IndexArray

# Numeric, with NaN for a missing value; or categorical, with dtype `object` and "" for a missing value.
type Column = NDArray[Any]
type Columns = Mapping[str, Column]
type ScalingMethod = Literal["standard", "range"]

MAX_CATEGORY_COUNT = 40  # For each column; the most frequent are kept.
MIN_ROWS_PER_CATEGORY = 2
MAX_SCALED_VALUE = 5.0  # Values are clipped, so that one outlier cannot dominate a fit or a prediction.
RANGE_MARGIN = 0.1
MIN_RANGE = 1e-100  # With less, the variance would underflow to 0.


@dataclass(frozen=True)
class Feature:
    """A numeric column, or the indicator that a column equals `category`. The category "" means missing."""

    column: str
    category: str | None = None
    center: float = 0
    scale: float = 1

    def extract_values(self, columns: Columns) -> FloatArray:
        """Return the unscaled values, with shape (rows,)."""
        values = columns[self.column]
        if self.category is not None:
            values = values == self.category if is_categorical(values) else np.isnan(values)
        return values.astype(float)


def is_categorical(column: Column) -> bool:
    return column.dtype == object


def fit_features(columns: Columns, scaling: ScalingMethod = "standard") -> list[Feature]:
    """Return the features that vary in `columns`, each with its center and scale.

    If none varies, one constant feature is returned, from which an estimator fits the mean.
    """
    features = []
    for feature in _iter_unscaled_features(columns):
        values = feature.extract_values(columns)
        values = values[~np.isnan(values)]
        if len(values) and np.ptp(values) > MIN_RANGE:
            features.append(_fit_scale(feature, values, scaling))
    return features or [Feature(next(iter(columns)), "")]


def encode_features(features: list[Feature], columns: Columns) -> Float32Array:
    """Return the scaled inputs, with shape (rows, features). A missing number is imputed with its center."""
    inputs = np.column_stack(
        [(feature.extract_values(columns) - feature.center) / feature.scale for feature in features]
    )
    return np.nan_to_num(inputs).clip(-MAX_SCALED_VALUE, MAX_SCALED_VALUE).astype(np.float32)


def take_rows(columns: Columns, rows: IndexArray) -> dict[str, Column]:
    return {name: column[rows] for name, column in columns.items()}


def _iter_unscaled_features(columns: Columns) -> Iterator[Feature]:
    for name, column in columns.items():
        if is_categorical(column):
            for category, row_count in Counter(column).most_common(MAX_CATEGORY_COUNT):
                if row_count >= MIN_ROWS_PER_CATEGORY:
                    yield Feature(name, category)
        else:
            yield from (Feature(name), Feature(name, ""))


def _fit_scale(feature: Feature, values: FloatArray, scaling: ScalingMethod) -> Feature:
    if feature.category is not None:  # Standardizing would give a rare category very large values.
        return replace(feature, center=float(values.mean()), scale=0.5)
    if scaling == "standard":
        return replace(feature, center=float(values.mean()), scale=float(values.std()))
    minimum, maximum = float(values.min()), float(values.max())
    return replace(
        feature, center=(minimum + maximum) / 2, scale=(1 + RANGE_MARGIN) * (maximum - minimum) / 2
    )
