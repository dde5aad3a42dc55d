"""Reads items from a CSV file or a workbook."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from hashlib import blake2b

from wenda_bank.formats.field_parsers import normalize_answer
from wenda_bank.formats.item_builder import MARKUP_FIELDS, ItemFields, derive_key
from wenda_bank.formats.parse_context import FileResolver, Location, ParseContext
from wenda_bank.formats.question_text import is_letter_key
from wenda_bank.formats.tabular.columns import HEADING_ALIASES, ItemColumns, map_columns
from wenda_bank.formats.tabular.keys import KeyResolver
from wenda_bank.formats.tabular.layouts import extract_paper_text, infer_header, is_mostly
from wenda_bank.formats.tabular.row_parser import RowParser
from wenda_bank.item import OPTION_LETTERS, Item
from wenda_bank.markup import to_html
from wenda_bank.question_types import parse_question_type
from wenda_runtime.errors import InputProblems, InvalidInputError, InvalidValueError
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.tabular import Sheet, Table, parse_sheets

MAX_ROWS_WITH_SOURCE = 5000  # In a longer sheet, only drafts keep their row as source text.
_MAX_QUOTED_HEADINGS = 12


def read_tables(content: bytes, context: ParseContext, resolve_file: FileResolver) -> None:
    """Add the items of every sheet that has questions or, if none has, item statistics."""
    context.is_table = True
    sheets = parse_sheets(content, context.source, HEADING_ALIASES, context.notes, with_formats=True)
    context.expected_count = sum(len(sheet.rows) for sheet in sheets)
    other_tables = [
        (sheet, table, errors)
        for sheet in sheets
        if (table := _read_questions(sheet, errors := InputProblems(), context, resolve_file))
    ]
    has_questions = bool(context.locations or context.errors)
    if (
        other_tables
        and not has_questions
        and not any(_is_statistics_table(table) for _, table, _ in other_tables)
    ):
        headings = [heading[:30] for heading in other_tables[0][1].raw_header[:_MAX_QUOTED_HEADINGS]]
        raise InvalidInputError(
            "question_file.missing_question_column", source=context.source, headings=headings
        )
    for sheet, table, errors in other_tables:
        if not has_questions and _is_statistics_table(table):
            context.errors += errors
            _read_rows(sheet, table, context, resolve_file)
        else:
            context.notes.add(sheet.location, LocalizedText("question_file.sheet_skipped"))


def _read_questions(
    sheet: Sheet, errors: InputProblems, context: ParseContext, resolve_file: FileResolver
) -> Table | None:
    """Add the questions of `sheet`. If it has none, return its table, whose invalid rows are in `errors`."""
    table = sheet.build_table(errors)
    has_text_column = "text" in table.header
    if "id" not in table.header and (paper_text := extract_paper_text(sheet, has_text_column)):
        from wenda_bank.formats.paper.reader import read_numbered_text

        _report_hidden_rows(sheet, table, context)
        read_numbered_text(paper_text, context)
        return None
    if not has_text_column:
        if "id" in table.header or not (header := infer_header(sheet)):
            if not table.rows and sheet.name:
                context.notes.add(sheet.location, LocalizedText("question_file.sheet_skipped"))
            return table
        errors.clear()
        table = sheet.build_table(errors, header)
        context.notes.add(
            sheet.location, LocalizedText("question_table.header_inferred", headings=table.raw_header)
        )
    context.errors += errors
    _read_rows(sheet, table, context, resolve_file)
    return None


def _is_statistics_table(table: Table) -> bool:
    """Detect items without text. An answer column with no id column indicates an unrecognized heading."""
    if "id" in table.header:
        return True
    known_names = HEADING_ALIASES.keys() & table.header
    is_headless = known_names <= {"a", "b", "c"} and any(
        len(heading) > 20 or heading[-1:] in "?？" for heading in table.raw_header if heading
    )
    return bool(known_names) and "answer" not in known_names and not is_headless


def _read_rows(sheet: Sheet, table: Table, context: ParseContext, resolve_file: FileResolver) -> None:
    table = table.strip_summary_rows(unless_filled="text")
    if not table.rows:
        return
    _report_hidden_rows(sheet, table, context)
    columns = map_columns(table)
    if "text" in columns.fields:
        _check_unknown_columns(sheet.location, table, columns, context)
    _RowReader(table, columns, context, resolve_file).add_rows()


def _report_hidden_rows(sheet: Sheet, table: Table, context: ParseContext) -> None:
    if table.hidden_row_numbers:
        context.notes.add(sheet.location, LocalizedText("table.hidden_rows", rows=table.format_hidden_rows()))


class _RowReader:
    """Parses all rows of a table first, because a row's key or passage may depend on the others."""

    def __init__(
        self, table: Table, columns: ItemColumns, context: ParseContext, resolve_file: FileResolver
    ) -> None:
        self._table = table
        self._columns = columns
        self._context = context
        self._resolve_file = resolve_file
        self._parser = RowParser(table, columns, context, resolve_file)
        self._locations = list(map(table.get_location, range(len(table))))
        self._errors = [InputProblems() for _ in table.rows]
        self._rows = list(map(self._parser.parse_row, table.rows, self._locations, self._errors, strict=True))
        _complete_passages(self._rows, table, columns)
        self._keys = KeyResolver(
            self._rows, has_option_columns=bool(columns.options) or "options" in columns.fields
        )
        # Numbers that restart in each section are not meant to be unique.
        self._has_unique_ids = sum(fields.get("id") == "1" for fields in self._rows) < 2
        self._first_indexes_by_id: dict[str, int] = {}

    def add_rows(self) -> None:
        context, option_letters = self._context, list(OPTION_LETTERS[: len(self._columns.options)])
        has_sources = len(self._table) <= MAX_ROWS_WITH_SOURCE and "text" in self._columns.fields
        for index, fields in enumerate(self._rows):
            if "text" not in fields and fields.get("options") == option_letters:
                continue  # The second row of a header.
            location, errors = self._locations[index], self._errors[index]
            try:
                self._validate_row(index, fields)
                if not errors:
                    source_text = self._format_source(index) if has_sources else ""
                    context.add_question(location, self._sanitize_fields(fields, location), source_text)
                    continue
            except ValueError as error:
                errors.add(location, error)
            context.errors += errors
            if "text" in fields:
                draft_fields = self._sanitize_fields(fields, location)
                context.add_faulty_question(location, draft_fields, errors, self._format_source(index))

    def _validate_row(self, index: int, fields: ItemFields) -> None:
        rows, has_text_column = self._table.rows, "text" in self._columns.fields
        if "id" in fields and self._has_unique_ids:
            first_index = self._first_indexes_by_id.setdefault(fields["id"], index)
            if first_index != index and rows[first_index] != rows[index]:
                other_location = self._locations[first_index]
                raise InvalidValueError(
                    "question_file.duplicate_id", item_id=fields["id"], other_location=other_location
                )
        if has_text_column:
            _normalize_question(fields, rows[index], self._columns, self._keys)
        else:
            fields.setdefault("id", str(len(self._context.items) + len(self._context.errors) + 1))

    def _format_source(self, index: int) -> str:
        return self._parser.format_source(self._table.rows[index], self._locations[index])

    def _sanitize_fields(self, fields: ItemFields, location: Location) -> ItemFields:
        if fields.get("markup") != "html":
            return fields
        convert_html = partial(self._context.convert_html, location=location, resolve_file=self._resolve_file)
        return _convert_html_fields(fields, convert_html)


def _check_unknown_columns(
    location: Location, table: Table, columns: ItemColumns, context: ParseContext
) -> None:
    """Name the unrecognized columns. Raises `InvalidInputError` if one looks like the missing key."""
    indexes_by_heading = {
        name: index for name, index in columns.attributes.items() if index not in columns.fields.values()
    }
    if (columns.options or "options" in columns.fields) and not (
        "answer" in columns.fields or columns.correctness
    ):
        for heading, index in indexes_by_heading.items():
            if is_mostly(is_letter_key, [row[index] for row in table.rows]):
                raise InvalidInputError(
                    "question_table.unknown_key_column", location=location, heading=heading
                )
        context.notes.add(location, LocalizedText("question_table.no_key_column"))
    if indexes_by_heading:
        headings = [heading[:30] for heading in indexes_by_heading]
        context.notes.add(location, LocalizedText("question_table.attribute_columns", headings=headings))


def _complete_passages(rows: Sequence[ItemFields], table: Table, columns: ItemColumns) -> None:
    """Give a passage's text to all of its rows, and a name to a passage that several rows repeat."""
    index = columns.fields.get("passage_text")
    if index is None or table.raw_header[index] == "passage_text":  # Exports must read back unchanged.
        return
    row_counts = Counter(fields.get("passage_text") for fields in rows)
    first_row: ItemFields = {}
    for fields in rows:
        if text := fields.get("passage_text"):
            first_row = fields
            if row_counts[text] > 1:
                fields.setdefault("passage", "p" + blake2b(text.encode(), digest_size=4).hexdigest())
        elif "passage" in fields and fields["passage"] == first_row.get("passage"):
            if first_row.get("markup") == "html" != fields.get("markup"):
                fields |= {name: to_html(fields[name]) for name in MARKUP_FIELDS if name in fields}
                fields |= {"options": list(map(to_html, fields["options"]))} if "options" in fields else {}
                fields["markup"] = "html"
            is_same_markup = first_row.get("markup") == fields.get("markup")
            fields["passage_text"] = (
                first_row["passage_text"] if is_same_markup else to_html(first_row["passage_text"])
            )


def _normalize_question(fields: ItemFields, row: list[str], columns: ItemColumns, keys: KeyResolver) -> None:
    """Convert the key in `fields` to its stored form. Raises `InvalidValueError` if the row is invalid."""
    if "text" not in fields:
        if "id" not in fields or sum(map(bool, row)) == 1:  # A footnote would otherwise be parsed as an id.
            raise InvalidValueError("question_file.missing_text")
        return
    options, declared_type = fields.get("options", ()), parse_question_type(fields.get("type", ""))
    if not all(options):
        raise InvalidValueError("question_file.blank_option", option_number=options.index("") + 1)
    if len(options) == 1 or len(options) > len(OPTION_LETTERS):
        raise InvalidValueError(
            "question_file.invalid_option_count", limit=len(OPTION_LETTERS), option_count=len(options)
        )
    has_key_column = "answer" in columns.fields or columns.correctness
    if (options or declared_type == "truefalse") and has_key_column and "answer" not in fields:
        raise InvalidValueError("question_file.missing_answer")
    if columns.options and not options and declared_type in ("single", "multiple"):
        raise InvalidValueError("question_file.missing_options")
    keys.resolve_key(fields)
    normalize_answer(fields)
    if "responses" in fields:
        _reconcile_responses(fields)


def _reconcile_responses(fields: ItemFields) -> None:
    """Reset the credits if they contradict the key or the options, and keep the feedback.

    Users who edit an exported sheet change the answer or the options, but not the `responses` column.
    """
    item = Item.model_validate(fields | {"id": "draft"})
    defaults = item.rebuild_responses()
    labels = [response.answer for response in item.responses]
    has_same_labels = not item.options or labels == [response.answer for response in defaults]
    if not has_same_labels or derive_key(item.kind, item.responses) != derive_key(item.kind, defaults):
        fields["responses"] = defaults


def _convert_html_fields(fields: ItemFields, convert_html: Callable[[str], str]) -> ItemFields:
    """Return `fields` with `convert_html` applied to each text. Their types then determine the markup."""
    return fields | {
        "markup": "plain",
        **{name: convert_html(fields[name]) for name in MARKUP_FIELDS if name in fields},
        "options": list(map(convert_html, fields.get("options", ()))),
        "pairs": [(convert_html(prompt), convert_html(match)) for prompt, match in fields.get("pairs", ())],
        "responses": [
            replace(response, feedback=convert_html(response.feedback))
            for response in fields.get("responses", ())
        ],
    }
