"""Parses numbers with decimal commas, digit grouping, full-width digits or a percent sign."""

import math
import re
from collections.abc import Iterable
from typing import Literal

from wenda_runtime.errors import InvalidValueError
from wenda_runtime.text import normalize_width

type DecimalMark = Literal[".", ","]

# A number that has the same value under either decimal mark.
UNAMBIGUOUS_NUMBER = re.compile(r"(?!-?[1-9]\d{0,2}\.\d{3}$)-?[0-9]{1,15}(\.[0-9]+)?")
_AMBIGUOUS_COMMA_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_DECIMAL_COMMA_NUMBER = re.compile(r"[+-]?(\d*,\d+|\d{1,3}([. ']\d{3})+,\d+)([eE][+-]?\d+)? ?%?")
_DECIMAL_POINT_NUMBER = re.compile(
    r"[+-]?(\d*\.\d+|\d{1,3}([, ']\d{3})+\.\d+|\d{1,3}(,\d{3}){2,})([eE][+-]?\d+)? ?%?"
)
_GROUPED_NUMBER_BY_MARK = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{group_separator} ']\d{{3}})+(\{mark}\d*)?")
    for mark, group_separator in ((".", ","), (",", "."))
}


def normalize_number_text(text: str) -> str:
    """Return `text` stripped, with ASCII digits, minus signs and apostrophes."""
    return normalize_width(text).replace("−", "-").replace("’", "'").strip()


def detect_decimal_mark(cells: Iterable[str]) -> DecimalMark | None:
    """Return the decimal mark that `cells` use, or `None` if they give no evidence.

    `1,234` is no evidence, and `1.234` does not count against a decimal comma elsewhere.
    """
    texts = {normalize_number_text(cell) for cell in cells if len(cell) < 30}
    comma_count = sum(
        1
        for text in texts
        if _DECIMAL_COMMA_NUMBER.fullmatch(text) and not _AMBIGUOUS_COMMA_NUMBER.fullmatch(text)
    )
    point_numbers = [text for text in texts if _DECIMAL_POINT_NUMBER.fullmatch(text)]
    point_count = sum(not _GROUPED_NUMBER_BY_MARK[","].fullmatch(text) for text in point_numbers)
    if comma_count > point_count:  # The majority decides, because a single `1,2` may be a list.
        return ","
    return "." if point_numbers else None


def parse_number(cell: str, mark: DecimalMark | None = None) -> float:
    """Parse `cell`, using `mark` where it is ambiguous. Raises `InvalidValueError` on failure."""
    if UNAMBIGUOUS_NUMBER.fullmatch(cell):
        return float(cell)
    text = normalize_number_text(cell)
    divisor = 100 if text.endswith("%") else 1
    text = text.removesuffix("%").rstrip()
    if mark is None and _AMBIGUOUS_COMMA_NUMBER.fullmatch(text):
        raise InvalidValueError(
            "table.ambiguous_number", cell=cell, decimal=text.replace(",", "."), integer=text.replace(",", "")
        )
    if not (_AMBIGUOUS_COMMA_NUMBER.fullmatch(text.replace(".", ",")) and mark):
        mark = detect_decimal_mark([text]) or mark or "."
    if _GROUPED_NUMBER_BY_MARK[mark].fullmatch(text):
        text = re.sub(rf"[^\d+{mark}-]", "", text)
    try:
        value = float(text.replace(mark, "."))
    except ValueError:
        value = math.nan
    if "_" in text or not math.isfinite(value):
        raise InvalidValueError("table.not_a_number", cell=cell[:40])
    return value / divisor
