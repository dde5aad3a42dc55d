"""Predicted item statistics. A prediction applies only while the item has no authored or measured value."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from pydantic import TypeAdapter, with_config

from wenda_bank.item import Item
from wenda_bank.item_statistics import Statistics
from wenda_runtime.i18n import LocalizedText

type PredictionMethod = Literal["mean", "network", "tree"]

PREDICTABLE_FIELDS = ("p", "discrimination", "seconds", "a", "b")
_DIFFICULTY_AND_SLOPE_FIELDS = ("p", "a", "b")


@dataclass(frozen=True, slots=True)
class FeatureEffect:
    """How much one feature moves a prediction from the value of a typical item."""

    name: str  # In English, such as "type = essay".
    effect: float
    label: LocalizedText | None = None  # `name` for any language.


@with_config(extra="forbid")
@dataclass(frozen=True, slots=True)
class Prediction:
    value: float
    error: float  # The cross-validated RMSE.
    method: PredictionMethod
    trained_on: int  # The number of training items.
    drivers: tuple[FeatureEffect, ...] = ()


type Predictions = dict[str, Prediction]  # One item's predictions, by field name.

PREDICTIONS_ADAPTER = TypeAdapter(dict[str, Prediction])


def list_missing_fields(item: Statistics) -> tuple[str, ...]:
    """Return the fields of `item` that may be predicted.

    Any known difficulty is more informative than a prediction from features, so it excludes `p`, `a` and `b`.
    """
    has_difficulty = item.p is not None or item.b is not None or bool(item.steps)
    return tuple(
        field
        for field in PREDICTABLE_FIELDS
        if getattr(item, field) is None and not (has_difficulty and field in _DIFFICULTY_AND_SLOPE_FIELDS)
    )


def select_applicable_predictions(item: Statistics, predictions: Mapping[str, Prediction]) -> Predictions:
    """Return the predictions for the missing fields of `item`."""
    return {field: predictions[field] for field in list_missing_fields(item) if field in predictions}


def apply_predictions(item: Item, predictions: Predictions) -> Item:
    """Return `item` with the predicted values set.

    The result is for computation only: if it were stored or exported, the values would count as authored.
    """
    values = {field: prediction.value for field, prediction in predictions.items()}
    return item.model_copy(update=values) if values else item
