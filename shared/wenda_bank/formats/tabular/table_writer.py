"""Writes items as a table. The format is lossless: reading the table returns the same items."""

from collections.abc import Sequence

from wenda_bank.formats.field_parsers import format_concepts
from wenda_bank.formats.tabular.row_parser import PAIRS_ADAPTER, RESPONSES_ADAPTER, UNITS_ADAPTER
from wenda_bank.item import OPTION_LETTERS, Item
from wenda_runtime.tabular import CellValue, serialize_table

_FIELDS_BEFORE_OPTIONS = ("id", "type", "text")
_OPTION_HEADINGS = tuple(f"option {letter}" for letter in OPTION_LETTERS)
_FIELDS_AFTER_OPTIONS = (
    *("answer", "explanation", "points", "level", "concepts", "passage", "passage_text"),
    *("p", "discrimination", "seconds", "model", "a", "b", "c", "steps", "exposure"),
    *("markup", "pairs", "responses", "units", "case_sensitive"),
    *("feedback_right", "feedback_partial", "feedback_wrong"),
)
_STANDARD_HEADINGS = (*_FIELDS_BEFORE_OPTIONS, *_OPTION_HEADINGS, *_FIELDS_AFTER_OPTIONS)


def serialize_item_table(items: Sequence[Item], suffix: str) -> bytes:
    """Return a table in the format that `suffix` selects, without the columns that no item uses."""
    rows = [_build_row(item) for item in items]
    used_headings = dict.fromkeys(heading for row in rows for heading in row)
    header = [heading for heading in _STANDARD_HEADINGS if heading in used_headings]
    header += [heading for heading in used_headings if heading not in _STANDARD_HEADINGS]
    return serialize_table(suffix, header, ([row.get(heading) for heading in header] for row in rows))


def _build_row(item: Item) -> dict[str, CellValue]:
    """Return the item's attributes and its non-empty fields, by heading."""
    fields = vars(item)
    cells = {name: fields[name] for name in (*_FIELDS_BEFORE_OPTIONS, *_FIELDS_AFTER_OPTIONS)} | {
        "concepts": format_concepts(item.concepts),
        "steps": ";".join(map(repr, item.steps)),
        "exposure": item.exposure or None,
        "markup": "html" if item.markup == "html" else None,
        "pairs": PAIRS_ADAPTER.dump_json(list(item.pairs)).decode() if item.pairs else None,
        "responses": (
            RESPONSES_ADAPTER.dump_json(list(item.responses), exclude_defaults=True).decode()
            if item.responses
            else None
        ),
        "units": UNITS_ADAPTER.dump_json(item.units, exclude_defaults=True).decode() if item.units else None,
        "case_sensitive": "yes" if item.case_sensitive else None,
    }
    cells.update(zip(_OPTION_HEADINGS, item.options, strict=False))
    return item.attributes | {heading: cell for heading, cell in cells.items() if cell not in (None, "")}
