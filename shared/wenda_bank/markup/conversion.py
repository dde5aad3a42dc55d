"""Converts item text between plain text and HTML."""

import re
from html import escape, unescape
from typing import Literal

Markup = Literal["plain", "html"]  # A plain alias, so that JSON schemas inline its values.

TEX_FORMULA = re.compile(r"\\\((?:(?!\\\().)+?\\\)|\\\[(?:(?!\\\[).)+?\\\]|\$\$.+?\$\$", re.DOTALL)
_WHITESPACE_RUN = re.compile(r"[ \t\r\n]+")
_COLLAPSIBLE_SPACE = re.compile(r"^ | (?= )", re.MULTILINE)
_PARAGRAPH_BREAK = re.compile(r" ?(?:<br> ?)?(?:</?(?:p|div)> ?)+")
_PLAIN_TEXT_SUBSTITUTIONS = [
    (re.compile(pattern, re.DOTALL), replacement)
    for pattern, replacement in (
        (r"<img[^>]*>", "[picture]"),
        (r"<sup>([^<]*)</sup>", r"^\1"),
        (r"<sub>([^<]*)</sub>", r"_\1"),
        (r"<mfrac>\s*(<m[ino]>[^<]*</m[ino]>)", r"\1/"),
        (r"<msqrt>", "√"),
        (r"</t[dh]>", " "),
        (r"</(?:tr|li|pre|h\d|blockquote|caption)>|<table>", "<p>"),
        (r"<(?!/?(?:p|div|br)>)[^>]*>", ""),
    )
]


class Html(str):
    """Sanitized HTML. While a file is parsed, every other string is plain text."""

    __slots__ = ()


def to_html(text: str, markup: Markup = "plain") -> str:
    """Return `text` as HTML for export. Formulas and image references keep their stored form."""
    if markup == "html" or isinstance(text, Html):
        return text
    html = escape(text, quote=False)
    return (_COLLAPSIBLE_SPACE.sub("&nbsp;", html) if " " in html else html).replace("\n", "<br>")


def to_plain_text(text: str, markup: Markup) -> str:
    """Return `text` without tags, for terminal output, question names and search."""
    if markup == "plain":
        return text
    if "<" in text:
        for pattern, replacement in _PLAIN_TEXT_SUBSTITUTIONS:
            text = pattern.sub(replacement, text)
    return convert_paragraphs_to_lines(text)


def convert_paragraphs_to_lines(html: str) -> str:
    """Return the plain text of `html`, which must have no tags other than `p`, `div` and `br`."""
    if "\n" in html or "  " in html or "\t" in html:
        html = _WHITESPACE_RUN.sub(" ", html)
    if "<" in html:
        html = _PARAGRAPH_BREAK.sub("\n", html).replace("<br> ", "\n").replace("<br>", "\n")
    return unescape(html).replace("\xa0", " ").strip()
