"""The HiGHS calls and the linearized objective, shared by the LP relaxation and the MILP."""

from dataclasses import dataclass

import highspy
import numpy as np
from scipy.sparse import csc_array

from wenda_assembly.arrays import FloatArray
from wenda_assembly.solvers.objective import ObjectiveKind
from wenda_assembly.solvers.problem import AssemblyProblem

TYPICAL_ITEM_COUNT = 30  # Estimates a ratio's denominator while there is no incumbent.


@dataclass(frozen=True)
class ObjectiveRows:
    """The objective in hypograph form: maximize the auxiliary variable z[0], subject to

        lower_bounds ≤ column_coefficients · x + auxiliary_coefficients · z ≤ upper_bounds

    - `MAXIMIN`: z[0] ≤ c[k] · x for each term k.
    - `MEAN`: z[0] ≤ c · x - λ · z[1], where z[1] is the form's item count.
    - `DEVIATION`: z[0] ≤ -Σ weights · (excess + shortfall), where z[1:] holds each term's excess over its
      target, and then each term's shortfall.

    λ is the parameter of Dinkelbach's algorithm (1967): the optimum is 0 when λ is the best mean.
    """

    column_coefficients: FloatArray  # (objective rows, columns)
    auxiliary_coefficients: FloatArray  # (objective rows, auxiliary variables)
    lower_bounds: FloatArray  # (objective rows,)
    upper_bounds: FloatArray  # (objective rows,)

    @property
    def auxiliary_count(self) -> int:
        return int(self.auxiliary_coefficients.shape[1])

    @property
    def auxiliary_lower_bounds(self) -> FloatArray:
        """z[0] is free, and the other auxiliary variables are nonnegative."""
        return np.append(-np.inf, np.zeros(self.auxiliary_count - 1))


def build_objective_rows(
    problem: AssemblyProblem, dinkelbach_parameter: float, reference_solution: FloatArray | None = None
) -> ObjectiveRows:
    """Linearize the objective of `problem`.

    A ratio's deviation from its target is not linear. Its denominator is therefore fixed at the value that
    it has in `reference_solution`, shape (columns,), which should be near the optimum.
    """
    objective, term_count = problem.objective, problem.objective.term_count
    if objective.kind == ObjectiveKind.MAXIMIN:
        return ObjectiveRows(
            objective.coefficients,
            -np.ones((term_count, 1)),
            np.zeros(term_count),
            np.full(term_count, np.inf),
        )
    if objective.kind == ObjectiveKind.MEAN:
        return ObjectiveRows(
            np.vstack([objective.coefficients, problem.item_mask]),
            np.array([[-1, -dinkelbach_parameter], [0, -1]], float),
            np.zeros(2),
            np.array([np.inf, 0]),
        )
    if reference_solution is None:
        denominators = TYPICAL_ITEM_COUNT * objective.denominators.mean(axis=1)
    else:
        denominators = objective.denominators @ reference_solution
    weights = objective.weights / np.where(denominators > 0, denominators, 1)
    coefficients, targets = objective.linearize_terms()
    identity = np.eye(term_count)
    return ObjectiveRows(
        np.vstack([coefficients, np.zeros(problem.column_count)]),
        np.block([[np.zeros((term_count, 1)), -identity, identity], [1, weights, weights]]),
        np.append(targets, -np.inf),
        np.append(targets, 0),
    )


def create_solver(
    row_lower_bounds: FloatArray, row_upper_bounds: FloatArray, **options: float | str | bool
) -> highspy.Highs:
    """Return a silent, single-threaded HiGHS model with these rows and no columns. HiGHS minimizes."""
    solver = highspy.Highs()  # type: ignore[no-untyped-call]
    for name, value in {"output_flag": False, "threads": 1, **options}.items():
        solver.setOptionValue(name, value)
    no_indices = np.zeros(0, np.int32)
    row_count = len(row_lower_bounds)
    solver.addRows(row_count, row_lower_bounds, row_upper_bounds, 0, no_indices, no_indices, np.zeros(0))
    return solver


def add_columns(
    solver: highspy.Highs,
    matrix: csc_array,
    costs: FloatArray,
    lower_bounds: FloatArray,
    upper_bounds: FloatArray,
) -> None:
    """Add the columns of `matrix` to `solver`. The other arrays have one entry for each column."""
    column_starts, rows = matrix.indptr[:-1].astype(np.int32), matrix.indices.astype(np.int32)
    solver.addCols(
        len(costs), costs, lower_bounds, upper_bounds, matrix.nnz, column_starts, rows, matrix.data
    )
