"""The structure that exporters and results readers need of an issued exam. Assembly implements it."""

import re
from collections.abc import Sequence, Sized
from string import ascii_uppercase
from typing import Protocol

from wenda_bank.item import Item
from wenda_runtime.text import normalize_width


class SectionLike(Protocol):
    @property
    def title(self) -> str: ...

    @property
    def items(self) -> Sequence[Item]: ...


class PaperLike(Protocol):
    """A printed paper. Its items have their points set, and their options and keys in printed order."""

    @property
    def title(self) -> str: ...

    @property
    def form(self) -> int: ...

    @property
    def candidate(self) -> str | None: ...

    @property
    def sections(self) -> Sequence[SectionLike]: ...

    @property
    def items(self) -> Sequence[Item]: ...


class ExamOutcomeLike(Protocol):
    @property
    def delivery(self) -> str: ...

    @property
    def forms(self) -> Sized: ...

    @property
    def papers(self) -> Sized: ...


class ExamLike(Protocol):
    @property
    def outcome(self) -> ExamOutcomeLike: ...

    def get_form(self, number: int, /) -> PaperLike: ...

    def get_paper(self, candidate: str, /) -> PaperLike: ...

    def list_papers(self) -> Sequence[PaperLike]: ...


def list_forms(exam: ExamLike) -> list[PaperLike]:
    """Return each form of `exam` in its unshuffled order."""
    return [exam.get_form(number) for number in range(1, len(exam.outcome.forms) + 1)]


def sum_points(items: Sequence[Item]) -> float:
    """Return the total points of `items`, counting 1 for an item without points."""
    return round(sum(item.points or 1 for item in items), 9)


def format_form_name(form_number: int) -> str:
    """Return the letter of a form, or its number beyond Z."""
    return ascii_uppercase[form_number - 1] if form_number <= len(ascii_uppercase) else str(form_number)


def parse_form_number(form_name: str) -> int:
    """Return the number of a form named like "2", "B", "Form B" or "乙卷", or 0 for an invalid name."""
    label = re.sub(r"form|卷|\s", "", normalize_width(form_name), flags=re.IGNORECASE).upper()
    if label.isdecimal():
        return int(label)
    return max(ascii_uppercase.find(label), "甲乙丙丁".find(label)) + 1 if len(label) == 1 else 0
