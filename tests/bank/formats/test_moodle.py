"""Reading Moodle XML, GIFT and Aiken."""

import base64

import pytest

from tests.bank.samples import PNG, list_messages, list_scoring_rules, parse_sample_file
from wenda_bank.images import compute_image_name

MOODLE_XML = f"""<?xml version="1.0" encoding="UTF-8"?><quiz>
<question type="category">
 <category><text>$course$/top/Default for 7A/Shapes/In//out</text></category></question>
<question type="multichoice"><name><text>Corners</text></name><defaultgrade>2.0000000</defaultgrade>
 <questiontext format="html"><text><![CDATA[<p dir="ltr" onclick="x()">How many? <script>x()</script>
  <img src="@@PLUGINFILE@@/a%20b.png"></p>]]></text>
  <file name="a b.png" path="/" encoding="base64">{base64.b64encode(PNG).decode()}</file></questiontext>
 <single>true</single><tags><tag><text>counting</text></tag></tags>
 <answer fraction="50" format="plain_text"><text>3 &lt; n</text>
  <feedback><text>Nearly</text></feedback></answer>
 <answer fraction="100" format="markdown"><text>**4** \\(a_1 + a_2\\)</text></answer></question>
<question type="cloze"><name><text>Gaps</text></name></question>
<question type="multichoice"><questiontext><text>Keyless</text></questiontext>
 <answer fraction="0"><text>a</text></answer><answer fraction="0"><text>b</text></answer></question>
</quiz>"""

GIFT = r"""$CATEGORY: Rivers
// [id:r1] [tag:Asia]
::Longest::The {~Pearl #Too short =Yangtze ~%50%Yellow} is the longest.

Is a < b \{always\}?{F#No: try 2 and 1#Good}

Two rivers{~%50%Li ~%50%Han ~%-100%Tai}

Its length{#6200..6400}

Match{=Wuhan -> Han = -> Nile}

{=長江 =揚子江} flows through Wuhan

Use a pencil.

Broken {=a} and {=b}
"""

AIKEN = "A. Turing was\nborn in?\nA) 1912\nB) 1921\nANSWER: A\nWrong\nA. x\nB. y\nAnswer: C\n\nLast\nA. x\n"


@pytest.fixture(scope="module")
def xml_context(tmp_path_factory):
    return parse_sample_file(tmp_path_factory.mktemp("moodle"), "bank.xml", MOODLE_XML)


@pytest.fixture(scope="module", params=["bank.gift", "bank.txt"])
def gift_context(tmp_path_factory, request):
    return parse_sample_file(tmp_path_factory.mktemp("gift"), request.param, GIFT.replace("\n", "\r\n"))


@pytest.fixture(scope="module")
def gift_items(gift_context):
    question_types = ("single", "truefalse", "multiple", "numeric", "matching", "short")
    return dict(zip(question_types, gift_context.items.values(), strict=True))


@pytest.fixture(scope="module")
def aiken_context(tmp_path_factory):
    return parse_sample_file(tmp_path_factory.mktemp("aiken"), "bank.txt", AIKEN)


def test_xml_stem_is_sanitized_and_its_image_is_stored(xml_context):
    [item] = xml_context.items.values()
    assert " ".join(item.text.split()) == f'How many? <img src="{compute_image_name(PNG)}">'
    assert xml_context.images == {compute_image_name(PNG): PNG}


def test_xml_options_are_converted_from_their_text_formats(xml_context):
    [item] = xml_context.items.values()
    assert item.options == ("3 &lt; n", r"<strong>4</strong> \(a_1 + a_2\)")


def test_xml_key_points_title_and_partial_credit_are_parsed(xml_context):
    [item] = xml_context.items.values()
    assert (item.answer, item.points, item.title) == ("B", 2, "Corners")
    assert list_scoring_rules(item) == [("A", 0.5, "Nearly"), ("B", 1, "")]


def test_xml_categories_and_tags_become_concepts(xml_context):
    [item] = xml_context.items.values()
    assert list(item.concepts) == ["Shapes", "In/out", "counting"]


def test_xml_question_of_unsupported_type_is_skipped(xml_context):
    assert list_messages(xml_context.skipped) == ["the question type 'cloze' is not supported"]


def test_xml_question_without_key_is_an_error(xml_context):
    assert list_messages(xml_context.errors) == ["no answer is marked as correct"]


def test_xml_fraction_that_is_not_a_number_is_an_error(tmp_path):
    context = parse_sample_file(tmp_path, "bank.xml", MOODLE_XML.replace('fraction="50"', 'fraction="half"'))
    assert list_messages(context.errors)[0] == "the fraction 'half' of an answer is not a number"


def test_gift_single_choice_with_metadata(gift_items):
    item = gift_items["single"]
    assert (item.id, item.text) == ("r1", "The _____ is the longest.")
    assert list(item.concepts) == ["Rivers", "Asia"]
    assert list_scoring_rules(item) == [("A", 0, "Too short"), ("B", 1, ""), ("C", 0.5, "")]


def test_gift_true_false_with_escapes_and_feedback(gift_items):
    item = gift_items["truefalse"]
    assert (item.text, item.markup) == ("Is a < b {always}?", "plain")
    assert list_scoring_rules(item) == [("true", 0, "No: try 2 and 1"), ("false", 1, "Good")]


def test_gift_multiple_answers(gift_items):
    assert (gift_items["multiple"].kind, gift_items["multiple"].answer) == ("multiple", "AB")


def test_gift_numeric_range_becomes_midpoint_and_tolerance(gift_items):
    assert (gift_items["numeric"].answer, gift_items["numeric"].responses[0].tolerance) == ("6300", 100)


def test_gift_matching_with_distractor(gift_items):
    assert gift_items["matching"].pairs == (("Wuhan", "Han"), ("", "Nile"))


def test_gift_short_answer_with_alternatives(gift_items):
    assert [response.answer for response in gift_items["short"].get_responses()] == ["長江", "揚子江"]


def test_gift_description_is_skipped(gift_context):
    assert list_messages(gift_context.skipped) == ["the question type 'description' is not supported"]


def test_gift_syntax_error_has_line_number(gift_context):
    [error] = gift_context.errors
    assert str(error).endswith(
        r"line 17: a question needs one pair of braces; write any other brace as \{ or \}"
    )


def test_aiken_stem_may_start_like_an_option(aiken_context):
    [item] = aiken_context.items.values()
    assert (item.text, item.options, item.answer) == ("A. Turing was\nborn in?", ("1912", "1921"), "A")


def test_aiken_errors_have_line_numbers(aiken_context):
    assert [str(error.location).split(", ")[-1] for error in aiken_context.errors] == ["line 6", "line 11"]
