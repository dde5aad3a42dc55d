"""Converts between one question's running text and its stem, options and key."""

import re
from collections.abc import Sequence
from contextlib import suppress
from html import escape
from itertools import takewhile

from wenda_bank.formats.field_parsers import parse_option_key
from wenda_bank.formats.item_builder import build_item, convert_item_to_html
from wenda_bank.images import format_image_tag
from wenda_bank.item import OPTION_LETTERS, Item
from wenda_bank.markup import to_plain_text
from wenda_bank.question_types import parse_truth_value
from wenda_runtime.text import normalize_width

QUESTION_NUMBER = re.compile(r"\s*(\d{1,5})\s*(?:[.．](?!\d)|[、)）])\s*")
OPTION_LABEL = re.compile(r"(?:(?<![A-Za-z0-9])|(?=[(（]))[(（]?([A-ZＡ-Ｚ])[.．、)）:：]\s*")

_LETTER_KEY = re.compile(r"A?B?C?D?E?F?G?H?")
_KEY_PUNCTUATION = re.compile(r"[\s,;、.|/()]")
_LINE_BREAK_OR_TABLE = re.compile(r"(<table>.*?</table>)|<br>|</?(?:p|div)>", re.DOTALL)
_FIELD_MARKER = re.compile(
    r"(?:[【《〖\[]|(?<!\w))(?:(?P<answer>(?:[參参]考|正[確确])?答案|Answer)|解析|[詳详]解|Explanation)"
    r"(?:[】》〗\]][:：]?|\s*[:：])\s*"
)
_LINE_BREAK_TAG = re.compile(r"^(?:\s|<br>)+|(?:\s|<br>)+$")


def is_letter_key(answer: str) -> bool:
    """Return whether `answer` looks like option letters, such as `B` or `A, C`. `F` alone means false."""
    letters = _KEY_PUNCTUATION.sub("", normalize_width(answer)) if len(answer) < 30 else ""
    return letters not in ("", "F") and _LETTER_KEY.fullmatch(letters) is not None


def split_stem_and_options(text: str) -> tuple[str, list[str]]:
    """Split `text` at the last run of labels A, B and so on. Without one, return it and no options."""
    labels: list[re.Match[str]] = []
    run: list[re.Match[str]] = []
    for label in OPTION_LABEL.finditer(text):
        letter = normalize_width(label[1])
        if letter == "A":
            run = [label]
        elif run and letter == OPTION_LETTERS[len(run) : len(run) + 1]:
            run.append(label)
            labels = run if len(run) >= len(labels) else labels
    ends = [*(label.start() for label in labels), len(text)]
    options = [text[label.end() : end] for label, end in zip(labels, ends[1:], strict=True)]
    return text[: ends[0]].strip(), [option.strip().rstrip("|;；").strip() for option in options]


def split_html_lines(html: str) -> list[str]:
    """Return the non-blank lines of `html`. A table is one line."""
    return [line.strip() for line in _LINE_BREAK_OR_TABLE.split(html) if line and line.strip()]


def split_lines_before(lines: Sequence[str], start_text: str) -> tuple[list[str], list[str]] | None:
    """Split the HTML `lines` before the plain text `start_text`, or return `None` if they do not have it.

    The start of a line takes precedence over its middle. Neither part is empty.
    """
    if not (start_text := start_text.strip()):
        return None
    for index, line in enumerate(lines):
        if index and to_plain_text(line, "html").startswith(start_text):
            return list(lines[:index]), list(lines[index:])
    text_outside_tags = re.compile(rf"(?<!^){re.escape(escape(start_text, quote=False))}(?![^<>]*>)")
    for index, line in enumerate(lines):
        if match := text_outside_tags.search(line):
            before, after = map(_close_open_tags, (line[: match.start()], line[match.start() :]))
            return [*lines[:index], before], [after, *lines[index + 1 :]]
    return None


def join_question_lines(parts: Sequence[Sequence[str]]) -> list[str]:
    """Return the lines of all `parts`, with their keys and explanations after all stems and options."""
    bodies = [list(takewhile(lambda line: not _FIELD_MARKER.match(line), lines)) for lines in parts]
    tails = [lines[len(body) :] for lines, body in zip(parts, bodies, strict=True)]
    return [line for lines in (*bodies, *tails) for line in lines]


def format_question_lines(item: Item) -> list[str]:
    """Return the stem, options, key and explanation of `item` as lines of HTML."""
    item = convert_item_to_html(item)
    lines = [
        item.text,
        *(f"{letter}. {option}" for letter, option in zip(OPTION_LETTERS, item.options, strict=False)),
        item.answer and f"【答案】{item.answer}",
        item.explanation and f"【解析】{item.explanation}",
    ]
    return split_html_lines("<br>".join(lines))


def parse_question_lines(lines: Sequence[str], template: Item) -> Item:
    """Return `template` with the stem and options in the HTML `lines`, and any key or explanation there."""
    from wenda_bank.markup.sanitizer import to_item_text

    def convert_html(html: str) -> str:
        return to_item_text(_LINE_BREAK_TAG.sub("", html), format_image_tag)

    html = "<br>".join(lines)
    markers = list(_FIELD_MARKER.finditer(html))
    ends = [*(marker.start() for marker in markers), len(html)]
    marked_texts: dict[str, list[str]] = {"answer": [], "explanation": []}
    for marker, end in zip(markers, ends[1:], strict=True):
        marked_text = _LINE_BREAK_TAG.sub("", html[marker.end() : end])
        marked_texts["answer" if marker["answer"] else "explanation"].append(marked_text)
    number = QUESTION_NUMBER.match(html, 0, ends[0])
    stem, options = split_stem_and_options(html[number.end() if number else 0 : ends[0]])
    html_template = convert_item_to_html(template)
    fields = {
        name: convert_html("<br>".join(dict.fromkeys(texts)) or getattr(html_template, name))
        for name, texts in marked_texts.items()
    }
    options = list(map(convert_html, options))
    if options:
        with suppress(ValueError):  # The teacher corrects a key that names no option.
            fields["answer"] = parse_option_key(fields["answer"], options)
    elif len(fields["answer"]) == 1 and not fields["answer"].isascii():
        fields["answer"] = parse_truth_value(fields["answer"]) or fields["answer"]
    metadata = template.model_dump(include={"id", "edition", "type", "points", "level", "concepts"})
    return build_item(
        metadata
        | fields
        | {"text": convert_html(stem), "options": options, "attributes": template.attributes}
        | {"passage": template.passage, "passage_text": convert_html(html_template.passage_text)}
    )


def _close_open_tags(html: str) -> str:
    from wenda_bank.markup.sanitizer import sanitize_html

    return sanitize_html(html).strip()
