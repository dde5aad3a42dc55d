"""What one sitting contributes to its bank's joint calibration. It depends on no other sitting.

The responses are stored as a zlib-compressed array of `CELL_DTYPE`. In a large sitting, the candidates who
saw the same items and have about the same ability share a row. A 2PL posterior depends only on the weighted
total score, so little is lost, and the sitting then costs later calibrations no more than a class does.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import TypeAdapter, with_config

from wenda_calibration.analysis.irt_estimates import IrtEstimates
from wenda_calibration.arrays import Float32Array, IndexArray
from wenda_calibration.irt.e_step import encode_booklets
from wenda_calibration.irt.estimation import fit_items
from wenda_calibration.irt.model_selection import select_models
from wenda_calibration.irt.multigroup_design import GroupedResponses

# How well the scores support the key. An item is `doubtful` if it is flagged as mis-keyed only on the prior
# odds of a new item, and `wrong` if also on those of a used one.
type KeyStatus = Literal["supported", "untested", "doubtful", "wrong"]

MAX_UNBINNED_CANDIDATE_COUNT = 50
ABILITY_BIN_WIDTH = 0.15  # In SDs of the sitting's population. Binning removes 0.2% of the variance.
FULL_CREDIT_LEVEL = 6000  # Fractions of the points are stored as multiples of its reciprocal.
CELL_DTYPE = np.dtype(
    [("row", "<u4"), ("row_size", "<u4"), ("column", "<u4"), ("level", "<u2"), ("count", "<u4")]
)


@with_config(extra="forbid")
@dataclass(frozen=True)
class ItemEvidence:
    """One item's statistics in the sitting's own population. Without `n`, only `key_status` counts."""

    id: str
    edition: int
    key_status: KeyStatus
    n: int = 0
    p: float = 0
    discrimination: float | None = None
    seconds: float | None = None
    timed_count: int = 0
    is_guessable: bool = False


_ITEMS_ADAPTER = TypeAdapter(list[ItemEvidence])


@dataclass(frozen=True, order=True)
class SittingEvidence:
    """The evidence as it is stored. It sorts by content, which gives a set of sittings a canonical order."""

    items_json: str
    cells: bytes  # Its columns are the items that have an `n`.

    @classmethod
    def from_scores(cls, items: list[ItemEvidence], fractions: Float32Array) -> SittingEvidence:
        """Encode `items`, and the score / max points (candidates, columns) of those that have an `n`."""
        fractions = fractions[~np.isnan(fractions).all(axis=1)]
        candidate_rows = _assign_rows(fractions, [item.is_guessable for item in items if item.n])
        candidates, columns = np.nonzero(~np.isnan(fractions))
        levels = np.rint(fractions[candidates, columns] * FULL_CREDIT_LEVEL).astype(int)
        shape = (len(fractions) + 1, len(items) + 1, FULL_CREDIT_LEVEL + 1)
        keys, counts = np.unique(
            np.ravel_multi_index((candidate_rows[candidates], columns, levels), shape), return_counts=True
        )
        cells = np.empty(len(keys), CELL_DTYPE)
        cells["row"], cells["column"], cells["level"] = np.unravel_index(keys, shape)
        cells["row_size"], cells["count"] = np.bincount(candidate_rows)[cells["row"]], counts
        items_json = _ITEMS_ADAPTER.dump_json(items, exclude_defaults=True).decode()
        return cls(items_json, zlib.compress(cells.tobytes()))

    def parse_items(self) -> list[ItemEvidence]:
        return _ITEMS_ADAPTER.validate_json(self.items_json)


def stack_responses(sittings: Sequence[tuple[SittingEvidence, IndexArray]]) -> GroupedResponses:
    """Return the responses of `sittings`, one group each. Each comes with the item index of its columns."""
    arrays = [np.frombuffer(zlib.decompress(evidence.cells), CELL_DTYPE) for evidence, _ in sittings]
    row_counts = np.array([cells["row"][-1] + 1 for cells in arrays], np.intp)
    first_rows = row_counts.cumsum() - row_counts
    rows = np.concatenate([cells["row"] + first for cells, first in zip(arrays, first_rows, strict=True)])
    items = [indices[cells["column"]] for cells, (_, indices) in zip(arrays, sittings, strict=True)]

    def concatenate_field(name: str) -> Float32Array:
        return np.concatenate([cells[name] for cells in arrays], dtype=np.float32)

    row_sizes = np.empty(row_counts.sum(), np.float32)
    row_sizes[rows] = concatenate_field("row_size")
    return GroupedResponses(
        np.repeat(np.arange(len(arrays)), row_counts),
        row_sizes,
        rows,
        np.concatenate(items),
        concatenate_field("level") / np.float32(FULL_CREDIT_LEVEL),
        concatenate_field("count"),
    )


def _assign_rows(fractions: Float32Array, is_guessable: Sequence[bool]) -> IndexArray:
    """Return each candidate's row: their own in a class, and otherwise that of their booklet and ability."""
    if len(fractions) <= MAX_UNBINNED_CANDIDATE_COUNT:
        return np.arange(len(fractions))
    models, category_scores = select_models(fractions, None, [None] * len(is_guessable), is_guessable)
    abilities, _ = IrtEstimates(fit_items(category_scores, models), use_posterior_mean=False).eap_abilities
    bins = np.rint((abilities - abilities.min()) / ABILITY_BIN_WIDTH).astype(int)
    booklets = encode_booklets(~np.isnan(fractions))
    return np.unique(booklets * (bins.max() + 1) + bins, return_inverse=True)[1]
