"""A worksheet's cells, stored so that a distant cell costs no more than a near one."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from wenda_runtime.tabular.csv_reader import NumberedRow

type Position = tuple[int, int]  # A row and a column, counted from 0.

MAX_CELLS = 50_000_000
IMAGE_CHARACTER = "\ufffc"  # The value of a cell that has only images, so that it does not count as blank.


class FormattedCell(str):
    """A cell's value as text, with what the spreadsheet shows in its place."""

    displayed_text: str  # Such as `1/3` for the value 0.333333333333333.
    html: str = ""  # Only if some characters are underlined, superscript or subscript.
    images: Sequence[bytes] = ()

    @classmethod
    def from_cell(cls, cell: str) -> Self:
        if isinstance(cell, cls):
            return cell
        formatted_cell = cls(cell or IMAGE_CHARACTER)
        formatted_cell.displayed_text = cell
        return formatted_cell


def get_displayed_text(cell: str) -> str:
    """Return the text that a spreadsheet shows for `cell`, which may be a `FormattedCell`."""
    return cell.displayed_text if isinstance(cell, FormattedCell) else cell


def build_cell(value: str, displayed_text: str) -> str:
    """Return `value`, as a `FormattedCell` if it differs from `displayed_text`."""
    if not value or displayed_text in ("", value):
        return value
    cell = FormattedCell.from_cell(value)
    cell.displayed_text = displayed_text
    return cell


def format_value(value: object) -> str:
    """Return a number, boolean or date as a spreadsheet's General format shows it, but at full precision."""
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() and abs(value) < 1e21 else f"{value:.15g}"
    return str(value).upper() if isinstance(value, bool) else str(value)


def select_columns(used_columns: Iterable[int]) -> list[int]:
    """Return `used_columns` in order, and one blank column in place of each run of them."""
    return sorted({0, *(column + offset for column in used_columns for offset in (0, 1))})


@dataclass
class Grid:
    rows: dict[int, list[str]] = field(default_factory=dict)  # By row index. They may differ in length.
    columns: Sequence[int] = range(2**14)  # The sheet's column for each index of a row.
    has_unread_images: bool = False
    hidden_rows: set[int] = field(default_factory=set)  # By row index. Includes rows that a filter hides.

    @classmethod
    def from_cells(cls, cells: Mapping[Position, str]) -> Self:
        grid = cls(columns=select_columns({column for _, column in cells}))
        for position, cell in cells.items():
            grid.set_cell(position, cell)
        return grid

    def get_cell(self, position: Position) -> str:
        row, index = self.rows.get(position[0], ()), self._get_index(position[1])
        return row[index] if index < len(row) else ""

    def set_cell(self, position: Position, cell: str) -> None:
        row, index = self.rows.setdefault(position[0], []), self._get_index(position[1])
        row += [""] * (index + 1 - len(row))
        row[index] = cell

    def add_image(self, position: Position, content: bytes) -> None:
        cell = FormattedCell.from_cell(self.get_cell(position))
        cell.images = [*cell.images, content]
        self.set_cell(position, cell)

    def fill_merged_cells(self, merged_ranges: Iterable[tuple[Position, Position]]) -> None:
        """Copy each vertically merged cell to the non-blank rows of its range."""
        row_indices = sorted(self.rows)
        for (top, column), (bottom, _) in merged_ranges:
            covered_rows = row_indices[bisect_right(row_indices, top) : bisect_right(row_indices, bottom)]
            cell = self.get_cell((top, column))
            for row_index in covered_rows if cell else ():
                self.set_cell((row_index, column), cell)

    def list_rows(self) -> list[NumberedRow]:
        """Return the non-blank rows in order, padded to the same width."""
        width = max(map(len, self.rows.values()), default=0)
        return [
            (row_index + 1, row if len(row) == width else row + [""] * (width - len(row)))
            for row_index, row in sorted(self.rows.items())
            if any(row)
        ]

    def _get_index(self, column: int) -> int:
        return column if isinstance(self.columns, range) else bisect_right(self.columns, column) - 1
