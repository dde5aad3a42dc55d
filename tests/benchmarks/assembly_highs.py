"""The baseline: default HiGHS on the compiled problem, with Dinkelbach's algorithm. Times are CPU times."""

from time import process_time

import numpy as np
from highspy import HighsModelStatus, HighsVarType

from wenda_assembly.model.compiler import compile_objective, compile_problem
from wenda_assembly.model.item_filters import select_items
from wenda_assembly.solvers.highs import add_columns, create_solver


def compile_request(pool, request):
    objective = compile_objective(pool, request.objective, np.random.default_rng(0))
    return compile_problem(pool, request, [select_items(pool, rule) for rule in request.rules], objective)


def solve_single_form(problem, time_limit_seconds):
    """Return the best form, the seconds and mean of each improvement, and whether optimality is proven."""
    coefficients, column_count = problem.objective.coefficients[0], problem.column_count
    solver = create_solver(problem.lower_bounds, problem.upper_bounds)
    add_columns(solver, problem.matrix, np.zeros(column_count), np.zeros(column_count), np.ones(column_count))
    columns = np.arange(column_count, dtype=np.int32)
    solver.changeColsIntegrality(column_count, columns, np.full(column_count, HighsVarType.kInteger))
    best_form, best_value, improvements = None, -np.inf, []
    start_time = process_time()
    deadline = start_time + time_limit_seconds

    def record_improvement(event):
        nonlocal best_form, best_value
        form = np.flatnonzero(np.array(event.data_out.mip_solution) > 0.5)
        if coefficients[form].mean() > best_value:
            best_form, best_value = form, coefficients[form].mean()
            improvements.append((process_time() - start_time, best_value))

    solver.cbMipImprovingSolution.subscribe(record_improvement)
    solver.cbMipInterrupt.subscribe(lambda event: event.interrupt(process_time() > deadline))
    dinkelbach_parameter, previous_value = np.quantile(coefficients, 0.95), None
    while best_value != previous_value and (remaining_seconds := deadline - process_time()) > 0:
        solver.setOptionValue("time_limit", 5 * remaining_seconds)  # In case the callback is never called.
        solver.changeColsCost(column_count, columns, dinkelbach_parameter - coefficients)
        previous_value = best_value
        solver.run()
        dinkelbach_parameter = best_value
    is_optimal = best_value == previous_value and solver.getModelStatus() == HighsModelStatus.kOptimal
    return best_form, improvements, is_optimal


def solve_forms_sequentially(problem, time_limit_seconds):
    """Return the lowest mean of the forms, or `None`. The simultaneous model is too large for HiGHS."""
    forms, values, deadline = [], [], process_time() + time_limit_seconds
    while len(forms) < problem.form_count:
        subproblem, columns = problem.build_next_form_problem(forms)
        form_seconds = (deadline - process_time()) / (problem.form_count - len(forms))
        form, improvements, _ = solve_single_form(subproblem, form_seconds)
        if form is None:
            return None
        forms.append(columns[form])
        values.append(improvements[-1][1])
    return min(values)
