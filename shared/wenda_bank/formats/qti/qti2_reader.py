"""Reads a QTI 2.1 or 2.2 item. Scoring comes from its declarations: response processing is not executed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from wenda_bank.formats.item_builder import (
    ANSWER_BLANK,
    ItemFields,
    build_answer_fields,
    build_matching_fields,
)
from wenda_bank.formats.lms_export import build_title_fields, parse_stem_html
from wenda_bank.formats.parse_context import FileResolver, ParseContext
from wenda_bank.formats.qti.choices import build_choice_fields, distribute_credit
from wenda_bank.formats.qti.qti2_writer import format_answer_regex
from wenda_bank.formats.qti.xhtml import restore_html
from wenda_bank.formats.xml import Element, get_inner_html
from wenda_bank.item import CREDIT_DIGITS, Response
from wenda_bank.question_types import QuestionType, is_number
from wenda_runtime.errors import InvalidValueError
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.tabular.numbers import parse_number

_SUPPORTED_INTERACTIONS = ("choice", "inlineChoice", "textEntry", "extendedText", "match")
_FIELDS_BY_FEEDBACK_ID = {
    **dict.fromkeys(("right", "correct", "correct_fb"), "feedback_right"),
    **dict.fromkeys(("wrong", "incorrect", "incorrect_fb"), "feedback_wrong"),
    "partial": "feedback_partial",
}


def read_qti2_item(
    root: Element, source: str, context: ParseContext, resolve_file: FileResolver, keywords: Sequence[str]
) -> None:
    """Add `root`, an `assessmentItem` without namespaces, to `context`, with `keywords` as its concepts."""
    interactions = [element for element in root.iter() if str(element.tag).endswith("Interaction")]
    tags = [str(interaction.tag) for interaction in interactions]
    if root.find("templateProcessing") is not None:
        context.skipped.add(source, LocalizedText("question_file.template_item"))
    elif not interactions:
        context.skipped.add(source, LocalizedText("question_file.no_interaction"))
    elif len(tags) > 1 or tags[0].removesuffix("Interaction") not in _SUPPORTED_INTERACTIONS:
        context.skip_unsupported_type(source, " + ".join(tags[:4]))
    else:
        with context.errors.collect_at(source):
            scoring = _ScoringDeclaration(root, interactions[0])
            parser = _Qti2ItemParser(root, interactions[0], scoring, source, context, resolve_file)
            fields = parser.parse_fields()
            if fields["id"] in context.items:  # An identifier is required to be unique only within its file.
                fields["id"] = ""
            context.add_question(source, fields | {"concepts": dict.fromkeys(keywords, 1)})


class _ScoringDeclaration:
    """The correct response, score mapping and maximum score that an item declares for an interaction."""

    def __init__(self, root: Element, interaction: Element) -> None:
        declarations = {element.get("identifier"): element for element in root.iter("responseDeclaration")}
        response = declarations.get(interaction.get("responseIdentifier"))
        if response is None:
            raise InvalidValueError("question_file.undeclared_response")
        entries = list(response.iter("mapEntry"))
        self._root = root
        self._mapping = response.find("mapping")
        self.correct_values = [
            (value.text or "").strip() for value in response.iterfind("correctResponse/value")
        ]
        self.scores = {entry.get("mapKey", ""): _parse_float(entry.get("mappedValue")) for entry in entries}
        self.is_multiple = response.get("cardinality") == "multiple" and interaction.get("maxChoices") != "1"
        self.is_numeric = response.get("baseType") in ("float", "integer")
        self.is_case_sensitive = any(entry.get("caseSensitive") == "true" for entry in entries)
        positive_scores = [score for score in self.scores.values() if score > 0]
        self._max_score = sum(positive_scores) if self.is_multiple else max(positive_scores, default=0)

    @property
    def points(self) -> float | None:
        outcomes = {element.get("identifier"): element for element in self._root.iter("outcomeDeclaration")}
        maximum = outcomes["MAXSCORE"].findtext("defaultValue/value") if "MAXSCORE" in outcomes else None
        maximum = maximum or (outcomes["SCORE"].get("normalMaximum") if "SCORE" in outcomes else None)
        return _parse_float(maximum) or self._max_score or None

    def compute_credits(self, answers: Iterable[str]) -> dict[str, float]:
        """Return each answer's fraction of the maximum score, or nothing if there is no score mapping."""
        if self._mapping is None or not self._max_score:
            return {}
        default_score = _parse_float(self._mapping.get("defaultValue"))
        return {
            answer: round(max(self.scores.get(answer, default_score) / self._max_score, -1), CREDIT_DIGITS)
            for answer in answers
        }

    def find_tolerance(self, answer: str) -> float:
        """Return the absolute tolerance of the comparison with `answer`, or else of the first comparison."""
        comparisons = self._root.findall(".//equal[@tolerance]")
        if not comparisons:
            return 0
        comparison = next(
            (element for element in comparisons if element.findtext("baseValue") == answer), comparisons[0]
        )
        tolerance = _parse_float(comparison.get("tolerance", "").strip().partition(" ")[0])
        is_percentage = comparison.get("toleranceMode") == "relative"
        return abs(tolerance * float(answer) / 100 if is_percentage else tolerance)


@dataclass
class _Qti2ItemParser:
    """Parses one item, and modifies its element tree while doing so."""

    root: Element
    interaction: Element
    scoring: _ScoringDeclaration
    source: str
    context: ParseContext
    resolve_file: FileResolver

    def parse_fields(self) -> ItemFields:
        restore_html(self.root)
        for image in list(self.root.iter("object")):
            if not image.get("type", "").startswith(("audio/", "video/", "application/")):
                image.tag, image.text = "img", None
                image.set("src", image.get("data", ""))
        feedback = self._extract_hidden_html("feedbackInline", "feedbackBlock", "modalFeedback")
        model_answer = "".join(self._extract_hidden_html("rubricBlock").values())
        fields = self._parse_answers(feedback)
        if fields["type"] == "essay":
            fields["answer"] = self._convert_html(model_answer) or "\n".join(self.scoring.correct_values)
        for identifier in feedback.keys() & _FIELDS_BY_FEEDBACK_ID.keys():
            fields[_FIELDS_BY_FEEDBACK_ID[identifier]] = self._convert_html(feedback.pop(identifier))
        stem = self._parse_stem()
        return (
            fields
            | stem
            | {
                "id": self.root.get("label") or self.root.get("identifier"),
                "explanation": self._convert_html("<br>".join(feedback.values())),
                "points": self.scoring.points,
                **build_title_fields(self.root.get("title", ""), stem["text"]),
            }
        )

    def _parse_answers(self, feedback: dict[str, str]) -> ItemFields:
        tag = self.interaction.tag
        if tag == "matchInteraction":
            return self._parse_pairs()
        if tag == "textEntryInteraction" and (self.scoring.correct_values or self.scoring.scores):
            return self._parse_text_entry()
        if tag in ("textEntryInteraction", "extendedTextInteraction"):
            return {"type": "essay"}
        return self._parse_choices(feedback)

    def _parse_choices(self, feedback: dict[str, str]) -> ItemFields:
        """Return the answer fields of a choice question, and remove its options' entries from `feedback`."""
        options = self._parse_choice_texts(self.interaction, "simpleChoice", "inlineChoice")
        correct_ids = self.scoring.correct_values
        question_type: QuestionType
        if self.scoring.is_multiple:
            question_type, default_credits = "multiple", distribute_credit(correct_ids, options)
        else:
            has_truth_options = [option.lower() for option in options.values()] == ["true", "false"]
            question_type = "truefalse" if has_truth_options and len(correct_ids) == 1 else "single"
            default_credits = dict.fromkeys(correct_ids, 1.0)
        option_feedback = {
            identifier: self._convert_html(feedback.pop(identifier.lower(), "")) for identifier in options
        }
        option_credits = self.scoring.compute_credits(options) or default_credits
        return build_choice_fields(question_type, options, option_credits, option_feedback)

    def _parse_text_entry(self) -> ItemFields:
        scoring = self.scoring
        answer_credits = scoring.compute_credits(scoring.scores) or dict.fromkeys(scoring.correct_values, 1.0)
        is_numeric = scoring.is_numeric and all(map(is_number, answer_credits))
        responses = [
            Response(answer, credit, tolerance=scoring.find_tolerance(answer) if is_numeric else 0)
            for answer, credit in answer_credits.items()
        ]
        regexes = {element.get("pattern") for element in self.root.iter("patternMatch")}
        for index, response in enumerate(responses if regexes else ()):
            if (
                format_answer_regex(pattern := replace(response, is_pattern=True), scoring.is_case_sensitive)
                in regexes
            ):
                responses[index] = pattern
        other_credit = scoring.compute_credits(["*"]).get("*", 0)
        if other_credit and "*" not in answer_credits:
            responses.append(Response("*", other_credit))
        fields = build_answer_fields("numeric" if is_numeric else "short", responses)
        return fields | {"case_sensitive": not is_numeric and scoring.is_case_sensitive}

    def _parse_pairs(self) -> ItemFields:
        match_sets = [
            self._parse_choice_texts(match_set, "simpleAssociableChoice")
            for match_set in self.interaction.iter("simpleMatchSet")
        ]
        id_pairs = [value.split() for value in self.scoring.correct_values or self.scoring.scores]
        if len(match_sets) != 2 or any(
            len(ids) != 2 or ids[0] not in match_sets[0] or ids[1] not in match_sets[1] for ids in id_pairs
        ):
            raise InvalidValueError("question_file.unknown_pairs")
        prompts, matches = match_sets
        pairs = [(prompts[prompt_id], matches[match_id]) for prompt_id, match_id in id_pairs]
        used_ids = {match_id for _, match_id in id_pairs}
        distractors = [("", match) for match_id, match in matches.items() if match_id not in used_ids]
        return build_matching_fields(pairs + distractors)

    def _parse_stem(self) -> ItemFields:
        """Return the item body, with the interaction replaced by its prompt or, if inline, by a blank."""
        is_inline = self.interaction.tag in ("textEntryInteraction", "inlineChoiceInteraction")
        self.interaction[:] = self.interaction.findall("prompt")
        self.interaction.attrib.clear()
        self.interaction.tag, self.interaction.text = ("span", ANSWER_BLANK) if is_inline else ("div", None)
        body = self.root.find("itemBody")
        html = "" if body is None else get_inner_html(body)
        stem = parse_stem_html(html.replace(f"<p><span>{ANSWER_BLANK}</span></p>", ""), self._convert_html)
        if not stem["text"]:
            raise InvalidValueError("question_file.missing_text")
        return stem

    def _extract_hidden_html(self, *tags: str) -> dict[str, str]:
        """Clear the `tags` elements that candidates do not see, and return their HTML by identifier.

        An element inside an option uses the option's identifier.
        """
        html_by_id: dict[str, str] = {}
        for element in list(self.root.iter(*tags)):
            if "candidate" not in element.get("view", ""):
                owner = next(element.iterancestors("simpleChoice"), element)
                identifier = owner.get("identifier", "").lower()
                html_by_id[identifier] = html_by_id.get(identifier, "") + get_inner_html(element)
                element.clear(keep_tail=True)
        return html_by_id

    def _parse_choice_texts(self, parent: Element, *tags: str) -> dict[str, str]:
        return {
            choice.get("identifier", ""): self._convert_html(get_inner_html(choice))
            for choice in parent.iter(*tags)
        }

    def _convert_html(self, html: str) -> str:
        return html and self.context.convert_html(html, self.source, self.resolve_file)


def _parse_float(text: str | None) -> float:
    return parse_number(text or "0", ".")
