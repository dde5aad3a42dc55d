"""Classifies the change between two versions of an item, ignoring whitespace and paragraph tags."""

import re
from html import unescape
from typing import Literal
from unicodedata import normalize

from wenda_bank.item import Item
from wenda_bank.question_types import is_number

type ChangeKind = Literal["details", "wording", "key"]

_LAYOUT_TAG_PATTERN = re.compile(r"</?(?:p|div|br)>")


def get_normalized_wording(item: Item) -> str:
    """Return the passage, stem and options of `item` as one comparable string."""
    options = item.options or sorted(prompt for prompt, _ in item.pairs)
    return _normalize_content("\0".join((f"{item.passage_text} {item.text}", *options)), item)


def get_normalized_key(item: Item) -> str:
    """Return the key of `item` as a comparable string. An essay's model answer is not a key."""
    if item.options:
        return item.answer
    if item.kind == "essay":
        return ""
    if item.kind == "numeric":
        return normalize_response_answer(item.answer, item)
    return _normalize_content("\0".join((item.answer, *sorted(map("\0".join, item.pairs)))), item)


def classify_change(old: Item, new: Item) -> ChangeKind:
    """Return the most significant difference between `old` and `new`.

    Adding a stem or a key to an item that had none counts as "details": its measurements stay valid.
    """
    old_key = get_normalized_key(old)
    if old_key not in ("", get_normalized_key(new)):
        return "key"
    if get_normalized_wording(old) not in ("", get_normalized_wording(new)):
        return "wording"
    return "key" if old_key and _get_credited_responses(old) != _get_credited_responses(new) else "details"


def revise_item(old: Item, new: Item, undone_edition: int = 0) -> tuple[Item, ChangeKind]:
    """Return `new` as the successor of `old`, and its change. A new wording or key gets an unused edition."""
    change = classify_change(old, new)
    edition = old.edition if change == "details" else max(old.edition, undone_edition) + 1
    return new.model_copy(update={"edition": edition, "needs_recalibration": False}), change


def _get_credited_responses(item: Item) -> set[tuple[str, float, float]]:
    return {
        (
            normalize_response_answer(response.answer, item),
            round(response.credit, 4),
            round(response.tolerance, 9),
        )
        for response in item.get_responses()
        if response.credit > 0
    }


def normalize_response_answer(answer: str, item: Item) -> str:
    """Return a number in one spelling, since Moodle stores `2.50` as `2.5`, and any other answer as it is."""
    return repr(float(answer)) if item.kind == "numeric" and is_number(answer) else answer


def _normalize_content(text: str, item: Item) -> str:
    if item.markup == "html":
        text = unescape(_LAYOUT_TAG_PATTERN.sub(" ", text))
    return " ".join(normalize("NFC", text).split()).replace(" \0", "\0").replace("\0 ", "\0")
