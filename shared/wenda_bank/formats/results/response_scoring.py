"""Scores the responses in a results file, and converts right-or-wrong marks to points."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from wenda_bank.formats.results.choice_cells import MULTIPLE_MARK
from wenda_bank.formats.results.question_matching import normalize_lms_text
from wenda_bank.formats.results.score_matrix import NOT_PRESENTED, OMITTED, ChoiceMatrix, ScoreMatrix
from wenda_bank.item import OPTION_LETTERS, Item
from wenda_bank.markup import to_plain_text
from wenda_bank.question_types import parse_truth_value
from wenda_bank.scoring import ChoiceKey, compute_text_credit, is_one_point_unattainable
from wenda_runtime.errors import InvalidValueError
from wenda_runtime.i18n import LocalizedText

NO_ITEM = -1
MIN_RIGHT_WRONG_CELL_COUNT = 10
MIN_RIGHT_WRONG_ONE_COUNT = 3
MIN_OPTION_NUMBER_CELL_COUNT = 10

_TICK_CREDITS = dict.fromkeys("○◯〇OV√✓✔對对", 1.0) | dict.fromkeys("X×╳✗✘✕錯错", 0.0)
_MOODLE_TRUTH_VALUES = {"真": "true", "假": "false"}


@dataclass(frozen=True)
class PrintedItem:
    """An item as one paper has it."""

    item: Item  # With the bank's option order, and the key that applies now.
    points: float | None
    option_order: str = ""  # The bank's letters in printed order, if they are shuffled.

    @cached_property
    def key(self) -> ChoiceKey | None:
        return ChoiceKey.from_item(self.item)

    def to_bank_label(self, label: str) -> str:
        """Convert a choice in printed letters or option numbers to the bank's letters, or to T or F."""
        if self.item.kind == "truefalse":
            return {"true": "T", "false": "F", None: label}[parse_truth_value(label)]
        if not self.item.options:
            return label
        if re.fullmatch(r"[1-9](,?[1-9])*", label) and len(self.item.options) < 10:
            label = "".join(OPTION_LETTERS[int(digit) - 1] for digit in label.replace(",", ""))
        elif label.isdecimal() and 0 < int(label) <= len(self.item.options):
            label = OPTION_LETTERS[int(label) - 1]
        order = self.option_order
        return "".join(sorted(label.translate(str.maketrans(OPTION_LETTERS[: len(order)], order))))


@dataclass
class ScoredCells:
    """A file's cells with their items. Each array has the shape (candidates, columns)."""

    items: Sequence[PrintedItem]
    item_indices: NDArray[np.int32]  # An index into `items`, or `NO_ITEM`.
    scores: NDArray[np.float64]
    max_scores: NDArray[np.float64]  # Infinite if unknown.
    ungraded_mask: NDArray[np.bool_]
    choice_labels: NDArray[np.object_] | None = None  # In the bank's letters, or `None`.
    signed_credits: NDArray[np.float64] | None = None  # Of the scored responses, with their penalties.
    errors: dict[int, LocalizedText] = field(default_factory=dict)  # The first of each row.
    notes: list[LocalizedText] = field(default_factory=list)

    def map_items(self, values: Sequence[float], default: float) -> NDArray[np.float64]:
        """Return the element of `values` for each cell's item."""
        return np.array([*values, default], float)[self.item_indices]


def score_cells(
    matrix: ScoreMatrix,
    items: Sequence[PrintedItem],
    item_indices: NDArray[np.int32],
    *,
    has_paper: NDArray[np.bool_],
    key_overrides: Mapping[str, str],
) -> ScoredCells:
    """Return the points that each cell of `matrix` stands for.

    `has_paper` tells for each row whether its paper is known. `key_overrides` has keys by item id.
    """
    cells = ScoredCells(items, item_indices, matrix.scores.copy(), matrix.scores, matrix.ungraded_mask.copy())
    is_keyed = matrix.choices is not None and matrix.unscored_mask is None
    stated_points = np.array([matrix.max_points.get(heading, 0) for heading in matrix.item_ids])
    item_points = cells.map_items([printed.points or np.inf for printed in items], np.inf)
    cells.max_scores = np.where((stated_points > 0) & (not is_keyed), stated_points, item_points)
    choices = matrix.choices
    if matrix.layout == "table" and not is_keyed:
        choices = _add_option_numbers(cells, choices)
        if choices:
            cells.scores[choices.codes != NOT_PRESENTED] = np.nan
            choices = _add_omissions(cells, choices, has_paper)
        _scale_right_wrong_scores(cells, has_stated_points=bool(matrix.max_points))
    if choices:
        _score_responses(cells, matrix, choices, key_overrides)
    if matrix.signed_scores is not None:
        _restore_penalties(cells, matrix.signed_scores)
    return cells


def _restore_penalties(cells: ScoredCells, signed_scores: NDArray[np.float64]) -> None:
    """Restore the negative scores. In a column where 1 became full points, they are fractions too."""
    is_scaled = ((signed_scores == 1) & (cells.scores == cells.max_scores) & (cells.scores != 1)).any(axis=0)
    penalty_mask = (signed_scores < 0) & np.isfinite(cells.scores)
    factors = np.where(is_scaled & np.isfinite(cells.max_scores), cells.max_scores, 1)
    cells.scores[penalty_mask] = (signed_scores * factors)[penalty_mask]


def _add_option_numbers(cells: ScoredCells, choices: ChoiceMatrix | None) -> ChoiceMatrix | None:
    """Take the numbers under single-choice items for options, if they cannot be scores."""
    counts = [len(printed.item.options) if printed.item.kind == "single" else 0 for printed in cells.items]
    if not any(counts):
        return choices
    option_counts = cells.map_items(counts, 0)
    mask = (option_counts > 0) & ~np.isnan(cells.scores)
    values = cells.scores[mask]
    if not (
        len(values) >= MIN_OPTION_NUMBER_CELL_COUNT
        and np.mean(values == 0) < 0.1
        and np.mean((values != 0) & (values != cells.max_scores[mask])) >= 0.4
        and (values == values.round()).all()
        and np.mean(values <= option_counts[mask]) >= 0.95
        and values.max() <= len(OPTION_LETTERS)
        and len(np.unique(values[values > 0])) >= 3
    ):
        return choices
    choices = choices or ChoiceMatrix(
        np.full(mask.shape, NOT_PRESENTED, np.int32), [""], [""] * mask.shape[1]
    )
    codes = choices.codes.copy()
    codes[mask] = np.where(values > 0, len(choices.labels) - 1 + values, OMITTED)
    cells.notes.append(LocalizedText("results_file.option_numbers"))
    return ChoiceMatrix(codes, [*choices.labels, *OPTION_LETTERS], choices.keys)


def _add_omissions(cells: ScoredCells, choices: ChoiceMatrix, has_paper: NDArray[np.bool_]) -> ChoiceMatrix:
    """Take a blank for an omitted response if the item was on the paper, and others have chosen options."""
    chosen_mask = choices.codes != NOT_PRESENTED
    chosen_ids = {
        cells.items[index].item.id for index in np.unique(cells.item_indices[chosen_mask]) if index >= 0
    }
    is_chosen = [printed.key is not None and printed.item.id in chosen_ids for printed in cells.items]
    blank_mask = np.isnan(cells.scores) & ~chosen_mask & (has_paper & chosen_mask.any(axis=1))[:, None]
    omitted_mask = blank_mask & (cells.map_items(is_chosen, 0) > 0)
    cells.ungraded_mask &= ~omitted_mask
    return ChoiceMatrix(np.where(omitted_mask, OMITTED, choices.codes), choices.labels, choices.keys)


def _scale_right_wrong_scores(cells: ScoredCells, has_stated_points: bool) -> None:
    """Convert 1 to full points where it means a correct response.

    That is so if the whole file has only 0 and 1. For an item that cannot give 1 point, it is enough that
    the item's scores do, or the candidate's scores on all such items.
    """
    scores, max_scores = cells.scores, cells.max_scores
    one_mask, other_mask = scores == 1, (scores > 0) & (scores != 1)
    cell_count = np.count_nonzero(~np.isnan(scores))
    has_choices = cell_count < np.count_nonzero(cells.item_indices != NO_ITEM) / 2 and has_stated_points
    if (
        not other_mask.any()
        and not has_choices
        and (cell_count >= MIN_RIGHT_WRONG_CELL_COUNT or not has_stated_points)
    ):
        max_scores[np.isinf(max_scores) & ~np.isnan(scores).all(axis=0)] = 1
        scaled_mask = one_mask & (max_scores != 1)
    elif (suspect_mask := one_mask & (max_scores != 1) & np.isfinite(max_scores)).any():
        limits = np.zeros(len(cells.items) + 1)
        limits[cells.item_indices[suspect_mask]] = max_scores[suspect_mask]
        limits_by_item = zip(cells.items, limits.tolist(), strict=False)
        is_unattainable = [
            limit > 0 and is_one_point_unattainable(printed.item, limit) for printed, limit in limits_by_item
        ]
        unattainable_mask = cells.map_items(is_unattainable, 0) > 0
        marked_ids = {
            cells.items[index].item.id for index in np.unique(cells.item_indices[other_mask]) if index >= 0
        }
        binary_mask = cells.map_items([printed.item.id not in marked_ids for printed in cells.items], 0) > 0
        suspect_mask &= unattainable_mask
        binary_rows = ~(other_mask & unattainable_mask).any(axis=1)
        binary_rows &= suspect_mask.sum(axis=1) >= MIN_RIGHT_WRONG_ONE_COUNT
        if np.count_nonzero(binary_rows) >= MIN_RIGHT_WRONG_ONE_COUNT:  # A whole class is marked this way.
            binary_rows = ~(other_mask & unattainable_mask).any(axis=1)
        scaled_mask = suspect_mask & (binary_mask | binary_rows[:, None])
    else:
        return
    if scaled_mask.any():
        scores[scaled_mask] = max_scores[scaled_mask]
        cells.notes.append(LocalizedText("results_file.dichotomous_scores"))


def _score_responses(
    cells: ScoredCells, matrix: ScoreMatrix, choices: ChoiceMatrix, key_overrides: Mapping[str, str]
) -> None:
    """Score each distinct combination of item and response once."""
    response_mask = choices.codes != NOT_PRESENTED
    # A sheet is as wide as the longest form, so an omission may lie beyond a candidate's paper.
    cells.scores[response_mask & (cells.item_indices == NO_ITEM)] = np.nan
    for row, column in np.argwhere((choices.codes > OMITTED) & (cells.item_indices == NO_ITEM)).tolist():
        message = LocalizedText("results_file.question_not_on_paper", heading=matrix.item_ids[column])
        cells.errors.setdefault(row, message)
    rows, columns = np.nonzero(response_mask & (cells.item_indices != NO_ITEM))
    label_count = len(choices.labels)
    pairs, first_cells, pair_indices = np.unique(
        cells.item_indices[rows, columns].astype(int) * label_count + choices.codes[rows, columns],
        return_index=True,
        return_inverse=True,
    )
    responses = [
        (cells.items[pair // label_count], choices.labels[pair % label_count]) for pair in pairs.tolist()
    ]
    # ○ and × under a true/false item are the candidate's answer, unless the other items have ticks too.
    has_ticks = any(
        _TICK_CREDITS.get(label) and printed.item.kind != "truefalse" for printed, label in responses
    )
    fractions, labels, messages = np.full(len(pairs), np.nan), np.full(len(pairs), None), {}
    for index, (printed, label) in enumerate(responses):
        try:
            if matrix.quiz:
                right_answer = choices.keys[columns[first_cells[index]]]
                fractions[index], labels[index] = _score_moodle_response(printed, label, right_answer)
            else:
                override = key_overrides.get(printed.item.id)
                fractions[index], labels[index] = _score_choice(printed, label, override, has_ticks)
        except InvalidValueError as error:
            messages[index] = error.message
    for cell in np.flatnonzero(np.isin(pair_indices, list(messages))).tolist():
        location, message = matrix.item_ids[columns[cell]], messages[pair_indices.item(cell)]
        cells.errors.setdefault(
            rows.item(cell), LocalizedText("runtime.problem", location=location, message=message)
        )
    cells.max_scores[np.isinf(cells.max_scores) & response_mask] = 1
    cells.signed_credits = np.full(cells.scores.shape, np.nan)
    cells.signed_credits[rows, columns] = cell_fractions = fractions[pair_indices]
    min_fraction = -1 if matrix.quiz else 0  # Moodle's grades include the options' penalties.
    cells.scores[rows, columns] = np.maximum(cell_fractions, min_fraction) * cells.max_scores[rows, columns]
    cells.ungraded_mask[rows, columns] = np.isnan(cell_fractions)
    cells.choice_labels = np.full(cells.scores.shape, None)
    cells.choice_labels[rows, columns] = labels[pair_indices]


def _score_choice(
    printed: PrintedItem, label: str, key_override: str | None, has_ticks: bool
) -> tuple[float, str | None]:
    """Return the credit of a sheet's cell, and its choice in the bank's letters if it has one."""
    if label in ("", MULTIPLE_MARK):
        return 0, ""
    bank_label = printed.to_bank_label(label)
    credit = printed.key.compute_credit(bank_label) if printed.key else None
    if key_override is not None and not (printed.item.options and printed.key and credit is None):
        return float(bank_label == key_override), bank_label
    if label in _TICK_CREDITS and (credit is None or (has_ticks and printed.item.kind == "truefalse")):
        return _TICK_CREDITS[label], None
    if printed.key is None:
        raise InvalidValueError("results_file.choice_without_key", choice=label)
    if credit is None:
        raise InvalidValueError("results_file.invalid_choice", choice=label)
    return credit, bank_label


def _score_moodle_response(printed: PrintedItem, text: str, right_answer: str) -> tuple[float, str | None]:
    """Return the credit of a response as Moodle summarizes it, or NaN for an essay, and its choice."""
    item = printed.item
    if item.kind == "essay":
        return np.nan, None
    if not text:
        return 0, "" if printed.key else None
    if item.kind in ("short", "numeric"):
        return compute_text_credit(item, text), None

    def normalize(item_text: str) -> str:
        return normalize_lms_text(to_plain_text(item_text, item.markup))

    entries = f";{normalize_lms_text(text)};"
    if item.kind == "matching":
        pairs = [f";{normalize(prompt)}->{normalize(match)};" for prompt, match in item.pairs if prompt]
        return sum(pair in entries for pair in pairs) / max(1, len(pairs)), None
    if item.kind == "truefalse":
        label = printed.to_bank_label(_MOODLE_TRUTH_VALUES.get(text, text))
    else:
        options = [f";{normalize(option)};" for option in item.options]
        letters = [
            letter for letter, option in zip(OPTION_LETTERS, options, strict=False) if option in entries
        ]
        if item.kind == "single":
            letters = [letter for letter in letters if options[OPTION_LETTERS.index(letter)] == entries]
        is_complete = (
            sum(len(options[OPTION_LETTERS.index(letter)]) - 1 for letter in letters) == len(entries) - 1
        )
        label = "".join(letters) if is_complete else "?"
    if printed.key and (credit := printed.key.compute_credit(label)) is not None:
        return credit, label
    if right_answer and (text == right_answer or item.kind != "multiple"):
        return float(text == right_answer), None
    raise InvalidValueError("results_file.invalid_choice", choice=text[:40])
