"""The two tabu searches: one optimizes a single form, and one takes several forms to a target value."""

from wenda_assembly.arrays import BoolArray
from wenda_assembly.solvers.tabu.jit import compile_entry_point
from wenda_assembly.solvers.tabu.moves import apply_best_move, draw_integer
from wenda_assembly.solvers.tabu.penalties import (
    decay_row_weights,
    penalize_violated_rows,
    penalize_violated_uses,
    update_objective_weights,
)
from wenda_assembly.solvers.tabu.state import FINITE_INFINITY, TabuParameters, TabuProblem, TabuState

SINGLE_FORM_WEIGHT_INCREASE = 1.08
SINGLE_FORM_WEIGHT_DECAY = 0.85
SINGLE_FORM_MIN_WEIGHT_RATIO = 0.02
SINGLE_FORM_TABU_TENURE = 6
MAX_OBJECTIVE_WEIGHT = 1e3
ANY_DELTA = FINITE_INFINITY / 2  # Admits every move except the forbidden ones.


@compile_entry_point
def search_single_form(
    problem: TabuProblem, state: TabuState, max_steps: int, target_objective: float, best_solution: BoolArray
) -> float:
    """Run tabu search on form 0, with strategic oscillation across the boundary of the feasible region.

    Write the best feasible solution to `best_solution`, shape (columns,). Return its objective value minus
    its column costs, or `-FINITE_INFINITY` if no step was feasible.
    """
    best_value = -FINITE_INFINITY
    for _ in range(max_steps):
        value = update_objective_weights(problem, state, 0)
        if penalize_violated_rows(problem, state, 0, SINGLE_FORM_WEIGHT_INCREASE) == 0:
            for column in range(len(best_solution)):
                value -= problem.column_costs[column] * state.solutions[0, column]
            if value > best_value:
                best_value = value
                for column in range(len(best_solution)):
                    best_solution[column] = state.solutions[0, column]
                if value >= target_objective:
                    break
            decay_row_weights(problem, state, 0, SINGLE_FORM_WEIGHT_DECAY, SINGLE_FORM_MIN_WEIGHT_RATIO)
        apply_best_move(problem, state, 0, ANY_DELTA, SINGLE_FORM_TABU_TENURE)
    return best_value


@compile_entry_point
def search_parallel_forms(
    problem: TabuProblem,
    state: TabuState,
    parameters: TabuParameters,
    target_objective: float,
    max_steps: int,
) -> bool:
    """Search the forms round-robin; return whether all became feasible and reached `target_objective`."""
    form_count, remaining_steps = len(state.solutions), max_steps
    form = draw_integer(state.rng_state, form_count)
    satisfied_count = 0  # Consecutive forms that needed no step.
    while satisfied_count < form_count and remaining_steps > 0:
        form = (form + 1) % form_count
        satisfied_count += 1
        for _ in range(parameters.steps_per_turn):
            is_below_target = update_objective_weights(problem, state, form) < target_objective
            # Factors of 1 count the violations without changing a weight.
            violation_count = penalize_violated_rows(problem, state, form, 1.0)
            violation_count += penalize_violated_uses(problem, state, form, 1.0, 1.0)
            if violation_count == 0 and not is_below_target:
                break
            remaining_steps -= 1
            satisfied_count = 0
            if parameters.accepts_worsening_moves or not apply_best_move(
                problem, state, form, 0.0, parameters.tabu_tenure
            ):
                decay = (
                    parameters.infeasible_weight_decay
                    if violation_count
                    else parameters.feasible_weight_decay
                )
                decay_row_weights(problem, state, form, decay, 1.0)
                penalize_violated_rows(problem, state, form, parameters.weight_increase)
                penalize_violated_uses(
                    problem, state, form, parameters.weight_increase, parameters.use_weight_decay
                )
                objective_weight = state.objective_weights[form] * (
                    parameters.objective_weight_increase
                    if is_below_target
                    else parameters.objective_weight_decay
                )
                state.objective_weights[form] = min(max(objective_weight, 1), MAX_OBJECTIVE_WEIGHT)
            if parameters.accepts_worsening_moves:
                apply_best_move(problem, state, form, ANY_DELTA, parameters.tabu_tenure)
    return satisfied_count == form_count
