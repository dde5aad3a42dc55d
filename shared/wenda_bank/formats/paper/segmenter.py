"""Groups the labeled lines of a paper into sections, passages, questions and key entries."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from wenda_bank.formats.paper import patterns
from wenda_bank.formats.paper.decoder import Label, decode_labels
from wenda_bank.formats.paper.features import LineFeatures, extract_features
from wenda_bank.formats.paper.key_entries import is_key_text
from wenda_bank.formats.paper.rich_text import OBJECT_CHARACTER, DocumentLine, RichText, join_document_lines
from wenda_bank.formats.paper.sections import Section, parse_section_heading
from wenda_runtime.i18n import LocalizedText

_MIN_PASSAGE_LENGTH = 150  # Shorter text that no instruction announces is a title or an instruction.
_MAX_PASSAGE_QUESTIONS = 20
_MAX_TITLE_LINES = 4
_TITLE = re.compile(r"[^。？?！；;，=＝_\ufffc]{1,50}(?<![.．])")
_TITLE_WORD = re.compile(
    r"[試试考][卷題题試试]|[練练][習习]|[測测][驗验試试]|作[業业]|[題题][庫库]|[選选]修|[總总]分"
)
_CONCLUSION = re.compile(r"故?[選选]\W{0,3}[A-H]+\W*$")


@dataclass(slots=True)
class KeyEntry:
    """An answer or a solution that is apart from its question."""

    number: int | None  # `None` for a sequence of answers without numbers, such as `BADC`.
    section: Section
    question_count: int  # The number of questions that precede it in the document.
    lines: list[DocumentLine]
    is_explanation: bool = False


@dataclass(slots=True)
class Question:
    """The unparsed lines that belong to one question."""

    number: int | None
    section: Section
    lines: list[DocumentLine]  # Without the number.
    label_text: str = ""  # The number as it is written, with any answer box.
    boxed_answer: str = ""
    passage_lines: Sequence[DocumentLine] = ()
    has_inline_answer: bool = False
    has_options: bool = False
    entries: list[KeyEntry] = field(default_factory=list)
    draft_reason: LocalizedText | None = None  # Why `entries` may belong to another question.


@dataclass
class Paper:
    questions: list[Question] = field(default_factory=list)
    entries: list[KeyEntry] = field(default_factory=list)
    unassigned_lines: list[DocumentLine] = field(default_factory=list)


type _Block = tuple[Label, list[LineFeatures]]  # A labeled line and the `TEXT` lines that continue it.


def segment_paper(lines: Sequence[DocumentLine]) -> Paper:
    """Return the questions and the key entries in `lines`."""
    features = extract_features(lines)
    builder = _PaperBuilder()
    blocks: list[_Block] = [(Label.NOISE, [])]
    for line, label in zip(features, decode_labels(features), strict=True):
        if label is Label.NOISE:
            builder.paper.unassigned_lines.append(line.line)
        elif label is Label.TEXT:
            blocks[-1][1].append(line)
        else:
            blocks.append((label, [line]))
    for block, next_block in zip(blocks, [*blocks[1:], None], strict=True):
        builder.add_block(block, next_block)
    builder.close_section()
    _discard_false_passages(builder.paper)
    _infer_missing_numbers(builder.paper.questions)
    return builder.paper


class _PaperBuilder:
    def __init__(self) -> None:
        self.paper = Paper()
        self._section = self._parent_section = Section()
        self._is_in_key = False
        self._pending_lines: list[
            LineFeatures
        ] = []  # Outside any question: titles, instructions or a passage.
        self._passage_lines: list[DocumentLine] = []
        self._passage_numbers: range | None = None
        self._grid_entries: list[KeyEntry] = []  # From an answer grid above the section's questions.

    def add_block(self, block: _Block, next_block: _Block | None) -> None:
        label, lines = block
        if label is Label.CLOZE_ENTRY:
            self._add_cloze_questions(lines[0])
            label = Label.KEY_ENTRY
        if label in (Label.QUESTION, Label.UNNUMBERED_QUESTION, Label.KEY_ENTRY):
            end = _find_block_end(lines, next_block)
            if label is Label.KEY_ENTRY:
                self._add_entries(lines[:end])
            else:
                self._add_question(lines[:end], is_numbered=label is Label.QUESTION)
            self._pending_lines += lines[end:]
            return
        if label in (Label.HEADING, Label.KEY_HEADING):
            self.close_section()
            self._is_in_key |= label is Label.KEY_HEADING
            self._start_section(lines[0].section or Section(), lines[1:2])
            lines = lines if lines[0].may_start_passage else lines[1:]
        self._pending_lines += lines

    def close_section(self) -> None:
        self._discard_pending_lines()
        self._passage_lines = []
        question_count = len(self.paper.questions)
        self.paper.entries += [replace(entry, question_count=question_count) for entry in self._grid_entries]
        self._grid_entries = []

    def _start_section(self, section: Section, next_lines: Sequence[LineFeatures]) -> None:
        for line in next_lines:  # The points are often on the line below the heading.
            if not section.points_rules and (details := parse_section_heading(f"一、{line.line.text}")):
                section = replace(section, points_rules=details.points_rules)
        if section.level != "subordinal":
            self._parent_section = section
        elif not section.type_name:
            parent = self._parent_section
            section = replace(
                section, name=parent.name, points_rules=section.points_rules or parent.points_rules
            )
        self._section = section

    def _add_question(self, lines: Sequence[LineFeatures], *, is_numbered: bool) -> None:
        question = Question(None, self._section, [line.line for line in lines])
        if is_numbered and (label := lines[0].label):
            content = lines[0].line.content
            first_line = RichText.join([content[: label.start].strip(), content[label.end :]])
            question.lines[0] = replace(lines[0].line, content=first_line)
            question.number, question.boxed_answer = label.number, label.boxed_answer
            question.label_text = content.text[label.start : label.end]
        question.has_inline_answer = any(line.has_answer for line in lines)
        question.has_options = any(line.starts_options for line in lines)
        if self._pending_lines:
            self._start_passage()
        if self._passage_numbers and question.number not in self._passage_numbers and is_numbered:
            self._passage_lines = []
        question.passage_lines = self._passage_lines
        self.paper.questions.append(question)
        self._is_in_key = False

    def _start_passage(self) -> None:
        """Divide the lines before a question into titles or instructions, and a passage."""
        lines = self._pending_lines
        text = "\n".join(line.line.text for line in lines if not line.is_instruction)
        start = next((index for index, line in enumerate(lines) if line.may_start_passage), None)
        is_below_title = bool(self._section.level or self._section.name or self.paper.questions)
        has_content = len(text) > _MIN_PASSAGE_LENGTH or OBJECT_CHARACTER in text
        if is_below_title and (
            start is not None or (has_content and not any(line.label for line in lines[:2]))
        ):
            start = 0
        self._pending_lines, passage = (lines, []) if start is None else (lines[:start], lines[start:])
        self._discard_pending_lines()
        self._passage_lines = [line.line for line in passage]
        self._passage_numbers = next((line.passage_numbers for line in passage if line.passage_numbers), None)

    def _add_entries(self, lines: Sequence[LineFeatures]) -> None:
        first, questions = lines[0], self.paper.questions
        is_above_questions = not (self._is_in_key or (questions and questions[-1].section is self._section))
        entries = [
            KeyEntry(number, self._section, len(questions), [DocumentLine(content, notes=first.line.notes)])
            for number, content in first.answers
        ] or [
            KeyEntry(
                None, self._section, len(questions), [DocumentLine(RichText.from_text(first.unnumbered_key))]
            )
        ]
        if first.line.cells and is_above_questions:
            self._grid_entries += entries
            self._pending_lines += lines[1:]
            return
        self._discard_pending_lines()
        self._passage_lines = []
        entries[-1].is_explanation = first.is_solution_label and "explanation" in first.marker_fields
        self.paper.entries += entries
        if len(entries) > 1 and is_key_text(
            entries[-1].lines[0].text
        ):  # What follows a list is not about its last key.
            self.paper.unassigned_lines += [
                line.line for line in lines[1:] if line.line.text.strip() != "【解析】"
            ]
        else:
            entries[-1].lines += [line.line for line in lines[1:]]

    def _add_cloze_questions(self, key_line: LineFeatures) -> None:
        """Add a question for each blank of a passage whose number only `key_line` has."""
        questions = self.paper.questions
        passage_lines: Sequence[DocumentLine] = [line.line for line in self._pending_lines]
        if not key_line.has_key_prefix:  # It continues the line above.
            passage_lines = questions[-1].passage_lines
        self._pending_lines = []
        passage = join_document_lines(passage_lines).text
        for number, _ in key_line.answers:
            question = Question(number, self._section, [DocumentLine(RichText())], f"{number}. ")
            question.passage_lines = passage_lines
            if not re.search(rf"[_(（\s]{number}[_)）\s.]", passage):
                question.draft_reason = LocalizedText("paper.blank_not_found", number=number)
            questions.append(question)

    def _discard_pending_lines(self) -> None:
        self.paper.unassigned_lines += [line.line for line in self._pending_lines]
        self._pending_lines = []


def _find_block_end(lines: Sequence[LineFeatures], next_block: _Block | None) -> int:
    """Return the index of the first line that introduces what follows: a title, or the start of a passage."""
    next_label, next_line = (next_block[0], next_block[1][0]) if next_block else (None, None)
    closing_index = max(_list_closing_indexes(lines), default=None)
    if closing_index is not None and next_label in (Label.QUESTION, Label.PASSAGE):
        tail = lines[closing_index + 1 :]
        text = "".join(line.line.text for line in tail)
        is_passage = len(text) > _MIN_PASSAGE_LENGTH and not is_key_text(
            _get_marked_text(lines[closing_index])
        )
        if next_line and next_line.passage_numbers and text.strip(f"{OBJECT_CHARACTER} \t　"):
            is_passage = len(next_line.line.text) < 30  # The instruction is below its passage.
        if is_passage and not any(
            line.marker_fields or line.label or line.is_option_line for line in tail[:2]
        ):
            return closing_index + 1
    is_restart = next_line is not None and next_line.label is not None and next_line.label.number == 1
    is_boundary = is_restart or next_label in (None, Label.HEADING, Label.KEY_HEADING)
    end = len(lines)
    while end > max(1, len(lines) - _MAX_TITLE_LINES) and _is_title(lines[end - 1]):
        end -= 1
    # A short line may also end an answer, so only a complete question or a typical word shows a title.
    if is_boundary and next_block and closing_index == end - 1:
        return end
    title_indexes = (index for index in range(end, len(lines)) if _TITLE_WORD.search(lines[index].line.text))
    return (
        next(title_indexes, len(lines)) if is_boundary or lines[-1].line.text.startswith("[") else len(lines)
    )


def _list_closing_indexes(lines: Sequence[LineFeatures]) -> Iterator[int]:
    """Yield the index of each line that clearly completes a question: a last option, a key, a conclusion."""
    marker_indexes = [index for index, line in enumerate(lines) if line.marker_fields]
    if not marker_indexes:
        if any(line.starts_options for line in lines):
            yield max(index for index, line in enumerate(lines) if line.starts_options or line.is_option_line)
        elif lines[0].has_bracketed_key or lines[0].is_key_like:
            yield 0
        return
    if is_key_text(_get_marked_text(lines[marker_indexes[-1]])):
        yield marker_indexes[-1]
    for index in range(marker_indexes[-1], len(lines)):
        if _CONCLUSION.search(lines[index].line.text[-20:]):
            yield index


def _get_marked_text(line: LineFeatures) -> str:
    """Return the text after the last marker in `line`, or an empty string if it has none."""
    markers = list(patterns.FIELD_MARKER.finditer(line.line.text)) if line.marker_fields else []
    return line.line.text[markers[-1].end() :] if markers else ""


def _is_title(line: LineFeatures) -> bool:
    has_structure = line.marker_fields or line.is_option_line or line.starts_options or line.has_answer
    is_part = line.label is not None and not line.label.is_ambiguous
    text = line.line.text.strip()
    return not (has_structure or is_part or line.unnumbered_key or is_key_text(text)) and bool(
        _TITLE.fullmatch(text)
    )


def _discard_false_passages(paper: Paper) -> None:
    """Treat a text above too many questions as an introduction, since assembly would keep them together."""
    for _, group in groupby(paper.questions, lambda question: id(question.passage_lines)):
        if len(questions := list(group)) > _MAX_PASSAGE_QUESTIONS:
            paper.unassigned_lines += questions[0].passage_lines
            for question in questions:
                question.passage_lines = ()


def _infer_missing_numbers(questions: Sequence[Question]) -> None:
    """Number the unnumbered questions that exactly fill a gap in the numbering."""
    previous_index, previous_number = -1, 0
    for index, question in enumerate(questions):
        if question.number is not None:
            if question.number - previous_number == index - previous_index:
                for offset in range(1, index - previous_index):
                    questions[previous_index + offset].number = previous_number + offset
            previous_index, previous_number = index, question.number
