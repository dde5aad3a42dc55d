"""Parses untrusted XML safely, and formats well-formed XML.

The parsers resolve no entity and access no network. They reject more than 256 levels of nesting, and text
nodes larger than 10 MB.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import lru_cache
from html import escape
from io import BytesIO
from itertools import starmap

from lxml import etree

from wenda_runtime.errors import InvalidInputError

type Element = etree._Element

XML_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_INVALID_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def iter_elements(content: bytes, source: str, tag: str) -> Iterator[Element]:
    """Parse `content` incrementally, and yield each `tag` element when its end tag has been parsed."""
    stream = BytesIO(_strip_leading_whitespace(content))
    events = etree.iterparse(stream, tag=tag, resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        for index, (_, element) in enumerate(events):
            if index == 0:
                _reject_entities(element, source)
            yield element
    except etree.XMLSyntaxError as error:
        raise InvalidInputError("question_file.invalid_xml", source=source, detail=error.msg) from error


def parse_xml(content: bytes, source: str) -> Element:
    """Return the root element of `content`. `source` names the document in errors."""
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(_strip_leading_whitespace(content), parser)
    except etree.XMLSyntaxError as error:
        raise InvalidInputError("question_file.invalid_xml", source=source, detail=error.msg) from error
    _reject_entities(root, source)
    return root


def strip_namespaces(root: Element) -> Element:
    """Remove the namespace from every tag in place, since versions of a standard differ mainly in that."""
    for element in root.iter(etree.Element):
        element.tag = str(element.tag).rpartition("}")[2]
    etree.cleanup_namespaces(root)
    return root


def get_inner_html(element: Element) -> str:
    children = (etree.tostring(child, encoding="unicode", method="html") for child in element)
    return escape(element.text or "", quote=False) + "".join(children)


def format_tag(name: str, /, *children: str, **attributes: object) -> str:
    """Return the XML of an element. `children` must already be XML: pass text through `escape_text`."""
    attribute_xml = "".join(starmap(_format_attribute, attributes.items())) if attributes else ""
    return f"<{name}{attribute_xml}>{''.join(children)}</{name}>"


def escape_text(text: str) -> str:
    return escape(sanitize_xml_text(text), quote=False)


def sanitize_xml_text(text: str) -> str:
    """Replace each character that XML 1.0 forbids with a space."""
    return _INVALID_CHARACTER.sub(" ", text)


@lru_cache(maxsize=256, typed=True)  # The items of a bank repeat a few attributes.
def _format_attribute(name: str, value: object) -> str:
    escaped_value = escape(sanitize_xml_text(str(value))).replace("\n", "&#10;")
    return f' {name}="{escaped_value}"'


def _strip_leading_whitespace(content: bytes) -> bytes:
    """Remove the blank lines that editors leave before the XML declaration, where they are not allowed."""
    return content.removeprefix(BOM_UTF8).lstrip()


def _reject_entities(element: Element, source: str) -> None:
    dtd = element.getroottree().docinfo.internalDTD
    if dtd is not None and dtd.entities():
        raise InvalidInputError("question_file.xml_entities", source=source)
