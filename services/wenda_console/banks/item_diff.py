"""Describes how two versions of an item differ, for the review of an import."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from markupsafe import Markup, escape
from rapidfuzz.distance import Indel

from wenda_bank.formats.field_parsers import format_concepts
from wenda_bank.item import OPTION_LETTERS, Item, Response
from wenda_bank.item_import.records import FIELD_LABELS
from wenda_bank.markup import to_plain_text
from wenda_runtime.i18n import LocalizedText

_MAX_COMPARED_CHARACTERS = 5000
_WORD_OR_CHARACTER = re.compile(r"[A-Za-z]+|[\d.]+|.", re.DOTALL)
_MARKUP_FIELDS = (
    "passage_text",
    "text",
    "explanation",
    "feedback_right",
    "feedback_partial",
    "feedback_wrong",
)
_PLAIN_FIELDS = (
    "type",
    "points",
    "level",
    "passage",
    "p",
    "discrimination",
    "seconds",
    "model",
    "a",
    "b",
    "c",
)


def list_differences(old: Item, new: Item) -> list[tuple[LocalizedText | str, Markup]]:
    """Return the label of each field that differs, and its text with deletions and insertions marked."""
    differences = [
        (FIELD_LABELS.get(name, name), _mark_changes(old_text, new_text))
        for name, old_text, new_text in _iter_field_texts(old, new)
        if old_text != new_text
    ]
    return differences or [(LocalizedText("item_import.field_formatting"), Markup())]


def _iter_field_texts(old: Item, new: Item) -> Iterator[tuple[str, str, str]]:
    def convert_texts(old_text: str, new_text: str) -> tuple[str, str]:
        return to_plain_text(old_text, old.markup), to_plain_text(new_text, new.markup)

    for name in _MARKUP_FIELDS:
        yield name, *convert_texts(getattr(old, name), getattr(new, name))
    for letter, options in zip(
        OPTION_LETTERS, zip_longest(old.options, new.options, fillvalue=""), strict=False
    ):
        yield letter, *convert_texts(*options)
    yield "pairs", *convert_texts(_format_pairs(old), _format_pairs(new))
    yield "answer", *convert_texts(old.answer, new.answer)
    yield "responses", *convert_texts(_format_responses(old), _format_responses(new))
    yield "concepts", format_concepts(old.concepts), format_concepts(new.concepts)
    for name in _PLAIN_FIELDS:
        yield name, _format_value(getattr(old, name)), _format_value(getattr(new, name))
    for name in old.attributes | new.attributes:
        yield name, old.attributes.get(name, ""), new.attributes.get(name, "")


def _format_value(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value or "")


def _format_pairs(item: Item) -> str:
    return "; ".join(f"{prompt} → {match}" for prompt, match in item.pairs)


def _format_responses(item: Item) -> str:
    def format_response(response: Response) -> str:
        tolerance = f" ± {response.tolerance:g}" if response.tolerance else ""
        return f"{response.answer}{tolerance} {response.credit:.0%} {response.feedback}".strip()

    return "; ".join(map(format_response, item.responses))


def _mark_changes(old_text: str, new_text: str) -> Markup:
    old_tokens, new_tokens = (
        _WORD_OR_CHARACTER.findall(text[:_MAX_COMPARED_CHARACTERS]) for text in (old_text, new_text)
    )
    fragments, deleted, inserted = [], "", ""
    for tag, old_start, old_end, new_start, new_end in [
        *Indel.opcodes(old_tokens, new_tokens).as_list(),
        ("equal", 0, 0, 0, 0),
    ]:
        old_part, new_part = "".join(old_tokens[old_start:old_end]), "".join(new_tokens[new_start:new_end])
        if tag != "equal":
            deleted, inserted = deleted + old_part, inserted + new_part
            continue
        fragments += [Markup("<del>{}</del>").format(deleted)] if deleted else []
        fragments += [Markup("<ins>{}</ins>").format(inserted)] if inserted else []
        fragments.append(escape(old_part))
        deleted = inserted = ""
    return Markup().join(fragments)
