"""Reads the GIFT format, following the behavior of Moodle's importer."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from wenda_bank.formats.item_builder import (
    ANSWER_BLANK,
    ItemFields,
    build_answer_fields,
    build_matching_fields,
    intern_response,
)
from wenda_bank.formats.lms_export import build_title_fields, format_number
from wenda_bank.formats.moodle.text_fields import (
    convert_stem,
    convert_text,
    parse_category,
    parse_match,
    parse_short_answers,
)
from wenda_bank.formats.parse_context import FileResolver, Location, ParseContext
from wenda_bank.item import CREDIT_DIGITS, OPTION_LETTERS, Response
from wenda_runtime.errors import InvalidValueError
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.tabular.numbers import parse_number

# During parsing, a control character replaces each escaped special character, so that patterns ignore it.
_PLACEHOLDERS = dict(zip("\\:#={}~", "\x01\x02\x03\x04\x05\x06\x07", strict=True))
_ESCAPE_SUBSTITUTIONS = [
    (f"\\{character}", replacement) for character, replacement in (_PLACEHOLDERS | {"n": "\n"}).items()
]
_ANY_PLACEHOLDER = re.compile("[\x01-\x07]")
_QUESTION = re.compile(r"(?:::([^:]*(?::[^:]+)*?)::)?\s*([^{}]*)(?:\{([^{}]*)\}([^{}]*))?", re.DOTALL)
_FORMAT_PREFIX = re.compile(r"\s*\[(html|moodle|plain|markdown)\]")
_ANSWER = re.compile(r"([=~])\s*(?:%(-?[\d.]+)%)?([^=~#]*)#?([^=~]*)")  # Sign, percentage, text, feedback.
_METADATA = re.compile(r"\[(id|tag|points|answer):([^\]\\]*(?:\\.[^\]\\]*)*)\]")
_UNSUPPORTED_ANSWER_BLOCKS = {
    "ordering": re.compile(r"\s*>\s*\d+[^\n=~]*\n"),
    "cloze": re.compile(r"\d*:[A-Z_]+:"),
}
_TRUTH_VALUES = {"T": "true", "TRUE": "true", "F": "false", "FALSE": "false"}


def read_gift(text: str, context: ParseContext, resolve_file: FileResolver) -> None:
    """Add the questions in `text` to `context`."""
    blocks = list(_split_blocks(text))
    context.expected_count = len(blocks)
    concepts: list[str] = []
    for line_number, comments, body in blocks:
        if body.startswith("$CATEGORY:"):
            category, _, body = body.removeprefix("$CATEGORY:").partition("\n")
            concepts = parse_category(category)
        if body:
            location = LocalizedText("location.line", source=context.source, line=line_number)
            with context.errors.collect_at(location):
                _GiftQuestionParser(context, location, resolve_file).read_question(body, comments, concepts)


def _split_blocks(text: str) -> Iterator[tuple[int, str, str]]:
    """Yield the first line number, the comments and the body of each block between blank lines."""
    comment_lines: list[str] = []
    body_lines: list[str] = []
    first_line_number = 0
    for line_number, line in enumerate([*text.split("\n"), ""], 1):
        if (stripped_line := line.lstrip()).startswith("//"):
            comment_lines.append(line)
        elif stripped_line:
            if not body_lines:
                first_line_number = line_number
            body_lines.append(line)
        else:
            if body_lines:
                yield first_line_number, " ".join(comment_lines), "\n".join(body_lines).strip()
            comment_lines, body_lines = [], []


@dataclass
class _GiftQuestionParser:
    context: ParseContext
    location: Location
    resolve_file: FileResolver
    default_format: str = "moodle"  # The stem's format also applies to the answers and the feedback.

    def read_question(self, body: str, comments: str, concepts: list[str]) -> None:
        masked_body = _mask_escapes(body)
        if type_name := _detect_unsupported_type(masked_body):
            self.context.skip_unsupported_type(self.location, type_name)
            return
        question = _QUESTION.fullmatch(masked_body)
        if not question:
            raise InvalidValueError("question_file.gift_braces")
        title, stem, answer_block, stem_suffix = question.groups()
        if format_prefix := _FORMAT_PREFIX.match(stem):
            self.default_format, stem = format_prefix[1], stem[format_prefix.end() :]
        title = _unmask_escapes(title or "")
        if stem_suffix.strip():
            stem = f"{stem}{ANSWER_BLANK}{stem_suffix}"
        fields = convert_stem(
            _unmask_escapes(stem), self.default_format, self.context, self.location, self.resolve_file
        )
        text = fields["text"] or title
        if not text:
            raise InvalidValueError("question_file.missing_text")
        answer_block, _, explanation = answer_block.partition("####")
        fields |= {
            "text": text,
            "explanation": self._parse_text(explanation),
            "concepts": dict.fromkeys(concepts, 1),
        }
        fields |= build_title_fields(title, text) | self._parse_answer_block(answer_block.strip())
        self._add_metadata(comments, fields)
        self.context.add_question(self.location, fields, source_text=body)

    def _add_metadata(self, comments: str, fields: ItemFields) -> None:
        for name, raw_value in _METADATA.findall(comments):
            value = (re.sub(r"\\([\]\\])", r"\1", raw_value) if "\\" in raw_value else raw_value).strip()
            if name == "tag":
                fields["concepts"][value] = 1
            elif name == "id":
                fields["id"] = value
            elif name == "points":
                fields["points"] = parse_number(value)
            elif fields["type"] == "essay":
                fields["answer"] = self.context.convert_html(value, self.location, self.resolve_file)

    def _parse_text(self, text: str) -> str:
        if not text:
            return ""
        text_format = self.default_format
        if "[" in text and (format_prefix := _FORMAT_PREFIX.match(text)):
            text_format, text = format_prefix[1], text[format_prefix.end() :]
        text = _unmask_escapes(text)
        return text and convert_text(text, text_format, self.context, self.location, self.resolve_file)

    def _parse_answer_block(self, block: str) -> ItemFields:
        if not block:
            return {"type": "essay"}
        if block.startswith("#"):
            responses = self._parse_text_responses(block[1:].strip())
            return build_answer_fields("numeric", list(map(_parse_tolerance, responses)))
        if "~" in block:
            return self._parse_choices(block)
        if block.startswith("=") and all("->" in pair for pair in block.split("=")[1:]):
            pairs = (pair.partition("->") for pair in block.split("=")[1:])
            return build_matching_fields(
                [
                    (self._parse_text(prompt), parse_match(_unmask_escapes(match)))
                    for prompt, _, match in pairs
                ]
            )
        keyword, wrong_feedback, right_feedback = [*block.split("#", 2), "", ""][:3]
        if key := _TRUTH_VALUES.get(keyword.strip().upper()):
            feedback = {True: self._parse_text(right_feedback), False: self._parse_text(wrong_feedback)}
            responses = [
                Response(value, float(value == key), feedback[value == key]) for value in ("true", "false")
            ]
            return build_answer_fields("truefalse", responses)
        return build_answer_fields("short", parse_short_answers(self._parse_text_responses(block)))

    def _parse_choices(self, block: str) -> ItemFields:
        if block[0] not in "=~":
            raise InvalidValueError("question_file.gift_option_prefix")
        answers = _ANSWER.findall(block)
        responses = [
            intern_response(letter, _parse_credit(sign, percentage), feedback and self._parse_text(feedback))
            for letter, (sign, percentage, _, feedback) in zip(OPTION_LETTERS, answers, strict=False)
        ]
        options = [self._parse_text(option) for _, _, option, _ in answers]
        return build_answer_fields("single" if "=" in block else "multiple", responses, options)

    def _parse_text_responses(self, block: str) -> list[Response]:
        answers = _ANSWER.findall(block if block.startswith(("=", "~")) else f"={block}")
        return [
            Response(
                _unmask_escapes(_FORMAT_PREFIX.sub("", answer, count=1)) or "*",
                _parse_credit(sign, percentage),
                self._parse_text(feedback),
            )
            for sign, percentage, answer, feedback in answers
            if answer.strip() or sign == "~"
        ]


def _detect_unsupported_type(masked_body: str) -> str | None:
    _, brace, block = masked_body.partition("{")
    if not brace:
        return None if "}" in masked_body else "description"
    return next((name for name, pattern in _UNSUPPORTED_ANSWER_BLOCKS.items() if pattern.match(block)), None)


def _mask_escapes(text: str) -> str:
    """Replace escape sequences with placeholders. `\\\\` is first, since it escapes no other character."""
    if "\\" in text:
        for sequence, replacement in _ESCAPE_SUBSTITUTIONS:
            text = text.replace(sequence, replacement)
    return text


def _unmask_escapes(text: str) -> str:
    """Replace placeholders with their literal characters, and strip the result."""
    if _ANY_PLACEHOLDER.search(text):
        for character, placeholder in _PLACEHOLDERS.items():
            text = text.replace(placeholder, character)
    return text.strip()


def _parse_credit(sign: str, percentage: str) -> float:
    return round(parse_number(percentage) / 100, CREDIT_DIGITS) if percentage else float(sign == "=")


def _parse_tolerance(response: Response) -> Response:
    """Split an answer such as `3.14:0.01` or `3..4` into a value and a tolerance."""
    if ".." in response.answer:
        lower_bound, upper_bound = map(parse_number, response.answer.split("..", 1))
        return replace(
            response,
            answer=format_number((lower_bound + upper_bound) / 2),
            tolerance=float(format_number(abs(upper_bound - lower_bound) / 2)),
        )
    value, _, tolerance = response.answer.partition(":")
    return replace(response, answer=value.strip(), tolerance=abs(parse_number(tolerance or "0")))
