"""Recognizes sheets without usable headings: rows in the usual column order, and papers pasted into cells."""

import re
from collections.abc import Callable, Sequence
from statistics import fmean

from wenda_bank.formats.question_text import OPTION_LABEL, QUESTION_NUMBER, is_letter_key
from wenda_bank.item import OPTION_LETTERS
from wenda_bank.question_types import parse_question_type, parse_truth_value
from wenda_runtime.tabular import Sheet, get_displayed_text

MIN_MATCHING_FRACTION = 0.8
_SAMPLE_ROW_COUNT = 200
_LONG_SHEET_ROW_COUNT = 30
_MIN_PAPER_QUESTIONS = 2
_MAX_TYPE_NAME_CHARACTERS = 20
_IDENTIFIER = re.compile(r"[A-Za-z]{0,3}[\d._-]+")


def is_mostly(predicate: Callable[[str], object], cells: Sequence[str]) -> bool:
    """Return whether nearly all of the non-blank `cells` satisfy `predicate`, and there are some."""
    filled_cells = list(filter(None, cells))
    return bool(filled_cells) and sum(
        bool(predicate(cell)) for cell in filled_cells
    ) >= MIN_MATCHING_FRACTION * len(filled_cells)


def infer_header(sheet: Sheet) -> list[str] | None:
    """Return headings for a sheet whose rows are a stem, its options and its key, or `None` for any other.

    The key may also precede the options. The layout is accepted only if the keys name options that exist.
    """
    width = max(len(cells) for _, cells in sheet.rows)
    rows = [cells + [""] * (width - len(cells)) for _, cells in sheet.rows[:_SAMPLE_ROW_COUNT]]
    columns = list(zip(*rows, strict=True))
    key_indexes = [
        index for index, cells in enumerate(columns) if _is_key(cells[0]) and is_mostly(_is_key, cells)
    ]
    if len(key_indexes) > 1:  # The options of true/false questions look like keys too.
        key_indexes = [index for index in key_indexes if any(map(is_letter_key, columns[index]))]
    if len(key_indexes) != 1:
        return None
    [key_index] = key_indexes
    header = [""] * width
    header[key_index] = "answer"
    type_indexes = (
        index
        for index, cells in enumerate(columns)
        if is_mostly(_is_type_name, cells) and not _is_stem_column(cells)
    )
    if (type_index := next(type_indexes, None)) is not None:
        header[type_index] = "type"
    leading_indexes = [index for index in range(key_index) if not header[index] and any(columns[index])]
    # Chapter names and row numbers may precede the stem. They repeat, or are numbers.
    text_index = next((index for index in leading_indexes if _is_stem_column(columns[index])), None)
    if text_index is None:
        return None
    header[text_index] = "text"
    option_indexes = [index for index in leading_indexes if index > text_index]
    if not option_indexes and is_mostly(is_letter_key, columns[key_index]):
        option_indexes = [
            index for index in range(key_index + 1, width) if not header[index] and any(columns[index])
        ]
    if len(option_indexes) == 1:
        header[option_indexes[0]] = "options"
    elif option_indexes:
        keys = "".join(filter(is_letter_key, map(str.upper, columns[key_index])))
        keyed_option_count = max((OPTION_LETTERS.find(letter) + 1 for letter in keys), default=0)
        # In a long sheet, a column that is never the key is something else, such as an explanation.
        max_option_count = (
            max(keyed_option_count, 4) if len(rows) > _LONG_SHEET_ROW_COUNT else keyed_option_count + 3
        )
        if not keyed_option_count <= len(option_indexes) <= max_option_count:
            return None
        for index, letter in zip(option_indexes, OPTION_LETTERS, strict=False):
            header[index] = f"option {letter}"
    return header


def extract_paper_text(sheet: Sheet, has_text_column: bool) -> str | None:
    """Return the sheet as numbered text if it has a paper's lines in its rows, and otherwise `None`.

    A key in the cell beside a question's first line is moved to the question's end.
    """
    first_cells = [next(filter(None, cells)) for _, cells in sheet.rows]
    question_count = sum(QUESTION_NUMBER.match(cell) is not None for cell in first_cells)
    option_row_count = sum(label[1] == "A" for label in map(OPTION_LABEL.match, first_cells) if label)
    is_one_column = all(sum(map(bool, cells)) == 1 for _, cells in sheet.rows)
    has_option_rows = option_row_count >= max(1, question_count // 4)
    has_keys = is_one_column and any("答案" in cell for cell in first_cells)
    if question_count < _MIN_PAPER_QUESTIONS or not (has_option_rows or (has_keys and not has_text_column)):
        return None
    lines: list[str] = []
    pending_key: list[str] = []
    for _, cells in sheet.rows:
        texts = [get_displayed_text(cell) for cell in cells if cell]
        if not lines and len(texts) > 1 and sheet.matcher.find_column_name(texts[-1]) == "answer":
            continue
        if QUESTION_NUMBER.match(texts[0]) or _is_section_heading(texts[0]):
            lines += pending_key
            pending_key = []
        if len(texts) > 1 and _is_key(texts[-1]):
            pending_key = [f"答案：{texts.pop()}"]
        lines.append("  ".join(texts))
    return "\n".join(lines + pending_key)


def _is_key(cell: str) -> bool:
    return is_letter_key(cell.upper()) or parse_truth_value(cell) is not None


def _is_type_name(cell: str) -> bool:
    return (
        len(cell) <= _MAX_TYPE_NAME_CHARACTERS
        and cell[-1] not in "?？"
        and parse_question_type(cell) is not None
    )


def _is_stem_column(cells: Sequence[str]) -> bool:
    is_unique = len(set(cells)) >= MIN_MATCHING_FRACTION * len(cells)
    return is_unique and fmean(map(len, cells)) >= 3 and not is_mostly(_IDENTIFIER.fullmatch, cells)


def _is_section_heading(text: str) -> bool:
    return re.match(r"[一二三四五六七八九十壹貳贰參叁肆]+\s*[、.．]|第.{1,3}[章節节部]", text) is not None
