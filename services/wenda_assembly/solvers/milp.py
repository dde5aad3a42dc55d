"""The problem as a mixed-integer linear program (MILP), solved by HiGHS's branch and cut.

It is slow on large banks, but it proves optimality and infeasibility, and handles linked columns well.
"""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from highspy import HighsModelStatus, HighsVarType
from scipy import sparse

from wenda_assembly.arrays import FloatArray, IntArray
from wenda_assembly.solvers.highs import add_columns, build_objective_rows, create_solver
from wenda_assembly.solvers.objective import ObjectiveKind
from wenda_assembly.solvers.problem import AssemblyProblem
from wenda_assembly.solvers.result import SearchLimits, SolverResult

MAX_VARIABLES = 30_000
TIME_MARGIN_SECONDS = 0.03  # HiGHS reads the clock rarely, so its time limit ends this much early.
NODES_PER_ITERATION = 5  # Converts an iteration limit to a branch-and-bound node limit.
MIN_IMPROVEMENT = 1e-7
COMPLETED_STATUSES = (
    HighsModelStatus.kOptimal,
    HighsModelStatus.kInfeasible,
    HighsModelStatus.kObjectiveBound,
)


class _ConstraintBlock(NamedTuple):
    matrix: sparse.csr_array
    lower_bounds: FloatArray
    upper_bounds: FloatArray


def count_variables(problem: AssemblyProblem) -> int:
    """Return the number of selection and overlap variables in the MILP of `problem`."""
    form_count = problem.form_count
    pair_count = 0 if problem.max_overlap is None else form_count * (form_count - 1) // 2
    return (form_count + pair_count) * problem.column_count


def solve_milp(
    problem: AssemblyProblem,
    columns: IntArray,
    incumbent: SolverResult,
    limits: SearchLimits,
    *,
    is_exact: bool,
) -> SolverResult:
    """Improve `incumbent` by solving the MILP over `columns`, with Dinkelbach's algorithm for a mean.

    `is_exact` states that no better solution uses another column, so that a completed search also lowers
    the upper bound. A subproblem of more than `MAX_VARIABLES` variables is not attempted.
    """
    subproblem = problem.restrict_to_columns(columns)
    if count_variables(subproblem) > MAX_VARIABLES:
        return incumbent
    objective = subproblem.objective
    is_mean, is_approximate = objective.kind == ObjectiveKind.MEAN, objective.ratio_mask.any()
    reference_solution = (
        problem.to_dense_solutions(incumbent.forms)[:, columns].mean(axis=0) if incumbent.forms else None
    )
    while limits.remaining_seconds > 2 * TIME_MARGIN_SECONDS:
        value = incumbent.objective_value if incumbent.forms else float(objective.coefficients.min())
        cutoff = -np.inf
        if incumbent.forms and not is_approximate:
            cutoff = MIN_IMPROVEMENT if is_mean else value + MIN_IMPROVEMENT
        solutions, is_completed = _run_branch_and_cut(subproblem, value, reference_solution, cutoff, limits)
        previous_incumbent = incumbent
        if solutions is not None:
            if not subproblem.is_row_feasible(solutions):
                break
            incumbent = incumbent.update_incumbent(
                [columns[solution.nonzero()[0]] for solution in solutions],
                subproblem.compute_objective_values(solutions).min(),
            )
        if is_completed and is_mean and incumbent is not previous_incumbent:
            continue  # The next Dinkelbach iteration: a higher parameter can change the optimal solution.
        if is_completed and is_exact and not (incumbent.forms and is_approximate):
            incumbent = replace(incumbent, upper_bound=incumbent.objective_value)
        break
    return incumbent


def _run_branch_and_cut(
    problem: AssemblyProblem,
    dinkelbach_parameter: float,
    reference_solution: FloatArray | None,
    cutoff: float,
    limits: SearchLimits,
) -> tuple[FloatArray | None, bool]:
    """Return the best solutions found, shape (forms, columns), and whether the search tree was exhausted.

    Nodes that cannot reach `cutoff` are pruned. The variables are each form's x, each pair's overlap
    variables, each form's auxiliary z, and last the maximized t, with t ≤ z[0] for every form.
    """
    form_count, selection_count = problem.form_count, problem.form_count * problem.column_count
    objective_rows = build_objective_rows(problem, dinkelbach_parameter, reference_solution)
    rule_rows, coupling_rows = _build_rule_rows(problem), _build_coupling_rows(problem)
    auxiliary_start, auxiliary_count = coupling_rows.matrix.shape[1], objective_rows.auxiliary_count
    identity = np.eye(form_count)
    matrix = _build_block_matrix(
        [(0, rule_rows.matrix)],
        [
            (0, _compute_kronecker_product(identity, objective_rows.column_coefficients)),
            (auxiliary_start, _compute_kronecker_product(identity, objective_rows.auxiliary_coefficients)),
        ],
        [(0, coupling_rows.matrix)],
        [
            (auxiliary_start, _compute_kronecker_product(identity, np.eye(1, auxiliary_count))),
            (auxiliary_start + form_count * auxiliary_count, sparse.csr_array(-np.ones((form_count, 1)))),
        ],
    ).tocsc()
    matrix.eliminate_zeros()
    row_bounds = (
        (rule_rows.lower_bounds, rule_rows.upper_bounds),
        (np.tile(objective_rows.lower_bounds, form_count), np.tile(objective_rows.upper_bounds, form_count)),
        (coupling_rows.lower_bounds, coupling_rows.upper_bounds),
        (np.zeros(form_count), np.full(form_count, np.inf)),
    )
    row_lower_bounds, row_upper_bounds = np.concatenate(row_bounds, axis=1)
    solver = create_solver(
        row_lower_bounds,
        row_upper_bounds,
        time_limit=max(limits.remaining_seconds - TIME_MARGIN_SECONDS, 1e-3),
        objective_bound=-cutoff,
        mip_rel_gap=0.0,
        mip_abs_gap=MIN_IMPROVEMENT,
        mip_feasibility_tolerance=1e-7,
        mip_max_nodes=min(NODES_PER_ITERATION * (limits.max_iterations or 2**31), 2**31 - 1),
    )
    lower_bounds = np.concatenate(
        [np.zeros(auxiliary_start), np.tile(objective_rows.auxiliary_lower_bounds, form_count), [-np.inf]]
    )
    upper_bounds = np.full(len(lower_bounds), np.inf)
    upper_bounds[:selection_count] = np.tile(problem.max_uses > 0, form_count)
    add_columns(solver, matrix, np.append(np.zeros(len(lower_bounds) - 1), -1), lower_bounds, upper_bounds)
    solver.changeColsIntegrality(
        selection_count,
        np.arange(selection_count, dtype=np.int32),
        np.full(selection_count, HighsVarType.kInteger),
    )
    solver.run()
    solution, is_completed = solver.getSolution(), solver.getModelStatus() in COMPLETED_STATUSES
    if not solution.value_valid:
        return None, is_completed
    solutions = np.round(solution.col_value[:selection_count]).reshape(form_count, problem.column_count)
    return solutions, is_completed


def _build_rule_rows(problem: AssemblyProblem) -> _ConstraintBlock:
    """Return the block-diagonal constraints that each form satisfies by itself."""
    form_bounds = [problem.get_row_bounds(form_index) for form_index in range(problem.form_count)]
    matrix = _compute_kronecker_product(np.eye(problem.form_count), problem.matrix)
    return _ConstraintBlock(matrix, *np.concatenate(form_bounds, axis=1))


def _build_coupling_rows(problem: AssemblyProblem) -> _ConstraintBlock:
    """Return the constraints between forms: each column's uses, and each pair's overlap.

    The product x[f, j] · x[g, j] is linearized as y[j] ≥ x[f, j] + x[g, j] - 1, with Σ y ≤ `max_overlap`.
    """
    form_count, identity = problem.form_count, sparse.eye_array(problem.column_count, format="csr")
    use_rows = _compute_kronecker_product(np.ones((1, form_count)), identity)
    min_uses, max_uses = problem.min_uses.astype(float), problem.max_uses.astype(float)
    if problem.max_overlap is None or form_count == 1:
        return _ConstraintBlock(use_rows, min_uses, max_uses)
    pairs = np.array(
        [np.isin(np.arange(form_count), pair) for pair in combinations(range(form_count), 2)], float
    )
    pair_count, product_start = len(pairs), use_rows.shape[1]
    product_count, item_row = pair_count * problem.column_count, problem.item_mask[None].astype(float)
    matrix = _build_block_matrix(
        [(0, use_rows)],
        [
            (0, _compute_kronecker_product(pairs, identity)),
            (product_start, _compute_kronecker_product(-np.eye(pair_count), identity)),
        ],
        [(product_start, _compute_kronecker_product(np.eye(pair_count), item_row))],
    )
    return _ConstraintBlock(
        matrix,
        np.append(min_uses, np.full(product_count + pair_count, -np.inf)),
        np.concatenate([max_uses, np.ones(product_count), np.full(pair_count, problem.max_overlap)]),
    )


def _compute_kronecker_product(
    pattern: FloatArray, block: FloatArray | sparse.csr_array | sparse.csc_array
) -> sparse.csr_array:
    return sparse.csr_array(sparse.kron(sparse.coo_array(pattern), sparse.coo_array(block), format="coo"))


def _build_block_matrix(*block_rows: list[tuple[int, sparse.csr_array]]) -> sparse.csr_array:
    """Stack `block_rows`, each of which lists its blocks with their first column."""
    triplets, row_count, column_count = [], 0, 0
    for block_row in block_rows:
        for first_column, block in block_row:
            entries = block.tocoo()
            triplets.append((entries.data, entries.row + row_count, entries.col + first_column))
            column_count = max(column_count, first_column + block.shape[1])
        row_count += block.shape[0]
    values, rows, columns = (np.concatenate(arrays) for arrays in zip(*triplets, strict=True))
    return sparse.csr_array((values, (rows, columns)), shape=(row_count, column_count))
