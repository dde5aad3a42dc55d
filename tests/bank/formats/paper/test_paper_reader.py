"""The most consistent reading of a paper is chosen, and a question that cannot be verified is a draft."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wenda_bank.formats.paper.reader import read_numbered_text
from wenda_bank.formats.parse_context import ParseContext
from wenda_runtime.errors import InvalidInputError

OPTIONS = "A．甲 B．乙 C．丙 D．丁"


def parse_paper(text):
    """Parse `text`, in which `|` separates lines and `@` stands for four options."""
    context = ParseContext("paper", high_means="easy")
    read_numbered_text(text.replace("|", "\n").replace("@", OPTIONS), context)
    return context


def parse_items(text):
    context = parse_paper(text)
    assert not context.drafts
    return list(context.items.values())


@pytest.mark.parametrize(
    "paper",
    [
        pytest.param("1\t首问|@|答案：B|2\t次问|@|答案：D", id="tab after the number"),
        pytest.param("1．首问|@|答案：B|2次问|@|答案：D", id="missing stop"),
        pytest.param("首问|@|答案：B|次问|@|答案：D", id="no numbers"),
        pytest.param("(1)首问|@|答案：B|(2)次问|@|答案：D", id="numbers in parentheses"),
        pytest.param("第1题 首问|@|答案B|第2题 次问|@|答案D", id="numbers in words"),
        pytest.param("1．首问 @ 答案：B 2．次问 @ 答案：D", id="one line"),
        pytest.param("1．首问|答案：B|@|2．次问|答案：D|@", id="key above the options"),
        pytest.param("7．首问|@|答案：B|1．次问|@|答案：D", id="restart without a heading"),
        pytest.param("1．首问|@|答案：B|第二章 光|1．次问|@|答案：D", id="chapter title"),
        pytest.param(
            "1．首问|@|我的答案：A 正确答案：B|2．次问|@|我的答案：C 正确答案：D", id="saved attempt"
        ),
        pytest.param("1．首问|@|2．次问|@|期中测验答案（甲卷）|1．B　2．D", id="key under the title"),
        pytest.param("[单选]1.首问|@|答案:B|分数:2|###|[单选]2.次问|@|答案:D", id="type first"),
        pytest.param("1．首问|@|2．次问|@|［参考答案：1.B 2.D］", id="key in brackets"),
        pytest.param("1．首问|@|2．次问|@|单选题参考答案（1-2）：1-2）BD", id="key after its title"),
        pytest.param("1．首问|@|2．次问|@|【1题答案】|【答案】B|【2题答案】|【答案】D", id="labeled answers"),
        pytest.param(
            "1．首问|@|2．次问|A 甲|B 乙|C 丙|D 丁|参考答案|1．B 2．D", id="bare label above a heading"
        ),
        pytest.param("1．首问|@|2．次问|@|1．B 2．D", id="key without a heading"),
        pytest.param("一、选择题|题号 1 2 3|答案 B D A|1．首问|@|2．次问|@", id="key above the questions"),
        pytest.param(
            "1．首问|@|2．次问|@|【答案】1. B  2. D|【解析】|【1题详解】|故选B。|【2题详解】|故选D。",
            id="group",
        ),
        pytest.param("1．首问|@|2．次问|@|解析版|1．首问|@|【答案】B|2．次问|@|【答案】D", id="solved copy"),
        pytest.param(
            "1．首问|@|【答案】B【解析】1．先看|2．再看|2．次问|@|【答案】D", id="list in a solution"
        ),
        pytest.param(
            "1．首问|A．甲 B．乙（正确答案） C．丙 D．丁|2．次问|A．甲|B．乙|C．丙|D．丁 √", id="annotated"
        ),
    ],
)
def test_layouts_give_the_same_questions(paper):
    assert [(item.text, item.options, item.answer) for item in parse_items(paper)] == [
        ("首问", tuple("甲乙丙丁"), "B"),
        ("次问", tuple("甲乙丙丁"), "D"),
    ]


@pytest.mark.parametrize(
    ("paper", "reason"),
    [
        ("1．问|@|【答案】B【解析】故选C。", "paper.conflicting_keys"),
        ("1．问（A）|@|答案：B", "paper.conflicting_keys"),
        ("1．问|@|答案：E", "question_file.answer_not_option"),
        ("1．问|@|答案：A或B", "question_file.answer_not_option"),
        ("1．问|@|答案：A→C", "question_file.answer_not_option"),
        ("1．问|@|答案：B（原为C）", "question_file.answer_not_option"),
        ("1．问|A．2 B．3 C．4|答案：2", "question_file.answer_not_option"),
        ("1．问|@|参考答案|1．A、甲不对；B、乙也不对", "question_file.answer_not_option"),
        ("1．问|@|我的答案：B", "question_file.answer_not_found"),
        ("1．排序|@|答案：CABD", "paper.key_is_sequence"),
        ("1．（B）与（D）是器官|@", "paper.several_keys_in_stem"),
        ("一、单选题|1．问|@|答案：AB", "paper.several_keys_for_single_choice"),
        ("1．问|A．甲 B．乙 C．丙 C．丁|答案：C", "paper.stray_option"),
        ("1．问|A．甲　B．　C．丙　D．丁|答案：C", "paper.empty_option"),
        ("1．问|A．甲乙 B．甲乙 C．丙丁|答案：A", "paper.distractor_equals_key"),
        ("一、选择题|1．问 (1)甲 (2)乙 (3)丙|答案：(1)|多出的一行", "question_file.options_not_found"),
        ("1．问|@|答案：A B均给分", "paper.amended_key"),
        ("1．问|@|答案：A、B皆可", "paper.amended_key"),
        ("1．问|@|答案：B|更正答案：C", "paper.amended_key"),
        ("1．问|@|答案：A|B|D", "question_file.answer_not_option"),
        ("1．问（　）|答案：C", "question_file.options_not_found"),
        ("一、判断题|1．天是蓝的", "question_file.answer_not_found"),
        ("1．问|@|" + "这一段没有标记，其实是解析。" * 3, "paper.text_after_options"),
        (
            "1．光速是多少|A．一 B．二|解析版|1．光速是多少|A．二 B．一|【答案】A",
            "paper.solution_for_other_question",
        ),
    ],
)
def test_unverified_question_is_a_draft_with_its_reason(paper, reason):
    context = parse_paper(paper)
    assert (context.items, [draft.reason.code for draft in context.drafts.values()]) == ({}, [reason])


@pytest.mark.parametrize(
    ("numbers", "expected_keys"),
    [((1, 2, 2, 3), ["A"]), ((1, 2, 4, 5), ["A", "B"])],
    ids=["repeated", "skipped"],
)
def test_key_is_not_trusted_after_a_numbering_error(numbers, expected_keys):
    questions = "|".join(f"{number}．问{index}|@" for index, number in enumerate(numbers))
    context = parse_paper(f"{questions}|参考答案|1-4 ABCD")
    assert [item.answer for item in context.items.values()] == expected_keys
    assert len(context.drafts) == 4 - len(expected_keys)


def test_key_for_one_of_two_equal_papers_is_not_guessed():
    context = parse_paper("1．甲问|@|2．乙问|@|1．丙问|@|2．丁问|@|参考答案|1.A 2.B")
    assert (len(context.items), len(context.drafts)) == (0, 4)


def test_keys_for_two_papers_are_assigned_in_order():
    items = parse_items("1．甲问|@|2．乙问|@|1．丙问|@|2．丁问|@|参考答案|1.A 2.B|1.C 2.D")
    assert [item.answer for item in items] == list("ABCD")


def test_several_correct_options_under_a_plain_choice_heading_are_multiple_choice():
    [item] = parse_items("一、选择题|1．问|@|答案：AC")
    assert (item.kind, item.answer) == ("multiple", "AC")


@pytest.mark.parametrize("separator", ["", " ", "、", ", ", "；", "｜", "和"])
def test_every_letter_of_a_key_is_read(separator):
    [item] = parse_items(f"1．问|@|[答案]{separator.join('ABD')}")
    assert item.answer == "ABD"


def test_option_text_in_the_brackets_is_the_key():
    items = parse_items("1．首问（乙）|@|2．次问（甲 丁）。|@")
    assert [(item.text, item.answer) for item in items] == [("首问（　）", "B"), ("次问（　）。", "AD")]


def test_solution_that_repeats_the_stem_gives_only_its_conclusion():
    stem = "1．（3分）边长是7的正方形，周长是______．"
    [item] = parse_items(
        f"一、填空题|{stem}|参考答案与试题解析|一、填空题|{stem}|【解答】解：7×4，|故答案为：28．"
    )
    assert (item.answer, item.points) == ("28", 3)


@pytest.mark.parametrize(
    ("solution", "expected_answer"),
    [
        ("解答：28", "28"),
        ("【解答】28", "28"),
        ("解答：因为有四条边，所以相加", ""),
        ("正确答案：第1空:|28", "28"),
        ("答案：第1空:28 第2空:49", "28；49"),
    ],
)
def test_answer_of_a_blank_excludes_labels_and_reasoning(solution, expected_answer):
    context = parse_paper(f"1．周长是______．|{solution}")
    assert "".join(item.answer for item in context.items.values()) == expected_answer


def test_key_after_the_solution_marker():
    [item] = parse_items("1．问|@|解答：B|解析：乙最大")
    assert (item.answer, item.explanation) == ("B", "乙最大")


def test_digit_keys_after_the_numbers():
    keys = ["2", "4", "1", "134"]
    items = parse_items(
        "|".join(f"{number}. ({key}) 问{number}？①甲②乙③丙④丁" for number, key in enumerate(keys, 1))
    )
    assert [(item.text, item.options, item.answer) for item in items] == [
        (f"问{number}？", tuple("甲乙丙丁"), key) for number, key in enumerate(["B", "D", "A", "ACD"], 1)
    ]


@pytest.mark.parametrize("key", ["1.A 2.B 3.C", "1.A|2.B|3.C"])
@pytest.mark.parametrize("erratum", ["更正：第2题答案为D", "备注：第2题一律给分"])
def test_erratum_makes_a_draft_of_the_question_that_it_names(key, erratum):
    context = parse_paper(f"1．首问|@|2．次问|@|3．末问|@|参考答案|{key}|{erratum}")
    assert [item.answer for item in context.items.values()] == ["A", "C"]
    assert [draft.reason.code for draft in context.drafts.values()] == ["paper.amended_key"]


@pytest.mark.parametrize("key", ["13", "1,3", "(1)(3)", "①③"])
def test_key_with_several_digit_labels(key):
    [item] = parse_items(f"一、复选题|1．问 (1)甲 (2)乙 (3)丙 (4)丁|答案：{key}")
    assert (item.options, item.answer) == (tuple("甲乙丙丁"), "AC")


def test_radicals_become_han_characters():
    [item] = parse_items("⼀、单选题（每题2分）|1．⼩⻨|@|答案：A")
    assert (item.text, item.points) == ("小麦", 2)


def test_sentence_that_mentions_the_answer_is_not_a_key_heading():
    [item] = parse_items(
        "1．光速是多少|@|参考答案|1．光速是多少|@|【分析】逐项比较，|其中最大的即为正确答案．|故选：D。"
    )
    assert item.answer == "D"


def test_options_that_a_false_marker_cuts_off_make_a_draft():
    context = parse_paper("(A)1．首问|@|(B)2．次问|A．甲|B．乙|C．丙|答案 题 目|D．丁|(C)3．末问|@")
    assert [item.text for item in context.items.values()] == ["首问", "末问"]
    assert [draft.reason.code for draft in context.drafts.values()] == ["paper.stray_option"]


def test_count_mismatch_makes_a_draft_of_the_question_before_the_gap():
    context = parse_paper("一、简答题（共3小题）|1．为什么天是蓝的？|Z．为什么草是绿的？|3．为什么花是红的？")
    assert [item.text for item in context.items.values()] == ["为什么花是红的？"]
    assert [draft.reason.code for draft in context.drafts.values()] == ["paper.count_mismatch"]


def test_count_mismatch_without_a_gap_keeps_the_questions():
    assert len(parse_items("一、选择题（共10小题）|1．首问|@|答案：A|2．次问|@|答案：B")) == 2


def test_long_answer_lines_belong_to_their_question():
    [item] = parse_items(f"1．为什么？|{'_' * 5000}")
    assert len(item.text) == 5005


def test_heading_gives_points_by_range_and_by_blank():
    items = parse_items(
        "一、選擇題（第1題2分，第2～3題每題4分）|1．甲|@|答案：A|2．乙|@|答案：A|3．丙|@|答案：A"
        "|二、填充題（每格5分）|1．有____個面、____個頂點|答案：6、8"
    )
    assert [item.points for item in items] == [2, 4, 4, 10]


def test_wrong_count_in_a_heading_is_reported():
    context = parse_paper("一、选择题（共3小题）|1．甲|@|答案：A|2．乙|@|答案：B")
    assert [str(note.message) for note in context.notes] == [
        "the heading '选择题' announces 3 questions, but 2 were found"
    ]


def test_group_shares_the_options_above_it():
    items = parse_items("（1～2题共用备选答案）|@|1．首问|2．次问|答案：1.C 2.A")
    assert [(len(item.options), item.answer, item.passage_text) for item in items] == [
        (4, "C", ""),
        (4, "A", ""),
    ]


def test_blanks_of_a_passage_become_questions():
    items = parse_items(
        "二、语法填空|阅读下面短文。|It ___1___ (be) cold, ___2___ we left.|【答案】1. was|2. so"
    )
    assert [(item.text, item.answer) for item in items] == [("(1)", "was"), ("(2)", "so")]
    assert "___2___ we left" in items[1].passage_text


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    keys=st.lists(st.sampled_from("ABCD"), min_size=3, max_size=8),
    number_format=st.sampled_from(["{}．", "{}. ", "{}、", "{}\t", "第{}题 "]),
    option_format=st.sampled_from(["{}．{} ", "({}){}　", "{}、{}|", "{}.{}", "{}：{}|"]),
    has_final_key=st.booleans(),
    deleted_index=st.none() | st.integers(0, 60),
)
def test_no_wrong_key_is_stored_even_if_a_line_is_lost(
    keys, number_format, option_format, has_final_key, deleted_index
):
    options = "".join(
        map(option_format.format, "ABCD", ["红色", "绿色", "蓝色", "白色"], strict=True)
    ).rstrip("|")
    lines = []
    for number, key in enumerate(keys, 1):
        lines += [
            f"{number_format.format(number)}物体{'甲乙丙丁戊己庚辛'[number - 1]}的颜色是（　）",
            *options.split("|"),
        ]
        lines += [] if has_final_key else [f"答案：{key}"]
    if has_final_key:
        lines += ["参考答案", *(f"{number}．{key}" for number, key in enumerate(keys, 1))]
    if deleted_index is not None:
        del lines[deleted_index % len(lines)]
    items = parse_paper("|".join(lines)).items.values()
    expected_keys = {
        f"物体{name}的颜色是（　）": key for name, key in zip("甲乙丙丁戊己庚辛", keys, strict=False)
    }
    assert all(item.answer == expected_keys.get(item.text) for item in items)
    assert len(items) >= len(keys) - (0 if deleted_index is None else 2)


FRAGMENTS = [
    *(
        "1．",
        "2．",
        "3.5",
        "(1)",
        "（　）",
        "（B）",
        "A．",
        "B．",
        "C ",
        "①",
        "甲",
        "x",
        "√",
        "__",
        "1-3 ",
        "AB",
        "@",
        " ",
    ),
    *(
        "|",
        "|",
        "|",
        "一、",
        "选择题",
        "填空题",
        "答案：",
        "【解析】",
        "参考答案",
        "故选B。",
        "阅读下文，回答1～2题",
        "【1题详解】",
    ),
]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=30))
def test_any_text_gives_valid_items_or_a_refusal(fragments):
    with suppress(InvalidInputError):
        for item in parse_paper("".join(fragments)).items.values():
            assert not item.options or "A" <= min(item.answer) <= max(item.answer) < chr(
                ord("A") + len(item.options)
            )
