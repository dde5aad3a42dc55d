"""Calibration of a score file in the caller's process, without a database."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from wenda_bank.formats import read_bank
from wenda_bank.formats.results import ScoreMatrix, read_scores
from wenda_bank.formats.results.choice_cells import strip_letter_columns
from wenda_bank.formats.results.response_scoring import PrintedItem, score_cells
from wenda_bank.item import Item
from wenda_bank.item_statistics import IrtModelName
from wenda_calibration.analysis.pipeline import apply_bank_points
from wenda_runtime.errors import InputProblems, InvalidInputError

if TYPE_CHECKING:
    from wenda_calibration.analysis.neural_estimates import NeuralAnalysisResult
    from wenda_runtime.settings import RuntimeSettings


def read_calibration_input(
    scores_path: Path, key_path: Path | None, omitted_code: str | None, bank_path: Path | None
) -> tuple[ScoreMatrix, dict[str, Item]]:
    """Return the scores, and the items of the bank file by id. Without a key, the bank gives the points."""
    matrix = read_scores(scores_path, key_path, omitted_code, allow_choices=bank_path is not None)
    if not bank_path:
        return _score_by_items(matrix, {}) if matrix.max_points and not key_path else matrix, {}
    items = {item.id: item for item in read_bank(bank_path)}
    if items.keys().isdisjoint(matrix.item_ids):
        raise InvalidInputError("api.no_common_items", bank_file=str(bank_path), scores_file=str(scores_path))
    return matrix if key_path else apply_bank_points(_score_by_items(matrix, items), items), items


def _score_by_items(matrix: ScoreMatrix, items: Mapping[str, Item]) -> ScoreMatrix:
    """Score the chosen options by the keys of `items`, and convert right-or-wrong marks to points."""
    matrix = strip_letter_columns(matrix, items)
    column_items = [items.get(item_id) or Item(id=item_id) for item_id in matrix.item_ids]
    cells = score_cells(
        matrix,
        [PrintedItem(item, item.points) for item in column_items],
        np.broadcast_to(np.arange(len(column_items), dtype=np.int32), matrix.scores.shape),
        has_paper=np.zeros(len(matrix.scores), bool),
        key_overrides={},
    )
    problems = InputProblems()
    for row, message in sorted(cells.errors.items()):
        problems.add(matrix.get_location(row), message)
    problems.raise_if_any()
    choices = matrix.choices and replace(matrix.choices, keys=[item.answer for item in column_items])
    return replace(matrix, scores=cells.scores, choices=choices, notes=matrix.notes + cells.notes)


def analyze_with_networks(
    matrix: ScoreMatrix,
    bank_items: Mapping[str, Item],
    model: IrtModelName | None,
    settings: RuntimeSettings,
    on_training_progress: Callable[[float], None],
) -> NeuralAnalysisResult:
    """Estimate IRT parameters with neural networks, trained once and cached in the data directory."""
    from wenda_calibration.analysis.neural_estimates import NEURAL_IRT_MODELS, analyze_with_neural_irt
    from wenda_calibration.ml.neural_irt.ensembles import load_or_train_ensembles

    if model and model not in NEURAL_IRT_MODELS:
        raise InvalidInputError(
            "api.unsupported_neural_model", model=model, supported_models=list(NEURAL_IRT_MODELS)
        )
    try:
        ensembles = load_or_train_ensembles(settings.ensure_directory("cache"), on_training_progress)
    except OSError as error:
        raise InvalidInputError(
            "api.network_cache_unwritable", path=str(error.filename), detail=error.strerror
        ) from error
    return analyze_with_neural_irt(matrix, bank_items, model, ensembles)
