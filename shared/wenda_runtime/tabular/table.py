"""A table of text cells, with the location of each row for error messages."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from wenda_runtime.errors import InvalidInputError
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.tabular.numbers import UNAMBIGUOUS_NUMBER, DecimalMark, detect_decimal_mark, parse_number

MAX_NAMED_ROWS = 20
_SUMMARY_LABEL = re.compile(
    r"(overall |class |group )?(average|mean)|totals?|[總总]?平均[分值數数]?|[合總总][計计]", re.IGNORECASE
)


@dataclass(frozen=True)
class Table:
    source: str
    header: list[str]  # The name of each known column, and the file's heading of any other.
    rows: list[list[str]]  # Stripped, as wide as the header, and never entirely blank.
    row_numbers: list[int]  # As a spreadsheet or an editor shows them.
    raw_header: list[str]  # The headings as the file has them.
    sheets: Sequence[str] = ()  # The sheet of each row, if the file has several.
    hidden_row_numbers: Sequence[int] = ()  # Those of `row_numbers` that the spreadsheet does not show.

    def __len__(self) -> int:
        return len(self.rows)

    def get_column(self, name: str, label: LocalizedText | None = None) -> list[str]:
        """Return the cells of column `name`. Raises `InvalidInputError` unless exactly one has that name.

        The error names the column by `label`, its heading in the reader's language, if there is one.
        """
        if name not in self.header:
            headings = [heading[:30] for heading in self.header[:12]]
            raise InvalidInputError(
                "table.missing_column", source=self.source, name=label or name, headings=headings
            )
        if self.header.count(name) > 1:
            raise InvalidInputError("table.duplicate_column", source=self.source, name=label or name)
        column_index = self.header.index(name)
        return [row[column_index] for row in self.rows]

    def select_rows(self, indices: Sequence[int]) -> Table:
        return replace(
            self,
            rows=[self.rows[index] for index in indices],
            row_numbers=[self.row_numbers[index] for index in indices],
            sheets=self.sheets and [self.sheets[index] for index in indices],
        )

    def strip_summary_rows(self, unless_filled: str | None = None) -> Table:
        """Return the table without rows that start with a label such as Total or 平均.

        A row that has a value in the column `unless_filled` is kept.
        """
        column_index = self.header.index(unless_filled) if unless_filled in self.header else None
        labels = (
            "" if column_index is not None and row[column_index] else next(filter(None, row), "")
            for row in self.rows
        )
        return self.select_rows(
            [index for index, label in enumerate(labels) if not _SUMMARY_LABEL.fullmatch(label)]
        )

    def get_location(self, index: int) -> LocalizedText:
        """Return the file, sheet and row number of `rows[index]`."""
        source: LocalizedText | str = self.source
        if self.sheets:
            source = LocalizedText("location.sheet", source=source, sheet=self.sheets[index])
        return LocalizedText("location.row", source=source, row=self.row_numbers[index])

    def format_hidden_rows(self) -> list[LocalizedText | str]:
        """Return the first of `hidden_row_numbers` for a message, and the count of any others."""
        omitted_count = len(self.hidden_row_numbers) - MAX_NAMED_ROWS
        remainder = [LocalizedText("runtime.more", count=omitted_count)] if omitted_count > 0 else []
        return [*map(str, self.hidden_row_numbers[:MAX_NAMED_ROWS]), *remainder]

    def parse_number(self, cell: str) -> float:
        """Parse `cell` with this table's decimal mark. Raises `InvalidValueError` if it is not a number."""
        # Detecting the mark takes a pass over the table, which an unambiguous number does not need.
        return float(cell) if UNAMBIGUOUS_NUMBER.fullmatch(cell) else parse_number(cell, self._decimal_mark)

    @cached_property
    def _decimal_mark(self) -> DecimalMark | None:
        return detect_decimal_mark(set(chain.from_iterable(self.rows)))
