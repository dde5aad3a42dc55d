"""Converts a table with one question in each row, under headings such as 題號, 答案 and 題目, to lines."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from wenda_bank.formats.paper.numbers import parse_number_label
from wenda_bank.formats.paper.rich_text import DocumentLine, RichText

_COLUMN_HEADING = re.compile(
    r"(?P<number>[題题編编序][號号項项次序]|No\.?)|(?P<answer>(?:[參参]考|正[確确]|[標标][準准])?答案|解答|Answer)"
    r"|(?P<stem>(?:[試试][題题]|[題题][目幹干]|[問问][題题])(?:[內内]容)?|Question)"
    r"|(?P<options>[選选][項项]|Options)|(?P<explanation>解析|[詳详]解|Explanation)"
    r"|(?P<source>.{0,2}(?:[來来]源|出[處处]|法源|依[據据]).{0,2})"
)
_MARKERS_BY_FIELD = {"answer": "【答案】", "source": "【來源】", "explanation": "【解析】"}


def parse_column_fields(headings: Sequence[str]) -> list[str]:
    """Return the field that each of `headings` names, or an empty list unless all name distinct fields."""
    matches = (_COLUMN_HEADING.fullmatch("".join(heading.split())) for heading in headings)
    fields = [match.lastgroup or "" for match in matches if match]
    return fields if len(set(fields)) == len(headings) and {"answer", "stem"} <= set(fields) else []


def convert_question_row(lines_by_field: Mapping[str, Sequence[DocumentLine]]) -> Iterator[DocumentLine]:
    """Yield the cells of one table row as the lines of a numbered question."""
    number = "".join(line.text.strip(" \t.．、()（）") for line in lines_by_field.get("number", ()))
    body = [*lines_by_field.get("stem", ()), *lines_by_field.get("options", ())]
    label = parse_number_label(body[0].text) if body else None
    has_same_number = label is not None and label.style == "stop" and str(label.number) == number
    if number and not has_same_number:
        first = body[0] if body else DocumentLine(RichText())
        body[:1] = [replace(first, content=first.content.replace_span(0, 0, f"{number}. "), cells=())]
    for field, marker in _MARKERS_BY_FIELD.items():
        if lines := lines_by_field.get(field):
            content = RichText.join((line.content for line in lines), "" if field == "source" else "\n")
            notes = tuple(note for line in lines for note in line.notes)
            body.append(DocumentLine(content.replace_span(0, 0, marker), notes=notes))
    # A row without a number or an answer may be a heading or a passage.
    is_question = bool(number or lines_by_field.get("answer"))
    for index, line in enumerate(body):
        yield replace(line, starts_question=index == 0) if is_question else line
