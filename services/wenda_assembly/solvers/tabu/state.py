"""The inputs, state and parameters of the tabu search.

The search minimizes each form's penalty function:

    Σ_r row_weights[r] · max(lower_bounds[r] - activity[r], activity[r] - upper_bounds[r], 0)
        + Σ_j column_costs[j] · x[j]

Its rows are the constraints, then the objective's terms, then the overlap with each form. An objective row
is a soft constraint whose bound is the current target value. The last column is followed by a null column
of zeros: a swap with it is a plain add or drop. Padded columns include it, and fill whole SIMD vectors.
"""

from typing import NamedTuple

from wenda_assembly.arrays import BoolArray, Float32Array, FloatArray, IntArray

FINITE_INFINITY = 1e30  # Replaces infinity, whose behavior is undefined under `fastmath`.


class TabuProblem(NamedTuple):
    """A core problem in dense arrays. The kernels write only the overlap rows of `row_matrix`."""

    row_matrix: Float32Array  # (rows, padded columns). float32 suffices to rank moves, and is twice as fast.
    column_matrix: FloatArray  # (columns, rows): the transpose, without the overlap rows.
    max_move_deltas: FloatArray  # (rows,): the most that one move can change a row's activity.
    lower_bounds: FloatArray  # (forms, rows)
    upper_bounds: FloatArray  # (forms, rows)
    base_row_weights: FloatArray  # (rows,)
    constraint_count: int
    item_count: int
    objective_kind: int  # An `ObjectiveKind`.
    denominators: FloatArray  # (terms, columns)
    targets: FloatArray  # (terms,). For a mean, the Dinkelbach parameter that its row has subtracted.
    term_weights: FloatArray  # (terms,)
    column_costs: FloatArray  # (columns,)
    overlap_cost: float  # Added to an item's cost for each other form that holds it.
    min_uses: IntArray  # (columns,)
    max_uses: IntArray  # (columns,)
    base_use_weight: float
    noise: Float32Array  # Longer than a row. A random window of it is added to the costs, to break ties.


class TabuState(NamedTuple):
    """The arrays that the search updates in place."""

    solutions: BoolArray  # (forms, columns)
    tabu_until: IntArray  # (forms, columns): the tabu list, as the step from which a column may move again.
    step_counts: IntArray  # (forms,)
    activities: FloatArray  # (forms, rows)
    row_weights: FloatArray  # (forms, rows)
    objective_weights: FloatArray  # (forms,): multiplies the weights of a form's objective rows.
    use_counts: IntArray  # (columns,)
    use_weights: FloatArray  # (columns,): the penalty for violating `min_uses` or `max_uses`.
    rng_state: IntArray  # (1,)
    cost_buffers: Float32Array  # (3, padded columns): scratch space.
    active_rows: IntArray  # (rows,): scratch space for the rows that one move can take past a bound.


class TabuParameters(NamedTuple):
    """The parameters of the search over several forms. Increases and decays are factors on a weight."""

    accepts_worsening_moves: bool  # If false, the search raises weights until a move improves (breakout).
    steps_per_turn: int  # Steps on one form before the next form's turn.
    tabu_tenure: int
    weight_increase: float  # For a violated row or use bound.
    infeasible_weight_decay: float
    feasible_weight_decay: float  # For a feasible form that is below the target value.
    use_weight_decay: float
    objective_weight_increase: float
    objective_weight_decay: float
