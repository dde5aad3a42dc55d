"""The order of items and options on a paper."""

import pytest

from tests.assembly.builders import BLUEPRINT, CANDIDATES, build_count_rule, generate_items, run_assembly
from wenda_assembly.papers.shuffle import find_permutable_ranges
from wenda_bank.item import Item


def test_sections_are_ordered_from_easy_to_hard():
    items_by_id = {item.id: item.model_copy(update={"passage": ""}) for item in generate_items(40)}
    [form] = run_assembly(list(items_by_id.values()), rules=BLUEPRINT).forms
    assert [(section.title, section.count) for section in form.sections] == [("single", 6), ("essay", 4)]
    section_items = [items_by_id[item_id] for item_id in form.items[:6]]
    assert section_items == sorted(section_items, key=lambda item: -item.p)
    assert form.sections[0].points == sum(item.points for item in section_items)


@pytest.fixture(scope="module")
def shuffled_papers():
    options = ("red", "green", "blue", "None of the above")
    items = [
        Item(id=str(number), options=options, answer="B", passage="story" if number < 3 else "")
        for number in range(8)
    ]
    return run_assembly(items, rules=[build_count_rule(8)], delivery="shuffled", candidates=CANDIDATES).papers


def test_shuffle_varies_item_order_and_keys(shuffled_papers):
    assert len({tuple(paper.items) for paper in shuffled_papers}) > 30
    assert {paper.keys["5"] for paper in shuffled_papers} == set("ABC")


def test_shuffle_keeps_a_passage_contiguous_and_in_order(shuffled_papers):
    assert all("012" in "".join(paper.items) for paper in shuffled_papers)


def test_shuffled_key_refers_to_the_original_option(shuffled_papers):
    key_options = {
        order["ABCD".index(paper.keys[item_id])]
        for paper in shuffled_papers
        for item_id, order in paper.options.items()
    }
    assert key_options == {"B"}


def test_none_of_the_above_stays_last(shuffled_papers):
    assert {order[3] for paper in shuffled_papers for order in paper.options.values()} == {"D"}


@pytest.mark.parametrize(
    ("last_option", "expected_ranges"),
    [("以上皆非", [range(3)]), ("Both A and C", []), ("A、B都對", []), ("18歲以上", [range(4)])],
)
def test_options_that_refer_to_others_are_not_permuted(last_option, expected_ranges):
    item = Item(id="1", options=("x", "y", "z", last_option), answer="A")
    assert find_permutable_ranges(item) == expected_ranges
