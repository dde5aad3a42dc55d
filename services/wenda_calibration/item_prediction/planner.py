"""Selection of the fields to predict in a bank, and of the items to train on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wenda_bank.item import Item
from wenda_bank.item_statistics import Statistics
from wenda_bank.predictions import PREDICTABLE_FIELDS, list_missing_fields
from wenda_bank.repository import StoredBank
from wenda_calibration.item_prediction.features import ItemFeatures, extract_item_features
from wenda_calibration.item_prediction.model_selection import MIN_ITEMS_FOR_ENSEMBLES, FieldTask
from wenda_calibration.ml.preprocessing import Column, is_categorical, take_rows
from wenda_runtime.i18n import LocalizedText

MIN_TRAINING_ITEM_COUNT = 10
MAX_TRAINING_ITEM_COUNT = 5000


@dataclass(frozen=True)
class PredictionPlan:
    """The work for one bank. Both mappings are by id, for the items that lack at least one field."""

    editions: dict[str, int]
    missing_fields: dict[str, tuple[str, ...]]
    tasks: list[FieldTask]
    notes: list[LocalizedText]


def plan_predictions(bank: StoredBank) -> PredictionPlan:
    """Return a task for each field that some item lacks, or a note if too few items have that field."""
    items = bank.parse_items()
    missing_fields = {item.id: fields for item in items if (fields := list_missing_fields(item))}
    measurements = [Statistics.model_validate_json(measured or "{}") for _, measured, *_ in bank.rows]
    tasks, notes = [], []
    features: ItemFeatures | None = None
    for field in PREDICTABLE_FIELDS:
        new_rows = np.flatnonzero([field in missing_fields.get(item.id, ()) for item in items])
        if not len(new_rows):
            continue
        training_rows = np.array(_select_training_rows(field, items, measurements), np.intp)
        if len(training_rows) < MIN_TRAINING_ITEM_COUNT:
            notes.append(
                LocalizedText(
                    "prediction.too_few_items",
                    field=field,
                    item_count=len(training_rows),
                    min_item_count=MIN_TRAINING_ITEM_COUNT,
                )
            )
            continue
        features = features or extract_item_features(items)
        # A column that every new item lacks would only make the cross-validated error optimistic.
        columns = {name: column for name, column in features.columns.items() if _has_values(column[new_rows])}
        tasks.append(
            FieldTask(
                field,
                take_rows(columns, training_rows),
                np.array([getattr(items[row], field) for row in training_rows]),
                take_rows(columns, new_rows),
                [items[row].id for row in new_rows],
                features.labels,
            )
        )
    editions = {item.id: item.edition for item in items if item.id in missing_fields}
    return PredictionPlan(editions, missing_fields, tasks, notes)


def _select_training_rows(field: str, items: Sequence[Item], measurements: Sequence[Statistics]) -> list[int]:
    """Return the indices of items whose `field` was measured, or also authored if those are too few."""
    valid_rows = [
        row
        for row, item in enumerate(items)
        if getattr(item, field) is not None and not item.held and not item.needs_recalibration
    ]
    measured_rows = [row for row in valid_rows if getattr(measurements[row], field) is not None]
    rows = measured_rows if len(measured_rows) >= MIN_ITEMS_FOR_ENSEMBLES else valid_rows
    return rows[:: 1 + len(rows) // (MAX_TRAINING_ITEM_COUNT + 1)]


def _has_values(column: Column) -> bool:
    return any(column) if is_categorical(column) else not np.isnan(column).all()
