"""Writes papers and tables as A4 Word documents, with named styles that a teacher can edit."""

import re
from collections.abc import Sequence
from io import BytesIO
from itertools import batched, groupby
from typing import cast
from unicodedata import east_asian_width
from zlib import crc32

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH, WD_TAB_ALIGNMENT, WD_TAB_LEADER
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Cm, Pt, RGBColor
from docx.styles.style import ParagraphStyle

from wenda_bank.formats.exams.protocols import PaperLike, SectionLike, sum_points
from wenda_bank.formats.exams.sheets import SheetRows, format_points_label
from wenda_bank.formats.exams.translations import get_translations
from wenda_bank.formats.lms_export import format_number
from wenda_bank.formats.word.numbering import format_list_number
from wenda_bank.formats.word.text_writer import WordTextWriter
from wenda_bank.formats.xml import sanitize_xml_text
from wenda_bank.images import Images
from wenda_bank.item import Item
from wenda_bank.markup import Markup, to_html, to_plain_text
from wenda_runtime.i18n import Language

_TEXT_WIDTH_CM = 17
_INDENT_CM = 0.8
_EAST_ASIAN_FONTS_AND_LOCALES = {
    "zh-Hant": ("PMingLiU", "zh-TW"),
    "zh-Hans": ("SimSun", "zh-CN"),
    "en": ("SimSun", "zh-CN"),
}
# In half-width characters.
_QUARTER_LINE_WIDTH = 16
_HALF_LINE_WIDTH = 38
# Within these bounds, an essay gets one answer line for each point.
_MIN_ESSAY_LINES = 4
_MAX_ESSAY_LINES = 20
_ANSWER_BLANK_PATTERN = re.compile(r"_{3}|＿{2}|[(（]\s*[)）]")


class WordPaperWriter:
    """Writes the candidate's copy of a paper, with answer lines, or with `include_key` the teacher's."""

    def __init__(
        self, paper: PaperLike, images: Images, language: Language, form_label: str, include_key: bool
    ) -> None:
        self._paper = paper
        self._images = images
        self._is_english = language == "en"
        self._include_key = include_key
        self._translations = translations = get_translations(language)
        self._question_count = 0
        subtitle_parts = (
            form_label,
            translations["teacher_copy"] if include_key else "",
            translations["paper_totals"].format(len(paper.items), format_number(sum_points(paper.items))),
        )
        self._document = create_document(paper.title, "　".join(filter(None, subtitle_parts)), language)

    def render_document(self) -> bytes:
        """Return the content of the .docx file."""
        known_values = {"candidate": self._paper.candidate}
        fields = (
            self._translations[key] + self._translations["colon"] + (known_values.get(key) or "_" * 11)
            for key in ("class", "candidate", "name", "score")
        )
        self._add_paragraph("Name line", "　".join(fields))
        for number, section in enumerate(self._paper.sections, 1):
            self._write_section(number, section)
        return serialize_document(self._document)

    def _write_section(self, number: int, section: SectionLike) -> None:
        translations = self._translations
        distinct_points = {item.points or 1 for item in section.items}
        has_uniform_points = len(distinct_points) == 1
        total = format_number(sum_points(section.items))
        if has_uniform_points:
            template = translations["one_mark_each" if distinct_points == {1} else "marks_each"]
            points_label = template.format(format_number(max(distinct_points)), total)
        else:
            points_label = translations["marks"].format(total)
        ordinal = (
            f"{format_list_number(number, 'upperRoman')}. "
            if self._is_english
            else f"{format_list_number(number, 'chinese')}、"
        )
        self._add_paragraph(
            "Section", ordinal + translations.get(section.title, section.title) + points_label
        )
        for passage_text, group in groupby(section.items, key=lambda item: item.passage_text):
            items = list(group)
            if passage_text:
                instruction = translations["passage_instruction"].format(
                    self._question_count + 1, self._question_count + len(items)
                )
                self._add_paragraph("Passage", instruction).paragraph.paragraph_format.keep_with_next = True
                self._add_paragraph("Passage").write_text(passage_text, items[0].markup)
            for item in items:
                self._write_question(item, include_points=not has_uniform_points)

    def _write_question(self, item: Item, include_points: bool) -> None:
        self._question_count += 1
        prefix = f"{self._question_count}.\t"
        if include_points:
            prefix += format_points_label(item.points or 1, self._translations).strip()
            prefix += " " if self._is_english else ""
        stem = self._add_paragraph("Question", prefix)
        stem.write_text(item.text or f"[{item.id}]", item.markup)
        if item.kind == "truefalse" and not _ANSWER_BLANK_PATTERN.search(item.text):
            stem.paragraph.add_run("  (      )" if self._is_english else "（　　）")
        for prompt, _ in item.pairs:
            if prompt:
                self._add_paragraph("Options", "(      ) ").write_text(prompt, item.markup)
        self._write_options(item.options or _shuffle_matches(item), item.markup)
        if self._include_key:
            self._write_key(item)
            return
        line_count = _count_answer_lines(item)
        for _ in range(line_count):
            self._add_paragraph("Answer line", "\t")
        if not (line_count or item.options or item.pairs):
            stem.paragraph.paragraph_format.keep_with_next = False

    def _write_options(self, options: Sequence[str], markup: Markup) -> None:
        """Write `options` in four, two or one columns, as their width allows."""
        max_width = max((_estimate_width(option, markup) for option in options), default=0)
        column_count = 4 if max_width <= _QUARTER_LINE_WIDTH else 2 if max_width <= _HALF_LINE_WIDTH else 1
        for row in batched(enumerate(options, 1), column_count, strict=False):
            line = self._add_paragraph("Options in two columns" if column_count == 2 else "Options")
            line.paragraph.paragraph_format.keep_with_next = row[-1][0] < len(options)
            for column, (number, option) in enumerate(row):
                separator = "\t" if column else ""
                line.paragraph.add_run(f"{separator}{format_list_number(number, 'upperLetter')}. ")
                line.write_text(option, markup)

    def _write_key(self, item: Item) -> None:
        translations, matches = self._translations, _shuffle_matches(item)
        match_letters = ", ".join(
            format_list_number(matches.index(match) + 1, "upperLetter")
            for prompt, match in item.pairs
            if prompt
        )
        answer = match_letters or (translations[item.answer] if item.kind == "truefalse" else item.answer)
        markup_fields = {"answer": answer, "explanation": item.explanation}
        plain_fields = {
            "concepts": "; ".join(item.concepts),
            "level": translations.get(item.effective_level, item.effective_level),
        }
        for key, text in markup_fields.items():
            if text:
                label = translations["marker"].format(translations[key])
                self._add_paragraph("Key", label).write_text(text, item.markup)
        for key, text in plain_fields.items():
            if text:
                self._add_paragraph("Key", translations["marker"].format(translations[key]) + text)

    def _add_paragraph(self, style_name: str, text: str = "") -> WordTextWriter:
        paragraph = self._document.add_paragraph(sanitize_xml_text(text), style_name)
        return WordTextWriter(self._document, paragraph, self._images)


def render_table_document(title: str, subtitle: str, rows: SheetRows, language: Language) -> bytes:
    """Return a .docx file that has `rows` as a table with a bold header."""
    document = create_document(title, subtitle, language)
    table = document.add_table(len(rows), len(rows[0]), "Table Grid")
    for values, table_row in zip(rows, table.rows, strict=True):
        for value, cell in zip(values, table_row.cells, strict=True):
            text = value if isinstance(value, str) else "" if value is None else format_number(value)
            cell.paragraphs[0].add_run(sanitize_xml_text(text)).bold = values is rows[0]
    return serialize_document(document)


def create_document(title: str, subtitle: str, language: Language) -> Document:
    """Return an A4 document with the paper styles, a title and page numbers."""
    document = docx.Document()
    section = document.sections[0]
    section.page_width, section.page_height = Cm(21), Cm(29.7)
    section.left_margin = section.right_margin = section.top_margin = section.bottom_margin = Cm(2)
    document.core_properties.author = document.core_properties.comments = ""
    _add_styles(document, language)
    document.add_paragraph(sanitize_xml_text(title), "Paper title")
    document.add_paragraph(sanitize_xml_text(subtitle), "Centred")
    footer = section.footer.paragraphs[0]
    footer.style = document.styles["Centred"]
    footer.paragraph_format.element.append(OxmlElement("w:fldSimple", {qn("w:instr"): "PAGE"}))
    return document


def serialize_document(document: Document) -> bytes:
    buffer = BytesIO()
    document.save(buffer)
    return buffer.getvalue()


def _add_styles(document: Document, language: Language) -> None:
    normal = cast(ParagraphStyle, document.styles["Normal"])
    normal.font.name, normal.font.size = "Times New Roman", Pt(11)
    normal.paragraph_format.space_after = Pt(3)
    font, locale = _EAST_ASIAN_FONTS_AND_LOCALES[language]
    normal.element.rPr.rFonts.set(qn("w:eastAsia"), font)
    normal.element.rPr.append(OxmlElement("w:lang", {qn("w:eastAsia"): locale}))

    def add_style(
        name: str, *, left_cm: float = 0, hanging_cm: float = 0, space_before_pt: int = 0
    ) -> ParagraphStyle:
        style = cast(ParagraphStyle, document.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH))
        style.base_style = normal
        style.paragraph_format.left_indent = Cm(left_cm)
        style.paragraph_format.first_line_indent = Cm(-hanging_cm)
        style.paragraph_format.space_before = Pt(space_before_pt)
        return style

    title, section = add_style("Paper title"), add_style("Section", space_before_pt=14)
    title.font.size, section.font.size = Pt(18), Pt(12)
    title.font.bold = section.font.bold = section.paragraph_format.keep_with_next = True
    for style in (title, add_style("Centred"), add_style("Name line", space_before_pt=10)):
        style.paragraph_format.alignment = WD_ALIGN_PARAGRAPH.CENTER
    add_style("Passage", space_before_pt=6)
    question = add_style("Question", left_cm=_INDENT_CM, hanging_cm=_INDENT_CM, space_before_pt=8)
    question.paragraph_format.keep_with_next = True
    four_columns = add_style("Options", left_cm=_INDENT_CM).paragraph_format
    for column in (1, 2, 3):
        four_columns.tab_stops.add_tab_stop(Cm(_INDENT_CM + column * (_TEXT_WIDTH_CM - _INDENT_CM) / 4))
    two_columns = add_style("Options in two columns", left_cm=_INDENT_CM).paragraph_format
    two_columns.tab_stops.add_tab_stop(Cm((_TEXT_WIDTH_CM + _INDENT_CM) / 2))
    answer_line = add_style("Answer line", left_cm=_INDENT_CM, space_before_pt=10).paragraph_format
    answer_line.tab_stops.add_tab_stop(Cm(_TEXT_WIDTH_CM), WD_TAB_ALIGNMENT.RIGHT, WD_TAB_LEADER.LINES)
    add_style("Key", left_cm=_INDENT_CM).font.color.rgb = RGBColor(0x1F, 0x4E, 0x9E)


def _count_answer_lines(item: Item) -> int:
    if item.kind == "essay":
        return min(_MAX_ESSAY_LINES, max(_MIN_ESSAY_LINES, round(item.points or 1)))
    return 1 if item.kind in ("short", "numeric") and not _ANSWER_BLANK_PATTERN.search(item.text) else 0


def _shuffle_matches(item: Item) -> list[str]:
    """Return the distinct matches in a deterministic order that does not reveal the key."""
    return sorted({match for _, match in item.pairs}, key=lambda match: crc32(match.encode()))


def _estimate_width(option: str, markup: Markup) -> int:
    """Return the approximate printed width of `option`, in half-width characters."""
    if re.search("<(table|p|br|pre|ul|ol)[ >]", to_html(option, markup)):
        return _HALF_LINE_WIDTH + 1
    text = re.sub(r"\\[A-Za-z]+|\\[()]|[{}]", "", to_plain_text(option, markup))
    text_width = sum(2 if east_asian_width(character) in "WF" else 1 for character in text)
    return text_width + (_QUARTER_LINE_WIDTH if "<img" in option else 0)
