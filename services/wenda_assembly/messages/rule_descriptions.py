"""Describes a rule in natural language, such as "at least 5 hard essay items"."""

from wenda_assembly.messages.rules import FilterCondition, Range, Rule
from wenda_runtime.i18n import LocalizedText

MAX_DESCRIBED_VALUES = 6

# Translations of the built-in names. Other fields and values are the bank's own text.
FIELD_LABELS = {
    "id": LocalizedText("assembly.field_id"),
    "type": LocalizedText("assembly.field_type"),
    "level": LocalizedText("assembly.field_level"),
    "concept": LocalizedText("assembly.field_concept"),
    "concepts": LocalizedText("assembly.field_concepts"),
    "passage": LocalizedText("assembly.field_passage"),
    "points": LocalizedText("assembly.field_points"),
    "minutes": LocalizedText("assembly.field_minutes"),
    "seconds": LocalizedText("assembly.field_seconds"),
    "p": LocalizedText("assembly.field_p"),
    "discrimination": LocalizedText("assembly.field_discrimination"),
    "exposure": LocalizedText("assembly.field_exposure"),
}
VALUE_LABELS = {
    ("type", "single"): LocalizedText("assembly.type_single"),
    ("type", "multiple"): LocalizedText("assembly.type_multiple"),
    ("type", "truefalse"): LocalizedText("assembly.type_truefalse"),
    ("type", "short"): LocalizedText("assembly.type_short"),
    ("type", "numeric"): LocalizedText("assembly.type_numeric"),
    ("type", "matching"): LocalizedText("assembly.type_matching"),
    ("type", "essay"): LocalizedText("assembly.type_essay"),
    ("level", "easy"): LocalizedText("assembly.level_easy"),
    ("level", "medium"): LocalizedText("assembly.level_medium"),
    ("level", "hard"): LocalizedText("assembly.level_hard"),
}


def describe_rule(rule: Rule, group_label: str = "") -> LocalizedText:
    """Return what `rule` requires; with `group_label`, what it requires of that value of its `each`."""
    if rule.each and group_label:
        return _describe_requirement(rule, rule.where | {rule.each: group_label})
    requirement = _describe_requirement(rule, rule.where)
    if rule.each:
        field = describe_field(rule.each.removesuffix("s"))
        return LocalizedText("assembly.requirement_for_each", requirement=requirement, field=field)
    return requirement


def _describe_requirement(rule: Rule, conditions: dict[str, FilterCondition]) -> LocalizedText:
    items = _describe_items(conditions)
    scope = LocalizedText("assembly.scope", items=items) if conditions else ""
    amount, field = _describe_range(rule), describe_field(rule.of or "")
    return {
        "count": LocalizedText("assembly.requirement_count", amount=amount, items=items),
        "sum": LocalizedText("assembly.requirement_sum", amount=amount, field=field, scope=scope),
        "mean": LocalizedText("assembly.requirement_mean", amount=amount, field=field, scope=scope),
        "relevance": LocalizedText(
            "assembly.requirement_relevance", amount=amount, concept=rule.of, scope=scope
        ),
        "include": LocalizedText("assembly.requirement_include", items=items),
        "exclude": LocalizedText("assembly.requirement_exclude", items=items),
        "enemies": LocalizedText("assembly.requirement_enemies", items=items),
        "together": LocalizedText("assembly.requirement_together", items=items),
        "passages": LocalizedText("assembly.requirement_passages", amount=amount, scope=scope),
        "per_passage": LocalizedText("assembly.requirement_per_passage", amount=amount, items=items),
    }[rule.kind]


def _describe_range(bounds: Range) -> LocalizedText:
    if bounds.lower_bound == bounds.upper_bound:
        return LocalizedText("assembly.amount_exact", value=bounds.min)
    if bounds.min is not None and bounds.max is not None:
        return LocalizedText("assembly.amount_range", min=bounds.min, max=bounds.max)
    if bounds.min is not None:
        return LocalizedText("assembly.amount_at_least", min=bounds.min)
    if bounds.max is not None:
        return LocalizedText("assembly.amount_at_most", max=bounds.max)
    return LocalizedText("assembly.amount_any")


def _describe_items(conditions: dict[str, FilterCondition]) -> LocalizedText:
    """Return a noun phrase. One non-numeric level or type is an adjective, and other conditions follow."""
    adjectives = {
        field: _describe_value(field, value)
        for field in ("level", "type")
        if isinstance(value := conditions.get(field), str) and value and not value.isdigit()
    }
    match adjectives:
        case {"level": level, "type": item_type}:
            items = LocalizedText("assembly.items_of_level_and_type", level=level, type=item_type)
        case {"level": level}:
            items = LocalizedText("assembly.items_of_level", level=level)
        case {"type": item_type}:
            items = LocalizedText("assembly.items_of_type", type=item_type)
        case _:
            items = LocalizedText("assembly.items")
    clauses = [
        _describe_condition(field, condition)
        for field, condition in conditions.items()
        if field not in adjectives
    ]
    return LocalizedText("assembly.items_with", items=items, conditions=clauses) if clauses else items


def _describe_condition(field: str, condition: FilterCondition) -> LocalizedText:
    descriptions: list[LocalizedText | str]
    if isinstance(condition, Range):
        descriptions = [_describe_range(condition)]
    else:
        values = condition if isinstance(condition, list) else [condition]
        descriptions = [_describe_value(field, str(value)) for value in values[:MAX_DESCRIBED_VALUES]]
        if len(values) > MAX_DESCRIBED_VALUES:
            descriptions.append(LocalizedText("assembly.other_values"))
    return LocalizedText("assembly.condition", field=describe_field(field), values=descriptions)


def describe_field(field: str) -> LocalizedText | str:
    """Return the name of `field`, translatable if it is a built-in one."""
    return FIELD_LABELS.get(field, field)


def _describe_value(field: str, value: str) -> LocalizedText | str:
    return VALUE_LABELS.get((field, value), value) if value else LocalizedText("assembly.blank_value")
