"""Sequential assembly: several forms from a solver for one."""

from collections.abc import Callable

import numpy as np

from wenda_assembly.arrays import IntArray
from wenda_assembly.solvers.objective import ObjectiveKind
from wenda_assembly.solvers.problem import AssemblyProblem
from wenda_assembly.solvers.result import SearchLimits, SolverResult

type Solver = Callable[[AssemblyProblem, SearchLimits, np.random.Generator], SolverResult]


def solve_sequentially(
    solver: Solver, problem: AssemblyProblem, limits: SearchLimits, rng: np.random.Generator
) -> SolverResult:
    """Solve one form at a time with `solver`, fixing the earlier forms. The result's value is not computed.

    A form for which `solver` finds no feasible solution is restarted, and that counts as one iteration.
    """
    forms: list[IntArray] = []
    attempt_count = 0
    while len(forms) < problem.form_count and limits.can_continue(attempt_count - len(forms)):
        subproblem, columns = problem.build_next_form_problem(forms)
        if not subproblem.item_count:
            return SolverResult()
        result = solver(subproblem, limits.allocate_fraction(1 / (problem.form_count - len(forms))), rng)
        if result.is_infeasible:  # Only given the earlier forms, which proves nothing about `problem`.
            return SolverResult()
        forms += [columns[form] for form in result.forms or []]
        attempt_count += 1
    if len(forms) < problem.form_count or (problem.count_uses(forms) < problem.min_uses).any():
        return SolverResult()
    return SolverResult(forms, upper_bound=0 if problem.objective.kind == ObjectiveKind.DEVIATION else np.inf)
