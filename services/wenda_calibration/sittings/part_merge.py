"""Merges a sitting's parts into one score matrix, and finds the scores that a new part would replace."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

from wenda_bank.formats.results import NOT_PRESENTED, OMITTED, ChoiceMatrix, ScoreMatrix, summarize_names
from wenda_bank.formats.results.candidates import Candidate, build_unique_ids, is_same_name
from wenda_bank.item import OPTION_LETTERS, Item
from wenda_bank.response_functions import FloatArray
from wenda_calibration.analysis.ctt import SCORE_ROUNDING_TOLERANCE
from wenda_calibration.arrays import BoolArray, IndexArray
from wenda_calibration.sittings.candidate_identity import (
    CandidateRecord,
    RowReference,
    identify_candidates,
    sort_by_grading_time,
)
from wenda_calibration.sittings.part_codec import (
    SCORED_BY_KEY,
    EncodedPart,
    PartColumn,
    PartHeader,
    SparseCells,
    decode_cells,
)
from wenda_runtime.errors import ConflictError
from wenda_runtime.gc_tuning import pause_gc
from wenda_runtime.i18n import LocalizedText

# Response times are winsorized at this multiple of the item's median, because longer ones include idle time.
MAX_TIME_TO_MEDIAN_RATIO = 4
_UNUSED_ROW = -1


@dataclass(frozen=True)
class MergedResults:
    matrix: ScoreMatrix
    current_items: dict[str, Item]  # The items whose scores all belong to their edition in the bank.
    response_times: dict[str, tuple[float, int]]  # Each item's mean in seconds, and the sample size.


@dataclass(frozen=True)
class Replacement:
    """A stored candidate whose scores or name a new part would change."""

    candidate: Candidate
    score_count: int  # The graded scores that would change or be deleted.
    new_name: str = ""  # Set if the new row has another name, so that it may be another person's.

    def to_text(self) -> LocalizedText:
        label, score_count = self.candidate.label, self.score_count
        if self.new_name:
            return LocalizedText(
                "results.replacement_with_name", candidate=label, count=score_count, name=self.new_name
            )
        return LocalizedText("results.replacement", candidate=label, count=score_count)


def collect_item_ids(parts: Iterable[EncodedPart]) -> set[str]:
    """Return the ids of the items in any of `parts`."""
    return {column["item"] for part in parts for column in from_json(part.header_json)["columns"]}


@pause_gc()
def merge_parts(
    parts: Sequence[EncodedPart], bank_items: Mapping[str, Item], option_orders: Mapping[str, str]
) -> MergedResults:
    """Merge `parts`, given in order of arrival. `option_orders` has JSON for each shuffled paper."""
    from wenda_calibration.analysis.pipeline import validate_matrix_size  # Uploads avoid its estimators.

    sitting = _DecodedSitting(parts, option_orders)
    records = sorted(
        identify_candidates(sitting.headers),
        key=lambda record: (
            _get_natural_sort_key(record.candidate.id),
            record.candidate.group,
            record.sender,
        ),
    )
    validate_matrix_size(len(records), len(sitting.item_ids))
    builder = _MatrixBuilder(sitting, [record.rows for record in records])
    presented_columns = np.flatnonzero(builder.presented_mask.any(axis=0))
    presented_ids = [sitting.item_ids[column] for column in presented_columns]
    current_items = {
        item_id: item
        for item_id, column in zip(presented_ids, presented_columns.tolist(), strict=True)
        if (item := bank_items.get(item_id))
        and (builder.editions[:, column][builder.presented_mask[:, column]] == item.edition).all()
    }
    candidates = [record.candidate for record in records]
    groups, forms = (
        [candidate.group for candidate in candidates],
        [candidate.form for candidate in candidates],
    )
    signed_scores = builder.scores[:, presented_columns]
    has_penalties = (signed_scores < 0).any()
    matrix = ScoreMatrix(
        build_unique_ids(candidates),
        presented_ids,
        np.maximum(signed_scores, 0) if has_penalties else signed_scores,
        (builder.presented_mask & np.isnan(builder.scores))[:, presented_columns],
        builder.max_points,
        groups if any(groups) else None,
        builder.build_choices(presented_columns, current_items),
        _describe_shared_ids(records),
        forms=forms if any(forms) else None,
        candidates=candidates,
        absentees=[candidates[row] for row in np.flatnonzero(~builder.presented_mask.any(axis=1))],
        signed_scores=signed_scores if has_penalties else None,
    )
    return MergedResults(matrix, current_items, builder.compute_response_times())


@pause_gc()
def find_replacements(
    stored_parts: Sequence[EncodedPart],
    new_part: EncodedPart,
    option_orders: Mapping[str, str],
    *,
    only_uploaded: bool = False,
) -> list[Replacement]:
    """Return the candidates of `stored_parts` whose graded scores or name `new_part` would change.

    With `only_uploaded`, only the scores and names from uploaded files count.
    Raises `ConflictError` if a row of `new_part` matches several of them.
    """
    if not stored_parts:
        return []
    sitting, new_index = _DecodedSitting([*stored_parts, new_part], option_orders), len(stored_parts)
    records = [record for record in identify_candidates(sitting.headers) if record.rows[-1][0] == new_index]
    if ambiguous := [record for record in records if record.is_ambiguous and record.rows[0][0] == new_index]:
        labels = summarize_names([record.candidate.label for record in ambiguous])
        raise ConflictError("results.ambiguous_candidates", candidates=labels)
    protected_parts = {
        index
        for index, header in enumerate(sitting.headers[:new_index])
        if header.is_upload or not only_uploaded
    }
    records = [record for record in records if any(index in protected_parts for index, _ in record.rows)]
    if not records:
        return []
    stored_rows = [[row for row in record.rows if row[0] != new_index] for record in records]
    after = _MatrixBuilder(sitting, [record.rows for record in records])
    before = _MatrixBuilder(sitting, stored_rows, after.max_points)
    changed_mask = ~np.isnan(before.scores) & ~np.isclose(before.scores, after.scores, rtol=1e-4)
    if only_uploaded:
        changed_mask &= before.uploaded_mask
    stored_by_row = {
        record.rows[0]: record.candidate for record in identify_candidates(sitting.headers[:new_index])
    }
    replacements = []
    for record, score_count in zip(records, changed_mask.sum(axis=1).tolist(), strict=True):
        stored, name = stored_by_row[record.rows[0]], record.candidate.name
        new_name = name if stored.name and not is_same_name(stored.name, name) else ""
        if score_count or new_name:
            replacements.append(Replacement(stored, score_count, new_name))
    return replacements


def compute_rescored_scores(
    parts: Sequence[EncodedPart], rescoring_part: EncodedPart, item_id: str, option_orders: Mapping[str, str]
) -> tuple[FloatArray, FloatArray]:
    """Return the scores on the item that `rescoring_part` applies to, before and after it.

    A score becomes NaN if its choice is not recorded.
    """
    sitting = _DecodedSitting(parts, option_orders)
    rows = [record.rows for record in identify_candidates(sitting.headers)]
    before = _MatrixBuilder(sitting, rows)
    after = _MatrixBuilder(_DecodedSitting([*parts, rescoring_part], option_orders), rows)
    column_mask = np.array([other_id == item_id for other_id in sitting.item_ids], bool)
    rescored_mask = (before.editions != after.editions) & ~np.isnan(before.scores) & column_mask
    return before.scores[rescored_mask], after.scores[rescored_mask]


def list_attendance(parts: Sequence[EncodedPart]) -> list[tuple[Candidate, bool]]:
    """Return each candidate of `parts`, and whether any item was presented to them."""
    sitting = _DecodedSitting(parts, {})
    return [
        (
            record.candidate,
            any(
                sitting.parts[part_index].cells["scores"].counts.item(row)
                for part_index, row in sitting.select_live_rows(record.rows)
            ),
        )
        for record in identify_candidates(sitting.headers)
    ]


def _describe_shared_ids(records: Sequence[CandidateRecord]) -> list[LocalizedText]:
    """Return a note if different senders have used the same candidate id."""
    senders_by_id = defaultdict[str, set[str]](set)
    for record in records:
        if record.sender:
            senders_by_id[record.candidate.id].add(record.sender)
    shared_ids = [candidate_id for candidate_id, senders in senders_by_id.items() if len(senders) > 1]
    if not shared_ids:
        return []
    return [LocalizedText("results.ids_of_several_senders", candidate_ids=summarize_names(shared_ids))]


def _resolve_max_points(
    headers: Sequence[PartHeader], used_headers: Sequence[PartHeader]
) -> dict[str, float]:
    """Return the points stated by parts with rows in use, else by any part, else by the bank."""
    max_points = {
        column.item: column.bank_points
        for header in used_headers
        for column in header.columns
        if column.bank_points
    }
    for header in (*headers, *used_headers):
        max_points |= header.points
    return max_points


def _get_natural_sort_key(name: str) -> tuple[list[str | int], str]:
    """Return a key that sorts "q2" before "q10"."""
    return [
        int(token) if index % 2 else token for index, token in enumerate(re.split("([0-9]+)", name))
    ], name


@dataclass(frozen=True)
class _DecodedPart:
    header: PartHeader
    encoded_cells: bytes
    target_columns: IndexArray  # For each of its columns, the index among the sitting's items.

    @cached_property
    def cells(self) -> dict[str, SparseCells]:
        return decode_cells(self.encoded_cells)

    def find_graded_columns(self, row: int) -> set[int]:
        scores = self.cells["scores"]
        row_slice = scores.get_row_slice(row)
        return set(
            self.target_columns[scores.columns[row_slice][~np.isnan(scores.values[row_slice])]].tolist()
        )


class _DecodedSitting:
    def __init__(self, parts: Sequence[EncodedPart], option_orders: Mapping[str, str]) -> None:
        self.option_orders = option_orders
        self.headers = [part.parse_header() for part in parts]
        self.item_ids = sorted(
            {column.item for header in self.headers for column in header.columns}, key=_get_natural_sort_key
        )
        self.columns_by_item = {item_id: column for column, item_id in enumerate(self.item_ids)}
        self.parts = [
            _DecodedPart(
                header,
                part.cells,
                np.array([self.columns_by_item[column.item] for column in header.columns], int),
            )
            for header, part in zip(self.headers, parts, strict=True)
        ]
        self._corrections = {
            column.item: (part_index, column)
            for part_index, header in enumerate(self.headers)
            for column in header.rescored_columns
        }

    def find_correction(self, part_index: int, column: PartColumn) -> PartColumn | None:
        """Return the corrected key that a later part gives to `column`, or `None`."""
        correction_index, correction = self._corrections.get(column.item, (-1, column))
        is_applicable = correction_index > part_index and column.edition != correction.edition
        return correction if is_applicable and column.has_same_wording(correction) else None

    def select_live_rows(self, rows: list[RowReference]) -> list[RowReference]:
        """Return those of one candidate's `rows` that no later grading supersedes, earliest first.

        A row supersedes those of another form, and those with which it shares a graded item. Rows with
        different items, such as two markers', add up. An empty row supersedes all.
        """
        if len(rows) == 1:
            return rows
        live_rows: dict[RowReference, tuple[str, set[int]]] = {}
        for part_index, row in sort_by_grading_time(rows, self.headers):
            header = self.headers[part_index]
            form, columns = header.forms[row], self.parts[part_index].find_graded_columns(row)
            for reference, (earlier_form, earlier_columns) in list(live_rows.items()):
                is_other_form = columns and form and earlier_form and form != earlier_form
                is_addition = columns and earlier_columns and columns.isdisjoint(earlier_columns)
                if (
                    is_other_form
                    or row in header.absent_rows
                    or not (is_addition or header.keeps_other_scores)
                ):
                    del live_rows[reference]
            live_rows[part_index, row] = (form, columns)
        return list(live_rows)


class _MatrixBuilder:
    """Accumulates scores, choices and response times in dense arrays of shape (candidates, items)."""

    def __init__(
        self,
        sitting: _DecodedSitting,
        candidate_rows: Sequence[list[RowReference]],
        max_points: dict[str, float] | None = None,
    ) -> None:
        self._sitting = sitting
        self._item_ids = sitting.item_ids
        shape = (len(candidate_rows), len(sitting.item_ids))
        self.scores: FloatArray = np.full(shape, np.nan)
        self.presented_mask = np.zeros(shape, bool)
        self.uploaded_mask = np.zeros(shape, bool)
        self.editions = np.zeros(shape, np.int32)
        self._choice_codes = np.full(shape, NOT_PRESENTED, np.int32)
        self._seconds = np.zeros(shape, np.float32)
        self._codes_by_label = defaultdict[str, int](count(OMITTED + 1).__next__, {"": OMITTED})

        # Layer n has each candidate's nth live row, so writing layer by layer leaves the latest scores.
        target_rows: dict[tuple[int, int], IndexArray] = {}
        for target_row, rows in enumerate(candidate_rows):
            for layer, (part_index, row) in enumerate(sitting.select_live_rows(rows)):
                if (layer, part_index) not in target_rows:
                    row_count = len(sitting.headers[part_index].candidates)
                    target_rows[layer, part_index] = np.full(row_count, _UNUSED_ROW)
                target_rows[layer, part_index][row] = target_row
        used_headers = [sitting.headers[index] for index in sorted({index for _, index in target_rows})]
        used_headers.sort(key=lambda header: min(max(header.graded_at), header.received_at or np.inf))
        self.max_points = max_points or _resolve_max_points(sitting.headers, used_headers)
        for layer, part_index in sorted(target_rows):
            self._add_rows(part_index, target_rows[layer, part_index])

    def _add_rows(self, part_index: int, target_rows: IndexArray) -> None:
        """Copy each row of a part to its target row. An ungraded cell never replaces a score."""
        part = self._sitting.parts[part_index]
        header, (scores, choices, seconds) = part.header, part.cells.values()

        def select_cells(cells: SparseCells) -> tuple[BoolArray, tuple[IndexArray, IndexArray]]:
            rows = target_rows[cells.rows]
            used_mask = rows != _UNUSED_ROW
            return used_mask, (rows[used_mask], part.target_columns[cells.columns[used_mask]])

        used_mask, targets = select_cells(scores)
        used_mask[used_mask] = ~np.isnan(scores.values[used_mask]) | ~self.presented_mask[targets]
        columns, values = scores.columns[used_mask], scores.values[used_mask].astype(float)
        targets = (target_rows[scores.rows[used_mask]], part.target_columns[columns])
        self.presented_mask[targets] = True
        self.uploaded_mask[targets] = header.is_upload
        self._choice_codes[targets] = NOT_PRESENTED
        choice_mask, choice_targets = select_cells(choices)
        self._choice_codes[choice_targets] = self._encode_choices(part, target_rows)[choice_mask]
        seconds_mask, seconds_targets = select_cells(seconds)
        self._seconds[seconds_targets] = seconds.values[seconds_mask]

        max_scores = np.array([self.max_points.get(column.item, np.inf) for column in header.columns])
        # Parts may state different points for an item. Rescaling preserves each score's fraction of them.
        factors = {item_id: self.max_points[item_id] / points for item_id, points in header.points.items()}
        values *= np.array([factors.get(column.item, 1) for column in header.columns])[columns]
        corrections = [self._sitting.find_correction(part_index, column) for column in header.columns]
        key_columns = [
            correction or column for correction, column in zip(corrections, header.columns, strict=True)
        ]
        if any(corrections) or any(column.key for column in key_columns):
            corrected_mask = np.array([correction is not None for correction in corrections])[columns]
            keyed_mask = (values == SCORED_BY_KEY) | (corrected_mask & ~np.isnan(values))
            codes = self._choice_codes[targets]
            # In a row that records choices, a score of 0 without one is an omitted response.
            has_choices = choices.counts[scores.rows[used_mask]] > 0
            codes[(codes == NOT_PRESENTED) & (values == 0) & has_choices] = OMITTED
            fractions = self._compute_credits(key_columns, columns[keyed_mask], codes[keyed_mask])
            values[keyed_mask] = fractions * np.nan_to_num(max_scores, posinf=1)[columns[keyed_mask]]
        self.scores[targets] = _round_scores(values, max_scores[columns])
        self.editions[targets] = np.array([column.edition for column in key_columns], np.int32)[columns]

    def _encode_choices(self, part: _DecodedPart, target_rows: IndexArray) -> NDArray[np.int32]:
        """Return the code of each choice of `part`, in the bank's letters."""
        header, choices = part.header, part.cells["choices"]
        label_indices = choices.values.astype(int)
        label_codes = np.array([self._codes_by_label[label] for label in header.labels], np.int32)
        codes: NDArray[np.int32] = label_codes[label_indices]
        if header.has_bank_letters or not self._sitting.option_orders:
            return codes
        for row in np.flatnonzero((target_rows != _UNUSED_ROW) & (choices.counts > 0)).tolist():
            orders = from_json(self._sitting.option_orders.get(header.candidates[row], "{}"))
            for cell in range(choices.offsets.item(row), choices.offsets.item(row + 1)):
                if order := orders.get(header.columns[choices.columns.item(cell)].item):
                    label = _unshuffle_label(header.labels[label_indices.item(cell)], order)
                    codes[cell] = self._codes_by_label[label]
        return codes

    def _compute_credits(
        self, key_columns: Sequence[PartColumn], columns: NDArray[np.int32], codes: NDArray[np.int32]
    ) -> FloatArray:
        """Return the credit of each choice by its column's key, or NaN where it is not recorded."""
        labels = list(self._codes_by_label)
        pairs, pair_indices = np.unique(codes.astype(int) * len(key_columns) + columns, return_inverse=True)
        fractions = [
            key.compute_credit(labels[code]) if code >= 0 and (key := key_columns[column].key) else None
            for code, column in (divmod(pair, len(key_columns)) for pair in pairs.tolist())
        ]
        cell_fractions: FloatArray = np.maximum(np.array(fractions, float), 0)[pair_indices]
        return cell_fractions

    def build_choices(self, columns: IndexArray, items: Mapping[str, Item]) -> ChoiceMatrix | None:
        """Return the choices in `columns`, or `None` if no part has any."""
        if (self._choice_codes == NOT_PRESENTED).all():
            return None
        labels = list(self._codes_by_label)
        if any(len(label) > 1 for label in labels):
            # Sorting the letters makes "CA" equal to "AC". Index -1 is NOT_PRESENTED.
            sorted_codes = np.array(
                [*(self._codes_by_label["".join(sorted(label))] for label in labels), NOT_PRESENTED]
            )
            option_columns = [
                self._sitting.columns_by_item[item.id] for item in items.values() if item.options
            ]
            self._choice_codes[:, option_columns] = sorted_codes[self._choice_codes[:, option_columns]]
        column_items = [items.get(self._item_ids[column]) for column in columns]
        keys = [item.answer if item and item.options else "" for item in column_items]
        return ChoiceMatrix(self._choice_codes[:, columns], list(self._codes_by_label), keys)

    def compute_response_times(self) -> dict[str, tuple[float, int]]:
        """Return the winsorized mean in seconds and the sample size of each item that has times."""
        response_times = {}
        for column in np.flatnonzero((self._seconds > 0).any(axis=0)):
            seconds = self._seconds[:, column][self._seconds[:, column] > 0].astype(float)
            mean_seconds = float(seconds.clip(max=MAX_TIME_TO_MEDIAN_RATIO * np.median(seconds)).mean())
            response_times[self._item_ids[column]] = (mean_seconds, len(seconds))
        return response_times


def _round_scores(scores: FloatArray, max_scores: FloatArray) -> FloatArray:
    """Remove single-precision noise, and restore maximum scores that the LMS has rounded."""
    tolerances = np.minimum(SCORE_ROUNDING_TOLERANCE, max_scores / 50)
    return np.where(abs(scores - max_scores) <= tolerances, max_scores, scores.round(6))


@lru_cache(maxsize=4096)
def _unshuffle_label(label: str, order: str) -> str:
    """Return `label` in the bank's letters. `order` has those in printed order."""
    return "".join(sorted(label.translate(str.maketrans(OPTION_LETTERS[: len(order)], order))))
