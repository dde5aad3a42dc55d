"""Maps each column of a results file to an item: by id, by question number, or by question text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_bank.formats.exams.protocols import ExamLike, PaperLike, list_forms
from wenda_bank.formats.results.cells import summarize_names
from wenda_bank.formats.results.choice_cells import strip_letter_columns
from wenda_bank.formats.results.question_matching import match_by_name, match_by_text
from wenda_bank.formats.results.score_matrix import ScoreMatrix
from wenda_bank.item import Item
from wenda_bank.repository import get_bank_version, load_bank, load_items
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.text import normalize_width

HeadingKind = Literal["ids", "numbers"]  # A plain alias, because Typer cannot read a `type` statement.

_QUESTION_NUMBER_PATTERN = re.compile(
    r"(?:q(?:uestion)?|no|第|題|题)?[\s.]*(\d{1,4})\s*[題题.]?", re.IGNORECASE
)


@dataclass(frozen=True)
class ColumnMapper:
    """Maps the columns of `matrix` to items, which may depend on the candidate's paper."""

    matrix: ScoreMatrix
    bank_items: Mapping[str, Item]  # In their current editions: at least those that the columns may refer to.
    papers: Sequence[PaperLike]  # The forms, then the candidates' papers. Empty for an external exam.
    match_by: Literal["ids", "numbers", "texts"]

    @cached_property
    def forms(self) -> dict[int, PaperLike]:
        """The unshuffled forms, by number."""
        return {paper.form: paper for paper in self.papers if paper.candidate is None}

    @cached_property
    def has_shuffled_options(self) -> bool:
        return any(
            item.options != self._issued_items[item.id].options
            for paper in self.papers
            for item in paper.items
        )

    @cached_property
    def _issued_items(self) -> dict[str, Item]:
        return {item.id: item for form in self.forms.values() for item in form.items}

    def map_columns(self, paper: PaperLike | None) -> Sequence[Item | None]:
        """Return the item of each column, or `None` if it is voided or `paper` has no such question."""
        voided_ids = self.matrix.quiz.voided_ids if self.matrix.quiz else frozenset()
        items = zip(self.matrix.item_ids, self._find_items(paper), strict=True)
        column_items = [None if heading in voided_ids else item for heading, item in items]
        texts = zip(self.matrix.item_ids, self.matrix.question_texts or (), column_items, strict=False)
        if unmatched := [
            repr(text[:40]) for heading, text, item in texts if not item and heading not in voided_ids
        ]:
            raise InvalidInputError("results_file.unmatched_question_texts", texts=summarize_names(unmatched))
        return column_items

    def _find_items(self, paper: PaperLike | None) -> Sequence[Item | None]:
        headings, paper_items = self.matrix.item_ids, paper.items if paper else []
        if self.match_by == "ids":
            items_by_id = {item.id: item for item in paper_items}
            return [
                items_by_id.get(item_id) or self._issued_items.get(item_id) or self.bank_items[item_id]
                for item_id in headings
            ]
        if self.match_by == "texts":
            items = paper_items or list((self._issued_items or self.bank_items).values())
            match_items = match_by_name if self.matrix.quiz and self.matrix.quiz.has_names else match_by_text
            return match_items(self.matrix.question_texts or [], items, paper is not None)
        if self.matrix.layout == "Moodle" and len(paper_items) != len(headings):
            raise InvalidInputError(
                "results_file.question_count_mismatch", file_count=len(headings), paper_count=len(paper_items)
            )
        return [
            paper_items[number - 1] if 0 < number <= len(paper_items) else None
            for number in _parse_question_numbers(headings) or ()
        ]


async def load_column_mapper(
    session: AsyncSession,
    bank: str,
    exam: ExamLike | None,
    matrix: ScoreMatrix,
    heading_kind: HeadingKind | None = None,
) -> ColumnMapper:
    """Return the mapper for `matrix`. `exam` is `None` if Wenda did not assemble it."""
    await get_bank_version(session, bank)
    papers = [*list_forms(exam), *(exam.list_papers() if exam.outcome.papers else ())] if exam else []
    issued_ids = {item.id for paper in papers if paper.candidate is None for item in paper.items}
    if matrix.question_texts and not papers:
        items = (await load_bank(session, bank)).parse_items()
        return ColumnMapper(matrix, {item.id: item for item in items}, papers, "texts")
    bank_items = await load_items(session, bank, issued_ids.union(matrix.item_ids))
    if matrix.question_texts:
        return ColumnMapper(matrix, bank_items, papers, "texts")
    matrix = strip_letter_columns(matrix, bank_items)
    heading_kind = heading_kind or _infer_heading_kind(matrix, bank_items, papers)
    mapper = ColumnMapper(matrix, bank_items, papers, heading_kind)
    _validate_headings(mapper)
    return mapper


def _infer_heading_kind(
    matrix: ScoreMatrix, bank_items: Mapping[str, Item], papers: Sequence[PaperLike]
) -> HeadingKind:
    """Raises `InvalidInputError` if both kinds are possible and give different items."""
    if matrix.layout == "Moodle":
        return "numbers"
    if not papers or not _parse_question_numbers(matrix.item_ids):
        return "ids"
    if not {item.id for paper in papers for item in paper.items}.issuperset(matrix.item_ids):
        return "numbers"
    number_mapper = ColumnMapper(matrix, bank_items, papers, "numbers")
    for paper in papers:
        if [item and item.id for item in number_mapper.map_columns(paper)] != matrix.item_ids:
            headings = summarize_names(matrix.item_ids, limit=3)
            raise InvalidInputError("results_file.ambiguous_headings", headings=headings)
    return "ids"


def _validate_headings(mapper: ColumnMapper) -> None:
    headings = mapper.matrix.item_ids
    numbers = _parse_question_numbers(headings)
    if mapper.match_by == "numbers":
        if not numbers:
            raise InvalidInputError(
                "results_file.invalid_question_numbers", headings=summarize_names(headings)
            )
        if not mapper.papers:
            raise InvalidInputError("results_file.numbers_without_paper")
    elif unknown_ids := [heading for heading in headings if heading not in mapper.bank_items]:
        if numbers:
            raise InvalidInputError(
                "results_file.unknown_numbered_items", item_ids=summarize_names(unknown_ids)
            )
        raise InvalidInputError("results_file.unknown_items", item_ids=summarize_names(unknown_ids))


def _parse_question_numbers(headings: Sequence[str]) -> list[int] | None:
    """Return the question number of each heading, or `None` unless all are distinct numbers."""
    matches = (_QUESTION_NUMBER_PATTERN.fullmatch(normalize_width(heading)) for heading in headings)
    numbers = [int(match[1]) for match in matches if match]
    return numbers if len(set(numbers)) == len(headings) else None
