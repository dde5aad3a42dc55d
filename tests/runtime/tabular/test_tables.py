"""Reading the table variants that users produce, and writing tables that read back unchanged."""

import gzip
import io
import zipfile

import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from wenda_runtime.errors import InputProblems, InvalidInputError, InvalidValueError
from wenda_runtime.tabular import parse_table, read_table, serialize_table, serialize_workbook

HEADINGS = {"text": ("題幹", "题干"), "points": ("分值",)}
TRADITIONAL_CSV = "題幹,分值\n臺灣最高的山是哪一座？,2\n請寫出水的化學式,1.5\n"
SIMPLIFIED_CSV = "题干,分值\n中国最长的河流是哪一条？,2\n请写出水的化学式,1.5\n"
CSV_WITH_WIDE_ROWS = "text,points\na,1,x\nb,2\nc,3,y\n"
FORMULA_ROWS = [["=1+1"], ["@SUM(A1)"], ["-2"], ["+x"]]
CELLS = st.text("=+-@'\",;|\n\t 1a題é_x", min_size=1, max_size=6).map(str.strip).filter(bool)


def parse_content(content, problems=None):
    return parse_table(content.encode() if isinstance(content, str) else content, "file", HEADINGS, problems)


def build_workbook(write_cells):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["text", "points"])
        write_cells(sheet)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TRADITIONAL_CSV, "cp950"),
        (SIMPLIFIED_CSV, "gbk"),
        (TRADITIONAL_CSV, "utf-16"),
        (SIMPLIFIED_CSV, "utf-8-sig"),
    ],
)
def test_encoding_is_detected(text, encoding):
    table = parse_content(text.encode(encoding))
    assert table.header == ["text", "points"]
    assert table.rows == [line.split(",") for line in text.split()[1:]]


@pytest.mark.parametrize(
    "text",
    [
        "text;points\r\nWhy;1,5\r\n",
        "TEXT\tPoints\rWhy\t１．５\r",
        "sep=;\ntext;points\nWhy;1.5",
        "Midterm, 2027\n\n text , points ,,\n,,\nWhy, 1.5 ,,\n\n",
        '題幹（必填）,*分值\nWhy,"1,5"\n',
        'text,points\ntext,points\n="Why",150%\n',
    ],
)
def test_delimiter_header_and_number_format_are_detected(text):
    table = parse_content(text)
    assert table.get_column("text") == ["Why"]
    assert table.parse_number(table.get_column("points")[0]) == 1.5


def test_ambiguous_number_is_rejected():
    with pytest.raises(InvalidValueError, match=r"1\.234 or 1234"):
        parse_content("text;points\na;1,234\n").parse_number("1,234")


@pytest.mark.parametrize(("other_cell", "expected"), [("0,5", 1.234), ("0.5", 1234)])
def test_other_cells_resolve_an_ambiguous_number(other_cell, expected):
    assert parse_content(f"text;points\na;1,234\nb;{other_cell}\n").parse_number("1,234") == expected


def test_comma_separated_list_is_not_evidence_of_a_decimal_comma():
    assert parse_content('text,points\n"1,2",1.234\nb,0.5\n').parse_number("1.234") == 1.234


def test_comma_is_text_in_a_one_column_table():
    assert parse_content("text\nOne, two, three\nFour\n").get_column("text") == ["One,two,three", "Four"]


def test_error_names_every_row_that_is_too_wide():
    with pytest.raises(InvalidInputError, match=r"(?s)row 2: 3 cells.*row 4: 3 cells"):
        parse_content(CSV_WITH_WIDE_ROWS)


def test_rows_that_are_too_wide_are_skipped_if_problems_are_collected():
    problems = InputProblems()
    assert parse_content(CSV_WITH_WIDE_ROWS, problems).rows == [["b", "2"]]
    assert len(problems) == 2


@pytest.mark.parametrize(
    ("content", "expected_cause"),
    [
        (b"", "empty"),
        (b'text,points\n"a,1\nb,2\n', "row 2: a quotation mark"),
        (b"PK\x03\x04junk", "damaged"),
    ],
)
def test_malformed_file_is_rejected_with_its_cause(content, expected_cause):
    with pytest.raises(InvalidInputError, match=expected_cause):
        parse_content(content)


def test_sheets_with_the_same_header_are_concatenated():
    sheets = {
        "notes": [["Read me"]],
        "1A": [["text", "points"], ["a", 1]],
        "1B": [["題幹", "分值"], ["b", 2]],
    }
    table = parse_content(serialize_workbook(sheets))
    assert table.rows == [["a", "1"], ["b", "2"]]
    assert str(table.get_location(1)) == "file, sheet 1B, row 2"


def test_vertically_merged_cell_is_copied_to_each_row():
    def write_cells(sheet):
        sheet.write_column(1, 0, ["a", "b"])
        sheet.merge_range(1, 1, 2, 1, 3)

    assert parse_content(build_workbook(write_cells)).rows == [["a", "3"], ["b", "3"]]


def test_sheet_that_stays_too_large_without_its_blank_rows_and_columns_is_rejected():
    def write_cells(sheet):
        for index in range(8000):
            sheet.write(100 * index, 2 * index, "x")

    with pytest.raises(InvalidInputError, match="spans more than"):
        parse_content(build_workbook(write_cells))


def test_gzipped_file_is_decompressed(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"text\nWhy\n"))
    assert read_table(tmp_path / "a.csv.gz", HEADINGS).rows == [["Why"]]


def test_formula_prefix_is_escaped_in_csv():
    lines = serialize_table(".csv", ["text"], FORMULA_ROWS).decode("utf-8-sig").split()
    assert lines[1:] == ["'=1+1", "'@SUM(A1)", "-2", "'+x"]


def test_text_is_never_written_as_an_excel_formula():
    archive = zipfile.ZipFile(io.BytesIO(serialize_table(".xlsx", ["text"], FORMULA_ROWS)))
    assert b"<f>" not in archive.read("xl/worksheets/sheet1.xml")


def test_cell_too_long_for_excel_is_rejected_instead_of_truncated():
    with pytest.raises(InvalidInputError, match="row 2"):
        serialize_table(".xlsx", ["text"], [["x" * 40_000]])


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
@settings(max_examples=50)
@given(rows=st.lists(st.lists(CELLS, min_size=2, max_size=2), min_size=1, max_size=4))
def test_table_survives_a_round_trip(suffix, rows):
    assert parse_content(serialize_table(suffix, ["text", "points"], rows)).rows == rows
