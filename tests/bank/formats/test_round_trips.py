"""Reading an exported file returns the items that were exported."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.bank.samples import PNG, write_sample_file
from wenda_bank.editions import classify_change
from wenda_bank.formats import read_questions
from wenda_bank.formats.item_builder import build_answer_fields, build_item, build_matching_fields
from wenda_bank.formats.writers import export_questions
from wenda_bank.images import compute_image_name
from wenda_bank.item import OPTION_LETTERS, Response
from wenda_bank.markup import Html, to_html

IMAGES = {compute_image_name(PNG): PNG}
SPECIAL_TOKENS = [
    *"ab題é<>&\"'\\{}~=#:%[]$*|,;-+@_1",
    *("->", "//", "\\n", "]]>", "<b>", "&amp;", "####", r"\(x<\frac{1}{2}\)"),
]

words = st.lists(st.sampled_from(SPECIAL_TOKENS), min_size=1, max_size=4).map("".join)
lines = st.lists(words, min_size=1, max_size=2).map(" ".join)
plain_texts = st.lists(lines, min_size=1, max_size=2).map("\n".join)
html_fragments = st.sampled_from(
    [
        "x<sup>2</sup>",
        "<u>under</u>",
        f'<img src="{compute_image_name(PNG)}" alt="a &quot;dot&quot;" width="20">',
        "<table><tbody><tr><td>1</td><td>{2}</td></tr></tbody></table>",
        "<math><mfrac><mn>1</mn><mi>n</mi></mfrac></math>",
    ]
)
html_texts = st.builds(lambda line, fragment: Html(to_html(line) + fragment), lines, html_fragments)
texts = st.one_of(plain_texts, plain_texts, html_texts)
optional_texts = st.just("") | texts
names = st.text('ab題-]: 1;"', min_size=1, max_size=5).map(str.strip).filter(bool)
short_answers = lines.filter(lambda text: "->" not in text and "\\*" not in text and text != "*")


@st.composite
def generate_choice_fields(draw):
    options = draw(st.lists(texts, min_size=2, max_size=5))
    question_type = draw(st.sampled_from(["single", "multiple"]))
    other_credits = [draw(st.sampled_from([0, 0, 0.5, -0.25])) for _ in options[1:]]
    option_credits = draw(st.permutations([1, *other_credits]))
    if question_type == "multiple":
        correct_count = sum(credit > 0 for credit in option_credits)
        option_credits = [round(1 / correct_count, 7) if credit > 0 else credit for credit in option_credits]
    responses = [
        Response(letter, credit, draw(optional_texts))
        for letter, credit in zip(OPTION_LETTERS, option_credits, strict=False)
    ]
    return build_answer_fields(question_type, responses, options)


@st.composite
def generate_true_false_fields(draw):
    is_true = draw(st.booleans())
    responses = [
        Response("true", float(is_true), draw(optional_texts)),
        Response("false", float(not is_true), draw(optional_texts)),
    ]
    return build_answer_fields("truefalse", responses)


@st.composite
def generate_text_entry_fields(draw, question_type, answer_strategy, tolerance_strategy):
    answers = draw(st.lists(answer_strategy, min_size=1, max_size=3, unique=True))
    tolerance = draw(tolerance_strategy)
    responses = [Response(answer, 0.5**rank, tolerance=tolerance) for rank, answer in enumerate(answers)]
    return build_answer_fields(question_type, responses)


answer_fields = st.one_of(
    generate_choice_fields(),
    generate_true_false_fields(),
    generate_text_entry_fields("short", short_answers, st.just(0)),
    generate_text_entry_fields(
        "numeric", st.sampled_from(["-3", "0", "2.5", "1e-05"]), st.sampled_from([0, 0.01])
    ),
    st.lists(st.tuples(texts, lines), min_size=2, max_size=3).map(build_matching_fields),
    st.fixed_dictionaries({"type": st.just("essay"), "answer": optional_texts}),
)
common_fields = st.fixed_dictionaries(
    {
        "text": texts,
        "explanation": optional_texts,
        "passage_text": optional_texts,
        "points": st.sampled_from([1, 2.5, 0.79]),
        "concepts": st.dictionaries(names, st.just(1), max_size=2),
    }
)
item_fields = st.builds(dict.__or__, common_fields, answer_fields)
item_lists = st.dictionaries(names, item_fields, min_size=1, max_size=3).map(
    lambda fields_by_id: [build_item({"id": item_id, **fields}) for item_id, fields in fields_by_id.items()]
)


def export_and_parse(directory, name, items):
    for file_name, content in export_questions(name, items, IMAGES).items():
        write_sample_file(directory, file_name, content)
    context = read_questions(directory / name)
    notes = [note for note in context.notes if note.message.code != "question_table.attribute_columns"]
    assert not (context.errors + context.skipped + notes)
    return context


def get_portable_fields(item):
    """Return the fields that every format preserves, with credits rounded to five decimal places."""
    responses = [replace(response, credit=round(response.credit, 5)) for response in item.get_responses()]
    return item.model_dump(exclude={"attributes", "responses"}), responses


@pytest.mark.parametrize("name", ["bank.xml", "bank.gift", "bank.zip", "bank.csv", "bank.xlsx"])
@settings(max_examples=40)
@given(items=item_lists)
def test_round_trip_preserves_every_question_type(tmp_path_factory, name, items):
    context = export_and_parse(tmp_path_factory.mktemp("bank"), name, items)
    parsed_items = context.items.values()
    assert list(map(get_portable_fields, parsed_items)) == list(map(get_portable_fields, items))
    assert set(map(classify_change, items, parsed_items, strict=True)) == {"details"}
    assert context.images == (IMAGES if any("<img" in item.model_dump_json() for item in items) else {})


@pytest.mark.parametrize("name", ["bank.csv", "bank.xlsx"])
def test_table_round_trip_preserves_statistics_and_attributes(tmp_path, name):
    question = {"id": "007", "type": "計算題", "text": "=1+1", "options": ["-1", "2"], "answer": "B"}
    statistics = {"model": "gpcm", "a": 1.25, "b": -0.1, "steps": [-0.5, 0.3], "p": 0.6, "seconds": 45}
    metadata = {
        "level": "3",
        "exposure": 2,
        "concepts": {"sets": 3, "1:2": 1, "a;b": 1, "甲；乙": 1e-5, '"x': 1, 'y"': 2},
        "passage": "P1",
        "passage_text": "Once",
        "attributes": {"dok": "2"},
    }
    item = build_item(question | statistics | metadata)
    assert list(export_and_parse(tmp_path, name, [item]).items.values()) == [item]
