"""Selects the papers of an export, and names and renders their files."""

import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Literal

from wenda_bank.formats.exams import sheets
from wenda_bank.formats.exams.protocols import (
    ExamLike,
    PaperLike,
    format_form_name,
    list_forms,
    parse_form_number,
)
from wenda_bank.formats.exams.translations import detect_exam_language, get_translations
from wenda_bank.formats.exams.word_writer import WordPaperWriter, render_table_document
from wenda_bank.formats.export_losses import ExportLoss, find_export_losses
from wenda_bank.formats.lms_export import CANVAS_SUFFIX, get_question_name
from wenda_bank.formats.writers import export_questions
from wenda_bank.images import Images
from wenda_runtime.i18n import Language
from wenda_runtime.tabular import TABLE_SUFFIXES, serialize_table

# A plain alias: a `type` statement would add a named definition to the OpenAPI document.
ExportContent = Literal["paper", "key", "scores", "specification"]


class ExamExporter:
    """Renders one kind of `content` for an exam, in the format that the suffix of `file_name` selects."""

    def __init__(
        self,
        exam: ExamLike,
        images: Images,
        file_name: str,
        content: ExportContent,
        *,
        form: str | None = None,
        candidate: str | None = None,
        language: Language | None = None,
    ) -> None:
        self._images = images
        self._path = PurePath(file_name)
        self._content = content
        self._has_multiple_forms = len(exam.outcome.forms) > 1
        self._is_word = file_name.lower().endswith(".docx")
        # An LMS takes one quiz for all candidates, and candidates with the same order get the same paper.
        is_printed = content == "key" or (content == "paper" and self._is_word)
        if candidate:
            self.papers = [exam.get_paper(candidate)]
        elif form:
            self.papers = [exam.get_form(parse_form_number(form))]
        elif content == "scores" or (is_printed and exam.outcome.delivery != "same"):
            self.papers = list(exam.list_papers())
        else:
            self.papers = list_forms(exam)
        self._language = language or detect_exam_language(self.papers[0].items, self.papers[0].title)
        self._translations = get_translations(self._language)

    def iter_files(self, column_attribute: str | None = None) -> Iterator[tuple[str, bytes]]:
        """Yield each file's name and content. With several papers, a name includes the form or candidate.

        `column_attribute` selects the columns of a table of specifications.
        """
        if self._content == "scores":
            rows = sheets.build_score_sheet(self.papers, self._translations)
            yield self._path.name, self._serialize_sheet(rows)
            return
        for paper, file_name in zip(self.papers, self._iter_file_names(), strict=True):
            if self._content == "specification":
                yield file_name, self._render_specification(paper, column_attribute)
            elif self._is_word:
                form_label, include_key = self._format_form_label(paper), self._content == "key"
                writer = WordPaperWriter(paper, self._images, self._language, form_label, include_key)
                yield file_name, writer.render_document()
            elif self._content == "key":
                yield file_name, self._serialize_sheet(sheets.build_key_sheet(paper, self._translations))
            else:
                yield from self._export_question_files(paper, file_name).items()

    def find_losses(self) -> list[ExportLoss]:
        """Return what the format loses of the papers' items."""
        return find_export_losses(self._path.name, (item for paper in self.papers for item in paper.items))

    def _iter_file_names(self) -> Iterator[str]:
        """Yield a unique name for each paper, although two candidate ids may be equal once sanitized."""
        if len(self.papers) == 1:
            yield self._path.name
            return
        name = self._path.name
        suffix = CANVAS_SUFFIX if name.lower().endswith(CANVAS_SUFFIX) else self._path.suffix
        stem = name[: len(name) - len(suffix)]
        used_labels = set()
        for number, paper in enumerate(self.papers, 1):
            label = re.sub(r"[^\w@.-]", "_", paper.candidate or format_form_name(paper.form))[:50]
            while label.casefold() in used_labels:
                label += f"-{number}"
            used_labels.add(label.casefold())
            yield f"{stem}-{label}{suffix}"

    def _format_form_label(self, paper: PaperLike) -> str:
        if not self._has_multiple_forms:
            return ""
        return self._translations["form_name"].format(format_form_name(paper.form))

    def _export_question_files(self, paper: PaperLike, file_name: str) -> dict[str, bytes]:
        items = paper.items
        if self._path.suffix.lower() not in TABLE_SUFFIXES:
            # An LMS sorts questions by name, and reports grades by position.
            width = len(str(len(items)))
            titles = (f"{number:0{width}}. {get_question_name(item)}" for number, item in enumerate(items, 1))
            items = [
                item.model_copy(update={"attributes": {"title": title}})
                for item, title in zip(items, titles, strict=True)
            ]
        quiz_title = f"{paper.title} {self._format_form_label(paper)}".strip()
        return export_questions(file_name, items, self._images, quiz_title)

    def _render_specification(self, paper: PaperLike, column_attribute: str | None) -> bytes:
        rows = sheets.build_specification_table(paper, self._translations, column_attribute)
        if not self._is_word:
            return self._serialize_sheet(rows)
        subtitle = f"{self._format_form_label(paper)}　{self._translations['specification']}".strip()
        return render_table_document(paper.title, subtitle, rows, self._language)

    def _serialize_sheet(self, rows: sheets.SheetRows) -> bytes:
        return serialize_table(self._path.suffix, list(map(str, rows[0])), rows[1:])
