"""Different layouts of options, answer keys and sections are parsed to the same questions."""

import pytest

from tests.bank.formats.word.documents import parse_document, parse_document_items

OPTIONS = ("甲", "乙", "丙", "丁")


def format_questions(first_number, last_number):
    numbers = range(first_number, last_number + 1)
    return "\n".join(f"{number}．问题{number}\nA．甲 B．乙 C．丙 D．丁" for number in numbers)


def list_draft_reasons(directory, *blocks):
    return [str(draft.reason) for draft in parse_document(directory, *blocks).drafts.values()]


@pytest.mark.parametrize(
    "options",
    [
        "A．甲\tC．丙\nB．乙\tD．丁",
        "A 甲  B 乙  C 丙  D 丁",
        "A甲\nB乙\nC丙\nD丁",
        "A、甲B、乙C、丙D、丁",
        "A．甲 B、乙 C，丙 D．丁",
        "A．甲\nB．乙\nC．丙\nD 丁",
        "A．甲 B．乙 C丙 D．丁",
        "A:甲B:乙\nC:丙D:丁",
        "A.A.甲 B.B.乙 C.C.丙 D.D.丁",
        "○A.甲 ○B.乙 ○C.丙 ○D.丁",
        "A.甲 B.乙 C.丙 D.丁 E.",
        "(A)甲 (B)乙 (C)丙 (D)丁【99會考】",
        "A．甲 B．乙 C．丙 D．丁\n（试题结束，请检查）\n数学试卷 第1页 共2页",
        [["A．甲", "C．丙"], ["B．乙", "D．丁"]],
        [list(OPTIONS), list("ABCD")],
    ],
)
def test_option_layouts(tmp_path, options):
    [item] = parse_document_items(tmp_path, "1．问题", options, "【答案】C")
    assert (item.text, item.options, item.answer) == ("问题", OPTIONS, "C")


def test_table_rows_are_options_only_under_an_option_heading(tmp_path):
    rows = [["A", "加热", "变红"], ["B", "冷却", "变蓝"]]
    first, second = parse_document_items(
        tmp_path,
        *("1．问题", [["选项", "操作", "现象"], *rows], "【答案】B"),
        *("2．问题", [["物质", "操作", "现象"], *rows], "A．酸 B．碱\n【答案】B"),
    )
    assert first.options == ("操作：加热；现象：变红", "操作：冷却；现象：变蓝")
    assert (second.options, second.text.count("<tr>")) == (("酸", "碱"), 3)


def test_letters_within_text_are_not_option_labels(tmp_path):
    first, second = parse_document_items(
        tmp_path,
        "1．问题\nA．维生素B．和铁　B．维生素C、D\n【答案】B\n2．点A、点B、点C中，最远的是点____\n【答案】B",
    )
    assert (first.options, second.options) == (("维生素B．和铁", "维生素C、D"), ())


@pytest.mark.parametrize(
    "key",
    [
        ["参考答案：1-4 BADC"],
        ["答案：1.B 2.A 3.D 4.C"],
        ["答案：1-2 BA\n3.D\n4.C"],
        ["答案：1-4 BADC\n1．因为如此"],
        ["参 考 答 案\n1-2 BA 3.D 4.C"],
        ["七年级数学参考答案（A卷）\n1-4 badc"],
        ["《解答》\n第1-2题：BA；第3～4题：DC。"],
        ["参考答案\n一、选择题\nBADC"],
        ["参考答案\n一、BADC"],
        ["参考答案\n题号\t1\t2\t3\t4\n答案\tB\tA\tD\tC"],
        ["参考答案", [["选择题", "", "", "", ""], ["题号", *"1234"], ["答案", *"BADC"]]],
        [[["题号", *"1234"], ["答案", "", "", "", ""]], "参考答案\n1-4 BADC"],
        [[["题号", *"1234"], ["答案", *"BADC"]]],
    ],
)
def test_answer_key_layouts(tmp_path, key):
    items = parse_document_items(tmp_path, "一、选择题", format_questions(1, 4), *key)
    assert [(item.text, item.options, item.answer) for item in items] == [
        (f"问题{number}", OPTIONS, answer) for number, answer in enumerate("BADC", 1)
    ]


@pytest.mark.parametrize(
    "question",
    [
        "1．问题 A．甲 B．乙（答案：B）",
        "1．问题 (A)甲 (B)乙\n《答案》B",
        "1．问题\nA．甲 B．乙\n解：A 不对，故选B．",
        "1．问题\nA．甲 B．乙\n答：B",
        "1．（B）问题 (A)甲 (B)乙",
    ],
)
def test_inline_answer_layouts(tmp_path, question):
    [item] = parse_document_items(tmp_path, question)
    assert (item.text, item.options, item.answer) == ("问题", ("甲", "乙"), "B")


def test_answer_in_the_stem_is_replaced_by_a_blank(tmp_path):
    items = parse_document_items(
        tmp_path, "1．首都是（B），在北方。\nA．沪 B．京\n2．质数有（A、B）\nA．2 B．3\n3．天蓝（正确）"
    )
    assert [(item.text, item.answer) for item in items] == [
        ("首都是（　），在北方。", "B"),
        ("质数有（　）", "AB"),
        ("天蓝（　）", "true"),
    ]


@pytest.mark.parametrize(
    "paper",
    [
        "一、精心选一选\n{}\n二、明辨真伪\n1.天蓝\n2.草红\n参考答案\n一、1.B 2.A\n二、明辨真伪\n1.√ 2.×",
        "（一）单选题\n{}\n答案：1.B 2.A\n（二）判断题\n1.天蓝\n2.草红\n答案：1.√ 2.×",
        "第Ⅰ卷\n{}\n第Ⅱ卷（非选择题）\n用黑色笔作答。\n二、判断题\n3.天蓝\n4.草红\n参考答案\n1-4 BA√×",
    ],
)
def test_section_layouts(tmp_path, paper):
    items = parse_document_items(tmp_path, paper.format(format_questions(1, 2)))
    assert [(item.options, item.answer) for item in items] == [
        (OPTIONS, "B"),
        (OPTIONS, "A"),
        ((), "true"),
        ((), "false"),
    ]


def test_questions_after_an_inline_key_are_read(tmp_path):
    items = parse_document_items(
        tmp_path, format_questions(1, 2), "3．为什么？\n答案：1.B 2.A", format_questions(4, 4), "【答案】D"
    )
    assert [item.answer for item in items] == ["B", "A", "", "D"]


def test_key_heading_below_each_question_is_its_marker(tmp_path):
    items = parse_document_items(
        tmp_path, format_questions(1, 1), "参考答案\nABD", format_questions(2, 2), "参考答案\nBCD"
    )
    assert [item.answer for item in items] == ["ABD", "BCD"]


def test_numeric_answers_on_one_line_are_split(tmp_path):
    items = parse_document_items(
        tmp_path, "一、填空题\n1．甲__\n2．乙__\n3．丙__\n参考答案\n1.25  2.3.5　3．约 4.5"
    )
    assert [item.answer for item in items] == ["25", "3.5", "约 4.5"]


def test_numbered_parts_in_the_key_belong_to_their_question(tmp_path):
    items = parse_document_items(
        tmp_path, "1．如图。\n1）求c\n2）求d\n2．证明。\n参考答案\n1．1）c=3\n2）d=4\n2．略"
    )
    assert [item.answer for item in items] == ["1）c=3\n2）d=4", "略"]


def test_parts_with_their_own_options_become_one_essay(tmp_path):
    text = "读短文。\n（1）问甲\nA．x B．y\n（2）问乙\nA．u B．v"
    [item] = parse_document_items(tmp_path, f"1．{text}\n【答案】A B")
    assert (item.kind, item.text, item.answer) == ("essay", text, "A B")


def test_gap_in_option_labels_makes_a_draft(tmp_path):
    messages = list_draft_reasons(tmp_path, "1．问题\nA．甲 B．乙 丙 D．丁\n【答案】B")
    assert messages == ["the option label D is repeated, out of order, or inside another option"]


def test_key_range_with_too_few_answers_makes_each_question_a_draft(tmp_path):
    messages = list_draft_reasons(tmp_path, format_questions(1, 3), "参考答案\n1-3 AB")
    assert messages == ["the answer '1-3 AB' is none of the options A to D"] * 3


def test_function_argument_in_the_stem_is_not_an_answer(tmp_path):
    [message] = list_draft_reasons(tmp_path, "1．求P(A)\nA．1 B．0")
    assert message.startswith("no answer was found")


def test_each_row_of_a_question_table_is_one_question(tmp_path):
    rows = [
        ["题号", "答案", "题目"],
        ["1", "O", "活动包括：\n2．游泳是什么？\n3．潜水"],
        ["2", "3", "问题 (1)甲 (2)乙 (3)丙 (4)丁"],
    ]
    assert [(item.text, item.options, item.answer) for item in parse_document_items(tmp_path, rows)] == [
        ("活动包括：\n2．游泳是什么？\n3．潜水", (), "true"),
        ("问题", OPTIONS, "C"),
    ]
