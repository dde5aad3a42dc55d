"""Reading question banks from the CSV files and workbooks of teachers and publishers."""

import pytest

from tests.bank.samples import list_scoring_rules, parse_sample_file, parse_sample_items, write_sample_file
from wenda_bank.formats import read_bank
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.tabular import serialize_workbook

FRACTIONAL_DIFFICULTY_CSV = "題幹,難度\nWhy,0.8\n"


@pytest.mark.parametrize(
    "header",
    [
        "題型,題幹,選項A,選項B,選項C,答案,分值,鑑別度,知識點,難度",
        "题型,题干,选项A,选项B,选项C,正确答案,分值,区分度,知识点,难度",
        "TYPE,Question,A,B,C,Answer,Points,Discrimination,Concepts,Level",
        "type,text,option 1,option 2,option 3,answer,points,discrimination,concepts,level",
    ],
)
def test_heading_aliases_map_to_the_same_fields(tmp_path, header):
    rows = "多選題,哪些是質數？,2,4,5,ａ、ｃ,２分,0.3,質數；整數,中\n是非題,1 < 2,,,,√,1,,,易\n"
    multiple, true_false = parse_sample_items(tmp_path, "bank.csv", f"{header}\n{rows}")
    assert (multiple.type, multiple.kind) == ("多選題", "multiple")
    assert (multiple.options, multiple.answer) == (("2", "4", "5"), "AC")
    assert (multiple.points, multiple.discrimination, multiple.level, multiple.a) == (2, 0.3, "中", None)
    assert multiple.concepts == {"質數": 1, "整數": 1}
    assert (true_false.kind, true_false.answer) == ("truefalse", "true")
    assert (true_false.text, true_false.markup) == ("1 < 2", "plain")


@pytest.mark.parametrize("header", ["id,type,key,level,a,b,c,category", "ID,Type,key,LEVEL,A,B,C,category"])
def test_statistics_table_values_are_preserved(tmp_path, header):
    [item] = parse_sample_items(tmp_path, "pool.csv", f"{header}\n01,MC,A,5,1.2,-0.5,0.2,\n")
    assert (item.id, item.type, item.level, item.a, item.b, item.c) == ("01", "MC", "5", 1.2, -0.5, 0.2)
    assert (item.attributes, item.options, item.answer) == ({"key": "A", "category": ""}, (), "")


def test_na_is_a_missing_value(tmp_path):
    [item] = parse_sample_items(tmp_path, "pool.csv", "id,a,c\nq1,1.5,NA\n")
    assert (item.a, item.c) == (1.5, None)


@pytest.mark.parametrize(
    "content", ["id,a,c\nq1,1.5,NA\nTotal,1.5,0\n", "id,text,points\nq1,Mean,2\nTotal,,2\n"]
)
def test_summary_row_is_ignored(tmp_path, content):
    assert [item.id for item in parse_sample_items(tmp_path, "bank.csv", content)] == ["q1"]


def test_footnote_row_is_an_error(tmp_path):
    context = parse_sample_file(tmp_path, "bank.csv", "id,text,points\nq1,Mean,2\nTotal,,2\n註：每題兩分,,\n")
    assert list(context.items) == ["q1"]
    assert [str(error).split(", ")[-1] for error in context.errors] == ["row 4: the question has no text"]


def test_option_columns_and_irt_parameters_are_distinguished(tmp_path):
    [item] = parse_sample_items(tmp_path, "bank.csv", "text,A,B,C,answer,a,b,c\nWhy,1,2,3,B,1.5,0.1,0.2\n")
    assert (item.options, item.a, item.c) == (("1", "2", "3"), 1.5, 0.2)


@pytest.mark.parametrize(
    "options", ["x|y|z", '"x\ny\nz"', "A.x B.y C.z", "(A)x (B)y (C)z", "A、x；B、y；C、z"]
)
@pytest.mark.parametrize("answer", ["B", "b", "2", "y", "(B)", "B. y"])
def test_options_in_one_cell_are_split(tmp_path, options, answer):
    [item] = parse_sample_items(tmp_path, "bank.csv", f"題目,選項,答案\nWhy,{options},{answer}\n")
    assert (item.options, item.answer) == (("x", "y", "z"), "B")


def test_fractional_difficulty_requires_a_direction(tmp_path):
    with pytest.raises(InvalidInputError) as error_info:
        parse_sample_file(tmp_path, "bank.csv", FRACTIONAL_DIFFICULTY_CSV)
    assert error_info.value.code == "question_file.ambiguous_difficulty"
    assert error_info.value.parameters == {"location": str(tmp_path / "bank.csv"), "value": 0.8}


@pytest.mark.parametrize(("high_means", "expected_p"), [("easy", 0.8), ("hard", 0.2)])
def test_fractional_difficulty_is_converted_to_p(tmp_path, high_means, expected_p):
    [item] = parse_sample_items(tmp_path, "bank.csv", FRACTIONAL_DIFFICULTY_CSV, high_means=high_means)
    assert item.p == expected_p


def test_integer_difficulty_is_a_level(tmp_path):
    assert parse_sample_items(tmp_path, "bank.csv", "題幹,難度\nWhy,1\nHow,4\n")[1].level == "4"


def test_all_invalid_rows_are_reported_in_one_error(tmp_path):
    rows = [
        "id,text,A,B,answer,p",
        "1,Why,x,y,E,",
        "2,How,x,y,A,high",
        "3,Who,x,y,A,",
        "3,When,x,y,A,",
        "4,What,x,y,,",
        "5,So,x,y,A,2",
    ]
    with pytest.raises(InvalidInputError) as error_info:
        read_bank(write_sample_file(tmp_path, "bank.csv", "\n".join(rows)))
    expected_fragments = [
        "row 2: the answer 'E'",
        "row 3, p: 'high'",
        "row 5: the id '3'",
        "row 6: the question has no answer",
        "row 7: p:",
    ]
    assert [fragment for fragment in expected_fragments if fragment not in str(error_info.value)] == []


def test_each_sheet_has_its_own_column_mapping(tmp_path):
    sheets = {
        "說明": [["請勿更動"], ["謝謝"]],
        "單選": [["編號", "題幹", "A", "B", "答案"], [1, "Why", "x", "y", "B"]],
        "判斷": [["編號", "題幹", "答案"], [1, "So", "錯"]],
    }
    context = parse_sample_file(tmp_path, "bank.xlsx", serialize_workbook(sheets))
    keys = [(item.kind, item.answer) for item in context.items.values()]
    assert keys == [("single", "B"), ("truefalse", "false")]
    skipped_sheets = [note.location for note in context.notes if "is skipped" in str(note.message)]
    assert [location.parameters["sheet"] for location in skipped_sheets] == ["說明"]


def test_edited_key_overrides_exported_responses(tmp_path):
    stale_responses = '[{"answer":"A"},{"answer":"B","credit":0,"feedback":"Hm"}]'
    rows = [["text", "A", "B", "answer", "responses"], ["Why", "x", "y", "B", stale_responses]]
    [item] = parse_sample_items(tmp_path, "bank.xlsx", serialize_workbook({"s": rows}))
    assert list_scoring_rules(item) == [("A", 0, ""), ("B", 1, "Hm")]
