"""The swap neighborhood of the tabu search, with incremental (delta) evaluation of its moves."""

import numpy as np

from wenda_assembly.arrays import Float32Array, IntArray
from wenda_assembly.solvers.tabu.jit import register_kernel
from wenda_assembly.solvers.tabu.state import FINITE_INFINITY, TabuProblem, TabuState


@register_kernel
def apply_best_move(
    problem: TabuProblem, state: TabuState, form: int, max_delta: float, tabu_tenure: int
) -> bool:
    """Apply the best non-tabu swap to `form` if its delta is below `max_delta`; return whether one was.

    The leaving column becomes tabu for a random number of steps below `tabu_tenure`, and the entering
    column for one below a third of that.
    """
    leaving, entering = _find_best_swap(problem, state, form, max_delta)
    state.step_counts[form] += 1
    for column, tenure in ((leaving, tabu_tenure), (entering, tabu_tenure // 3)):
        if column < len(state.use_counts):
            _flip_column(problem, state, form, column)
            state.tabu_until[form, column] = (
                state.step_counts[form] + 1 + draw_integer(state.rng_state, tenure)
            )
    return leaving != entering


@register_kernel
def _find_best_swap(problem: TabuProblem, state: TabuState, form: int, max_delta: float) -> tuple[int, int]:
    """Return the leaving and entering columns of the best swap, or the null column twice if there is none.

    A swap's delta is that of adding the entering column alone, corrected on the leaving column's rows.
    """
    matrix, activities, null_column = problem.row_matrix, state.activities[form], len(state.use_counts)
    column_costs, add_deltas, deltas = state.cost_buffers[0], state.cost_buffers[1], state.cost_buffers[2]
    _compute_column_costs(problem, state, form, column_costs)
    active_row_count = _compute_add_deltas(problem, state, form, column_costs, add_deltas)
    best_leaving, best_entering, best_delta = null_column, null_column, max_delta
    for leaving in range(null_column + 1):
        if leaving < null_column and (
            not state.solutions[form, leaving] or state.tabu_until[form, leaving] > state.step_counts[form]
        ):
            continue
        for column in range(len(deltas)):
            deltas[column] = add_deltas[column]
        deltas[leaving] = FINITE_INFINITY
        for index in range(active_row_count):
            row = state.active_rows[index]
            if matrix[row, leaving] != 0:
                min_change = problem.lower_bounds[form, row] - activities[row]
                max_change = problem.upper_bounds[form, row] - activities[row]
                weight = state.row_weights[form, row]
                _correct_row_penalties(
                    deltas, matrix[row], min_change, max_change, weight, matrix[row, leaving]
                )
        if _has_value_below(deltas, best_delta + column_costs[leaving]):
            for entering in range(null_column + 1):
                if deltas[entering] - column_costs[leaving] < best_delta:
                    best_delta = deltas[entering] - column_costs[leaving]
                    best_leaving, best_entering = leaving, entering
    return best_leaving, best_entering


@register_kernel
def _compute_add_deltas(
    problem: TabuProblem, state: TabuState, form: int, column_costs: Float32Array, deltas: Float32Array
) -> int:
    """Write the delta of adding each column to `deltas`; fill `state.active_rows`, and return their count."""
    activities, null_column = state.activities[form], len(state.use_counts)
    for column in range(null_column, len(deltas)):
        deltas[column] = 0 if column == null_column else FINITE_INFINITY
    for column in range(null_column):
        is_forbidden = (
            state.solutions[form, column] or state.tabu_until[form, column] > state.step_counts[form]
        )
        deltas[column] = FINITE_INFINITY if is_forbidden else column_costs[column]
    active_row_count = 0
    for row in range(len(activities)):
        min_change = problem.lower_bounds[form, row] - activities[row]
        max_change = problem.upper_bounds[form, row] - activities[row]
        if max(min_change, -max_change) > -problem.max_move_deltas[row]:
            state.active_rows[active_row_count] = row
            active_row_count += 1
            weight = state.row_weights[form, row]
            _add_row_penalties(deltas, problem.row_matrix[row], min_change, max_change, weight)
    return active_row_count


@register_kernel
def _add_row_penalties(
    deltas: Float32Array, coefficients: Float32Array, min_change: float, max_change: float, weight: float
) -> None:
    """Add to `deltas` the change in one row's penalty when each column is added.

    The row is satisfied if its activity changes by between `min_change` and `max_change`.
    """
    lower, upper = np.float32(min_change), np.float32(max_change)
    factor, zero = np.float32(weight), np.float32(0)
    current_violation = max(max(lower, -upper), zero)
    for column in range(len(deltas)):
        violation = max(max(lower - coefficients[column], coefficients[column] - upper), zero)
        deltas[column] += factor * (violation - current_violation)


@register_kernel
def _correct_row_penalties(
    deltas: Float32Array,
    coefficients: Float32Array,
    min_change: float,
    max_change: float,
    weight: float,
    leaving_coefficient: float,
) -> None:
    """Correct one row's terms in `deltas` for the removal of a column with `leaving_coefficient`."""
    lower, upper = np.float32(min_change), np.float32(max_change)
    factor, zero = np.float32(weight), np.float32(0)
    swap_lower = np.float32(min_change + leaving_coefficient)
    swap_upper = np.float32(max_change + leaving_coefficient)
    for column in range(len(deltas)):
        add_violation = max(max(lower - coefficients[column], coefficients[column] - upper), zero)
        swap_violation = max(max(swap_lower - coefficients[column], coefficients[column] - swap_upper), zero)
        deltas[column] += factor * (swap_violation - add_violation)


@register_kernel
def _has_value_below(values: Float32Array, threshold: float) -> bool:
    """Return whether any of `values` is below `threshold`. Unlike an argmin, this loop is vectorized."""
    threshold32, is_below = np.float32(threshold), False
    for index in range(len(values)):
        is_below |= values[index] < threshold32
    return is_below


@register_kernel
def _compute_column_costs(problem: TabuProblem, state: TabuState, form: int, costs: Float32Array) -> None:
    """Write to `costs` the cost of holding each column in `form`, given its uses by the other forms."""
    column_count = len(state.use_counts)
    noise = problem.noise[draw_integer(state.rng_state, len(problem.noise) - column_count) :]
    for column in range(column_count):
        other_uses = state.use_counts[column] - state.solutions[form, column]
        use_sign = int(other_uses >= problem.max_uses[column]) - int(other_uses < problem.min_uses[column])
        overlap_cost = problem.overlap_cost * other_uses * (column < problem.item_count)
        cost = problem.column_costs[column] + overlap_cost + use_sign * state.use_weights[column]
        costs[column] = cost + noise[column]


@register_kernel
def _flip_column(problem: TabuProblem, state: TabuState, form: int, column: int) -> None:
    """Add `column` to `form` or drop it, and update the use counts, activities and overlap rows."""
    sign = -1 if state.solutions[form, column] else 1
    first_overlap_row = problem.column_matrix.shape[1]
    state.solutions[form, column] = sign > 0
    state.use_counts[column] += sign
    for row in range(first_overlap_row):
        state.activities[form, row] += sign * problem.column_matrix[column, row]
    if len(problem.row_matrix) > first_overlap_row and column < problem.item_count:
        problem.row_matrix[first_overlap_row + form, column] += sign
        for other_form in range(len(state.solutions)):
            if other_form != form and state.solutions[other_form, column]:
                state.activities[form, first_overlap_row + other_form] += sign
                state.activities[other_form, first_overlap_row + form] += sign


@register_kernel
def draw_integer(rng_state: IntArray, stop: int) -> int:
    """Return a pseudorandom integer in [0, `stop`), from the Park-Miller generator (MINSTD).

    numba's own generator is shared by all searches, and is slow to compile.
    """
    rng_state[0] = rng_state[0] * 48271 % 2147483647
    return int(rng_state[0] % stop)
