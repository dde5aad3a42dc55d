"""Compiles, solves and verifies an exam request. The service and `wenda assemble` both call this."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from time import perf_counter

import numpy as np

from wenda_assembly.arrays import IntArray
from wenda_assembly.diagnostics.infeasibility import build_timeout_rejection, diagnose_infeasibility
from wenda_assembly.diagnostics.notes import (
    build_notes,
    count_default_values,
    find_applied_defaults,
    list_predicted_item_ids,
)
from wenda_assembly.diagnostics.verification import FormIncidence, compute_difficulties, verify_forms
from wenda_assembly.messages.request import MAX_TIME_LIMIT_SECONDS, ExamRequest
from wenda_assembly.messages.response import ExamAssembled, ExamResponse, Form, Paper
from wenda_assembly.messages.rules import Rule
from wenda_assembly.model.compiler import compile_objective, compile_problem
from wenda_assembly.model.item_filters import select_items
from wenda_assembly.model.item_pool import ItemPool
from wenda_assembly.papers.layout import FormLayout, LayoutBuilder, flatten_layout
from wenda_assembly.papers.shuffle import build_shuffled_papers
from wenda_assembly.solvers import dispatch
from wenda_assembly.solvers.objective import LinearObjective
from wenda_assembly.solvers.problem import AssemblyProblem
from wenda_assembly.solvers.result import SearchLimits, SolverResult
from wenda_bank.item import Item

# The fraction of the time limit that is reserved for verification and building the papers.
POSTPROCESSING_TIME_FRACTION = 0.03
MAX_PILOT_FORMS = 15


def assemble_exam(pool: ItemPool, request: ExamRequest, target_objective: float = np.inf) -> ExamResponse:
    """Assemble the forms and papers of `request`, or explain why none were found.

    The search also stops when it reaches `target_objective`. Raises `InvalidInputError` if `request` does
    not fit the bank, for example if it names an unknown field.
    """
    start_time = perf_counter()
    seed = secrets.randbits(31) if request.seed is None else request.seed
    rng = np.random.default_rng(seed)
    layout_builder = LayoutBuilder(pool, request.sections)
    selections = [select_items(pool, rule) for rule in request.rules]
    problem = compile_problem(pool, request, selections, compile_objective(pool, request.objective, rng))
    deadline = start_time + (1 - POSTPROCESSING_TIME_FRACTION) * request.time_limit_seconds
    limits = SearchLimits(deadline, request.iterations, target_objective)
    result = _select_forms(pool, request, problem, limits, rng)
    if result.forms is None:
        if result.is_infeasible:
            rejection = diagnose_infeasibility(pool, request, selections, problem, rng)
        else:
            rejection = build_timeout_rejection(request)
        return rejection.model_copy(update={"seconds": perf_counter() - start_time})

    rule_values = verify_forms(pool, request, selections, result.forms)
    objective_values = _compute_objective_values(pool, problem.objective, result.forms)
    difficulties = compute_difficulties(pool, result.forms).tolist()
    incidence = FormIncidence(pool, result.forms)
    minutes = incidence.sum_by_form(pool.get_numbers("minutes")).round(2).tolist()
    default_counts = count_default_values(pool, incidence)
    layouts = [layout_builder.build_layout(form) for form in result.forms]
    has_objective = request.objective.kind != "random"
    forms = [
        Form(
            form=index + 1,
            items=[pool.item_ids[item_index] for item_index in item_indices],
            points=layout_builder.get_points(item_indices),
            sections=layout_builder.summarize_sections(layouts[index]),
            objective=objective_values[index] if has_objective else None,
            difficulty=round(difficulties[index], 6),
            rules=rule_values[index],
            minutes=minutes[index],
            default_counts=default_counts[index],
        )
        for index, item_indices in enumerate(map(flatten_layout, layouts))
    ]
    predicted_item_ids = list_predicted_item_ids(pool, result.forms)
    notes = build_notes(request, len(predicted_item_ids))
    objective_value = min(objective_values)
    has_bound = not problem.objective.is_satisficing and result.upper_bound < np.inf
    return ExamAssembled(
        **request.model_dump(include={"bank", "exam_id", "title", "dry_run", "delivery", "method"}),
        bank_version=pool.version,
        seed=seed,
        objective=objective_value if has_objective else None,
        bound=max(result.upper_bound, objective_value) if has_bound else None,
        optimal=has_bound and replace(result, objective_value=objective_value).is_optimal,
        notes=[str(note) for note in notes],
        localized_notes=notes,
        predicted=predicted_item_ids,
        defaults=find_applied_defaults(pool, request, result.forms),
        forms=forms,
        papers=_build_papers(pool, request, forms, layouts, rng),
        seconds=perf_counter() - start_time,
    )


def warm_up_kernels() -> None:
    """Compile the kernels or load them from numba's cache, outside any request's time limit."""
    pool = ItemPool([Item(id=str(number), discrimination=number / 10) for number in range(6)])
    rules = [Rule(kind="count", min=2, max=2)]
    for form_count in (1, 2):
        request = ExamRequest(rules=rules, forms=form_count, iterations=1, time_limit=MAX_TIME_LIMIT_SECONDS)
        assemble_exam(pool, request)


def _select_forms(
    pool: ItemPool,
    request: ExamRequest,
    problem: AssemblyProblem,
    limits: SearchLimits,
    rng: np.random.Generator,
) -> SolverResult:
    """Solve `problem`, keeping the forms' difficulties within the request's tolerance of each other.

    A pilot run without that constraint gives the center of a difficulty band, which every form must be in.
    """
    tolerance = request.difficulty_tolerance
    if tolerance is None or problem.form_count == 1:
        return _run_solver(request, problem, limits, rng)
    pilot_problem = problem
    if not request.has_coupled_forms:
        pilot_problem = problem.restrict_to_forms(np.arange(min(problem.form_count, MAX_PILOT_FORMS)))
    pilot_result = _run_solver(request, pilot_problem, limits.allocate_fraction(0.5), rng)
    if pilot_result.forms is None:
        return pilot_result
    difficulties = np.sort(compute_difficulties(pool, pilot_result.forms))
    if pilot_problem.form_count == problem.form_count and difficulties[-1] - difficulties[0] <= tolerance:
        return pilot_result
    # The median comes first, but a form's own rules may fix its difficulty at one extreme.
    for center in (difficulties[len(difficulties) // 2], difficulties[0], difficulties[-1]):
        result = _run_solver(request, _add_difficulty_band(pool, problem, center, tolerance), limits, rng)
        if not result.is_infeasible:
            break
    # Another center might do better, so only the pilot's bound is valid for the request.
    result = replace(result, upper_bound=pilot_result.upper_bound)
    return dispatch.check_lp_feasibility(problem, result, limits)


def _add_difficulty_band(
    pool: ItemPool, problem: AssemblyProblem, center: float, width: float
) -> AssemblyProblem:
    """Add Σ points · (`width` / 2 ± (expected score - `center`)) · x ≥ 0 to every form."""
    points, offsets = pool.get_numbers("points"), pool.expected_scores - center
    rows = np.array([points * (width / 2 + offsets), points * (width / 2 - offsets)])
    return problem.append_rows(rows, 0, np.inf)


def _run_solver(
    request: ExamRequest, problem: AssemblyProblem, limits: SearchLimits, rng: np.random.Generator
) -> SolverResult:
    """Run the request's method, and drop the indicator columns from the forms."""
    if request.method != "auto":
        result = dispatch.solve_with_method(request.method, problem, limits, rng)
    elif request.delivery == "individual" and not request.has_coupled_forms:
        result = dispatch.minimize_item_reuse(problem, limits, rng)
    else:
        result = dispatch.maximize_objective(problem, limits, rng)
    return replace(result, forms=result.forms and [form[form < problem.item_count] for form in result.forms])


def _compute_objective_values(
    pool: ItemPool, objective: LinearObjective, forms: Sequence[IntArray]
) -> list[float]:
    """Return the objective value to report for each form."""
    incidence, item_counts = FormIncidence(pool, forms), np.array([len(form) for form in forms], float)
    # `compile_objective` replaced a uniform discrimination by exposure. Report the discrimination.
    if objective.is_satisficing:
        return list((incidence.sum_by_form(pool.get_numbers("discrimination")) / item_counts).tolist())
    numerator_totals = np.transpose([incidence.sum_by_form(row) for row in objective.coefficients])
    denominator_totals = np.transpose([incidence.sum_by_form(row) for row in objective.denominators])
    values = objective.compute_values(numerator_totals, denominator_totals, item_counts)
    return list((values + 0.0).tolist())  # Adding 0.0 turns -0.0 into 0.0.


def _build_papers(
    pool: ItemPool,
    request: ExamRequest,
    forms: list[Form],
    layouts: list[FormLayout],
    rng: np.random.Generator,
) -> list[Paper]:
    """Assign the forms round-robin, so that adjacent candidates get different ones."""
    papers_by_candidate: dict[str, Paper] = {}
    for form, layout in zip(forms, layouts, strict=True):
        candidates = request.candidates[form.form - 1 :: len(forms)]
        if request.delivery == "shuffled":
            papers = build_shuffled_papers(pool.items, layout, form.form, candidates, rng)
        else:
            papers = [
                Paper(candidate=candidate, form=form.form, items=form.items) for candidate in candidates
            ]
        papers_by_candidate.update((paper.candidate, paper) for paper in papers)
    return [papers_by_candidate[candidate] for candidate in request.candidates]
