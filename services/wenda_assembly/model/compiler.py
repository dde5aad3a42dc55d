"""Compiles a request's rules to linear constraints, and its objective to a `LinearObjective`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csc_array, csr_array
from scipy.sparse.csgraph import connected_components

from wenda_assembly.arrays import FloatArray, IntArray
from wenda_assembly.messages.request import ExamRequest
from wenda_assembly.messages.rules import (
    MAX_TARGETS,
    Balance,
    ClosestSum,
    Discrimination,
    Information,
    Objective,
    Random,
    Rule,
    Target,
)
from wenda_assembly.model.item_filters import ItemSelection, compute_use_limits, select_items
from wenda_assembly.model.item_pool import ItemPool
from wenda_assembly.solvers.objective import LinearObjective, ObjectiveKind
from wenda_assembly.solvers.problem import NO_RULE, AssemblyProblem
from wenda_runtime.errors import InvalidInputError

MAX_MATRIX_ENTRIES = 20_000_000
MAX_FORM_ITEMS = 1000

type Triplets = tuple[IntArray, IntArray, FloatArray]  # Row indices, column indices and coefficients.


@dataclass
class _ConstraintBuilder:
    """Collects blocks of rows, and attributes each block to the current `rule_index`."""

    column_count: int
    rule_index: int = NO_RULE
    row_count: int = 0
    entry_count: int = 0
    triplets: list[Triplets] = field(default_factory=list)
    blocks: list[tuple[int, int, bool]] = field(default_factory=list)  # Row count, rule index, is implied.
    block_bounds: list[FloatArray] = field(default_factory=list)  # Each of shape (2, rows).
    links: list[tuple[IntArray, IntArray]] = field(default_factory=list)  # Pairs of linked columns.
    indicators_by_selection: dict[bytes, IntArray] = field(default_factory=dict)

    def add_rows(
        self,
        row_count: int,
        lower_bounds: float | FloatArray,
        upper_bound: float,
        *triplets: Triplets,
        is_implied: bool = False,
    ) -> None:
        """Append a block of rows. The row indices of `triplets` are relative to the block."""
        self.triplets += [(rows + self.row_count, columns, values) for rows, columns, values in triplets]
        bounds = np.empty((2, row_count))
        bounds[0], bounds[1] = lower_bounds, upper_bound
        self.block_bounds.append(bounds)
        self.blocks.append((row_count, self.rule_index, is_implied))
        self.row_count += row_count
        self.entry_count += sum(len(rows) for rows, _, _ in triplets)
        if self.entry_count > MAX_MATRIX_ENTRIES:
            raise InvalidInputError("assembly.too_many_entries", max_entries=MAX_MATRIX_ENTRIES)

    def ensure_indicators(self, passages: ItemSelection) -> IntArray:
        """Return a column for each group, which is 1 exactly when a form has an item of the group.

        Rules on the same groups share these indicator variables, so their constraints belong to no rule.
        The disaggregated constraints, item ≤ indicator, are implied but tighten the LP.
        """
        key = passages.item_indices.tobytes() + passages.group_indices.tobytes()
        if key not in self.indicators_by_selection:
            indicators = self.column_count + np.arange(passages.group_count)
            self.indicators_by_selection[key] = indicators
            self.column_count += passages.group_count
            rule_index, self.rule_index = self.rule_index, NO_RULE
            self.add_variable_bounds(passages, indicators, 1, passages.group_sizes.astype(float))
            item_indicators = indicators[passages.group_indices]
            self.add_linking_constraints(passages.item_indices, item_indicators, -np.inf, is_implied=True)
            self.rule_index = rule_index
        return self.indicators_by_selection[key]

    def add_variable_bounds(
        self, passages: ItemSelection, indicators: IntArray, min_count: float, max_counts: FloatArray
    ) -> None:
        """Add `min_count · indicator ≤ selected items ≤ max_counts · indicator` for each group."""
        row_count = len(indicators)
        rows, item_triplets = np.arange(row_count), _to_triplets(passages)
        self.add_rows(
            row_count, 0, np.inf, item_triplets, (rows, indicators, np.full(row_count, -float(min_count)))
        )
        self.add_rows(row_count, -np.inf, 0, item_triplets, (rows, indicators, -max_counts))

    def add_linking_constraints(
        self, columns: IntArray, linked_columns: IntArray, lower_bound: float, *, is_implied: bool = False
    ) -> None:
        """Add `lower_bound ≤ x[column] - x[linked column] ≤ 0` for each pair."""
        rows, ones = np.arange(len(columns)), np.ones(len(columns))
        triplets = (rows, columns, ones), (rows, linked_columns, -ones)
        self.add_rows(len(rows), lower_bound, 0, *triplets, is_implied=is_implied)
        self.links.append((columns, linked_columns))

    def compute_column_groups(self) -> IntArray:
        """Return, for each column, the first column of its connected component in the graph of links."""
        if not self.links:
            return np.arange(self.column_count)
        columns, linked_columns = (np.concatenate(arrays) for arrays in zip(*self.links, strict=True))
        shape = (self.column_count, self.column_count)
        adjacency = csr_array((np.ones(len(columns)), (columns, linked_columns)), shape=shape)
        _, components = connected_components(adjacency, directed=False)
        return np.asarray(np.unique(components, return_index=True)[1][components])


def compile_problem(
    pool: ItemPool, request: ExamRequest, selections: Sequence[ItemSelection], objective: LinearObjective
) -> AssemblyProblem:
    """Build the integer program of `request`. `selections` holds the items of each of its rules."""
    builder = _ConstraintBuilder(pool.size)
    item_count_triplets = np.zeros(pool.size, np.intp), np.arange(pool.size), np.ones(pool.size)
    builder.add_rows(1, 1, MAX_FORM_ITEMS, item_count_triplets)
    rule_form_mask = np.ones((len(request.rules) + 1, request.form_count), bool)
    for rule_index, (rule, selection) in enumerate(zip(request.rules, selections, strict=True)):
        builder.rule_index = rule_index
        _add_rule(builder, pool, rule, selection)
        if rule.forms:
            rule_form_mask[rule_index] = np.isin(np.arange(1, request.form_count + 1), rule.forms)
    rows, columns, values = (np.concatenate(arrays) for arrays in zip(*builder.triplets, strict=True))
    block_sizes, block_rules, block_is_implied = zip(*builder.blocks, strict=True)
    lower_bounds, upper_bounds = np.concatenate(builder.block_bounds, axis=1)
    indicator_count = builder.column_count - pool.size
    max_uses = _compute_max_uses(pool, request, selections)
    return AssemblyProblem(
        matrix=csc_array((values, (rows, columns)), shape=(builder.row_count, builder.column_count)),
        lower_bounds=lower_bounds,
        upper_bounds=upper_bounds,
        row_rules=np.repeat(block_rules, block_sizes),
        implied_mask=np.repeat(block_is_implied, block_sizes),
        rule_form_mask=rule_form_mask,
        column_groups=builder.compute_column_groups(),
        item_count=pool.size,
        objective=objective.append_zero_columns(indicator_count),
        min_uses=np.append(np.where(max_uses > 0, request.min_uses, 0), np.zeros(indicator_count, np.intp)),
        max_uses=np.append(max_uses, np.full(indicator_count, request.form_count)),
        # An overlap limit of 0 is already expressed by `max_uses`.
        max_overlap=request.overlap_limit if request.form_count > 1 and request.overlap_limit else None,
    )


def compile_objective(pool: ItemPool, objective: Objective, rng: np.random.Generator) -> LinearObjective:
    """Build the objective over the items. If all discriminate equally, it minimizes exposure instead."""
    match objective:
        case Discrimination() if not pool.has_uniform_discrimination:
            return LinearObjective.from_coefficients(
                ObjectiveKind.MEAN, pool.get_numbers("discrimination")[None]
            )
        case Information(at=abilities, combine=combine):
            information = np.array([pool.compute_information(ability) for ability in abilities])
            coefficients = information if combine == "min" else information.sum(axis=0, keepdims=True)
            return LinearObjective.from_coefficients(ObjectiveKind.MAXIMIN, coefficients)
        case ClosestSum() | Balance():
            return _build_deviation_objective(pool, objective.targets)
        case Random() | Discrimination():
            return _build_exposure_objective(pool, rng)


def _compute_max_uses(pool: ItemPool, request: ExamRequest, selections: Sequence[ItemSelection]) -> IntArray:
    """Return the number of this exam's forms that may hold each item, shape (items,)."""
    use_limits = 1 if request.overlap_limit == 0 else compute_use_limits(pool, request, selections)
    max_uses = np.where(pool.held_mask | pool.avoided_mask, 0, use_limits)
    if request.max_exposure is not None:
        remaining_exposure = (request.max_exposure - pool.get_numbers("exposure")).clip(0)
        max_uses = np.minimum(max_uses, remaining_exposure.astype(np.intp))
    return max_uses


def _to_triplets(selection: ItemSelection) -> Triplets:
    return selection.group_indices, selection.item_indices, selection.values


def _add_rule(builder: _ConstraintBuilder, pool: ItemPool, rule: Rule, selection: ItemSelection) -> None:
    group_count, triplets = selection.group_count, _to_triplets(selection)
    match rule.kind:
        case "count" | "sum" | "relevance":
            builder.add_rows(group_count, rule.lower_bound, rule.upper_bound, triplets)
        case "mean":
            _add_mean_rule(builder, rule, selection)
        case "include":
            builder.add_rows(group_count, selection.group_sizes.astype(float), np.inf, triplets)
        case "exclude":
            builder.add_rows(group_count, -np.inf, 0, triplets)
        case "enemies":
            builder.add_rows(group_count, -np.inf, 1, triplets)
        case "together":  # Each item equals the first item of its group.
            first_entries = np.unique(selection.group_indices, return_index=True)[1]
            first_items = selection.item_indices[first_entries][selection.group_indices]
            mask = selection.item_indices != first_items
            builder.add_linking_constraints(selection.item_indices[mask], first_items[mask], 0)
        case "passages":
            passages, parent_indices = selection.group_by_passage(pool)
            triplets = parent_indices, builder.ensure_indicators(passages), np.ones(len(parent_indices))
            builder.add_rows(group_count, rule.lower_bound, rule.upper_bound, triplets)
        case "per_passage":
            passages, _ = selection.group_by_passage(pool)
            min_count, max_counts = (
                max(rule.lower_bound, 1),
                np.minimum(passages.group_sizes, rule.upper_bound),
            )
            builder.add_variable_bounds(passages, builder.ensure_indicators(passages), min_count, max_counts)


def _add_mean_rule(builder: _ConstraintBuilder, rule: Rule, selection: ItemSelection) -> None:
    """Linearize the bounds: a weighted mean is at least m exactly when Σ weight · (value - m) ≥ 0."""
    for mean_bound, lower_bound, upper_bound in ((rule.min, 0, np.inf), (rule.max, -np.inf, 0)):
        if mean_bound is not None:
            coefficients = selection.weights * (selection.values - mean_bound)
            triplets = selection.group_indices, selection.item_indices, coefficients
            builder.add_rows(selection.group_count, lower_bound, upper_bound, triplets)


def _build_exposure_objective(pool: ItemPool, rng: np.random.Generator) -> LinearObjective:
    """Prefer the least-exposed items. The random term only breaks ties between equal exposures."""
    exposure_ranks = np.unique(pool.get_numbers("exposure"), return_inverse=True)[1]
    coefficients = 0.5 * rng.random(pool.size) - exposure_ranks
    return LinearObjective.from_coefficients(ObjectiveKind.MEAN, coefficients[None], is_satisficing=True)


def _build_deviation_objective(pool: ItemPool, targets: list[Target]) -> LinearObjective:
    """Build a goal programming objective with one term for each group of each target."""
    selections = [select_items(pool, target) for target in targets]
    group_counts = [selection.group_count for selection in selections]
    term_count = sum(group_counts)
    if not 0 < term_count <= MAX_TARGETS:
        raise InvalidInputError("assembly.target_count_out_of_range", count=term_count, max_count=MAX_TARGETS)
    coefficients, denominators = np.zeros((term_count, pool.size)), np.zeros((term_count, pool.size))
    first_terms = np.cumsum([0, *group_counts[:-1]])
    for target, selection, first_term in zip(targets, selections, first_terms, strict=True):
        entries = (first_term + selection.group_indices, selection.item_indices)
        if target.kind == "mean":
            coefficients[entries] = selection.values * selection.weights
            denominators[entries] = selection.weights
        else:
            coefficients[entries] = selection.values
    target_values = np.repeat([target.target for target in targets], group_counts).astype(float)
    weights = np.repeat([target.importance for target in targets], group_counts).astype(float)
    return LinearObjective(ObjectiveKind.DEVIATION, coefficients, denominators, target_values, weights)
