"""CSR matrix operations for a few rows, where SciPy's argument checks take longer than the arithmetic."""

from copy import copy
from functools import lru_cache

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csr_array

type Float32Array = NDArray[np.float32]
type Int32Array = NDArray[np.int32]
type CsrArrays = tuple[Int32Array, Int32Array, Float32Array]  # SciPy's `indptr`, `indices` and `data`.


def build_csr(data: Float32Array, indices: Int32Array, indptr: Int32Array, column_count: int) -> csr_array:
    """Return a CSR matrix over the given arrays, without validating them."""
    matrix = copy(_build_empty_csr(len(indptr) - 1, column_count))
    matrix.data, matrix.indices, matrix.indptr = data, indices, indptr
    return matrix


def get_csr_arrays(matrix: csr_array) -> CsrArrays:
    """Return the arrays of `matrix` with fixed dtypes, so that numba compiles each kernel once."""
    indptr, indices = (array.astype(np.int32, copy=False) for array in (matrix.indptr, matrix.indices))
    return indptr, indices, matrix.data.astype(np.float32, copy=False)


def multiply_to_dense(left: csr_array, right: csr_array) -> Float32Array:
    """Return `left @ right` as a dense array."""
    product = np.zeros((left.shape[0], right.shape[1]), np.float32)
    _accumulate_product(get_csr_arrays(left), get_csr_arrays(right), product)
    return product


@lru_cache(maxsize=128)
def _build_empty_csr(row_count: int, column_count: int) -> csr_array:
    arrays = np.empty(0, np.float32), np.empty(0, np.int32), np.zeros(row_count + 1, np.int32)
    return csr_array(arrays, (row_count, column_count))


@njit(cache=True, nogil=True)
def _accumulate_product(left: CsrArrays, right: CsrArrays, product: Float32Array) -> None:
    left_indptr, left_indices, left_data = left
    right_indptr, right_indices, right_data = right
    for row in range(len(product)):
        for left_offset in range(left_indptr[row], left_indptr[row + 1]):
            right_row = left_indices[left_offset]
            for right_offset in range(right_indptr[right_row], right_indptr[right_row + 1]):
                product[row, right_indices[right_offset]] += left_data[left_offset] * right_data[right_offset]
