"""Parses the blueprint form: the blueprint, the previewed paper, and the button that was pressed.

Labels and item ids are encoded as JSON in the form, because they may be empty or contain any character.
"""

from dataclasses import dataclass

from pydantic import TypeAdapter
from starlette.datastructures import FormData

from wenda_console.banks.blueprints import Blueprint, ItemPlacement

_PLACEMENT_ADAPTER: TypeAdapter[ItemPlacement] = TypeAdapter(ItemPlacement)
_CELL_ADAPTER = TypeAdapter(tuple[str, str, str, str])  # Row field, column field, row label, column label.
_CONCEPT_ADAPTER = TypeAdapter(str)


@dataclass(frozen=True)
class BlueprintForm:
    blueprint: Blueprint
    previewed_placements: list[ItemPlacement]
    fixed_placements: list[ItemPlacement]  # Pinning or swapping an item must not change the other items.


def parse_blueprint_form(form: FormData) -> BlueprintForm:
    """Return the form's blueprint, with the effect of a Pin, Swap or Allow button applied."""
    previewed = _parse_placements(form, "previewed")
    toggled = set(_parse_placements(form, "pin"))
    swapped = set(_parse_placements(form, "swap"))
    pinned = (set(_parse_placements(form, "pinned")) ^ toggled) - swapped
    excluded_ids = {*form.getlist("excluded"), *(item_id for _, item_id in swapped)} - {form.get("allow")}
    selection = {"pinned": sorted(pinned), "excluded": sorted(map(str, excluded_ids))}
    blueprint = Blueprint.model_validate(_parse_inputs(form) | selection)
    keeps_preview = (toggled or swapped) and toggled.issubset(previewed)
    fixed = [placement for placement in previewed if placement not in swapped] if keeps_preview else []
    return BlueprintForm(blueprint, previewed, fixed)


def _parse_placements(form: FormData, name: str) -> list[ItemPlacement]:
    return [_PLACEMENT_ADAPTER.validate_json(str(value)) for value in form.getlist(name)]


def _parse_inputs(form: FormData) -> dict[str, object]:
    """Return the blueprint fields that the teacher has filled in."""
    values = {name: text for name, value in form.items() if (text := str(value).strip())}
    cells, concept_counts = [], {}
    for name, count in values.items():
        prefix, _, key = name.partition(":")
        if prefix == "cell":
            row_field, column_field, row, column = _CELL_ADAPTER.validate_json(key)
            # After a change of axes, the form still has the cells of the previous grid.
            if (row_field, column_field) == (values.get("rows"), values.get("columns")):
                cells.append((row, column, count))
        elif prefix == "concept" and values.get("rows") != "concepts":
            concept_counts[_CONCEPT_ADAPTER.validate_json(key)] = count
    fields = {name: value for name, value in values.items() if name in Blueprint.model_fields}
    return {**fields, "cells": cells, "concepts": concept_counts}
