"""Number formats, OpenDocument sheets, and text encodings."""

import io
import zipfile
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wenda_runtime.errors import InvalidInputError
from wenda_runtime.files import assume_encoding, decode_text
from wenda_runtime.tabular import get_displayed_text, parse_sheets
from wenda_runtime.tabular.number_formats import format_number

ENGLISH_ROWS = "What is the past tense of 'eat'?,ate,eaten,eated,A,\n" * 40
ODS_CONTENT = """<office:document-content {namespaces}><office:body><office:spreadsheet><table:table table:name="s">
<table:table-row><table:table-cell table:number-rows-spanned="2"><text:p>a<text:s text:c="2"/>b</text:p></table:table-cell>
<table:table-cell office:value-type="percentage" office:value="0.8"><text:p>80%</text:p></table:table-cell></table:table-row>
<table:table-row><table:covered-table-cell/><table:table-cell><text:p>x</text:p><text:p>y</text:p></table:table-cell></table:table-row>
<table:table-row table:number-rows-repeated="999997"><table:table-cell table:number-columns-repeated="16384"/></table:table-row>
<table:table-row><table:table-cell table:number-columns-repeated="16383"/><table:table-cell><text:p>z</text:p></table:table-cell></table:table-row>
</table:table></office:spreadsheet></office:body></office:document-content>"""  # noqa: E501


@pytest.mark.parametrize(
    ("value", "format_code", "expected"),
    [
        (1 / 3, "# ?/?", "1/3"),
        (-2.75, "#\\ ??/??", "-2 3/4"),
        (2, "# ?/?", "2"),
        (0.5, "?/4", "2/4"),
        (0.125, "0%", "13%"),
        (0.125, "0.00%", "12.50%"),
        (2.5, "0.00_ ", "2.50"),
        (1.005, "0.00", "1.01"),
        (7, "000", "007"),
        (1234.5, '"NT$"#,##0', "NT$1,235"),
        (-1234.5, "[$¥-804]#,##0.0;[Red]\\(#,##0.0\\)", "(1,234.5)"),
        (12, 'General" cm"', "12 cm"),
        (6.02e23, "0.00E+00", "6.02E+23"),
        (45659, 'm"月"d"日"', "1月2日"),
        (45659, "yyyy/mm/dd", "2025/01/02"),
        (45659, "d-mmm", "2-Jan"),
        (0.5625, "h:mm AM/PM", "1:30 PM"),
        (1.5, "[h]:mm", "36:00"),
        (1234567, "000-0000", "1234567"),
    ],
)
def test_number_is_shown_under_its_format(value, format_code, expected):
    assert format_number(value, format_code) == expected


@settings(derandomize=True)
@given(st.fractions(0, 1, max_denominator=99))
def test_fraction_is_shown_as_it_was_typed(fraction):
    assert Fraction(format_number(float(fraction), "# ??/??")) == fraction


@settings(derandomize=True, max_examples=300)
@given(st.floats(allow_nan=False, allow_infinity=False), st.text('0#?,.%/E+;"\\[]ymdhs $', max_size=10))
def test_any_format_code_gives_text(value, format_code):
    assert isinstance(format_number(value, format_code), str)


def build_ods(content):
    names = ("office", "table", "text")
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in names
    )
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("content.xml", content.format(namespaces=namespaces))
    return buffer.getvalue()


def test_ods_cells_have_values_and_displayed_texts_however_far_apart():
    [sheet] = parse_sheets(build_ods(ODS_CONTENT), "a.ods", {}, with_formats=True)
    assert sheet.rows == [
        (1, ["a  b", "0.8", "", ""]),
        (2, ["a  b", "x\ny", "", ""]),
        (1_000_000, ["", "", "", "z"]),
    ]
    assert get_displayed_text(sheet.rows[0][1][1]) == "80%"


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        *(
            ("文法", "cp950"),
            ("時態", "cp950"),
            ("單字‧恒", "cp950"),
            ("文法", "gbk"),
            ("词汇", "gbk"),
        ),
        *(("café", "cp1252"), ("it’s", "cp1252"), ("25°C", "utf-8"), ("文法", "utf-16"), ("", "utf-16")),
    ],
)
def test_encoding_of_a_mostly_english_file_is_detected(word, encoding):
    text = f"{ENGLISH_ROWS}{word}\n{ENGLISH_ROWS}"
    assert decode_text(text.encode(encoding), "a.csv") == text


def test_given_encoding_replaces_detection():
    with assume_encoding("shift_jis"):
        assert decode_text("問題".encode("shift_jis"), "a.csv") == "問題"


@pytest.mark.parametrize(
    ("encoding", "expected_cause"), [("utf-8", "line 2 is not valid"), ("zlib", "not a text encoding")]
)
def test_wrong_encoding_is_rejected_with_its_cause(encoding, expected_cause):
    with pytest.raises(InvalidInputError, match=expected_cause), assume_encoding(encoding):
        decode_text("text\n文法".encode("big5"), "a.csv")


@pytest.mark.parametrize(
    "content",
    [
        "下列何者是臺灣最高的山？售價 5€".encode("cp950"),
        "中国最长的河流是哪一条".encode("gbk") + b"\x80,",
        "下列何者是臺灣最高的山？".encode() + b"\xe4,",
    ],
)
def test_text_with_a_byte_that_its_encoding_lacks_is_refused_instead_of_garbled(content):
    with pytest.raises(InvalidInputError, match="save the file as UTF-8"):
        decode_text(content, "a.csv")


@pytest.mark.parametrize(
    ("word", "encoding"),
    [("文法", "cp950"), ("單字", "cp950"), ("圖書館", "cp950"), ("学号", "gbk"), ("图书馆", "gbk")],
)
def test_encoding_is_detected_from_one_word_that_every_row_repeats(word, encoding):
    text = ENGLISH_ROWS.replace("\n", f"{word}\n")
    assert decode_text(text.encode(encoding), "a.csv") == text


@pytest.mark.parametrize("visibility", ["collapse", "filter"])
def test_hidden_rows_of_an_ods_file_are_listed(visibility):
    content = ODS_CONTENT.replace(
        "<table:table-row><table:covered", f'<table:table-row table:visibility="{visibility}"><table:covered'
    ).replace('repeated="999997"', 'repeated="999997" table:visibility="collapse"')
    [sheet] = parse_sheets(build_ods(content), "a.ods", {})
    assert sheet.hidden_row_numbers == {2}
