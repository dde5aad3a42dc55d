from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xlsxwriter import Workbook

from wenda_mail.faq.entries import FaqEntry
from wenda_mail.faq.lexicon_files import read_lexicon, write_lexicon
from wenda_mail.faq.reader import read_faq
from wenda_mail.faq.writer import write_faq
from wenda_mail.matching.cases import Lexicon
from wenda_runtime.errors import InvalidInputError

REFUND = "七天內可退費。"
HOURS = "每天九點上課。"
EXPECTED_ENTRIES = [(REFUND, ("如何退費？", "可以退錢嗎", "我要退費")), (HOURS, ("幾點上課？",))]
LAYOUTS = [
    f"id,question,answer\nr,如何退費？,{REFUND}\nh,幾點上課？,{HOURS}\nr,可以退錢嗎,{REFUND}\nr,我要退費,",
    f"Question;ANSWER\n如何退費？;{REFUND}\n幾點上課？;{HOURS}\n可以退錢嗎;{REFUND}\n\n我要退費;{REFUND}",
    f"常見問答集\n標準問（必填）,相似問（選填）,答案\n如何退費？,可以退錢嗎|我要退費,{REFUND}\n幾點上課？,,{HOURS}",
    f'問題,相似問題,回答\n如何退費？,"可以退錢嗎\n我要退費",{REFUND}\n幾點上課？,,{HOURS}',
    f"答案\t標準問\t相似問1\t相似問2\n{REFUND}\t如何退費？\t可以退錢嗎\t我要退費\n{HOURS}\t幾點上課？",
    f"答案,問題1,問題2,\n{REFUND},如何退費？,可以退錢嗎,我要退費\n{HOURS},幾點上課？,,",
    f"標準問,相似問,答案\n如何退費？,可以退錢嗎,{REFUND}\n,我要退費,\n幾點上課？,,{HOURS}",
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp950"])
@pytest.mark.parametrize("layout", LAYOUTS, ids=range(len(LAYOUTS)))
def test_every_layout_gives_the_same_entries(read_faq_text, layout, encoding):
    assert [
        (entry.answer, entry.phrasings) for entry in read_faq_text(layout, encoding).entries
    ] == EXPECTED_ENTRIES


def test_all_invalid_rows_are_reported_together(read_faq_text):
    rows = ["a,q1,x,,", "a,q2,y,,", ",q3,,,", "b,,z,,", "c,q4,w,maybe,", "d,q5,v,,soon", "e,q6,,,"]
    with pytest.raises(InvalidInputError) as error:
        read_faq_text("\n".join(["id,question,answer,agents only,expires", *rows]))
    causes = ["another answer", "no answer", "no question", "neither yes nor no", "not a date", "no answer"]
    lines = sorted(str(error.value).splitlines()[1:])
    assert all(
        f"row {row_number}: " in line and cause in line
        for row_number, (line, cause) in enumerate(zip(lines, causes, strict=True), 3)
    )


def test_a_missing_column_is_named(read_faq_text):
    with pytest.raises(InvalidInputError, match="no column is headed 'answer'"):
        read_faq_text("question,text\nwhy,because")


@pytest.mark.parametrize(("language", "expected_heading"), [("zh-Hant", "「問題」"), ("zh-Hans", "“问题”")])
def test_a_missing_column_is_named_in_the_language_of_the_reader(read_faq_text, language, expected_heading):
    with pytest.raises(InvalidInputError) as error:
        read_faq_text(f"主旨,答案\n退費,{REFUND}")
    assert expected_heading in error.value.message.render(language)


def test_an_entry_is_approved_until_the_end_of_its_last_day(read_faq_text):
    (entry,) = read_faq_text("标准问,答案,有效期至\n报名,请上官网,２０３０年6月30日").entries
    assert entry.is_approved(datetime(2030, 6, 30, 23, 59).astimezone())
    assert not entry.is_approved(datetime(2030, 7, 1).astimezone())


texts = st.text("退費課程ab01 ,;|\"'=+-@\n", min_size=1, max_size=12).map(str.strip).filter(bool)
times = st.datetimes(datetime(2020, 1, 1), datetime(2090, 1, 1), timezones=st.just(UTC))  # noqa: DTZ001
entries = st.builds(
    FaqEntry,
    texts,
    texts,
    st.lists(texts, min_size=1, max_size=3, unique=True).map(tuple),
    st.booleans(),
    st.none() | times,
)


@settings(max_examples=40)
@given(
    st.lists(entries, min_size=1, max_size=4, unique_by=lambda entry: entry.id),
    st.sampled_from(["csv", "xlsx"]),
)
def test_an_export_imports_to_the_same_entries(tmp_path_factory, entries, suffix):
    path = tmp_path_factory.getbasetemp() / f"exported.{suffix}"
    write_faq(path, entries)
    assert list(read_faq(path).entries) == entries


def test_a_lexicon_is_read_and_written(tmp_path):
    (tmp_path / "in.csv").write_text("詞語,同義詞,停用詞\n學霸班,,的\n運費,郵資、運送費,", "utf-8")
    lexicon = read_lexicon(tmp_path / "in.csv")
    assert lexicon == Lexicon(("學霸班",), (("運費", "郵資", "運送費"),), ("的",))
    write_lexicon(tmp_path / "out.xlsx", lexicon)
    assert read_lexicon(tmp_path / "out.xlsx") == lexicon


@pytest.mark.parametrize(
    "headings",
    [
        "僅供客服使用,最後有效日",
        "仅供客服使用,最后有效日",
        "For agents only,Last day",
        "internal,expiry date",
    ],
)
def test_the_consoles_labels_are_headings_of_restrictions(read_faq_text, headings):
    (entry,) = read_faq_text(f"question,answer,{headings}\nq,a,是,2030/1/31").entries
    assert (entry.agents_only, entry.get_last_day()) == (True, date(2030, 1, 31))


@pytest.mark.parametrize(
    ("heading", "value", "is_ambiguous"),
    [
        ("VIP", "yes", True),
        ("活動結束", "2030-01-31", True),
        ("狀態", "停用", True),
        ("備註", "僅供客服使用，勿外流", True),
        ("分類", "內部用", True),
        ("更新日期", "2030-01-31", False),
        ("分類", "付款", False),
    ],
)
def test_an_unrecognized_column_is_named(read_faq_text, heading, value, is_ambiguous):
    faq = read_faq_text(f"question,answer,{heading}\nq,a,{value}")
    (problem,) = faq.ambiguities if is_ambiguous else faq.notes
    assert repr(heading) in str(problem)


def test_every_sheet_is_read_or_named(tmp_path):
    sheets = {
        "訂單": [("問題", "答案"), ("q1", "a1")],
        "內部": [("答案", "問題", "到期日"), ("a2", "q2", "2030-01-31")],
        "說明": [("填寫說明",), ("每列一題",)],
    }
    with Workbook(tmp_path / "faq.xlsx") as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for row_index, row in enumerate(rows):
                sheet.write_row(row_index, 0, row)
    faq = read_faq(tmp_path / "faq.xlsx")
    assert [entry.answer for entry in faq.entries] == ["a1", "a2"]
    assert ["expires_at" in faq.missing_fields[entry.id] for entry in faq.entries] == [True, False]
    assert ["sheet 說明" in str(note) for note in faq.notes] == [True]
    assert ["sheet 內部" in str(ambiguity) for ambiguity in faq.ambiguities] == [True]


@pytest.mark.parametrize("reader_zone", ["UTC", "Asia/Taipei", "Europe/Berlin"])
@pytest.mark.parametrize("author_zone", ["UTC", "Asia/Taipei"])
def test_the_last_day_is_the_same_in_another_time_zone(tmp_path, author_zone, reader_zone):
    (tmp_path / "faq.csv").write_text("question,answer,expires\nq,a,2030-10-31")
    (entry,) = read_faq(tmp_path / "faq.csv", ZoneInfo(author_zone)).entries
    assert entry.get_last_day(ZoneInfo(reader_zone)) == date(2030, 10, 31)


@pytest.mark.parametrize("cell", ["2031-01-15", "2031/1/15", "20310115", "1/15/2031", "15.01.2031"])
def test_an_unambiguous_date_is_read_in_any_order(read_faq_text, cell):
    (entry,) = read_faq_text(f"question,answer,expires\nq,a,{cell}").entries
    assert entry.get_last_day() == date(2031, 1, 15)


def test_an_ambiguous_date_is_rejected(read_faq_text):
    with pytest.raises(InvalidInputError, match="write it as 2030-12-31"):
        read_faq_text("question,answer,expires\nq,a,1/2/2031")


def test_the_earliest_last_day_of_an_entry_applies(read_faq_text):
    (entry,) = read_faq_text("id,question,answer,expires\nx,q1,a,2030-01-31\nx,q2,,2031-01-31").entries
    assert entry.get_last_day() == date(2030, 1, 31)


@pytest.mark.parametrize("has_stray_cell", [False, True])
def test_a_hidden_row_is_an_ambiguity_and_a_hidden_sheet_is_not_read(tmp_path, has_stray_cell):
    with Workbook(tmp_path / "faq.xlsx") as workbook:
        sheet, hidden_sheet = workbook.add_worksheet(), workbook.add_worksheet("old")
        for row_index, row in {0: ("問題", "答案"), 1: ("q1", "a1"), 4: ("q2", "VIP50")}.items():
            sheet.write_row(row_index, 0, row)
            hidden_sheet.write_row(row_index, 0, [text.replace("1", "3") for text in row])
        sheet.write("XFD3000", "x" if has_stray_cell else "")
        hidden_sheet.hide()
        for row_index in (3, 4):  # The first is blank.
            sheet.set_row(row_index, options={"hidden": True})
    faq = read_faq(tmp_path / "faq.xlsx")
    assert [entry.answer for entry in faq.entries] == ["a1", "VIP50"]
    assert [str(ambiguity).endswith("to customers too: 5") for ambiguity in faq.ambiguities] == [True]
    assert "hidden sheets are not read: 'old'" in str(faq.notes[0])
