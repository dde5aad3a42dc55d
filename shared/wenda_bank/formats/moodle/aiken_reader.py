"""Reads the Aiken format: a stem, lettered options, and a line such as `ANSWER: B`."""

import re

from wenda_bank.formats.field_parsers import parse_option_key
from wenda_bank.formats.item_builder import ItemFields
from wenda_bank.formats.parse_context import Location, ParseContext
from wenda_bank.item import OPTION_LETTERS
from wenda_runtime.errors import InvalidValueError
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.text import normalize_width

_ANSWER_LINE = re.compile(r"^[ \t]*ANSWER[ \t]*[:：](.*)", re.IGNORECASE | re.MULTILINE)
_OPTION_LINE = re.compile(r"\s*([A-Za-zＡ-Ｚ])\s*[.)．）]\s*(.*)")


def read_aiken(text: str, context: ParseContext) -> None:
    """Add the questions in `text` to `context`."""
    context.expected_count = len(_ANSWER_LINE.findall(text))
    question_lines: list[str] = []
    location: Location = context.source
    for line_number, line in enumerate(text.split("\n"), 1):
        if line.strip() and not question_lines:
            location = LocalizedText("location.line", source=context.source, line=line_number)
        if answer := _ANSWER_LINE.match(line):
            with context.errors.collect_at(location):
                fields = _parse_question(question_lines, answer[1].strip())
                context.add_question(location, fields, source_text="\n".join([*question_lines, line]))
            question_lines = []
        elif line.strip():
            question_lines.append(line.rstrip())
    if question_lines:
        context.errors.add(location, LocalizedText("question_file.aiken_missing_answer"))


def _parse_question(lines: list[str], answer: str) -> ItemFields:
    stem_lines = lines[:1]
    options: list[str] = []
    for line in lines[1:]:
        option = _OPTION_LINE.match(line)
        letter = normalize_width(option[1]).upper() if option else None
        if option and letter == OPTION_LETTERS[len(options) : len(options) + 1]:
            options.append(option[2])
        elif options and option:
            raise InvalidValueError("question_file.aiken_option_order", letter=letter)
        elif options:
            options[-1] += f"\n{line.strip()}"
        else:
            stem_lines.append(line)
    if len(options) < 2:
        raise InvalidValueError("question_file.aiken_missing_options")
    key = parse_option_key(answer, options)
    question_type = "single" if len(key) == 1 else "multiple"
    return {"type": question_type, "text": "\n".join(stem_lines).strip(), "options": options, "answer": key}
