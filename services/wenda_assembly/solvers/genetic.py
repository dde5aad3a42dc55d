"""Three classic genetic algorithms (GAs) for test assembly, which differ in encoding and fitness function.

All use one-point crossover, and roulette-wheel selection over the parents and their offspring.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from wenda_assembly.arrays import FloatArray, IntArray
from wenda_assembly.solvers.objective import ObjectiveKind
from wenda_assembly.solvers.problem import ITEM_COUNT_ROW, AssemblyProblem
from wenda_assembly.solvers.result import SearchLimits, SolverResult
from wenda_runtime.errors import InvalidInputError

POPULATION_SIZE = 20
MAX_GENERATIONS = 1500
MAX_STALLED_GENERATIONS = 10  # For CLFG and FIFG.
INVERSE_ERROR_CROSSOVER_RATE = 0.8  # CLFG and FIFG always cross over.
ONE_SIDED_PENALTY = 1.0
RANGE_PENALTY = 2.0

# Maps solutions (individuals, columns) and their violations (individuals, rows) to shape (individuals,).
type FitnessFunction = Callable[[AssemblyProblem, FloatArray, FloatArray], FloatArray]


class ChromosomeEncoding(Protocol):
    """A representation of forms. A population has shape (individuals, genes)."""

    def create_population(self) -> IntArray: ...

    def mutate_population(self, population: IntArray) -> IntArray: ...

    def decode_population(self, population: IntArray) -> FloatArray:
        """Return a 0-1 matrix of shape (individuals, items)."""


class BinaryEncoding:
    """One bit for each item. Mutation flips each bit with probability 1 / item count."""

    def __init__(self, problem: AssemblyProblem, rng: np.random.Generator) -> None:
        self._problem, self._rng = problem, rng

    def create_population(self) -> IntArray:
        item_count = self._problem.item_count
        probability = _estimate_form_length(self._problem) / item_count
        return (self._rng.random((POPULATION_SIZE, item_count)) < probability).astype(np.intp)

    def mutate_population(self, population: IntArray) -> IntArray:
        mutation_mask = self._rng.random(population.shape) < 1 / population.shape[1]
        return np.where(mutation_mask, 1 - population, population)

    def decode_population(self, population: IntArray) -> FloatArray:
        return population.astype(float)


class IntegerEncoding:
    """One item index for each gene. Mutation resets a gene with probability 1 / length, or if a duplicate."""

    def __init__(self, problem: AssemblyProblem, rng: np.random.Generator) -> None:
        self._item_count, self._rng = problem.item_count, rng
        self._length = min(_get_fixed_form_length(problem), problem.item_count)

    def create_population(self) -> IntArray:
        return np.array(
            [self._rng.choice(self._item_count, self._length, replace=False) for _ in range(POPULATION_SIZE)]
        )

    def mutate_population(self, population: IntArray) -> IntArray:
        random_items = self._rng.integers(self._item_count, size=population.shape)
        population = np.where(self._rng.random(population.shape) < 1 / self._length, random_items, population)
        for chromosome in population:
            duplicates = np.setdiff1d(np.arange(self._length), np.unique(chromosome, return_index=True)[1])
            if len(duplicates):
                unused_items = np.delete(np.arange(self._item_count), chromosome)
                chromosome[duplicates] = self._rng.choice(unused_items, len(duplicates), replace=False)
        return population

    def decode_population(self, population: IntArray) -> FloatArray:
        solutions = np.zeros((len(population), self._item_count))
        np.put_along_axis(solutions, population, 1, axis=1)
        return solutions


def solve_clfg(problem: AssemblyProblem, limits: SearchLimits, rng: np.random.Generator) -> SolverResult:
    """Run CLFG, the concept lower-bound first GA: a binary encoding with a penalty function."""
    return _run_genetic_algorithm(
        problem, BinaryEncoding(problem, rng), _compute_penalized_fitness, limits, rng
    )


def solve_fifg(problem: AssemblyProblem, limits: SearchLimits, rng: np.random.Generator) -> SolverResult:
    """Run FIFG, the feasible item first GA: a fixed-length integer encoding with a penalty function."""
    return _run_genetic_algorithm(
        problem, IntegerEncoding(problem, rng), _compute_penalized_fitness, limits, rng
    )


def solve_inverse_error_ga(
    problem: AssemblyProblem, limits: SearchLimits, rng: np.random.Generator
) -> SolverResult:
    """Run the method `genetic`: a binary encoding whose fitness is the inverse of the total error."""
    if problem.objective.kind != ObjectiveKind.DEVIATION:
        raise InvalidInputError("assembly.genetic_needs_targets")
    return _run_genetic_algorithm(
        problem,
        BinaryEncoding(problem, rng),
        _compute_inverse_error_fitness,
        limits,
        rng,
        crossover_rate=INVERSE_ERROR_CROSSOVER_RATE,
        stall_limit=MAX_GENERATIONS,
    )


def _run_genetic_algorithm(
    problem: AssemblyProblem,
    encoding: ChromosomeEncoding,
    compute_fitness: FitnessFunction,
    limits: SearchLimits,
    rng: np.random.Generator,
    *,
    crossover_rate: float = 1,
    stall_limit: int = MAX_STALLED_GENERATIONS,
) -> SolverResult:
    """Evolve one form, until the best fitness has not risen for `stall_limit` generations."""
    incumbent = SolverResult(upper_bound=0 if problem.objective.kind == ObjectiveKind.DEVIATION else np.inf)
    population, best_fitness, stall_count = encoding.create_population(), -np.inf, 0
    for generation in range(MAX_GENERATIONS):
        if stall_count >= stall_limit or incumbent.is_optimal or not limits.can_continue(generation):
            break
        offspring = encoding.mutate_population(_apply_one_point_crossover(population, crossover_rate, rng))
        population = np.vstack([population, offspring])
        solutions = problem.append_indicators(encoding.decode_population(population))
        violations = problem.compute_violations((problem.matrix @ solutions.T).T, 0)
        values = np.where(violations.any(axis=1), -np.inf, problem.compute_objective_values(solutions))
        incumbent = incumbent.update_incumbent([solutions[values.argmax()].nonzero()[0]], values.max())
        fitness = compute_fitness(problem, solutions, violations)
        stall_count = 0 if fitness.max() > best_fitness else stall_count + 1
        best_fitness = max(best_fitness, fitness.max())
        selection_weights = fitness - min(fitness.min(), 0) + 1e-12
        probabilities = selection_weights / selection_weights.sum()
        population = population[rng.choice(len(population), POPULATION_SIZE, p=probabilities)]
    return incumbent


def _apply_one_point_crossover(population: IntArray, rate: float, rng: np.random.Generator) -> IntArray:
    """Return two offspring for each adjacent pair, which crosses over with probability `rate`."""
    first_parents, second_parents = population[::2], population[1::2]
    pair_count, gene_count = first_parents.shape
    cut_points = rng.integers(gene_count, size=(pair_count, 1))
    swap_mask = (np.arange(gene_count) > cut_points) & (rng.random((pair_count, 1)) < rate)
    return np.vstack(
        [
            np.where(swap_mask, second_parents, first_parents),
            np.where(swap_mask, first_parents, second_parents),
        ]
    )


def _compute_penalized_fitness(
    problem: AssemblyProblem, solutions: FloatArray, violations: FloatArray
) -> FloatArray:
    """Return (Σd - R - α - β) / item count, where Σd is the total discrimination.

    R penalizes the violations of one-sided rows. α and β penalize the shortfall and the excess on a range
    row such as the test time, relative to the range's midpoint and scaled by |Σd|. Another objective takes
    the place of Σd, and is not divided.
    """
    item_counts = np.maximum(solutions[:, : problem.item_count].sum(axis=1), 1)
    divisors = item_counts if problem.objective.kind == ObjectiveKind.MEAN else 1
    totals = problem.compute_objective_values(solutions) * divisors
    lower_bounds, upper_bounds = problem.lower_bounds, problem.upper_bounds
    range_mask = (lower_bounds > 0) & (upper_bounds < np.inf) & (problem.row_rules >= 0)
    midpoints = np.where(range_mask, (lower_bounds.clip(0) + upper_bounds.clip(0)) / 2, np.inf)
    range_penalties = RANGE_PENALTY * np.abs(totals) * (violations @ (1 / midpoints))
    one_sided_penalties = ONE_SIDED_PENALTY * violations[:, ~range_mask].sum(axis=1)
    return np.asarray((totals - one_sided_penalties - range_penalties) / divisors)


def _compute_inverse_error_fitness(
    problem: AssemblyProblem, solutions: FloatArray, violations: FloatArray
) -> FloatArray:
    """Return 1 / F, where F is the weighted deviation from the targets plus the scaled violations."""
    penalties = problem.objective.scale * (violations / problem.row_scales).sum(axis=1)
    errors = penalties - problem.compute_objective_values(solutions)
    return np.asarray(1 / (errors + 1e-12))


def _estimate_form_length(problem: AssemblyProblem) -> float:
    """Return how many random items are expected to satisfy the rows.

    That is the median count that reaches a range row's midpoint. Without range rows, it is the count that
    reaches every lower bound and target.
    """
    lower_bounds, upper_bounds, objective = problem.lower_bounds, problem.upper_bounds, problem.objective
    mean_coefficients = problem.matrix @ problem.item_mask.astype(float) / problem.item_count
    covering_mask = (lower_bounds > 0) & (mean_coefficients > 0)
    midpoints = (lower_bounds.clip(0) + upper_bounds.clip(0)) / 2
    target_activities = np.where(upper_bounds < np.inf, midpoints, lower_bounds)
    target_activities[ITEM_COUNT_ROW] = 1
    range_mask = covering_mask & (upper_bounds < np.inf) & (problem.row_rules >= 0)
    if range_mask.any():
        return float(np.median(target_activities[range_mask] / mean_coefficients[range_mask]))
    lengths = target_activities[covering_mask] / mean_coefficients[covering_mask]
    if objective.kind == ObjectiveKind.DEVIATION:
        term_means = objective.coefficients.mean(axis=1)
        sum_mask = ~objective.ratio_mask & (term_means > 0)
        lengths = np.append(lengths, objective.targets[sum_mask] / term_means[sum_mask])
    return float(lengths.max())


def _get_fixed_form_length(problem: AssemblyProblem) -> int:
    """Return the item count that is fixed by equality constraints which partition the items."""
    covered_mask, length = np.zeros(problem.item_count, bool), 0.0
    for row, items in problem.list_cardinality_rows():
        if problem.lower_bounds[row] == problem.upper_bounds[row] and not covered_mask[items].any():
            covered_mask[items] = True
            length += problem.lower_bounds[row]
    if not covered_mask.all() or length < 1:
        raise InvalidInputError("assembly.fifg_needs_fixed_length")
    return int(length)
