"""Writes item text to a Word document, including its images, tables and equations."""

import re
from contextlib import suppress
from itertools import product
from typing import NamedTuple, Protocol

import lxml.html
from docx.exceptions import InvalidSpanError
from docx.image.exceptions import InvalidImageStreamError, UnexpectedEndOfFileError, UnrecognizedImageError
from docx.image.image import Image
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import OxmlElement, parse_xml
from docx.oxml.ns import qn
from docx.oxml.shape import CT_Inline
from docx.shared import Emu, Pt
from docx.styles.style import ParagraphStyle
from docx.table import Table
from docx.text.paragraph import Paragraph
from docx.text.run import Run

from wenda_bank.formats.word.document import EMUS_PER_PIXEL
from wenda_bank.formats.word.numbering import format_list_number
from wenda_bank.formats.word.omml_writer import convert_mathml_to_omml
from wenda_bank.formats.xml import Element, sanitize_xml_text
from wenda_bank.images import Images, format_image_placeholder, get_media_type
from wenda_bank.markup import Markup, to_html
from wenda_bank.markup.mathml import convert_tex_to_mathml
from wenda_bank.markup.sanitizer import BLOCK_TAGS

# The largest image that fits on a page, and the size of one whose format python-docx cannot parse.
_MAX_WIDTH_PIXELS = 560
_MAX_HEIGHT_PIXELS = 700
_DEFAULT_SIZE_PIXELS = (240, 180)

_MAX_CELL_SPAN = 20
_MIN_BREAKABLE_TABLE_ROWS = 20  # A shorter table is kept on one page.
_BLOCK_TAG = re.compile(BLOCK_TAGS)
_FONT_PROPERTIES_BY_TAG = {
    **dict.fromkeys(("b", "strong", "th", "h1", "h2", "h3", "h4", "h5", "h6"), "bold"),
    **dict.fromkeys(("i", "em"), "italic"),
    **dict.fromkeys(("s", "strike", "del"), "strike"),
    "u": "underline",
    "sub": "subscript",
    "sup": "superscript",
}
_NUMBER_FORMATS_BY_LIST_TYPE = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}


class BlockContainer(Protocol):
    """A python-docx document or table cell."""

    def add_paragraph(self, *, style: ParagraphStyle | None) -> Paragraph: ...

    def add_table(self, rows: int, cols: int) -> Table: ...


class _CellRange(NamedTuple):
    """An HTML table cell, and the inclusive range of grid positions that it spans."""

    element: Element
    top: int
    left: int
    bottom: int
    right: int


class WordTextWriter:
    """Appends text to `paragraph`, and adds paragraphs in the same style to `container` as needed."""

    def __init__(self, container: BlockContainer, paragraph: Paragraph, images: Images) -> None:
        self.paragraph = paragraph  # The last paragraph that has been written to.
        self._container = container
        self._first_paragraph = paragraph
        self._images = images
        self._has_content = False
        self._needs_new_paragraph = False

    def write_text(self, text: str, markup: Markup) -> None:
        html = convert_tex_to_mathml(sanitize_xml_text(to_html(text, markup)))
        self._has_content = self._needs_new_paragraph = False
        root = lxml.html.fragment_fromstring(f"<div>{html}</div>", create_parent="div")
        self._write_children(root, frozenset())

    def _write_children(self, element: Element, styles: frozenset[str]) -> None:
        self._write_run(element.text or "", styles)
        for child in element:
            self._write_element(child, styles)
            self._write_run(child.tail or "", styles)

    def _write_element(self, element: Element, styles: frozenset[str]) -> None:
        tag = str(element.tag)
        if tag == "math":
            paragraph_element = self._prepare_paragraph().paragraph_format.element
            _append_xml(paragraph_element, parse_xml(convert_mathml_to_omml(element)))
        elif tag == "img":
            _add_image(self._prepare_paragraph().add_run(), dict(element.items()), self._images)
        elif tag == "br":
            self._prepare_paragraph().add_run().add_break()
        elif tag == "table":
            self._write_table(element)
        else:
            is_block = bool(_BLOCK_TAG.fullmatch(tag))
            self._needs_new_paragraph |= is_block and self._has_content
            if tag == "li":
                self._prepare_paragraph().add_run(_format_list_label(element))
                self._has_content = False
            self._write_children(element, styles | {element.get("class") or tag})
            self._needs_new_paragraph |= is_block and self._has_content

    def _write_run(self, text: str, styles: frozenset[str]) -> None:
        text = text if "pre" in styles else re.sub(r"[ \t\r\n]+", " ", text)
        if text.strip(" ") or (text and self._has_content and not self._needs_new_paragraph):
            _apply_styles(self._prepare_paragraph().add_run(text), styles)

    def _prepare_paragraph(self) -> Paragraph:
        """Return the paragraph for the next content, which is a new one after a block boundary."""
        if self._needs_new_paragraph:
            self.paragraph = self._container.add_paragraph(style=self._first_paragraph.style)
            self.paragraph.paragraph_format.first_line_indent = Pt(0)
        self._has_content = True
        self._needs_new_paragraph = False
        return self.paragraph

    def _write_table(self, element: Element) -> None:
        for caption in element.iterchildren("caption"):
            self._write_element(caption, frozenset())
        rows = [*element.iterfind("tr"), *element.iterfind("*/tr")]
        cell_ranges = _compute_cell_ranges(rows)
        if not cell_ranges:
            return
        table = self._container.add_table(len(rows), max(cell_range.right for cell_range in cell_ranges) + 1)
        table.style = "Table Grid"
        grid = [row.cells for row in table.rows]
        for cell_element, top, left, bottom, right in cell_ranges:
            cell = grid[top][left]
            if (top, left) != (bottom, right):
                with suppress(InvalidSpanError):
                    cell = cell.merge(grid[bottom][right])
            cell.paragraphs[0].paragraph_format.keep_with_next = len(rows) < _MIN_BREAKABLE_TABLE_ROWS
            cell_writer = WordTextWriter(cell, cell.paragraphs[0], self._images)
            cell_writer._write_children(cell_element, frozenset({str(cell_element.tag)}))
        self._needs_new_paragraph = True


def _compute_cell_ranges(rows: list[Element]) -> list[_CellRange]:
    cell_ranges = []
    occupied_positions: set[tuple[int, int]] = set()
    for top, row in enumerate(rows):
        left = 0
        for cell in row:
            while (top, left) in occupied_positions:
                left += 1
            bottom = min(top + _parse_span(cell.get("rowspan", "")), len(rows)) - 1
            right = left + _parse_span(cell.get("colspan", "")) - 1
            occupied_positions.update(product(range(top, bottom + 1), range(left, right + 1)))
            cell_ranges.append(_CellRange(cell, top, left, bottom, right))
    return cell_ranges


def _parse_span(value: str) -> int:
    return max(1, min(int(value), _MAX_CELL_SPAN)) if value.isdecimal() else 1


def _format_list_label(list_item: Element) -> str:
    parent = list_item.getparent()
    if parent is None or parent.tag != "ol":
        return "• "
    number_format = _NUMBER_FORMATS_BY_LIST_TYPE.get(parent.get("type", ""), "")
    return f"({format_list_number(parent.index(list_item) + 1, number_format)}) "


def _apply_styles(run: Run, styles: frozenset[str]) -> None:
    for tag in styles & _FONT_PROPERTIES_BY_TAG.keys():
        setattr(run.font, _FONT_PROPERTIES_BY_TAG[tag], True)
    if styles & {"code", "pre"}:
        run.font.name = "Courier New"
    if "dotted" in styles:
        _append_xml(run.element.get_or_add_rPr(), OxmlElement("w:em", {qn("w:val"): "dot"}))


def _add_image(run: Run, attributes: dict[str, str], images: Images) -> None:
    """Add the image part directly, since `Run.add_picture` rejects SVG, WMF and EMF, which Word displays."""
    name = attributes.get("src", "")
    if name not in images:
        run.add_text(format_image_placeholder(name))
        return
    document_part = run.part
    file_name = name.partition("/")[2]
    part_name = PackURI(f"/word/media/{file_name}")
    existing_ids = (key for key, part in document_part.related_parts.items() if part.partname == part_name)
    relationship_id = next(existing_ids, None) or document_part.relate_to(
        Part(part_name, get_media_type(name), images[name]), RELATIONSHIP_TYPE.IMAGE
    )
    size_pixels = _compute_image_size(images[name], attributes)
    width, height = (Emu(round(length * EMUS_PER_PIXEL)) for length in size_pixels)
    inline = CT_Inline.new_pic_inline(document_part.next_id, relationship_id, file_name, width, height)
    run.element.add_drawing(inline)


def _compute_image_size(content: bytes, attributes: dict[str, str]) -> tuple[float, float]:
    """Return the width and height in pixels, scaled to fit a page. A missing one keeps the aspect ratio."""
    native_width, native_height = _DEFAULT_SIZE_PIXELS
    with suppress(UnrecognizedImageError, InvalidImageStreamError, UnexpectedEndOfFileError):
        image = Image.from_blob(content)
        native_width, native_height = image.px_width or native_width, image.px_height or native_height
    requested_width, requested_height = (
        int(length) if length.isdecimal() else 0
        for length in (attributes.get("width", ""), attributes.get("height", ""))
    )
    width = requested_width or native_width * (requested_height / native_height or 1)
    height = requested_height or native_height * (requested_width / native_width or 1)
    scale = min(1, _MAX_WIDTH_PIXELS / width, _MAX_HEIGHT_PIXELS / height)
    return width * scale, height * scale


def _append_xml(parent: Element, child: Element) -> None:
    """Append an element for which python-docx has no API."""
    parent.append(child)
