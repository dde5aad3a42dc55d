"""Reading numbered questions from Word documents."""

import io
import shutil
import subprocess

import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import RGBColor

from tests.bank.formats.word.documents import build_document, parse_document, parse_document_items
from tests.bank.samples import PNG, parse_sample_items, write_sample_file
from wenda_bank.formats import read_bank
from wenda_bank.images import compute_image_name
from wenda_runtime.errors import InvalidInputError

PAPER_WITH_MARKERS = """七年级期中测试
注意事项：
1．答题前填写姓名。
2．不得使用计算器。
一、选择题（本大题共2小题，每小题3分，共6分）
1．如图，点A、B、C在一条直线上，则（　　）
A．AB＜AC	B．AB＞AC
C．AB＝AC	D．无法确定
【答案】A【解析】分两步：
1. 画图
2. 比较
【难度】0.85
【知识点】线段、比较大小
2.2019年是平年吗？ A.是 B.不是
答案：Ａ
二、填空題
3、（4分）一半是____。
0.5倍也可以。
【答案】0.5【難度】易
三、解答題
4. 證明：
(1) 甲；(2) 乙。
【詳解】略"""
THREE_QUESTIONS = "\n".join(f"{number}. 第{number}問 (A)甲 (B)乙 (C)丙" for number in (1, 2, 3))


def list_keys_and_option_counts(items):
    return [(item.answer, len(item.options)) for item in items]


@pytest.fixture(scope="module")
def paper_items(tmp_path_factory):
    return parse_document_items(tmp_path_factory.mktemp("word"), PAPER_WITH_MARKERS, high_means="easy")


def test_numbered_instructions_are_not_questions(paper_items):
    assert len(paper_items) == 4


def test_point_names_in_the_stem_are_not_option_labels(paper_items):
    assert paper_items[0].text == "如图，点A、B、C在一条直线上，则（　　）"
    assert paper_items[0].options == ("AB＜AC", "AB＞AC", "AB＝AC", "无法确定")


def test_markers_and_section_heading_set_the_fields(paper_items):
    item = paper_items[0]
    assert (item.answer, item.points, item.p, item.type) == ("A", 3, 0.85, "选择题")
    assert (item.explanation, list(item.concepts)) == ("分两步：\n1. 画图\n2. 比较", ["线段", "比较大小"])


def test_stem_may_start_with_a_year(paper_items):
    item = paper_items[1]
    assert (item.text, item.options, item.answer) == ("2019年是平年吗？", ("是", "不是"), "A")


def test_line_that_starts_with_a_decimal_continues_the_question(paper_items):
    item = paper_items[2]
    assert item.text == "一半是____。\n0.5倍也可以。"
    assert (item.kind, item.answer, item.points, item.level) == ("short", "0.5", 4, "易")


def test_numbered_parts_of_an_essay_are_not_options(paper_items):
    item = paper_items[3]
    assert (item.text, item.kind, item.explanation) == ("證明：\n(1) 甲；(2) 乙。", "essay", "略")


@pytest.mark.parametrize(
    "key",
    [
        ["參考答案\n1-3 BAC"],
        ["答案：\n1.B 2.A 3.C"],
        ["期中考參考答案與解析\n1．B【解析】見 2. 節\n2．【答案】A\n3．第3問\n【解答】算一算，故選：C．"],
        ["Answer key\n1B 2A 3C"],
        ["参考答案", [["题号", "1", "2", "3"], ["答案", "B", "A", "C"]], "2. 因为如此"],
        ["参考答案", [["题号", "答案"], ["1", "B"], ["2", "A"], ["3", "C"]]],
    ],
)
def test_answer_key_at_the_end_is_assigned(tmp_path, key):
    items = parse_document_items(tmp_path, THREE_QUESTIONS, *key)
    assert list_keys_and_option_counts(items) == [("B", 3), ("A", 3), ("C", 3)]
    assert items[2].options == ("甲", "乙", "丙")


def test_key_heading_words_in_an_explanation_do_not_start_a_key(tmp_path):
    items = parse_document_items(
        tmp_path, "1. 甲 A.x B.y\n【答案】A【解析】\n與參考答案一致\n2. 乙 A.x B.y\n【答案】B"
    )
    assert list_keys_and_option_counts(items) == [("A", 2), ("B", 2)]


@pytest.mark.parametrize(
    "answer", ["答案　B\n解析　因為", "正确答案：B 解析：因為", "[答案] B\n【小問1詳解】因為"]
)
def test_marker_variants_are_recognized(tmp_path, answer):
    [item] = parse_document_items(tmp_path, f"1. 甲 A.x B.y\n{answer}")
    assert (item.options, item.answer, item.explanation) == (("x", "y"), "B", "因為")


def test_question_numbers_may_restart_in_each_section(tmp_path):
    paper = "一、是非題\n1. 甲\n2. 乙\n二、多選題\n1. 丙\nA. x\nB. y\nC. z\n三、問答題\n1. 丁\n2. 戊"
    items = parse_document_items(
        tmp_path, paper, "參考答案\n一、是非題 1.○ 2.×\n二、多選題\n1. A、C\n三、問答題\n2. 因為\n所以"
    )
    assert list_keys_and_option_counts(items) == [
        ("true", 0),
        ("false", 0),
        ("AC", 3),
        ("", 0),
        ("因為\n所以", 0),
    ]


def test_answers_in_brackets_are_extracted(tmp_path):
    items = parse_document_items(
        tmp_path,
        "（ B ）1. 何者 (A)甲 (B)乙\n( 3 ) 2. 何者 ①甲 ②乙 ③丙\n3. 是（ A ）。\nA、甲 B、乙\n4. 對嗎（√）",
    )
    assert list_keys_and_option_counts(items) == [("B", 2), ("C", 3), ("A", 2), ("true", 0)]
    assert items[2].text == "是（　）。"


def test_passage_is_assigned_to_its_question_range(tmp_path):
    format_question = "{}. 問{} A.甲 B.乙\n【答案】A".format
    items = parse_document_items(
        tmp_path,
        format_question(1, 1),
        "閱讀下文，回答第2～3題。\n從前有座山。",
        format_question(2, 2),
        format_question(3, 3),
        format_question(4, 4),
    )
    assert [item.passage_text for item in items] == ["", "從前有座山。", "從前有座山。", ""]
    assert items[1].passage == items[2].passage != ""


def test_automatic_numbering_labels_questions_and_options(tmp_path):
    def add_numbered_paragraphs(document):
        levels = "".join(
            f'<w:lvl w:ilvl="{level}"><w:start w:val="1"/><w:numFmt w:val="{number_format}"/>'
            f'<w:lvlText w:val="%{level + 1}."/></w:lvl>'
            for level, number_format in enumerate(["decimal", "upperLetter"])
        )
        numbering = document.part.numbering_part.element
        numbering.insert(
            0, parse_xml(f'<w:abstractNum {nsdecls("w")} w:abstractNumId="90">{levels}</w:abstractNum>')
        )
        list_id = numbering.add_num(90).numId
        for level, text in [(0, "One"), (1, "x"), (1, "y"), (0, "Two"), (1, "u"), (1, "v")]:
            paragraph_element = document.add_paragraph(text).paragraph_format.element
            properties = paragraph_element.get_or_add_pPr().get_or_add_numPr()
            properties.get_or_add_ilvl().val, properties.get_or_add_numId().val = level, list_id

    items = parse_document_items(tmp_path, add_numbered_paragraphs, "Answers\n1. B\n2. A")
    assert [(item.text, item.options, item.answer) for item in items] == [
        ("One", ("x", "y"), "B"),
        ("Two", ("u", "v"), "A"),
    ]


def test_images_tables_formatting_and_equations_are_preserved(tmp_path):
    def add_stem(document):
        paragraph = document.add_paragraph("1. H")
        paragraph.add_run("2").font.subscript = True
        paragraph.add_run("   ").underline = True
        paragraph.add_run().add_picture(io.BytesIO(PNG), 95250)
        fraction = (
            "<m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>x&lt;2</m:t></m:r></m:den></m:f>"
        )
        paragraph.paragraph_format.element.append(parse_xml(f"<m:oMath {nsdecls('m')}>{fraction}</m:oMath>"))
        ole = '<o:OLEObject xmlns:o="urn:schemas-microsoft-com:office:office" ProgID="Equation.DSMT4"/>'
        paragraph.add_run().element.append(parse_xml(f"<w:object {nsdecls('w')}>{ole}</w:object>"))

    context = parse_document(tmp_path, add_stem, [["x", "1"]], [["A. yes", "B. no"]], "【答案】B")
    [item] = context.items.values()
    assert item.text == (
        rf'H<sub>2</sub>___<img src="{compute_image_name(PNG)}" width="10" height="10">'
        r"\(\frac{1}{x&lt;2}\)"
        "[Equation.DSMT4 object]<table><tbody><tr><td>x</td><td>1</td></tr></tbody></table>"
    )
    assert item.options == ("yes", "no")
    assert [str(note).split(", ")[-1] for note in context.notes] == [
        "question 1: the Equation.DSMT4 object cannot be converted"
    ]


def test_question_without_a_key_is_a_draft_and_one_without_a_number_is_read(tmp_path):
    context = parse_document(tmp_path, "1. 甲 A.x B.y\n2. 乙 A.x B.y\n【答案】A\n丙 A.x B.y\n【答案】B")
    [draft] = context.drafts.values()
    assert (draft.item.text, draft.reason.code) == ("甲", "question_file.answer_not_found")
    assert [(item.text, item.answer) for item in context.items.values()] == [("乙", "A"), ("丙", "B")]
    assert list(context.source_texts.values())[:2] == ["1. 甲 A.x B.y", "2. 乙 A.x B.y\n【答案】A"]


def test_solution_in_a_table_gives_the_key(tmp_path):
    items = parse_document_items(
        tmp_path,
        *("1．4的相反数是（　）\nA．﹣4 B．4", [["考点：", "相反数．"], ["解答：", "解：变号．\n故选A．"]]),
        *("2．9的平方是（　）\nA．3 B．81", [["考点：", "平方．"], ["解答：", "故选B．"]]),
    )
    assert [(item.options[-1], item.answer, *item.concepts) for item in items] == [
        ("4", "A", "相反数"),
        ("81", "B", "平方"),
    ]


def test_paper_inside_a_layout_table_is_read(tmp_path):
    items = parse_document_items(tmp_path, [["一、判断题"], ["1．天是蓝的（√）"], ["2．草是红的（×）"]])
    assert [item.answer for item in items] == ["true", "false"]


def test_underlined_text_in_a_blank_is_the_answer(tmp_path):
    def add_question(document):
        paragraph = document.add_paragraph("1．最大的行星是")
        for text in ("　", "木星", "　"):
            paragraph.add_run(text).underline = True
        paragraph.add_run("。")

    [item] = parse_document_items(tmp_path, "一、填空题", add_question)
    assert (item.text, item.answer) == ("最大的行星是____。", "木星")


def build_colored_questions(keys):
    def add_questions(document):
        for number, key in enumerate(keys, 1):
            document.add_paragraph(f"{number}．问题{number}")
            for letter in "ABC":
                font = document.add_paragraph().add_run(f"{letter}．选项{letter.lower()}").font
                if letter == key:
                    font.bold, font.color.rgb = True, RGBColor(255, 0, 0)

    return add_questions


def test_colored_options_are_keys_if_the_paper_uses_them_throughout(tmp_path):
    items = parse_document_items(tmp_path, build_colored_questions("BCA"))
    assert [(item.answer, item.options) for item in items] == [
        (key, ("选项a", "选项b", "选项c")) for key in "BCA"
    ]


def test_one_colored_option_is_not_trusted(tmp_path):
    context = parse_document(tmp_path, build_colored_questions("-C-"))
    assert not context.items
    assert list(context.drafts.values())[1].reason.code == "paper.unconfirmed_key"


@pytest.mark.parametrize(
    ("instruction_parts", "expected"),
    [
        ([r" eq \f(1,", r"\r(3,x))"], r"\(\frac{1}{\sqrt[3]{x}}\)"),
        ([r"EQ \o\al(\s\up4(2),\s\do4(1))"], r"\({}^{2}_{1}\)"),
        ([r"eq \b\lc\{(\a\al\co1(x=1,y=2))"], r"\(\left\{\begin{matrix}x=1\\y=2\end{matrix}\right.\)"),
        ([r"eq \o\ac(○,2)"], r"\(②\)"),
        ([r"eq \d\fo10()"], "[EQ field]"),
    ],
)
def test_eq_fields_become_tex(tmp_path, instruction_parts, expected):
    def add_question(document):
        paragraph = document.add_paragraph("1．求")
        boundary = f'<w:fldChar {nsdecls("w")} w:fldCharType="{{}}"/>'.format
        instructions = (f"<w:instrText {nsdecls('w')}>{part}</w:instrText>" for part in instruction_parts)
        for xml in (boundary("begin"), *instructions, boundary("end")):
            paragraph.add_run().element.append(parse_xml(xml))

    [item] = parse_document_items(tmp_path, add_question)
    assert item.text == f"求{expected}"


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_doc_file_is_converted_with_libreoffice(tmp_path):
    path = write_sample_file(tmp_path, "exam.docx", build_document(THREE_QUESTIONS, "答案：1-3 BAC"))
    profile_option = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    subprocess.run(
        ["soffice", profile_option, "--headless", "--convert-to", "doc", path], cwd=tmp_path, check=True
    )
    assert read_bank(path.with_suffix(".doc")) == read_bank(path)


def test_doc_file_without_libreoffice_gets_advice(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InvalidInputError, match=r"save it as \.docx"):
        read_bank(write_sample_file(tmp_path, "exam.doc", b"\xd0\xcf\x11\xe0"))


def test_text_file_with_the_same_layout_is_read(tmp_path):
    content = "1、下列哪个城市是首都\nA、上海\nB、北京\n答案：B\n".encode("gbk")
    assert list_keys_and_option_counts(parse_sample_items(tmp_path, "exam.txt", content)) == [("B", 2)]
