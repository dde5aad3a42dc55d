"""Reads the questions of a text PDF, and refuses a scan."""

import threading
from contextlib import closing

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from wenda_bank.formats.paper.reader import read_paper
from wenda_bank.formats.paper.rich_text import UNKNOWN_CHARACTER, DocumentLine
from wenda_bank.formats.parse_context import ParseContext
from wenda_bank.formats.pdf.geometry import Glyph
from wenda_bank.formats.pdf.layout import PageArranger, PageContent, join_rows
from wenda_bank.formats.pdf.page import extract_page
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.i18n import LocalizedText

MAX_PAGES = 2000
_MAX_UNKNOWN_FRACTION = 0.2
_PIXELS_PER_POINT = 4 / 3
_PDFIUM_LOCK = threading.Lock()  # PDFium is not thread-safe, even for different documents.


def read_pdf_document(content: bytes, context: ParseContext) -> None:
    """Add the questions in the PDF file `content` to `context`."""
    read_paper(extract_lines(content, context), context)


def extract_lines(content: bytes, context: ParseContext) -> list[DocumentLine]:
    """Return the lines of the PDF file `content`, and add its figures to `context`."""
    try:
        with _PDFIUM_LOCK, closing(pdfium.PdfDocument(content)) as document:
            pages = _arrange_pages(document, context)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium_c.FPDF_ERR_PASSWORD, pdfium_c.FPDF_ERR_SECURITY):
            raise InvalidInputError("paper.pdf_encrypted", source=context.source) from error
        raise InvalidInputError("paper.pdf_damaged", source=context.source) from error
    lines = list(join_rows(pages))
    text = "".join(line.text for line in lines)
    if text.count(UNKNOWN_CHARACTER) > _MAX_UNKNOWN_FRACTION * len(text):
        raise InvalidInputError("paper.pdf_unreadable_fonts", source=context.source)
    return lines


def _arrange_pages(document: pdfium.PdfDocument, context: ParseContext) -> list[PageContent]:
    def format_figure(figure: Glyph) -> str:
        lengths = {"width": figure.box.width, "height": figure.box.height}
        attributes = {name: str(round(points * _PIXELS_PER_POINT)) for name, points in lengths.items()}
        return context.add_image(figure.image, attributes | {"src": "figure.png"}, context.source)

    if len(document) > MAX_PAGES:
        raise InvalidInputError("paper.too_many_pages", source=context.source, limit=MAX_PAGES)
    arranger = PageArranger(format_figure)
    pages, scan_count = [], 0
    for number, pdf_page in enumerate(document, 1):
        with closing(pdf_page):
            page = extract_page(pdf_page)
        if page.is_scan:
            scan_count += 1
            context.notes.add(context.source, LocalizedText("paper.scanned_page", number=number))
        pages.append(arranger.arrange_page(page))
    if scan_count > sum(map(bool, pages)):
        raise InvalidInputError("paper.pdf_is_scan", source=context.source)
    return pages
