"""Extracts the characters and figures of one PDF page."""

import ctypes
import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from statistics import median
from typing import NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c
from PIL.Image import Image

from wenda_bank.formats.paper.rich_text import (
    HIGHLIGHT_TAG,
    RADICAL_TO_HAN,
    SYMBOL_FONT_TO_UNICODE,
    UNKNOWN_CHARACTER,
    is_colored,
)
from wenda_bank.formats.pdf.figures import MAX_RULE_THICKNESS, find_figures
from wenda_bank.formats.pdf.geometry import DESCENT, Box, Glyph

_RENDER_SCALE = 2.5  # Pixels per point: 180 dpi.
_MAX_RENDER_PIXELS = 4000  # On the longer side.
_MAX_GRAPHICS = 5000  # Per page.
_MIN_BACKGROUND_FRACTION = 0.6  # Of the page's area.
_MAX_SCAN_CHARACTERS = 60  # A scanner may add a caption or a watermark as real text.
_SYMBOL_FONT_OFFSET = 0xF000
_MAX_UNKNOWN_FRACTION = 0.2  # With more, the page's fonts are unreadable and it is not just formulas.
_MATH_FONT = re.compile(rb"Symbol|MT-?Extra|Euclid|Math|CMEX|CMSY|Wingdings", re.IGNORECASE)
# In a mathematical font, any other character may be a font's private code or a piece of a tall bracket.
_RELIABLE_SYMBOL = re.compile(r"[-+=<>,.\d()°±α-ωΑ-Ω←-↓−∞∠∩∪∈≠≤≥√✓✔✗•]")
# Chinese text, English words, option labels and question numbers.
_PROSE = re.compile(
    r"[\u2e80-\ud7ff\ufe30-\uffef①-⑳“”_]+|[A-Za-z][a-z]{3,}"
    r"|\([A-H\s]\)|(?<![A-Za-z])[A-H] ?[.．、]|^ *(?!0\.)\d+[.．、]",
    re.MULTILINE,
)


class _Style(NamedTuple):
    size: float
    tags: str
    has_math_font: bool


@dataclass(slots=True)
class Page:
    height: float
    glyphs: list[Glyph] = field(default_factory=list)
    rules: list[Box] = field(default_factory=list)  # Horizontal and vertical lines.
    is_scan: bool = False


def extract_page(page: pdfium.PdfPage) -> Page:
    """Return the content of `page`. A drawing, an image or a stacked fraction becomes a rendered figure."""
    width, height = page.get_size()
    to_box = _build_transform(page)
    characters = list(_extract_characters(page, to_box))
    rules, shapes, has_background_image = _extract_graphics(page, to_box, width * height)
    if len(characters) <= _MAX_SCAN_CHARACTERS and (has_background_image or (shapes and not characters)):
        return Page(height, is_scan=True)
    font_size = median(character.size for character in characters) if characters else 10
    figures, blanks = find_figures(rules, shapes, characters, font_size)
    if not figures:
        return Page(height, characters + blanks, rules)
    scale = min(_RENDER_SCALE, _MAX_RENDER_PIXELS / max(width, height))
    image = page.render(scale=scale).to_pil()
    glyphs = [
        glyph for glyph in characters + blanks if not any(box.has_center_of(glyph.box) for box in figures)
    ]
    return Page(height, glyphs + [Glyph(box, image=_crop_image(image, box, scale)) for box in figures], rules)


def _build_transform(page: pdfium.PdfPage) -> Callable[[float, float, float, float], Box]:
    """Return a function from PDF bounds (left, bottom, right, top) to a box on the displayed page."""
    page_left, page_bottom, page_right, page_top = page.get_bbox()
    rotation = page.get_rotation()

    def to_box(left: float, bottom: float, right: float, top: float) -> Box:
        if rotation == 90:
            return Box(bottom - page_bottom, left - page_left, top - page_bottom, right - page_left)
        if rotation == 180:
            return Box(page_right - right, bottom - page_bottom, page_right - left, top - page_bottom)
        if rotation == 270:
            return Box(page_top - top, page_right - right, page_top - bottom, page_right - left)
        return Box(left - page_left, page_top - top, right - page_left, page_top - bottom)

    return to_box


def _extract_characters(page: pdfium.PdfPage, to_box: Callable[..., Box]) -> Iterator[Glyph]:
    """Yield the visible, horizontal characters. Watermarks are slanted, and OCR text is invisible."""
    text_page = page.get_textpage()
    handle = text_page.raw
    bounds, origin_x, origin_y = pdfium_c.FS_RECTF(), ctypes.c_double(), ctypes.c_double()
    codes = (pdfium_c.FPDFText_GetUnicode(handle, index) for index in range(text_page.count_chars()))
    text = "".join(_normalize_character(chr(min(code, 0x10FFFF))) for code in codes)
    styles = list(_list_styles(handle, len(text), page.get_rotation()))
    # The font Symbol may report θ as q, which must not make `sinθ` a word.
    masked_text = "".join(
        "+" if style and style.has_math_font else character
        for character, style in zip(text, styles, strict=True)
    )
    prose_indexes = {index for match in _PROSE.finditer(masked_text) for index in range(*match.span())}
    is_readable = text.count(UNKNOWN_CHARACTER) <= _MAX_UNKNOWN_FRACTION * len(text)
    for index, (character, style) in enumerate(zip(text, styles, strict=True)):
        if style and not character.isspace():
            size = style.size
            pdfium_c.FPDFText_GetLooseCharBox(handle, index, bounds)
            pdfium_c.FPDFText_GetCharOrigin(handle, index, origin_x, origin_y)
            left, _, right, _ = to_box(bounds.left, bounds.bottom, bounds.right, bounds.top)
            baseline = to_box(origin_x.value, origin_y.value, origin_x.value, origin_y.value).top
            # Fonts declare very different ascents, so the height comes from the font size.
            box = Box(left, baseline - (1 - DESCENT) * size, right, baseline + DESCENT * size)
            is_symbol = is_readable and (
                character == UNKNOWN_CHARACTER
                or (style.has_math_font and not _RELIABLE_SYMBOL.match(character))
            )
            is_prose = index in prose_indexes and not is_symbol
            yield Glyph(box, character, style.tags, size, is_symbol=is_symbol, is_prose=is_prose)


def _list_styles(text_page: object, character_count: int, rotation: int) -> Iterator[_Style | None]:
    styles_by_address: dict[int, _Style | None] = {0: None}  # The characters of a text object share a style.
    for index in range(character_count):
        text_object = pdfium_c.FPDFText_GetTextObject(text_page, index)
        address = ctypes.addressof(text_object.contents) if text_object else 0
        if address not in styles_by_address:
            styles_by_address[address] = _get_style(text_page, index, text_object, rotation)
        yield styles_by_address[address]


def _get_style(text_page: object, index: int, text_object: object, rotation: int) -> _Style | None:
    """Return the style of a character, or `None` if it is not part of the page's text."""
    matrix = pdfium_c.FS_MATRIX()
    pdfium_c.FPDFText_GetMatrix(text_page, index, matrix)
    along, across, height = (
        (matrix.b, matrix.a, matrix.c) if rotation % 180 else (matrix.a, matrix.b, matrix.d)
    )
    is_invisible = (
        pdfium_c.FPDFTextObj_GetTextRenderMode(text_object) == pdfium_c.FPDF_TEXTRENDERMODE_INVISIBLE
    )
    size = abs(pdfium_c.FPDFText_GetFontSize(text_page, index) * height)
    if is_invisible or abs(across) > 0.1 * abs(along) or size < 2:
        return None
    *color, alpha = (ctypes.c_uint() for _ in range(4))
    pdfium_c.FPDFText_GetFillColor(text_page, index, *color, alpha)
    font_name = ctypes.create_string_buffer(128)
    pdfium_c.FPDFText_GetFontInfo(text_page, index, font_name, len(font_name), None)
    tags = HIGHLIGHT_TAG if is_colored([channel.value for channel in color]) else ""
    return _Style(size, tags, bool(_MATH_FONT.search(font_name.value)))


def _normalize_character(character: str) -> str:
    if character.isspace():
        return character
    if character in RADICAL_TO_HAN:
        return RADICAL_TO_HAN[character]
    if unicodedata.category(character) == "Co":
        return SYMBOL_FONT_TO_UNICODE.get(
            chr(max(ord(character) - _SYMBOL_FONT_OFFSET, 0)), UNKNOWN_CHARACTER
        )
    if character == "\x02":  # PDFium's code for a hyphen at the end of a line.
        return "-"
    return UNKNOWN_CHARACTER if unicodedata.category(character) in ("Cc", "Cs", "Cn") else character


def _extract_graphics(
    page: pdfium.PdfPage, to_box: Callable[..., Box], page_area: float
) -> tuple[list[Box], list[Box], bool]:
    """Return the straight lines, the other graphics, and whether an image fills the page."""
    rules, shapes, has_background_image = [], [], False
    graphics = page.get_objects(filter=(pdfium_c.FPDF_PAGEOBJ_PATH, pdfium_c.FPDF_PAGEOBJ_IMAGE), max_depth=4)
    for graphic in islice(graphics, _MAX_GRAPHICS):
        bounds, container = graphic.get_bounds(), graphic.container
        while container:
            bounds, container = container.get_matrix().on_rect(*bounds), container.container
        box = to_box(*bounds)
        is_image = graphic.type == pdfium_c.FPDF_PAGEOBJ_IMAGE
        if box.width * box.height > _MIN_BACKGROUND_FRACTION * page_area:
            has_background_image |= is_image
        elif min(box.width, box.height) <= MAX_RULE_THICKNESS:
            rules += [] if is_image else [box]
        elif is_image or not _is_rectangle(graphic):  # A rectangle is a table cell, a border or shading.
            shapes.append(box)
    return rules, shapes, has_background_image


def _is_rectangle(path: pdfium.PdfObject) -> bool:
    segment_count = pdfium_c.FPDFPath_CountSegments(path)
    x, y = ctypes.c_float(), ctypes.c_float()
    points = set()
    for index in range(segment_count if 4 <= segment_count <= 6 else 0):
        pdfium_c.FPDFPathSegment_GetPoint(pdfium_c.FPDFPath_GetPathSegment(path, index), x, y)
        points.add((round(x.value), round(y.value)))
    return len(points) == 4 and all(len(set(coordinates)) == 2 for coordinates in zip(*points, strict=True))


def _crop_image(image: Image, box: Box, scale: float) -> bytes:
    left, top, right, bottom = (round(coordinate * scale) for coordinate in box)
    left, top = min(max(left, 0), image.width - 1), min(max(top, 0), image.height - 1)
    buffer = io.BytesIO()
    area = (left, top, min(max(right, left) + 1, image.width), min(max(bottom, top) + 1, image.height))
    image.crop(area).save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()
