"""Applies a teacher's edit to the authored fields of an item or a draft."""

from collections.abc import Mapping
from typing import Any

from wenda_bank.formats.field_parsers import normalize_answer, parse_concepts
from wenda_bank.item import Item
from wenda_bank.markup.sanitizer import sanitize_html
from wenda_runtime.errors import InvalidInputError, get_error_message

_MARKUP_FIELDS = ("passage_text", "text", "answer", "explanation")


def apply_item_edit(item: Item, typed_fields: Mapping[str, Any]) -> Item:
    """Return `item` with `typed_fields`, in which the key and the concepts are text as a teacher types it.

    Raises `InvalidInputError` if a value is invalid.
    """
    try:
        edited_item = Item.model_validate(dict(item) | _parse_fields(item, typed_fields))
    except ValueError as error:
        raise InvalidInputError(get_error_message(error)) from error
    return reset_stale_credits(item, edited_item)


def reset_stale_credits(old_item: Item, new_item: Item) -> Item:
    """Reset the credit of each response if the key or the option count has changed. Feedback is kept."""
    is_same_key = (new_item.answer, len(new_item.options)) == (old_item.answer, len(old_item.options))
    if is_same_key or not old_item.responses:
        return new_item
    responses = new_item.model_copy(update={"responses": old_item.responses}).rebuild_responses()
    return new_item.model_copy(update={"responses": responses})


def _parse_fields(item: Item, typed_fields: Mapping[str, Any]) -> dict[str, Any]:
    fields = {"options": item.options, "answer": item.answer, "type": item.type, **typed_fields}
    options = fields["options"] = list(fields["options"])
    while options and not options[-1]:
        options.pop()
    if not all(options):
        raise InvalidInputError("console.blank_option")
    if "concepts" in fields:
        fields["concepts"] = parse_concepts(fields["concepts"], float)
    if item.markup == "html":
        fields |= {name: sanitize_html(fields[name]) for name in _MARKUP_FIELDS if name in fields}
        fields["options"] = list(map(sanitize_html, options))
    if options or item.kind == "truefalse":
        normalize_answer(fields)
    return fields
