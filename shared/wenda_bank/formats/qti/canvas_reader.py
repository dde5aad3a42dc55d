"""Reads QTI 1.2 in the dialects of Canvas and IMS Common Cartridge."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

from wenda_bank.editions import classify_change
from wenda_bank.formats.item_builder import ItemFields, build_answer_fields, build_item, build_matching_fields
from wenda_bank.formats.lms_export import build_title_fields, format_number, parse_stem_html
from wenda_bank.formats.parse_context import FileResolver, Location, ParseContext
from wenda_bank.formats.qti.choices import build_choice_fields, distribute_credit
from wenda_bank.formats.xml import Element, get_inner_html
from wenda_bank.item import CREDIT_DIGITS, Response
from wenda_bank.markup import to_html
from wenda_bank.question_types import QuestionType
from wenda_runtime.errors import InvalidValueError
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.tabular.numbers import parse_number

ITEM_ID_FIELD = "wenda_item_id"

_QUESTION_TYPES: dict[str, QuestionType] = {
    "multiple_choice": "single",
    "multiple_answers": "multiple",
    "multiple_response": "multiple",
    "true_false": "truefalse",
    "short_answer": "short",
    "fib": "short",
    "numerical": "numeric",
    "matching": "matching",
    "essay": "essay",
}
FEEDBACK_IDS = {
    "explanation": "general_fb",
    "feedback_right": "correct_fb",
    "feedback_wrong": "general_incorrect_fb",
}
_RESPONSE_TAGS = ("response_lid", "response_str", "response_num", "response_xy", "response_grp")


def read_canvas_qti(root: Element, source: str, context: ParseContext, resolve_file: FileResolver) -> None:
    """Add the items below `root`, a `questestinterop` element without namespaces, to `context`."""
    for reference in root.iter("sourcebank_ref"):
        location = LocalizedText("location.line", source=source, line=reference.sourceline)
        context.notes.add(location, LocalizedText("question_file.canvas_bank_reference"))
    for element in root.iter("item"):
        location = LocalizedText("location.line", source=source, line=element.sourceline)
        _CanvasQuestionParser(element, location, context, resolve_file).read_question()


@dataclass
class _CanvasQuestionParser:
    element: Element
    location: Location
    context: ParseContext
    resolve_file: FileResolver

    def read_question(self) -> None:
        metadata = _parse_metadata(self.element)
        type_name = metadata.get("question_type") or metadata.get("cc_profile")
        if not type_name:
            responses = list(self.element.iter(*_RESPONSE_TAGS))
            if len(responses) != 1:
                self.context.skipped.add(
                    self.location,
                    LocalizedText("question_file.several_responses")
                    if responses
                    else LocalizedText("question_file.no_interaction"),
                )
                return
            type_name = self._infer_type_name(responses[0])
        base_name = type_name.removesuffix("_question").removeprefix("cc.").removesuffix(".v0p1")
        if base_name not in _QUESTION_TYPES:
            self.context.skip_unsupported_type(self.location, type_name)
            return
        with self.context.errors.collect_at(self.location):
            fields = self._parse_common_fields(metadata) | self._parse_answers(_QUESTION_TYPES[base_name])
            self._add_unless_duplicate(fields, metadata.get("assessment_question_identifierref", ""))

    def _add_unless_duplicate(self, fields: ItemFields, bank_question_id: str) -> None:
        """Add the first copy only: a course has one in a bank, one in a quiz, and one in its cartridge."""
        items = self.context.items
        new_item = build_item(fields | {"id": "draft"})
        candidate_ids = list(filter(None, (bank_question_id, fields["id"])))
        existing_items = (items[item_id] for item_id in candidate_ids if item_id in items)
        if not any(classify_change(item, new_item) == "details" for item in existing_items):
            unused_id = next((item_id for item_id in candidate_ids if item_id not in items), "")
            self.context.add_question(self.location, fields | {"id": unused_id})

    def _infer_type_name(self, response: Element) -> str:
        if response.find("render_choice") is not None:
            cardinality = response.get("rcardinality", "Single")
            return {"Single": "multiple_choice", "Multiple": "multiple_answers"}.get(cardinality, "ordering")
        if response.find("render_fib") is None:
            return str(response.tag)
        if response.tag == "response_num":
            return "numerical"
        return "short_answer" if any(self._iter_scoring_conditions()) else "essay"

    def _parse_common_fields(self, metadata: dict[str, str]) -> ItemFields:
        presentation = self.element.find("presentation")
        html = "" if presentation is None else "".join(_iter_material(presentation))
        fields = parse_stem_html(html, self._convert_html)
        text = fields["text"]
        if not text and self.element.find(".//response_lid/material") is not None:
            text = self._parse_text(self.element.find(".//response_lid"))
        if not text:
            raise InvalidValueError("question_file.missing_text")
        banks = self.element.iterancestors("objectbank")
        bank_titles = (_parse_metadata(bank).get("bank_title", "") for bank in banks)
        points = metadata.get("points_possible") or metadata.get("cc_weighting") or "0"
        name = self.element.get("title", "")
        return fields | {
            "id": metadata.get(ITEM_ID_FIELD) or self.element.get("ident", ""),
            "text": text,
            "points": parse_number(points, ".") or None,
            "concepts": {title: 1 for title in bank_titles if title not in ("", "Unfiled Questions")},
            **build_title_fields("" if name == "Question" else name, text),
            **{field: self._parse_feedback(feedback_id) for field, feedback_id in FEEDBACK_IDS.items()},
        }

    def _parse_answers(self, question_type: QuestionType) -> ItemFields:
        if question_type == "essay":
            return {"type": "essay"}
        conditions = list(self._iter_scoring_conditions())
        if question_type == "numeric":
            responses = [_parse_numeric_response(comparisons, credit) for comparisons, credit in conditions]
            return build_answer_fields("numeric", responses)
        scored = [(comparison, credit) for comparisons, credit in conditions for comparison in comparisons]
        if question_type == "matching":
            return self._parse_pairs(
                {comparison.get("respident"): comparison.text for comparison, _ in scored}
            )
        scored_values = [((comparison.text or "").strip(), credit) for comparison, credit in scored]
        if question_type == "short":
            return build_answer_fields("short", [Response(value, credit) for value, credit in scored_values])
        options = {
            label.get("ident", ""): self._parse_text(label) for label in self.element.iter("response_label")
        }
        option_credits = dict(scored_values)
        if question_type == "multiple":
            option_credits = distribute_credit(option_credits, options)
        feedback = {option_id: self._parse_feedback(f"{option_id}_fb") for option_id in options}
        return build_choice_fields(question_type, options, option_credits, feedback)

    def _parse_pairs(self, match_ids_by_prompt: dict[str | None, str | None]) -> ItemFields:
        matches = {
            label.get("ident"): self._parse_text(label) for label in self.element.iter("response_label")
        }
        pairs = [
            (self._parse_text(prompt), matches.get(match_ids_by_prompt.get(prompt.get("ident")), ""))
            for prompt in self.element.iter("response_lid")
        ]
        used_ids = match_ids_by_prompt.values()
        distractors = [("", match) for match_id, match in matches.items() if match_id not in used_ids]
        return build_matching_fields(pairs + distractors)

    def _iter_scoring_conditions(self) -> Iterator[tuple[list[Element], float]]:
        """Yield the non-negated comparisons and the credit of each condition that awards points."""
        scored_conditions = [
            (condition, parse_number(assignment.text or "0", "."))
            for condition in self.element.iter("respcondition")
            if (assignment := condition.find("setvar")) is not None and assignment.get("action") != "Subtract"
        ]
        max_score = max((score for _, score in scored_conditions), default=0)
        for condition, score in scored_conditions:
            comparisons = [
                comparison
                for comparison in condition.iter("varequal", "vargte", "vargt", "varlte", "varlt")
                if next(comparison.iterancestors("not"), None) is None
            ]
            if score > 0 and comparisons:
                yield comparisons, round(score / max_score, CREDIT_DIGITS)

    def _parse_feedback(self, feedback_id: str) -> str:
        for feedback in self.element.iter("itemfeedback"):
            if feedback.get("ident") == feedback_id:
                return self._parse_text(feedback)
        return ""

    def _parse_text(self, element: Element | None) -> str:
        if element is None:
            return ""
        return self._convert_html("".join(_iter_material(element)))

    def _convert_html(self, html: str) -> str:
        return self.context.convert_html(html, self.location, self.resolve_file)


def _iter_material(element: Element) -> Iterator[str]:
    """Yield the HTML of the material in `element`, excluding that of nested responses."""
    for child in element:
        if child.tag == "mattext":
            if len(child):
                yield get_inner_html(child)
            else:
                yield to_html(child.text or "", "html" if child.get("texttype") == "text/html" else "plain")
        elif child.tag == "matimage":
            yield f'<img src="{escape(child.get("uri") or "data:," + (child.text or ""))}">'
        elif child.tag not in (*_RESPONSE_TAGS, "render_choice"):
            yield from _iter_material(child)


def _parse_metadata(element: Element) -> dict[str, str]:
    fields = (*element.iterfind("itemmetadata/qtimetadata/*"), *element.iterfind("qtimetadata/*"))
    return {
        field.findtext("fieldlabel", "").strip(): field.findtext("fieldentry", "").strip() for field in fields
    }


def _parse_numeric_response(comparisons: list[Element], credit: float) -> Response:
    """Convert an exact value, a range, or both, to a midpoint and a tolerance."""
    # The operator is `eq`, `gt` or `lt`: strict and non-strict bounds are not distinguished.
    operands = {str(element.tag)[3:5]: parse_number(element.text or "", ".") for element in comparisons}
    lower_bound = operands.get("gt", operands.get("eq"))
    upper_bound = operands.get("lt", operands.get("eq"))
    if lower_bound is None or upper_bound is None:
        raise InvalidValueError("question_file.unbounded_range")
    tolerance = float(f"{abs(upper_bound - lower_bound) / 2:.9g}")
    return Response(format_number((lower_bound + upper_bound) / 2), credit, tolerance=tolerance)
