"""Selects the solver for a request's `method` and number of forms."""

from dataclasses import replace

import numpy as np

from wenda_assembly.solvers.cuts import add_mir_cuts
from wenda_assembly.solvers.exhaustive import solve_exhaustively
from wenda_assembly.solvers.genetic import solve_clfg, solve_fifg, solve_inverse_error_ga
from wenda_assembly.solvers.individual_forms import solve_individual_forms
from wenda_assembly.solvers.lp_relaxation import RestrictedMasterProblem
from wenda_assembly.solvers.memetic import solve_memetic
from wenda_assembly.solvers.objective import ObjectiveKind
from wenda_assembly.solvers.parallel_forms import solve_parallel_forms
from wenda_assembly.solvers.problem import AssemblyProblem
from wenda_assembly.solvers.random_sampling import build_strata, solve_by_sampling
from wenda_assembly.solvers.result import INFEASIBLE, SearchLimits, SolverResult
from wenda_assembly.solvers.sequential_forms import solve_sequentially

MAX_SIMULTANEOUS_FORMS = 200
MAX_SAMPLING_ITERATIONS = 60
LP_CHECK_EXTRA_SECONDS = 1  # Beyond the deadline.
GENETIC_SOLVERS = {"clfg": solve_clfg, "fifg": solve_fifg, "genetic": solve_inverse_error_ga}


def maximize_objective(
    problem: AssemblyProblem, limits: SearchLimits, rng: np.random.Generator
) -> SolverResult:
    """Run the method `auto`: the memetic algorithm for one form, or tabu search for several."""
    solve = solve_memetic if problem.form_count == 1 else solve_parallel_forms
    return solve(add_mir_cuts(problem), limits, rng)


def minimize_item_reuse(
    problem: AssemblyProblem, limits: SearchLimits, rng: np.random.Generator
) -> SolverResult:
    """Run the method `auto` for individual delivery.

    A large class uses every item many times, so random sampling is as good as a search there, and faster.
    """
    is_large = problem.form_count > MAX_SIMULTANEOUS_FORMS
    if is_large and problem.objective.kind != ObjectiveKind.DEVIATION and build_strata(problem):
        sampling_limits = replace(limits.allocate_fraction(0.5), max_iterations=MAX_SAMPLING_ITERATIONS)
        result = solve_by_sampling(problem, sampling_limits, rng)
        if result.forms:
            return result
    result = solve_individual_forms(problem, limits if is_large else limits.allocate_fraction(0.8), rng)
    if result.forms or result.is_infeasible:
        return result
    if is_large:
        return check_lp_feasibility(problem, result, limits)
    return solve_parallel_forms(problem, limits, rng)


def solve_with_method(
    method: str, problem: AssemblyProblem, limits: SearchLimits, rng: np.random.Generator
) -> SolverResult:
    """Run any `method` other than `auto`."""
    if method == "exhaustive":
        return solve_exhaustively(problem, limits)
    if method in ("shuffle", "draw"):
        result = solve_by_sampling(problem, limits.allocate_fraction(0.9), rng)
    else:
        result = solve_sequentially(GENETIC_SOLVERS[method], problem, limits.allocate_fraction(0.9), rng)
    return check_lp_feasibility(problem, result, limits)


def check_lp_feasibility(
    problem: AssemblyProblem, result: SolverResult, limits: SearchLimits
) -> SolverResult:
    """Return `INFEASIBLE` if `result` has no forms and the LP relaxation is infeasible, and else `result`.

    A heuristic that fails cannot tell an infeasible problem from a hard one.
    """
    if result.forms is not None:
        return result
    lp_limits = SearchLimits(limits.deadline + LP_CHECK_EXTRA_SECONDS)
    return INFEASIBLE if RestrictedMasterProblem(problem).solve(lp_limits).upper_bound == -np.inf else result
