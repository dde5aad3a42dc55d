"""Splits lists into pages, without counting their rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import Query

PAGE_SIZE = 50

PageNumber = Annotated[int, Query(ge=1, le=100_000)]


def get_page_slice(page_number: int) -> slice:
    """Return the row range of a page plus one row, whose presence shows that another page follows."""
    return slice((page_number - 1) * PAGE_SIZE, page_number * PAGE_SIZE + 1)


@dataclass(frozen=True)
class Page[T]:
    number: int
    fetched_rows: Sequence[T]  # The rows of `get_page_slice(number)`.

    @classmethod
    def from_leading_rows(cls, number: int, rows: Sequence[T]) -> Page[T]:
        """Return a page of `rows`, which start with the first row of page 1."""
        return cls(number, rows[get_page_slice(number)])

    @property
    def rows(self) -> Sequence[T]:
        return self.fetched_rows[:PAGE_SIZE]

    @property
    def has_next(self) -> bool:
        return len(self.fetched_rows) > PAGE_SIZE
