"""Reads Moodle XML."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from pydantic import TypeAdapter

from wenda_bank.formats.item_builder import (
    ItemFields,
    build_answer_fields,
    build_matching_fields,
    intern_response,
)
from wenda_bank.formats.lms_export import build_title_fields
from wenda_bank.formats.moodle.text_fields import (
    FEEDBACK_TAGS,
    UNIT_INPUTS,
    convert_stem,
    convert_text,
    parse_category,
    parse_match,
    parse_short_answers,
)
from wenda_bank.formats.parse_context import FileResolver, Location, ParseContext, decode_base64
from wenda_bank.formats.xml import Element, get_inner_html, iter_elements
from wenda_bank.item import CREDIT_DIGITS, OPTION_LETTERS, Response, UnitRules
from wenda_bank.markup import Html, to_html
from wenda_bank.question_types import parse_truth_value
from wenda_runtime.errors import InvalidValueError
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.tabular.numbers import parse_number

_UNIT_RULES_ADAPTER = TypeAdapter(UnitRules)


def read_moodle_xml(content: bytes, source: str, context: ParseContext, resolve_file: FileResolver) -> None:
    """Add the questions in the document `content` to `context`."""
    context.expected_count = content.count(b"</question>")
    concepts: list[str] = []
    for element in iter_elements(content, context.get_relative_name(source), "question"):
        location = LocalizedText("location.line", source=source, line=element.sourceline)
        parser = _MoodleQuestionParser(element, location, context, resolve_file)
        type_name = element.get("type", "")
        if type_name == "category":
            concepts = parse_category(parser.get_child_text("category"))
        elif parse_answers := _ANSWER_PARSERS.get(type_name):
            with context.errors.collect_at(location):
                context.add_question(location, parser.parse_common_fields(concepts) | parse_answers(parser))
        else:
            name = parser.get_child_text("name")[:40]
            location = LocalizedText("question_file.named_location", location=location, name=name)
            context.skip_unsupported_type(location, type_name)
        element.clear()


@dataclass
class _MoodleQuestionParser:
    element: Element
    location: Location
    context: ParseContext
    resolve_external_file: FileResolver
    children: dict[object, Element] = field(init=False)  # By tag.

    def __post_init__(self) -> None:
        self.children = {child.tag: child for child in self.element}

    def get_child_text(self, tag: str) -> str:
        return _get_text(self.children.get(tag)).strip()

    def parse_common_fields(self, concepts: list[str]) -> ItemFields:
        """Return the fields that do not depend on the question type."""
        stem = self.children.get("questiontext")
        fields = {} if stem is None else convert_stem(_get_text(stem), *self._get_conversion_arguments(stem))
        text = fields.get("text", "")
        if encoded_image := self.get_child_text("image_base64"):  # Moodle 1.x has one image per question.
            attributes = {"src": self.get_child_text("image")}
            image_tag = self.context.add_image(decode_base64(encoded_image), attributes, self.location)
            text = Html(f"{to_html(text)}<br>{image_tag}")
        if not text:
            raise InvalidValueError("question_file.missing_text")
        if any(map(_get_text, self.element.iterchildren("hint"))):
            self.context.notes.add(self.location, LocalizedText("lms_file.hints_dropped"))
        tags = [_get_text(tag).strip() for tag in self.children.get("tags", ())]
        return fields | {
            "id": self.get_child_text("idnumber"),
            "text": text,
            "points": parse_number(self.get_child_text("defaultgrade") or "0", ".") or None,
            "concepts": dict.fromkeys(filter(None, (*concepts, *tags)), 1),
            **build_title_fields(self.get_child_text("name"), text),
            **{
                field_name: self._parse_text(self.children[tag])
                for field_name, tag in FEEDBACK_TAGS.items()
                if tag in self.children
            },
        }

    def parse_choices(self) -> ItemFields:
        answers = list(self.element.iterchildren("answer"))
        responses = list(map(self._parse_response, answers, OPTION_LETTERS, strict=False))
        is_single = self.get_child_text("single").lower() not in ("false", "0")
        options = list(map(self._parse_text, answers))
        return build_answer_fields("single" if is_single else "multiple", responses, options)

    def parse_true_false(self) -> ItemFields:
        """Identify each answer by its text. Like Moodle, fall back to taking the first answer as true."""
        responses = [
            self._parse_response(answer, parse_truth_value(_get_text(answer).strip()) or default_value)
            for answer, default_value in zip(
                self.element.iterchildren("answer"), ("true", "false"), strict=False
            )
        ]
        responses.sort(key=lambda response: response.answer, reverse=True)
        return build_answer_fields("truefalse", responses)

    def parse_short_answer(self) -> ItemFields:
        fields = build_answer_fields("short", parse_short_answers(self._parse_text_responses()))
        return fields | {"case_sensitive": self.get_child_text("usecase") in ("1", "true")}

    def parse_numerical(self) -> ItemFields:
        fields = build_answer_fields("numeric", self._parse_text_responses())
        return fields | {"units": units} if (units := self._parse_units()) else fields

    def parse_matching(self) -> ItemFields:
        pairs = [
            (self._parse_text(subquestion), parse_match(_get_text(subquestion.find("answer"))))
            for subquestion in self.element.iterchildren("subquestion")
        ]
        return build_matching_fields(pairs)

    def parse_essay(self) -> ItemFields:
        settings = ("attachments", "minwordlimit", "maxwordlimit", "responsetemplate")
        if any(self.get_child_text(tag) not in ("", "0") for tag in settings):
            self.context.notes.add(self.location, LocalizedText("lms_file.essay_settings_dropped"))
        return {"type": "essay", "answer": self._parse_text(self.children.get("graderinfo"))}

    def _parse_units(self) -> UnitRules | None:
        multipliers = tuple(
            (name, parse_number(unit.findtext("multiplier") or "1", "."))
            for unit in self.element.iterfind("units/unit")
            if (name := unit.findtext("unit_name", "").strip())
        )
        if not multipliers:
            return None
        grading_type = self.get_child_text("unitgradingtype")
        penalty = parse_number(self.get_child_text("unitpenalty") or "0.1", ".")
        inputs = {str(index): unit_input for index, unit_input in enumerate(UNIT_INPUTS)}
        return _UNIT_RULES_ADAPTER.validate_python(
            {
                "multipliers": multipliers,
                "penalty": penalty if grading_type in ("1", "2") else 0,
                "penalty_base": "points" if grading_type == "2" else "credit",
                "input": inputs.get(self.get_child_text("showunits"), "text"),
                "precedes_number": self.get_child_text("unitsleft") == "1",
            }
        )

    def _parse_text(self, element: Element | None) -> str:
        text = _get_text(element)
        if element is None or not text:
            return ""
        return convert_text(text, *self._get_conversion_arguments(element))

    def _get_conversion_arguments(self, element: Element) -> tuple[str, ParseContext, Location, FileResolver]:
        return (
            element.get("format", "moodle"),
            self.context,
            self.location,
            partial(self._resolve_file, element),
        )

    def _parse_text_responses(self) -> list[Response]:
        answers = self.element.iterchildren("answer")
        return [self._parse_response(answer, _get_text(answer).strip()) for answer in answers]

    def _parse_response(self, answer: Element, value: str) -> Response:
        feedback, tolerance = "", 0.0
        for child in answer:
            if (tag := child.tag) == "feedback":
                feedback = self._parse_text(child)
            elif tag == "tolerance" and child.text:
                tolerance = abs(parse_number(child.text))
        percentage = answer.get("fraction") or "0"
        try:
            credit = float(percentage) / 100
        except ValueError as error:
            raise InvalidValueError("question_file.invalid_fraction", value=percentage[:40]) from error
        return intern_response(value, round(credit, CREDIT_DIGITS), feedback, tolerance)

    def _resolve_file(self, element: Element, reference: str) -> bytes | None:
        for file in element.iterchildren("file"):
            if reference == f"@@PLUGINFILE@@{file.get('path') or '/'}{file.get('name')}":
                return decode_base64(file.text or "")
        return self.resolve_external_file(reference)


_ANSWER_PARSERS: dict[str, Callable[[_MoodleQuestionParser], ItemFields]] = {
    "multichoice": _MoodleQuestionParser.parse_choices,
    "truefalse": _MoodleQuestionParser.parse_true_false,
    "shortanswer": _MoodleQuestionParser.parse_short_answer,
    "numerical": _MoodleQuestionParser.parse_numerical,
    "matching": _MoodleQuestionParser.parse_matching,
    "match": _MoodleQuestionParser.parse_matching,
    "essay": _MoodleQuestionParser.parse_essay,
}


def _get_text(element: Element | None) -> str:
    """Return the content of the `text` child, or of `element` itself. It may be unescaped HTML."""
    if element is None:
        return ""
    if len(element):
        first_child = element[0]
        element = first_child if first_child.tag == "text" else next(element.iterchildren("text"), element)
    return get_inner_html(element) if len(element) and element.tag == "text" else element.text or ""
