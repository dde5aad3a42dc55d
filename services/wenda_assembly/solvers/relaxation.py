"""Finds the smallest change to a rule's bounds that makes an infeasible problem feasible."""

from dataclasses import replace
from time import perf_counter
from typing import NamedTuple

import numpy as np

from wenda_assembly.arrays import FloatArray
from wenda_assembly.solvers.conflicts import restrict_to_rules, solve_subproblem
from wenda_assembly.solvers.lp_relaxation import RestrictedMasterProblem
from wenda_assembly.solvers.problem import AssemblyProblem
from wenda_assembly.solvers.result import SearchLimits

SEARCH_SECONDS = 1.0
SEARCH_ITERATIONS = 100
MAX_DINKELBACH_ITERATIONS = 4
RATIO_TOLERANCE = 1e-4
STEPS_PER_UNIT = 6000  # Hundredths of a point, and seconds as minutes, are whole numbers of these steps.


class AttainableBound(NamedTuple):
    value: float  # A solution exists whose worst form has this value.
    is_proven: bool  # Whether no solution does better.


def find_attainable_total(
    problem: AssemblyProblem,
    rule_indices: list[int],
    row: int,
    sign: int,
    limits: SearchLimits,
    rng: np.random.Generator,
) -> AttainableBound | None:
    """Return the highest feasible lower bound of `row` (`sign` 1), or its lowest upper bound (`sign` -1).

    The row's other bound and the rules at `rule_indices` still apply. An equality stays one: every form can
    have exactly the returned value. Returns `None` without a solution.
    """
    lower_bounds, upper_bounds = problem.lower_bounds.copy(), problem.upper_bounds.copy()
    is_equality = lower_bounds[row] == upper_bounds[row]
    relaxed_bounds, other_bounds = (lower_bounds, upper_bounds) if sign > 0 else (upper_bounds, lower_bounds)
    relaxed_bounds[row] = -sign * np.inf
    coefficients = sign * problem.matrix[[row]].toarray()[0]
    rule_indices, is_proven = [*rule_indices, int(problem.row_rules[row])], True
    while limits.can_continue():
        relaxed_problem = replace(problem, lower_bounds=lower_bounds, upper_bounds=upper_bounds)
        subproblem = restrict_to_rules(relaxed_problem, rule_indices, coefficients)
        lp_bound = RestrictedMasterProblem(subproblem).solve(limits).upper_bound
        if not np.isfinite(lp_bound):
            break
        target = _round_down_to_lattice(lp_bound, coefficients) - 1e-6
        result = solve_subproblem(subproblem, _build_search_limits(limits, target), rng)
        if result.forms is None:
            break
        is_proven &= result.is_optimal or result.objective_value >= target
        totals = [coefficients[form].sum() for form in result.forms]
        if not is_equality or np.ptp(totals) < 1e-6:
            return AttainableBound(sign * result.objective_value, is_proven)
        other_bounds[row] = sign * result.objective_value  # The other forms must now match the worst one.
    return None


def find_attainable_mean(
    problem: AssemblyProblem,
    rule_indices: list[int],
    values: FloatArray,
    weights: FloatArray,
    sign: int,
    limits: SearchLimits,
    rng: np.random.Generator,
) -> AttainableBound | None:
    """Return the highest (`sign` 1) or lowest (`sign` -1) weighted mean that every form can reach.

    Dinkelbach's algorithm repeatedly maximizes Σ weight · (value - best mean) · x under the rules at
    `rule_indices`. `values` and `weights` have shape (columns,). Returns `None` without a solution.
    """
    values, best_mean, is_proven = sign * values, None, False
    for _ in range(MAX_DINKELBACH_ITERATIONS):
        coefficients = weights * (values - (values.max() if best_mean is None else best_mean))
        subproblem = restrict_to_rules(problem, rule_indices, coefficients)
        result = solve_subproblem(subproblem, _build_search_limits(limits), rng)
        forms = [form for form in result.forms or () if weights[form].any()]
        if not forms:
            break
        mean = min(float(np.average(values[form], weights=weights[form])) for form in forms)
        if best_mean is not None and mean < best_mean + RATIO_TOLERANCE:
            is_proven = result.is_optimal
            break
        best_mean = mean
    return None if best_mean is None else AttainableBound(sign * best_mean, is_proven)


def _build_search_limits(limits: SearchLimits, target_objective: float = np.inf) -> SearchLimits:
    deadline = min(limits.deadline, perf_counter() + SEARCH_SECONDS)
    return SearchLimits(deadline, SEARCH_ITERATIONS, target_objective)


def _round_down_to_lattice(bound: float, coefficients: FloatArray) -> float:
    """Round `bound` down to a multiple of the coefficients' greatest common divisor, if they have one."""
    steps = coefficients * STEPS_PER_UNIT
    if not steps.any() or abs(steps - steps.round()).max() > 1e-6:
        return bound
    divisor = np.gcd.reduce(steps.round().astype(np.int64)) / STEPS_PER_UNIT
    return float(np.floor(bound / divisor + 1e-6) * divisor)
