"""An issued exam, and its papers as they are printed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice

from wenda_assembly.messages.response import ExamAssembled, Paper
from wenda_bank.item import Item
from wenda_runtime.errors import NotFoundError


@dataclass(frozen=True)
class PrintedSection:
    title: str
    points: float
    items: list[Item]  # With options in printed order, the key in printed letters, and `points` set.


@dataclass(frozen=True)
class PrintedPaper:
    title: str
    form: int
    candidate: str | None
    sections: list[PrintedSection]

    @property
    def points(self) -> float:
        return sum(section.points for section in self.sections)

    @property
    def items(self) -> list[Item]:
        return [item for section in self.sections for item in section.items]


@dataclass(frozen=True)
class IssuedExam:
    outcome: ExamAssembled
    issued_at: datetime
    items: Mapping[str, Item]  # By id, as they were when the exam was issued, but with corrected keys.
    is_archived: bool = False
    _printed_item_cache: dict[tuple[str, float, str | None], Item] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def get_form(self, number: int) -> PrintedPaper:
        """Return form `number`, counted from 1, in its unshuffled order."""
        forms = self.outcome.forms
        if not 1 <= number <= len(forms):
            raise NotFoundError("assembly.form_not_found", form=number, form_count=len(forms))
        return self._build_printed_paper(Paper(candidate="", form=number, items=forms[number - 1].items))

    def get_paper(self, candidate: str) -> PrintedPaper:
        """Return the paper that was issued to `candidate`."""
        for paper in self.outcome.papers:
            if paper.candidate == candidate:
                return self._build_printed_paper(paper)
        raise NotFoundError("assembly.paper_not_found", candidate=candidate)

    def list_papers(self) -> list[PrintedPaper]:
        """Return each candidate's paper, or each form if the request named no candidates."""
        papers = [self._build_printed_paper(paper) for paper in self.outcome.papers]
        return papers or [self.get_form(form.form) for form in self.outcome.forms]

    def _build_printed_paper(self, paper: Paper) -> PrintedPaper:
        form = self.outcome.forms[paper.form - 1]
        points = dict(zip(form.items, form.points, strict=True))
        items = (
            self._get_printed_item(item_id, points[item_id], paper.options.get(item_id))
            for item_id in paper.items
        )
        sections = [
            PrintedSection(section.title, section.points, list(islice(items, section.count)))
            for section in form.sections
        ]
        title = self.outcome.title or self.outcome.exam_id or ""
        return PrintedPaper(title, paper.form, paper.candidate or None, sections)

    def _get_printed_item(self, item_id: str, points: float, option_order: str | None) -> Item:
        """Return the item as printed. Options have few permutations, so a large class shares the copies."""
        key = (item_id, points, option_order)
        if (item := self._printed_item_cache.get(key)) is None:
            item = self.items[item_id].permute_options(option_order) if option_order else self.items[item_id]
            item = self._printed_item_cache[key] = item.model_copy(update={"points": points})
        return item
