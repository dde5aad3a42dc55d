"""Converts item HTML to the XHTML subset of QTI 2.1, and back.

An element that QTI lacks, or forbids in its position, becomes a `span` or `div` whose class records what it
was. Text that stands in for lost formatting, such as a list's numbers, is in a `span` of class `generated`.
"""

import re
from string import ascii_lowercase
from urllib.parse import quote

import lxml.html
from lxml import etree

from wenda_bank.formats.xml import Element, sanitize_xml_text
from wenda_bank.markup.sanitizer import BLOCK_TAGS

_XML_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_BLOCK_TAGS = frozenset(BLOCK_TAGS.split("|"))
_CONTAINER_TAGS = frozenset(("div", "li", "dd", "td", "th"))  # They accept text, inline and block elements.
_TABLE_SECTIONS = ("thead", "tfoot", "tbody")  # In the order of QTI's schema.
_REQUIRED_CHILD_TAGS = {
    "ul": {"li"},
    "ol": {"li"},
    "dl": {"dt", "dd"},
    "table": {"caption", *_TABLE_SECTIONS},
    "tr": {"td", "th"},
    "blockquote": _BLOCK_TAGS,
    **{section: {"tr"} for section in _TABLE_SECTIONS},
}
_REQUIRED_PARENT_TAGS = {"li": {"ul", "ol"}, "dt": {"dl"}, "dd": {"dl"}}
_STYLE_CLASSES = {"u": "underline", "s": "line-through", "strike": "line-through", "del": "line-through"}
_NUMERIC_ATTRIBUTES = {
    "width": r"[0-9]+%?",
    "height": r"[0-9]+%?",
    "colspan": r"\d{1,4}",
    "rowspan": r"\d{1,4}",
}
_ROMAN_DIGITS = (("", "m", "mm", "mmm"), *(
    ("", one, one * 2, one * 3, one + five, five, five + one, five + one * 2, five + one * 3, one + ten)
    for one, five, ten in ("cdm", "xlc", "ivx")
))  # fmt: skip
_TAG_CLASS = re.compile(r"html-([a-z0-9]+)(?: start-(-?\d+))?(?: type-(\w))?")


def convert_to_xhtml(html: str) -> str:
    """Return sanitized `html` as XHTML that is valid inside a `div` of QTI 2.1."""
    if "<" not in html and "&" not in html:
        return sanitize_xml_text(html)
    root = lxml.html.fragment_fromstring(f"<div>{sanitize_xml_text(html)}</div>", create_parent="div")
    for child in root:
        _convert_element(child)
    return "".join(etree.tostring(child, encoding="unicode") for child in root)


def restore_html(root: Element) -> None:
    """Undo the replacements of `convert_to_xhtml` in place, below `root`."""
    for element in list(root.iter("span", "div")):
        if element.get("class") == "generated":
            element.clear(keep_tail=True)
        elif element.get("class") == "multilang":
            element.set("lang", element.get(_XML_LANGUAGE, "").replace("-", "_"))
        elif original := _TAG_CLASS.fullmatch(element.get("class", "")):
            element.tag = original[1]
            for name, value in zip(("start", "type"), original.groups()[1:], strict=True):
                if value:
                    element.set(name, value)


def _convert_element(element: Element) -> None:
    tag = str(element.tag)
    if tag == "math":
        element.set("xmlns", "http://www.w3.org/1998/Math/MathML")
        return
    _convert_attributes(element)
    if tag == "ol" and element.attrib:
        _number_list_entries(element)
    elif tag == "ruby" and element.find("rp") is None:
        for annotation in element.iterchildren("rt"):
            _prepend_generated_text(annotation, "(")
            annotation.append(_build_generated_text(")"))
    elif tag == "table":
        _order_table_sections(element)
    for child in element:
        _convert_element(child)
    if tag in _STYLE_CLASSES:
        element.tag = "div" if _has_block_child(element) else "span"
        element.set("class", _STYLE_CLASSES[tag] if element.tag == "span" else f"html-{tag}")
    elif not _is_valid(element):
        _replace_with_generic_element(element)


def _convert_attributes(element: Element) -> None:
    for name in _NUMERIC_ATTRIBUTES.keys() & element.keys():
        if number := re.match(_NUMERIC_ATTRIBUTES[name], element.get(name, "").strip(), re.ASCII):
            element.set(name, number[0])
        else:
            del element.attrib[name]
    for name in {"href", "src"} & set(element.keys()):
        path, separator, fragment = element.get(name, "").partition("#")
        url = separator.join(quote(part, safe="%/:?@!$&'()*+,;=") for part in (path, fragment))
        element.set(name, re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", url))
    if language := element.attrib.pop("lang", ""):
        element.set(_XML_LANGUAGE, language.replace("_", "-"))
    if element.tag == "img":
        for name in ("src", "alt"):
            element.set(name, element.get(name, ""))


def _is_valid(element: Element) -> bool:
    """Return whether QTI allows the tag of `element` with its attributes, its children and its parent."""
    tag, parent = str(element.tag), element.getparent()
    if tag in ("ruby", "rt", "rp") or (tag == "a" and not element.get("href")):
        return False
    if tag == "ol" and element.attrib:
        return False
    if tag in _REQUIRED_PARENT_TAGS and (parent is None or parent.tag not in _REQUIRED_PARENT_TAGS[tag]):
        return False
    if tag not in _REQUIRED_CHILD_TAGS:
        return tag in _CONTAINER_TAGS or not _has_block_child(element)
    child_tags = {child.tag for child in element}
    has_text = any(text and text.strip() for text in (element.text, *(child.tail for child in element)))
    return bool(child_tags) and child_tags <= _REQUIRED_CHILD_TAGS[tag] and not has_text


def _has_block_child(element: Element) -> bool:
    return any(child.tag in _BLOCK_TAGS for child in element)


def _replace_with_generic_element(element: Element) -> None:
    """Turn `element` into a `span` or a `div`, together with the children that require it as their parent."""
    tag = str(element.tag)
    class_names = [f"html-{tag}"]
    class_names += [
        f"{name}-{value}" for name in ("start", "type") if (value := element.get(name, "")).isalnum()
    ]
    element.tag = "div" if tag in _BLOCK_TAGS or _has_block_child(element) else "span"
    element.attrib.clear()
    element.set("class", " ".join(class_names))
    if tag != "blockquote":
        for child in element:
            if child.tag in _REQUIRED_CHILD_TAGS.get(tag, ()):
                _replace_with_generic_element(child)


def _order_table_sections(table: Element) -> None:
    """Give `table` the sections that QTI allows: one optional header and footer, then the bodies."""
    for row in list(table.iterfind("*/tr")):
        if not len(row):  # It can be the second row of cells that span two.
            row.append(lxml.html.Element("td"))
    sections = list(table.iterchildren(*_TABLE_SECTIONS))
    for index, section in enumerate(sections):
        if index or len(sections) == 1 or section.tag == "tfoot":
            section.tag = "tbody"
    captions = table.findall("caption")
    if not sections or len(captions) > 1:
        _replace_with_generic_element(table)
        for child in table:
            _replace_with_generic_element(child)
    elif captions:
        table.insert(0, captions[0])


def _number_list_entries(ordered_list: Element) -> None:
    """Write out the numbers of a list with `start` or `type`, since the question may refer to them."""
    start = ordered_list.get("start", "")
    first_number = int(start) if re.fullmatch(r"-?[0-9]{1,6}", start) else 1
    for number, entry in enumerate(ordered_list.iterchildren("li"), first_number):
        _prepend_generated_text(entry, f"{_format_list_number(number, ordered_list.get('type', '1'))}. ")


def _format_list_number(number: int, list_type: str) -> str:
    if list_type in ("a", "A") and 0 < number <= len(ascii_lowercase):
        label = ascii_lowercase[number - 1]
    elif list_type in ("i", "I") and 0 < number < 4000:
        label = "".join(
            digits[int(digit)] for digits, digit in zip(_ROMAN_DIGITS, f"{number:04}", strict=True)
        )
    else:
        label = str(number)
    return label.upper() if list_type.isupper() else label


def _prepend_generated_text(element: Element, text: str) -> None:
    span = _build_generated_text(text)
    span.tail, element.text = element.text, None
    element.insert(0, span)


def _build_generated_text(text: str) -> Element:
    span = etree.Element("span", {"class": "generated"})
    span.text = text
    return span
