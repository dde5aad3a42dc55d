"""Merges a file's version of a question into the stored one, field by field, against earlier imports.

The base is the version that a file of the same name last had. A file with a new name has no base of its own:
a value that any earlier import had is then an outdated copy, and any other value is a change.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from wenda_bank.formats.item_builder import MARKUP_FIELDS, convert_item_to_html
from wenda_bank.images import IMAGE_PLACEHOLDER
from wenda_bank.item import OPTION_LETTERS, Item
from wenda_bank.item_edit import reset_stale_credits
from wenda_bank.item_import.matching import MIN_SIMILARITY, compute_text_similarity, get_key_texts
from wenda_bank.item_import.records import StoredItem
from wenda_bank.item_statistics import Statistics
from wenda_bank.markup import to_plain_text
from wenda_bank.question_types import parse_question_type
from wenda_runtime.text import normalize_width

type FieldKey = tuple[str, str | None]  # A field's name and, for one attribute or concept, that name.
type FieldValues = dict[FieldKey, Any]
type Decision = Literal["take", "keep", "conflict"]

_DEFAULTS = {
    name: field.get_default(call_default_factory=True)
    for name, field in Item.model_fields.items()
    if name not in ("id", "edition", "needs_recalibration", "markup", "attributes")
}
# A blank cell never erases these. The other fields are erased if the same file used to have a value.
_METADATA_FIELDS = {"type", "points", "level", "concepts", "passage", "exposure", *Statistics.model_fields}
# A conflict in one of these keeps them all, because a mixture could have a wrong key.
_QUESTION_FIELDS = {"passage_text", "text", "options", "answer", "responses", "pairs", "units", "type"}
_FIELDS_WITH_MARKUP = (*MARKUP_FIELDS, "options", "pairs", "responses")
_OPTIONS, _ANSWER, _RESPONSES = ("options", None), ("answer", None), ("responses", None)
_TEXT = ("text", None)
_STATISTIC_TOLERANCE = 1e-9  # A spreadsheet stores only 15 significant digits.


@dataclass(frozen=True)
class MergeResult:
    item: Item
    overwritten: Item  # The result if the file takes precedence in every field.
    kept_fields: list[str]  # Changed only in the bank.
    conflicting_fields: list[str]  # Changed both in the bank and in the file. The bank's value is kept.


def merge_item(stored: StoredItem, new: Item, file_name: str, is_table: bool) -> MergeResult:
    """Merge `new` into `stored`. `is_table` says that the file's format can represent every field."""
    originals = (stored.item, new, *(version.item for version in stored.versions))
    is_html = any(item.markup == "html" for item in originals)
    old, new, *versions = map(convert_item_to_html, originals) if is_html else originals
    ours, history = _flatten_item(old), list(map(_flatten_item, versions))
    base_version = stored.find_base(file_name)
    base = history[stored.versions.index(base_version)] if base_version else {}
    theirs = _select_file_values(new, old, base, stored.measured_json, is_table)
    decisions = {
        key: _decide_field(key, ours, theirs, base, history, stored.is_edited)
        for key, value in theirs.items()
        if value != _get_value(ours, key)
    }
    if _is_key_change_masked(decisions, old, new, [base] if base else history):
        decisions[_ANSWER] = "conflict"
    _require_consistent_question(decisions, old, new)

    def apply_values(keys: Sequence[FieldKey]) -> Item:
        return _restore_plain_markup(
            _update_item(old, new, {key: theirs[key] for key in keys}), originals[:2]
        )

    def list_fields(expected_decision: Decision) -> list[str]:
        return list(dict.fromkeys(key[0] for key in decisions if decisions[key] == expected_decision))

    taken_keys = [key for key, decision in decisions.items() if decision == "take"]
    item = apply_values(taken_keys)
    overwritten = item if len(taken_keys) == len(decisions) else apply_values(list(decisions))
    return MergeResult(item, overwritten, list_fields("keep"), list_fields("conflict"))


def _flatten_item(item: Item) -> FieldValues:
    """Return the values of `item` that are not defaults, and each attribute and concept on its own."""
    values: FieldValues = {
        (name, None): value
        for name, default in _DEFAULTS.items()
        if (value := getattr(item, name)) != default
    }
    values |= {("attributes", name): value for name, value in item.attributes.items() if value}
    return values | {("concepts", name): True for name in item.concepts}


def _get_value(values: FieldValues, key: FieldKey) -> Any:
    return values.get(key, _DEFAULTS[key[0]] if key[1] is None else None)


def _select_file_values(
    new: Item, old: Item, base: FieldValues, measured_json: str | None, is_table: bool
) -> FieldValues:
    """Return the values that the file specifies. A field that it leaves out stays as it is."""
    values = _flatten_item(new)
    if new.text:
        erased_keys = [key for key in base if key[1] is None and key[0] not in _METADATA_FIELDS]
        if new.answer or new.pairs:  # The question's type may have changed.
            erased_keys += [_OPTIONS, _ANSWER, ("pairs", None)]
        values = {key: _DEFAULTS[key[0]] for key in erased_keys} | values
    else:
        values = {key: value for key, value in values.items() if key[0] in {*_METADATA_FIELDS, "attributes"}}
    if measured_json:  # An export contains measured values, which must not come back as authored.
        for name, measured_value in Statistics.model_validate_json(measured_json):
            if _is_close(values.get((name, None)), measured_value):
                values.pop((name, None), None)
    if is_table:
        return {key: value for key, value in values.items() if key[0] != "concepts" or key[1] is None}
    # Other formats have their own type names, and can only add concepts.
    values.pop(("concepts", None), None)
    if new.kind == old.kind and parse_question_type(old.type):
        values.pop(("type", None), None)
    return values


def _decide_field(
    key: FieldKey,
    ours: FieldValues,
    theirs: FieldValues,
    base: FieldValues,
    history: Sequence[FieldValues],
    is_edited: bool,
) -> Decision:
    """Decide a field that differs between the bank and the file."""
    our_value, their_value = _get_value(ours, key), theirs[key]
    if "<img" in str(our_value) and IMAGE_PLACEHOLDER.search(str(their_value)):
        return "conflict"
    if key in base:
        return "keep" if their_value == base[key] else "take" if our_value == base[key] else "conflict"
    imported_values = [values[key] for values in history if key in values]
    if their_value in imported_values:
        return "keep"
    if key in ours and not their_value and any(_TEXT in values and key not in values for values in history):
        return "keep"  # The value was added after an import that lacked it too.
    was_blank = key not in ours and not imported_values
    return "take" if was_blank or not is_edited or our_value in imported_values else "conflict"


def _is_key_change_masked(
    decisions: Mapping[FieldKey, Decision], old: Item, new: Item, bases: Sequence[FieldValues]
) -> bool:
    """Return whether both items changed a key of `bases` to one letter, which names different options."""
    return (
        _OPTIONS in decisions
        and bool(old.options and new.options and old.answer)
        and old.answer == new.answer
        and any(values.get(_ANSWER, old.answer) != old.answer for values in bases)
        and get_key_texts(old) != get_key_texts(new)
        and not _has_aligned_options(old, new)
    )


def _require_consistent_question(decisions: dict[FieldKey, Decision], old: Item, new: Item) -> None:
    """Turn the changes to the question into conflicts, unless the key still fits the stem and the options."""
    is_mixed = {decisions.get(_OPTIONS), decisions.get(_ANSWER)} == {"take", "keep"}
    is_key_stale = decisions.get(_OPTIONS) == "take" and bool(old.answer) and not new.answer
    question_keys = [key for key in decisions if key[0] in _QUESTION_FIELDS]
    is_stem_mixed = {decisions.get(_TEXT), decisions.get(_ANSWER)} == {"take", "keep"}
    if (
        any(decisions[key] == "conflict" for key in question_keys if key[0] != "type")
        or ((is_mixed or is_key_stale) and not _has_aligned_options(old, new))
        or (is_stem_mixed and _extract_stem_words(old) != _extract_stem_words(new))
    ):
        decisions |= {key: "conflict" for key in question_keys if decisions[key] == "take"}
    elif _RESPONSES in decisions and _ANSWER in decisions:
        decisions[_RESPONSES] = decisions[_ANSWER]  # The credits belong to the key.


def _extract_stem_words(item: Item) -> list[str]:
    """Return the stem without its layout. Any other change, even of one word, may change the correct key."""
    return normalize_width(to_plain_text(item.text, item.markup)).split()


def _has_aligned_options(old: Item, new: Item) -> bool:
    """Return whether each letter means the same option in both items, apart from small corrections."""
    return len(old.options) == len(new.options) and all(
        old_option == new_option
        or (
            new_option not in old.options
            and (
                letter not in old.answer + new.answer
                or compute_text_similarity(old_option, new_option) >= MIN_SIMILARITY
            )
        )
        for letter, old_option, new_option in zip(OPTION_LETTERS, old.options, new.options, strict=False)
    )


def _update_item(old: Item, new: Item, values: FieldValues) -> Item:
    updates: dict[str, Any] = {"attributes": dict(old.attributes), "concepts": dict(old.concepts)}
    for (name, entry_name), value in values.items():
        if entry_name is None:
            updates[name] = value
        else:
            updates[name][entry_name] = getattr(new, name)[entry_name]
    item = old.model_copy(update=updates)
    return (
        item
        if _RESPONSES in values or (new.responses and item.answer == new.answer)
        else reset_stale_credits(old, item)
    )


def _restore_plain_markup(item: Item, originals: Sequence[Item]) -> Item:
    """Return `item` in plain text if its texts are those of one of the plain `originals`."""
    for original in originals:
        if item.markup == "html" and original.markup == "plain":
            html_original = convert_item_to_html(original)
            if all(getattr(item, name) == getattr(html_original, name) for name in _FIELDS_WITH_MARKUP):
                texts: Mapping[str, Any] = {name: getattr(original, name) for name in _FIELDS_WITH_MARKUP}
                return item.model_copy(update={**texts, "markup": "plain"})
    return item


def _is_close(imported_value: object, measured_value: object) -> bool:
    if isinstance(imported_value, float) and isinstance(measured_value, float):
        return abs(imported_value - measured_value) < _STATISTIC_TOLERANCE
    if isinstance(imported_value, tuple) and isinstance(measured_value, tuple):
        return len(imported_value) == len(measured_value) and all(
            map(_is_close, imported_value, measured_value, strict=True)
        )
    return imported_value == measured_value
