"""One-vs-rest L2-loss linear SVMs without a bias, fitted by dual coordinate descent (Hsieh et al. 2008).

For each entry, the weights w minimize

    |w|² / 2 + Σ max(0, sign · (target − w·x))² / (2 · inverse_cost)

over the cases x. The target is 1 for the entry's positive cases, and `NEGATIVE_TARGET` for the others.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from wenda_mail.matching.case_base import CaseBase
from wenda_mail.matching.sparse import CsrArrays, Float32Array, Int32Array, get_csr_arrays

NEGATIVE_TARGET = -0.1
EPOCH_COUNT = 6
APPROXIMATE_EPOCH_COUNT = 3
PRUNING_THRESHOLD = 0.003
ENTRY_BATCH_SIZE = 32  # Entries that share each pass over the cases. Only their weights are dense at a time.


def fit_svm(vectors: csr_array, case_base: CaseBase) -> csr_array:
    """Return the weights, of shape (features, entries), for `vectors` with rows of unit norm."""
    order = np.random.default_rng(0).permutation(len(case_base.labels))
    indptr, indices, data = get_csr_arrays(vectors[order])
    weight_rows = _number_by_first_occurrence(indices, vectors.shape[1])
    samples = indptr, weight_rows[indices], data
    labels = case_base.labels[order, None]
    negative_mask = case_base.negative_mask[order, None]
    inverse_costs = case_base.inverse_costs[order]
    epoch_count = APPROXIMATE_EPOCH_COUNT if case_base.is_approximate else EPOCH_COUNT

    weights = np.empty((weight_rows.max() + 1, ENTRY_BATCH_SIZE), np.float32)
    weight_batches = []
    for first_entry in range(0, case_base.entry_count, ENTRY_BATCH_SIZE):
        entry_count = min(ENTRY_BATCH_SIZE, case_base.entry_count - first_entry)
        one_hot = labels == np.arange(first_entry, first_entry + ENTRY_BATCH_SIZE)
        # A sign of 0 excludes the case: a negative example for one entry is no example for the others.
        signs = np.where(negative_mask, -1 * one_hot, 2 * one_hot - 1).astype(np.int8)
        signs[:, entry_count:] = 0
        weights[:] = 0
        _run_coordinate_descent(samples, signs, inverse_costs, weights, epoch_count)
        weight_batches.append(csr_array(_prune_weights(weights)[::-1], (len(weights), entry_count)))
    return csr_array(hstack(weight_batches, format="csr"))[weight_rows]


@njit(cache=True, nogil=True)
def _number_by_first_occurrence(indices: Int32Array, feature_count: int) -> Int32Array:
    """Return each feature's row in the weight matrix, with row 0 for all features that never occur.

    Most features occur once, so this order makes memory access sequential, which is three times as fast.
    """
    weight_rows = np.zeros(feature_count, np.int32)
    last_row = 0
    for feature in indices:
        if not weight_rows[feature]:
            last_row += 1
            weight_rows[feature] = last_row
    return weight_rows


@njit(cache=True, nogil=True, fastmath=True)
def _run_coordinate_descent(
    samples: CsrArrays,
    signs: NDArray[np.int8],
    inverse_costs: Float32Array,
    weights: Float32Array,
    epoch_count: int,
) -> None:
    """Update `weights` (features, entries) in place. `signs` has the shape (cases, entries)."""
    indptr, indices, data = samples
    entry_count = weights.shape[1]  # LLVM would unroll loops over a constant instead of vectorizing them.
    dual_coefficients = np.zeros(signs.shape, np.float32)
    scores = np.zeros(entry_count, np.float32)
    steps = np.zeros(entry_count, np.float32)
    for _ in range(epoch_count):
        for case in range(len(signs)):
            scores[:] = 0
            for offset in range(indptr[case], indptr[case + 1]):
                feature, value = np.uint32(indices[offset]), data[offset]
                for entry in range(entry_count):
                    scores[entry] += value * weights[feature, entry]
            for entry in range(entry_count):
                sign, coefficient = signs[case, entry], dual_coefficients[case, entry]
                violation = sign * ((1.0 if sign > 0 else NEGATIVE_TARGET) - scores[entry])
                dual_coefficients[case, entry] = max(
                    0.0, (coefficient + violation) / (1 + inverse_costs[case])
                )
                steps[entry] = sign * (dual_coefficients[case, entry] - coefficient)
            for offset in range(indptr[case], indptr[case + 1]):
                feature, value = np.uint32(indices[offset]), data[offset]
                for entry in range(entry_count):
                    weights[feature, entry] += value * steps[entry]


@njit(cache=True, nogil=True)
def _prune_weights(weights: Float32Array) -> CsrArrays:
    """Return the weights whose magnitude exceeds `PRUNING_THRESHOLD`, in CSR form."""
    indptr = np.zeros(len(weights) + 1, np.int32)
    indices = np.empty(weights.size + 1, np.int32)
    data = np.empty(weights.size + 1, np.float32)
    nonzero_count = 0
    for feature in range(len(weights)):
        for entry in range(ENTRY_BATCH_SIZE):  # Branchless: always write, then advance conditionally.
            indices[nonzero_count], data[nonzero_count] = entry, weights[feature, entry]
            nonzero_count += abs(weights[feature, entry]) > PRUNING_THRESHOLD
        indptr[feature + 1] = nonzero_count
    return indptr, indices[:nonzero_count].copy(), data[:nonzero_count].copy()
