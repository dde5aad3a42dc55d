"""Writes the GIFT format. It has no syntax for points and model answers, so they are written as comments."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from wenda_bank.formats.lms_export import (
    build_stem_html,
    embed_images,
    format_number,
    get_question_name,
    list_option_html,
)
from wenda_bank.formats.moodle.credits import round_credits
from wenda_bank.formats.moodle.text_fields import (
    MAX_ID_CHARACTERS,
    format_category,
    format_match,
    format_short_answer,
)
from wenda_bank.formats.xml import sanitize_xml_text
from wenda_bank.images import Images
from wenda_bank.item import Item, Response
from wenda_bank.markup import to_html

_SPECIAL_CHARACTER = re.compile(r"[\\:#={}~]")
_SPECIAL_COMMENT_CHARACTER = re.compile(r"[\]\\]")
_AMBIGUOUS_PREFIX = re.compile(r"^[\[%]")  # It would be parsed as the start of a text format or a weight.


def serialize_gift(items: Sequence[Item], images: Images, category: str = "") -> bytes:
    """Return a GIFT file with `items`, in which `images` are embedded as data URLs."""
    blocks = [f"$CATEGORY: {format_category(category)}"] if category else []
    return "\n\n".join([*blocks, *(_format_question(item, images) for item in items), ""]).encode()


def list_gift_responses(item: Item) -> list[Response]:
    """Return the responses of `item` with the credits that Moodle reads from GIFT.

    The key of a single choice always has full credit, and the catch-all of a numeric question has none.
    """
    responses = round_credits(item)
    if not item.responses:
        return responses
    if item.kind == "single":
        return [
            replace(response, credit=1) if response.answer in item.answer else response
            for response in responses
        ]
    if item.kind == "numeric":
        return [replace(response, credit=0) if response.answer == "*" else response for response in responses]
    return responses


def format_gift_answer(response: Response) -> str:
    """Return a short answer with a wildcard inside each arrow, which would make it a matching question."""
    return format_short_answer(response).replace("->", "-*>")


def _format_question(item: Item, images: Images) -> str:
    name = _escape_text(get_question_name(item))
    stem = _escape_text(embed_images(build_stem_html(item), images))
    opening_brace = "{#" if item.kind == "numeric" else "{"
    lines = [
        f"// {_format_metadata(item, images)}\n::{name}::[html]{stem}{opening_brace}",
        *_format_answers(item, images),
    ]
    if item.explanation:
        lines.append(f"####{_format_text(item.explanation, item, images)}")
    return "\n\t".join(lines) + "\n}"


def _format_metadata(item: Item, images: Images) -> str:
    metadata = [("id", item.id)] if len(item.id) <= MAX_ID_CHARACTERS else []
    metadata += [("tag", concept) for concept in item.concepts]
    if item.points:
        metadata.append(("points", format_number(item.points)))
    if item.kind == "essay" and item.answer:
        metadata.append(("answer", embed_images(to_html(item.answer, item.markup), images)))
    return " ".join(f"[{name}:{_escape_comment(value)}]" for name, value in metadata)


def _format_answers(item: Item, images: Images) -> Iterator[str]:
    question_type, responses = item.kind, list_gift_responses(item)
    if question_type == "truefalse":
        feedback = {
            response.answer == item.answer: _format_text(response.feedback, item, images)
            for response in responses
        }
        parts = [item.answer.upper(), feedback.get(False, ""), feedback.get(True, "")]
        yield " #".join(parts) if any(feedback.values()) else parts[0]
        return
    for prompt, match in item.pairs:
        yield f"={_format_text(prompt, item, images)} -> {_escape_text(format_match(match, item.markup))}"
    # Moodle infers the type from the signs: a choice question has a `~`, and a single-answer one also an `=`.
    key_response = next((response for response in responses if response.answer in item.answer), None)
    options = list_option_html(item)
    for index, response in enumerate(responses):
        if item.options:
            sign = "=" if question_type == "single" and response is key_response else "~"
            content = _format_html(options[index], images)
        elif question_type != "numeric":
            sign, content = "=", _escape_text(format_gift_answer(response))
        elif response.answer == "*":
            sign, content = "~", ""
        else:
            sign, content = "=", f"{_escape_text(response.answer)}:{format_number(response.tolerance)}"
        is_weight_implied = response.credit == (sign == "=") and not content.startswith("%")
        weight = "" if is_weight_implied else f"%{100 * response.credit:.5f}".rstrip("0").rstrip(".") + "%"
        feedback_suffix = f" #{_format_text(response.feedback, item, images)}" if response.feedback else ""
        yield f"{sign}{weight}{content}{feedback_suffix}"


def _format_text(text: str, item: Item, images: Images) -> str:
    """Format one of `item`'s texts for use inside the answer block."""
    return _format_html(to_html(text, item.markup), images)


def _format_html(html: str, images: Images) -> str:
    html = embed_images(html, images)
    html = _AMBIGUOUS_PREFIX.sub(lambda prefix: f"&#{ord(prefix[0])};", html)
    return _escape_text(html.replace("->", "-&gt;"))


def _escape_text(text: str) -> str:
    escaped_text = _SPECIAL_CHARACTER.sub(_prepend_backslash, sanitize_xml_text(text))
    return escaped_text.replace("\r", "").replace("\n", "\\n")


def _escape_comment(value: str) -> str:
    return _SPECIAL_COMMENT_CHARACTER.sub(_prepend_backslash, value.replace("\r", " ").replace("\n", " "))


def _prepend_backslash(character: re.Match[str]) -> str:
    return f"\\{character[0]}"
