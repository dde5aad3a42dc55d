"""Selects one attempt for each candidate from an LMS export, which lists all attempts."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from wenda_bank.formats.results.cells import INVALID, UNGRADED, UNSCORED, summarize_names
from wenda_bank.formats.results.score_matrix import ScoreMatrix
from wenda_runtime.i18n import LocalizedText

# A plain alias, because Typer cannot read a `type` statement.
AttemptPolicy = Literal["first", "last", "best"]
type SortKey = tuple[int, ...]

_ENGLISH_DATE_PATTERN = re.compile(
    r"(\d+) ([A-Za-z]{3})[a-z]* (\d{4}),?\s+(\d+):(\d+)(?::\d+)?\s*([AaPp][Mm])?"
)
_NUMERIC_DATE_PATTERN = re.compile(r"(\d{4})\D{1,3}(\d\d?)\D{1,3}(\d\d?)(\D+)(\d\d?):(\d\d)(.*)")
_MONTH_NAMES = "jan feb mar apr may jun jul aug sep oct nov dec"


def select_attempts(
    matrix: ScoreMatrix,
    sort_keys: Sequence[SortKey],
    policy: AttemptPolicy,
    grades: NDArray[np.float64] | None = None,
) -> ScoreMatrix:
    """Set all but one of each candidate's rows to `INVALID`, preferring finished attempts.

    `sort_keys` has a key for each row, which orders a candidate's attempts by time. `grades` replaces the
    rows' totals if the cells are not scored yet.
    """
    scores = np.where(matrix.scores > UNSCORED, matrix.scores, 0)
    totals = (scores.sum(axis=1) if grades is None else grades).tolist()
    finished_mask = np.fmin.reduce(matrix.scores, axis=1) >= UNGRADED
    rows = sorted(range(len(totals)), key=sort_keys.__getitem__, reverse=policy == "last")
    rows.sort(key=lambda row: (not finished_mask[row], -totals[row] if policy == "best" else 0))
    selected_rows: dict[str, int] = {}
    for row in rows:
        selected_rows.setdefault(matrix.candidate_ids[row], row)
    discarded_rows = sorted(set(rows) - set(selected_rows.values()))
    if not discarded_rows:
        return matrix
    scores = matrix.scores.copy()
    scores[discarded_rows] = INVALID
    candidate_ids = summarize_names(list(dict.fromkeys(matrix.candidate_ids[row] for row in discarded_rows)))
    note = {
        "first": LocalizedText("results_file.first_attempt_counts", candidate_ids=candidate_ids),
        "last": LocalizedText("results_file.last_attempt_counts", candidate_ids=candidate_ids),
        "best": LocalizedText("results_file.best_attempt_counts", candidate_ids=candidate_ids),
    }[policy]
    return replace(matrix, scores=scores, notes=[*matrix.notes, note])


def parse_first_timestamp(cells: Sequence[str]) -> SortKey:
    """Return (year, month, day, hour, minute) of the first English, Chinese or ISO date in `cells`.

    Without a date the result is empty, so that sorting keeps the order of the file.
    """
    return next(filter(None, map(_parse_timestamp, cells)), ())


def _parse_timestamp(cell: str) -> SortKey:
    if match := _ENGLISH_DATE_PATTERN.search(cell):
        day, month_name, year, hour, minute, meridiem = match.groups("")
        month = str(_MONTH_NAMES.find(month_name.lower()) // 4 + 1)
    elif match := _NUMERIC_DATE_PATTERN.search(cell):
        year, month, day, time_prefix, hour, minute, time_suffix = match.groups()
        meridiem = time_prefix + time_suffix
    else:
        return ()
    is_pm, is_am = (re.search(pattern, meridiem, re.IGNORECASE) for pattern in ("pm|下午", "am|上午"))
    hour_of_day = int(hour) % 12 + (12 if is_pm else 0) if is_pm or is_am else int(hour)
    return int(year), int(month), int(day), hour_of_day, int(minute)
