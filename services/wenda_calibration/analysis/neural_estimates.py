"""Item analysis whose IRT parameters come from the neural estimator instead of EM."""

from collections.abc import Mapping
from time import perf_counter

import numpy as np
from pydantic import BaseModel, Field, SerializeAsAny

from wenda_bank.formats.results import ScoreMatrix
from wenda_bank.item import Item
from wenda_bank.item_statistics import IrtModelName
from wenda_calibration.analysis.pipeline import add_scale_summary, analyze_scores
from wenda_calibration.analysis_result import AnalysisResult, ItemFindings
from wenda_calibration.item_state import build_authored_prior
from wenda_calibration.ml.neural_irt.ensembles import IrtEnsembles
from wenda_calibration.ml.neural_irt.estimation import NeuralIrtEstimates, estimate_parameters
from wenda_runtime.i18n import LocalizedText

NEURAL_IRT_MODELS: tuple[IrtModelName, ...] = ("2pl", "3pl", "continuous")


class NeuralItemFindings(ItemFindings):
    """An item's statistics, with each parameter's SD across the ensemble's members."""

    spread_a: float | None = None
    spread_b: float | None = None
    spread_c: float | None = None


class AbilityEstimate(BaseModel):
    candidate: str
    theta: float
    spread: float  # The SD across the ensemble's members.


class NeuralAnalysisResult(AnalysisResult):
    # An item with at least one score is a `NeuralItemFindings`.
    items: list[SerializeAsAny[ItemFindings]] = Field(default_factory=list)
    abilities: list[AbilityEstimate] = Field(default_factory=list)


def analyze_with_neural_irt(
    matrix: ScoreMatrix,
    bank_items: Mapping[str, Item],
    model_name: IrtModelName | None,
    ensembles: IrtEnsembles,
) -> NeuralAnalysisResult:
    """Analyze `matrix` with `ensembles`. Items that have parameters in `bank_items` are anchors."""
    started_at = perf_counter()
    analysis = analyze_scores(matrix, bank_items, {}, with_irt=False)
    result = NeuralAnalysisResult(**dict(analysis.result))
    columns = [column for column, item in enumerate(result.items) if item.n]
    if not columns:
        return result
    fractions = (analysis.exam_scores.scores / analysis.exam_scores.max_points)[:, columns]
    items = [bank_items.get(result.items[column].id) for column in columns]
    guessing_mask = np.array([model_name != "2pl" if model_name else bool(item and item.c) for item in items])
    anchors = {index: anchor for index, item in enumerate(items) if item and (anchor := _to_anchor(item))}
    estimates = estimate_parameters(ensembles, fractions, guessing_mask, anchors)
    continuous_mask = ((fractions > 0) & (fractions < 1)).any(axis=0) | (model_name == "continuous")
    for index, column in enumerate(columns):
        name = "continuous" if continuous_mask[index] else "3pl" if guessing_mask[index] else "2pl"
        fields = _get_parameter_fields(estimates, index, has_guessing=guessing_mask[index])
        fields |= {"model": name, "anchor": index in anchors}
        result.items[column] = NeuralItemFindings(**dict(result.items[column]) | fields)
    abilities = zip(analysis.candidate_ids, estimates.theta.mean, estimates.theta.sd, strict=True)
    result.abilities = [
        AbilityEstimate(candidate=candidate_id, theta=theta, spread=sd)
        for candidate_id, theta, sd in abilities
    ]
    add_scale_summary(result, estimates.population_mean, estimates.population_sd)
    result.add_note(LocalizedText("calibration.ensemble_spread"))
    result.seconds = perf_counter() - started_at
    return result


def _to_anchor(item: Item) -> tuple[float, float, float] | None:
    """Return the item's (a, b, c), or `None` if it is polytomous or has no usable parameters."""
    if item.b is None or item.steps or not build_authored_prior(item):
        return None
    return item.a or 1, item.b, item.c or 0


def _get_parameter_fields(
    estimates: NeuralIrtEstimates, index: int, *, has_guessing: bool
) -> dict[str, object]:
    parameters = {"a": estimates.a, "b": estimates.b} | ({"c": estimates.c} if has_guessing else {})
    fields: dict[str, object] = {}
    for name, estimate in parameters.items():
        fields |= {name: estimate.mean[index], f"spread_{name}": estimate.sd[index]}
    return fields
