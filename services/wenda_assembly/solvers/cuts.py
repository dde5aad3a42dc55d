"""Mixed-integer rounding (MIR) cuts, which keep the LP from covering a row with a fraction of an item."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csc_array

from wenda_assembly.arrays import BoolArray, FloatArray
from wenda_assembly.solvers.problem import AssemblyProblem

MAX_COVER_SIZE = 4  # Rounding gains little on a row that needs more items than this.


def add_mir_cuts(problem: AssemblyProblem) -> AssemblyProblem:
    """Return `problem` with the same integer solutions and a tighter LP (Nemhauser and Wolsey, 1990).

    A covering row Σ a[j] · x[j] ≥ b, with a ≥ 0, needs at least k = ⌈b / max(a)⌉ items, of which the last
    must supply the remainder r = b - (k - 1) · max(a). The MIR inequality is

        Σ min(a[j], r) · x[j] ≥ k · r

    For k = 1 it dominates the row and replaces it (coefficient tightening). Otherwise it is appended.
    """
    rows, coefficients, lower_bounds = problem.matrix.indices, problem.matrix.data, problem.lower_bounds
    max_coefficients = np.full(problem.row_count, 1e-9)
    np.maximum.at(max_coefficients, rows, coefficients)
    covering_mask = (lower_bounds > 0) & (problem.upper_bounds == np.inf)
    covering_mask[rows[coefficients < 0]] = False
    cover_sizes = np.ceil(np.where(covering_mask, lower_bounds, 0) / max_coefficients - 1e-9)
    remainders = np.where(covering_mask, lower_bounds - (cover_sizes - 1) * max_coefficients, np.inf)
    rounded_mask = (
        (cover_sizes <= MAX_COVER_SIZE)
        & (remainders > 0.01 * max_coefficients)
        & (remainders < 0.99 * max_coefficients)
    )
    if not rounded_mask.any():
        return problem
    cut_mask = rounded_mask & (cover_sizes > 1)
    coefficients = np.minimum(coefficients, np.where(rounded_mask & ~cut_mask, remainders, np.inf)[rows])
    return replace(
        problem,
        matrix=_append_clipped_rows(problem.matrix, coefficients, cut_mask, remainders),
        lower_bounds=np.append(lower_bounds, cover_sizes[cut_mask] * remainders[cut_mask]),
        upper_bounds=np.append(problem.upper_bounds, problem.upper_bounds[cut_mask]),
        row_rules=np.append(problem.row_rules, problem.row_rules[cut_mask]),
        implied_mask=np.append(problem.implied_mask, problem.implied_mask[cut_mask]),
    )


def _append_clipped_rows(
    matrix: csc_array, values: FloatArray, row_mask: BoolArray, max_values: FloatArray
) -> csc_array:
    """Return `matrix` with its nonzeros replaced by `values`, and a copy of each masked row appended.

    The copies are clipped to `max_values`. `row_mask` and `max_values` have shape (rows,). The CSC arrays are
    built directly, because `vstack` would convert the sparse format twice.
    """
    entry_mask = row_mask[matrix.indices]
    repeat_counts = 1 + entry_mask
    entry_ends = np.cumsum(repeat_counts)
    rows, values = np.repeat(matrix.indices, repeat_counts), np.repeat(values, repeat_counts)
    copied_entries = entry_ends[entry_mask] - 1
    values[copied_entries] = np.minimum(values[copied_entries], max_values[rows[copied_entries]])
    rows[copied_entries] = (len(row_mask) + np.cumsum(row_mask) - 1)[rows[copied_entries]]
    shape = (len(row_mask) + int(row_mask.sum()), matrix.shape[1])
    return csc_array((values, rows, np.append(0, entry_ends)[matrix.indptr]), shape=shape)
