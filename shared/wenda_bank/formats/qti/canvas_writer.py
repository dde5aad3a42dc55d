"""Writes QTI 1.2 in Canvas's dialect: a quiz, or without a title a question bank.

Canvas takes the type and points from metadata fields, and the key from conditions of the shape that its own
exporter writes. It gives every accepted answer full marks, so only the answers with full credit are written.
"""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from hashlib import blake2b

from wenda_bank.formats.archives import build_zip
from wenda_bank.formats.exams.protocols import sum_points
from wenda_bank.formats.lms_export import (
    build_stem_html,
    format_number,
    get_question_name,
    list_option_html,
    rebase_file_urls,
)
from wenda_bank.formats.qti.canvas_reader import FEEDBACK_IDS, ITEM_ID_FIELD
from wenda_bank.formats.xml import XML_DECLARATION, escape_text, format_tag
from wenda_bank.images import Images, find_image_names
from wenda_bank.item import Item, Response
from wenda_bank.markup import to_html, to_plain_text
from wenda_bank.question_types import QuestionType

_TYPE_NAMES: dict[QuestionType, str] = {
    "single": "multiple_choice_question",
    "multiple": "multiple_answers_question",
    "truefalse": "true_false_question",
    "short": "short_answer_question",
    "numeric": "numerical_question",
    "matching": "matching_question",
    "essay": "essay_question",
}
_RESPONSE_ID = "response1"
_FIRST_ANSWER_ID = 1001  # Canvas uses these integers as the ids of a question's answers.
_FIRST_MATCH_ID = 2001
_FULL_SCORE = format_tag("setvar", "100", action="Set", varname="SCORE")


def serialize_canvas_package(items: Sequence[Item], images: Images, title: str = "") -> bytes:
    """Return a zip archive with `items` and their images, which Canvas imports as a "QTI .zip file"."""
    # Canvas identifies a question by its `ident` throughout a course, where item ids are not unique.
    item_idents = [_compute_ident(title, item.id, item.text, *item.options, item.answer) for item in items]
    ident = _compute_ident(title, *item_idents)
    questions = map(_format_item, items, item_idents, strict=True)
    document_name, settings_name = f"{ident}/{ident}.xml", f"{ident}/assessment_meta.xml"
    if title:
        section = format_tag("section", *questions, ident="root_section")
        container = format_tag("assessment", section, ident=ident, title=title)
    else:
        container = format_tag("objectbank", *questions, ident=ident)
    namespace = "http://www.imsglobal.org/xsd/ims_qtiasiv1p2"
    documents = {document_name: format_tag("questestinterop", container, xmlns=namespace)}
    image_files = {name: images[name] for name in sorted(find_image_names(items)) if name in images}
    resources = [_format_resource(_compute_ident(name), "webcontent", name) for name in image_files]
    dependency = ""
    if title:
        documents[settings_name] = _format_quiz_settings(ident, title, items)
        settings_type = "associatedcontent/imscc_xmlv1p1/learning-application-resource"
        resources.append(_format_resource(f"{ident}_settings", settings_type, settings_name))
        dependency = format_tag("dependency", identifierref=f"{ident}_settings")
    document_file = format_tag("file", href=document_name)
    main_resource = format_tag("resource", document_file, dependency, identifier=ident, type="imsqti_xmlv1p2")
    documents["imsmanifest.xml"] = format_tag(
        "manifest",
        format_tag("metadata", format_tag("schema", "IMS Content"), format_tag("schemaversion", "1.1.3")),
        format_tag("organizations"),
        format_tag("resources", main_resource, *resources),
        xmlns="http://www.imsglobal.org/xsd/imsccv1p1/imscp_v1p1",
        identifier=f"{ident}_manifest",
    )
    return build_zip(
        {name: (XML_DECLARATION + xml).encode() for name, xml in documents.items()} | image_files
    )


def list_accepted_responses(item: Item) -> list[Response]:
    """Return the responses to which Canvas gives credit."""
    responses = item.get_responses()
    if item.kind == "multiple":
        return [response for response in responses if response.credit > 0]
    responses = tuple(response for response in responses if response.answer != "*")
    max_credit = max((response.credit for response in responses), default=0)
    return [response for response in responses if response.credit == max_credit > 0]


def format_canvas_answer(response: Response) -> str:
    """Return a short answer without its wildcards, which Canvas does not have."""
    return "".join(response.split_at_wildcards()).strip()


def _compute_ident(*content: str) -> str:
    return "g" + blake2b("\0".join(content).encode(), digest_size=16).hexdigest()


def _format_resource(identifier: str, resource_type: str, file_name: str) -> str:
    file = format_tag("file", href=file_name)
    return format_tag("resource", file, identifier=identifier, type=resource_type, href=file_name)


def _format_quiz_settings(ident: str, title: str, items: Sequence[Item]) -> str:
    return format_tag(
        "quiz",
        format_tag("title", escape_text(title)),
        format_tag("shuffle_answers", "false"),  # Options and explanations may refer to option letters.
        format_tag("quiz_type", "assignment"),
        format_tag("points_possible", format_number(sum_points(items))),
        xmlns="http://canvas.instructure.com/xsd/cccv1p0",
        identifier=ident,
    )


def _format_item(item: Item, ident: str) -> str:
    metadata = {
        "question_type": _TYPE_NAMES[item.kind],
        "points_possible": format_number(item.points or 1),
        ITEM_ID_FIELD: item.id,
    }
    fields = (
        format_tag(
            "qtimetadatafield", format_tag("fieldlabel", label), format_tag("fieldentry", escape_text(entry))
        )
        for label, entry in metadata.items()
    )
    feedback_by_id = {feedback_id: getattr(item, name) for name, feedback_id in FEEDBACK_IDS.items()}
    if item.options or item.kind == "truefalse":
        feedback_by_id |= {
            f"{answer_id}_fb": response.feedback for answer_id, response in _number_responses(item)
        }
    feedback_by_id = {feedback_id: text for feedback_id, text in feedback_by_id.items() if text}
    score = format_tag("decvar", maxvalue=100, minvalue=0, varname="SCORE", vartype="Decimal")
    return format_tag(
        "item",
        format_tag("itemmetadata", format_tag("qtimetadata", *fields)),
        format_tag(
            "presentation", _format_html(f"<div>{build_stem_html(item)}</div>"), *_format_inputs(item)
        ),
        format_tag("resprocessing", format_tag("outcomes", score), *_format_conditions(item, feedback_by_id)),
        *(
            format_tag(
                "itemfeedback", format_tag("flow_mat", _format_html(to_html(text, item.markup))), ident=name
            )
            for name, text in feedback_by_id.items()
        ),
        ident=ident,
        title=get_question_name(item),
    )


def _number_responses(item: Item) -> Iterator[tuple[int, Response]]:
    return enumerate(item.get_responses(), _FIRST_ANSWER_ID)


def _number_matches(item: Item) -> dict[str, int]:
    matches = dict.fromkeys(match for _, match in item.pairs)
    return {match: match_id for match_id, match in enumerate(matches, _FIRST_MATCH_ID)}


def _number_pairs(item: Item) -> Iterator[tuple[int, tuple[str, str]]]:
    return enumerate((pair for pair in item.pairs if pair[0]), _FIRST_ANSWER_ID)


def _format_inputs(item: Item) -> Iterator[str]:
    if item.pairs:
        labels = [
            format_tag(
                "response_label", _format_plain_text(to_plain_text(match, item.markup)), ident=match_id
            )
            for match, match_id in _number_matches(item).items()
        ]
        for prompt_id, (prompt, _) in _number_pairs(item):
            material, choices = (
                _format_html(to_html(prompt, item.markup)),
                format_tag("render_choice", *labels),
            )
            yield format_tag("response_lid", material, choices, ident=f"response_{prompt_id}")
    elif item.options or item.kind == "truefalse":
        materials = list(map(_format_html, list_option_html(item))) or map(
            _format_plain_text, ("True", "False")
        )
        labels = [
            format_tag("response_label", material, ident=answer_id)
            for answer_id, material in enumerate(materials, _FIRST_ANSWER_ID)
        ]
        cardinality = "Multiple" if item.kind == "multiple" else "Single"
        choices = format_tag("render_choice", *labels)
        yield format_tag("response_lid", choices, ident=_RESPONSE_ID, rcardinality=cardinality)
    else:
        attributes = {"fibtype": "Decimal"} if item.kind == "numeric" else {}
        field = format_tag(
            "render_fib", format_tag("response_label", ident="answer1", rshuffle="No"), **attributes
        )
        yield format_tag("response_str", field, ident=_RESPONSE_ID, rcardinality="Single")


def _format_conditions(item: Item, feedback_by_id: dict[str, str]) -> Iterator[str]:
    def format_feedback_link(feedback_id: str) -> str:
        is_present = feedback_id in feedback_by_id
        return (
            format_tag("displayfeedback", feedbacktype="Response", linkrefid=feedback_id)
            if is_present
            else ""
        )

    any_response = format_tag("other")
    if link := format_feedback_link(FEEDBACK_IDS["explanation"]):
        yield _format_condition(any_response, link, continues=True)
    for answer_id, _ in _number_responses(item):
        if link := format_feedback_link(f"{answer_id}_fb"):
            yield _format_condition(_format_comparison("varequal", answer_id), link, continues=True)
    pairs, match_ids = list(_number_pairs(item)), _number_matches(item)
    for prompt_id, (_, match) in pairs:
        test = _format_comparison("varequal", match_ids[match], f"response_{prompt_id}")
        score = format_tag("setvar", f"{100 / len(pairs):.2f}", varname="SCORE", action="Add")
        yield _format_condition(test, score, continues=True)
    for test in _format_key_tests(item):
        yield _format_condition(test, _FULL_SCORE, format_feedback_link(FEEDBACK_IDS["feedback_right"]))
    if link := format_feedback_link(FEEDBACK_IDS["feedback_wrong"]):
        yield _format_condition(any_response, link, continues=True)
    elif item.kind == "essay":
        yield _format_condition(any_response)


def _format_key_tests(item: Item) -> Iterator[str]:
    """Yield the content of a `conditionvar` for each way to earn full marks."""
    accepted_responses = list_accepted_responses(item)
    if item.kind == "numeric":
        for response in accepted_responses:
            value, tolerance = Decimal(response.answer), Decimal(repr(response.tolerance))
            exact, lower, upper = (
                f"{number.normalize():f}" for number in (value, value - tolerance, value + tolerance)
            )
            bounds = format_tag(
                "and", _format_comparison("vargte", lower), _format_comparison("varlte", upper)
            )
            yield format_tag("or", _format_comparison("varequal", exact), bounds)
    elif item.kind == "short":
        answers = map(format_canvas_answer, accepted_responses)
        yield "".join(_format_comparison("varequal", answer) for answer in answers) or format_tag("other")
    else:
        tests = [
            (_format_comparison("varequal", answer_id), response in accepted_responses)
            for answer_id, response in _number_responses(item)
        ]
        if item.kind == "multiple":
            yield format_tag("and", *(test if is_key else format_tag("not", test) for test, is_key in tests))
        else:
            yield from (test for test, is_key in tests if is_key)


def _format_condition(test: str, *actions: str, continues: bool = False) -> str:
    attributes = {"continue": "Yes" if continues else "No"}
    return format_tag("respcondition", format_tag("conditionvar", test), *actions, **attributes)


def _format_comparison(operator: str, value: object, response_id: str = _RESPONSE_ID) -> str:
    return format_tag(operator, escape_text(str(value)), respident=response_id)


def _format_html(html: str) -> str:
    html = rebase_file_urls(html, "%24IMS-CC-FILEBASE%24/pictures/")
    return format_tag("material", format_tag("mattext", escape_text(html), texttype="text/html"))


def _format_plain_text(text: str) -> str:
    return format_tag("material", format_tag("mattext", escape_text(text), texttype="text/plain"))
