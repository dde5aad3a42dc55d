"""Reading papers from PDF files that Chromium prints."""

import io
import shutil

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from tests.bank.samples import parse_sample_file
from tests.console.harness import CHROMIUM_NAMES
from wenda_runtime.errors import InvalidInputError

LONG_STEM = "这是一道很长的题目，它的题干要折成好几行才能排下，" * 3 + "请选出正确的一项（　）"


@pytest.fixture(scope="module")
def print_pdf():
    if not (executable := next(filter(None, map(shutil.which, CHROMIUM_NAMES)), None)):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=executable).new_page()

        def print_html(html, **options):
            page.set_content(f'<body lang="zh-Hans" style="font: 14px/1.6 serif">{html}')
            return page.pdf(margin=dict.fromkeys(("top", "bottom", "left", "right"), "2cm"), **options)

        yield print_html


def format_questions(count):
    return "".join(
        f"<p>{number}．第{number}个：{LONG_STEM}<br>A．甲{number}　　B．乙"
        f"<br>C．丙　　D．丁<br>【答案】{'ABCD'[number % 4]}</p>"
        for number in range(1, count + 1)
    )


@pytest.mark.parametrize("column_count", [1, 2])
def test_wrapped_lines_columns_and_page_headers(tmp_path, print_pdf, column_count):
    content = print_pdf(
        f'<h2 align="center">期中测验</h2>'
        f'<div style="columns: {column_count}; gap: 30px">{format_questions(20)}</div>',
        display_header_footer=True,
        header_template='<p style="font-size: 12px">青禾中学试题</p>',
        footer_template='<p style="font-size: 12px; margin: auto">- <span class="pageNumber"></span> -</p>',
    )
    context = parse_sample_file(tmp_path, "exam.pdf", content)
    assert [("".join(item.text.split()), item.options, item.answer) for item in context.items.values()] == [
        (
            f"第{number}个：{LONG_STEM}".replace("　", ""),
            (f"甲{number}", "乙", "丙", "丁"),
            "ABCD"[number % 4],
        )
        for number in range(1, 21)
    ]


def test_scripts_fractions_figures_and_key_table(tmp_path, print_pdf):
    fraction = (
        '<span style="display: inline-block; vertical-align: middle; text-align: center; line-height: 1.1">'
        '<span style="display: block; border-bottom: 1px solid">x+1</span>2</span>'
    )
    circle = '<svg width="80" height="80"><circle cx="40" cy="40" r="30" fill="none" stroke="black"/></svg>'
    content = print_pdf(
        f"<p>1．H<sub>2</sub>O 的体积是 3 m<sup>3</sup> 吗<br>A．是　　B．否"
        f"<p>2．一半是<br>A．{fraction}　　B．零"
        f"<p>3．如图<br>{circle}<br>A．圆　　B．方<p>参考答案"
        "<table border cellpadding=9 style='border-collapse: collapse'>"
        "<tr><td>题号<td>1<td>2<td>3<tr><td>答案<td>B<td>A<td>A</table>"
    )
    first, second, third = parse_sample_file(tmp_path, "exam.pdf", content).items.values()
    assert "".join(first.text.split()) == "H<sub>2</sub>O的体积是3m<sup>3</sup>吗"
    assert (second.options[0][:4], second.options[1], third.text.count("<img")) == ("<img", "零", 1)
    assert first.answer + second.answer + third.answer == "BAA"


@pytest.mark.parametrize("vertical_alignment", ["top", "middle"])
def test_question_table_continues_across_pages(tmp_path, print_pdf, vertical_alignment):
    break_inside = "auto" if vertical_alignment == "top" else "avoid"
    rows = "".join(
        f"<tr valign={vertical_alignment} style='break-inside: {break_inside}'>"
        f"<td>{number}<td>{number % 4 + 1}<td>第{number}个：{LONG_STEM}"
        f"<br>(1)甲{number}<br>(2)乙<br>(3)丙<br>(4)丁"
        for number in range(1, 16)
    )
    content = print_pdf(
        "<p>选择题<table border style='border-collapse: collapse; font: inherit'>"
        f"<tr><td>编号<td>答案<td>试题{rows}</table>"
    )
    context = parse_sample_file(tmp_path, "exam.pdf", content)
    assert [("".join(item.text.split()), item.options, item.answer) for item in context.items.values()] == [
        (
            f"第{number}个：{LONG_STEM}".replace("　", ""),
            (f"甲{number}", "乙", "丙", "丁"),
            "ABCD"[number % 4],
        )
        for number in range(1, 16)
    ]


def test_equation_on_another_baseline_stays_in_its_line(tmp_path, print_pdf):
    equation = '<span style="position: relative; top: 9px; font-size: 17px">x+y=3</span>'
    content = print_pdf(
        f"<p style='line-height: 3'>1．已知{equation}那么和是多少<br>A．三　　B．四<br>答案：A"
    )
    [item] = parse_sample_file(tmp_path, "exam.pdf", content).items.values()
    assert "".join(item.text.split()) == "已知x+y=3那么和是多少"


def test_scan_is_refused(tmp_path):
    buffer = io.BytesIO()
    Image.effect_noise((200, 280), 60).save(buffer, "PDF")
    with pytest.raises(InvalidInputError, match="is a scan"):
        parse_sample_file(tmp_path, "exam.pdf", buffer.getvalue())


def test_damaged_file_is_refused(tmp_path):
    with pytest.raises(InvalidInputError, match="damaged, or is not a PDF"):
        parse_sample_file(tmp_path, "exam.pdf", b"%PDF-1.7 truncated")
