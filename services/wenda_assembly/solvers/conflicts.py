"""Infeasibility analysis: an irreducible infeasible subset (IIS) of the rules, and feasible subsets."""

from dataclasses import replace

import numpy as np

from wenda_assembly.arrays import FloatArray
from wenda_assembly.solvers.dispatch import MAX_SIMULTANEOUS_FORMS
from wenda_assembly.solvers.lp_relaxation import RestrictedMasterProblem
from wenda_assembly.solvers.memetic import solve_memetic
from wenda_assembly.solvers.objective import LinearObjective, ObjectiveKind
from wenda_assembly.solvers.parallel_forms import solve_parallel_forms
from wenda_assembly.solvers.problem import FEASIBILITY_TOLERANCE, NO_RULE, AssemblyProblem
from wenda_assembly.solvers.result import SearchLimits, SolverResult


def find_undersupplied_rows(problem: AssemblyProblem) -> list[tuple[int, float]]:
    """Return each row whose lower bound exceeds its maximum activity per form, with that maximum."""
    form_counts = problem.rule_form_mask.sum(axis=1)[problem.row_rules]
    entries = problem.matrix.tocoo()
    max_uses = np.minimum(problem.max_uses[entries.col], form_counts[entries.row])
    max_totals = np.bincount(entries.row, entries.data.clip(0) * max_uses, problem.row_count)
    max_activities = max_totals / np.maximum(form_counts, 1)
    rows = np.flatnonzero((max_activities < problem.lower_bounds - FEASIBILITY_TOLERANCE) & (form_counts > 0))
    return [(int(row), float(max_activities[row])) for row in rows]


def find_irreducible_infeasible_subset(
    problem: AssemblyProblem, limits: SearchLimits, rng: np.random.Generator
) -> tuple[list[int], bool]:
    """Return the rule indices of an IIS of an infeasible `problem`, by QuickXplain (Junker, 2004).

    The list is empty if `problem` is infeasible without any rule. The second value is false if a
    feasibility test timed out: the subset is then still infeasible, but may be reducible.
    """
    if undersupplied_rows := find_undersupplied_rows(problem):
        rule_index = int(problem.row_rules[undersupplied_rows[0][0]])
        return ([] if rule_index == NO_RULE else [rule_index]), True
    is_irreducible = True

    def is_infeasible(rule_indices: list[int]) -> bool:
        nonlocal is_irreducible
        if not limits.can_continue():
            is_irreducible = False
            return False
        result = solve_subproblem(
            restrict_to_rules(problem, rule_indices), limits.allocate_fraction(0.3), rng
        )
        is_irreducible &= result.is_infeasible or result.forms is not None
        return result.is_infeasible

    def run_quickxplain(background: list[int], candidates: list[int], has_new_background: bool) -> list[int]:
        """Return a minimal subset of `candidates` that is infeasible together with `background`."""
        if has_new_background and is_infeasible(background):
            return []
        if len(candidates) <= 1:
            return candidates
        middle = len(candidates) // 2
        first_half, second_half = candidates[:middle], candidates[middle:]
        second_subset = run_quickxplain(background + first_half, second_half, True)
        return run_quickxplain(background + second_subset, first_half, bool(second_subset)) + second_subset

    subset = run_quickxplain([], list_active_rules(problem), True)
    return subset, is_irreducible


def extend_feasible_subset(
    problem: AssemblyProblem,
    required_rules: list[int],
    excluded_rule: int,
    limits: SearchLimits,
    rng: np.random.Generator,
) -> list[int]:
    """Return all rules but `excluded_rule`, less one rule of each conflict that remains among them.

    Each conflict loses its last rule that is not in `required_rules`, which must be feasible together.
    """
    rule_indices = [index for index in list_active_rules(problem) if index != excluded_rule]
    while limits.can_continue():
        subproblem = restrict_to_rules(problem, rule_indices)
        if not solve_subproblem(subproblem, limits.allocate_fraction(0.3), rng).is_infeasible:
            break
        conflict, _ = find_irreducible_infeasible_subset(subproblem, limits, rng)
        if not (removable_rules := set(conflict) - set(required_rules)):
            break
        rule_indices.remove(max(removable_rules))
    return rule_indices


def solve_subproblem(
    problem: AssemblyProblem, limits: SearchLimits, rng: np.random.Generator
) -> SolverResult:
    """Solve a variant of a request's problem. Of identical, independent forms only one is returned."""
    if problem.has_independent_identical_forms:
        return solve_memetic(problem.restrict_to_forms(np.arange(1)), limits, rng)
    if problem.form_count > MAX_SIMULTANEOUS_FORMS:
        return SolverResult(upper_bound=RestrictedMasterProblem(problem).solve(limits).upper_bound)
    return (solve_memetic if problem.form_count == 1 else solve_parallel_forms)(problem, limits, rng)


def list_active_rules(problem: AssemblyProblem) -> list[int]:
    """Return the indices of the rules that apply to at least one form."""
    return list(np.flatnonzero(problem.rule_form_mask[:-1].any(axis=1)).tolist())


def restrict_to_rules(
    problem: AssemblyProblem, rule_indices: list[int], coefficients: FloatArray | None = None
) -> AssemblyProblem:
    """Return `problem` with only these rules, and the objective `coefficients · x`, by default 0."""
    active_rules = [*rule_indices, NO_RULE]
    rule_form_mask = np.zeros_like(problem.rule_form_mask)
    rule_form_mask[active_rules] = problem.rule_form_mask[active_rules]
    terms = np.zeros((1, problem.column_count)) if coefficients is None else coefficients[None]
    objective = LinearObjective.from_coefficients(ObjectiveKind.MAXIMIN, terms)
    return replace(problem, rule_form_mask=rule_form_mask, objective=objective)
