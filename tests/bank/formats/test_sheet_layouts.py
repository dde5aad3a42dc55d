"""The layouts, keys, formats and pictures of teachers' spreadsheets."""

import io

import pytest
import xlsxwriter

from tests.bank.samples import PNG, list_messages, parse_sample_file, parse_sample_items
from wenda_bank.formats.archives import build_zip
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.tabular import serialize_workbook

HEADER = ["題目", "A", "B", "答案"]


def build_workbook(rows, write_more):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as workbook:
        sheet = workbook.add_worksheet()
        for index, row in enumerate(rows):
            sheet.write_row(index, 0, row)
        write_more(workbook, sheet)
    return buffer.getvalue()


def list_questions(tmp_path, content, name="bank.csv"):
    return [(item.text, item.options, item.answer) for item in parse_sample_items(tmp_path, name, content)]


@pytest.mark.parametrize(
    "headings",
    [
        *(
            "A项,B项,C项目",
            "選項一,選項二,選項三",
            "備選答案A,備選答案B,備選答案C",
            "第1個選項,第2個選項,第3個選項",
        ),
        *(
            "選項(A),選項(B),選項(C)",
            "甲,乙,丙",
            "1,2,3",
            "①,②,③",
            "Opt 1,Opt 2,Opt 3",
            "選項,選項,選項",
            "選項,,",
        ),
        *("Choice A (required),Choice B,Choice C", "Answer 1,Answer 2,Answer 3", "Ａ．,Ｂ．,Ｃ．"),
    ],
)
def test_option_columns_are_found_by_any_usual_heading(tmp_path, headings):
    assert list_questions(tmp_path, f"題目,{headings},答案\nWhy?,x,y,z,B\n") == [
        ("Why?", ("x", "y", "z"), "B")
    ]


@pytest.mark.parametrize(
    "content",
    [
        "题目,选项一,选项一是否正确,选项二,选项二是否正确\nWhy?,x,否,y,是\n",
        "question,option 1,correct?,option 2,correct?\nWhy?,x,0,y,1\n",
        "question,correct answer,distractor 1\nWhy?,y,x\n",
        '題目,答案\n"Why?\nA.x\nB.y",B\n',
        "題目,答案\nWhy?(A)x(B)y,B\n",
        "題目,A,B,答案\nWhy?,(A) x,(B) y,(B)y\n",
        "Why?,x,y,B\n",
        "1,Why?,B,x,y\n",
    ],
)
def test_other_layouts_give_the_same_question(tmp_path, content):
    assert list_questions(tmp_path, content) == [("Why?", ("x", "y"), "B")]


def test_paper_that_is_pasted_into_a_column_is_read_with_the_keys_beside_it(tmp_path):
    rows = [["高級", "答案"], ["1、甲是？", "B"], ["(A)一 (B)二"], ["2、乙是？", "A"], ["(A)三 (B)四"]]
    assert list_questions(tmp_path, serialize_workbook({"s": rows}), "bank.xlsx") == [
        ("甲是？", ("一", "二"), "B"),
        ("乙是？", ("三", "四"), "A"),
    ]


@pytest.mark.parametrize(
    ("other_row", "expected_key"), [("Color?,red,up,on,1", "C"), ("5×6?,11,30,56,30", "A")]
)
def test_other_rows_decide_whether_a_number_is_a_position_or_a_value(tmp_path, other_row, expected_key):
    assert list_questions(tmp_path, f"題目,A,B,C,答案\n1+2?,3,2,1,3\n{other_row}\n")[0][2] == expected_key


@pytest.mark.parametrize(
    ("content", "expected_code"),
    [
        ("題目,A,B,C,答案\n1+2?,3,2,1,3\n", "ambiguous_key"),
        ("題目,A,B,C,答案\n1+2?,3,2,1,3\nColor?,red,up,on,1\n5×6?,11,30,56,30\n", "ambiguous_key"),
        ("題目,A,B,C,答案\nWhy?,x,y,z,1\nHow?,x,y,z,0\n", "zero_based_keys"),
        ("題目,甲案,乙案,答案\nWhy?,x,y,B\n", "key_without_options"),
        ("題目,A,B,答案\nWhy?,Paris,Rome,(A) Rome\n", "answer_not_option"),
    ],
)
def test_doubtful_key_is_an_error_and_a_draft(tmp_path, content, expected_code):
    context = parse_sample_file(tmp_path, "bank.csv", content)
    assert context.errors[0].message.code.endswith(expected_code)
    assert context.locations[next(iter(context.drafts))] == context.errors[0].location


def test_letter_is_a_short_answer_where_the_type_says_so(tmp_path):
    assert list_questions(tmp_path, "題型,題目,答案\n填充,Which vitamin?,C\n") == [
        ("Which vitamin?", (), "C")
    ]


def test_key_column_with_an_unknown_heading_is_not_ignored(tmp_path):
    with pytest.raises(InvalidInputError, match="'Lösung' holds the keys"):
        parse_sample_file(tmp_path, "bank.csv", "text,A,B,Lösung\nWhy?,x,y,B\n")


def test_blank_question_has_its_answer_in_an_option_column(tmp_path):
    assert list_questions(tmp_path, "題型,題目,A,B,答案\n填空题,（）是首都,北京,,A\n") == [
        ("（）是首都", (), "北京")
    ]


def test_passage_is_shared_by_the_rows_that_repeat_or_name_it(tmp_path):
    content = "題組,題組題幹,題目,答案\n,從前,甲？,一\n,從前,乙？,二\ng,後來,丙？,三\ng,,丁？,四\n,,戊？,五\n"
    items = parse_sample_items(tmp_path, "bank.csv", content)
    assert [item.passage_text for item in items] == ["從前", "從前", "後來", "後來", ""]
    assert items[0].passage == items[1].passage != ""


def test_ids_may_restart_on_each_sheet(tmp_path):
    sheets = {name: [["ID", "題目", "答案"], [1, f"{name}？", "對"]] for name in "甲乙"}
    assert len(parse_sample_items(tmp_path, "bank.xlsx", serialize_workbook(sheets))) == 2


def test_texts_are_read_as_displayed_and_statistics_by_value(tmp_path):
    def write_cells(workbook, sheet):
        for column, value, code in ((1, 1 / 3, "# ?/?"), (2, 0.8, "0%"), (3, 0.8, "0%"), (4, 0.456, "0.0")):
            sheet.write_number(1, column, value, workbook.add_format({"num_format": code}))
        sheet.write_rich_string(1, 0, "10", workbook.add_format({"font_script": 1}), "3", " < x")

    [item] = parse_sample_items(tmp_path, "bank.xlsx", build_workbook([[*HEADER, "p"]], write_cells))
    assert (item.text, item.options, item.answer, item.p) == (
        "10<sup>3</sup> &lt; x",
        ("1/3", "80%"),
        "B",
        0.456,
    )


@pytest.mark.parametrize("method", ["insert_image", "embed_image"])
def test_picture_goes_to_the_field_of_its_cell_or_column(tmp_path, method):
    def add_images(_, sheet):
        for position in ((1, 1), (2, 4), (3, 5)):
            getattr(sheet, method)(*position, "a.png", {"image_data": io.BytesIO(PNG)})

    rows = [
        [*HEADER, "附圖", "圖B"],
        ["甲？", None, "y", "A"],
        ["乙 < 丙？", "x", "y", "A"],
        ["丁？", "x", None, "B"],
    ]
    items = parse_sample_items(tmp_path, "bank.xlsx", build_workbook(rows, add_images))
    image_counts = [[text.count("<img") for text in (item.text, *item.options)] for item in items]
    assert image_counts == [[0, 1, 0], [1, 0, 0], [0, 0, 1]]
    assert items[1].text.startswith("乙 &lt; 丙？<br><img")


def test_zipped_table_has_the_pictures_that_its_cells_name(tmp_path):
    archive = build_zip(
        {"unit/a.csv": "題目,附圖,答案\n甲？,figures/1.png,一\n".encode(), "unit/figures/1.png": PNG}
    )
    context = parse_sample_file(tmp_path, "bank.zip", archive)
    [(image_name, content)] = context.images.items()
    assert ([item.text for item in context.items.values()], content) == (
        [f'甲？<br><img src="{image_name}">'],
        PNG,
    )


def test_everything_that_is_not_read_as_a_question_is_named(tmp_path):
    def add_extras(workbook, sheet):
        sheet.write("XFD3000", "stray")
        workbook.add_worksheet("說明").write("A1", "請勿更動")
        workbook.add_worksheet("舊題").hide()

    content = build_workbook([[*HEADER, "出處"], ["Why?", "x", "y", "B", "課本"]], add_extras)
    context = parse_sample_file(tmp_path, "bank.xlsx", content)
    assert (len(context.items), list_messages(context.errors)) == (1, [])
    notes = list(map(str, context.notes))
    assert [sum(name in note for note in notes) for name in ("舊題", "stray", "出處", "說明")] == [1, 1, 1, 1]


def test_hidden_rows_are_read_and_named(tmp_path):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as workbook:
        sheet = workbook.add_worksheet()
        for row_index, row in enumerate([("題目", "答案"), ("甲是？", "一"), ("乙是？", "二")]):
            sheet.write_row(row_index, 0, row)
        sheet.set_row(2, options={"hidden": True})
    context = parse_sample_file(tmp_path, "a.xlsx", buffer.getvalue())
    assert len(context.items) == 2
    assert [str(note).endswith("are read too: 3") for note in context.notes] == [True]
