"""The default for one form: a memetic algorithm on the core problem.

A steady-state genetic algorithm recombines forms, and tabu search repairs and improves every offspring.
"""

from dataclasses import dataclass, field

import numpy as np

from wenda_assembly.arrays import BoolArray, IntArray
from wenda_assembly.solvers.core_problem import CoreProblem, select_core_columns
from wenda_assembly.solvers.lp_relaxation import RestrictedMasterProblem
from wenda_assembly.solvers.milp import solve_milp
from wenda_assembly.solvers.problem import AssemblyProblem
from wenda_assembly.solvers.result import SearchLimits, SolverResult

POPULATION_SIZE = 12
CROWDING_DISTANCE = 4  # The Hamming distance within which two solutions compete with each other.
BASE_TABU_STEPS = 150
BASE_STALL_LIMIT = 24  # Offspring without improvement that end the first stage. Later stages allow more.
INITIAL_EXTRA_COLUMNS = 60  # Core columns beyond the LP's support.
EXTRA_COLUMNS_GROWTH = 1.6
BASE_MAX_EXTRA_COLUMNS = 400
BASE_MILP_COLUMNS = 500
BASE_PROOF_COLUMNS = 150


@dataclass
class _Population:
    objective_values: list[float] = field(default_factory=list)
    solutions: list[BoolArray] = field(default_factory=list)

    def insert_solution(self, objective_value: float, solution: BoolArray) -> None:
        """Add `solution`, or let it replace the worst member if it is at least as good.

        A near-duplicate competes only with its nearest neighbor (crowding), which preserves diversity.
        """
        distances = [np.count_nonzero(solution != member) for member in self.solutions]
        if distances and min(distances) <= CROWDING_DISTANCE:
            index = int(np.argmin(distances))
        elif len(self.solutions) >= POPULATION_SIZE:
            index = int(np.argmin(self.objective_values))
        else:
            self.objective_values.append(objective_value)
            self.solutions.append(solution)
            return
        if objective_value >= self.objective_values[index]:
            self.objective_values[index], self.solutions[index] = objective_value, solution

    def create_offspring(self, column_groups: IntArray, rng: np.random.Generator) -> BoolArray:
        """Apply uniform crossover to two random parents. A linked group is inherited from one parent."""
        first_parent, second_parent = rng.permutation(len(self.solutions))[:2]
        crossover_mask = rng.random(len(column_groups))[column_groups] < 0.5
        return np.asarray(
            np.where(crossover_mask, self.solutions[first_parent], self.solutions[second_parent])
        )


class _MemeticSearch:
    def __init__(self, problem: AssemblyProblem, limits: SearchLimits, rng: np.random.Generator) -> None:
        self._problem, self._limits, self._rng = problem, limits, rng
        self._master = RestrictedMasterProblem(problem)
        self._lp_solution = self._master.solve(limits.allocate_fraction(0.6))
        self._iteration_count = 0
        self.incumbent = SolverResult(upper_bound=self._lp_solution.upper_bound)

    def can_continue(self) -> bool:
        return self._limits.can_continue(self._iteration_count) and not self._limits.is_final(self.incumbent)

    def evolve_population(self, extra_column_count: int, stall_limit: int) -> None:
        """Evolve a new population on a new core, until `stall_limit` offspring in a row do not improve."""
        columns = select_core_columns(self._problem, self._lp_solution, extra_column_count, self._rng)
        columns = np.union1d(columns, self.incumbent.forms[0] if self.incumbent.forms else columns)
        core = CoreProblem(self._problem, columns, self._lp_solution, self._rng)
        population, offspring_count, stall_count = _Population(), 0, 0
        max_steps = int(
            min(BASE_TABU_STEPS + core.lp_values.sum() / 2, 2e7 / core.tabu_problem.row_matrix.size + 10)
        )
        while self.can_continue() and stall_count < stall_limit:
            is_initializing = offspring_count < POPULATION_SIZE or len(population.solutions) < 2
            if offspring_count == POPULATION_SIZE and self.incumbent.forms:
                elite_solution = core.to_solution(self.incumbent.forms[0])
                population.insert_solution(self.incumbent.objective_value, elite_solution)
            core.set_target_objective(self._compute_target_objective())
            if is_initializing:
                offspring = core.round_lp_solution()
            else:
                offspring = population.create_offspring(core.problem.column_groups, self._rng)
            stop_value = min(self._limits.target_objective, self.incumbent.upper_bound - 1e-9)
            value, solution = core.run_tabu_search(offspring, max_steps, stop_value)
            population.insert_solution(value, solution)
            previous_incumbent = self.incumbent
            self.incumbent = self.incumbent.update_incumbent([core.columns[solution]], value)
            stall_count = stall_count + 1 if self.incumbent is previous_incumbent else 0
            offspring_count += 1
            self._iteration_count += 1

    def solve_reduced_milp(self, max_columns: int, limits_fraction: float) -> None:
        """Solve the MILP over the columns that reduced-cost fixing leaves, if at most `max_columns` remain.

        That can prove optimality. Otherwise solve it over a core of that size, but only where tabu search
        is weak: with linked columns, or without an incumbent.
        """
        columns = self._fix_by_reduced_costs()
        is_exact = len(columns) <= max_columns
        if not is_exact:
            if self.incumbent.forms and not self._problem.has_linked_columns:
                return
            columns = select_core_columns(self._problem, self._lp_solution, max_columns, self._rng)
        if len(columns):
            limits = self._limits.allocate_fraction(limits_fraction)
            self.incumbent = solve_milp(self._problem, columns, self.incumbent, limits, is_exact=is_exact)

    def _fix_by_reduced_costs(self) -> IntArray:
        """Return the columns that a better form can hold: those whose reduced cost is within the gap."""
        objective, incumbent_value = self._problem.objective, self.incumbent.objective_value
        if self.incumbent.forms and not objective.ratio_mask.any():
            lp_solution = self._master.solve(self._limits, dinkelbach_parameter=incumbent_value)
            if lp_solution.upper_bound < np.inf:
                gap = objective.compute_gap(lp_solution.lp_value, incumbent_value)
                return np.flatnonzero(lp_solution.reduced_costs >= -gap)
        return np.flatnonzero(self._lp_solution.reduced_costs > -np.inf)

    def _compute_target_objective(self) -> float:
        """Return the midpoint of the incumbent's value and the upper bound; without one, the bound."""
        upper_bound = min(self.incumbent.upper_bound, self._problem.objective.upper_bound)
        value = self.incumbent.objective_value
        return value + 0.5 * (upper_bound - value) if self.incumbent.forms else upper_bound


def solve_memetic(problem: AssemblyProblem, limits: SearchLimits, rng: np.random.Generator) -> SolverResult:
    """Solve a single-form `problem` in stages, each of which restarts the population on a larger core.

    One iteration of `limits` is one offspring. The MILP solver runs between stages.
    """
    search = _MemeticSearch(problem, limits, rng)
    extra_column_count, stage = INITIAL_EXTRA_COLUMNS, 0
    while search.can_continue():
        # With linked columns the MILP solver is the stronger method, so the first stage is short.
        stall_limit = 2 if problem.has_linked_columns and not stage else BASE_STALL_LIMIT * (1 + stage)
        max_extra_columns = BASE_MAX_EXTRA_COLUMNS * (1 + stage // 8)
        search.evolve_population(min(extra_column_count, max_extra_columns), stall_limit)
        if problem.objective.is_satisficing and search.incumbent.forms:
            break
        if search.can_continue() and (problem.has_linked_columns or not search.incumbent.forms):
            search.solve_reduced_milp(BASE_MILP_COLUMNS << min(stage, 10), 0.8)
        elif search.can_continue() and stage % 2:
            search.solve_reduced_milp(BASE_PROOF_COLUMNS * (stage + 1) // 2, 0.4)
        extra_column_count = min(int(extra_column_count * EXTRA_COLUMNS_GROWTH), problem.column_count)
        stage += 1
    return search.incumbent
