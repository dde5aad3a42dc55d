"""The default for several forms: simultaneous assembly by tabu search.

The maximin objective becomes a sequence of feasibility problems, in each of which every form must reach a
target value. Each success raises the target.
"""

from dataclasses import replace

import numpy as np

from wenda_assembly.arrays import IntArray
from wenda_assembly.solvers import milp
from wenda_assembly.solvers.core_problem import CoreProblem, compute_use_duals, select_core_columns
from wenda_assembly.solvers.lp_relaxation import LpSolution, RestrictedMasterProblem
from wenda_assembly.solvers.memetic import solve_memetic
from wenda_assembly.solvers.problem import AssemblyProblem
from wenda_assembly.solvers.result import INFEASIBLE, SearchLimits, SolverResult
from wenda_assembly.solvers.sequential_forms import solve_sequentially
from wenda_assembly.solvers.tabu.search import search_parallel_forms
from wenda_assembly.solvers.tabu.state import TabuParameters

DIVERSIFICATION_PARAMETERS = TabuParameters(
    accepts_worsening_moves=True,
    steps_per_turn=4,
    tabu_tenure=3,
    weight_increase=1.2,
    infeasible_weight_decay=0.99,
    feasible_weight_decay=0.95,
    use_weight_decay=1.0,
    objective_weight_increase=1.025,
    objective_weight_decay=0.93,
)
INTENSIFICATION_PARAMETERS = TabuParameters(
    accepts_worsening_moves=False,
    steps_per_turn=4,
    tabu_tenure=3,
    weight_increase=1.4,
    infeasible_weight_decay=0.97,
    feasible_weight_decay=0.97,
    use_weight_decay=0.99,
    objective_weight_increase=1.15,
    objective_weight_decay=0.9,
)
BASE_EXTRA_COLUMNS = 100  # Core columns beyond the LP's support.
INITIAL_RELATIVE_GAP = 0.02  # Between the upper bound and the first target.
INITIAL_GAP_FRACTION = 0.25  # The fraction of the gap to the upper bound that the next target closes.
BASE_STEPS_PER_FORM = 100  # Tabu steps before a target is abandoned.
STEPS_PER_ITERATION = 200
SEQUENTIAL_MAX_ITERATIONS = 20  # For each form of the sequential construction heuristic.


class _ParallelFormsSearch:
    def __init__(self, problem: AssemblyProblem, limits: SearchLimits, rng: np.random.Generator) -> None:
        self._problem, self._limits, self._rng = problem, limits, rng
        self._lp_solution = RestrictedMasterProblem(problem).solve(limits.allocate_fraction(0.5))
        # The aggregated LP ignores rules that bind only some forms, so each class has an LP of its own.
        self._form_classes = _group_forms_by_rules(problem)
        self._all_lp_solutions: list[LpSolution] = [self._lp_solution]
        for form_indices in self._form_classes:
            master = RestrictedMasterProblem(problem.restrict_to_forms(form_indices))
            self._all_lp_solutions.append(master.solve(limits.allocate_fraction(0.3)))
        self._iteration_count = 0
        self._parameters = INTENSIFICATION_PARAMETERS
        self.incumbent = SolverResult(
            upper_bound=min(lp_solution.upper_bound for lp_solution in self._all_lp_solutions)
        )

    def can_continue(self) -> bool:
        return self._limits.can_continue(self._iteration_count) and not self._limits.is_final(self.incumbent)

    def build_core(self, extra_column_count: int) -> CoreProblem:
        """Return a core whose search starts from the incumbent, or else from the rounded LP solution."""
        forms = self.incumbent.forms or []
        column_sets = [
            select_core_columns(self._problem, lp_solution, extra_column_count, self._rng)
            for lp_solution in self._all_lp_solutions
        ]
        columns = np.unique(np.concatenate([*column_sets, *forms]))
        core = CoreProblem(self._problem, columns, self._lp_solution, self._rng)
        solutions = [core.to_solution(form) for form in forms] or core.distribute_lp_solution()
        core.set_solutions(np.array(solutions))
        return core

    def search_targets(self, core: CoreProblem, steps_per_form: int) -> None:
        """Lower the target from the upper bound until it is reached, and then raise it in shrinking steps.

        Intensification improves sooner and diversification further, so the first failure switches over.
        """
        self._parameters = INTENSIFICATION_PARAMETERS
        objective = self._problem.objective
        upper_bound = min(self.incumbent.upper_bound, objective.upper_bound)
        gap = INITIAL_RELATIVE_GAP * max(abs(upper_bound), core.cost_scale)
        for _ in range(0 if self.incumbent.forms else 6):
            if self._try_target(core, upper_bound - gap, steps_per_form // 2):
                break
            gap *= 5
            core.reset_weights()
        fraction = INITIAL_GAP_FRACTION
        while (
            self.incumbent.forms and self.can_continue() and fraction > 0.01 and not objective.is_satisficing
        ):
            value = self.incumbent.objective_value
            if not self._try_target(core, value + fraction * (upper_bound - value), steps_per_form):
                fraction *= 0.6

    def construct_sequentially(self, limits_fraction: float) -> None:
        """Build the forms one at a time, with the use bounds' dual values subtracted from the objective.

        Swap moves rarely exchange one passage for another, but the single-form solver does. The dual values
        keep the first forms from taking all the best items.
        """
        problem, objective, lp_solution = self._problem, self._problem.objective, self._lp_solution
        use_duals = compute_use_duals(problem, lp_solution.reduced_costs, lp_solution.overlap_dual)
        lagrangian_objective = replace(objective, coefficients=objective.coefficients - use_duals)
        result = solve_sequentially(
            _solve_truncated_memetic,
            replace(problem, objective=lagrangian_objective),
            self._limits.allocate_fraction(limits_fraction),
            self._rng,
        )
        if result.forms:
            value = problem.compute_objective_values(problem.to_dense_solutions(result.forms)).min()
            self.incumbent = self.incumbent.update_incumbent(result.forms, value)

    def solve_exactly(self, limits_fraction: float) -> None:
        """Solve a small problem as one MILP. Without an incumbent, test single forms for infeasibility."""
        problem = self._problem
        if milp.count_variables(problem) <= (500 if self.incumbent.forms else milp.MAX_VARIABLES):
            columns = np.flatnonzero(problem.max_uses > 0)
            limits = self._limits.allocate_fraction(limits_fraction)
            self.incumbent = milp.solve_milp(problem, columns, self.incumbent, limits, is_exact=True)
        for form_indices in self._form_classes or [np.arange(1)]:
            if not self.incumbent.forms and self.can_continue():
                limits = replace(self._limits.allocate_fraction(0.3), target_objective=-np.inf)
                if solve_memetic(
                    problem.restrict_to_forms(form_indices[:1]), limits, self._rng
                ).is_infeasible:
                    self.incumbent = INFEASIBLE

    def _try_target(self, core: CoreProblem, target: float, steps_per_form: int) -> bool:
        """Run tabu search, and return whether every form became feasible and reached `target`."""
        state = core.tabu_state
        core.set_target_objective(target)
        core.set_solutions(state.solutions)
        max_steps = min(STEPS_PER_ITERATION, int(4e7 / core.tabu_problem.row_matrix.size) + 10)
        for _ in range(1 + steps_per_form * self._problem.form_count // max_steps):
            if not self.can_continue():
                break
            self._iteration_count += 1
            if search_parallel_forms(core.tabu_problem, state, self._parameters, target - 1e-9, max_steps):
                value = core.problem.compute_objective_values(state.solutions.astype(float)).min()
                forms = [core.columns[solution] for solution in state.solutions]
                self.incumbent = self.incumbent.update_incumbent(forms, value)
                return True
        # Without an incumbent, the two parameter sets alternate.
        should_diversify = self.incumbent.forms or self._parameters is INTENSIFICATION_PARAMETERS
        self._parameters = DIVERSIFICATION_PARAMETERS if should_diversify else INTENSIFICATION_PARAMETERS
        return False


def solve_parallel_forms(
    problem: AssemblyProblem, limits: SearchLimits, rng: np.random.Generator
) -> SolverResult:
    """Solve a multi-form `problem` in stages, with a growing core and step limit.

    One iteration of `limits` is at most `STEPS_PER_ITERATION` tabu steps.
    """
    search, stage = _ParallelFormsSearch(problem, limits, rng), 0
    while search.can_continue():
        if problem.has_linked_columns or (stage and not search.incumbent.forms):
            search.construct_sequentially(0.6)
        core = search.build_core(BASE_EXTRA_COLUMNS * (1 + stage // 2))
        search.search_targets(core, BASE_STEPS_PER_FORM << min(stage, 4))
        if problem.objective.is_satisficing and search.incumbent.forms:
            break
        if search.can_continue() and (stage or milp.count_variables(problem) <= 200):
            search.solve_exactly(0.4)
        stage += 1
    return search.incumbent


def _group_forms_by_rules(problem: AssemblyProblem) -> list[IntArray]:
    """Return the form indices of each class of forms with the same rules, or [] if there is only one."""
    rule_sets, form_classes = np.unique(problem.rule_form_mask, axis=1, return_inverse=True)
    class_count = rule_sets.shape[1]
    return [np.flatnonzero(form_classes == index) for index in range(class_count)] if class_count > 1 else []


def _solve_truncated_memetic(
    problem: AssemblyProblem, limits: SearchLimits, rng: np.random.Generator
) -> SolverResult:
    max_iterations = min(limits.max_iterations or SEQUENTIAL_MAX_ITERATIONS, SEQUENTIAL_MAX_ITERATIONS)
    return solve_memetic(
        problem, replace(limits, max_iterations=max_iterations, target_objective=np.inf), rng
    )
