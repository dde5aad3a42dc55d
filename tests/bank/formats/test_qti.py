"""Reading Canvas QTI 1.2 packages and QTI 2 items."""

import pytest

from tests.bank.samples import (
    PNG,
    list_messages,
    list_scoring_rules,
    parse_sample_file,
    parse_sample_items,
    write_sample_file,
)
from wenda_bank.formats.archives import build_zip
from wenda_bank.images import compute_image_name
from wenda_runtime.errors import InvalidInputError

CHOICE_INTERACTION = """<choiceInteraction responseIdentifier="R"><prompt>Which?</prompt>
  <simpleChoice identifier="x">One<feedbackInline identifier="x">No</feedbackInline></simpleChoice>
  <simpleChoice identifier="y">
    <m:math xmlns:m="http://www.w3.org/1998/Math/MathML"><m:mn>2</m:mn></m:math></simpleChoice>
  </choiceInteraction>"""


def format_canvas_item(identifier, type_name, response, conditions, stem="Why?", bank_question_id=""):
    fields = {
        "question_type": type_name,
        "points_possible": "2.0",
        "assessment_question_identifierref": bank_question_id,
    }
    metadata = "".join(
        f"<qtimetadatafield><fieldlabel>{name}</fieldlabel>"
        f"<fieldentry>{value}</fieldentry></qtimetadatafield>"
        for name, value in fields.items()
    )
    scoring = "".join(
        f"<respcondition><conditionvar>{condition}</conditionvar><setvar>100</setvar></respcondition>"
        for condition in conditions
    )
    return (
        f'<item ident="{identifier}"><itemmetadata><qtimetadata>{metadata}</qtimetadata></itemmetadata>'
        "<presentation>"
        f'<material><mattext texttype="text/html"><![CDATA[{stem}]]></mattext></material>'
        f"{response}</presentation><resprocessing>{scoring}</resprocessing>"
        f'<itemfeedback ident="general_fb"><flow_mat>{format_material("So.")}'
        "</flow_mat></itemfeedback></item>"
    )


def format_material(text):
    return f"<material><mattext>{text}</mattext></material>"


def format_choices(response_id="response1", prompt=""):
    labels = "".join(
        f'<response_label ident="{number}">{format_material(f"x &lt; {number}")}</response_label>'
        for number in (1, 2, 3)
    )
    choices = f"<render_choice>{labels}</render_choice>"
    return f'<response_lid ident="{response_id}">{prompt}{choices}</response_lid>'


def format_equality(value, response_id="response1"):
    return f'<varequal respident="{response_id}">{value}</varequal>'


def build_canvas_document(*items):
    namespace = "http://www.imsglobal.org/xsd/ims_qtiasiv1p2"
    return f'<questestinterop xmlns="{namespace}">{"".join(items)}</questestinterop>'.encode()


def format_qti2_item(body):
    return f"""<assessmentItem xmlns="http://www.imsglobal.org/xsd/imsqti_v2p2" identifier="i1">
      <responseDeclaration identifier="R" cardinality="single">
      <correctResponse><value>y</value></correctResponse>
      </responseDeclaration><itemBody>{body}</itemBody></assessmentItem>"""


@pytest.fixture(scope="module")
def canvas_context(tmp_path_factory):
    images = '<img src="$IMS-CC-FILEBASE$/Up%20loads/a.png?x=1"><img src="/e" data-equation-content="x^2">'
    text_entry = '<response_str ident="response1"><render_fib/></response_str>'
    first_and_third = [f"<and>{format_equality(1)}<not>{format_equality(2)}</not>{format_equality(3)}</and>"]
    near_five = [f"<or>{format_equality(5)}<and><vargte>4.5</vargte><varlte>5.5</varlte></and></or>"]
    four = [format_equality("four") + format_equality("4")]
    prompts = format_choices("p", format_material("P")) + format_choices("q", format_material("Q"))
    pairs = [format_equality(3, "p"), format_equality(1, "q")]
    quiz = build_canvas_document(
        format_canvas_item(
            "copy", "multiple_answers_question", format_choices(), first_and_third, bank_question_id="banked"
        ),
        format_canvas_item("one", "multiple_choice_question", format_choices(), [format_equality(2)], images),
        format_canvas_item("n", "numerical_question", text_entry, near_five),
        format_canvas_item("s", "short_answer_question", text_entry, four),
        format_canvas_item("m", "matching_question", prompts, pairs),
        format_canvas_item("c", "calculated_question", text_entry, []),
    )
    bank = build_canvas_document(
        format_canvas_item("banked", "multiple_answers_question", format_choices(), first_and_third)
    )
    files = {
        "g1/g1.xml": quiz,
        "g1/assessment_meta.xml": b'<quiz identifier="g1" xmlns="http://canvas.instructure.com/xsd/cccv1p0"/>',
        "non_cc_assessments/b.xml.qti": bank,
        "web_resources/Up loads/a.png": PNG,
    }
    return parse_sample_file(tmp_path_factory.mktemp("canvas"), "course.zip", build_zip(files))


def test_canvas_package_yields_each_question_once_with_its_key(canvas_context):
    keys = {item_id: item.answer for item_id, item in canvas_context.items.items()}
    assert keys == {"banked": "AC", "one": "B", "n": "5", "s": "four", "m": ""}
    assert not canvas_context.errors + canvas_context.notes


def test_canvas_images_and_formula_images_are_resolved(canvas_context):
    assert canvas_context.items["one"].text == rf'<img src="{compute_image_name(PNG)}">\(x^2\)'


def test_canvas_options_explanation_and_points_are_parsed(canvas_context):
    item = canvas_context.items["banked"]
    assert (item.options[0], item.explanation, item.points) == ("x < 1", "So.", 2)


def test_canvas_numeric_range_becomes_tolerance(canvas_context):
    assert canvas_context.items["n"].responses[0].tolerance == 0.5


def test_canvas_matching_keeps_distractors(canvas_context):
    assert canvas_context.items["m"].pairs == (("P", "x < 3"), ("Q", "x < 1"), ("", "x < 2"))


def test_canvas_question_of_unsupported_type_is_skipped(canvas_context):
    assert list_messages(canvas_context.skipped) == [
        "the question type 'calculated_question' is not supported"
    ]


def test_qti2_inline_feedback_is_separated_from_options(tmp_path):
    [item] = parse_sample_items(tmp_path, "item.xml", format_qti2_item(CHOICE_INTERACTION))
    assert item.options == ("One", "<math><mn>2</mn></math>")
    assert list_scoring_rules(item) == [("A", 0, "No"), ("B", 1, "")]


def test_qti2_stem_contains_image_object_and_prompt(tmp_path):
    write_sample_file(tmp_path, "images/a.png", PNG)
    body = f'<p><object data="images/a.png" type="image/png"/></p>{CHOICE_INTERACTION}'
    [item] = parse_sample_items(tmp_path, "item.xml", format_qti2_item(body))
    assert compute_image_name(PNG) in item.text
    assert "Which?" in item.text


def test_qti2_unsupported_interaction_is_named_in_the_error(tmp_path):
    with pytest.raises(InvalidInputError, match="'orderInteraction'"):
        parse_sample_file(
            tmp_path, "item.xml", format_qti2_item('<orderInteraction responseIdentifier="R"/>')
        )


def test_images_outside_the_file_directory_are_not_read(tmp_path):
    outside_path = write_sample_file(tmp_path, "private.png", PNG)
    body = f'<img src="../private.png"/><img src="{outside_path.as_posix()}"/>{CHOICE_INTERACTION}'
    context = parse_sample_file(tmp_path / "in", "item.xml", format_qti2_item(body))
    assert not context.images
    assert list_messages(context.notes) == ["the picture 'private.png' is missing"] * 2
