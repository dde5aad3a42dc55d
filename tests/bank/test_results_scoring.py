"""Scoring a results file through each candidate's paper, and testing an LMS's question order."""

import csv
import io
from random import Random

import pytest

from tests.bank.sample_exam import SamplePaper
from tests.bank.samples import write_sample_file
from wenda_bank.formats.results import read_scores
from wenda_bank.formats.results.column_mapping import ColumnMapper
from wenda_bank.formats.results.event_builder import build_graded_results
from wenda_bank.item import Item, Response
from wenda_runtime.errors import InputProblems, InvalidInputError

OPTIONS = ("north", "south", "east", "west")
SINGLES = [Item(id=key.lower(), text=f"Way {key}?", options=OPTIONS, answer=key, points=4) for key in "ABCD"]
TRUE_FALSE = Item(id="t", text="Is x < y & y < z?", answer="false", points=2)
MULTIPLE = Item(id="m", text="Which two?", options=OPTIONS, answer="AC", points=4)
SHORT = Item(
    id="s",
    type="short",
    text="The ____ point",
    answer="mid",
    responses=(Response("mid*", is_pattern=True),),
    points=1,
)
ESSAY = Item(id="e", type="essay", text="Explain", points=4)
FORMS = [SamplePaper(SINGLES[:2]), SamplePaper(SINGLES[2:], form=2)]


@pytest.fixture
def grade(tmp_path):
    def grade(text, papers, form=None, key=None, order=None, bank=(), match_by="numbers"):
        key_path = key and write_sample_file(tmp_path, "key.csv", key)
        order_path = order and write_sample_file(tmp_path, "order.csv", order)
        path, problems = write_sample_file(tmp_path, "scores.csv", text), InputProblems()
        matrix = read_scores(path, key_path, order_path=order_path, allow_choices=True)
        items = {item.id: item for paper in papers if not paper.candidate for item in paper.items}
        items |= {item.id: item for item in bank}
        mapper = ColumnMapper(matrix, items, papers, "texts" if matrix.question_texts else match_by)
        graded = build_graded_results(mapper, form, problems)
        problems.raise_if_any()
        return graded

    return grade


def list_scores(graded):
    assert graded.conflicts == []
    return [result["scores"] for result in graded.results]


def format_csv(rows):
    csv.writer(buffer := io.StringIO()).writerows(rows)
    return buffer.getvalue()


def format_grades(max_scores, score_rows, digits=2):
    header = ["Last name", "First name", "Email address", f"Grade/{sum(max_scores):.{digits}f}"]
    header += [f"Q. {slot} /{points:.{digits}f}" for slot, points in enumerate(max_scores, 1)]
    rows = [
        [
            "林",
            "美",
            f"{index}@example.org",
            *(f"{score:.{digits}f}".replace("-", "'-") for score in (sum(row), *row)),
        ]
        for index, row in enumerate(score_rows)
    ]
    return format_csv([header, *rows])


@pytest.mark.parametrize("key", [None, "item,key\nQ1,A\nQ2,B\n", "item,key\nQ1,C\nQ2,D\n"])
def test_each_form_is_scored_by_its_own_key_and_the_column_overrides_the_default(grade, key):
    graded = grade("id,form,Q1,Q2\nx,,A,c\ny,B,Ｃ,B\n", FORMS, form="A", key=key)
    assert list_scores(graded) == [{"a": 4, "b": 0}, {"c": 4, "d": 0}]


def test_a_key_that_differs_from_the_bank_is_a_conflict(grade):
    graded = grade("id,Q1,Q2\nx,A,C\n", FORMS[:1], key="item,key\nQ1,A\nQ2,C\n")
    with pytest.raises(InvalidInputError, match=r"Q2 \(C instead of B\)"):
        graded.raise_if_conflicting()
    assert graded.results[0]["scores"] == {"a": 4, "b": 4}


def test_a_key_row_in_the_sheet_is_checked_and_is_not_a_candidate(grade):
    graded = grade("id,Q1,Q2\n答案,A,D\nx,A,B\n", FORMS[:1])
    assert (len(graded.results), len(graded.conflicts)) == (1, 1)


def test_shuffled_choices_are_stored_in_the_banks_letters(grade):
    paper = SamplePaper(
        [SINGLES[1].permute_options("BADC"), SINGLES[0].permute_options("DCBA")], candidate="07"
    )
    [result] = grade("id,Q1,Q2\n7,A,A\n", [FORMS[0], paper]).results
    assert (result["scores"], result["choices"]) == ({"b": 4, "a": 0}, {"b": "B", "a": "D"})
    with pytest.raises(InvalidInputError, match="no paper for '8'"):
        grade("id,a,b\n8,A,A\n", [FORMS[0], paper], match_by="ids")


def test_a_default_form_that_contradicts_the_issued_paper_is_a_conflict(grade):
    paper = SamplePaper(SINGLES[2:], form=2, candidate="x")
    [conflict] = grade("id,Q1,Q2\nx,A,B\n", [*FORMS, paper], form="A").conflicts
    assert "were issued another: x" in str(conflict)


def test_a_sheet_may_mix_letters_truth_values_points_and_blanks(grade):
    text = '學號,缺考,1,2,3,4\nx,,A,×,"c,a",3\ny,,,○,A,\nz,是,,,,\n'
    graded = grade(text, [SamplePaper([SINGLES[0], TRUE_FALSE, MULTIPLE, ESSAY])])
    assert list_scores(graded) == [{"a": 4, "t": 2, "m": 4, "e": 3}, {"a": 0, "t": 0, "m": 2, "e": None}, {}]
    assert (graded.candidate_count, graded.results[2]["marked_absent"]) == (2, True)


def test_ticks_under_every_question_are_points_and_not_answers(grade):
    graded = grade("id,1,2\nx,○,○\ny,×,×\n", [SamplePaper([SINGLES[0], TRUE_FALSE])])
    assert list_scores(graded) == [{"a": 4, "t": 2}, {"a": 0, "t": 0}]


def test_a_letter_that_is_no_option_is_reported(grade):
    with pytest.raises(InvalidInputError, match=r"row 3: Q2: 'E' is not one of"):
        grade("id,Q1,Q2\nx,A,B\ny,A,E\n", FORMS[:1])


def test_option_numbers_are_not_classified_as_points(grade):
    graded = grade("id,1,2,3,4\nx,1,2,3,4\ny,1,3,3,2\nz,2,2,1,4\n", [SamplePaper(SINGLES)])
    assert [sum(scores.values()) for scores in list_scores(graded)] == [16, 8, 8]


def test_one_is_full_points_only_where_it_cannot_be_one_mark(grade):
    graded = grade("id,Q1 (4 marks),Q2 (4 marks)\nx,1,1\ny,-0.25,3\n", [SamplePaper([SINGLES[0], ESSAY])])
    assert list_scores(graded) == [{"a": 4, "e": 1}, {"a": -1, "e": 3}]


def test_one_class_may_have_ones_and_another_points(grade):
    graded = grade("id,1,2,3,4\nx,1,1,1,0\ny,4,0,4,4\n", [SamplePaper(SINGLES)])
    assert [sum(scores.values()) for scores in list_scores(graded)] == [12, 12]


def test_a_corrected_key_applies_but_a_rewritten_question_does_not(grade):
    corrected = SINGLES[0].model_copy(update={"answer": "D", "edition": 2})
    rewritten = SINGLES[1].model_copy(update={"answer": "D", "edition": 2, "text": "Another?"})
    graded = grade("id,Q1,Q2\nx,D,B\n", FORMS[:1], bank=[corrected, rewritten])
    assert list_scores(graded) == [{"a": 4, "b": 4}]
    assert str(graded.notes[-1]).endswith("in the bank: “Way B?”.")


def test_classes_may_share_numbers_in_wide_and_long_tables(grade):
    for text in (
        "班級,學號,姓名,a\n701,1,林,4\n702.0,1.0,吳,0\n",
        "班級,學號,姓名,題號,得分\n701,1,林,a,4\n702,1,吳,a,0\n",
    ):
        results = grade(text, FORMS[:1], match_by="ids").results
        assert [(row["group"], row["candidate"], row["name"], row["scores"]["a"]) for row in results] == [
            ("701", "1", "林", 4),
            ("702", "1", "吳", 0),
        ]


def test_a_voided_moodle_question_is_excluded(grade):
    graded = grade(format_grades([0, 1], [[0, 1]]), FORMS[:1])
    assert (list_scores(graded), graded.max_points) == ([{"b": 1}], {"b": 1})


@pytest.mark.parametrize(("max_score", "score"), [(0.3, 0.3), (1, 0.4)])
def test_moodle_points_that_were_rounded_away_are_rejected(grade, max_score, score):
    with pytest.raises(InvalidInputError, match="rounded the marks away"):
        grade(format_grades([max_score] * 4, [[score] * 4], digits=0), [SamplePaper(SINGLES)])


def test_points_that_only_another_order_explains_are_a_conflict_until_a_report_gives_it(grade):
    penalized = SINGLES[0].model_copy(
        update={"responses": tuple(map(Response, "ABCD", (1, -0.25, -0.25, -0.25), strict=True))}
    )
    papers, grades = [SamplePaper([penalized, SINGLES[1]])], format_grades([1, 1], [[1, -0.25], [0, -0.25]])
    [conflict] = grade(grades, papers).conflicts
    assert "Q2 have marks that their questions' keys cannot give" in str(conflict)
    graded = grade(grades, papers, order="Q#,Question type,Question name\n1,x,02. Way B?\n2,x,01. Way A?\n")
    assert list_scores(graded) == [{"b": 1, "a": -0.25}, {"b": 0, "a": -0.25}]


def test_scores_that_no_order_explains_are_only_reported_as_notes(grade):
    graded = grade(format_grades([1, 1], [[0.67, 0.33], [0.33, 0.67]]), FORMS[:1])
    assert (graded.conflicts, len(graded.notes)) == ([], 1)


def test_points_in_another_order_are_a_conflict(grade):
    [conflict] = grade(format_grades([1, 2], [[1, 2]]), [SamplePaper([SINGLES[0], TRUE_FALSE])]).conflicts
    assert "marks in another order" in str(conflict)


@pytest.mark.parametrize("seed", range(5))
def test_the_items_history_distinguishes_the_papers_order_from_a_shuffled_one(grade, seed):
    random = Random(seed)
    items = [
        SINGLES[0].model_copy(update={"id": f"q{index}", "p": 0.9 - index * 0.04}) for index in range(20)
    ]

    def count_conflicts(quiz_items):
        rows = [[random.random() < item.p for item in quiz_items] for _ in range(30)]
        return len(grade(format_grades([1] * 20, rows), [SamplePaper(items)]).conflicts)

    assert (count_conflicts(items), count_conflicts(random.sample(items, 20))) == (0, 1)


def format_responses(grade_text):
    header = ["Last name", "First name", "Email address", "Grade/11.00"]
    header += [
        f"{label} {slot}" for slot in range(1, 5) for label in ("Question", "Response", "Right answer")
    ]
    row = ["林", "美", "m@example.org", grade_text, "The _____ point", "Middle", "mid*"]
    row += ["Which two?\n: west\n; east\n; north\n; south", "east", "east; north"]
    row += [TRUE_FALSE.text, "-", "False", "Way A?: north; south; east; west", "north", "north"]
    return format_csv([header, row])


def test_moodle_responses_are_matched_by_text_scored_and_checked_against_the_grade(grade):
    papers = [SamplePaper([SINGLES[0], TRUE_FALSE, MULTIPLE, SHORT])]
    graded = grade(format_responses("7.00"), papers)
    assert list_scores(graded) == [{"s": 1, "m": 2, "t": 0, "a": 4}]
    assert (graded.results[0]["name"], graded.results[0]["choices"]) == (
        "林美",
        {"m": "C", "t": "", "a": "A"},
    )
    [conflict] = grade(format_responses("9.00"), papers).conflicts
    assert "do not add up" in str(conflict)


def test_canvas_headings_match_without_their_entities_and_placeholders(grade):
    text = "name,id,7: The [RESPONSE] point,1.0,8: Is x  y  y  z?,2.0\nAn,5,mid,1.0,True,0.0\n"
    assert list_scores(grade(text, [SamplePaper([TRUE_FALSE, SHORT])])) == [{"s": 1, "t": 0}]


def test_an_unknown_canvas_question_is_not_matched_by_position_in_a_reordered_quiz(grade):
    text = "name,id,7: Way B?,1.0,8: Way A?,1.0,9: Something else,1.0\nAn,5,x,1.0,x,0.0,x,0.0\n"
    with pytest.raises(InvalidInputError, match="no single item has the text 'Something else'"):
        grade(text, [SamplePaper(SINGLES[:3])])


@pytest.mark.parametrize(("right", "wrong"), [(4, -1), (1, -0.25)])
def test_a_penalty_is_kept_on_the_scale_of_its_column(grade, right, wrong):
    graded = grade(f"id,Q1,Q2\nx,{right},{wrong}\ny,{wrong},{right}\n", FORMS[:1])
    assert list_scores(graded) == [{"a": 4, "b": -1}, {"a": -1, "b": 4}]


def test_a_penalty_beyond_the_points_of_its_item_is_invalid(grade):
    with pytest.raises(InvalidInputError, match="-3 is too far below 0"):
        grade("id,Q1,Q2\nx,4,-3\ny,0,2\n", [SamplePaper([SINGLES[0], TRUE_FALSE])])


LONG_ITEMS = [SINGLES[index % 4].model_copy(update={"id": f"i{index}"}) for index in range(16)]
LONG_FORMS = [SamplePaper(LONG_ITEMS), SamplePaper(LONG_ITEMS[::-1], form=2)]


def format_long_sheet(rows):
    return format_csv([["座號", "姓名", "試卷版本", *(f"第{number}題" for number in range(1, 17))], *rows])


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        (["DCBA" * 3 + "ABCD"] * 4, "form B much better: 1 林, 2 林, 3 林, 4 林"),
        (["ABCD" * 4] * 3 + ["DCBA" * 4], "form B much better: 4 林"),
        (["BA.." * 4] * 4, "none of the chosen options is right"),
    ],
    ids=["whole class", "one candidate", "dots for right answers"],
)
def test_choices_that_contradict_their_form_are_a_conflict(grade, answers, expected):
    rows = [[seat, "林", "A", *letters] for seat, letters in enumerate(answers, 1)]
    [conflict] = grade(format_long_sheet(rows), LONG_FORMS).conflicts
    assert expected in str(conflict)


def test_guessing_is_not_classified_as_another_form(grade):
    random = Random(1)
    rows = [[seat, "林", "AB"[seat % 2], *random.choices("ABCD", k=16)] for seat in range(1, 301)]
    assert len(list_scores(grade(format_long_sheet(rows), LONG_FORMS))) == 300


@pytest.mark.parametrize(
    "extra_row",
    [[0, "標準答案", "", *"ABCD" * 4], ["參考答案", "", "", *"ABCD" * 4], ["每題分數", "", "", *[4] * 16]],
)
def test_a_row_of_keys_or_full_points_is_no_candidate(grade, extra_row):
    cells = ("ABCD" * 4, "A" * 16) if "A" in extra_row else ([4, 0] * 8, [0, 4] * 8)
    rows = [[seat, "林", "A", *cells[seat % 2]] for seat in range(1, 13)]
    assert len(list_scores(grade(format_long_sheet([extra_row, *rows]), LONG_FORMS))) == 12
