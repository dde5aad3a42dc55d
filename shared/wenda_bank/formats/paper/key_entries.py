"""Parses a line of an answer key: `1-5 ABCDA`, `1.A 2.B`, `1A 2B`, a table, or the start of a solution."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wenda_bank.formats.paper import patterns
from wenda_bank.formats.paper.numbers import parse_number_label
from wenda_bank.formats.paper.patterns import KEY_SYMBOLS, LETTER_KEY, RANGE_DASH, TRUTH_WORD
from wenda_bank.formats.paper.rich_text import CellGrid, DocumentLine, RichText
from wenda_runtime.text import normalize_width

_MAX_RANGE_LENGTH = 200
_RANGE_ENTRY = re.compile(
    rf"[\s;；。]*[第(（]?(\d{{1,4}}){RANGE_DASH}-*(\d{{1,4}})\s*[題题]?\s*[.．、:：)）]?\s*"
    rf"([(（]?[{KEY_SYMBOLS}](?:[{KEY_SYMBOLS}\s,，、)）]|[(（](?!\d))*|(?<=[\s:：])[a-h]{{2,}}(?!\S))"
)
_SYMBOL_ENTRY = re.compile(
    rf"[\s,，;；。.、]*[(（]?(\d{{1,4}})\s*[.．、:：)）]?\s*[(（\[【]?\s*"
    rf"((?>{TRUTH_WORD})(?![A-H])|{LETTER_KEY})\s*[)）\]】]?"
)
# `6.4` is a decimal number, unless a tab or a wide space precedes it.
_INLINE_NUMBER = re.compile(
    r"(?<![\d.+\-=/(（])(\d{1,5})\s*[.．、:：](?!\d)|(?:(?<=[\t　])|(?<=  ))(\d{1,5})[.．、]"
    r"|(?<=[;；\s])(\d{1,5})(?=  |　)"
)
_SOLUTION_LABEL = re.compile(r"\s*[【\ufffc]第?(\d{1,4})[題题](?:[詳详]解|解析|答案)】")
_UNNUMBERED_ANSWERS = re.compile(rf"\s*[{KEY_SYMBOLS}][{KEY_SYMBOLS}\s,，、]+")
_NUMBER_ROW_TEXT = re.compile(r"\s*(?:[題题]\s*[號号目序])?(?:\s*\b\d{1,4}\b){3,}\s*")
_ANSWER_ROW_TEXT = re.compile(rf"\s*(?:答\s*案|[選选]\s*[項项])?(?:\s*[{KEY_SYMBOLS}])+\s*")
_GRID_HEADINGS = re.compile(r"[題题][號号序目]")
_KEY_TEXT = re.compile(rf"\s*(?:{LETTER_KEY}|{TRUTH_WORD})[\s.。．;；,，]*")


class NumberedAnswer(NamedTuple):
    number: int  # The question number.
    content: RichText


def is_key_text(text: str) -> bool:
    """Return whether `text` is only option letters or a truth value."""
    return _KEY_TEXT.fullmatch(text) is not None


def is_answer_grid(line: DocumentLine) -> bool:
    """Return whether `line` is a table headed 題號, which is a key or is for candidates to fill in."""
    first_cells = (row[0].text for row in line.cells[:2] if row)
    return any(_GRID_HEADINGS.fullmatch("".join(text.split())) for text in first_cells)


def merge_text_tables(lines: Sequence[DocumentLine]) -> Iterator[DocumentLine]:
    """Merge the lines `題號 1 2 3` and `答案 A B C`, which are aligned with whitespace, into a table."""
    is_merged = False
    for index, line in enumerate(lines):
        if is_merged:
            is_merged = False
            continue
        pair = lines[index : index + 2]
        if (
            len(pair) == 2
            and _NUMBER_ROW_TEXT.fullmatch(line.text)
            and _ANSWER_ROW_TEXT.fullmatch(pair[1].text)
        ):
            rows = [re.findall(r"\d+", line.text), re.findall(rf"[{KEY_SYMBOLS}]+", pair[1].text)]
            if is_merged := len(rows[0]) == len(rows[1]):
                cells = tuple(tuple(map(RichText.from_text, row)) for row in rows)
                line = DocumentLine(RichText.join([line.content, pair[1].content], "\n"), cells)
        yield line


def parse_solution_label(content: RichText) -> NumberedAnswer | None:
    """Parse a line that starts with a label such as 【3題詳解】."""
    label = _SOLUTION_LABEL.match(content.text)
    return NumberedAnswer(int(label[1]), content[label.end() :]) if label else None


def parse_numbered_answers(content: RichText) -> list[NumberedAnswer]:
    """Return the entries that the line `content` has if it is part of a key."""
    answers: list[NumberedAnswer] = []
    offset = 0
    while range_match := _RANGE_ENTRY.match(content.text, offset):
        answers += _parse_range(range_match)
        offset = range_match.end()
    remainder = content[offset:] if offset else content
    return answers + (_parse_symbol_entries(remainder.text) or list(_parse_consecutive_entries(remainder)))


def parse_table_answers(cells: CellGrid) -> list[NumberedAnswer]:
    """Parse rows of numbers above rows of answers, the transposed layout, or cells such as `1. A`."""
    for rows in (iter(cells), zip(*cells, strict=False)):
        row_pairs = [(row, next(rows, ())) for row in rows if _is_number_row(row)]
        # With merged cells the rows have different lengths, and the columns cannot be paired.
        answers = [
            NumberedAnswer(number, answer)
            for number_row, answer_row in row_pairs
            if len(number_row) == len(answer_row) and not re.search("分", answer_row[0].text)
            for number, answer in zip(map(_parse_cell_number, number_row), answer_row, strict=True)
            if number and answer
        ]
        if row_pairs:
            return sorted(answers, key=lambda answer: answer.number)
    return [answer for row in cells for cell in row for answer in parse_numbered_answers(cell)]


def is_unnumbered_key(text: str) -> bool:
    """Return whether `text` is a sequence of answers without question numbers, such as `BADC`."""
    return _UNNUMBERED_ANSWERS.fullmatch(text) is not None and len(text.strip()) > 1


def pair_answers(numbers: Sequence[int], text: str) -> list[NumberedAnswer]:
    """Pair `numbers` with the answers in `AB CD A` or `ABCDA`. The result is empty if the counts differ."""
    tokens = re.findall(r"[^\s,，、()（）]+", text)
    answers = tokens if len(tokens) == len(numbers) else list("".join(tokens))
    if len(answers) != len(numbers):
        return []
    return list(map(NumberedAnswer, numbers, map(RichText.from_text, answers), strict=True))


def _parse_range(range_match: re.Match[str]) -> list[NumberedAnswer]:
    numbers = range(int(range_match[1]), int(range_match[2]) + 1)
    if answers := pair_answers(numbers, range_match[3].upper()):
        return answers
    if len(range_match[3].strip()) < 2 or len(numbers) > _MAX_RANGE_LENGTH:  # An expression: 1-2A = 0.
        return []
    # It is unknown which answer is missing. Each question gets the whole range, which fails verification.
    return [NumberedAnswer(number, RichText.from_text(range_match[0].strip())) for number in numbers]


def _parse_symbol_entries(text: str) -> list[NumberedAnswer]:
    """Parse a line that has only numbers and keys. The numbers may be in any order, as in columns."""
    entries = list(_SYMBOL_ENTRY.finditer(text)) if _SYMBOL_ENTRY.match(text) else []
    ends = [*(entry.start() for entry in entries[1:]), len(text)]
    remarks = [
        text[entry.end() : end].strip(" \t　,，;；。.．]］】)）")
        for entry, end in zip(entries, ends, strict=False)
    ]
    numbers = [int(entry[1]) for entry in entries]
    is_formula = numbers != sorted(set(numbers)) and re.search(r"[A-H]\d+[A-H]", text)  # Such as 2.CH3CH2F.
    if is_formula or 3 * sum(map(bool, remarks)) > len(entries):
        return []
    return [
        NumberedAnswer(number, RichText.from_text(text[entry.start(2) : end] if remark else entry[2]))
        for number, entry, end, remark in zip(numbers, entries, ends, remarks, strict=False)
    ]


def _parse_consecutive_entries(content: RichText) -> Iterator[NumberedAnswer]:
    """Split a line at consecutive question numbers, except within an explanation."""
    label = parse_number_label(content.text)
    if not label:
        return
    number, start = label.number, label.end
    for match in _INLINE_NUMBER.finditer(content.text, start):
        if int(match[match.lastindex or 0]) == number + 1 and (answer := content[start : match.start()]):
            if any(marker["explanation"] for marker in patterns.FIELD_MARKER.finditer(answer.text)):
                break
            yield NumberedAnswer(number, answer)
            number, start = number + 1, match.end()
    yield NumberedAnswer(number, content[start:])


def _parse_cell_number(cell: RichText) -> int:
    """Return the question number in `cell`, or 0 if it has none."""
    text = normalize_width(cell.text).strip(" .、()第題题")
    return int(text) if text.isdecimal() and len(text) < 6 else 0


def _is_number_row(cells: Sequence[RichText]) -> bool:
    numbers = list(filter(None, map(_parse_cell_number, cells)))
    return len(numbers) > 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
