"""Arranges the glyphs of PDF pages in rows and columns, and joins the rows that were wrapped."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import dist
from statistics import median

from wenda_bank.formats.paper import patterns
from wenda_bank.formats.paper.numbers import parse_number_label
from wenda_bank.formats.paper.question_table import convert_question_row, parse_column_fields
from wenda_bank.formats.paper.rich_text import OBJECT_CHARACTER, DocumentLine, RichText
from wenda_bank.formats.paper.sections import parse_section_heading
from wenda_bank.formats.pdf.geometry import Box, Glyph, compute_bounds
from wenda_bank.formats.pdf.grid import list_table_rows
from wenda_bank.formats.pdf.page import Page

type FigureFormatter = Callable[[Glyph], str]  # Stores a figure, and returns its `img` tag.

_MARGIN_FRACTION = 0.1  # Of the page's height, at the top and at the bottom.
_MAX_EDGE_SHIFT = 6  # In points, between the columns of two rows of one table.
_MAX_CELL_OVERFLOW = 12  # In points. Punctuation may hang outside its cell.
_MAX_SCRIPT_SCALE = 0.88  # The size of a superscript or a subscript, relative to normal text.
_MIN_GUTTER_WIDTH = 10
_MIN_COLUMN_ROWS = 4
_MIN_COLUMN_WIDTH = 120
_PAGE_NUMBER = re.compile(
    r"[\W第]*\d+[\W頁页]*(?:(?:共|of)?\W*\d+[\W頁页]*)?|Page \d+.{0,8}|.*第\s*\d+\s*[頁页]\W*共.*"
)
_KEY_CELL = re.compile(rf"[(（][1-5][)）]|[(（]?[{patterns.KEY_SYMBOLS}][)）]?")
_BLOCK_START = re.compile(r"[\s\ufffc]*(?:[(（]?[A-HＡ-Ｈ]\s?[.．、)）:：\t]|[①-⑳【])")


@dataclass(slots=True)
class Row:
    content: RichText
    box: Box
    font_size: float
    is_full: bool = False  # It reaches the right edge of its column, so the next row may continue it.
    edge_distance: float = 0.5  # From the top or the bottom of the page, as a fraction of its height.


@dataclass(slots=True)
class QuestionRow:
    """One row of a table of questions, or the part of it that is on one page."""

    rows_by_field: dict[str, list[Row]]
    is_continuation: bool


type PageContent = list[Row | QuestionRow]


class PageArranger:
    """Arranges the pages of one document in order, since a table's column headings apply to later pages."""

    def __init__(self, format_figure: FigureFormatter) -> None:
        self._format_figure = format_figure
        self._column_fields: list[str] = []
        self._column_edges: list[float] = []

    def arrange_page(self, page: Page) -> PageContent:
        """Return the rows of `page` in reading order."""
        content: PageContent = []
        glyphs = sorted(page.glyphs, key=_get_center_y)
        offset, is_first_row = 0, True
        for cells in list_table_rows(page.rules, page.height):
            start, end = (bisect_left(glyphs, y, key=_get_center_y) for y in (cells[0].top, cells[0].bottom))
            if not (cell_glyphs := _divide_into_cells(glyphs[start:end], cells)):
                continue
            edges = [cell.right - cells[0].left for cell in cells]
            texts = list(map(_join_text, cell_glyphs))
            if heading_fields := parse_column_fields(texts):
                self._column_fields, self._column_edges = heading_fields, edges
            if not (fields := self._match_columns(edges, texts)):
                continue
            content += self._arrange_text(glyphs[offset:start], page.height)
            offset = end
            if not heading_fields:
                rows_by_field = dict(
                    zip(fields, map(self._arrange_column, cell_glyphs, cells, strict=True), strict=True)
                )
                has_label = rows_by_field.get("number") or rows_by_field["answer"]
                content.append(QuestionRow(rows_by_field, is_continuation=is_first_row and not has_label))
                is_first_row = False
        return content + self._arrange_text(glyphs[offset:], page.height)

    def _match_columns(self, edges: Sequence[float], texts: Sequence[str]) -> list[str]:
        """Return the field of each cell that ends at `edges`, or an empty list for another table's row."""
        fields = list(self._column_fields)
        heading_edges = list(edges)
        if (
            len(edges) == len(fields) + 1 > 1 and "number" not in fields
        ):  # The stem's heading spans the number.
            del heading_edges[fields.index("stem")]
            fields.insert(fields.index("stem"), "number")
        if len(fields) != len(edges):
            return []
        has_key = _KEY_CELL.fullmatch(texts[fields.index("answer")]) and len(texts[fields.index("stem")]) > 8
        return fields if has_key or dist(heading_edges, self._column_edges) <= _MAX_EDGE_SHIFT else []

    def _arrange_text(self, glyphs: Sequence[Glyph], page_height: float) -> PageContent:
        content: PageContent = []
        for column in _split_columns(glyphs):
            for row in self._arrange_column(column, compute_bounds([glyph.box for glyph in column])):
                row.edge_distance = min(row.box.center_y, page_height - row.box.center_y) / page_height
                content.append(row)
        return content

    def _arrange_column(self, glyphs: Sequence[Glyph], bounds: Box) -> list[Row]:
        rows = [
            _build_row(row_glyphs, self._format_figure)
            for row_glyphs in _merge_offset_rows(_group_rows(glyphs))
        ]
        for row in rows:
            slack = (6 if row.content.text[-8:].isascii() else 2.2) * row.font_size  # English wraps at words.
            row.is_full = row.box.right > bounds.right - slack and bounds.width > _MIN_COLUMN_WIDTH
        return rows


def _divide_into_cells(glyphs: Sequence[Glyph], cells: Sequence[Box]) -> list[list[Glyph]]:
    """Return the glyphs of each of `cells`, or an empty list if there is text beside the table."""
    cell_glyphs: list[list[Glyph]] = [[] for _ in cells]
    inner_edges = [cell.right for cell in cells[:-1]]
    for glyph in glyphs:
        if not cells[0].left - _MAX_CELL_OVERFLOW < glyph.box.center_x < cells[-1].right + _MAX_CELL_OVERFLOW:
            return []
        cell_glyphs[bisect_left(inner_edges, glyph.box.center_x)].append(glyph)
    return cell_glyphs


def _get_center_y(glyph: Glyph) -> float:
    return glyph.box.center_y


def _join_text(glyphs: Sequence[Glyph]) -> str:
    return "".join(glyph.text for row in _group_rows(glyphs) for glyph in row)


def join_rows(pages: Sequence[PageContent]) -> Iterator[DocumentLine]:
    """Yield the lines of the document, without its running headers and page numbers."""
    header_counts = Counter(
        key for rows in pages for key in {_get_header_key(row) for row in rows if isinstance(row, Row)}
    )
    blocks: list[list[Row] | QuestionRow] = [[]]
    for row in (row for rows in pages for row in rows):
        previous = blocks[-1]
        if isinstance(row, Row):
            if _is_header_or_footer(row, header_counts[_get_header_key(row)], len(pages)):
                continue
            if isinstance(previous, list):
                previous.append(row)
            else:
                blocks.append([row])
        elif row.is_continuation and isinstance(previous, QuestionRow):
            for field, rows in row.rows_by_field.items():
                previous.rows_by_field.setdefault(field, []).extend(rows)
        else:
            blocks.append(row)
    for block in blocks:
        if isinstance(block, QuestionRow):
            yield from convert_question_row(
                {field: list(_join_wrapped_rows(rows)) for field, rows in block.rows_by_field.items()}
            )
        else:
            yield from _join_wrapped_rows(block)


def _join_wrapped_rows(rows: Sequence[Row]) -> Iterator[DocumentLine]:
    parts: list[RichText] = []
    previous_row = None
    for row in rows:
        if previous_row and _is_wrapped(previous_row, row):
            is_between_words = re.fullmatch(
                r"[!-,.-~][A-Za-z\d(]", previous_row.content.text[-1] + row.content.text[0]
            )
            parts.append(RichText.from_text(" " if is_between_words else ""))
        elif parts:
            yield DocumentLine(RichText.join(parts))
            parts = []
        parts.append(row.content)
        previous_row = row
    if parts:
        yield DocumentLine(RichText.join(parts))


def _get_header_key(row: Row) -> tuple[str, int]:
    return re.sub(r"[\d\s]+", "", row.content.text) + max(row.content.formats), round(row.box.center_y / 4)


def _is_header_or_footer(row: Row, repetition_count: int, page_count: int) -> bool:
    if row.edge_distance > 2 * _MARGIN_FRACTION:
        return False
    text = row.content.text
    is_in_margin = row.edge_distance <= _MARGIN_FRACTION
    if is_in_margin and _PAGE_NUMBER.fullmatch(text) and not text.rstrip().endswith((".", "、", "．")):
        return True
    is_content = patterns.FIELD_MARKER.match(text) or _BLOCK_START.match(text)
    is_running_text = row.is_full and "\t" not in text and row.box.width > 20 * row.font_size
    is_numbered = (label := parse_number_label(text)) and not label.is_ambiguous
    # A row that resembles the body must be on nearly every page.
    min_count = max(2, page_count / 2) if is_in_margin and not is_running_text else max(4, 0.9 * page_count)
    return repetition_count >= min_count and not (is_content or is_numbered)


def _is_wrapped(row: Row, next_row: Row) -> bool:
    text, next_text = row.content.text, next_row.content.text
    if not row.is_full or "\t" in text[-12:] or not next_text.strip(f"{OBJECT_CHARACTER} \t"):
        return False
    label = parse_number_label(next_text)
    is_sentence_end = text[-1] in "。？?！.)）" or text[-1].isascii()
    if label and (not label.is_ambiguous or is_sentence_end):
        return False
    has_marker = patterns.FIELD_MARKER.match(next_text)
    return not (
        has_marker or _BLOCK_START.match(next_text) or parse_section_heading(next_text) or text[-1] == "。"
    )


def _group_rows(glyphs: Sequence[Glyph]) -> list[list[Glyph]]:
    """Group `glyphs` by line. Superscripts, subscripts and figures join the nearest line of normal text."""
    sizes = [glyph.size for glyph in glyphs if glyph.text]
    font_size = median(sizes) if sizes else 10
    rows: list[list[Glyph]] = []
    others = []
    for glyph in sorted(glyphs, key=lambda glyph: glyph.box.bottom):
        if glyph.size < _MAX_SCRIPT_SCALE * font_size:
            others.append(glyph)
        elif rows and glyph.box.bottom - rows[-1][0].box.bottom < 0.5 * font_size:
            rows[-1].append(glyph)
        else:
            rows.append([glyph])
    centers = [median(glyph.box.center_y for glyph in row) for row in rows]
    for glyph in others:
        index = _find_row(glyph, centers, font_size)
        if index is None:
            center = glyph.box.center_y if glyph.text else glyph.box.bottom - font_size / 2
            index = bisect_left(centers, center)
            rows.insert(index, [])
            centers.insert(index, center)
        rows[index].append(glyph)
    return [sorted(row, key=_get_sort_x) for row in rows]


def _merge_offset_rows(rows: Sequence[list[Glyph]]) -> list[list[Glyph]]:
    """Merge rows that overlap vertically and interleave, as with an equation on another baseline."""
    merged: list[list[Glyph]] = []
    for row in rows:
        if merged and _is_same_line(merged[-1], row):
            merged[-1] = sorted(merged[-1] + row, key=_get_sort_x)
        else:
            merged.append(row)
    return merged


def _is_same_line(upper: Sequence[Glyph], lower: Sequence[Glyph]) -> bool:
    upper, lower = ([glyph for glyph in row if glyph.text] for row in (upper, lower))
    if not (upper and lower):
        return False
    overlap = median(glyph.box.bottom for glyph in upper) - median(glyph.box.top for glyph in lower)
    if overlap < 0.1 * upper[0].size:
        return False
    collision_count = sum(
        any(other.box.left < glyph.box.center_x < other.box.right for other in upper) for glyph in lower
    )
    return 2 * collision_count < min(len(upper), len(lower))


def _get_sort_x(glyph: Glyph) -> float:
    """Return the x that orders `glyph` in its row. The boxes of adjacent characters may overlap."""
    return glyph.box.center_x if glyph.text else glyph.box.left


def _find_row(glyph: Glyph, centers: Sequence[float], font_size: float) -> int | None:
    """Return the index of the row that a small character or an inline figure is part of."""
    box, margin = glyph.box, (0.4 if glyph.is_prose else 0.8) * font_size if glyph.text else 0
    indexes = range(bisect_left(centers, box.top - margin), bisect_left(centers, box.bottom + margin))
    # A figure that floats beside several lines of text gets a row of its own.
    if not glyph.text and len(indexes) > 1 and box.height > 3.5 * font_size:
        return None
    return min(indexes, key=lambda index: abs(centers[index] - box.center_y), default=None)


def _build_row(glyphs: Sequence[Glyph], format_figure: FigureFormatter) -> Row:
    characters = [glyph for glyph in glyphs if glyph.text]
    # An embedded equation may be larger than the words around it, and have another baseline.
    characters = [glyph for glyph in characters if glyph.is_prose] or characters
    font_size = sorted(glyph.size for glyph in characters)[len(characters) * 3 // 4] if characters else 10
    baseline = median(glyph.baseline for glyph in characters if glyph.size >= font_size) if characters else 0
    text: list[str] = []
    formats: list[str] = []
    for previous, glyph in zip([None, *glyphs], glyphs, strict=False):
        if (
            previous
            and previous.text == glyph.text != ""
            and glyph.box.left - previous.box.left < 0.15 * glyph.size
        ):
            continue  # Bold type is simulated by printing a character twice.
        space = _get_space(previous, glyph, font_size) if previous else ""
        tags = glyph.tags if glyph.text else format_figure(glyph)
        if (
            glyph.text
            and glyph.size < _MAX_SCRIPT_SCALE * font_size
            and abs(glyph.baseline - baseline) > 0.1 * font_size
        ):
            tags = f"{tags} {'sup' if glyph.baseline < baseline else 'sub'}".strip()
        text += [space, glyph.text or OBJECT_CHARACTER]
        formats += [""] * len(space) + [tags] * len(text[-1])
    return Row(
        RichText("".join(text), tuple(formats)), compute_bounds([glyph.box for glyph in glyphs]), font_size
    )


def _get_space(previous: Glyph, glyph: Glyph, font_size: float) -> str:
    gap = (glyph.box.left - previous.box.right) / font_size
    has_only_latin = (previous.text + glyph.text).isascii()
    return "\t" if gap > 0.95 else " " if gap > (0.15 if has_only_latin else 0.4) else ""


def _split_columns(glyphs: Sequence[Glyph]) -> Iterator[Sequence[Glyph]]:
    """Yield the columns in reading order. A title that spans them starts a new band of columns."""
    rows = _group_rows(glyphs)
    gutter = _find_gutter(rows)
    if gutter is None:
        yield from [glyphs] if glyphs else []
        return
    left: list[Glyph] = []
    right: list[Glyph] = []
    for row in rows:
        if any(
            glyph.box.left - _MIN_GUTTER_WIDTH / 2 < gutter < glyph.box.right + _MIN_GUTTER_WIDTH / 2
            for glyph in row
        ):
            yield from (*_split_columns(left), *_split_columns(right), row)
            left, right = [], []
        else:
            for glyph in row:
                (left if glyph.box.center_x < gutter else right).append(glyph)
    yield from (*_split_columns(left), *_split_columns(right))


def _find_gutter(rows: Sequence[Sequence[Glyph]]) -> float | None:
    """Return the x of a vertical gap that nearly all rows respect, with running text on its left."""
    if len(rows) < _MIN_COLUMN_ROWS:
        return None
    left, _, right, _ = compute_bounds([glyph.box for row in rows for glyph in (row[0], row[-1])])
    width = int(min(right - left, 5000))
    changes = [0] * (width + 2)  # In the number of rows that have a glyph near each x.
    for row in rows:
        covered_end = 0
        for glyph in row:
            start = max(int(glyph.box.left - left - _MIN_GUTTER_WIDTH / 2), covered_end)
            if start < (end := min(int(glyph.box.right - left + _MIN_GUTTER_WIDTH / 2) + 1, width)):
                changes[start] += 1
                changes[end] -= 1
                covered_end = end
    row_counts = list(accumulate(changes))
    offset = min(
        range(_MIN_COLUMN_WIDTH, width - _MIN_COLUMN_WIDTH), key=row_counts.__getitem__, default=None
    )
    if offset is None or row_counts[offset] > len(rows) / 8:
        return None
    gutter = left + offset
    # Options side by side and tables also leave gaps, but the right side of those starts no question.
    right_texts = ("".join(glyph.text for glyph in row if glyph.box.left > gutter) for row in rows)
    starts = [text for text in right_texts if text]
    has_numbers = any((label := parse_number_label(text)) and not label.is_ambiguous for text in starts)
    is_prose = sum(len(text) > 15 and not _BLOCK_START.match(text) for text in starts) > len(rows) / 3
    marker_fields = {marker.lastgroup for marker in map(patterns.FIELD_MARKER.match, starts) if marker}
    return gutter if has_numbers or is_prose or len(marker_fields) > 1 else None
