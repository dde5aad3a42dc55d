"""The LP relaxation, solved by column generation. It gives an upper bound, dual values and reduced costs.

The F forms are aggregated into one average form, in which x[j] is the fraction of the forms that hold item j.
A pairwise overlap limit L becomes one surrogate constraint, Σ_j uses[j] · (uses[j] - 1) ≤ F · (F - 1) · L.
That is convex in the uses, so it is linearized piecewise, with one LP column for each further use of an item.
"""

from dataclasses import dataclass, replace

import numpy as np
from highspy import HighsModelStatus
from scipy.sparse import csc_array

from wenda_assembly.arrays import FloatArray, IntArray, select_top_indices
from wenda_assembly.solvers.highs import add_columns, build_objective_rows, create_solver
from wenda_assembly.solvers.objective import ObjectiveKind
from wenda_assembly.solvers.problem import ALL_FORMS, AssemblyProblem
from wenda_assembly.solvers.result import SearchLimits

BASE_PRICING_BATCH_SIZE = 100  # Columns that enter in one round. More enter for several forms.
# The cost of violating a row by its typical coefficient, in units of `LinearObjective.scale`.
ELASTIC_COST = 100
ELASTIC_TOLERANCE = 1e-5  # A smaller sum of elastic variables counts as 0.
DINKELBACH_TOLERANCE = 1e-7
REDUCED_COST_TOLERANCE = 10 * DINKELBACH_TOLERANCE


@dataclass(frozen=True)
class LpSolution:
    """A primal and dual solution. A column with a positive reduced cost improves the objective."""

    upper_bound: float  # On the integer optimum: -inf if the LP is infeasible, and inf if time ran out.
    lp_value: float  # The optimal z[0] of `ObjectiveRows`.
    column_values: FloatArray  # (columns,), in [0, 1].
    reduced_costs: FloatArray  # (columns,), without the overlap row's term. -inf for an unusable column.
    row_duals: FloatArray  # (rows,)
    objective_duals: FloatArray  # (objective rows,)
    overlap_dual: float


class RestrictedMasterProblem:
    """The LP over the columns generated so far.

    Its rows are elastic: they can be violated at a cost, so that dual values exist even while it is
    infeasible. The LP's rows are the problem's, the objective's and the overlap row. Its columns are the
    objective's auxiliary variables, the elastic variables and the generated columns.
    """

    def __init__(self, problem: AssemblyProblem) -> None:
        objective = problem.objective
        self._problem = problem
        self._is_mean = objective.kind == ObjectiveKind.MEAN
        self._dinkelbach_parameter = float(objective.coefficients.max()) if self._is_mean else 0.0
        self._objective_rows = build_objective_rows(problem, self._dinkelbach_parameter)
        self._batch_size = BASE_PRICING_BATCH_SIZE + 10 * min(problem.form_count, 50)
        self._piecewise_mask = problem.item_mask & (problem.max_overlap is not None)
        self._usable_mask = (problem.max_uses > 0) & ~problem.compute_excluded_mask()
        self._generated_columns = np.zeros(0, np.intp)  # The problem's column behind each generated one.
        self._generated_uses = np.zeros(problem.column_count, np.intp)
        self._elastic_total = 0.0
        lower_bounds, upper_bounds = problem.get_row_bounds(ALL_FORMS)
        overlap_bound = (problem.form_count - 1) * (problem.max_overlap or 0) / 2
        self._solver = create_solver(
            np.concatenate([lower_bounds, self._objective_rows.lower_bounds, [-np.inf]]),
            np.concatenate([upper_bounds, self._objective_rows.upper_bounds, [overlap_bound]]),
            presolve="off",
        )
        self._elastic_columns = self._add_auxiliary_and_elastic_columns(lower_bounds, upper_bounds)
        coefficient_sums = self._objective_rows.column_coefficients[: objective.term_count].sum(axis=0)
        top_columns = select_top_indices(
            np.where(self._usable_mask, coefficient_sums, -np.inf), self._batch_size
        )
        self._add_columns(problem.expand_to_groups(np.append(top_columns, problem.min_uses.nonzero()[0])))

    def solve(self, limits: SearchLimits, dinkelbach_parameter: float | None = None) -> LpSolution:
        """Solve the LP relaxation, starting from the previous basis.

        For a `MEAN` objective, Dinkelbach's algorithm finds the best ratio. A given `dinkelbach_parameter`
        is held fixed instead, so that `lp_value` bounds the improvement on a form with that mean.
        """
        if dinkelbach_parameter is not None:
            self._set_dinkelbach_parameter(dinkelbach_parameter)
        solution = self._run_column_generation(limits, updates_parameter=dinkelbach_parameter is None)
        if self._is_violating_optimum(solution) and self._is_infeasible(limits):
            return replace(solution, upper_bound=-np.inf)
        return solution

    def _is_violating_optimum(self, solution: LpSolution) -> bool:
        return solution.upper_bound < np.inf and self._elastic_total > ELASTIC_TOLERANCE

    def _is_infeasible(self, limits: SearchLimits) -> bool:
        """Solve the phase I problem. A violation proves nothing while the objective can pay for it."""
        self._solver.changeColCost(0, 0)
        solution = self._run_column_generation(limits, updates_parameter=False)
        self._solver.changeColCost(0, -1)
        return self._is_violating_optimum(solution)

    def _run_column_generation(self, limits: SearchLimits, *, updates_parameter: bool) -> LpSolution:
        """Alternate the simplex method with pricing, until no column enters and the ratio has converged."""
        problem, solver = self._problem, self._solver
        while True:
            solver.setOptionValue("time_limit", solver.getRunTime() + limits.remaining_seconds + 1e-3)
            solver.run()
            solution = solver.getSolution()
            values, duals = np.array(solution.col_value), np.array(solution.row_dual)
            row_duals, objective_duals = duals[: problem.row_count], duals[problem.row_count : -1]
            overlap_dual = -duals[-1]
            reduced_costs = (
                problem.transposed_matrix @ row_duals
                + objective_duals @ self._objective_rows.column_coefficients
            )
            reduced_costs[~self._usable_mask] = -np.inf
            self._elastic_total = values[self._elastic_columns].sum()
            lp_value = -solver.getObjectiveValue()
            entering_columns = self._select_entering_columns(reduced_costs, overlap_dual)
            needs_parameter_update = (
                self._is_mean
                and updates_parameter
                and abs(values[0]) > DINKELBACH_TOLERANCE
                and values[1] > DINKELBACH_TOLERANCE
            )
            has_converged = not len(entering_columns) and not needs_parameter_update
            is_solved = solver.getModelStatus() == HighsModelStatus.kOptimal
            if not is_solved or not limits.can_continue() or has_converged:
                break
            if needs_parameter_update:
                self._set_dinkelbach_parameter(self._dinkelbach_parameter + values[0] / values[1])
            self._add_columns(entering_columns)
        upper_bound = self._compute_upper_bound(lp_value) if is_solved and has_converged else np.inf
        generated_values = values[self._elastic_columns.stop :]
        column_values = np.bincount(self._generated_columns, generated_values, problem.column_count)
        return LpSolution(
            upper_bound,
            lp_value,
            column_values.astype(float),
            reduced_costs,
            row_duals,
            objective_duals,
            overlap_dual,
        )

    def _compute_upper_bound(self, lp_value: float) -> float:
        if self._problem.objective.ratio_mask.any():
            return 0  # The LP only approximates a ratio's deviation, so its optimum is not a bound.
        return self._dinkelbach_parameter + max(lp_value, 0) if self._is_mean else lp_value

    def _select_entering_columns(self, reduced_costs: FloatArray, overlap_dual: float) -> IntArray:
        """Solve the pricing problem: return the batch with the highest positive reduced costs."""
        if overlap_dual:
            reduced_costs = reduced_costs - overlap_dual * self._generated_uses * self._piecewise_mask
        improving_columns = np.flatnonzero(
            (reduced_costs > REDUCED_COST_TOLERANCE) & (self._generated_uses < self._problem.max_uses)
        )
        batch = select_top_indices(reduced_costs[improving_columns], self._batch_size)
        return self._problem.expand_to_groups(improving_columns[batch])

    def _set_dinkelbach_parameter(self, parameter: float) -> None:
        if self._is_mean:
            self._dinkelbach_parameter = parameter
            self._solver.changeCoeff(self._problem.row_count, 1, -parameter)

    def _add_columns(self, columns: IntArray) -> None:
        """Generate the next few uses of each of `columns`; without an overlap limit, one column for all."""
        problem, form_count = self._problem, self._problem.form_count
        generated_uses, piecewise_mask = self._generated_uses[columns], self._piecewise_mask[columns]
        remaining_uses = problem.max_uses[columns] - generated_uses
        segment_counts = np.minimum(remaining_uses, np.where(piecewise_mask, 2 + form_count // 25, 1))
        new_columns = np.repeat(columns, segment_counts)
        if not len(new_columns):
            return
        # A segment's coefficient in the overlap row is the number of its item's uses that precede it.
        offsets = generated_uses - segment_counts.cumsum() + segment_counts
        previous_uses = np.repeat(offsets, segment_counts) + np.arange(len(new_columns))
        max_uses = np.where(self._piecewise_mask[new_columns], 1, problem.max_uses[new_columns])
        min_uses = (problem.min_uses[new_columns] - previous_uses).clip(0, max_uses)
        dense_rows = np.vstack([self._objective_rows.column_coefficients[:, new_columns], previous_uses])
        matrix = _stack_dense_rows(problem.matrix, new_columns, dense_rows)
        costs = np.zeros(len(new_columns))
        add_columns(self._solver, matrix, costs, min_uses / form_count, max_uses / form_count)
        self._generated_uses[columns] += np.where(piecewise_mask, segment_counts, remaining_uses)
        self._generated_columns = np.append(self._generated_columns, new_columns)

    def _add_auxiliary_and_elastic_columns(self, lower_bounds: FloatArray, upper_bounds: FloatArray) -> slice:
        """Add the objective's variables and an elastic variable for each finite bound; return the latter."""
        problem, lp_row_count = self._problem, self._solver.getNumRow()
        auxiliary = self._objective_rows.auxiliary_coefficients
        auxiliary_count = self._objective_rows.auxiliary_count
        lower_bounded_rows = np.flatnonzero(~problem.implied_mask & (lower_bounds > -np.inf))
        upper_bounded_rows = np.flatnonzero(~problem.implied_mask & (upper_bounds < np.inf))
        elastic_rows = np.concatenate([lower_bounded_rows, upper_bounded_rows, [lp_row_count - 1]])
        elastic_count = len(elastic_rows)
        elastic_coefficients = np.append(problem.row_scales, 1)[np.minimum(elastic_rows, problem.row_count)]
        elastic_coefficients[len(lower_bounded_rows) :] *= -1
        auxiliary_columns, objective_rows = auxiliary.T.nonzero()
        values = np.append(auxiliary[objective_rows, auxiliary_columns], elastic_coefficients)
        rows = np.append(problem.row_count + objective_rows, elastic_rows)
        column_starts = np.append(
            np.searchsorted(auxiliary_columns, np.arange(auxiliary_count)),
            len(auxiliary_columns) + np.arange(elastic_count + 1),
        )
        elastic_columns = slice(auxiliary_count, auxiliary_count + elastic_count)
        costs = np.zeros(elastic_columns.stop)
        costs[0] = -1
        costs[elastic_columns] = ELASTIC_COST * problem.objective.scale
        matrix = csc_array((values, rows, column_starts), shape=(lp_row_count, len(costs)))
        column_lower_bounds = np.append(self._objective_rows.auxiliary_lower_bounds, np.zeros(elastic_count))
        add_columns(self._solver, matrix, costs, column_lower_bounds, np.full(len(costs), np.inf))
        return elastic_columns


def _stack_dense_rows(matrix: csc_array, columns: IntArray, dense_rows: FloatArray) -> csc_array:
    """Return `vstack([matrix[:, columns], dense_rows])`. SciPy's overhead would double a small LP's time."""
    source_starts = matrix.indptr[columns]
    entry_counts = matrix.indptr[columns + 1] - source_starts
    column_starts = np.append(0, np.cumsum(entry_counts + len(dense_rows)))
    rows, values = np.empty(column_starts[-1], np.int32), np.empty(column_starts[-1])
    offsets = np.arange(entry_counts.sum()) - np.repeat(entry_counts.cumsum() - entry_counts, entry_counts)
    source = np.repeat(source_starts, entry_counts) + offsets
    destination = np.repeat(column_starts[:-1], entry_counts) + offsets
    rows[destination], values[destination] = matrix.indices[source], matrix.data[source]
    dense_offsets = np.arange(len(dense_rows))[:, None]
    dense_destination = column_starts[:-1] + entry_counts + dense_offsets
    rows[dense_destination], values[dense_destination] = matrix.shape[0] + dense_offsets, dense_rows
    return csc_array((values, rows, column_starts), shape=(matrix.shape[0] + len(dense_rows), len(columns)))
