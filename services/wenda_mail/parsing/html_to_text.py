"""Converts HTML mail to plain text, and marks the quotations and signatures that mail clients tag."""

import re

from inscriptis import Inscriptis
from inscriptis.css_profiles import CSS_PROFILES
from inscriptis.model.config import ParserConfig
from lxml import html
from lxml.html import HtmlElement

from wenda_mail.parsing.errors import (
    MAX_HTML_ATTRIBUTES,
    MAX_HTML_TAGS,
    TOO_MANY_HTML_ATTRIBUTES,
    TOO_MANY_HTML_TAGS,
    MessageLimitError,
)
from wenda_mail.parsing.quoted_text import QUOTE_PLACEHOLDER

_PARSER = html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
_RENDER_CONFIG = ParserConfig(css=CSS_PROFILES["strict"])
# The ids and classes that mail clients give to quotations and signatures.
_QUOTE_NAMES = {"isreplycontent", "ntes-mailmaster-quote", "yahoo_quoted", "protonmail_quote"}
_SIGNATURE_NAMES = {
    "gmail_signature",
    "moz-signature",
    "signature",
    "ntes-pcmac-signature",
    "ms-outlook-mobile-signature",
}
# Tables and lists are rendered as plain blocks: column layout would pad every line to the widest one.
_TAG_REPLACEMENTS = dict.fromkeys(("table", "tr", "blockquote", "ul", "ol", "li", "dl", "dd"), "div") | {
    "td": "span",
    "th": "span",
}
_ATTRIBUTE_VALUE = r"""=\s*+(?:"[^"]*+"?|'[^']*+'?)?"""
_TAG = re.compile(rf"<[a-zA-Z](?:[^>=]++|{_ATTRIBUTE_VALUE})*+")
_HIDDEN = re.compile(r"display\s*:\s*none", re.IGNORECASE)


def convert_html_to_text(source: str, *, is_reply: bool) -> str:
    """Return the visible text of `source`, with each quotation replaced by `QUOTE_PLACEHOLDER`."""
    _validate_limits(source)
    # The outer tags turn a fragment into a document, and keep text that follows the sender's closing tags.
    document = "<html><body>" + re.sub(r"(?i)</(body|html)>", "", source)
    root = html.document_fromstring(document.encode(), _PARSER)
    for element in list(root.iter()):
        _simplify_element(element, is_reply)
    return "\n".join(line.strip() for line in Inscriptis(root, _RENDER_CONFIG).get_text().split("\n"))


def _validate_limits(source: str) -> None:
    if source.count("<") > MAX_HTML_TAGS:
        raise MessageLimitError(TOO_MANY_HTML_TAGS)
    for tag in _TAG.findall(source):
        if len(tag) > MAX_HTML_ATTRIBUTES and _count_attributes(tag) > MAX_HTML_ATTRIBUTES:
            raise MessageLimitError(TOO_MANY_HTML_ATTRIBUTES)


def _count_attributes(tag: str) -> int:
    return len(re.split(r"[\s/]+", re.sub(_ATTRIBUTE_VALUE, " ", tag)))


def _simplify_element(element: HtmlElement, is_reply: bool) -> None:
    names = {element.get("id", "").lower(), *element.get("class", "").lower().split()}
    if _HIDDEN.search(element.get("style", "")):
        _replace_element(element, "span", "")
    elif names & _QUOTE_NAMES or _is_quotation(element, names, is_reply):
        _replace_element(element, "div", QUOTE_PLACEHOLDER)
    elif names & _SIGNATURE_NAMES:
        _prepend_line(element, "--")
    if element.tag in ("td", "th"):
        element.tail = f" {element.tail or ''}"
    if element.tag in _TAG_REPLACEMENTS:
        element.tag = _TAG_REPLACEMENTS[element.tag]
    element.attrib.clear()


def _is_quotation(element: HtmlElement, names: set[str], is_reply: bool) -> bool:
    if element.tag != "blockquote":
        return False
    if element.get("type") == "cite" or "gmail_quote" in names:
        return True
    # Editors also use a borderless blockquote to indent the author's own text.
    return is_reply and not re.search(r"border\s*:\s*(none|0)", element.get("style", ""))


def _replace_element(element: HtmlElement, tag: str, text: str) -> None:
    element.clear(keep_tail=True)
    element.tag, element.text = tag, text


def _prepend_line(element: HtmlElement, text: str) -> None:
    line = element.makeelement("div")
    line.text, line.tail, element.text = text, element.text, None
    element.insert(0, line)
