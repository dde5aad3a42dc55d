"""Explains why a blueprint has no paper, in the terms of the exam builder's form."""

from collections.abc import Iterator

from wenda_assembly.api import ExamRejected, Relaxation
from wenda_console.banks.blueprints import Blueprint, RuleData, Translator, format_cell_name
from wenda_console.banks.search_index import BankSearchIndex
from wenda_console.web.labels import FORM_FIELD_LABELS
from wenda_runtime.i18n import LocalizedText

# The service's advice on constraints that are not rules, which has its own wording for the console.
_CONSTRAINT_ADVICE_CODES = (
    "assembly.advice_held_items",
    "assembly.advice_avoided_items",
    "assembly.advice_no_overlap",
)
# The form's input for each summed field and bound.
_INPUT_NAMES = {
    ("points", "min"): "total_points",
    ("points", "max"): "total_points",
    ("minutes", "min"): "min_minutes",
    ("minutes", "max"): "max_minutes",
    ("p", "min"): "min_p",
    ("p", "max"): "max_p",
}


def explain_rejection(
    blueprint: Blueprint,
    rules: list[RuleData],
    rejection: ExamRejected,
    index: BankSearchIndex,
    translate: Translator,
) -> list[LocalizedText | str]:
    """Return what the teacher can change. `rules` are those of the request that `rejection` responds to."""
    if reversed_ranges := list(_iter_reversed_ranges(blueprint, translate)):
        return [*reversed_ranges]
    if shortages := list(_iter_cell_shortages(blueprint, index, translate)):
        return [*shortages, *_list_constraint_advice(rejection)]
    if not rejection.conflict:
        return [*(rejection.advice_texts or [rejection.reason_text])]
    conflict = [rule for rule in rules if rule["name"] in rejection.conflict]
    relaxations = [(rules[entry.rule_number - 1], entry) for entry in rejection.relaxations]
    totals = [(rule, entry) for rule, entry in relaxations if rule["kind"] != "count"]
    counts = [(rule, entry) for rule, entry in relaxations if rule["kind"] == "count" and _has_input(rule)]
    concepts = [(rule, entry) for rule, entry in counts if len(rule["where"]) == 1]
    selection_advice = list(dict.fromkeys(_iter_selection_advice(blueprint, conflict)))
    is_pin_conflict = any(rule["kind"] == "include" for rule in conflict)
    bounds = totals or concepts or ([] if is_pin_conflict else counts)
    advice = [_describe_relaxation(rule, entry, translate) for rule, entry in bounds]
    if (
        len(totals) == 2 and totals[0][0] is totals[1][0]
    ):  # The requested value lies between two possible ones.
        values = [f"{entry.value:g}" for _, entry in totals]
        advice = [LocalizedText("teaching.value_in_gap", label=totals[0][0]["name"], values=values)]
    advice += selection_advice
    return [
        *(advice or [LocalizedText("teaching.loosen_rules", names=rejection.conflict)]),
        *_list_constraint_advice(rejection),
    ]


def _has_input(count_rule: RuleData) -> bool:
    """Return whether the rule comes from one input: a cell of the table, or a concept's minimum."""
    return "where" in count_rule and all(isinstance(label, str) for label in count_rule["where"].values())


def _list_constraint_advice(rejection: ExamRejected) -> list[LocalizedText]:
    return [advice for advice in rejection.localized_advice if advice.code in _CONSTRAINT_ADVICE_CODES]


def _get_input_label(field: str, bound: str, translate: Translator) -> str:
    return translate(FORM_FIELD_LABELS[_INPUT_NAMES[field, bound]])


def _iter_reversed_ranges(blueprint: Blueprint, translate: Translator) -> Iterator[LocalizedText]:
    for field, minimum, maximum in (
        ("minutes", blueprint.min_minutes, blueprint.max_minutes),
        ("p", blueprint.min_p, blueprint.max_p),
    ):
        if minimum is not None and maximum is not None and minimum > maximum:
            yield LocalizedText(
                "teaching.reversed_range",
                min_label=_get_input_label(field, "min", translate),
                max_label=_get_input_label(field, "max", translate),
                min=minimum,
                max=maximum,
            )


def _iter_cell_shortages(
    blueprint: Blueprint, index: BankSearchIndex, translate: Translator
) -> Iterator[LocalizedText]:
    available_counts = index.count_available_items(blueprint.rows, blueprint.columns)
    for row, column, count in blueprint.cells:
        available_count, cell = available_counts[row, column], format_cell_name(row, column, translate)
        if count > available_count // blueprint.forms and blueprint.forms > 1:
            yield LocalizedText(
                "teaching.cell_shortage_for_forms",
                cell=cell,
                count=count,
                form_count=blueprint.forms,
                available_count=available_count,
                max_count=available_count // blueprint.forms,
            )
        elif count > available_count:
            yield LocalizedText(
                "teaching.cell_shortage", cell=cell, count=count, available_count=available_count
            )


def _iter_selection_advice(blueprint: Blueprint, conflict: list[RuleData]) -> Iterator[LocalizedText]:
    """Yield advice on the pinned, swapped and excluded items that are part of `conflict`."""
    pinned_ids = {item_id for _, item_id in blueprint.pinned}
    for rule in conflict:
        if rule["kind"] == "exclude":
            yield LocalizedText("teaching.allow_excluded_items")
        elif rule["kind"] == "include" and pinned_ids.issuperset(rule["where"]["id"]):
            yield LocalizedText("teaching.unpin_items")
        elif rule["kind"] == "include":
            yield LocalizedText("teaching.no_replacement")


def _describe_relaxation(rule: RuleData, relaxation: Relaxation, translate: Translator) -> LocalizedText:
    label = _get_input_label(rule["of"], relaxation.bound, translate) if "of" in rule else rule["name"]
    requested, value = rule[relaxation.bound], relaxation.value
    if not relaxation.is_proven:
        return LocalizedText("teaching.nearest_value", label=label, requested=requested, value=value)
    if rule["kind"] == "count":
        return LocalizedText("teaching.count_too_high", label=label, requested=requested, value=value)
    if rule["of"] == "points" and relaxation.bound == "max":
        return LocalizedText("teaching.total_too_low", label=label, requested=requested, value=value)
    if rule["of"] == "points":
        return LocalizedText("teaching.total_too_high", label=label, requested=requested, value=value)
    if relaxation.bound == "max":
        return LocalizedText("teaching.limit_too_low", label=label, requested=requested, value=value)
    return LocalizedText("teaching.limit_too_high", label=label, requested=requested, value=value)
