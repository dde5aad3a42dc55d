from datetime import date

import pytest
from docx import Document

from wenda_mail.faq.reader import read_faq
from wenda_runtime.errors import InvalidInputError

PAIRS = [
    ("如何申請退費？", "請填寫退費單。"),
    ("可以補課嗎？", "每期兩次。"),
    ("教材要另外買嗎？", "學費已含教材。"),
]
PAGE = (
    "<html><head><title>FAQ</title><script>ask('why?')</script></head><body>"
    "<nav><a href='/'>需要協助嗎？</a></nav>"
    "<h1>常見問題</h1><p>歡迎查詢。</p><div>{}</div><div>關於我們</div><footer>版權所有</footer></body></html>"
)
ENTRY_TEMPLATES = {
    "headings": "<h3>{number}. {question}</h3><p>{answer}</p>",
    "details": "<details><summary>{question}</summary>{answer}</details>",
    "definitions": "<dl><dt>{question}</dt><dd>{answer}</dd></dl>",
    "accordion": "<div class='card'><div class='card-header'><a href='#c{number}'>{question}</a> +</div>"
    "<div class='collapse' id='c{number}'><div class='card-body'>{answer}</div></div></div>",
    "bold": "<p><strong>{question}</strong><br>{answer}</p>",
    "markers": "<p>Q{number}：{question}</p><p>A{number}：{answer}</p>",
    "chinese-markers": "<p>問：{question}<br>答：{answer}</p>",
    "separate-markers": "<div><div>Q</div><div>{question}</div><div>A</div><div>{answer}</div></div>",
    "markers-in-one-line": "<p>Q{number}：{question} A{number}：{answer}</p>",
    "bold-in-one-line": "<p><b>{question}</b>{answer}</p>",
    "preformatted": "<pre>Q: {question}\nA: {answer}\n</pre>",
    "plain": "<p>{question}</p><p>{answer}</p>",
    "table": "<table><tr><td>{number}</td><td>{question}</td><td>{answer}</td></tr></table>",
    "categories": "<h2>第{number}類</h2><h3>{question}</h3><p>{answer}</p>",
    "bold-categories": "<p><b>其他事項</b></p><p><b>{question}</b></p><p>{answer}</p>",
}


def render_entries(template):
    return "".join(
        template.format(number=number, question=question, answer=answer)
        for number, (question, answer) in enumerate(PAIRS, 1)
    )


def list_pairs(faq):
    return [(*entry.phrasings, entry.answer) for entry in faq.entries]


@pytest.fixture
def read_page(tmp_path):
    def read_page(body, encoding="utf-8"):
        (tmp_path / "faq.html").write_text(PAGE.format(body), encoding)
        return read_faq(tmp_path / "faq.html")

    return read_page


@pytest.mark.parametrize("layout", ENTRY_TEMPLATES)
def test_every_layout_gives_the_same_entries(read_page, layout):
    assert list_pairs(read_page(render_entries(ENTRY_TEMPLATES[layout]))) == PAIRS


@pytest.mark.parametrize("layout", ["headings", "markers", "plain"])
def test_a_table_of_contents_adds_no_entry(read_page, layout):
    contents = render_entries("<p><a href='#q{number}'>{question}</a></p>")
    assert (
        list_pairs(read_page(f"{contents}<p>詳見下文。</p>{render_entries(ENTRY_TEMPLATES[layout])}"))
        == PAIRS
    )


def test_only_the_main_element_is_read(read_page):
    body = f"<h3>快速鍵</h3><p>按左右鍵。</p><main>{render_entries(ENTRY_TEMPLATES['headings'])}</main>"
    assert list_pairs(read_page(body)) == PAIRS


def test_a_page_in_big5_is_decoded(read_page):
    assert list_pairs(read_page(render_entries(ENTRY_TEMPLATES["headings"]), "cp950")) == PAIRS


def test_an_answer_keeps_its_lists_tables_links_and_subheadings(read_page):
    answer = (
        "<p>請至<a href='https://example.com/r'>退費頁</a>：<s>舊網址</s></p><ol><li>登入</li><li>送出</li></ol>"
        "<h3>費用</h3><table><tr><td>七天內</td><td>全額</td></tr><tr><td>之後</td><td>半額</td></tr></table>"
    )
    faq = read_page(f"<h2>如何退費？</h2>{answer}<h2>退款時間</h2><p>十天。</p>")
    assert list_pairs(faq) == [
        (
            "如何退費？",
            "請至退費頁 (https://example.com/r)：\n1. 登入\n2. 送出\n費用\n七天內 | 全額\n之後 | 半額",
        ),
        ("退款時間", "十天。"),
    ]


def test_images_and_text_outside_the_answers_are_named(read_page):
    faq = read_page("<h2>怎麼走？</h2><p>見地圖。<img src='map.png'></p><h2>幾點開？</h2><p>九點。</p>")
    image_note, text_note = map(str, faq.notes)
    assert "question 怎麼走？: the answer has an image" in image_note
    assert "'關於我們'" in text_note


def test_a_question_without_an_answer_is_an_error(read_page):
    with pytest.raises(InvalidInputError, match="question 幾點開？: no answer"):
        read_page("<h2>怎麼走？</h2><p>搭捷運。</p><h2>幾點開？</h2><h2>在哪裡？</h2><p>二樓。</p>")


def test_a_page_without_questions_is_rejected(read_page):
    with pytest.raises(InvalidInputError, match="no questions found"):
        read_page("<p>網站維護中。</p>")


@pytest.mark.parametrize("layout", ["headings", "bold", "table"])
def test_a_word_file_gives_the_same_entries(tmp_path, layout):
    document = Document()
    document.add_heading("課程常見問題")
    if layout == "table":
        table = document.add_table(0, 2)
        for texts in [("問題", "答案"), *PAIRS]:
            for cell, text in zip(table.add_row().cells, texts, strict=True):
                cell.text = text
    else:
        for question, answer in PAIRS:
            paragraph = document.add_paragraph(style="Heading 2" if layout == "headings" else None)
            paragraph.add_run(question).bold = layout == "bold"
            document.add_paragraph(answer)
    document.save(tmp_path / "faq.docx")
    assert list_pairs(read_faq(tmp_path / "faq.docx")) == PAIRS


def test_a_damaged_word_file_is_rejected(tmp_path):
    (tmp_path / "faq.docx").write_bytes(b"PK\x03\x04 truncated")
    with pytest.raises(InvalidInputError, match="damaged"):
        read_faq(tmp_path / "faq.docx")


@pytest.mark.parametrize(
    ("answer", "expected_answer"),
    [
        ("<p>八十元。</p><p style='display: none'>折扣碼 VIP50</p><p hidden>六十元</p>", "八十元。"),
        (
            "<p>八十元。<span hidden>VIP50</span><i style='text-decoration:line-through'>六十</i></p>",
            "八十元。",
        ),
        ("<span>A:</span><div hidden><p>八十元。</p><p hidden>VIP50</p></div>", "八十元。"),
        ("<p>八十元。</p><div>這篇文章有幫助嗎？<button>是</button></div>", "八十元。"),
        ("<p>八十元。</p><a href='#top'>回到頂端</a>", "八十元。"),
        ("<p>每 10<sup>2</sup> 件<x-price>八十</x-price>元。</p>", "每 10^2 件八十元。"),
        ("<a href='mailto:desk@example.com?subject=x'>請來信</a>", "請來信 (desk@example.com)"),
        ("<ol start='3'><li>付款</li></ol>", "3. 付款"),
    ],
)
def test_an_answer_is_the_text_that_a_visitor_reads(read_page, answer, expected_answer):
    faq = read_page(f"<h2>運費多少？</h2>{answer}<h2>幾點開？</h2><p>九點。</p>")
    assert list_pairs(faq) == [("運費多少？", expected_answer), ("幾點開？", "九點。")]


def test_a_relative_link_is_named(read_page):
    faq = read_page("<h2>怎麼報名？</h2><p>請<a href='/form'>按這裡</a>。</p>")
    assert "without a full address" in str(faq.notes[0])


def test_hidden_and_struck_text_of_a_word_file_is_left_out(tmp_path):
    document = Document()
    document.add_paragraph("Q1：運費多少？")
    paragraph = document.add_paragraph()
    paragraph.add_run("八十元。").font.hidden = False
    paragraph.add_run("折扣碼 VIP50").font.hidden = True
    paragraph.add_run("六十元").font.double_strike = True
    document.save(tmp_path / "faq.docx")
    assert list_pairs(read_faq(tmp_path / "faq.docx")) == [("運費多少？", "八十元。")]


def test_tables_with_headings_keep_their_restrictions(read_page):
    header = "<tr><th>編號<th>問題<th>答案<th>僅供客服使用<th>最後有效日"
    faq = read_page(
        f"<table>{header}<tr><td colspan=5>優惠<tr><td>1<td>Q1：折扣<td>VIP50<td rowspan=2>✓<td>2030-01-31"
        "<tr><td>2<td>員工價<td><p>七折</p><p>限本人</p><td></table>"
        f"<table>{header}<tr><td>1<td>運費<td>八十元<td><td></table>{render_entries(ENTRY_TEMPLATES['headings'])}"
    )
    assert list_pairs(faq) == [*PAIRS, ("折扣", "VIP50"), ("員工價", "七折\n限本人"), ("運費", "八十元")]
    restrictions = [(entry.agents_only, entry.get_last_day()) for entry in faq.entries[len(PAIRS) :]]
    assert restrictions == [(True, date(2030, 1, 31)), (True, None), (False, None)]


def test_a_category_cell_that_spans_rows_shifts_no_column(read_page):
    first_row, *other_rows = (f"<td>{question}<td>{answer}" for question, answer in PAIRS)
    assert (
        list_pairs(
            read_page(f"<table><tr><td rowspan=3>課程{first_row}<tr>{'<tr>'.join(other_rows)}</table>")
        )
        == PAIRS
    )


@pytest.mark.parametrize(
    ("title", "expected_count"), [("內部使用（勿對外）", 1), ("Staff only", 1), ("內部裝潢", 0)]
)
def test_a_notice_of_internal_content_needs_confirmation(read_page, title, expected_count):
    faq = read_page(f"<h2>{title}</h2>{render_entries(ENTRY_TEMPLATES['headings'])}")
    assert [title in str(ambiguity) for ambiguity in faq.ambiguities] == [True] * expected_count
