"""Tests the options that a table's candidates chose against the keys of the exam's forms."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from wenda_bank.formats.exams.protocols import PaperLike, format_form_name
from wenda_bank.formats.results.cells import summarize_names
from wenda_bank.formats.results.column_mapping import ColumnMapper
from wenda_bank.formats.results.response_scoring import ScoredCells
from wenda_bank.formats.results.score_matrix import OMITTED, ChoiceMatrix
from wenda_runtime.i18n import LocalizedText

MIN_OTHER_FORM_Z_SCORE = 3.5
MAX_COMPARED_FORM_COUNT = 26  # More forms are individual papers, and comparing all pairs is quadratic.
MIN_ALL_WRONG_CHOICE_COUNT = 30  # Guessing among four options misses this many with probability 0.0002.


def check_choices(
    mapper: ColumnMapper, choices: ChoiceMatrix, cells: ScoredCells, papers: Sequence[PaperLike | None]
) -> list[LocalizedText]:
    """Return the conflicts between `choices` and `papers`, which has each row's paper."""
    conflicts = _check_forms(mapper, choices, papers) if mapper.match_by == "numbers" else []
    chosen_scores = cells.scores[(choices.codes > OMITTED) & ~np.isnan(cells.scores)]
    if len(chosen_scores) >= MIN_ALL_WRONG_CHOICE_COUNT and not chosen_scores.any():
        conflicts.append(LocalizedText("results_file.no_correct_choice"))
    return conflicts


def _check_forms(
    mapper: ColumnMapper, choices: ChoiceMatrix, papers: Sequence[PaperLike | None]
) -> list[LocalizedText]:
    """Report the candidates whose choices fit another form's key better, alone or as all on their form."""
    if not 2 <= len(mapper.forms) <= MAX_COMPARED_FORM_COUNT:
        return []
    codes_by_label = {label: code for code, label in enumerate(choices.labels)}
    correct_masks = {}
    for number, form in mapper.forms.items():
        key_codes = [
            codes_by_label.get(item.answer, OMITTED) if item and item.options else OMITTED
            for item in mapper.map_columns(form)
        ]
        correct_masks[number] = (choices.codes == key_codes) & (choices.codes > OMITTED)
    # A shuffled paper has its own key, which is not that of its form.
    form_numbers = np.array(
        [paper.form if paper and paper.items == mapper.forms[paper.form].items else 0 for paper in papers]
    )
    conflicts = []
    for own_number in np.unique(form_numbers[form_numbers > 0]).tolist():
        rows = np.flatnonzero(form_numbers == own_number)
        own_mask = correct_masks[own_number][rows]
        for number, correct_mask in correct_masks.items():
            gains, losses = (
                (correct_mask[rows] & ~own_mask).sum(axis=1),
                (own_mask & ~correct_mask[rows]).sum(axis=1),
            )
            suspect_mask = _is_significant(gains, losses) | (
                _is_significant(gains.sum(), losses.sum()) & (gains > losses)
            )
            if labels := [mapper.matrix.candidates[row].label for row in rows[suspect_mask]]:
                conflicts.append(
                    LocalizedText(
                        "results_file.choices_of_other_form",
                        candidates=summarize_names(labels),
                        form=format_form_name(own_number),
                        other_form=format_form_name(number),
                    )
                )
    return conflicts


def _is_significant(gains: NDArray[np.int_], losses: NDArray[np.int_]) -> NDArray[np.bool_]:
    """A sign test on the counts of choices that only the other key, or only their own, marks correct."""
    is_significant: NDArray[np.bool_] = gains - losses > MIN_OTHER_FORM_Z_SCORE * np.sqrt(gains + losses)
    return is_significant
