"""Reads cells that hold chosen options, and answer keys."""

import re
from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wenda_bank.formats.results import cells
from wenda_bank.formats.results.cells import HEADING_ALIASES, summarize_names
from wenda_bank.formats.results.score_matrix import NOT_PRESENTED, OMITTED, ChoiceMatrix, ScoreMatrix
from wenda_bank.question_types import parse_truth_value
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.i18n import LocalizedText
from wenda_runtime.tabular import read_table
from wenda_runtime.text import normalize_width

KEY_LABELS = (
    "key",
    "answer",
    "answer key",
    "答案",
    "正確答案",
    "正确答案",
    "標準答案",
    "标准答案",
    "參考答案",
    "参考答案",
    "解答",
    "正解",
)
MULTIPLE_MARK = "*"  # An optical mark reader's code for several marks on a single-choice item.

_KEY_HEADING_ALIASES = {"item": ("id", *HEADING_ALIASES["item"]), "key": KEY_LABELS}


def normalize_choice(cell: str) -> str:
    """Return the canonical label of a choice: "c, a" becomes "AC", and "3.0" becomes "3"."""
    text = re.sub(r"^(\d+)[.,]0+$", r"\1", normalize_width(cell).upper())
    if re.fullmatch(r"[A-Z ,;、|/().]+", text) and not (len(text) > 1 and parse_truth_value(text)):
        return "".join(sorted(filter(str.isalpha, text))) or text
    return ",".join(sorted(re.split(r"\s*[,;、|]\s*", text)))


def is_choice(cell: str) -> bool:
    """Return whether `cell` has option letters, a truth value or a marker's tick."""
    if cells.is_blank(cell) or cells.is_absent(cell):
        return False
    label = normalize_choice(cell)
    return bool(
        label == MULTIPLE_MARK or re.fullmatch("[A-Z]|[A-J]{2,10}", label) or parse_truth_value(label)
    )


def encode_choices(
    cell_codes: NDArray[np.int32], cell_labels: Sequence[str | None], keys: list[str]
) -> ChoiceMatrix:
    """Return the choices of dictionary-encoded cells. A label is `None` for no choice, and "" if omitted."""
    labels = ["", *sorted({label for label in (*cell_labels, *keys) if label})]
    codes_by_label = {label: code for code, label in enumerate(labels)}
    codes = [NOT_PRESENTED if label is None else codes_by_label[label] for label in cell_labels]
    return ChoiceMatrix(np.array(codes, np.int32)[cell_codes], labels, keys)


def score_by_key_file(
    source: str,
    cell_codes: NDArray[np.int32],
    distinct_cells: Sequence[str],
    item_ids: Sequence[str],
    key_path: Path,
    omitted_code: str | None,
) -> tuple[NDArray[np.float64], ChoiceMatrix]:
    """Score each choice as 1 or 0. A blank cell was not presented, and `omitted_code` scores 0."""
    keys = _read_keys(key_path, item_ids)
    omitted_label = None if omitted_code is None else normalize_choice(omitted_code)
    if omitted_label in keys:
        raise InvalidInputError(
            "results_file.omitted_code_is_key", source=str(key_path), omitted_code=omitted_code
        )

    def get_label(cell: str) -> str | None:
        if not cell or cells.is_absent(cell) or (cells.is_blank(cell) and cell != omitted_code):
            return None
        return "" if (label := normalize_choice(cell)) == omitted_label else label

    choices = encode_choices(cell_codes, list(map(get_label, distinct_cells)), keys)
    correct_mask = (choices.codes == [choices.labels.index(key) for key in keys]) & (choices.codes != OMITTED)
    if len(cell_codes) and not correct_mask.any():
        raise InvalidInputError(
            "results_file.no_cell_matches_key", source=source, keys=summarize_names(sorted(set(keys)))
        )
    return np.where(choices.codes == NOT_PRESENTED, np.nan, correct_mask), choices


def strip_letter_columns(matrix: ScoreMatrix, item_ids: Container[str]) -> ScoreMatrix:
    """Drop the columns of letters that are not questions, such as a letter grade."""
    if matrix.unscored_mask is None:
        return matrix
    is_ignored = [
        has_letters and heading not in item_ids and not re.search(r"\d", heading)
        for heading, has_letters in zip(matrix.item_ids, matrix.unscored_mask.any(axis=0), strict=True)
    ]
    if all(is_ignored) or not any(is_ignored):
        return matrix
    headings = summarize_names(list(compress(matrix.item_ids, is_ignored)))
    matrix = matrix.select_columns([column for column, ignored in enumerate(is_ignored) if not ignored])
    if matrix.unscored_mask is not None and not matrix.unscored_mask.any():
        matrix = replace(matrix, unscored_mask=None, choices=None)
    return replace(
        matrix, notes=[*matrix.notes, LocalizedText("results_file.ignored_columns", headings=headings)]
    )


def _read_keys(key_path: Path, item_ids: Sequence[str]) -> list[str]:
    """Return the key of each item, from the columns `item` and `key` or from one row under the item ids."""
    table = read_table(key_path, _KEY_HEADING_ALIASES)
    if "key" not in table.header and len(table) == 1:
        entries = zip(table.raw_header, table.rows[0], strict=True)
    else:
        entries = zip(table.get_column("item"), table.get_column("key"), strict=True)
    keys: dict[str, str] = {}
    for item_id, cell in entries:
        key = normalize_choice(cell)
        if keys.setdefault(item_id.casefold(), key) != key:
            raise InvalidInputError("results_file.conflicting_keys", source=str(key_path), item_id=item_id)
    if missing_ids := [item_id for item_id in item_ids if not keys.get(item_id.casefold())]:
        raise InvalidInputError(
            "results_file.missing_keys", source=str(key_path), item_ids=summarize_names(missing_ids)
        )
    return [keys[item_id.casefold()] for item_id in item_ids]
