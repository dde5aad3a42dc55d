"""Writes Moodle XML."""

import re
from collections.abc import Iterator, Sequence

from wenda_bank.formats.lms_export import (
    build_stem_html,
    encode_base64,
    format_number,
    get_question_name,
    list_option_html,
    rebase_file_urls,
)
from wenda_bank.formats.moodle.credits import round_credits
from wenda_bank.formats.moodle.text_fields import (
    FEEDBACK_TAGS,
    MAX_ID_CHARACTERS,
    UNIT_INPUTS,
    format_category,
    format_match,
    format_short_answer,
)
from wenda_bank.formats.xml import XML_DECLARATION, escape_text, format_tag, sanitize_xml_text
from wenda_bank.images import IMAGE_NAME_PATTERN, Images
from wenda_bank.item import Item, UnitRules
from wenda_bank.markup import to_html
from wenda_bank.question_types import QuestionType

_MARKUP_CHARACTER = re.compile("[<>&]")
_MOODLE_TYPE_NAMES: dict[QuestionType, str] = {
    "single": "multichoice",
    "multiple": "multichoice",
    "truefalse": "truefalse",
    "short": "shortanswer",
    "numeric": "numerical",
    "matching": "matching",
    "essay": "essay",
}


def serialize_moodle_xml(items: Sequence[Item], images: Images, category: str = "") -> bytes:
    """Return a Moodle XML document with `items`, in which `images` are embedded as base64."""
    questions = [
        format_tag("question", *_format_question_elements(item, images), type=_MOODLE_TYPE_NAMES[item.kind])
        for item in items
    ]
    if category:
        category_element = _format_plain_element("category", format_category(category))
        questions.insert(0, format_tag("question", category_element, type="category"))
    return (XML_DECLARATION + format_tag("quiz", "\n".join(["", *questions, ""]))).encode()


def _format_question_elements(item: Item, images: Images) -> Iterator[str]:
    yield _format_plain_element("name", get_question_name(item))
    yield format_tag("questiontext", _format_html_content(build_stem_html(item), images), format="html")
    for field_name, tag in FEEDBACK_TAGS.items():
        if feedback := getattr(item, field_name):
            yield format_tag(tag, _format_html_content(to_html(feedback, item.markup), images), format="html")
    if item.points:
        yield format_tag("defaultgrade", format_number(item.points))
    if len(item.id) <= MAX_ID_CHARACTERS:
        yield format_tag("idnumber", escape_text(item.id))
    yield from _format_answer_elements(item, images)
    if item.units:
        yield from _format_unit_elements(item.units)
    yield format_tag("tags", *(_format_plain_element("tag", concept) for concept in item.concepts))


def _format_answer_elements(item: Item, images: Images) -> Iterator[str]:
    def format_text(text: str) -> str:
        return _format_html_content(to_html(text, item.markup), images)

    question_type = item.kind
    if item.options:
        yield format_tag("single", str(question_type == "single").lower())
        yield format_tag("shuffleanswers", "false")  # Options and explanations may refer to option letters.
        yield format_tag("answernumbering", "ABCD")
    elif question_type == "short":
        yield format_tag("usecase", str(int(item.case_sensitive)))
    elif question_type == "essay":
        yield format_tag("graderinfo", format_text(item.answer), format="html")
    for prompt, match in item.pairs:
        answer = _format_plain_element("answer", format_match(match, item.markup))
        yield format_tag("subquestion", format_text(prompt), answer, format="html")
    options = list_option_html(item)
    for index, response in enumerate(round_credits(item)):
        if item.options:
            content = _format_html_content(options[index], images)
        else:
            content = _format_text_element(format_short_answer(response))
        yield format_tag(
            "answer",
            content,
            format_tag("feedback", format_text(response.feedback), format="html"),
            format_tag("tolerance", format_number(response.tolerance)) if question_type == "numeric" else "",
            fraction=format_number(100 * response.credit),
            format="html" if item.options else "moodle_auto_format",
        )


def _format_unit_elements(units: UnitRules) -> Iterator[str]:
    unit_elements = (
        format_tag(
            "unit",
            format_tag("multiplier", format_number(multiplier)),
            format_tag("unit_name", escape_text(name)),
        )
        for name, multiplier in units.multipliers
    )
    yield format_tag("units", *unit_elements)
    is_graded = units.penalty or units.input != "text"
    yield format_tag("unitgradingtype", "2" if units.penalty_base == "points" else "1" if is_graded else "0")
    yield format_tag("unitpenalty", format_number(units.penalty))
    yield format_tag("showunits", str(UNIT_INPUTS.index(units.input)))
    yield format_tag("unitsleft", str(int(units.precedes_number)))


def _format_text_element(text: str) -> str:
    """Return a `text` element. Moodle's parser would drop a space between two escapes, as in `</b> <i>`."""
    if not _MARKUP_CHARACTER.search(text):
        return f"<text>{sanitize_xml_text(text)}</text>"
    return f"<text><![CDATA[{sanitize_xml_text(text).replace(']]>', ']]]]><![CDATA[>')}]]></text>"


def _format_plain_element(tag: str, text: str) -> str:
    return format_tag(tag, _format_text_element(text))


def _format_html_content(html: str, images: Images) -> str:
    """Return a `text` element with `html`, followed by a `file` element for each image that it references."""
    if "pictures/" not in html:
        return _format_text_element(html)
    names = sorted(name for name in set(IMAGE_NAME_PATTERN.findall(html)) if name in images)
    files = (
        format_tag(
            "file", encode_base64(images[name]), name=name.partition("/")[2], path="/", encoding="base64"
        )
        for name in names
    )
    return _format_text_element(rebase_file_urls(html, "@@PLUGINFILE@@/")) + "".join(files)
