"""Mapping the columns of a results file to items, through an exam's papers."""

import pytest

from tests.bank.sample_exam import ITEMS, SampleExam, SamplePaper
from tests.bank.samples import write_sample_file
from wenda_bank.formats.results import read_scores
from wenda_bank.formats.results.column_mapping import load_column_mapper
from wenda_bank.formats.results.event_builder import build_graded_results
from wenda_bank.repository import store_items
from wenda_runtime.errors import InputProblems, InvalidInputError

ONE_FORM = [SamplePaper(ITEMS)]
TWO_FORMS = [SamplePaper(ITEMS), SamplePaper(ITEMS[::-1], form=2)]
AMBIGUOUS_CSV = "id,1,2\na,2,0.5\n"  # The item with id "2" is question 1.


@pytest.fixture
def storage():
    return {}


@pytest.fixture
async def map_results(database, tmp_path):
    async with database.write() as uow:
        await store_items(uow, "maths", ITEMS)

    async def map_results(text, forms=None, heading_kind=None):
        matrix, problems = read_scores(write_sample_file(tmp_path, "scores.csv", text)), InputProblems()
        exam = SampleExam(forms) if forms else None
        async with database.read() as session:
            mapper = await load_column_mapper(session, "maths", exam, matrix, heading_kind)
        graded = build_graded_results(mapper, None, problems)
        problems.raise_if_any()
        return graded

    return map_results


def list_scores(graded):
    return [result["scores"] for result in graded.results]


async def test_each_row_is_mapped_through_its_own_form(map_results):
    graded = await map_results("id,form,Q1,Q2\na,A卷,2,5\nb,2,5,2\n", TWO_FORMS)
    assert list_scores(graded) == [{"2": 2, "1": 5}] * 2


async def test_several_forms_require_the_form_to_be_named(map_results):
    with pytest.raises(InvalidInputError, match="2 forms; say which") as raised:
        await map_results("id,Q1,Q2\na,2,5\n", TWO_FORMS)
    assert "--form" in raised.value.message.render("zh-Hant", "cli")
    assert "「卷別（檔案未註明時）」" in raised.value.message.render("zh-Hant", "console")


async def test_excessive_scores_and_unknown_forms_are_reported_by_row(map_results):
    expected = r"(?s)row 2: Q1: 5 is more than its 2 marks.*row 3: .*no form 'C'"
    with pytest.raises(InvalidInputError, match=expected):
        await map_results("id,form,Q1,Q2\na,A,5,2\nb,C,1,1\n", TWO_FORMS)


async def test_headings_that_could_be_ids_or_numbers_are_rejected(map_results):
    with pytest.raises(InvalidInputError) as raised:
        await map_results(AMBIGUOUS_CSV, ONE_FORM)
    assert "--columns" in raised.value.message.render("en", "cli")
    assert "“The headings are”" in raised.value.message.render("en", "console")


async def test_heading_kind_resolves_ambiguous_headings(map_results):
    graded = await map_results(AMBIGUOUS_CSV, ONE_FORM, heading_kind="numbers")
    assert list_scores(graded) == [{"2": 2, "1": 0.5}]


async def test_without_a_paper_headings_are_ids(map_results):
    assert list_scores(await map_results(AMBIGUOUS_CSV)) == [{"1": 2, "2": 0.5}]


async def test_in_a_file_of_ones_and_zeros_one_earns_the_items_points(map_results):
    graded = await map_results("id,1,2\na,1,0\n")
    assert (list_scores(graded), graded.max_points) == ([{"1": 6, "2": 0}], {"1": 6, "2": 2})


async def test_a_moodle_file_must_have_as_many_questions_as_the_paper(map_results):
    with pytest.raises(InvalidInputError, match="file has 1 question, but the paper has 2"):
        await map_results("Surname,Email address,Grade/1,Q. 1 /1\nWu,a@example.org,1,1\n", ONE_FORM)


async def test_canvas_columns_match_by_text_and_an_all_zero_essay_is_ungraded(map_results):
    graded = await map_results(
        'name,id,8: Describe,6.0,9: Is \\(\\frac{1}{2}\\) < 1?,2.0\nAn,5,"Well, so",0.0,yes,2.0\n'
    )
    assert list_scores(graded) == [{"1": None, "2": 2}]
