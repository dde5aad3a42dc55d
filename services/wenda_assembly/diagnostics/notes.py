"""Reports the default and predicted values that an assembled exam relies on."""

from collections.abc import Sequence

import numpy as np

from wenda_assembly.arrays import BoolArray, IntArray
from wenda_assembly.diagnostics.verification import FormIncidence
from wenda_assembly.messages.request import ExamRequest
from wenda_assembly.messages.response import Default
from wenda_assembly.model.item_pool import FIELD_DEFAULTS, ItemPool
from wenda_runtime.i18n import LocalizedText


def find_applied_defaults(
    pool: ItemPool, request: ExamRequest, forms: Sequence[IntArray]
) -> dict[str, Default]:
    """Return the default of each numeric field that `request` reads, and the selected items that use it."""
    item_indices = np.unique(np.concatenate(forms))
    aggregations = request.aggregations

    def is_missing(field: str) -> BoolArray:
        return np.isnan(pool.get_raw_numbers(field)[item_indices])

    fields = {
        field
        for aggregation in aggregations
        if aggregation.kind != "relevance"
        for field in (aggregation.of, aggregation.weight)
        if field
    }
    if request.objective.kind == "discrimination":
        fields.add("discrimination")
    missing_masks = {field: is_missing(field) for field in sorted(fields)}
    dichotomous_mask = ~pool.polytomous_mask[item_indices]
    if "information" in (request.objective.kind, *(aggregation.kind for aggregation in aggregations)):
        missing_masks["a"] = is_missing("a")
        missing_masks["b"] = is_missing("b") & dichotomous_mask
    if request.difficulty_tolerance and "p" not in missing_masks:
        missing_masks["p"] = is_missing("p") & is_missing("b") & dichotomous_mask
    return {
        field: Default(
            value="ln((1 - p) / p)" if field == "b" else FIELD_DEFAULTS.get(field, 0.0),
            items=[pool.item_ids[index] for index in item_indices[missing_mask]],
        )
        for field, missing_mask in missing_masks.items()
        if missing_mask.any()
    }


def count_default_values(pool: ItemPool, incidence: FormIncidence) -> list[dict[str, int]]:
    """Return how many items of each form lack a value behind its difficulty, discrimination or minutes."""
    missing_masks = {
        field: np.isnan(pool.get_raw_numbers(field)) for field in ("p", "discrimination", "seconds")
    }
    missing_masks["p"] &= np.isnan(pool.get_raw_numbers("b")) & ~pool.polytomous_mask
    counts = np.transpose([incidence.sum_by_form(mask.astype(float)) for mask in missing_masks.values()])
    return [
        {field: int(count) for field, count in zip(missing_masks, form_counts, strict=True) if count}
        for form_counts in counts.tolist()
    ]


def list_predicted_item_ids(pool: ItemPool, forms: Sequence[IntArray]) -> list[str]:
    """Return the ids of the selected items that have a predicted value, in the bank's order."""
    item_ids = (pool.item_ids[index] for index in np.unique(np.concatenate(forms)))
    return [item_id for item_id in item_ids if item_id in pool.predicted_item_ids]


def build_notes(request: ExamRequest, predicted_count: int) -> list[LocalizedText]:
    """Return the caveats of an exam in which `predicted_count` items have predicted values."""
    notes = [LocalizedText("assembly.note_predicted", count=predicted_count)] if predicted_count else []
    has_min_count = any(rule.kind == "count" and rule.lower_bound > 0 for rule in request.rules)
    if request.objective.kind == "discrimination" and not has_min_count:
        notes.append(LocalizedText("assembly.note_no_count"))
    return notes
