"""Parsing of a FAQ page in HTML or Word into an HTML tree."""

from io import BytesIO
from zipfile import ZipFile

from lxml import etree
from lxml.html import HtmlElement, HTMLParser, document_fromstring

from wenda_runtime.errors import InvalidInputError
from wenda_runtime.files import ZIP_SIGNATURE, decode_text, open_archive

MAX_PAGE_BYTES = 32 * 2**20

_WORD_NAMESPACES = {"w": "http://schemas.openxmlformats.org/wordprocessingml/2006/main"}
_HIDDEN_RUNS = "//w:r[w:rPr/*[self::w:vanish or self::w:dstrike][not(@w:val='0' or @w:val='false')]]"


def parse_document(content: bytes, source: str) -> HtmlElement:
    """Return the root element of the HTML or Word file `content`."""
    html = (
        _convert_word(content, source) if content.startswith(ZIP_SIGNATURE) else decode_text(content, source)
    )
    if len(html) > MAX_PAGE_BYTES:
        raise InvalidInputError("runtime.file_too_large", source=source, max_mib=MAX_PAGE_BYTES // 2**20)
    try:
        return document_fromstring(
            html.encode(), HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True)
        )
    except etree.LxmlError as error:
        raise InvalidInputError("faq.file_empty", source=source) from error


def _convert_word(content: bytes, source: str) -> str:
    import mammoth

    with open_archive(content, source) as archive:
        try:
            html: str = mammoth.convert_to_html(
                _strip_hidden_runs(archive), convert_image=mammoth.images.img_element(lambda _: {})
            ).value
        except Exception as error:  # mammoth has no exception type of its own.
            raise InvalidInputError("runtime.file_damaged", source=source, detail=str(error)) from error
    return html


def _strip_hidden_runs(archive: ZipFile) -> BytesIO:
    """Return the XML parts of `archive` without hidden and double-struck text, which mammoth would keep."""
    output = BytesIO()
    with ZipFile(output, "w") as stripped_archive:
        for name in filter(lambda name: name.endswith((".xml", ".rels")), dict.fromkeys(archive.namelist())):
            content = archive.read(name)
            if b"vanish" in content or b"dstrike" in content:
                root = etree.fromstring(content, etree.XMLParser(resolve_entities=False))
                for run in root.xpath(_HIDDEN_RUNS, namespaces=_WORD_NAMESPACES):
                    run.clear()
                content = etree.tostring(root)
            stripped_archive.writestr(name, content)
    return output
