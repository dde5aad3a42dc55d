"""Extraction of questions and answers from a FAQ page in HTML or Word.

The page is split into lines, each with a style. The style whose lines most often read as questions marks
the questions. An answer runs to the next question, heading, or the end of the question's container.
A table whose header names questions and answers is returned whole, to be read like a spreadsheet.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import nlargest
from itertools import pairwise, takewhile

from lxml.html import HtmlElement
from lxml.html.defs import font_style_tags, phrase_tags, special_inline_tags

from wenda_mail.faq.page_document import parse_document
from wenda_runtime.errors import InputProblems, InvalidInputError
from wenda_runtime.i18n import LocalizedText

MAX_TABLE_COLUMNS = 100
MAX_TITLE_ROWS = 2  # Above the header of a table.
MAX_QUESTION_CHARACTERS = 200
MAX_QUOTED_CHARACTERS = 40
MIN_QUESTION_FRACTION = 0.4  # Of a style's lines. FAQ titles such as "Refunds" do not read as questions.

_HEADING_TAGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_TITLE_TAGS = frozenset((*_HEADING_TAGS, "summary", "dt"))
_CELL_TAGS = frozenset(("td", "th"))
_INLINE_TAGS = (special_inline_tags | phrase_tags | font_style_tags | {"mark", "time", "wbr", "nobr"}) - {
    "br"
}
_SKIPPED_TAGS = frozenset(
    "head script style noscript template svg select textarea iframe nav del s strike".split()  # noqa: SIM905
)
_PAGE_FOOTER_CLASS = re.compile(r"(^|\s)((site|page|main)[-_]?)?footer(\s|$)", re.IGNORECASE)
_HIDDEN_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_PAGE_BOILERPLATE = re.compile(
    r"©|copyright\W+\d{4}|版[權权]所有|\W*(返?回到?([頁页]首|[頂顶][端部])|back to top)\W*$"
    r"|([這这此以].{0,12})有[幫帮]助[嗎吗]?\W*$|was this .{0,12}helpful",
    re.IGNORECASE,
)
_STATE_CLASS = re.compile(r"active|show|open|collapsed|expanded|current|first|last|odd|even|\d|^(in|on)$")
_QUESTION_MARKER = re.compile(
    r"^\W{0,3}(?:[QＱ]\s*\d[\d.-]*(?!\d)|(?:[QＱ]|Question\s*\d*|[問问][題题]?\s*[\d一二三四五六七八九十]*)"
    r"(?=\s*[:：.．、】\]]|$)|[QＱ](?=\s))[\s:：.．、】\])）]*"
)
_ANSWER_MARKER = re.compile(
    r"^[【\[]?(?:[AＡ]\s*\d*|Ans(?:wer)?\s*\d*|答[案覆复]?|回[答覆复])[ ]*(?:[:：】\]]|\n| \| )"
    r"|^[AＡ]\d+[.．、]\s*"
)
_INLINE_ANSWER_MARKER = re.compile(r"(?<=[?？])\s*(?=[【\[]?(?:[AＡ]\s?\d*|答案?)[:：】\]])")
_NUMBERING = re.compile(
    r"^(?:[(（]?(?:\d+(?:\.\d+)*|[一二三四五六七八九十]+)[.．、)）](?!\d)|[•●■◆▶►+＋])\s*"
)
_TRAILING_ICON = re.compile(r"(?:[\s¶＋−▼▾▲›⌄\ue000-\uf8ff]|(?<![A-Z+])[#+]){1,20}$")
_INTERROGATIVE = re.compile(
    r"[?？]\W*$|[嗎吗呢]\W*$|如何|怎[麼么樣样]|什[麼么]|[為为]何|是否|能否|可否|哪[裡里些個个]|多[久少]"
    r"|^(how|what|when|where|why|which|who)\b",
    re.IGNORECASE,
)
_COLUMN_HEADING = re.compile(r"(常[見见])?[問问][題题]|questions?", re.IGNORECASE)


@dataclass(eq=False)
class _Line:
    block: HtmlElement  # The nearest element that is not inline.
    pieces: list[str] = field(default_factory=list)
    elements: list[HtmlElement] = field(default_factory=list)  # The parent of each visible piece.
    has_image: bool = False
    has_relative_link: bool = False
    text: str = ""  # With the addresses of its links.
    title: str = ""  # Without links, markers and numbering, as a question is stored.
    title_tag: str = ""  # The tag of an enclosing heading, `summary` or `dt`.
    is_bold: bool = False
    is_marked: bool = False  # It starts with Q1, 問： or the like.

    @property
    def style(self) -> tuple[object, ...]:
        if self.title_tag:
            return (self.title_tag,)
        parent = self.block.getparent()
        # Counted from the right, because a category's cell on the left often spans several rows.
        is_cell = self.block.tag in _CELL_TAGS
        column_index = parent.index(self.block) - len(parent) if parent is not None and is_cell else None
        return self.is_bold, column_index, _describe_element(self.block), _describe_element(parent)

    @property
    def is_interrogative(self) -> bool:
        is_short = 0 < len(self.title) <= MAX_QUESTION_CHARACTERS
        return is_short and not self.title.endswith(("。", ".")) and bool(_INTERROGATIVE.search(self.title))


@dataclass
class FaqPage:
    pairs: list[tuple[str, str]]  # Each question with its answer, which may be empty.
    tables: list[list[list[str]]]  # The rows of each table, starting with its header.
    texts: list[str]  # Every line outside the cells of `tables`.


type HeadingMapper = Callable[[Sequence[str]], list[str]]  # Returns the field name for each heading.


def parse_page(content: bytes, source: str, notes: InputProblems, map_headings: HeadingMapper) -> FaqPage:
    """Return the questions and the FAQ tables of the page `content`. Add what is left out to `notes`."""
    document = parse_document(content, source)
    main_elements = document.xpath("//main | //*[@role='main']")
    root = main_elements[0] if len(main_elements) == 1 else document
    tables = [rows for table in list(root.iter("table")) if (rows := _extract_table(table, map_headings))]
    lines = _split_lines(root)
    question_indices = _find_question_indices(lines)
    if tables and len(question_indices) == 1:  # It is a title or an introduction.
        question_indices = []
    if not (question_indices or tables):
        raise InvalidInputError("faq.page_without_questions", source=source)
    question_counts = Counter(
        element
        for index in question_indices
        for element in (lines[index].block, *lines[index].block.iterancestors())
    )
    pairs, unused_lines = [], lines[: min(question_indices, default=None)]
    for start, end in pairwise([*question_indices, len(lines)]):
        question = lines[start]
        answer_lines = _select_answer_lines(
            question, lines[start + 1 : end], question_counts, end < len(lines)
        )
        answer_lines = _strip_hidden_lines(answer_lines)
        answer_line_set = set(answer_lines)
        unused_lines += [line for line in lines[start + 1 : end] if line not in answer_line_set]
        pairs.append((question.title, _join_answer(question, answer_lines)))
        location = LocalizedText(
            "faq.question_location", source=source, question=question.title[:MAX_QUOTED_CHARACTERS]
        )
        if any(line.has_image for line in answer_lines):
            notes.add(location, LocalizedText("faq.image_ignored"))
        if any(line.has_relative_link for line in answer_lines):
            notes.add(location, LocalizedText("faq.relative_link_ignored"))
    used_titles = {"", *(title for title, _ in pairs)}
    if texts := [line.title for line in unused_lines if not line.title_tag and line.title not in used_titles]:
        examples = [text[:MAX_QUOTED_CHARACTERS] for text in nlargest(5, texts, key=len)]
        notes.add(source, LocalizedText("faq.text_ignored", count=len(texts), examples=examples))
    return FaqPage(pairs, tables, [line.title for line in lines])


def _extract_table(table: HtmlElement, map_headings: HeadingMapper) -> list[list[str]]:
    """Remove and return the header and rows of `table`, if it has columns of questions and answers.

    A row of one cell, such as a category's title, stays in the page.
    """
    rows = [(row, row.xpath("td | th")) for row in table.xpath("tr | */tr")]
    header_indices = [
        index
        for index, (_, cells) in enumerate(rows[: MAX_TITLE_ROWS + 2])
        if {"question", "answer"} <= set(map_headings([cell.text_content().strip() for cell in cells]))
    ]
    if len(header_indices) != 1 or header_indices[0] == len(rows) - 1:  # Q and A may be labels in each row.
        return []
    grid: list[list[str]] = []
    fields: list[str] = []
    spans: dict[int, tuple[str, int]] = {}  # By column: a cell's text, and the index of the row below it.
    for row_index, (row, cells) in enumerate(rows[header_indices[0] :]):
        texts = {column: text for column, (text, end_index) in spans.items() if row_index < end_index}
        if len(cells) == 1 and not texts:
            continue
        for cell in cells[:MAX_TABLE_COLUMNS]:
            column = next(index for index in range(len(texts) + 1) if index not in texts)
            text = _format_cell(cell, fields[column] if column < len(fields) else "")
            for index in range(column, min(column + _get_integer(cell, "colspan"), MAX_TABLE_COLUMNS)):
                texts[index] = text if index == column else ""
                spans[index] = texts[index], row_index + _get_integer(cell, "rowspan")
        grid.append([texts.get(index, "") for index in range(max(texts, default=-1) + 1)])
        fields = fields or map_headings(grid[0])
        row.drop_tree()
    return grid


def _format_cell(cell: HtmlElement, field_name: str) -> str:
    lines = _strip_hidden_lines(_split_lines(cell))
    match field_name:
        case "id":  # A page numbers its rows for display, and each table starts again from 1.
            return ""
        case "question":
            return " ".join(line.title for line in lines).strip()
        case "answer":
            return _join_answer(_Line(cell), lines)
    return "\n".join(line.text for line in lines) or cell.text_content().strip()


def _get_integer(element: HtmlElement, attribute: str) -> int:
    """Return the positive integer in `attribute`, or 1."""
    value = element.get(attribute, "").strip()
    return max(1, int(value[:9])) if value.isdecimal() else 1


def _collect_raw_lines(root: HtmlElement) -> list[_Line]:
    """Return the text between each two block boundaries, which is often blank."""
    raw_lines = [_Line(root)]

    def add_text(text: str | None, element: HtmlElement) -> None:
        for index, piece in enumerate(_split_text(text or "", raw_lines[-1].block)):
            if index:
                raw_lines.append(_Line(raw_lines[-1].block))
            raw_lines[-1].pieces.append(piece)
            if piece.strip():
                raw_lines[-1].elements.append(element)

    def visit_element(element: HtmlElement, block: HtmlElement) -> None:
        if _is_skipped(element):
            return
        is_inline = element.tag in _INLINE_TAGS or _is_inside_sentence(element)
        if not is_inline:
            raw_lines.append(_Line(element))
        raw_lines[-1].has_image |= element.tag == "img"
        raw_lines[-1].has_relative_link |= _has_relative_link(element)
        raw_lines[-1].pieces.append("^" if _is_exponent(element) else "")  # Otherwise 10² would be 102.
        starts_line = not raw_lines[-1].elements
        add_text(element.text, element)
        for child in element:
            visit_element(child, block if is_inline else element)
            add_text(child.tail, element)
        raw_lines[-1].pieces.append(f"\0 ({address})\0" if (address := _get_link_address(element)) else "")
        if not is_inline or (
            starts_line and _is_bold_question(element)
        ):  # Its answer may be in the same block.
            raw_lines.append(_Line(block))

    visit_element(root, root)  # libxml2 limits the depth to 256.
    return raw_lines


def _split_text(text: str, block: HtmlElement) -> list[str]:
    """Split `text` at the line breaks of a preformatted `block`, or else before an answer's marker."""
    return text.split("\n") if block.tag == "pre" else _INLINE_ANSWER_MARKER.split(text)


def _is_exponent(element: HtmlElement) -> bool:
    return element.tag == "sup" and element.text_content().strip().lstrip("-−").isdecimal()


def _is_bold_question(element: HtmlElement) -> bool:
    return element.tag in ("b", "strong") and element.text_content().strip().endswith(("?", "？"))


def _split_lines(root: HtmlElement) -> list[_Line]:
    """Return the lines of visible text and images. A line that is only a marker marks the next one."""
    lines: list[_Line] = []
    has_pending_marker = False
    for line in _collect_raw_lines(root):
        segments = "".join(line.pieces).split("\0")  # Link addresses are at the odd indices.
        line.text = " ".join("".join(segments).split())
        plain_text = " ".join("".join(segments[::2]).split())
        unmarked_text = _NUMBERING.sub("", plain_text)
        line.is_marked = has_pending_marker or bool(_QUESTION_MARKER.match(unmarked_text))
        line.title = _TRAILING_ICON.sub("", _NUMBERING.sub("", _QUESTION_MARKER.sub("", unmarked_text)))
        has_pending_marker = line.is_marked and not line.title and not _COLUMN_HEADING.fullmatch(plain_text)
        if line.title or line.has_image:
            ancestors = (line.block, *line.block.iterancestors())
            line.title_tag = next(
                (str(element.tag) for element in ancestors if element.tag in _TITLE_TAGS), ""
            )
            line.is_bold = bool(line.elements) and all(map(_is_bold, line.elements))
            line.is_marked &= bool(line.title)
            lines.append(line)
    return lines


def _is_skipped(element: HtmlElement) -> bool:
    """Return whether `element` is invisible, struck through, or part of the site's navigation or footer."""
    if element.tag in _SKIPPED_TAGS or element.get("role") in ("navigation", "contentinfo"):
        return True
    if "line-through" in element.get("style", "") or (
        _is_hidden(element) and _has_adjacent_text(element) and element.tag in _INLINE_TAGS
    ):
        return True
    if "material-" in element.get("class", "") and element.tag in ("i", "span"):  # An icon font's ligature.
        return True
    names = f"{element.tag!s} {element.get('id', '')} {element.get('class', '')}"
    return bool(_PAGE_FOOTER_CLASS.search(names)) and element.tag not in ("html", "body")


def _is_hidden(element: HtmlElement) -> bool:
    return "hidden" in element.attrib or bool(_HIDDEN_STYLE.search(element.get("style", "")))


def _has_adjacent_text(element: HtmlElement) -> bool:
    previous, parent = element.getprevious(), element.getparent()
    text_before = previous.tail if previous is not None else parent.text if parent is not None else ""
    return bool(f"{text_before or ''}{element.tail or ''}".strip())


def _is_inside_sentence(element: HtmlElement) -> bool:
    """Return whether `element`, which is a label or a custom element, has text next to it."""
    return (element.tag == "label" or "-" in str(element.tag)) and _has_adjacent_text(element)


def _strip_hidden_lines(lines: Sequence[_Line]) -> list[_Line]:
    """Return the `lines` with the fewest hidden ancestors. An accordion hides a whole answer."""
    hidden_counts = [
        sum(map(_is_hidden, (element, *element.iterancestors())))
        for element in (line.elements[0] if line.elements else line.block for line in lines)
    ]
    text_counts = (
        count
        for line, count in zip(lines, hidden_counts, strict=True)
        if _ANSWER_MARKER.sub("", f"{line.text}\n").strip()
    )
    min_count = min(text_counts, default=0)
    return [line for line, count in zip(lines, hidden_counts, strict=True) if count <= min_count]


def _get_link_address(element: HtmlElement) -> str:
    """Return the absolute address of the link `element`, unless its text already shows it."""
    address = element.get("href", "") if element.tag == "a" else ""
    if not address.startswith(("http://", "https://", "mailto:")):
        return ""
    if address.startswith("mailto:"):
        address = address.removeprefix("mailto:").partition("?")[0]
    return "" if element.text_content().strip() in address else address


def _has_relative_link(element: HtmlElement) -> bool:
    address = element.get("href", "") if element.tag == "a" else ""
    return bool(address) and not address.startswith("#") and ":" not in address


def _is_bold(element: HtmlElement) -> bool:
    return any(ancestor.tag in ("b", "strong") for ancestor in (element, *element.iterancestors()))


def _describe_element(element: HtmlElement | None) -> tuple[object, ...]:
    if element is None:
        return ()
    return element.tag, *sorted(
        name for name in element.get("class", "").split() if not _STATE_CLASS.search(name)
    )


def _find_question_indices(lines: Sequence[_Line]) -> list[int]:
    """Return the indices of the lines that are questions, without those of a table of contents."""
    styles = [line.style for line in lines]
    indices_by_style: defaultdict[tuple[object, ...], list[int]] = defaultdict(list)
    for index, line in enumerate(lines):
        if line.title:
            indices_by_style[styles[index]].append(index)

    def score_style(style: tuple[object, ...]) -> int:
        """Count the style's questions that are followed by text in another style, as answers are."""
        indices = indices_by_style[style]
        question_count = sum(
            (lines[index].is_interrogative or lines[index].is_marked)
            and styles[index + 1 : index + 2] != [style]
            for index in indices
        )
        return question_count if question_count >= MIN_QUESTION_FRACTION * len(indices) else 0

    marked_indices = {index for index, line in enumerate(lines) if line.is_marked}
    best_style = max(indices_by_style, key=score_style, default=None)
    if best_style and score_style(best_style) >= max(1, len(marked_indices)):
        # A line of that style that does not read as a question, and has no answer, is a category.
        indices = {
            index
            for index in indices_by_style[best_style]
            if lines[index].is_interrogative
            or (
                styles[index + 1 : index + 2] not in ([best_style], [])
                and not _COLUMN_HEADING.fullmatch(lines[index].title)
            )
        }
    elif marked_indices:
        indices = set()
    else:  # Questions and answers have the same style.
        indices = {
            index for index, line in enumerate(lines) if line.is_interrogative and line.title[-1] in "?？"
        }
    # A title in another style that asks something starts an entry too, unless more questions follow at once.
    indices |= marked_indices
    indices |= {
        index
        for index, line in enumerate(lines[:-1])
        if line.title_tag
        and line.title.endswith(("?", "？"))
        and index + 1 not in indices
        and index > min(indices, default=-1)
    }
    last_indices = {lines[index].title: index for index in sorted(indices)}
    return sorted(
        index
        for index in indices
        if last_indices[lines[index].title] == index or not _is_contents_line(lines, index, indices)
    )


def _is_contents_line(lines: Sequence[_Line], index: int, question_indices: set[int]) -> bool:
    """Return whether a question that occurs again later is only listed here, next to other questions."""
    return index + 1 in question_indices or (
        index - 1 in question_indices and lines[index - 1].style == lines[index].style
    )


def _select_answer_lines(
    question: _Line, lines: Sequence[_Line], question_counts: Counter[HtmlElement], has_next_question: bool
) -> list[_Line]:
    """Return the leading `lines` that answer `question`."""
    ancestors = [question.block, *question.block.iterancestors()]
    # The smallest element around the question and some text after it. A flat page has only shared ones.
    containers = [element for element in ancestors if lines and _is_inside(lines[0], element)]
    private_containers = [element for element in containers if question_counts[element] == 1]
    has_siblings = max(question_counts.values()) > 1
    container = (
        private_containers[-1] if private_containers and has_siblings else next(iter(containers), None)
    )

    def is_answer_line(line: _Line) -> bool:
        is_subheading = question.title_tag in _HEADING_TAGS and line.title_tag > question.title_tag
        ends_answer = line.title_tag in _HEADING_TAGS and not is_subheading and not private_containers
        ends_answer |= line is not lines[0] and bool(_PAGE_BOILERPLATE.match(line.text))
        is_category = line.style == question.style and (question.is_bold or bool(question.title_tag))
        return container is not None and _is_inside(line, container) and not ends_answer and not is_category

    answer_lines = list(takewhile(is_answer_line, lines))
    is_last_line_a_category = (
        has_next_question
        and not private_containers
        and len(answer_lines) == len(lines) > 1
        and _is_category(lines[-1])
    )
    return answer_lines[:-1] if is_last_line_a_category else answer_lines


def _is_category(line: _Line) -> bool:
    """Return whether a line just before a question is the title of a group, such as 二、退費."""
    is_title = line.is_bold or bool(re.match(r"[一二三四五六七八九十壹貳參肆]+、|【.*】$", line.text))
    return is_title and len(line.text) <= 15 and not re.search(r"[。.!！:：\d]", line.title)


def _is_inside(line: _Line, element: HtmlElement) -> bool:
    return line.block is element or element in line.block.iterancestors()


def _join_answer(question: _Line, lines: Sequence[_Line]) -> str:
    """Join `lines` as plain text, with markers for list items and one line for each table row."""
    return _ANSWER_MARKER.sub("", "".join(_iter_answer_pieces(question, lines)).strip()).strip()


def _iter_answer_pieces(question: _Line, lines: Sequence[_Line]) -> Iterator[str]:
    previous_row, previous_item = None, None
    outer_elements = {question.block, *question.block.iterancestors()}
    for line in filter(lambda line: line.text, lines):
        ancestors = [
            element for element in (line.block, *line.block.iterancestors()) if element not in outer_elements
        ]
        row, item = (
            next((element for element in ancestors if element.tag == tag), None) for tag in ("tr", "li")
        )
        yield " | " if row is not None and row is previous_row else "\n"
        if item is not None and item is not previous_item and (parent := item.getparent()) is not None:
            if parent.tag == "ol":
                yield f"{parent.index(item) + _get_integer(parent, 'start')}. "
            elif len(parent) > 1 and parent not in outer_elements:
                yield "- "
        yield line.text
        previous_row, previous_item = row, item
