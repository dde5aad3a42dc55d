"""Adaptive penalty weights: a weight rises while its constraint is violated, and decays otherwise."""

from wenda_assembly.solvers.objective import ObjectiveKind
from wenda_assembly.solvers.problem import FEASIBILITY_TOLERANCE
from wenda_assembly.solvers.tabu.jit import register_kernel
from wenda_assembly.solvers.tabu.state import TabuProblem, TabuState

TERM_SMOOTHING_RATE = 0.05  # The fraction of a maximin objective's weight that moves to its lowest term.
MAX_WEIGHT_RATIO = 1e5  # The maximum ratio of a penalty weight to its base value.
MEAN_KIND = int(ObjectiveKind.MEAN)
DEVIATION_KIND = int(ObjectiveKind.DEVIATION)


@register_kernel
def update_objective_weights(problem: TabuProblem, state: TabuState, form: int) -> float:
    """Set the weights of the objective rows of `form`, and return its objective value."""
    first_row, term_count = problem.constraint_count, len(problem.targets)
    solution, weights, activities = state.solutions[form], state.row_weights[form], state.activities[form]
    if problem.objective_kind == DEVIATION_KIND:
        deviation = 0.0
        for term in range(term_count):
            denominator = 0.0
            for column in range(len(solution)):
                denominator += problem.denominators[term, column] * solution[column]
            term_weight = problem.term_weights[term] / (denominator if denominator > 0 else 1)
            weights[first_row + term] = state.objective_weights[form] * term_weight
            target = 0 if denominator > 0 else problem.targets[term]
            deviation += term_weight * abs(activities[first_row + term] - target)
        return -deviation
    lowest_row, total_weight = first_row, 0.0
    for row in range(first_row, first_row + term_count):
        lowest_row = row if activities[row] < activities[lowest_row] else lowest_row
        total_weight += weights[row]
    for row in range(first_row, first_row + term_count):
        weights[row] = state.objective_weights[form] * (
            (1 - TERM_SMOOTHING_RATE) * weights[row] / total_weight
            + TERM_SMOOTHING_RATE * (row == lowest_row)
        )
    if problem.objective_kind == MEAN_KIND:  # Row 0 counts the items.
        return float(problem.targets[0] + activities[first_row] / max(activities[0], 1))
    return float(activities[lowest_row])


@register_kernel
def penalize_violated_rows(problem: TabuProblem, state: TabuState, form: int, increase: float) -> int:
    """Multiply the weight of each constraint that `form` violates by `increase`, and return their count."""
    violation_count, activities = 0, state.activities[form]
    for row in range(len(activities)):
        is_violated = (
            activities[row] < problem.lower_bounds[form, row] - FEASIBILITY_TOLERANCE
            or activities[row] > problem.upper_bounds[form, row] + FEASIBILITY_TOLERANCE
        )
        if is_violated and not problem.constraint_count <= row < problem.column_matrix.shape[1]:
            violation_count += 1
            state.row_weights[form, row] = min(
                increase * state.row_weights[form, row], MAX_WEIGHT_RATIO * problem.base_row_weights[row]
            )
    return violation_count


@register_kernel
def penalize_violated_uses(
    problem: TabuProblem, state: TabuState, form: int, increase: float, decay: float
) -> int:
    """Update the use weights, and return the count of violated use bounds that `form` could repair.

    The weights of those columns are multiplied by `increase`, and all others by `decay`.
    """
    violation_count = 0
    for column in range(len(state.use_counts)):
        use_count = state.use_counts[column]
        is_selected, weight = state.solutions[form, column], state.use_weights[column]
        if use_count > problem.max_uses[column] if is_selected else use_count < problem.min_uses[column]:
            violation_count += 1
            state.use_weights[column] = min(increase * weight, MAX_WEIGHT_RATIO * problem.base_use_weight)
        else:
            state.use_weights[column] = max(decay * weight, problem.base_use_weight)
    return violation_count


@register_kernel
def decay_row_weights(
    problem: TabuProblem, state: TabuState, form: int, decay: float, min_ratio: float
) -> None:
    """Multiply the constraint weights of `form` by `decay`, down to `min_ratio` times their base values."""
    for row in range(len(problem.base_row_weights)):
        weight = state.row_weights[form, row]
        if not problem.constraint_count <= row < problem.column_matrix.shape[1]:
            state.row_weights[form, row] = max(decay * weight, min_ratio * problem.base_row_weights[row])
