"""Explains why a request has no solution, and advises which constraints to relax."""

import math
from collections.abc import Collection, Iterator, Sequence
from time import perf_counter

import numpy as np

from wenda_assembly.messages.request import ExamRequest
from wenda_assembly.messages.response import ExamRejected, Relaxation
from wenda_assembly.messages.rule_descriptions import describe_rule
from wenda_assembly.model.compiler import compile_problem
from wenda_assembly.model.item_filters import ItemSelection
from wenda_assembly.model.item_pool import ItemPool
from wenda_assembly.solvers.conflicts import (
    extend_feasible_subset,
    find_irreducible_infeasible_subset,
    find_undersupplied_rows,
    list_active_rules,
    restrict_to_rules,
    solve_subproblem,
)
from wenda_assembly.solvers.problem import NO_RULE, AssemblyProblem
from wenda_assembly.solvers.relaxation import find_attainable_mean, find_attainable_total
from wenda_assembly.solvers.result import SearchLimits
from wenda_runtime.i18n import LocalizedText

DIAGNOSIS_SECONDS = 5.0  # The time limit of the diagnosis, in addition to that of the request.
MAX_REPORTED_SHORTAGES = 20
TOTAL_DECIMALS = 2
MEAN_DECIMALS = 3


def build_timeout_rejection(request: ExamRequest) -> ExamRejected:
    """Return the response to a search that ended with neither a solution nor a proof of infeasibility."""
    advice = [LocalizedText("assembly.advice_raise_limits"), LocalizedText("assembly.advice_widen_rules")]
    if request.method != "auto":
        advice.append(LocalizedText("assembly.advice_default_method"))
    if request.difficulty_tolerance is not None:
        advice.append(LocalizedText("assembly.advice_raise_tolerance"))
    reason = LocalizedText("assembly.reason_timeout")
    return ExamRejected.from_texts(
        reason, advice, status="not_found", bank=request.bank, exam_id=request.exam_id
    )


def diagnose_infeasibility(
    pool: ItemPool,
    request: ExamRequest,
    selections: Sequence[ItemSelection],
    problem: AssemblyProblem,
    rng: np.random.Generator,
) -> ExamRejected:
    """Return the response to an infeasible request, whose `conflict` is an irreducible infeasible subset."""
    limits = SearchLimits(perf_counter() + DIAGNOSIS_SECONDS)
    conflict, is_irreducible = find_irreducible_infeasible_subset(problem, limits, rng)
    rule_names = [request.rules[rule_index].name for rule_index in conflict]
    undersupplied_rows = find_undersupplied_rows(problem)
    shortages = [
        _describe_shortage(request, selections, problem, row, supply)
        for row, supply in undersupplied_rows[:MAX_REPORTED_SHORTAGES]
        if problem.row_rules[row] != NO_RULE
    ]
    constraint_advice = _describe_binding_constraints(pool, request, selections, problem, limits, rng)
    relaxations = [
        relaxation
        # If time runs out, a total's bound is more useful than those of a table's many cells.
        for rule_index in sorted(conflict, key=lambda index: request.rules[index].kind == "count")
        for relaxation in _iter_relaxations(request, selections, problem, conflict, rule_index, limits, rng)
    ]
    if not conflict:
        reason, advice = LocalizedText("assembly.reason_bank_too_small"), []
    elif shortages:
        reason, advice = shortages[0], [*shortages]
        # The other rules may allow even less than the bank has.
        advice += [
            _describe_relaxations(request, conflict[0], [relaxation])
            for relaxation in relaxations
            if relaxation.value < math.floor(undersupplied_rows[0][1] + 1e-9)
        ]
    else:
        reason = _describe_conflict(rule_names, request.form_count)
        advice = [_describe_relaxations(request, rule_index, relaxations) for rule_index in conflict]
    return ExamRejected.from_texts(
        reason if is_irreducible else LocalizedText("assembly.reason_maybe_reducible", reason=reason),
        [*advice, *constraint_advice],
        status="infeasible",
        bank=request.bank,
        exam_id=request.exam_id,
        conflict=list(dict.fromkeys(rule_names)),
        relaxations=relaxations,
    )


def _describe_conflict(rule_names: list[str], form_count: int) -> LocalizedText:
    if len(rule_names) > 1:
        return LocalizedText("assembly.reason_conflict", rules=rule_names)
    if form_count == 1:
        return LocalizedText("assembly.reason_rule_infeasible", rule=rule_names[0])
    return LocalizedText("assembly.reason_rule_infeasible_forms", rule=rule_names[0], form_count=form_count)


def _describe_shortage(
    request: ExamRequest,
    selections: Sequence[ItemSelection],
    problem: AssemblyProblem,
    row: int,
    supply: float,
) -> LocalizedText:
    """Describe a `row` whose lower bound exceeds `supply`, the maximum row activity of one form."""
    rule_index = int(problem.row_rules[row])
    rule, form_count = request.rules[rule_index], int(problem.rule_form_mask[rule_index].sum())
    first_row = int(np.argmax(problem.row_rules == rule_index))
    group_label = selections[rule_index].group_labels[row - first_row] if rule.each else ""
    demand = LocalizedText("assembly.demand", rule=rule.name, requirement=describe_rule(rule, group_label))
    if rule.kind == "include":
        if form_count == 1:
            return LocalizedText("assembly.shortage_unusable", demand=demand)
        return LocalizedText("assembly.shortage_unusable_forms", demand=demand, form_count=form_count)
    if form_count == 1:
        return LocalizedText("assembly.shortage", demand=demand, supply=supply)
    supply = math.floor(supply + 1e-9) if rule.kind == "count" else supply
    return LocalizedText("assembly.shortage_forms", demand=demand, form_count=form_count, supply=supply)


def _iter_relaxations(
    request: ExamRequest,
    selections: Sequence[ItemSelection],
    problem: AssemblyProblem,
    conflict: list[int],
    rule_index: int,
    limits: SearchLimits,
    rng: np.random.Generator,
) -> Iterator[Relaxation]:
    """Yield the nearest feasible `min` and `max` of one rule of `conflict`.

    They hold under all the other rules. A bound from the conflict's rules alone would be too weak: a minimal
    conflict has only as many rules as it takes to exceed the present bound.
    """
    rule, selection = request.rules[rule_index], selections[rule_index]
    is_scalar = rule.kind != "per_passage" and selection.group_count == 1 and not rule.forms
    if not is_scalar or (rule.min is None and rule.max is None) or not limits.can_continue():
        return
    other_rules = extend_feasible_subset(problem, conflict, rule_index, limits, rng)
    for sign, requested in ((1, rule.min), (-1, rule.max)):
        if requested is None:
            continue
        if rule.kind == "mean":
            values, weights = np.zeros((2, problem.column_count))
            values[selection.item_indices], weights[selection.item_indices] = (
                selection.values,
                selection.weights,
            )
            bound = find_attainable_mean(problem, other_rules, values, weights, sign, limits, rng)
        else:
            row = int(np.argmax(problem.row_rules == rule_index))
            bound = find_attainable_total(problem, other_rules, row, sign, limits, rng)
        if bound and sign * bound.value < sign * requested:
            scale = 10 ** (MEAN_DECIMALS if rule.kind == "mean" else TOTAL_DECIMALS)
            yield Relaxation(
                rule=rule.name,
                rule_number=rule_index + 1,
                bound="min" if sign > 0 else "max",
                value=sign
                * math.floor(sign * bound.value * scale + 1e-6)
                / scale,  # Rounded to stay feasible.
                is_proven=bound.is_proven,
            )


def _describe_relaxations(
    request: ExamRequest, rule_index: int, relaxations: list[Relaxation]
) -> LocalizedText:
    """Advise how to relax one rule, from those of `relaxations` that belong to it."""
    rule = request.rules[rule_index]
    demand = LocalizedText("assembly.conflicting_demand", rule=rule.name, requirement=describe_rule(rule))
    source = (
        LocalizedText("assembly.other_rules")
        if len(request.rules) > 1
        else LocalizedText("assembly.all_forms")
    )
    match [relaxation for relaxation in relaxations if relaxation.rule_number == rule_index + 1]:
        case []:
            return LocalizedText("assembly.advice_relax_rule", demand=demand)
        case [Relaxation(bound="min", value=value, is_proven=True)]:
            return LocalizedText("assembly.advice_lower_min", demand=demand, source=source, max=value)
        case [Relaxation(bound="max", value=value, is_proven=True)]:
            return LocalizedText("assembly.advice_raise_max", demand=demand, source=source, min=value)
        case rule_relaxations:
            values = [f"{relaxation.value:g}" for relaxation in rule_relaxations]
            return LocalizedText("assembly.advice_nearest_values", demand=demand, values=values)


def _describe_binding_constraints(
    pool: ItemPool,
    request: ExamRequest,
    selections: Sequence[ItemSelection],
    problem: AssemblyProblem,
    limits: SearchLimits,
    rng: np.random.Generator,
) -> list[LocalizedText]:
    """Return advice on the constraints that are not rules, but only on those whose removal would help."""
    advice_by_name = dict(_iter_exam_constraints(pool, request))

    def is_feasible_without(names: Collection[str]) -> bool:
        unbounded_values = {
            "max_exposure": None,
            "max_overlap": None,
            "max_uses": request.form_count,
            "min_uses": 0,
        }
        updates = {name: unbounded_values[name] for name in names if name in unbounded_values}
        if "max_overlap" in names:  # Without `max_uses`, a missing `max_overlap` means 0.
            updates.setdefault("max_uses", request.max_uses or request.form_count)
        relaxed_pool = pool.release_items(held="held" in names, avoided="avoid" in names)
        objective = problem.objective.restrict_to_columns(np.arange(pool.size))
        relaxed = compile_problem(relaxed_pool, request.model_copy(update=updates), selections, objective)
        subproblem = restrict_to_rules(relaxed, list_active_rules(relaxed))
        return not solve_subproblem(subproblem, limits.allocate_fraction(0.15), rng).is_infeasible

    if not advice_by_name or not is_feasible_without(advice_by_name):
        return []
    sufficient_advice = [advice for name, advice in advice_by_name.items() if is_feasible_without([name])]
    return sufficient_advice or list(advice_by_name.values())


def _iter_exam_constraints(pool: ItemPool, request: ExamRequest) -> Iterator[tuple[str, LocalizedText]]:
    """Yield the name of each constraint that limits the selection but is not a rule, with advice on it."""
    if held_count := int(pool.held_mask.sum()):
        yield "held", LocalizedText("assembly.advice_held_items", count=held_count)
    if avoided_count := int(pool.avoided_mask.sum()):
        yield "avoid", LocalizedText("assembly.advice_avoided_items", count=avoided_count)
    if request.max_exposure is not None:
        count = int((pool.get_numbers("exposure") >= request.max_exposure).sum())
        yield (
            "max_exposure",
            LocalizedText("assembly.advice_max_exposure", max_exposure=request.max_exposure, count=count),
        )
    if request.form_count > 1 and request.overlap_limit == 0:
        yield "max_overlap", LocalizedText("assembly.advice_no_overlap")
    if request.form_count > 1 and request.overlap_limit:
        yield "max_overlap", LocalizedText("assembly.advice_max_overlap", max_overlap=request.overlap_limit)
    if request.max_uses and request.max_uses < request.form_count:
        yield (
            "max_uses",
            LocalizedText(
                "assembly.advice_max_uses", max_uses=request.max_uses, form_count=request.form_count
            ),
        )
    if request.min_uses:
        yield "min_uses", LocalizedText("assembly.advice_min_uses", min_uses=request.min_uses)
