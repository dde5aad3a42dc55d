"""Extraction of one rule for each leaf of a model tree, in the table's own column names and units."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
from pydantic import BaseModel, Field

from wenda_calibration.arrays import Float32Array, IndexArray
from wenda_calibration.ml.estimators import ModelPipeline
from wenda_calibration.ml.model_tree import ModelTree, TreeEnsemble
from wenda_calibration.ml.preprocessing import Columns, Feature, encode_features
from wenda_calibration.serialization import EnglishJsonText
from wenda_runtime.i18n import LocalizedText

MAX_DISPLAYED_TERM_COUNT = 3

type _FeatureBounds = Mapping[Feature, tuple[float, float]]  # Exclusive lower and inclusive upper bound.
_UNBOUNDED = (-math.inf, math.inf)


class LeafRule(BaseModel, frozen=True, serialize_by_alias=True):
    """A leaf's conditions and linear model. A row matches one rule per tree; its prediction is their mean."""

    tree: int  # Counted from 1.
    conditions: list[EnglishJsonText]
    row_count: int = Field(serialization_alias="rows")
    mean: float
    intercept: float
    coefficients: dict[str, float]  # By English feature name, in descending order of effect in this leaf.
    # The number of leading coefficients whose features vary in this leaf.
    varying_count: int = Field(serialization_alias="varying")
    terms: list[LocalizedText] = Field(exclude=True)  # The first few of those, for display.

    def to_message(self, target: str) -> LocalizedText:
        """Return the rule as a sentence about the column `target`."""
        omitted_count = self.varying_count - len(self.terms)
        omitted = LocalizedText("prediction.rule_omitted_terms", count=omitted_count) if omitted_count else ""
        return LocalizedText(
            "prediction.rule",
            tree=self.tree,
            premise=LocalizedText("prediction.rule_conditions", conditions=self.conditions)
            if self.conditions
            else LocalizedText("prediction.rule_always"),
            target=target,
            mean=self.mean,
            row_count=self.row_count,
            terms=LocalizedText("prediction.rule_terms", terms=self.terms, omitted=omitted)
            if self.terms
            else "",
        )


def extract_rules(model: ModelPipeline, training_columns: Columns) -> list[LeafRule]:
    """Return the rules of every tree in `model`, or none if it is an MLP ensemble."""
    if not isinstance(model.ensemble, TreeEnsemble):
        return []
    inputs = encode_features(model.features, training_columns)
    names = [str(_describe_feature(feature)) for feature in model.features]
    return [
        _build_rule(
            model, names, number, leaf, _list_conditions(bounds, training_columns, rows), inputs[rows]
        )
        for number, tree in enumerate(model.ensemble.trees, 1)
        for leaf, bounds, rows in _iter_leaves(model.features, tree, {}, inputs, np.arange(len(inputs)))
    ]


def _iter_leaves(
    features: list[Feature], tree: ModelTree, bounds: _FeatureBounds, inputs: Float32Array, rows: IndexArray
) -> Iterator[tuple[ModelTree, _FeatureBounds, IndexArray]]:
    """Yield each leaf with its unscaled bounds and its training rows."""
    if not (split := tree.split):
        yield tree, bounds, rows
        return
    feature = features[split.feature_index]
    left_mask = inputs[rows, split.feature_index] <= split.threshold
    threshold = feature.center + feature.scale * split.threshold
    lower, upper = bounds.get(feature, _UNBOUNDED)
    yield from _iter_leaves(
        features, split.left, {**bounds, feature: (lower, threshold)}, inputs, rows[left_mask]
    )
    yield from _iter_leaves(
        features, split.right, {**bounds, feature: (threshold, upper)}, inputs, rows[~left_mask]
    )


def _build_rule(
    model: ModelPipeline,
    feature_names: list[str],
    tree_number: int,
    leaf: ModelTree,
    conditions: list[LocalizedText],
    inputs: Float32Array,
) -> LeafRule:
    features, center, scale = model.features, model.target_center, model.target_scale
    coefficients = scale * leaf.coefficients.astype(float) / [feature.scale for feature in features]
    effects = abs(leaf.coefficients) * (inputs - inputs[0]).std(axis=0)
    indices = [index for index in np.argsort(-effects) if coefficients[index]]
    varying_count = int(np.count_nonzero(effects))
    return LeafRule(
        tree=tree_number,
        conditions=conditions,
        row_count=leaf.row_count,
        mean=center + scale * leaf.target_mean,
        intercept=center
        + scale * leaf.intercept
        - float(coefficients @ [feature.center for feature in features]),
        coefficients={feature_names[index]: float(coefficients[index]) for index in indices},
        varying_count=varying_count,
        terms=[
            LocalizedText(
                "prediction.rule_term",
                coefficient=float(coefficients[index]),
                feature=_describe_feature(features[index]),
            )
            for index in indices[: min(varying_count, MAX_DISPLAYED_TERM_COUNT)]
        ],
    )


def _list_conditions(bounds: _FeatureBounds, columns: Columns, rows: IndexArray) -> list[LocalizedText]:
    """Describe `bounds`. If a column equals a category, its other conditions are redundant, and omitted."""
    equalities = {
        feature.column: feature
        for feature, (_, upper) in bounds.items()
        if feature.category is not None and upper == math.inf
    }
    conditions = []
    for feature, (lower, upper) in bounds.items():
        if equalities.get(feature.column, feature) != feature:
            continue
        if feature.category is not None:
            conditions.append(_describe_category(feature, is_equal=upper == math.inf))
        elif np.isnan(columns[feature.column][rows]).any():
            conditions.append(
                LocalizedText("prediction.or_blank", condition=_format_interval(feature, lower, upper))
            )
        else:
            conditions.append(LocalizedText("runtime.verbatim", text=_format_interval(feature, lower, upper)))
    return conditions


def _describe_feature(feature: Feature) -> LocalizedText | str:
    return feature.column if feature.category is None else _describe_category(feature, is_equal=True)


def _describe_category(feature: Feature, *, is_equal: bool) -> LocalizedText:
    category = feature.category or LocalizedText("prediction.blank")
    if is_equal:
        return LocalizedText("prediction.is_category", column=feature.column, category=category)
    return LocalizedText("prediction.is_not_category", column=feature.column, category=category)


def _format_interval(feature: Feature, lower: float, upper: float) -> str:
    # More digits would show single-precision rounding error.
    digit_count = 4 - math.floor(math.log10(feature.scale))
    lower_text, upper_text = (f"{round(bound, digit_count):z.12g}" for bound in (lower, upper))
    if lower == -math.inf:
        return f"{feature.column} ≤ {upper_text}"
    if upper == math.inf:
        return f"{feature.column} > {lower_text}"
    return f"{lower_text} < {feature.column} ≤ {upper_text}"
