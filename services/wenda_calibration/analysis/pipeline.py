"""The complete item analysis of a score matrix, from a file or a sitting: CTT, IRT, distractors and DIF."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np

from wenda_bank.formats.results import ChoiceMatrix, ScoreMatrix
from wenda_bank.item import Item
from wenda_bank.item_statistics import IrtModelName
from wenda_calibration.analysis.ctt import SCORE_ROUNDING_TOLERANCE, ExamScores, ItemScores
from wenda_calibration.analysis.dif import DifDetector
from wenda_calibration.analysis.distractors import analyze_options
from wenda_calibration.analysis.irt_estimates import IrtEstimates
from wenda_calibration.analysis_result import AnalysisResult, Flag, ItemFindings
from wenda_calibration.irt.estimation import fit_items
from wenda_calibration.irt.model_selection import has_unobserved_scores, select_models
from wenda_calibration.irt.models import POLYTOMOUS_MODELS, ParameterDistribution, PriorName
from wenda_calibration.irt.predicted_priors import PredictedPrior
from wenda_calibration.item_state import build_authored_prior
from wenda_runtime.errors import InvalidInputError
from wenda_runtime.i18n import LocalizedText

MAX_CELL_COUNT = 25_000_000
STRONGLY_NEGATIVE_DISCRIMINATION = -0.2  # Flagged whatever the item-rest correlation is.


@dataclass(frozen=True)
class ScoreAnalysis:
    """An analysis result, with the data that reports and item updates are computed from."""

    result: AnalysisResult
    matrix: ScoreMatrix  # The input, including candidates without any score.
    candidate_ids: list[str]
    groups: list[str] | None
    bank_items: Mapping[str, Item]
    exam_scores: ExamScores
    choices: ChoiceMatrix | None  # With the rows of `exam_scores`.
    irt_estimates: IrtEstimates | None
    irt_indices: dict[str, int]  # By id, the index in `irt_estimates` of each item that was fitted.


def validate_matrix_size(candidate_count: int, item_count: int) -> None:
    """Raise `InvalidInputError` if the score matrix would exceed `MAX_CELL_COUNT` cells."""
    if candidate_count * item_count > MAX_CELL_COUNT:
        raise InvalidInputError(
            "calibration.matrix_too_large",
            candidate_count=candidate_count,
            item_count=item_count,
            max_cell_count=MAX_CELL_COUNT,
        )


def apply_bank_points(matrix: ScoreMatrix, bank_items: Mapping[str, Item]) -> ScoreMatrix:
    """Return `matrix` with missing maximum points taken from the bank. No score may exceed its maximum."""
    max_points = {item.id: item.points for item in bank_items.values() if item.points} | matrix.max_points
    limits = np.array([max_points.get(item_id, np.inf) for item_id in matrix.item_ids])
    if len(invalid_cells := np.argwhere(matrix.scores > limits + SCORE_ROUNDING_TOLERANCE)):
        row, column = invalid_cells[0]
        raise InvalidInputError(
            "calibration.score_above_points",
            candidate_id=matrix.candidate_ids[row],
            item_id=matrix.item_ids[column],
            score=float(matrix.scores[row, column]),
            max_points=float(limits[column]),
        )
    return replace(matrix, max_points=max_points)


def analyze_scores(
    matrix: ScoreMatrix,
    bank_items: Mapping[str, Item],
    item_priors: Mapping[str, ParameterDistribution],
    model_name: IrtModelName | None = None,
    prior_name: PriorName = "auto",
    predicted_priors: Mapping[str, PredictedPrior] | None = None,
    *,
    with_irt: bool = True,
) -> ScoreAnalysis:
    """Analyze every item of `matrix`. Without `model_name`, each item's scores determine its IRT model.

    The mappings are by item id. An item's prior is its posterior from other sittings in `item_priors`,
    else its authored parameters in `bank_items`, else its entry in `predicted_priors`.
    """
    started_at = perf_counter()
    validate_matrix_size(*matrix.scores.shape)
    input_matrix, matrix = matrix, _strip_absent_candidates(matrix)
    max_scores = np.fmax.reduce(matrix.scores, axis=0, initial=0)
    max_points = [
        max(matrix.max_points.get(item_id, 0), max_score) or 1
        for item_id, max_score in zip(matrix.item_ids, max_scores, strict=True)
    ]
    exam_scores = ExamScores(matrix.scores, np.array(max_points, float))
    estimates, irt_indices = (
        _fit_irt(matrix, exam_scores, bank_items, item_priors, model_name, prior_name, predicted_priors or {})
        if with_irt
        else (None, {})
    )
    dif_detector = DifDetector(matrix.groups, len(matrix.item_ids)) if matrix.groups else None
    items = []
    for column, item_id in enumerate(matrix.item_ids):
        item_scores = exam_scores.get_item_scores(column)
        irt_fields = (
            estimates.get_item_fields(irt_indices[item_id]) if estimates and item_id in irt_indices else {}
        )
        item = ItemFindings(id=item_id, n=len(item_scores.fractions), points=max_points[column], **irt_fields)
        if item.n:
            _add_ctt_statistics(item, item_scores)
            if matrix.choices:
                item.options, option_flags = analyze_options(
                    item_scores,
                    matrix.choices,
                    column,
                    bank_items.get(item_id),
                    was_used=item_id in item_priors,
                )
                item.flags = option_flags + item.flags
            item.flags += estimates.find_flags(irt_indices[item_id]) if estimates and irt_fields else []
            item.flags += dif_detector.find_flags(item_scores) if dif_detector else []
        items.append(item)
    alpha, sem = exam_scores.compute_alpha_and_sem()
    result = AnalysisResult(candidates=len(matrix.candidate_ids), alpha=alpha, sem=sem, items=items)
    for note in matrix.notes:
        result.add_note(note)
    if estimates:
        _add_irt_summary(result, estimates)
    if model_name in POLYTOMOUS_MODELS and (
        item_ids := _find_items_with_unobserved_scores(result, exam_scores)
    ):
        result.add_note(LocalizedText("calibration.unobserved_scores", item_ids=item_ids))
    result.seconds = perf_counter() - started_at
    return ScoreAnalysis(
        result,
        input_matrix,
        matrix.candidate_ids,
        matrix.groups,
        bank_items,
        exam_scores,
        matrix.choices,
        estimates,
        irt_indices,
    )


def add_scale_summary(result: AnalysisResult, ability_mean: float, ability_sd: float) -> None:
    """Set the fields of `result` that describe its IRT scale, once its items have their parameters."""
    result.set_scale(ability_mean, ability_sd, is_linked=any(item.anchor for item in result.items))


def _strip_absent_candidates(matrix: ScoreMatrix) -> ScoreMatrix:
    """Drop the rows without any score, and store the arrays column-major, since items are read one by one."""
    rows = np.flatnonzero(~np.isnan(matrix.scores).all(axis=1))
    choices = matrix.choices
    return ScoreMatrix(
        [matrix.candidate_ids[row] for row in rows],
        matrix.item_ids,
        matrix.scores.T.take(rows, axis=1).T,
        matrix.ungraded_mask[rows],
        matrix.max_points,
        matrix.groups and [matrix.groups[row] for row in rows],
        choices and ChoiceMatrix(choices.codes.T.take(rows, axis=1).T, choices.labels, choices.keys),
        matrix.notes,
    )


def _fit_irt(
    matrix: ScoreMatrix,
    exam_scores: ExamScores,
    bank_items: Mapping[str, Item],
    item_priors: Mapping[str, ParameterDistribution],
    model_name: IrtModelName | None,
    prior_name: PriorName,
    predicted_priors: Mapping[str, PredictedPrior],
) -> tuple[IrtEstimates | None, dict[str, int]]:
    """Return the estimates and each fitted item's index in them, or `None` if no item can be fitted."""
    fractions = np.divide(exam_scores.scores, exam_scores.max_points, dtype=np.float32)
    # Negative for an item without scores. One with a constant score is identified only by the `auto` prior.
    ranges = np.fmax.reduce(fractions, axis=0, initial=-1) - np.fmin.reduce(fractions, axis=0, initial=2)
    columns = np.flatnonzero(ranges >= 0 if prior_name == "auto" else ranges > 0)
    indices = {matrix.item_ids[column]: index for index, column in enumerate(columns)}
    if not indices:
        return None, {}
    priors_by_index, predicted_by_index, prior_models, is_guessable = {}, {}, [], []
    for item_id, index in indices.items():
        item = bank_items.get(item_id)
        prior = item_priors.get(item_id) or (build_authored_prior(item) if item else None)
        if prior:
            priors_by_index[index] = prior
        elif item_id in predicted_priors:
            predicted_by_index[index] = predicted_priors[item_id]
        prior_models.append(prior.model if prior else None)
        is_guessable.append(bool(item.options if item else matrix.choices))
    models, category_scores = select_models(fractions[:, columns], model_name, prior_models, is_guessable)
    fit = fit_items(category_scores, models, prior_name, priors_by_index, predicted_by_index)
    return IrtEstimates(fit, use_posterior_mean=prior_name == "auto"), indices


def _add_ctt_statistics(item: ItemFindings, item_scores: ItemScores) -> None:
    item.p, item.discrimination = item_scores.compute_p_and_discrimination()
    item.item_rest = item_scores.compute_item_rest_correlation()
    item.mean_fraction = float(item_scores.fractions.mean())
    is_correlation_negative = (item.item_rest or 0) * math.sqrt(item.n) < -1  # By one standard error, 1 / √n.
    if item.discrimination <= STRONGLY_NEGATIVE_DISCRIMINATION or (
        item.discrimination < 0 and is_correlation_negative
    ):
        message = LocalizedText("calibration.negative_discrimination")
        item.flags.append(Flag.from_message("negative-discrimination", message))
    if item.n > 1 and np.ptp(item_scores.fractions) == 0:
        message = LocalizedText("calibration.no_variation", fraction=float(item_scores.fractions[0]))
        item.flags.append(Flag.from_message("no-variation", message))


def _find_items_with_unobserved_scores(result: AnalysisResult, exam_scores: ExamScores) -> list[str]:
    """Return the items whose categories are their observed scores, although those have gaps."""
    return [
        item.id
        for item, scores in zip(result.items, exam_scores.scores.T, strict=True)
        if item.steps and has_unobserved_scores(np.divide(scores, item.points, dtype=np.float32))
    ]


def _add_irt_summary(result: AnalysisResult, estimates: IrtEstimates) -> None:
    add_scale_summary(result, estimates.population_mean, estimates.population_sd)
    result.converged = estimates.fit.converged
    result.log_likelihood = estimates.log_likelihood
    result.reliability = estimates.reliability
    if not result.converged:
        result.add_note(LocalizedText("calibration.not_converged"))
