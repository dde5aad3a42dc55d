"""Adds the questions of a paper to a parse context: verified ones as items, and the others as drafts."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from hashlib import blake2b
from itertools import pairwise

from wenda_bank.formats.field_parsers import build_difficulty_fields, normalize_answer, parse_concepts
from wenda_bank.formats.item_builder import ItemFields
from wenda_bank.formats.paper import patterns
from wenda_bank.formats.paper.key_alignment import align_key
from wenda_bank.formats.paper.question_parser import ParsedQuestion, parse_question
from wenda_bank.formats.paper.rich_text import (
    OBJECT_CHARACTER,
    RADICAL_TO_HAN,
    DocumentLine,
    RichText,
    join_document_lines,
)
from wenda_bank.formats.paper.sections import Section
from wenda_bank.formats.paper.segmenter import KeyEntry, Question, segment_paper
from wenda_bank.formats.paper.verification import find_draft_reasons, flag_amended_keys
from wenda_bank.formats.parse_context import Location, ParseContext
from wenda_bank.question_types import is_number
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.tabular.numbers import parse_number
from wenda_runtime.text import normalize_width

_MAX_INSTRUCTION_LENGTH = 25  # In Chinese characters. An ASCII character counts as a third of one.
# Text that is pasted from web pages has unusual spaces, and half-width or small punctuation.
_USUAL_CHARACTERS = str.maketrans(
    "\xa0\u2002\u2003\u2009\u200b\ufeff､｡﹒﹑", "  　   、。．、"
) | str.maketrans(RADICAL_TO_HAN)
_UNUSUAL_CHARACTER = re.compile(f"[{''.join(map(chr, _USUAL_CHARACTERS))}]")
_SPACE_IN_NUMBER = re.compile(r"[\s\ufffc]*1( )\d ?[.．](?!\d)")  # `1 3．`, from a PDF converter.


def read_numbered_text(text: str, context: ParseContext) -> None:
    """Add the questions in the plain `text` to `context`."""
    read_paper(
        [DocumentLine(RichText.from_text(line)) for line in text.splitlines() if line.strip()], context
    )


def read_paper(lines: Sequence[DocumentLine], context: ParseContext) -> None:
    """Add the questions in `lines` to `context`. Raises `InvalidInputError` if there is none."""
    lines = list(map(_normalize_line, lines))
    paper = segment_paper(lines)
    if not paper.questions:
        raise InvalidInputError("question_file.no_numbered_questions", source=context.source)
    unmatched_entries = align_key(paper)
    context.needs_review = True
    context.expected_count = len(paper.questions)
    count_mismatches = _find_count_mismatches(paper.questions)
    _flag_count_mismatches(paper.questions, count_mismatches)
    flag_amended_keys(paper.questions, lines)
    parsed_questions = list(map(parse_question, paper.questions))
    writer = _ItemWriter(context)
    for position, (parsed, draft_reason) in enumerate(
        zip(parsed_questions, find_draft_reasons(parsed_questions), strict=True), 1
    ):
        writer.add_question(parsed, draft_reason, position)
    for note in count_mismatches.values():
        context.notes.add(context.source, note)
    for line in [*paper.unassigned_lines, *map(_format_entry, unmatched_entries)]:
        context.notes.add(context.source, _describe_unassigned_line(line))


def _normalize_line(line: DocumentLine) -> DocumentLine:
    if space := _SPACE_IN_NUMBER.match(line.text):
        line = replace(line, content=line.content.replace_span(*space.span(1)))
    if not _UNUSUAL_CHARACTER.search(line.text):
        return line
    return replace(line, content=replace(line.content, text=line.text.translate(_USUAL_CHARACTERS)))


class _ItemWriter:
    def __init__(self, context: ParseContext) -> None:
        self._context = context
        self._passage_lines: Sequence[DocumentLine] = ()
        self._passage_fields: ItemFields = {}  # Converted once for all questions of the passage.

    def add_question(self, parsed: ParsedQuestion, draft_reason: LocalizedText | None, position: int) -> None:
        context, question = self._context, parsed.question
        location = _build_location(context.source, question, position)
        source_lines = _list_source_lines(question)
        for note in dict.fromkeys(
            note for line in (*question.passage_lines, *source_lines) for note in line.notes
        ):
            context.notes.add(location, note)
        if parsed.is_composite:
            context.notes.add(location, LocalizedText("question_file.imported_as_essay"))
        source_text = self._convert_text(join_document_lines(source_lines))
        fields = self._build_fields(parsed)
        try:
            fields |= _parse_metadata(parsed.metadata, context, location)
            if draft_reason is None:
                normalize_answer(fields)
                context.add_question(location, fields, source_text)
        except ValueError as error:
            context.add_draft(location, fields, draft_reason or error, source_text)
        else:
            if draft_reason:
                context.add_draft(location, fields, draft_reason, source_text)

    def _build_fields(self, parsed: ParsedQuestion) -> ItemFields:
        question = parsed.question
        key = parsed.keys[0] if parsed.keys else ""
        blank_count = len(patterns.BLANK.findall(parsed.stem.text))
        fields: ItemFields = {
            "text": self._convert_text(parsed.stem)
            or (f"({question.number})" if question.passage_lines else ""),
            "answer": ("".join(sorted(key)) if parsed.options else key) or self._convert_text(parsed.answer),
            "explanation": self._convert_text(RichText.join(filter(None, parsed.explanations), "\n")),
            "points": parsed.points or question.section.get_points(question.number, blank_count),
        }
        if parsed.options:
            fields["options"] = list(map(self._convert_text, parsed.options))
        if type_name := _select_type_name(parsed, key):
            fields["type"] = type_name
        if question.passage_lines is not self._passage_lines:
            passage = self._convert_text(_strip_question_range(join_document_lines(question.passage_lines)))
            passage_id = "p" + blake2b(passage.encode(), digest_size=4).hexdigest()
            self._passage_lines = question.passage_lines
            self._passage_fields = {"passage_text": passage, "passage": passage_id} if passage else {}
        return fields | self._passage_fields

    def _convert_text(self, content: RichText) -> str:
        context = self._context
        return (
            context.convert_html(content.strip().to_html(), context.source, context.images.get)
            if content
            else ""
        )


def _select_type_name(parsed: ParsedQuestion, key: str) -> str:
    """Return the declared type, unless the question contradicts it and would be scored wrongly."""
    declared_type = parsed.declared_type
    if parsed.is_composite:
        return parsed.type_name if declared_type == "essay" else "essay"
    if parsed.options:
        return "" if declared_type == "single" and len(key) > 1 else parsed.type_name
    if key:
        return parsed.type_name if declared_type == "truefalse" else "truefalse"
    return "" if declared_type in ("single", "multiple") else parsed.type_name


def _parse_metadata(values: dict[str, str], context: ParseContext, location: Location) -> ItemFields:
    """Return the points, source, difficulty and concepts that the markers specify."""
    fields: ItemFields = {}
    if points := values.get("points"):
        fields["points"] = parse_number(points.removesuffix("分").strip())
    if source := values.get("source"):
        fields["attributes"] = {"source": source}
    if difficulty := values.get("difficulty"):
        number = normalize_width(difficulty)
        if is_number(number) and 0 < float(number) < 1:
            fields |= build_difficulty_fields(float(number), context.high_means, location)
        else:
            fields["level"] = difficulty
    concepts = re.sub(r"(?m)[。．.](?:.{0,6}版[權权]所有)?\s*$", "", values.get("concepts", ""))
    fields["concepts"] = parse_concepts(concepts, parse_number, split_on_commas=True)
    return fields


def _list_source_lines(question: Question) -> list[DocumentLine]:
    """Return the question and its key entries as the paper has them."""
    lines = [_prepend_text(question.label_text, question.lines[0]), *question.lines[1:]]
    for entry in question.entries:
        lines += [_format_entry(entry), *entry.lines[1:]]
    return lines


def _format_entry(entry: KeyEntry) -> DocumentLine:
    return _prepend_text("" if entry.number is None else f"{entry.number}. ", entry.lines[0])


def _prepend_text(text: str, line: DocumentLine) -> DocumentLine:
    return DocumentLine(line.content.replace_span(0, 0, text), line.cells, line.notes)


def _strip_question_range(passage: RichText) -> RichText:
    """Remove "answer questions 5-7", or its whole line if short: the numbers differ on other papers."""
    question_range = patterns.PASSAGE_RANGE.search(passage.text)
    if not question_range:
        return passage
    start = passage.text.rfind("\n", 0, question_range.start()) + 1
    end = f"{passage.text}\n".index("\n", question_range.end())
    line = passage.text[start:end]
    if (
        OBJECT_CHARACTER in line
        or sum(1 / 3 if character.isascii() else 1 for character in line) > _MAX_INSTRUCTION_LENGTH
    ):
        start, end = question_range.span()
    return passage.replace_span(start, end)


def _build_location(source: Location, question: Question, position: int) -> LocalizedText:
    if question.number is None:
        return LocalizedText("paper.unnumbered_question", source=source, position=position)
    if question.section.name:
        source = LocalizedText("location.nested", source=source, part=question.section.name)
    return LocalizedText("location.question", source=source, question=question.number)


def _find_count_mismatches(questions: Sequence[Question]) -> dict[Section, LocalizedText]:
    return {
        section: LocalizedText(
            "paper.count_mismatch",
            heading=section.name or section.ordinal,
            expected_count=section.question_count,
            count=count,
        )
        for section, count in Counter(question.section for question in questions).items()
        if section.question_count not in (None, count) and section.level != "part"
    }


def _flag_count_mismatches(questions: Sequence[Question], mismatches: dict[Section, LocalizedText]) -> None:
    """Set `draft_reason` at each break in the numbering of a section whose count differs from its heading.

    The question before a gap may contain the missing one, and a number that goes back may split a question.
    Without a break the heading is wrong, as in an excerpt of a paper.
    """
    for question, following in pairwise(questions):
        if question.section not in mismatches or question.number is None:
            continue
        is_gap = following.number is not None and following.number > question.number + 1
        is_split = following.section is question.section and (following.number or 0) <= question.number
        for suspect in (question, following) if is_split else (question,) if is_gap else ():
            suspect.draft_reason = suspect.draft_reason or mismatches[question.section]


def _describe_unassigned_line(line: DocumentLine) -> LocalizedText:
    if OBJECT_CHARACTER not in line.text or line.text.replace(OBJECT_CHARACTER, "").strip():
        excerpt = " ".join(line.text.replace(OBJECT_CHARACTER, "[…]").split())[:60]
        return LocalizedText("question_file.unassigned_text", text=excerpt)
    if line.cells:
        return LocalizedText("question_file.unassigned_table")
    return LocalizedText("question_file.unassigned_figure")
