"""Exact solution for a tiny bank: enumerate every form, and combine forms by depth-first branch and bound."""

import numpy as np

from wenda_assembly.arrays import BoolArray, FloatArray, IntArray
from wenda_assembly.solvers.problem import AssemblyProblem
from wenda_assembly.solvers.result import INFEASIBLE, SearchLimits, SolverResult
from wenda_runtime.errors import InvalidInputError

MAX_ITEMS = 22
ENUMERATION_BATCH_SIZE = 2**13


def solve_exhaustively(problem: AssemblyProblem, limits: SearchLimits) -> SolverResult:
    """Return a proven optimum or infeasibility, or the incumbent if time runs out.

    A form is encoded as a bit mask, in which bit j stands for item j.
    """
    item_count = problem.item_count
    if item_count > MAX_ITEMS:
        raise InvalidInputError("assembly.exhaustive_too_large", max_items=MAX_ITEMS, item_count=item_count)
    feasible_forms = [
        _enumerate_feasible_forms(problem, index, limits) for index in range(problem.form_count)
    ]
    incumbent = SolverResult()

    def branch_on_next_form(fixed_masks: list[int], min_value: float) -> None:
        nonlocal incumbent
        solutions = _unpack_bits(np.array(fixed_masks, np.intp), item_count)
        use_counts = solutions.sum(axis=0)
        if len(fixed_masks) == problem.form_count:
            if (use_counts >= problem.min_uses[:item_count]).all():
                forms = [solution.nonzero()[0] for solution in solutions]
                incumbent = incumbent.update_incumbent(forms, min_value)
            return
        bit_masks, values = feasible_forms[len(fixed_masks)]
        is_compatible = _compute_compatibility_mask(problem, bit_masks, fixed_masks, use_counts)
        branches = zip(bit_masks[is_compatible].tolist(), values[is_compatible].tolist(), strict=True)
        for bit_mask, value in branches:
            if min(value, min_value) <= incumbent.objective_value or not limits.can_continue():
                return
            branch_on_next_form([*fixed_masks, bit_mask], min(value, min_value))

    branch_on_next_form([], np.inf)
    if not limits.can_continue():
        return incumbent
    if not incumbent.forms:
        return INFEASIBLE
    return SolverResult(incumbent.forms, incumbent.objective_value, incumbent.objective_value)


def _enumerate_feasible_forms(
    problem: AssemblyProblem, form_index: int, limits: SearchLimits
) -> tuple[IntArray, FloatArray]:
    """Return the bit masks that satisfy the rows of form `form_index`, and their values, the best first."""
    mask_batches, value_batches = [np.zeros(0, np.intp)], [np.zeros(0)]
    subset_count = 1 << problem.item_count
    for start in range(0, subset_count, ENUMERATION_BATCH_SIZE):
        if not limits.can_continue():
            break
        bit_masks = np.arange(start, min(start + ENUMERATION_BATCH_SIZE, subset_count))
        solutions = problem.append_indicators(_unpack_bits(bit_masks, problem.item_count))
        is_feasible = ~problem.compute_violations((problem.matrix @ solutions.T).T, form_index).any(axis=1)
        mask_batches.append(bit_masks[is_feasible])
        value_batches.append(problem.compute_objective_values(solutions[is_feasible]))
    values = np.concatenate(value_batches)
    order = np.argsort(-values, kind="stable")
    return np.concatenate(mask_batches)[order], values[order]


def _compute_compatibility_mask(
    problem: AssemblyProblem, bit_masks: IntArray, fixed_masks: list[int], use_counts: FloatArray
) -> BoolArray:
    """Return which of `bit_masks` can join the fixed forms within `max_uses` and `max_overlap`."""
    exhausted_items = np.flatnonzero(use_counts >= problem.max_uses[: problem.item_count])
    is_compatible: BoolArray = (bit_masks & sum(1 << int(item) for item in exhausted_items)) == 0
    if problem.max_overlap is not None:
        for fixed_mask in fixed_masks:
            is_compatible &= np.bitwise_count(bit_masks & fixed_mask) <= problem.max_overlap
    return is_compatible


def _unpack_bits(bit_masks: IntArray, bit_count: int) -> FloatArray:
    """Return a 0-1 matrix of shape (len(`bit_masks`), `bit_count`), with the lowest bit first."""
    return (bit_masks[:, None] >> np.arange(bit_count) & 1).astype(float)
