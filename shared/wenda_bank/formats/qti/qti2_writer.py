"""Writes a QTI 2.1 package: a document for each item, an optional test that orders them, and a manifest."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wenda_bank.formats.archives import build_zip
from wenda_bank.formats.lms_export import build_stem_html, format_number, get_question_name, list_option_html
from wenda_bank.formats.qti.xhtml import convert_to_xhtml
from wenda_bank.formats.xml import XML_DECLARATION, escape_text, format_tag
from wenda_bank.images import Images, find_image_names
from wenda_bank.item import Item, Response
from wenda_bank.markup import to_html
from wenda_bank.scoring import list_responses_by_precedence

_QTI_NAMESPACE = "http://www.imsglobal.org/xsd/imsqti_v2p1"
_IDENTIFIER = re.compile(r"(?!(?:manifest|test|part|section|SCORE|item-\d+)\Z)[A-Za-z_][\w-]*", re.ASCII)
_RESPONSE_VARIABLE = format_tag("variable", identifier="RESPONSE")
_SCORE_VARIABLE = format_tag("variable", identifier="SCORE")


class _PackageEntry(NamedTuple):
    item: Item
    identifier: str
    file_name: str


def serialize_qti_package(items: Sequence[Item], images: Images, title: str = "") -> bytes:
    """Return a zip archive with `items` and their images. If `title` is given, it also contains a test."""
    # Canvas resolves a test's references by identifier, so an item has the same one in all three documents.
    entries = [
        _PackageEntry(
            item, item.id if _IDENTIFIER.fullmatch(item.id) else f"item-{number}", f"item-{number}.xml"
        )
        for number, item in enumerate(items, 1)
    ]
    resources = [_format_item_resource(entry, images) for entry in entries]
    documents = {entry.file_name: _format_item(entry.item, entry.identifier) for entry in entries}
    if title:
        documents["test.xml"] = _format_test(title, entries)
        resources.append(_format_test_resource(entries))
    documents["imsmanifest.xml"] = format_tag(
        "manifest",
        format_tag("metadata", format_tag("schema", "QTIv2.1 Package"), format_tag("schemaversion", "1.0.0")),
        format_tag("organizations"),
        format_tag("resources", *resources),
        xmlns="http://www.imsglobal.org/xsd/imscp_v1p1",
        identifier="manifest",
    )
    xml_files = {name: (XML_DECLARATION + document).encode() for name, document in documents.items()}
    image_files = {name: images[name] for name in sorted(find_image_names(items)) if name in images}
    return build_zip(xml_files | image_files)


def format_answer_regex(response: Response, is_case_sensitive: bool) -> str:
    """Return an answer with wildcards as an XML Schema regular expression, which cannot ignore case."""

    def format_character(character: str) -> str:
        cases = {character, *(case for case in (character.lower(), character.upper()) if len(case) == 1)}
        if len(cases) > 1 and not is_case_sensitive:
            return f"[{''.join(sorted(cases))}]"
        return "[$]" if character == "$" else f"\\{character}" if character in "\\|.?*+(){}[]^" else character

    return ".*".join("".join(map(format_character, literal)) for literal in response.split_at_wildcards())


def _format_item_resource(entry: _PackageEntry, images: Images) -> str:
    item = entry.item
    keywords = (format_tag("keyword", format_tag("string", escape_text(name))) for name in item.concepts)
    lom = format_tag("lom", format_tag("general", *keywords), xmlns="http://ltsc.ieee.org/xsd/LOM")
    file_names = (entry.file_name, *sorted(find_image_names([item]) & images.keys()))
    return format_tag(
        "resource",
        format_tag("metadata", lom),
        *(format_tag("file", href=file_name) for file_name in file_names),
        identifier=entry.identifier,
        type="imsqti_item_xmlv2p1",
        href=file_names[0],
    )


def _format_test_resource(entries: Sequence[_PackageEntry]) -> str:
    return format_tag(
        "resource",
        format_tag("file", href="test.xml"),
        *(format_tag("dependency", identifierref=entry.identifier) for entry in entries),
        identifier="test",
        type="imsqti_test_xmlv2p1",
        href="test.xml",
    )


def _format_test(title: str, entries: Sequence[_PackageEntry]) -> str:
    references = (
        format_tag(
            "assessmentItemRef",
            # Canvas takes the points from the weight. Other systems ignore it, since no rule refers to it.
            format_tag("weight", identifier="points", value=format_number(entry.item.points or 1)),
            identifier=entry.identifier,
            href=entry.file_name,
        )
        for entry in entries
    )
    # Canvas would turn the title of a visible section into a question.
    section = format_tag("assessmentSection", *references, identifier="section", title=title, visible="false")
    part = format_tag(
        "testPart", section, identifier="part", navigationMode="nonlinear", submissionMode="simultaneous"
    )
    total = format_tag("sum", format_tag("testVariables", variableIdentifier="SCORE"))
    processing = format_tag("outcomeProcessing", format_tag("setOutcomeValue", total, identifier="SCORE"))
    score = _format_outcome_declaration("SCORE", 0)
    return format_tag(
        "assessmentTest", score, part, processing, xmlns=_QTI_NAMESPACE, identifier="test", title=title
    )


def _format_item(item: Item, identifier: str) -> str:
    """Return an `assessmentItem`. Its `label` preserves an item id that is not a valid QTI identifier."""
    points = item.points or 1
    declaration, interaction = _format_interaction(item, points)
    has_rubric = item.kind == "essay" and item.answer
    rubric = format_tag("rubricBlock", _format_block(item, item.answer), view="scorer") if has_rubric else ""
    return format_tag(
        "assessmentItem",
        declaration,
        _format_outcome_declaration("SCORE", 0, normalMaximum=format_number(points)),
        _format_outcome_declaration("MAXSCORE", points),
        format_tag(
            "outcomeDeclaration", identifier="FEEDBACK", cardinality="multiple", baseType="identifier"
        ),
        format_tag(
            "itemBody", rubric, format_tag("div", convert_to_xhtml(build_stem_html(item))), interaction
        ),
        format_tag(
            "responseProcessing", _format_scoring_rule(item, points), _format_feedback_rule(item, points)
        ),
        *_format_modal_feedback(item),
        xmlns=_QTI_NAMESPACE,
        identifier=identifier,
        label=item.id,
        title=get_question_name(item),
        adaptive="false",
        timeDependent="false",
    )


def _format_modal_feedback(item: Item) -> Iterator[str]:
    feedback_by_id = {
        "general": item.explanation,
        "right": item.feedback_right,
        "partial": item.feedback_partial,
        "wrong": item.feedback_wrong,
    }
    if item.options or item.kind == "truefalse":
        feedback_by_id |= {response.answer: response.feedback for response in item.responses}
    for identifier, feedback in feedback_by_id.items():
        if feedback:
            yield format_tag(
                "modalFeedback",
                _format_block(item, feedback),
                outcomeIdentifier="FEEDBACK",
                identifier=identifier,
                showHide="show",
            )


def _format_interaction(item: Item, points: float) -> tuple[str, str]:
    """Return the response declaration and the interaction."""
    question_type = item.kind
    if question_type == "matching":
        return _format_match_interaction(item, points)
    if question_type == "essay":
        interaction = format_tag("extendedTextInteraction", responseIdentifier="RESPONSE")
        return _format_response_declaration("single", "string", [], {}), interaction
    scores: dict[str, float] = {}
    for response in item.get_responses():
        scores.setdefault(response.answer, response.credit * points)
    if question_type in ("short", "numeric"):
        base_type = "float" if question_type == "numeric" else "string"
        other_score = scores.pop("*", 0)
        keys = sorted(scores, key=lambda answer: -scores[answer])[:1]
        interaction = format_tag("p", format_tag("textEntryInteraction", responseIdentifier="RESPONSE"))
        declaration = _format_response_declaration(
            "single", base_type, keys, scores, item.case_sensitive, other_score
        )
        return declaration, interaction
    options = list(map(convert_to_xhtml, list_option_html(item))) or ["True", "False"]
    is_multiple = question_type == "multiple"
    interaction = format_tag(
        "choiceInteraction",
        *(
            format_tag("simpleChoice", option, identifier=identifier)
            for identifier, option in zip(scores, options, strict=True)
        ),
        responseIdentifier="RESPONSE",
        shuffle="false",
        maxChoices=0 if is_multiple else 1,
    )
    if question_type == "truefalse":
        correct_ids = [item.answer]
    else:
        correct_ids = list(item.answer if is_multiple else item.answer[:1])
    cardinality = "multiple" if is_multiple else "single"
    return _format_response_declaration(cardinality, "identifier", correct_ids, scores), interaction


def _format_match_interaction(item: Item, points: float) -> tuple[str, str]:
    pairs = [(prompt, match) for prompt, match in item.pairs if prompt]
    matches = list(dict.fromkeys(match for _, match in item.pairs))
    id_pairs = [f"P{index} M{matches.index(match)}" for index, (_, match) in enumerate(pairs)]

    def format_match_set(id_prefix: str, texts: list[str], match_max: int) -> str:
        choices = (
            format_tag(
                "simpleAssociableChoice",
                convert_to_xhtml(to_html(text, item.markup)),
                identifier=f"{id_prefix}{index}",
                matchMax=match_max,
            )
            for index, text in enumerate(texts)
        )
        return format_tag("simpleMatchSet", *choices)

    interaction = format_tag(
        "matchInteraction",
        format_match_set("P", [prompt for prompt, _ in pairs], match_max=1),
        format_match_set("M", matches, match_max=0),  # 0 means unlimited.
        responseIdentifier="RESPONSE",
        shuffle="true",
        maxAssociations=len(id_pairs),
    )
    scores = dict.fromkeys(id_pairs, points / len(id_pairs))
    return _format_response_declaration("multiple", "directedPair", id_pairs, scores), interaction


def _format_response_declaration(
    cardinality: str,
    base_type: str,
    correct_values: list[str],
    scores: dict[str, float],
    is_case_sensitive: bool = False,
    other_score: float = 0,
) -> str:
    case_attribute = {"caseSensitive": str(is_case_sensitive).lower()} if base_type == "string" else {}
    values = [format_tag("value", escape_text(value)) for value in correct_values]
    entries = [
        format_tag("mapEntry", mapKey=key, mappedValue=format_number(score), **case_attribute)
        for key, score in scores.items()
    ]
    # A single choice can have a negative score, but a sum of several cannot.
    bounds = {"lowerBound": 0} if cardinality == "multiple" else {}
    return format_tag(
        "responseDeclaration",
        format_tag("correctResponse", *values) if values else "",
        format_tag("mapping", *entries, **bounds, defaultValue=format_number(other_score)) if entries else "",
        identifier="RESPONSE",
        cardinality=cardinality,
        baseType=base_type,
    )


def _format_scoring_rule(item: Item, points: float) -> str:
    """Return the rule that sets the score. A mapping cannot express tolerances and wildcards."""
    if item.kind == "essay":
        return ""
    responses = list_responses_by_precedence(item)
    if item.kind != "numeric" and not any(
        response.is_pattern or response.answer == "*" for response in responses
    ):
        mapped_score = format_tag("mapResponse", identifier="RESPONSE")
        return format_tag("setOutcomeValue", mapped_score, identifier="SCORE")
    branches = (
        format_tag(
            "responseElseIf" if index else "responseIf",
            _format_response_test(item, response),
            format_tag(
                "setOutcomeValue",
                _format_base_value("float", format_number(response.credit * points)),
                identifier="SCORE",
            ),
        )
        for index, response in enumerate(responses)
    )
    return format_tag("responseCondition", *branches)


def _format_response_test(item: Item, response: Response) -> str:
    if response.answer == "*":
        return format_tag("not", format_tag("isNull", _RESPONSE_VARIABLE))
    if response.is_pattern:
        return format_tag(
            "patternMatch", _RESPONSE_VARIABLE, pattern=format_answer_regex(response, item.case_sensitive)
        )
    if item.kind == "short":
        answer = _format_base_value("string", response.answer)
        return format_tag(
            "stringMatch", _RESPONSE_VARIABLE, answer, caseSensitive=str(item.case_sensitive).lower()
        )
    answer, tolerance = _format_base_value("float", response.answer), format_number(response.tolerance)
    return format_tag("equal", _RESPONSE_VARIABLE, answer, toleranceMode="absolute", tolerance=tolerance)


def _format_feedback_rule(item: Item, points: float) -> str:
    """Return the rule that displays the explanation and the feedback on the score and on selected options."""

    def format_assignment(*feedback_ids: str) -> str:
        selected_options = _RESPONSE_VARIABLE if item.options or item.kind == "truefalse" else ""
        values = (_format_base_value("identifier", identifier) for identifier in ("general", *feedback_ids))
        container = format_tag("multiple", *values, selected_options)
        return format_tag("setOutcomeValue", container, identifier="FEEDBACK")

    if item.kind == "essay":
        return format_assignment()
    full_score = _format_base_value("float", format_number(0.999 * points))  # Credits are rounded.
    zero_score = _format_base_value("float", "0")
    return format_tag(
        "responseCondition",
        format_tag("responseIf", format_tag("gte", _SCORE_VARIABLE, full_score), format_assignment("right")),
        format_tag(
            "responseElseIf", format_tag("gt", _SCORE_VARIABLE, zero_score), format_assignment("partial")
        ),
        format_tag("responseElse", format_assignment("wrong")),
    )


def _format_outcome_declaration(identifier: str, default_value: float, **attributes: str) -> str:
    return format_tag(
        "outcomeDeclaration",
        format_tag("defaultValue", format_tag("value", format_number(default_value))),
        identifier=identifier,
        cardinality="single",
        baseType="float",
        **attributes,
    )


def _format_base_value(base_type: str, value: str) -> str:
    return format_tag("baseValue", escape_text(value), baseType=base_type)


def _format_block(item: Item, text: str) -> str:
    return format_tag("div", convert_to_xhtml(to_html(text, item.markup)))
