"""The four text formats, category paths and wildcard escaping that Moodle XML and GIFT share."""

import re
from collections.abc import Iterable
from dataclasses import replace
from html import escape, unescape
from typing import Literal

from wenda_bank.formats.item_builder import ItemFields
from wenda_bank.formats.lms_export import parse_stem_html
from wenda_bank.formats.parse_context import FileResolver, Location, ParseContext
from wenda_bank.item import WILDCARD, Response
from wenda_bank.markup import Markup, to_plain_text
from wenda_bank.markup.conversion import TEX_FORMULA
from wenda_bank.markup.sanitizer import has_html_tags
from wenda_runtime.i18n import LocalizedText

FEEDBACK_TAGS = {  # The Moodle XML tag for each field of `Item`.
    "explanation": "generalfeedback",
    "feedback_right": "correctfeedback",
    "feedback_partial": "partiallycorrectfeedback",
    "feedback_wrong": "incorrectfeedback",
}

MAX_ID_CHARACTERS = 100  # A longer ID number is a database error, which ends Moodle's import.
UNIT_INPUTS: tuple[Literal["text", "radio", "menu"], ...] = ("text", "radio", "menu")  # By `showunits`.

_CHARACTER_REFERENCE = re.compile(r"&#?\w+;")
_MULTILINGUAL_TEXT = re.compile(r'class="multilang"|\{mlang\s')
_BUILT_IN_CATEGORY = re.compile(
    r"\$\w+\$|top|Default\sfor\s.*|.*的?(預設|默认|缺省)(類別|类别|值)?|預設.*類別"
)
_FORMULA_PLACEHOLDER = "\ue000"


def convert_text(
    text: str, text_format: str, context: ParseContext, location: Location, resolve_file: FileResolver
) -> str:
    """Convert `text` to item text from `text_format`: HTML, Markdown, Moodle auto-format or plain text."""
    if text_format == "html":
        return context.convert_html(text, location, resolve_file)
    if text_format == "markdown":
        return context.convert_html(_render_markdown(text), location, resolve_file)
    if text_format.startswith("moodle") and has_html_tags(text):  # HTML with significant line breaks.
        return context.convert_html(re.sub(r"(?<!>)\n(?!\s*<)", "<br>", text.strip()), location, resolve_file)
    return text.strip()


def convert_stem(
    text: str, text_format: str, context: ParseContext, location: Location, resolve_file: FileResolver
) -> ItemFields:
    """Return the fields in a question's `text`: its stem, and its passage if it was exported with one."""
    fields = parse_stem_html(
        text, lambda part: convert_text(part, text_format, context, location, resolve_file)
    )
    if _MULTILINGUAL_TEXT.search(fields["text"]):
        context.notes.add(location, LocalizedText("lms_file.multilingual_text"))
    return fields


def format_match(match: str, markup: Markup) -> str:
    """Return a choice of a matching question. Moodle strips its tags, and decodes character references."""
    text = _CHARACTER_REFERENCE.sub(lambda reference: escape(reference[0]), to_plain_text(match, markup))
    return re.sub(r"<(?=\S)", "&lt;", text)


def parse_match(text: str) -> str:
    return _CHARACTER_REFERENCE.sub(lambda reference: unescape(reference[0]), text.strip())


def parse_category(path: str) -> list[str]:
    """Return the user-defined names in a path such as `$course$/top/Algebra/Sets`. `//` escapes a slash."""
    names = (name.replace("\0", "/").strip() for name in path.replace("//", "\0").split("/"))
    return [name for name in names if name and not _BUILT_IN_CATEGORY.fullmatch(name)]


def format_category(name: str) -> str:
    """Return the path of the course's top-level category `name`."""
    return "$course$/top/" + " ".join(name.split()).replace("/", "//")


def format_short_answer(response: Response) -> str:
    """Return the answer of `response` in Moodle's syntax, in which an unescaped asterisk matches any text."""
    return "*".join(literal.replace("*", "\\*") for literal in response.split_at_wildcards())


def parse_short_answers(responses: Iterable[Response]) -> list[Response]:
    """Convert answers from Moodle's syntax: one with a wildcard is a pattern, and any other is literal."""
    return [
        replace(response, is_pattern=response.answer != "*")
        if WILDCARD.search(response.answer) or response.answer == "\\*"
        else replace(response, answer=response.answer.replace("\\*", "*"))
        for response in responses
    ]


def _render_markdown(text: str) -> str:
    """Render Markdown with placeholders for the formulas, since it would treat backslashes as escapes."""
    from markdown_it import MarkdownIt

    formulas = iter(TEX_FORMULA.findall(text))
    renderer = MarkdownIt().enable(["table", "strikethrough"])
    html: str = renderer.render(TEX_FORMULA.sub(_FORMULA_PLACEHOLDER, text))
    return re.sub(_FORMULA_PLACEHOLDER, lambda _: escape(next(formulas, ""), quote=False), html)
