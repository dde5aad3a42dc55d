"""Selection of each item's IRT model, and conversion of its scores to that model's categories."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wenda_bank.item_statistics import IrtModelName
from wenda_calibration.arrays import Float32Array
from wenda_calibration.irt.models import POLYTOMOUS_MODELS, ItemModel

MAX_STEP_COUNT = 20
MAX_DEFAULT_STEP_COUNT = 6
FRACTION_TOLERANCE = 0.015  # Relative to the item's points: an LMS writes a third of 0.79 as 0.26.
MIN_CANDIDATES_PER_CATEGORY = 25  # With fewer, the continuous model is more accurate than the GPCM.
MIN_CANDIDATES_FOR_3PL = 1000


def select_models(
    fractions: Float32Array,
    requested_name: IrtModelName | None,
    prior_models: Sequence[ItemModel | None],
    is_guessable: Sequence[bool],
) -> tuple[list[ItemModel], Float32Array]:
    """Return each item's model, and the category scores, which run from 0 to the model's `step_count`.

    `fractions` holds score / max points, with NaN where an item was not presented. It and the category
    scores have shape (candidates, items). An item keeps its prior model unless `requested_name` differs.
    """
    has_partial_credit = np.any((fractions > 0) & (fractions < 1), axis=0)
    needs_copy = has_partial_credit.any() or any(prior_models)
    category_scores = fractions.copy(order="K") if needs_copy else fractions
    models = []
    for item, model in enumerate(prior_models):
        column = fractions[:, item]
        if requested_name is None or (model and requested_name == model.name):
            model = select_default_model(column, _count_observed(column), model, is_guessable[item])
        elif not has_partial_credit[item]:
            model = ItemModel(requested_name, has_guessing=requested_name in ("3pl", "continuous"))
        elif (
            requested_name in POLYTOMOUS_MODELS
            and 1 < len(levels := _list_levels(column)) <= MAX_STEP_COUNT + 1
        ):
            models.append(ItemModel(requested_name, len(levels) - 1))
            category_scores[:, item] = np.where(np.isnan(column), np.nan, np.searchsorted(levels, column))
            continue
        elif requested_name == "continuous":
            model = ItemModel("continuous", has_guessing=True)
        else:
            model = _select_partial_credit_model(column, _count_observed(column))
        if model.step_count > 1:
            category_scores[:, item] = to_category_scores(column, model.step_count)
        models.append(model)
    return models, category_scores


def select_default_model(
    fractions: Float32Array, candidate_count: int, prior_model: ItemModel | None, is_guessable: bool
) -> ItemModel:
    """Return the model of an item on which `candidate_count` candidates earned the values in `fractions`."""
    has_partial_credit = np.any((fractions > 0) & (fractions < 1))
    if prior_model:
        is_compatible = not has_partial_credit or prior_model.name in POLYTOMOUS_MODELS
        return prior_model if is_compatible else replace(prior_model, name="continuous")
    if has_partial_credit:
        return _select_partial_credit_model(fractions, candidate_count)
    if is_guessable and candidate_count >= MIN_CANDIDATES_FOR_3PL:
        return ItemModel("3pl", has_guessing=True)
    return ItemModel("2pl")


def has_unobserved_scores(fractions: Float32Array) -> bool:
    """Return whether the observed values in `fractions` are not equally spaced from 0 to 1."""
    levels = _list_levels(fractions)
    return not np.allclose(levels, np.linspace(0, 1, len(levels)), atol=FRACTION_TOLERANCE)


def _select_partial_credit_model(fractions: Float32Array, candidate_count: int) -> ItemModel:
    """Return the GPCM if the scores fill a few equally spaced categories, otherwise the continuous model."""
    levels = _list_levels(fractions)
    for step_count in range(2, MAX_DEFAULT_STEP_COUNT + 1):
        categories = np.unique(to_category_scores(levels, step_count))
        has_every_category = np.array_equal(categories, np.arange(step_count + 1))
        min_candidate_count = MIN_CANDIDATES_PER_CATEGORY * (step_count + 1)
        if has_every_category and candidate_count >= min_candidate_count:
            return ItemModel("gpcm", step_count)
    return ItemModel("continuous")


def to_category_scores(fractions: Float32Array, step_count: int) -> Float32Array:
    """Scale `fractions` to 0..`step_count`. A score between two categories counts in part for each."""
    scores = fractions * np.float32(step_count)
    return np.where(abs(scores - scores.round()) < FRACTION_TOLERANCE * step_count, scores.round(), scores)


def _list_levels(fractions: Float32Array) -> Float32Array:
    return np.unique(fractions[~np.isnan(fractions)])


def _count_observed(fractions: Float32Array) -> int:
    return int(np.count_nonzero(~np.isnan(fractions)))
