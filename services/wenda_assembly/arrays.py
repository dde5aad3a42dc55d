"""Array type aliases, and top-k selection."""

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]
type Float32Array = NDArray[np.float32]
type IntArray = NDArray[np.intp]
type BoolArray = NDArray[np.bool_]


def select_top_indices(scores: FloatArray, count: int) -> IntArray:
    """Return the indices of the `count` highest `scores`, unordered. Scores of -inf are never selected."""
    indices = np.argpartition(scores, -count)[-count:] if count < len(scores) else np.arange(len(scores))
    return indices[scores[indices] > -np.inf]
