"""Parses the cells of one row into the fields of an item."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from html import escape
from typing import Any

from pydantic import TypeAdapter

from wenda_bank.formats.field_parsers import build_difficulty_fields, parse_concepts
from wenda_bank.formats.item_builder import MARKUP_FIELDS, ItemFields, build_matching_fields
from wenda_bank.formats.parse_context import DifficultyDirection, FileResolver, Location, ParseContext
from wenda_bank.formats.question_text import (
    OPTION_LABEL,
    QUESTION_NUMBER,
    is_letter_key,
    split_stem_and_options,
)
from wenda_bank.formats.tabular.columns import ItemColumns
from wenda_bank.formats.tabular.layouts import is_mostly
from wenda_bank.item import OPTION_LETTERS, Response, UnitRules
from wenda_bank.markup import Html, to_html
from wenda_bank.question_types import parse_question_type, parse_truth_value
from wenda_runtime.errors import InputProblems
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.tabular import FormattedCell, Table, get_displayed_text, normalize_heading
from wenda_runtime.text import normalize_width

RESPONSES_ADAPTER = TypeAdapter(list[Response])
UNITS_ADAPTER = TypeAdapter(UnitRules)
PAIRS_ADAPTER = TypeAdapter(list[tuple[str, str]])

_NUMERIC_FIELDS = ("discrimination", "p", "seconds", "a", "b", "c", "exposure", "minutes")
_NULLABLE_FIELDS = (*_NUMERIC_FIELDS, "points", "steps", "model")
_FIELDS_READ_BY_VALUE = (*_NULLABLE_FIELDS, "difficulty")  # A format such as `0.0` would round them.
# As written by R, pandas and Excel, or by hand.
_MISSING_VALUES = frozenset(("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "-", "—"))
_NO_IMAGE_VALUES = _MISSING_VALUES | {"無", "无", "否", "0"}
_LINE_BREAK = re.compile(r"\n|<br>")
_MIN_NUMBERED_ROWS = 3


class RowParser:
    def __init__(
        self, table: Table, columns: ItemColumns, context: ParseContext, resolve_file: FileResolver
    ) -> None:
        self._table = table
        self._columns = columns
        self._context = context
        self._resolve_file = resolve_file
        parsers = _build_cell_parsers(table, columns, context.high_means)
        self._field_columns = [(name, index, parsers.get(name)) for name, index in columns.fields.items()]
        self._value_indexes = {columns.fields.get(name) for name in _FIELDS_READ_BY_VALUE}
        self._markup_indexes = {*columns.options, *columns.distractors} | {
            columns.fields[name] for name in (*MARKUP_FIELDS, "options") if name in columns.fields
        }
        text_index = columns.fields.get("text")
        self._has_numbered_stems = (  # Exports, which must read back unchanged, have the heading `text`.
            text_index is not None
            and table.raw_header[text_index] != "text"
            and len(table) >= _MIN_NUMBERED_ROWS
            and is_mostly(QUESTION_NUMBER.match, [row[text_index] for row in table.rows[:1000]])
        )

    def parse_row(self, row: list[str], location: Location, errors: InputProblems) -> ItemFields:
        """Return the fields of `row`, with its key as typed. Cells that cannot be parsed go to `errors`."""
        columns = self._columns
        is_converted = FormattedCell in map(type, row) or any(row[index] for index in columns.images)
        row, is_html = self._convert_row(row, location) if is_converted else (row, False)
        fields: ItemFields = {"attributes": {name: row[index] for name, index in columns.attributes.items()}}
        for name, index, parse_cell in self._field_columns:
            if (cell := row[index]) and not (cell in _MISSING_VALUES and name in _NULLABLE_FIELDS):
                try:
                    fields[name] = parse_cell(cell) if parse_cell else cell
                except ValueError as error:
                    heading = self._table.raw_header[index]
                    errors.add(LocalizedText("location.column", source=location, heading=heading), error)
        if is_html:
            fields["markup"] = "html"
        if "minutes" in fields:
            fields.setdefault("seconds", 60 * fields.pop("minutes"))
        if "difficulty" in fields:
            fields = fields.pop("difficulty") | fields
        if "text" in columns.fields:
            self._add_options(fields, row)
        if self._has_numbered_stems and (number := QUESTION_NUMBER.match(fields.get("text", ""))):
            fields["text"] = fields["text"][number.end() :] or fields["text"]
        return fields

    def format_source(self, row: list[str], location: Location) -> Html:
        """Return the row's non-blank cells beside their headings, as an HTML table."""
        cells = (
            f"<tr><th>{escape(heading)}</th><td>{self._convert_cell(cell, location, is_html=False)}</td></tr>"
            for heading, cell in zip(self._table.raw_header, row, strict=True)
            if cell
        )
        return Html(f"<table>{''.join(cells)}</table>")

    def _convert_row(self, row: list[str], location: Location) -> tuple[list[str], bool]:
        """Return the cells as they are displayed, and whether the question's texts among them are now HTML.

        An image goes into its cell's field, the field that its column illustrates, or else the stem.
        """
        columns = self._columns
        cells = [
            str(cell) if index in self._value_indexes else get_displayed_text(cell)
            for index, cell in enumerate(row)
        ]
        is_rich = any(isinstance(cell, FormattedCell) and (cell.html or cell.images) for cell in row)
        file_names = {
            index: cells[index]
            for index in columns.images
            if cells[index] and cells[index] not in _NO_IMAGE_VALUES
        }
        if "text" not in columns.fields or not (is_rich or file_names):
            return cells, False
        is_html = "markup" in columns.fields and cells[columns.fields["markup"]].lower() == "html"
        for index in self._markup_indexes:
            cells[index] = self._convert_cell(row[index], location, is_html)
        for index, cell in enumerate(row):
            image_tags = "" if index in self._markup_indexes else self._add_images(cell, location)
            if not image_tags and index in file_names:
                name = file_names[index]
                image_tags = self._context.add_image(self._resolve_file(name), {"src": name}, location)
            if image_tags:
                owner = columns.images.get(index, "text")
                target = (
                    columns.options[owner]
                    if isinstance(owner, int)
                    else columns.fields.get(owner, columns.fields["text"])
                )
                cells[target] = "<br>".join(filter(None, (cells[target], image_tags)))
        return cells, True

    def _convert_cell(self, cell: str, location: Location, is_html: bool) -> str:
        if not isinstance(cell, FormattedCell):
            return cell if is_html else to_html(cell)
        html = cell.displayed_text if is_html else cell.html or to_html(cell.displayed_text)
        return "<br>".join(filter(None, (html, self._add_images(cell, location))))

    def _add_images(self, cell: str, location: Location) -> str:
        images = cell.images if isinstance(cell, FormattedCell) else ()
        return "".join(self._context.add_image(content, {"src": "image"}, location) for content in images)

    def _add_options(self, fields: ItemFields, row: list[str]) -> None:
        """Set the options from their columns or from the stem, and the key if those columns give it."""
        columns = self._columns
        options = [row[index] for index in columns.options]
        while options and not options[-1]:
            options.pop()
        if options:
            fields["options"] = _strip_option_labels(options)
            marks = zip(OPTION_LETTERS, (row[index] for index in columns.correctness), strict=False)
            if key := "".join(letter for letter, mark in marks if _is_true(mark)):
                fields.setdefault("answer", key)
        elif (
            distractors := [row[index] for index in columns.distractors if row[index]]
        ) and "answer" in fields:
            fields["options"] = sorted([fields["answer"], *distractors])  # The key must not always be first.
            fields["answer"] = OPTION_LETTERS[fields["options"].index(fields["answer"]) % len(OPTION_LETTERS)]
        declared_type = parse_question_type(fields.get("type", ""))
        if "options" in fields:
            _convert_options_to_answer(fields, declared_type)
        elif declared_type in (None, "single", "multiple") and is_letter_key(
            fields.get("answer", "").upper()
        ):
            stem, options = split_stem_and_options(fields.get("text", ""))
            if stem and options:
                fields |= {"text": stem, "options": options}


def _build_cell_parsers(
    table: Table, columns: ItemColumns, high_means: DifficultyDirection | None
) -> dict[str, Callable[[str], Any]]:
    parse_number = cache(table.parse_number)
    # Under the canonical heading, which exports use, a comma is part of a concept's name.
    split_on_commas = normalize_heading(table.raw_header[columns.fields.get("concepts", 0)]) != "concepts"
    return {
        **dict.fromkeys(_NUMERIC_FIELDS, parse_number),
        "points": lambda cell: parse_number(cell.removesuffix("分")) or None,
        "options": _split_options,
        "concepts": cache(
            partial(parse_concepts, parse_relevance=parse_number, split_on_commas=split_on_commas)
        ),
        "difficulty": _build_difficulty_parser(table, columns.fields.get("difficulty"), high_means),
        "model": str.lower,
        "markup": lambda cell: "html" if cell.lower() == "html" else "plain",
        "case_sensitive": _is_true,
        "steps": lambda cell: [parse_number(step) for step in cell.split(";") if step.strip()],
        "responses": RESPONSES_ADAPTER.validate_json,
        "units": UNITS_ADAPTER.validate_json,
        "pairs": lambda cell: build_matching_fields(PAIRS_ADAPTER.validate_json(cell))["pairs"],
    }


def _build_difficulty_parser(
    table: Table, column_index: int | None, high_means: DifficultyDirection | None
) -> Callable[[str], ItemFields]:
    """Return a parser that maps words and scales such as 1 to 5 to `level`, and proportions to `p`."""
    numbers_by_cell = {}
    for cell in {row[column_index] for row in table.rows} if column_index is not None else ():
        with suppress(ValueError):
            numbers_by_cell[cell] = table.parse_number(cell)
    if column_index is None or not any(0 < number < 1 for number in numbers_by_cell.values()):
        return lambda cell: {"level": cell}
    # Under an English heading the numbers may be on any scale, so by default they are only an attribute.
    if table.raw_header[column_index].isascii() and not high_means:
        return lambda _: {}
    return lambda cell: (
        build_difficulty_fields(numbers_by_cell[cell], high_means, table.source)
        if cell in numbers_by_cell
        else {"level": cell}
    )


def _is_true(cell: str) -> bool:
    return cell == "1" or parse_truth_value(cell) == "true"


def _split_options(cell: str) -> list[str]:
    """Split a cell that contains all options: at letter labels, at line breaks, or at vertical bars."""
    stem, options = split_stem_and_options(cell)
    if options and not stem:
        return options
    options = _LINE_BREAK.split(cell) if _LINE_BREAK.search(cell) else cell.split("|")
    return [option.strip() for option in options if option.strip()]


def _strip_option_labels(options: list[str]) -> list[str]:
    """Drop labels such as `A.` that repeat the headings. A single one may be text, as in `C. elegans`."""
    labels = list(map(OPTION_LABEL.match, options))
    if len(labels) - labels.count(None) < 2 or any(
        label and normalize_width(label[1]) != letter
        for label, letter in zip(labels, OPTION_LETTERS, strict=False)
    ):
        return options
    return [
        option[label.end() if label else 0 :] or option for option, label in zip(options, labels, strict=True)
    ]


def _convert_options_to_answer(fields: ItemFields, declared_type: str | None) -> None:
    """Make the options of an open question its answer. Some templates have an option for each blank."""
    options = fields["options"]
    all_letters = OPTION_LETTERS[: len(options)]
    is_open_ended = declared_type in ("short", "numeric", "essay")
    if is_open_ended and fields.get("answer", "" if len(options) > 1 else "A") == all_letters:
        fields["answer"] = "；".join(fields.pop("options"))
