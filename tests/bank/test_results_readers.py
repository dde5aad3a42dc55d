"""Reading results from spreadsheets, Moodle and Canvas."""

import numpy as np
import pytest

from tests.bank.samples import write_sample_file
from wenda_bank.formats.results import NOT_PRESENTED, OMITTED, read_scores
from wenda_bank.formats.templates import build_template
from wenda_runtime.errors import InputProblems, InvalidInputError

CSV_WITH_INVALID_ROWS = "id,x,y\ns1,1,oops\ns2,-99,1\ns3,1,1\ns3,0,0\n,1,1\n"
MOODLE_CSV = """Surname,First name,ID number,Email address,State,Started on,Grade/10.00,Q. 1 /0.79,Q. 2 /9.21
Lin,Mei,,mei@example.org,Finished,2 June 2027 1:05 PM,10.00,0.79,9.21
Lin,Mei,,mei@example.org,Finished,2 June 2027 9:00 AM,0.26,0.26,-
Wu,An,7,an@example.org,Never submitted,1 June 2027 9:00 AM,-,-,-
Wu,An,7,an@example.org,Finished,2 June 2027 9:00 AM,Not yet graded,0.79,Requires grading
Ho,Yu,8,yu@example.org,In progress,2 June 2027 9:00 AM,-,0.79,-
Overall average,,,,,,5.13,0.61 (3),4.60 (2)
"""
CANVAS_CSV = """\
name,id,sis_id,section,submitted,attempt,11: Read,0.0,12: Why?,1.0,13: How?,1.0,n correct,score
Mei,1,s1,7A,2027-06-02 10:00:00 UTC,2,,0.0,x,1.0,y,1.0,2,2
Mei,1,s1,7A,2027-06-02 09:00:00 UTC,1,,0.0,,0.0,,,0,0
An,2,s2,7B,2027-06-02 09:00:00 UTC,1,,0.0,x,1.0,Because,,1,1
"""


def read_csv_scores(directory, text, **options):
    return read_scores(write_sample_file(directory, "results.csv", text), **options)


def get_scores_by_candidate(matrix):
    """Return each candidate's scores, with `None` where not presented and "?" where not graded."""
    scores = np.where(np.isnan(matrix.scores), None, matrix.scores.astype(object))
    return dict(zip(matrix.candidate_ids, np.where(matrix.ungraded_mask, "?", scores).tolist(), strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "person,x,y\ns1,1,\ns2,0.5,2\n",
        "期中考\n序號;學號;姓名;x;y;總分\n1;s1;甲;１;NA;1\n2;s2;乙;0,5;2;2,5\n3;s3;丙;缺考;;\n;平均;;0,75;2;\n",
        "x,y,candidate\n1,,s1\n0.5,2,s2\n",
        "candidate,item,score\ns1,x,1\ns2,x,0.5\ns2,y,2\ns2,y,2\nTotal,,5.5\n",
        "題號,得分,學號\nx,1,s1\nx,0.5,s2\ny,2,s2\n",
    ],
)
def test_wide_and_long_tables_give_the_same_matrix(tmp_path, text):
    matrix = read_csv_scores(tmp_path, text)
    assert matrix.item_ids == ["x", "y"]
    assert get_scores_by_candidate(matrix) == {"s1": [1, None], "s2": [0.5, 2]}


def test_on_a_score_sheet_a_blank_is_ungraded_and_absent_candidates_are_skipped(tmp_path):
    text = "學號,班級,缺考,第1題（2分）,第2題（3分）\ns1,甲,,2,\ns2,甲,是,0,0\ns3,乙,,,\n"
    matrix = read_csv_scores(tmp_path, text)
    assert get_scores_by_candidate(matrix) == {"s1": [2, "?"]}
    assert (matrix.groups, matrix.max_points) == (["甲"], {"第1題": 2, "第2題": 3})
    assert list(map(str, matrix.notes)) == [
        "Absent, or with no marks: 甲 s2, 乙 s3.",
        "1 answer is not graded yet, and does not count.",
    ]


def test_a_note_lists_ten_names_and_counts_the_rest(tmp_path):
    text = "id,x\npresent,1\n" + "".join(f"{letter},absent\n" for letter in "abcdefghijkl")
    [note] = read_csv_scores(tmp_path, text).notes
    assert str(note) == "Absent, or with no marks: a, b, c, d, e, f, g, h, i, j and 2 more."
    assert note.render("zh-Hant") == "缺考或沒有分數：a、b、c、d、e、f、g、h、i、j，另有 2 個。"


def test_the_error_names_every_invalid_row(tmp_path):
    expected = r"(?s)row 2: y: 'oops'.*row 5: 's3'.*row 6: the candidate has no id.*row 3: x: -99"
    with pytest.raises(InvalidInputError, match=expected):
        read_csv_scores(tmp_path, CSV_WITH_INVALID_ROWS)


def test_invalid_rows_are_skipped_when_problems_are_collected(tmp_path):
    matrix = read_csv_scores(tmp_path, CSV_WITH_INVALID_ROWS, problems=InputProblems())
    assert get_scores_by_candidate(matrix) == {"s3": [1, 1]}
    assert str(matrix.get_location(0)).endswith("results.csv, row 4")


def test_conflicting_scores_for_one_answer_are_rejected(tmp_path):
    with pytest.raises(InvalidInputError, match="row 2: a later row"):
        read_csv_scores(tmp_path, "candidate,item,score\ns1,x,1\ns1,x,0\ns2,x,0\n")


@pytest.mark.parametrize("key_text", ["item,key\nx,B\ny,AC\n", "題號,答案\ny,c、a\nx,b\n", "x,y\nB,CA\n"])
def test_choices_are_scored_by_a_key(tmp_path, key_text):
    key_path = write_sample_file(tmp_path, "key.csv", key_text)
    text = 'id,x,y\ns1,b,"C,A"\ns2,9,A\ns3,,AC\n'
    matrix = read_csv_scores(tmp_path, text, key_path=key_path, omitted_code="9")
    choices = matrix.choices
    assert get_scores_by_candidate(matrix) == {"s1": [1, 1], "s2": [0, 0], "s3": [None, 1]}
    assert choices.codes[1:, 0].tolist() == [OMITTED, NOT_PRESENTED]
    assert (choices.labels[choices.codes[1, 1]], choices.keys) == ("A", ["B", "AC"])


def test_choices_without_a_key_get_advice_in_the_terms_of_the_interface(tmp_path):
    with pytest.raises(InvalidInputError) as raised:
        read_csv_scores(tmp_path, "id,x,y\ns1,B,C\n")
    assert raised.value.message.render("en", "cli").endswith("give --key")


def test_moodle_uses_the_first_finished_attempt_by_default(tmp_path):
    matrix = read_csv_scores(tmp_path, MOODLE_CSV)
    assert get_scores_by_candidate(matrix) == {"mei@example.org": [0.26, 0], "an@example.org": [0.79, "?"]}
    assert (matrix.layout, matrix.max_points) == ("Moodle", {"Q1": 0.79, "Q2": 9.21})


@pytest.mark.parametrize("attempt", ["last", "best"])
def test_moodle_uses_the_requested_attempt(tmp_path, attempt):
    matrix = read_csv_scores(tmp_path, MOODLE_CSV, attempt=attempt)
    assert get_scores_by_candidate(matrix)["mei@example.org"] == [0.79, 9.21]


def test_candidate_column_selects_the_ids(tmp_path):
    assert read_csv_scores(tmp_path, MOODLE_CSV, candidate_column="first name").candidate_ids == ["Mei", "An"]


@pytest.mark.parametrize(
    "text",
    [
        "姓氏,名字,電子郵件,狀態,成績/3.00,Q:1 /1.00,Q:2 /2.00\n"
        "林,美,m@example.org,已經完成,尚未評分,0.50,需要評分\n總平均,,,,-,0.50,-\n",
        "Nachname;Vorname;E-Mail-Adresse;Status;Bewertung/3,00;F. 1 /1,00;F. 2 /2,00\n"
        "Lin;Mei;m@example.org;Beendet;Bisher nicht bewertet;0,50;Bewertung notwendig\n",
    ],
)
def test_moodle_is_recognized_in_other_languages(tmp_path, text):
    assert get_scores_by_candidate(read_csv_scores(tmp_path, text)) == {"m@example.org": [0.5, "?"]}


def test_canvas_student_analysis_gives_scores_texts_and_groups(tmp_path):
    matrix = read_csv_scores(tmp_path, CANVAS_CSV)
    assert get_scores_by_candidate(matrix) == {"s1": [0, None], "s2": [1, "?"]}
    assert (matrix.question_texts, matrix.groups) == (["Why?", "How?"], ["7A", "7B"])
    assert matrix.max_points == {"12": 1, "13": 1}


@pytest.mark.parametrize("language", ["en", "zh-Hant", "zh-Hans"])
def test_every_results_template_can_be_read(tmp_path, language):
    wide_path, long_path, options_path, key_path = (
        write_sample_file(tmp_path, f"{kind}.xlsx", build_template(kind, ".xlsx", language))
        for kind in ("scores", "long-scores", "options", "key")
    )
    assert get_scores_by_candidate(read_scores(wide_path))["s02"] == [0, 1, 1.5]
    assert get_scores_by_candidate(read_scores(long_path)) == {"s01": [2, 0]}
    assert get_scores_by_candidate(read_scores(options_path, key_path)) == {"s01": [1], "s02": [0]}
