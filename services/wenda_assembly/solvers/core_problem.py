"""The core problem: the few hundred columns with the best reduced costs, prepared for tabu search."""

import numpy as np

from wenda_assembly.arrays import BoolArray, FloatArray, IntArray, select_top_indices
from wenda_assembly.solvers.lp_relaxation import LpSolution
from wenda_assembly.solvers.objective import ObjectiveKind
from wenda_assembly.solvers.problem import ITEM_COUNT_ROW, AssemblyProblem
from wenda_assembly.solvers.tabu.search import search_single_form
from wenda_assembly.solvers.tabu.state import FINITE_INFINITY, TabuProblem, TabuState

MAX_DENSE_ENTRIES = 20_000_000
SIMD_WIDTH = 32  # Rows are padded to a multiple of this: a scalar remainder loop would take half the time.
NOISE_SCALE = 0.01  # Relative to `CoreProblem.cost_scale`.
USE_DUAL_FRACTION = 0.25  # At the full dual values, a form drops scarce items that it needs later.


def select_core_columns(
    problem: AssemblyProblem, lp_solution: LpSolution, extra_count: int, rng: np.random.Generator
) -> IntArray:
    """Return the support of `lp_solution`, the `extra_count` next columns by reduced cost, and their groups.

    Ties are broken at random.
    """
    support = np.flatnonzero(lp_solution.column_values > 1e-9)
    scores = lp_solution.reduced_costs + 1e-9 * problem.objective.scale * rng.random(problem.column_count)
    scores[support] = -np.inf
    extra_columns = select_top_indices(scores, min(extra_count, MAX_DENSE_ENTRIES // problem.row_count + 1))
    return problem.expand_to_groups(np.append(support, extra_columns))


def compute_use_duals(problem: AssemblyProblem, reduced_costs: FloatArray, overlap_dual: float) -> FloatArray:
    """Return the dual values of the use bounds, shape (columns,).

    A value is positive where `max_uses` binds, and negative where `min_uses` does.
    """
    if problem.objective.kind == ObjectiveKind.DEVIATION:
        # The LP's average form deviates in one direction, but real forms deviate in both.
        return np.zeros(problem.column_count)
    last_use_reduced_costs = reduced_costs - overlap_dual * (problem.max_uses - 1)
    max_use_duals = last_use_reduced_costs.clip(0) * (problem.max_uses < problem.form_count)
    min_use_duals = np.where(problem.min_uses > 0, reduced_costs.clip(-problem.objective.scale, 0), 0)
    return np.asarray(max_use_duals + min_use_duals)


class CoreProblem:
    """`problem` restricted to the sorted `columns`, with the state of a tabu search on it.

    A solution here is a mask of shape (core columns,).
    """

    def __init__(
        self, problem: AssemblyProblem, columns: IntArray, lp_solution: LpSolution, rng: np.random.Generator
    ) -> None:
        self.columns = columns
        self.problem = problem.restrict_to_columns(columns)
        self.lp_values = lp_solution.column_values[columns]
        self._rng = rng
        reduced_costs = lp_solution.reduced_costs[columns]
        self.cost_scale = _estimate_swap_cost(reduced_costs, problem.objective.scale)
        self.tabu_problem = self._build_tabu_problem(problem.row_scales, lp_solution, reduced_costs)
        form_count, column_count = problem.form_count, len(columns)
        row_count, padded_column_count = self.tabu_problem.row_matrix.shape
        self.tabu_state = TabuState(
            solutions=np.zeros((form_count, column_count), bool),
            tabu_until=np.zeros((form_count, column_count), np.intp),
            step_counts=np.zeros(form_count, np.intp),
            activities=np.zeros((form_count, row_count)),
            row_weights=np.tile(self.tabu_problem.base_row_weights, (form_count, 1)),
            objective_weights=np.ones(form_count),
            use_counts=np.zeros(column_count, np.intp),
            use_weights=np.full(column_count, self.tabu_problem.base_use_weight),
            rng_state=rng.integers(1, 2**31 - 1, 1, np.intp),
            cost_buffers=np.zeros((3, padded_column_count), np.float32),
            active_rows=np.zeros(row_count, np.intp),
        )

    def to_solution(self, columns: IntArray) -> BoolArray:
        """Convert column indices of the full problem to a solution. Those outside the core are dropped."""
        return np.isin(self.columns, columns, assume_unique=True)

    def set_solutions(self, solutions: BoolArray) -> None:
        """Load `solutions`, shape (forms, core columns), clear the tabu list and recompute the activities."""
        tabu_problem, state = self.tabu_problem, self.tabu_state
        first_overlap_row, item_count = tabu_problem.column_matrix.shape[1], tabu_problem.item_count
        state.solutions[:] = solutions
        state.tabu_until[:] = 0
        state.use_counts[:] = solutions.sum(axis=0)
        state.activities[:, :first_overlap_row] = solutions @ tabu_problem.column_matrix
        if len(overlap_rows := tabu_problem.row_matrix[first_overlap_row:]):
            overlap_rows[:, :item_count] = solutions[:, :item_count]
            overlaps = overlap_rows @ overlap_rows.T
            np.fill_diagonal(overlaps, 0)
            state.activities[:, first_overlap_row:] = overlaps

    def set_target_objective(self, target: float) -> None:
        """Set the bounds of the objective rows, so that a form is penalized for a value below `target`."""
        tabu_problem, objective = self.tabu_problem, self.problem.objective
        rows = slice(tabu_problem.constraint_count, tabu_problem.constraint_count + objective.term_count)
        if objective.kind == ObjectiveKind.MEAN:
            coefficients = objective.coefficients - target * self.problem.item_mask
            tabu_problem.targets[0] = target
            tabu_problem.row_matrix[rows, : len(self.columns)] = coefficients
            tabu_problem.column_matrix[:, rows] = coefficients.T
            tabu_problem.lower_bounds[:, rows] = 0
        elif objective.kind == ObjectiveKind.MAXIMIN:
            tabu_problem.lower_bounds[:, rows] = target
        else:
            has_one_linear_term = objective.term_count == 1 and not objective.ratio_mask[0]
            tolerance = max(-target, 0) / objective.weights if has_one_linear_term else 0
            term_targets = objective.linearize_terms()[1]
            tabu_problem.lower_bounds[:, rows] = term_targets - tolerance
            tabu_problem.upper_bounds[:, rows] = term_targets + tolerance

    def reset_weights(self) -> None:
        """Reset every penalty weight to its base value."""
        self.tabu_state.row_weights[:] = self.tabu_problem.base_row_weights
        self.tabu_state.objective_weights[:] = 1
        self.tabu_state.use_weights[:] = self.tabu_problem.base_use_weight

    def round_lp_solution(self) -> BoolArray:
        """Return a solution by randomized rounding. Linked columns share a random number, and so a result."""
        return self._rng.random(len(self.columns))[self.problem.column_groups] < self.lp_values

    def distribute_lp_solution(self) -> list[BoolArray]:
        """Return a solution for each form, by rounding each column's uses in the LP and distributing them.

        Columns are taken in the order of their nonzero pattern, and go to the shortest forms, so that every
        form gets a similar mix. Linked groups go to random forms.
        """
        form_count, groups, column_count = (
            self.problem.form_count,
            self.problem.column_groups,
            len(self.columns),
        )
        use_counts = (self.lp_values * form_count + self._rng.random(column_count)[groups]).astype(np.intp)
        if self.problem.has_linked_columns:
            form_ranks = self._rng.random((form_count, column_count)).argsort(axis=0)[:, groups]
            return list(form_ranks < use_counts)
        solutions, item_counts = np.zeros((form_count, column_count), bool), np.zeros(form_count)
        constraint_rows = self.tabu_problem.row_matrix[: self.tabu_problem.constraint_count, :column_count]
        for column in np.lexsort(constraint_rows[::-1] != 0):
            shortest_forms = np.argsort(item_counts + self._rng.random(form_count))[: use_counts[column]]
            solutions[shortest_forms, column] = True
            item_counts[shortest_forms] += 1
        return list(solutions)

    def run_tabu_search(
        self, initial_solution: BoolArray, max_steps: int, target_objective: float
    ) -> tuple[float, BoolArray]:
        """Search from `initial_solution`, and return the value and mask of the best feasible single form.

        If no step is feasible, return -inf and the last solution.
        """
        best_solution = np.zeros(len(initial_solution), bool)
        self.reset_weights()
        self.set_solutions(initial_solution[None])
        target = min(float(target_objective), FINITE_INFINITY)
        value = search_single_form(self.tabu_problem, self.tabu_state, max_steps, target, best_solution)
        if value > -FINITE_INFINITY:
            return value, best_solution
        return -np.inf, self.tabu_state.solutions[0].copy()

    def _build_tabu_problem(
        self, row_scales: FloatArray, lp_solution: LpSolution, reduced_costs: FloatArray
    ) -> TabuProblem:
        """Lay out the dense matrices. A row's base weight is 1.5 times its dual value, plus a swap's cost."""
        problem, objective = self.problem, self.problem.objective
        form_count, column_count, term_count = problem.form_count, problem.column_count, objective.term_count
        form_bounds = [problem.get_row_bounds(form_index) for form_index in range(form_count)]
        lower_bounds, upper_bounds = np.stack(form_bounds, axis=1)
        rows = _find_nonredundant_rows(problem, lower_bounds, upper_bounds)
        column_matrix = np.hstack(
            [problem.transposed_matrix[:, rows].toarray(), objective.linearize_terms()[0].T]
        )
        first_overlap_row = column_matrix.shape[1]
        overlap_row_count = 0 if problem.max_overlap is None or form_count == 1 else form_count
        padded_column_count = SIMD_WIDTH * (column_count // SIMD_WIDTH + 1)
        row_matrix = np.zeros((first_overlap_row + overlap_row_count, padded_column_count), np.float32)
        row_matrix[:first_overlap_row, :column_count] = column_matrix.T
        max_move_deltas = np.ptp(row_matrix, axis=1).astype(float) * 1.001
        max_move_deltas[len(rows) :] = np.repeat([FINITE_INFINITY, 1], [term_count, overlap_row_count])
        bounds = np.full((2, form_count, len(row_matrix)), FINITE_INFINITY)
        bounds[0] = -FINITE_INFINITY
        bounds[:, :, : len(rows)] = np.clip(
            [lower_bounds[:, rows], upper_bounds[:, rows]], -FINITE_INFINITY, FINITE_INFINITY
        )
        bounds[1, :, first_overlap_row:] = problem.max_overlap or 0
        constraint_weights = 1.5 * np.abs(lp_solution.row_duals[rows]) + self.cost_scale / row_scales[rows]
        objective_weights = np.abs(lp_solution.objective_duals[:term_count]) + 1e-3
        overlap_weights = np.full(overlap_row_count, self.cost_scale)
        use_duals = compute_use_duals(problem, reduced_costs, lp_solution.overlap_dual)
        noise = NOISE_SCALE * self.cost_scale * self._rng.random(2 * column_count + 64)
        return TabuProblem(
            row_matrix=row_matrix,
            column_matrix=np.ascontiguousarray(column_matrix),
            max_move_deltas=max_move_deltas,
            lower_bounds=bounds[0],
            upper_bounds=bounds[1],
            base_row_weights=np.concatenate([constraint_weights, objective_weights, overlap_weights]),
            constraint_count=len(rows),
            item_count=problem.item_count,
            objective_kind=int(objective.kind),
            denominators=np.ascontiguousarray(objective.denominators),
            targets=objective.targets.copy(),
            term_weights=objective.weights,
            column_costs=USE_DUAL_FRACTION * use_duals,
            overlap_cost=float(lp_solution.overlap_dual),
            min_uses=problem.min_uses,
            max_uses=problem.max_uses,
            base_use_weight=self.cost_scale,
            noise=noise.astype(np.float32),
        )


def _estimate_swap_cost(reduced_costs: FloatArray, objective_scale: float) -> float:
    """Return the objective loss of a typical swap, which is what a violation must cost at first."""
    losses = -reduced_costs[(reduced_costs < -1e-9) & (reduced_costs > -np.inf)]
    return max(float(losses.mean()) if len(losses) else 0.1 * objective_scale, 1e-3 * objective_scale)


def _find_nonredundant_rows(
    problem: AssemblyProblem, lower_bounds: FloatArray, upper_bounds: FloatArray
) -> IntArray:
    """Return the rows whose minimum or maximum activity violates a bound. Bounds are (forms, rows)."""
    rows, coefficients = problem.matrix.indices, problem.matrix.data
    min_activities = np.bincount(rows, np.minimum(coefficients, 0), problem.row_count)
    max_activities = np.bincount(rows, np.maximum(coefficients, 0), problem.row_count)
    violable_mask = ((min_activities < lower_bounds) | (max_activities > upper_bounds)).any(axis=0)
    row_mask = violable_mask & ~problem.implied_mask
    row_mask[ITEM_COUNT_ROW] = True
    return row_mask.nonzero()[0]
