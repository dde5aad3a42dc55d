"""Writing papers and their tables."""

from io import BytesIO
from zipfile import ZipFile

import docx
import pytest

from tests.bank.sample_exam import IMAGE_NAME, ITEMS, SamplePaper
from tests.bank.samples import PNG
from wenda_bank.formats.exams.sheets import build_specification_table
from wenda_bank.formats.exams.translations import detect_exam_language, get_translations
from wenda_bank.formats.exams.word_writer import WordPaperWriter
from wenda_bank.item import Item
from wenda_runtime.errors import InvalidInputError


def render_paper(include_key):
    return WordPaperWriter(
        SamplePaper(ITEMS), {IMAGE_NAME: PNG}, "en", "Form A", include_key
    ).render_document()


def read_paragraphs(content):
    return [paragraph.text for paragraph in docx.Document(BytesIO(content)).paragraphs]


@pytest.fixture(scope="module")
def candidate_copy():
    return render_paper(include_key=False)


@pytest.fixture(scope="module")
def teacher_copy():
    return render_paper(include_key=True)


def test_a_paper_has_a_title_a_name_line_and_numbered_questions(candidate_copy):
    paragraphs = read_paragraphs(candidate_copy)
    assert paragraphs[:2] == ["Test", "Form A　2 questions, 8 marks"]
    assert "Name: ___" in paragraphs[2]
    assert paragraphs[3:6] == ["I. Multiple choice (2 marks each, 2 in all)", "1.\tIs  < 1?", "A. yes\tB. no"]


def test_only_the_candidates_copy_has_answer_lines(candidate_copy, teacher_copy):
    assert read_paragraphs(candidate_copy).count("\t") == 6
    assert read_paragraphs(teacher_copy).count("\t") == 0


def test_only_the_teachers_copy_has_the_key(candidate_copy, teacher_copy):
    teacher_paragraphs = set(read_paragraphs(teacher_copy)) - set(read_paragraphs(candidate_copy))
    assert {"Answer: A", "Explanation: Half"} <= teacher_paragraphs


def test_a_paper_embeds_equations_images_and_page_numbers(candidate_copy):
    archive = ZipFile(BytesIO(candidate_copy))
    assert b"<m:f>" in archive.read("word/document.xml")
    assert archive.read(IMAGE_NAME.replace("pictures", "word/media")) == PNG
    assert b'</w:pPr><w:fldSimple w:instr="PAGE"/></w:p>' in archive.read("word/footer1.xml")


def test_the_specification_table_divides_points_by_relevance():
    assert build_specification_table(SamplePaper(ITEMS), get_translations("zh-Hant"), None) == [
        ["知識點", "單選題", "問答題", "合計", "比例"],
        ["order", "1.5分（第1題）", "6分（第2題）", 7.5, "94%"],
        ["parts", "0.5分（第1題）", None, 0.5, "6%"],
        ["合計", 2, 6, 8, "100%"],
        ["比例", "25%", "75%", "100%", None],
    ]


def test_the_specification_table_rejects_an_unknown_attribute():
    with pytest.raises(InvalidInputError, match="no attribute 'bloom'; expected one of type, level"):
        build_specification_table(SamplePaper(ITEMS), get_translations("en"), "bloom")


@pytest.mark.parametrize(
    ("text", "language"), [("下列何者為質數", "zh-Hant"), ("下列哪个是质数", "zh-Hans"), ("Which", "en")]
)
def test_the_language_is_detected_from_the_questions(text, language):
    assert detect_exam_language([Item(id="q", text=text)]) == language
