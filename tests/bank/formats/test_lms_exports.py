"""Exported questions grade in the LMS as they do in the bank, or the export reports the difference."""

import base64
import re
from io import BytesIO
from zipfile import ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from tests.bank.samples import PNG, list_messages, parse_sample_file, parse_sample_items
from wenda_bank.editions import classify_change
from wenda_bank.formats.export_losses import find_export_losses
from wenda_bank.formats.item_builder import build_answer_fields, build_item, build_matching_fields
from wenda_bank.formats.moodle.credits import round_credits
from wenda_bank.formats.qti.xhtml import convert_to_xhtml
from wenda_bank.formats.writers import export_questions
from wenda_bank.formats.xml import strip_namespaces
from wenda_bank.images import compute_image_name, compute_linked_file_name
from wenda_bank.item import OPTION_LETTERS, Response, UnitRules
from wenda_bank.markup import Html
from wenda_bank.markup.renderer import render_html
from wenda_bank.scoring import compute_text_credit
from wenda_runtime.errors import InvalidInputError

WAV = b"RIFF\0\0\0\0WAVEfmt "
FILES = {compute_image_name(PNG): PNG, compute_linked_file_name(WAV): WAV}
LMS_FILE_NAMES = ["q.xml", "q.gift", "q.canvas.zip", "q.zip"]
MOODLE_PERCENTAGES = (100, 90, 83.33333, 80, 75, 70, 66.66667, 60, 50, 40, 33.33333, 30, 25, 20, 16.66667)
MOODLE_PERCENTAGES += (14.28571, 12.5, 11.11111, 10, 5, 0)


def build_question(fields, **overrides):
    return build_item({"id": "q06", "text": "Which?", **fields, **overrides})


def build_choice(question_type, *option_credits, **overrides):
    responses = list(map(Response, OPTION_LETTERS, option_credits, strict=False))
    options = [f"option {response.answer}" for response in responses]
    return build_question(build_answer_fields(question_type, responses, options), **overrides)


def build_typed(question_type, *responses, **overrides):
    return build_question(build_answer_fields(question_type, responses), **overrides)


def export_file(name, *items, title=""):
    return export_questions(name, items, FILES, title)[name]


def parse_package(name, *items, title="Quiz"):
    with ZipFile(BytesIO(export_file(name, *items, title=title))) as package:
        names = [name for name in package.namelist() if name.endswith(".xml")]
        return {name: strip_namespaces(etree.fromstring(package.read(name))) for name in names}


def export_canvas_item(item):
    [element] = [
        element for root in parse_package("q.canvas.zip", item).values() for element in root.iter("item")
    ]
    return element


def parse_moodle_stem(directory, html, files=None):
    file_elements = "".join(
        f'<file name="{name}" path="/">{base64.b64encode(content).decode()}</file>'
        for name, content in (files or {}).items()
    )
    text = f'<questiontext format="html"><text><![CDATA[{html}]]></text>{file_elements}</questiontext>'
    context = parse_sample_file(directory, "in.xml", f'<quiz><question type="essay">{text}</question></quiz>')
    [item] = context.items.values()
    return item, context


WILDCARD_ITEM = build_typed("short", Response("*畢氏*", is_pattern=True), Response("a*b"))
UNIT_ITEM = build_typed("numeric", Response("1500"), units=UnitRules((("m", 1), ("km", 0.001)), 0.1))


@pytest.mark.parametrize("name", ["q.xml", "q.gift", "q.zip"])
def test_wildcards_and_literal_asterisks_stay_distinct(tmp_path, name):
    [item] = parse_sample_items(tmp_path, name, export_file(name, WILDCARD_ITEM))
    assert item.responses == WILDCARD_ITEM.responses
    assert [compute_text_credit(item, text) for text in ("是畢氏定理", "a*b", "axb")] == [1, 1, 0]


def test_moodle_gets_only_literal_asterisks_escaped():
    answers = etree.fromstring(export_file("q.xml", WILDCARD_ITEM)).iterfind("question/answer/text")
    assert [answer.text for answer in answers] == ["*畢氏*", r"a\*b"]


@pytest.mark.parametrize(
    ("item", "expected_response"),
    [
        (WILDCARD_ITEM, Response("*勾股*", is_pattern=True)),
        (build_typed("numeric", Response("3", tolerance=0.5)), Response("4", tolerance=0.5)),
    ],
)
def test_edited_key_keeps_its_wildcards_and_tolerance(item, expected_response):
    edited_item = item.model_copy(update={"answer": expected_response.answer})
    assert edited_item.rebuild_responses() == (expected_response,)


def test_number_that_moodle_respelled_is_the_same_key():
    original, respelled, changed = (build_typed("numeric", Response(key)) for key in ("2.50", "2.5", "2.6"))
    assert (classify_change(original, respelled), classify_change(original, changed)) == ("details", "key")


def test_catch_all_is_written_last_because_moodle_takes_the_first_match():
    root = etree.fromstring(export_file("q.xml", build_typed("short", Response("*", 0.1), Response("x"))))
    assert [answer.text for answer in root.iterfind("question/answer/text")] == ["x", "*"]


@pytest.mark.parametrize(
    "units",
    [UNIT_ITEM.units, UnitRules((("$", 1),), 0.5, "points", "menu", True), UnitRules((("s", 1),))],
)
def test_units_survive_moodle_xml(tmp_path, units):
    item = build_typed("numeric", Response("3"), units=units)
    assert parse_sample_items(tmp_path, "q.xml", export_file("q.xml", item))[0].units == units


@pytest.mark.parametrize(
    ("text", "expected_credit"),
    [("1500 m", 1), ("1.5km", 1), ("1500", 0.9), ("1500 km", 0.9), ("1.5", 0), ("m", 0)],
)
def test_units_are_graded_as_in_moodle(text, expected_credit):
    assert compute_text_credit(UNIT_ITEM, text) == pytest.approx(expected_credit)


@given(st.sampled_from(["single", "multiple"]), st.lists(st.integers(-100, 100), min_size=1, max_size=8))
def test_every_exported_fraction_is_one_that_moodle_accepts(question_type, percentages):
    item = build_choice(question_type, 0.35, *(percentage / 100 for percentage in percentages))
    answers = etree.fromstring(export_file("q.xml", item)).iter("answer")
    for answer, response in zip(answers, item.get_responses(), strict=True):
        percentage = float(answer.get("fraction"))
        assert round(abs(percentage), 5) in MOODLE_PERCENTAGES
        assert (percentage > 0, percentage == 100) == (response.credit > 0, response.credit == 1)


@pytest.mark.parametrize("key_credits", [(0.35, 0.65), (0.15, 0.15, 0.7), (0.45, 0.55), (1 / 11,) * 11])
def test_rounded_options_of_a_multiple_answer_question_add_up_to_full_marks(key_credits):
    responses = round_credits(build_choice("multiple", *key_credits, -1))
    assert sum(response.credit for response in responses[:-1]) == pytest.approx(1, abs=1e-6)


def test_moodle_text_with_markup_is_cdata_because_moodle_drops_a_space_between_escapes():
    item = build_choice("single", 1, 0, text=Html("<b>a</b> <i>b</i>"))
    assert b"<![CDATA[<b>a</b> <i>b</i>]]>" in export_file("q.xml", item)


@pytest.mark.parametrize("name", LMS_FILE_NAMES)
def test_blank_options_keep_their_positions(tmp_path, name):
    item = build_question({"options": ["", "", ""], "answer": "C"})
    [parsed_item] = parse_sample_items(tmp_path, name, export_file(name, item))
    assert (parsed_item.options, parsed_item.answer) == (("A", "B", "C"), "C")


def test_item_that_would_stop_the_import_of_an_lms_is_refused():
    with pytest.raises(InvalidInputError, match="at least two options"):
        export_file("q.xml", build_question({"options": ["only"], "answer": "A"}))


@pytest.mark.parametrize(
    ("question", "type_name"),
    [("Sort{>2 ALL VERTICAL\n-3\nx=0\n}", "ordering"), ("A {1:SA:=b} c {1:MC:=d~e}", "cloze")],
)
def test_gift_question_of_another_type_is_not_a_short_answer(tmp_path, question, type_name):
    context = parse_sample_file(tmp_path, "q.gift", question + "\n\nSolve{=>2}")
    assert list_messages(context.skipped) == [f"the question type {type_name!r} is not supported"]
    assert [item.answer for item in context.items.values()] == [">2"]


@pytest.mark.parametrize(
    "html",
    [
        '<audio controls><source src="@@PLUGINFILE@@/a%20b.wav">fallback</audio>',
        '<video src="@@PLUGINFILE@@/a%20b.wav?time=1"></video>',
        '<embed src="@@PLUGINFILE@@/a%20b.wav">',
        '<a href="@@PLUGINFILE@@/a%20b.wav">a b.wav</a>',
    ],
)
def test_media_is_stored_and_linked(tmp_path, html):
    item, context = parse_moodle_stem(tmp_path, f"Listen {html} now", {"a b.wav": WAV})
    link = f'<a href="{compute_linked_file_name(WAV)}">a b.wav</a>'
    assert item.text == render_html(item.text, "html") == f"Listen {link} now"
    assert (list(context.images.values()), context.notes) == ([WAV], [])


@pytest.mark.parametrize(
    ("files", "expected_note"), [({}, "is not in the file"), ({"data.exe": b"MZ"}, "is not imported")]
)
def test_unusable_linked_file_is_named(tmp_path, files, expected_note):
    item, context = parse_moodle_stem(tmp_path, '<a href="@@PLUGINFILE@@/data.exe">the data</a>', files)
    assert item.text == "[file: data.exe] the data"
    [note] = list_messages(context.notes)
    assert f"'data.exe' {expected_note}" in note


def test_embedded_web_page_becomes_a_link_and_a_script_url_does_not(tmp_path):
    html = '<iframe src="//example.com/clip"></iframe><iframe src="javascript:x()"></iframe>'
    assert re.findall('href="(.*?)"', parse_moodle_stem(tmp_path, html)[0].text) == [
        "https://example.com/clip"
    ]


@pytest.mark.parametrize("name", LMS_FILE_NAMES)
@pytest.mark.parametrize(
    "html",
    [
        f'<a href="{compute_linked_file_name(WAV)}">Listen</a> and <img src="{compute_image_name(PNG)}">',
        '<span lang="zh_tw" class="multilang">邊</span><span lang="en" class="multilang">edge</span>',
        '<ol start="3" type="i"><li><ruby>漢<rt>hàn</rt></ruby> <a>bare</a></li></ol>',
    ],
    ids=["files", "languages", "outside QTI's schema"],
)
def test_markup_and_passage_survive_an_export(tmp_path, name, html):
    item = build_choice("single", 1, 0, text=Html(html), passage="題組 1", passage_text="Once")
    context = parse_sample_file(tmp_path, name, export_file(name, item))
    [parsed_item] = context.items.values()
    assert (parsed_item.text, parsed_item.passage, parsed_item.passage_text) == (html, "題組 1", "Once")
    assert context.images == (FILES if "href" in html else {})


@pytest.mark.parametrize(
    ("html", "expected_text"),
    [
        ("<ruby>漢<rt>hàn</rt></ruby><a>x</a>", "漢(hàn)x"),
        ('<ol start="3"><li>x</li><li>y</li></ol>', "3. x4. y"),
        ('<ol start="9" type="I"><li>x</li></ol>', "IX. x"),
        ("<blockquote>x</blockquote><ul>y</ul>", "xy"),
    ],
)
def test_elements_outside_the_qti_schema_are_replaced_and_read_the_same(html, expected_text):
    root = etree.fromstring(convert_to_xhtml(html))
    assert {element.tag for element in root.iter()} <= {"div", "span"}
    assert "".join(root.itertext()) == expected_text


def test_qti2_test_refers_to_each_item_by_its_own_unique_identifier():
    items = [build_choice("single", 1, 0, id=item_id) for item_id in ("q06", "題 1", "item-2", "test")]
    documents = parse_package("q.zip", *items)
    references = {
        ref.get("identifier"): ref.get("href") for ref in documents["test.xml"].iter("assessmentItemRef")
    }
    assert [documents[href].get("identifier") for href in references.values()] == list(references)
    resources = documents["imsmanifest.xml"].iter("resource")
    assert [resource.get("identifier") for resource in resources] == [
        "q06",
        "item-2",
        "item-3",
        "item-4",
        "test",
    ]


def test_qti2_single_choice_can_score_below_zero_but_a_multiple_one_cannot():
    documents = parse_package(
        "q.zip", build_choice("single", 1, -0.5), build_choice("multiple", 1, -1, id="b")
    )
    bounds = [documents[name].find(".//mapping").get("lowerBound") for name in ("item-1.xml", "item-2.xml")]
    assert bounds == [None, "0"]


def test_canvas_gets_the_points_and_every_answer_with_full_credit():
    responses = (Response("Paris"), Response("Lyon", 0.5), Response("巴黎"))
    element = export_canvas_item(build_typed("short", *responses, points=5))
    assert [entry.text for entry in element.iter("fieldentry")] == ["short_answer_question", "5", "q06"]
    assert [test.text for test in element.iter("varequal")] == ["Paris", "巴黎"]


def test_canvas_gets_a_tolerance_as_exact_decimal_bounds():
    element = export_canvas_item(build_typed("numeric", Response("3e-7", tolerance=1e-8)))
    tests = element.iter("varequal", "vargte", "varlte")
    assert [test.text for test in tests] == ["0.0000003", "0.00000029", "0.00000031"]


@pytest.mark.parametrize("title", ["", "Quiz"])
@pytest.mark.parametrize(
    "item",
    [
        build_choice("single", 0, 1, explanation="So", feedback_right="Yes", feedback_wrong="No"),
        build_choice("multiple", 0.5, -0.5, 0.5),
        build_typed("truefalse", Response("true", 0, "No"), Response("false")),
        build_typed("numeric", Response("3.14", tolerance=0.005), Response("-2")),
        build_question(build_matching_fields([("a", "x<y"), ("b", "z"), ("", "w")])),
        build_question({"type": "essay"}),
    ],
    ids=lambda item: item.kind,
)
def test_canvas_package_reads_back_as_the_same_item(tmp_path, item, title):
    [parsed_item] = parse_sample_items(tmp_path, "q.zip", export_file("q.canvas.zip", item, title=title))
    assert parsed_item.model_dump(exclude={"points"}) == item.model_dump(exclude={"points"})


@pytest.mark.parametrize(
    ("item", "expected_codes"),
    [
        (build_typed("numeric", Response("3", tolerance=1)), ["", "", "", ""]),
        (build_typed("short", Response("x"), points=5), ["", "points", "", ""]),
        (build_choice("multiple", 0.5, 0.5, -0.5), ["", "option_order", "", ""]),
        (build_choice("single", 1, 0.5), ["", "option_order", "partial_credit", ""]),
        (
            build_typed("short", Response("x"), Response("y", 0.35)),
            [*["rounded_credits"] * 2, "partial_credit", ""],
        ),
        (WILDCARD_ITEM, ["", "", "wildcards", ""]),
        (UNIT_ITEM, ["", "units", "units", "units"]),
        (build_typed("short", Response("CO"), case_sensitive=True), ["", *["case_sensitivity"] * 2, ""]),
        (build_typed("short", Response("p->q")), ["", "arrow", "", ""]),
        (build_typed("short", Response(r"\(\frac12\)")), ["untypable_answer"] * 4),
    ],
)
def test_each_format_reports_exactly_what_it_loses(item, expected_codes):
    losses = (find_export_losses(name, [item]) for name in LMS_FILE_NAMES)
    assert [
        " ".join(loss.to_json()["code"] for loss in format_losses) for format_losses in losses
    ] == expected_codes
    assert find_export_losses("q.xlsx", [item]) == []
