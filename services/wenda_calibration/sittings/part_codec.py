"""The storage format of one part of a sitting's results: a JSON header, and sparse arrays of cells.

The cells are a zlib-compressed NumPy `.npz` file. For each of scores, choices and seconds it contains
`KIND_counts` (the number of cells in each row), `KIND_columns` (indices into the header's columns) and
`KIND_values` (32-bit floats: NaN for null, and for choices an index into the header's labels).
A score of `SCORED_BY_KEY` stands for the score that the column's key gives to the cell's choice.
"""

import zlib
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from io import BytesIO

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from wenda_bank.editions import get_normalized_wording
from wenda_bank.formats.results.candidates import Candidate
from wenda_bank.item import Item
from wenda_bank.scoring import ChoiceKey
from wenda_calibration.arrays import Float32Array, IndexArray

CELL_KINDS = ("scores", "choices", "seconds")
SCORED_BY_KEY = np.inf


class PartColumn(BaseModel):
    """The edition of an item that was on the paper, and its points when the part arrived."""

    model_config = ConfigDict(extra="forbid")

    item: str
    edition: int
    bank_points: float | None
    wording: str = ""  # A digest, which is equal for editions that differ only in their key.
    key: ChoiceKey | None = None  # Set if Wenda scores the choices.

    @classmethod
    def from_item(cls, item: Item, *, with_key: bool = False) -> PartColumn:
        return cls(
            item=item.id,
            edition=item.edition,
            bank_points=item.points,
            wording=blake2b(get_normalized_wording(item).encode(), digest_size=6).hexdigest(),
            key=ChoiceKey.from_item(item) if with_key else None,
        )

    def has_same_wording(self, other: PartColumn) -> bool:
        """Release 0.1.0 stored no digest, so its columns match any wording."""
        return self.wording in ("", other.wording)


class PartHeader(BaseModel):
    """A part's metadata. `candidates`, `graded_at`, `groups` and `forms` have an element for each row."""

    model_config = ConfigDict(extra="forbid")

    candidates: list[str]
    graded_at: list[float]  # POSIX timestamps.
    groups: list[str]
    forms: list[str]
    columns: list[PartColumn]
    labels: list[str]  # The distinct choices.
    points: dict[str, float]  # As the part states them, even for items that are in none of its rows.
    names: list[str] = []  # For each row, or empty.
    numbers: list[str] = []  # Seat numbers, likewise.
    absent_rows: set[int] = set()  # These replace all earlier rows of their candidates.
    received_at: float | None = None
    sender: str = ""  # The API token or LMS. Empty for an uploaded file.
    keeps_other_scores: bool = False  # Its rows replace only the scores that they have.
    has_bank_letters: bool = False  # Otherwise its choices are as printed on each candidate's paper.
    rescored_columns: list[PartColumn] = []  # Corrected keys for the choices of all earlier parts.

    @property
    def is_upload(self) -> bool:
        """Only the reader of an uploaded file converts choices to the bank's letters."""
        return self.has_bank_letters

    def list_candidates(self) -> list[Candidate]:
        blanks = [""] * len(self.candidates)
        columns = (self.candidates, self.groups, self.numbers or blanks, self.names or blanks, self.forms)
        return list(map(Candidate, *columns, strict=True))


@dataclass(frozen=True)
class EncodedPart:
    """A part as it is stored."""

    header_json: str
    cells: bytes

    def parse_header(self) -> PartHeader:
        return PartHeader.model_validate_json(self.header_json)


@dataclass(frozen=True)
class SparseCells:
    """A sparse matrix in compressed sparse row (CSR) order, with row lengths in place of offsets."""

    counts: NDArray[np.int32]  # (rows,)
    columns: NDArray[np.int32]  # (cells,)
    values: Float32Array  # (cells,)

    @cached_property
    def rows(self) -> IndexArray:
        """The row index of each cell."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @cached_property
    def offsets(self) -> IndexArray:
        """The index of each row's first cell, and then the cell count."""
        return np.concatenate([[0], self.counts.cumsum()])

    def get_row_slice(self, row: int) -> slice:
        return slice(self.offsets.item(row), self.offsets.item(row + 1))


def encode_cells(cells_by_kind: dict[str, SparseCells]) -> bytes:
    arrays = {
        f"{kind}_{name}": getattr(cells_by_kind[kind], name)
        for kind in CELL_KINDS
        for name in ("counts", "columns", "values")
    }
    buffer = BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return zlib.compress(buffer.getbuffer(), level=4)


def build_rescoring_part(item: Item) -> EncodedPart:
    """Return a part without rows, which applies the key of `item` to the choices of all earlier parts."""
    header = PartHeader(
        candidates=[],
        graded_at=[],
        groups=[],
        forms=[],
        columns=[],
        labels=[],
        points={},
        rescored_columns=[PartColumn.from_item(item, with_key=True)],
    )
    no_cells = SparseCells(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.float32))
    return EncodedPart(header.model_dump_json(), encode_cells(dict.fromkeys(CELL_KINDS, no_cells)))


def decode_cells(content: bytes) -> dict[str, SparseCells]:
    with np.load(BytesIO(zlib.decompress(content))) as arrays:
        return {
            kind: SparseCells(arrays[f"{kind}_counts"], arrays[f"{kind}_columns"], arrays[f"{kind}_values"])
            for kind in CELL_KINDS
        }
