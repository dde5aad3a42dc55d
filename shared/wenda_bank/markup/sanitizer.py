"""Reduces untrusted HTML to the subset that items store."""

import re
from collections.abc import Callable
from html import unescape
from itertools import accumulate

import lxml.html
import nh3

from wenda_bank.images import IMAGE_NAME_PATTERN
from wenda_bank.markup.conversion import Html, convert_paragraphs_to_lines
from wenda_bank.markup.mathml import expand_fenced_elements

type ImageRenderer = Callable[[dict[str, str]], str]  # Returns the HTML for an `img` element's attributes.

BLOCK_TAGS = (
    "p|div|h1|h2|h3|h4|h5|h6|blockquote|pre|hr|ul|ol|li|dl|dt|dd|table|caption|thead|tbody|tfoot|tr|th|td"
)
_INLINE_TAGS = "br|a|b|strong|i|em|u|s|strike|del|sub|sup|code|ruby|rt|rp|img|span"
_MATHML_TAGS = (
    "math|mrow|mi|mn|mo|ms|mtext|mspace|mfrac|msqrt|mroot|mstyle|mpadded|mphantom|menclose|msub|msup|msubsup"
    "|munder|mover|munderover|mmultiscripts|mprescripts|none|mtable|mtr|mtd"
)
_ALLOWED_ATTRIBUTES = {
    "a": {"href"},
    "img": {"src", "alt", "width", "height", "data-equation-content"},
    "ol": {"start", "type"},
    "span": {"lang"},
    "td": {"colspan", "rowspan"},
    "th": {"colspan", "rowspan"},
    "math": {"display"},
    "mi": {"mathvariant"},
    "mo": {"stretchy", "fence", "accent", "form"},
    "mfrac": {"linethickness"},
    "mspace": {"width"},
    "mtd": {"columnalign"},
    "menclose": {"notation"},
}
_LINK_URL = re.compile(rf"https?:|mailto:|{IMAGE_NAME_PATTERN.pattern}\Z")
_SANITIZER = nh3.Cleaner(
    tags=set(f"{BLOCK_TAGS}|{_INLINE_TAGS}|{_MATHML_TAGS}".split("|")),
    clean_content_tags={"script", "style", "annotation", "annotation-xml"},
    attributes={"*": set(), **_ALLOWED_ATTRIBUTES},
    # The Chinese emphasis mark, which questions refer to, and Moodle's text in one of several languages.
    allowed_classes={"em": {"dotted"}, "span": {"multilang"}},
    url_schemes={"http", "https", "mailto", "data"},
    attribute_filter=lambda _, name, value: value if name != "href" or _LINK_URL.match(value) else None,
    link_rel=None,
)
_TAGS_BY_STYLE = {"underline": "u", "line-through": "s", "bold": "b", "italic": "i"}
_STYLE_OR_FENCE = re.compile("underline|line-through|: ?bold|: ?italic|<mfenced|<lang ")
_RICH_TEXT_TAG = re.compile(r"<(?!/?(?:p|div|br)>)")
_EMPTY_PARAGRAPH = re.compile(r"<(p|div)>(?:\s|<br>|&nbsp;)*</\1>")
_WRAPPER_ELEMENT = re.compile(r"<(p|div)>(.*)</\1>", re.DOTALL)
_SPAN_TAG = re.compile(r'<span((?: \w+="[^"]*")*)>|</span>')
_LANGUAGE_ATTRIBUTE = re.compile(r' lang="([A-Za-z]{2,8}(?:[_-][A-Za-z0-9]{1,8})*)"')
_IMAGE_TAG = re.compile(r'<img((?: [\w-]+="[^"]*")*)>')
_CLOSING_OR_VOID_TAG = re.compile(
    rf"</(?:{BLOCK_TAGS}|{_INLINE_TAGS}|math|audio|video|font)>|<(?:br|hr|img\s[^<>]*)\s*/?>", re.IGNORECASE
)


def sanitize_html(html: str) -> str:
    """Remove every tag, attribute and URL scheme that is not on the allowlist."""
    html = _SANITIZER.clean(html)
    return _strip_plain_spans(html) if "<span" in html else html


def has_html_tags(text: str) -> bool:
    """Detect HTML in formats that do not declare it. `a <b and c> d` has no closing tag, so it is text."""
    return "<" in text and _CLOSING_OR_VOID_TAG.search(text) is not None


def to_item_text(html: str, render_image: ImageRenderer) -> str:
    """Convert untrusted `html` to plain text if that is lossless, and to sanitized `Html` otherwise."""
    if _RICH_TEXT_TAG.search(html):
        html = sanitize_html(_normalize_markup(html) if _STYLE_OR_FENCE.search(html) else html)
        html = replace_images(html, render_image)
    if not _RICH_TEXT_TAG.search(html):
        return convert_paragraphs_to_lines(html)
    html = _EMPTY_PARAGRAPH.sub("", html).strip()
    while (wrapper := _WRAPPER_ELEMENT.fullmatch(html)) and _is_balanced(wrapper[2], wrapper[1]):
        html = wrapper[2].strip()
    return Html(html.removesuffix("<br>"))


def replace_images(html: str, render_image: ImageRenderer) -> str:
    """Replace each `img` tag. `html` must be sanitized, so that all attribute values are double-quoted."""

    def replace_tag(tag: re.Match[str]) -> str:
        attributes = re.findall(r'([\w-]+)="([^"]*)"', tag[1])
        return render_image({name: unescape(value) for name, value in attributes})

    return _IMAGE_TAG.sub(replace_tag, html)


def _strip_plain_spans(html: str) -> str:
    """Remove the `span` tags of sanitized `html`, except those that mark a language for Moodle."""
    end_tags: list[str] = []

    def replace_tag(tag: re.Match[str]) -> str:
        if tag[1] is None:
            return end_tags.pop() if end_tags else ""
        language = _LANGUAGE_ATTRIBUTE.search(tag[1]) if ' class="multilang"' in tag[1] else None
        end_tags.append("</span>" if language else "")
        return f'<span lang="{language[1]}" class="multilang">' if language else ""

    return _SPAN_TAG.sub(replace_tag, html)


def _is_balanced(html: str, tag: str) -> bool:
    depths = accumulate(-1 if slash else 1 for slash in re.findall(f"<(/?){tag}>", html))
    return all(depth >= 0 for depth in depths)


def _normalize_markup(html: str) -> str:
    """Convert styled spans and `mfenced` to allowed tags. A question may refer to "the underlined word"."""
    root = lxml.html.fragment_fromstring(html, create_parent="div")
    for legacy_span in root.iter("lang"):  # The syntax of multilingual text before Moodle 1.8.
        legacy_span.tag = "span"
        legacy_span.set("class", "multilang")
    for span in root.iter("span"):
        styles = span.get("style", "") + span.get("class", "")
        span.tag = next((tag for style, tag in _TAGS_BY_STYLE.items() if style in styles), "span")
    expand_fenced_elements(root)
    return lxml.html.tostring(root, encoding="unicode").removeprefix("<div>").removesuffix("</div>")
