"""The default for one form per candidate: sequential assembly that minimizes item exposure first."""

from dataclasses import replace

import numpy as np

from wenda_assembly.arrays import BoolArray, IntArray, select_top_indices
from wenda_assembly.solvers.core_problem import CoreProblem
from wenda_assembly.solvers.lp_relaxation import LpSolution, RestrictedMasterProblem
from wenda_assembly.solvers.memetic import solve_memetic
from wenda_assembly.solvers.objective import LinearObjective, ObjectiveKind
from wenda_assembly.solvers.problem import AssemblyProblem
from wenda_assembly.solvers.result import SearchLimits, SolverResult

MIN_CORE_SIZE = 300
FORMS_PER_CORE = 4
MAX_FAILED_CORES = 20  # Consecutive cores that yield no feasible form.
EXHAUSTED_USE_COUNT = 1e6  # Stands in for the uses of a column that has reached `max_uses`.


def solve_individual_forms(
    problem: AssemblyProblem, limits: SearchLimits, rng: np.random.Generator
) -> SolverResult:
    """Build the forms one at a time, by tabu search on cores of the least-used columns.

    The objectives are lexicographic: one more use of an item costs more than any gain in the objective,
    which therefore only chooses among equally used items. The result's value is not computed.
    """
    form_problem = problem.restrict_to_forms(np.arange(1))
    feasibility_limits = replace(limits.allocate_fraction(0.5), target_objective=-np.inf)
    initial_result = solve_memetic(form_problem, feasibility_limits, rng)
    if initial_result.forms is None:
        return initial_result
    previous_form = initial_result.forms[0]
    form_length = int(problem.item_mask[previous_form].sum())
    use_cost = 2 * problem.objective.scale
    usable_mask = (problem.max_uses > 0) & ~problem.compute_excluded_mask()

    lp_solution = RestrictedMasterProblem(form_problem).solve(limits.allocate_fraction(0.2))
    priorities = np.nan_to_num(lp_solution.reduced_costs, neginf=0).clip(-use_cost / 4, 0)
    item_scores = priorities + 1e-6 * problem.objective.coefficients.sum(axis=0)
    expected_items = select_top_indices(
        np.where(usable_mask & problem.item_mask, item_scores, -np.inf), form_length * problem.form_count
    )
    priorities[expected_items] = 0
    form_problem = replace(
        form_problem, objective=_build_average_form_objective(problem, expected_items, form_length)
    )

    forms: list[IntArray] = []
    use_counts, attempt_count = np.zeros(problem.column_count, np.intp), 0  # Cores since the last form.
    while len(forms) < problem.form_count:
        if not limits.can_continue() or attempt_count > MAX_FAILED_CORES:
            return SolverResult(upper_bound=initial_result.upper_bound)
        usable_mask &= use_counts < problem.max_uses
        scores = priorities / use_cost + 0.2 * rng.random(problem.column_count) - use_counts
        core_size = (1 + attempt_count) * max(MIN_CORE_SIZE, 2 * FORMS_PER_CORE * len(previous_form))
        top_columns = select_top_indices(np.where(usable_mask, scores, -np.inf), core_size)
        reusable_columns = previous_form[usable_mask[previous_form]]
        columns = form_problem.expand_to_groups(np.append(top_columns, reusable_columns))
        core = CoreProblem(form_problem, columns, _build_uniform_lp_solution(form_problem, use_cost), rng)
        core.set_target_objective(0)
        attempt_count += 1
        for _ in range(min(FORMS_PER_CORE, problem.form_count - len(forms))):
            core_use_counts = use_counts[columns]
            if problem.has_linked_columns and attempt_count < 2:
                start = _select_least_used_groups(core.problem, core_use_counts, len(previous_form), rng)
            else:
                start = core.to_solution(previous_form)
            max_steps = (1 + attempt_count) * (20 + 2 * int(start.sum()))
            solution = _find_form(
                core, core_use_counts, problem.max_uses[columns], use_cost, start, max_steps
            )
            if solution is None:
                break
            previous_form, attempt_count = columns[solution], 0
            forms.append(previous_form)
            use_counts[previous_form] += 1
    return SolverResult(forms, upper_bound=initial_result.upper_bound)


def _build_average_form_objective(
    problem: AssemblyProblem, expected_items: IntArray, form_length: int
) -> LinearObjective:
    """Return an objective whose target is the average form of `form_length` of the `expected_items`.

    Maximizing each form in turn would leave the worst items to the last candidates.
    """
    objective = problem.objective
    if objective.kind == ObjectiveKind.DEVIATION:
        return objective
    means = objective.coefficients[:, expected_items].mean(axis=1)
    if objective.kind == ObjectiveKind.MEAN:
        centered_coefficients = objective.coefficients - means[:, None] * problem.item_mask
        return replace(objective, kind=ObjectiveKind.DEVIATION, coefficients=centered_coefficients)
    return replace(objective, kind=ObjectiveKind.DEVIATION, targets=form_length * means)


def _select_least_used_groups(
    problem: AssemblyProblem, use_counts: IntArray, column_count: int, rng: np.random.Generator
) -> BoolArray:
    """Return a mask of the least-used linked groups, with about `column_count` columns in all.

    It is the initial solution, because swaps of single items rarely exchange one passage for another.
    """
    groups = problem.column_groups
    mean_uses = np.bincount(groups, use_counts)[groups] / np.bincount(groups)[groups]
    sort_keys = mean_uses + rng.random(len(groups))[groups]
    return np.asarray(sort_keys <= np.sort(sort_keys)[min(column_count, len(sort_keys)) - 1])


def _find_form(
    core: CoreProblem,
    use_counts: IntArray,
    max_uses: IntArray,
    use_cost: float,
    initial_solution: BoolArray,
    max_steps: int,
) -> BoolArray | None:
    """Return a feasible solution with few previous uses, or `None`. Arrays have shape (core columns,)."""
    item_mask, available_mask = core.problem.item_mask, use_counts < max_uses
    excess_uses = np.where(available_mask, use_counts - use_counts[item_mask].min(), EXHAUSTED_USE_COUNT)
    core.tabu_problem.column_costs[:] = use_cost * item_mask * excess_uses
    value, solution = core.run_tabu_search(initial_solution, max_steps, np.inf)
    return solution if value > -np.inf and available_mask[solution].all() else None


def _build_uniform_lp_solution(problem: AssemblyProblem, use_cost: float) -> LpSolution:
    """Return a placeholder that prefers no column, and only sets a core's cost scale to `use_cost`."""
    return LpSolution(
        upper_bound=np.inf,
        lp_value=0,
        column_values=np.zeros(problem.column_count),
        reduced_costs=np.full(problem.column_count, -use_cost),
        row_duals=np.zeros(problem.row_count),
        objective_duals=np.ones(problem.objective.term_count),
        overlap_dual=0,
    )
