"""Validates one part of a sitting's results against the bank, and encodes it for storage."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, count

import numpy as np

from wenda_bank.item import OPTION_LETTERS, Item
from wenda_bank.response_functions import FloatArray
from wenda_bank.scoring import ChoiceKey, is_one_point_unattainable
from wenda_calibration.analysis.ctt import SCORE_ROUNDING_TOLERANCE
from wenda_calibration.arrays import BoolArray
from wenda_calibration.events import CandidateResult, ResultsGraded
from wenda_calibration.sittings.part_codec import (
    SCORED_BY_KEY,
    EncodedPart,
    PartColumn,
    PartHeader,
    SparseCells,
    encode_cells,
)
from wenda_runtime.errors import MAX_REPORTED_FIELD_ERRORS, InvalidInputError
from wenda_runtime.i18n import LocalizedText, join_clauses
from wenda_runtime.text import normalize_width

MAX_SCORE = 1e6
MAX_RESPONSE_DAYS = 30
MIN_RIGHT_WRONG_ROW_COUNT = 10  # Fewer candidates may all have earned 0 or 1 point for written answers.
_MAX_REPORTED_ID_LENGTH = 40


@dataclass(frozen=True)
class _CellCheck:
    """The cells that violate one validation rule."""

    cells: SparseCells
    invalid_mask: BoolArray
    build_message: Callable[[int], LocalizedText]  # Takes the column index of an invalid cell.


class ResultsPart:
    """The data of one `results.graded` event, as sparse arrays."""

    def __init__(
        self, data: ResultsGraded, bank_items: Mapping[str, Item], *, is_upload: bool = False
    ) -> None:
        """An upload's reader has already scored its choices, and converted them to the bank's letters."""
        self._data = data
        self._bank_items = bank_items
        self._is_upload = is_upload
        keys = {item_id: key for item_id, item in bank_items.items() if (key := ChoiceKey.from_item(item))}
        self._keyed_item_ids = set[str]()
        columns_by_item = defaultdict[str, int](count().__next__)
        codes_by_label = defaultdict[str, int](count().__next__)
        scores = [self._add_unscored_choices(row, keys) for row in data.results]
        score_values = chain.from_iterable(row.values() for row in scores)
        choices = [row.choices for row in data.results]
        seconds = [row.seconds for row in data.results]
        choice_codes = (
            codes_by_label[choice if isinstance(choice, str) else "".join(choice or ())]
            for row in choices
            for choice in row.values()
        )
        self._cells_by_kind = {
            "scores": _build_cells(scores, columns_by_item, score_values),
            "choices": _build_cells(choices, columns_by_item, choice_codes),
            "seconds": _build_cells(seconds, columns_by_item, chain.from_iterable(map(dict.values, seconds))),
        }
        self.item_ids = list(columns_by_item)
        self._labels = [_normalize_label(label) for label in codes_by_label]

    def _add_unscored_choices(
        self, row: CandidateResult, keys: Mapping[str, ChoiceKey]
    ) -> Mapping[str, float | None]:
        """Return the scores of `row`, with `SCORED_BY_KEY` for each choice that has none.

        In a row with scores, an empty choice without a score may belong to an item that was not presented.
        """
        if not row.choices or row.choices.keys() <= row.scores.keys():
            return row.scores
        item_ids = [
            item_id
            for item_id, choice in row.choices.items()
            if item_id not in row.scores and item_id in keys and (choice or not row.scores)
        ]
        self._keyed_item_ids.update(item_ids)
        return row.scores | dict.fromkeys(item_ids, SCORED_BY_KEY)

    def encode(self, max_points: Mapping[str, float], received_at: datetime, sender: str = "") -> EncodedPart:
        """Return the part for storage. Raises `InvalidInputError` with the first errors, if there are any.

        `max_points` has the points that the sitting's parts have stated, including this one.
        """
        bank_items = self._bank_items
        max_scores = np.array(
            [
                max_points.get(item_id) or (item.points if item else None) or MAX_SCORE
                for item_id, item in zip(self.item_ids, map(bank_items.get, self.item_ids), strict=True)
            ]
        )
        scaled_points = {} if self._is_upload else self._scale_right_wrong_scores(max_scores)
        self._validate_cells(max_scores)
        data, rows = self._data, self._data.results
        names, numbers = [row.name or "" for row in rows], [row.number or "" for row in rows]
        header = PartHeader(
            candidates=[row.candidate for row in rows],
            graded_at=[(row.graded_at or data.graded_at or received_at).timestamp() for row in rows],
            groups=[row.group or "" for row in rows],
            forms=[row.form or "" for row in rows],
            columns=[
                PartColumn.from_item(bank_items[item_id], with_key=item_id in self._keyed_item_ids)
                for item_id in self.item_ids
            ],
            labels=self._labels,
            points=data.points | scaled_points,
            names=names if any(names) else [],
            numbers=numbers if any(numbers) else [],
            absent_rows={index for index, row in enumerate(rows) if row.marked_absent},
            received_at=received_at.timestamp(),
            sender=sender,
            keeps_other_scores=data.keep_other_scores,
            has_bank_letters=self._is_upload,
        )
        return EncodedPart(header.model_dump_json(exclude_defaults=True), encode_cells(self._cells_by_kind))

    def _scale_right_wrong_scores(self, max_scores: FloatArray) -> dict[str, float]:
        """Convert 1 to full points where it means a correct response. Return the points of those items."""
        cells, column_count = self._cells_by_kind["scores"], len(self.item_ids)
        other_mask = (cells.values > 0) & (cells.values != 1) & (cells.values != SCORED_BY_KEY)
        binary_mask = np.bincount(cells.columns[other_mask], minlength=column_count) == 0
        is_part_binary = binary_mask.all() and len(cells.counts) >= MIN_RIGHT_WRONG_ROW_COUNT
        binary_mask &= np.bincount(cells.columns[cells.values == 1], minlength=column_count) > 0
        points = {
            item_id: max_score
            for item_id, max_score, is_binary in zip(
                self.item_ids, max_scores.tolist(), binary_mask, strict=True
            )
            if is_binary
            and max_score not in (1, MAX_SCORE)
            and (item := self._bank_items.get(item_id))
            and (is_part_binary or is_one_point_unattainable(item, max_score))
        }
        factors = np.array([points.get(item_id, 1) for item_id in self.item_ids], np.float32)
        np.multiply(cells.values, factors[cells.columns], out=cells.values)
        return points

    def _validate_cells(self, max_scores: FloatArray) -> None:
        messages = [
            LocalizedText("sitting.points_for_unknown_item", item_id=item_id[:_MAX_REPORTED_ID_LENGTH])
            for item_id in self._data.points.keys() - self._bank_items.keys()
        ]
        error_count = len(messages)
        for check in self._iter_checks(max_scores):
            invalid_indices = np.flatnonzero(check.invalid_mask)
            error_count += len(invalid_indices)
            messages += [
                self._describe_cell_error(check, index)
                for index in invalid_indices[:MAX_REPORTED_FIELD_ERRORS].tolist()
            ]
        if error_count > MAX_REPORTED_FIELD_ERRORS:
            omitted_count = error_count - MAX_REPORTED_FIELD_ERRORS
            messages[MAX_REPORTED_FIELD_ERRORS:] = [LocalizedText("runtime.more", count=omitted_count)]
        if messages:
            raise InvalidInputError(join_clauses(messages))

    def _iter_checks(self, max_scores: FloatArray) -> Iterator[_CellCheck]:
        scores, choices, seconds = self._cells_by_kind.values()
        items = [self._bank_items.get(item_id) for item_id in self.item_ids]

        # Each unknown item is reported only at its first cell.
        unreported_mask = np.array([item is None for item in items], bool)
        for cells in self._cells_by_kind.values():
            first_cell_mask = np.zeros(len(cells.columns), bool)
            if unreported_mask.any():
                first_cell_mask[np.unique(cells.columns, return_index=True)[1]] = True
            unknown_mask = first_cell_mask & unreported_mask[cells.columns]
            yield _CellCheck(cells, unknown_mask, lambda _: LocalizedText("sitting.unknown_item"))
            unreported_mask[cells.columns] = False

        limits = (max_scores + SCORE_ROUNDING_TOLERANCE)[scores.columns]
        yield _CellCheck(scores, scores.values < -limits, lambda _: LocalizedText("sitting.negative_score"))
        yield _CellCheck(
            scores,
            (scores.values > limits) & (scores.values != SCORED_BY_KEY),
            lambda column: LocalizedText("sitting.score_above_maximum", max_points=max_scores.item(column)),
        )
        yield _CellCheck(
            seconds,
            (seconds.values < 0) | (seconds.values > MAX_RESPONSE_DAYS * 86_400),
            lambda _: LocalizedText("sitting.invalid_duration", max_days=MAX_RESPONSE_DAYS),
        )
        option_counts = np.array([len(item.options) if item else 0 for item in items], int)[choices.columns]
        required_counts = np.array([_count_required_options(label) for label in self._labels], int)
        yield _CellCheck(
            choices,
            (option_counts > 0) & (required_counts[choices.values.astype(int)] > option_counts),
            lambda _: LocalizedText("sitting.invalid_choice"),
        )

    def _describe_cell_error(self, check: _CellCheck, cell_index: int) -> LocalizedText:
        row, column = check.cells.rows.item(cell_index), check.cells.columns.item(cell_index)
        location = LocalizedText(
            "sitting.cell_location",
            row=row + 1,
            candidate_id=self._data.results[row].candidate,
            item_id=self.item_ids[column][:_MAX_REPORTED_ID_LENGTH],
        )
        return LocalizedText("runtime.problem", location=location, message=check.build_message(column))


def _build_cells(
    rows: Sequence[Mapping[str, object]], columns_by_item: Mapping[str, int], values: Iterable[float | None]
) -> SparseCells:
    numbers = np.array(list(values), float)
    # A finite value must not overflow to `SCORED_BY_KEY`. Clipped, it still fails the range check.
    numbers.clip(-1e30, 1e30, out=numbers, where=np.isfinite(numbers))
    return SparseCells(
        np.fromiter(map(len, rows), np.int32),
        np.fromiter(map(columns_by_item.__getitem__, chain.from_iterable(rows)), np.int32),
        numbers.astype(np.float32),
    )


def _normalize_label(label: str) -> str:
    """Return `label` in upper case without separators: "a, c" and "ＡＣ" both become "AC"."""
    return re.sub(r"[\s,;、]", "", normalize_width(label)).upper()


def _count_required_options(label: str) -> int:
    """Return the least option count for which `label` is valid. A non-letter exceeds every count."""
    return max((OPTION_LETTERS.find(letter) + 1 or len(OPTION_LETTERS) + 1 for letter in label), default=0)
