"""Text, names and numbers for the LMS formats, shared by their writers and readers."""

import base64
import re
from collections.abc import Callable
from typing import Literal

from wenda_bank.formats.item_builder import ItemFields
from wenda_bank.images import IMAGE_NAME_PATTERN, Images, get_media_type
from wenda_bank.item import OPTION_LETTERS, Item
from wenda_bank.markup import Html, to_html, to_plain_text

type LmsFormat = Literal["moodle", "gift", "canvas", "qti"]

MAX_NAME_CHARACTERS = 60
CANVAS_SUFFIX = ".canvas.zip"

_FORMATS_BY_SUFFIX: dict[str, LmsFormat] = {
    ".xml": "moodle",
    ".gift": "gift",
    ".txt": "gift",
    CANVAS_SUFFIX: "canvas",
    ".zip": "qti",
}
_FILE_DIRECTORY = re.compile(rf'(?<==")(?={IMAGE_NAME_PATTERN.pattern}")pictures/')
_STEM_WITH_PASSAGE = re.compile(
    r'\s*((?:</?\w+>)*)<div class="wenda-passage passage-((?:[0-9a-f]{2})*)">(.*)</div>\s*'
    r'<div class="wenda-stem">(.*)',
    re.DOTALL,
)


def get_lms_format(name: str) -> LmsFormat | None:
    """Return the format that the suffix of the file `name` selects, or `None` if it is not an LMS's."""
    formats = (
        lms_format for suffix, lms_format in _FORMATS_BY_SUFFIX.items() if name.lower().endswith(suffix)
    )
    return next(formats, None)


def build_stem_html(item: Item) -> str:
    """Return the stem, preceded by its passage, because an LMS displays each question separately."""
    stem = to_html(item.text, item.markup) or to_html(item.id)
    if not item.passage_text:
        return stem
    passage = to_html(item.passage_text, item.markup)
    class_names = f"wenda-passage passage-{item.passage.encode().hex()}"
    return f'<div class="{class_names}">{passage}</div><div class="wenda-stem">{stem}</div>'


def parse_stem_html(html: str, convert_html: Callable[[str], str]) -> ItemFields:
    """Return the text of an imported question, and the passage that `build_stem_html` put before it."""
    parts = _STEM_WITH_PASSAGE.fullmatch(html) if "wenda-stem" in html else None
    if not parts:
        return {"text": convert_html(html)}
    wrapper_tags, encoded_passage_id, passage, stem = parts.groups()
    return {
        "passage": bytes.fromhex(encoded_passage_id).decode(errors="replace"),
        "passage_text": convert_html(f"<div>{passage}</div>"),
        "text": convert_html(f"{wrapper_tags}<div>{stem}"),
    }


def list_option_html(item: Item) -> list[str]:
    """Return the options as HTML. A blank one, which an LMS would drop, is replaced with its letter."""
    options = zip(OPTION_LETTERS, item.options, strict=False)
    return [to_html(option, item.markup) if option.strip() else letter for letter, option in options]


def rebase_file_urls(html: str, base_url: str) -> str:
    """Replace the directory in each reference to a stored file with `base_url`."""
    return _FILE_DIRECTORY.sub(base_url, html) if "pictures/" in html else html


def get_question_name(item: Item) -> str:
    """Return the name under which an LMS lists `item`: its title, the start of its stem, or its id."""
    return " ".join(item.title.split()) or _truncate_stem(to_plain_text(item.text, item.markup)) or item.id


def build_title_fields(name: str, stem: str) -> ItemFields:
    """Return an imported question's `name` as its title, unless the name only repeats the start of `stem`."""
    plain_stem = to_plain_text(stem, "html") if isinstance(stem, Html) else stem
    is_title = name and name != plain_stem and name != _truncate_stem(plain_stem)
    return {"attributes": {"title": name}} if is_title else {}


def embed_images(html: str, images: Images) -> str:
    """Replace each reference to one of `images` with a data URL."""

    def build_url(reference: re.Match[str]) -> str:
        name = reference[0]
        return f"data:{get_media_type(name)};base64,{encode_base64(images[name])}" if name in images else name

    return IMAGE_NAME_PATTERN.sub(build_url, html)


def encode_base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def format_number(value: float) -> str:
    """Format `value` with at most 12 significant digits, which hides floating-point rounding errors."""
    return f"{value:.12g}"


def _truncate_stem(stem: str) -> str:
    return " ".join(stem[: 4 * MAX_NAME_CHARACTERS].split())[:MAX_NAME_CHARACTERS].strip()
