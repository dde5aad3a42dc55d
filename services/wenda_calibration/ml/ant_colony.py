"""Search for a model tree's splits by an ant colony system (ACS), tuned by a genetic algorithm (GA).

Each ant constructs one tree. Pheromone is kept for each node position, indexed as in a binary heap: the root
is 1, and position n has the children 2n and 2n + 1.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from wenda_bank.response_functions import FloatArray
from wenda_calibration.arrays import Float32Array
from wenda_calibration.ml.model_tree import FittedNode, ModelTree, TreeBuilder, TreeSplit
from wenda_calibration.ml.progress import ProgressCallback, ignore_progress

MIN_ROWS_TO_SPLIT = 30
MIN_ROWS_PER_LEAF = 15
THRESHOLD_COUNT = 10  # For each feature.
MAX_SCORED_ROW_COUNT = 1000
PRINCIPAL_COMPONENT_COUNT = 15
# Complexity penalties, in multiples of the mean squared error. They offset the gain that the best of many
# splits, or of many trees, has by chance.
SPLIT_PENALTY = 5.0
TREE_PENALTY = 25.0
GLOBAL_EVAPORATION_RATE = 0.2
LOCAL_EVAPORATION_RATE = 0.02
PHEROMONE_DEPOSIT = 30.0
MUTATION_RATE = 0.25
MUTATION_SD = 0.2
MAX_CACHED_ROW_COUNT = 4_000_000
# The bounds of the fields of `AntParameters`, in field order.
MIN_ANT_PARAMETERS = np.array([0, 0, 0, 2])
MAX_ANT_PARAMETERS = np.array([2, 8, 0.9, 7])

# From the root: each split's feature index and threshold index, and the child taken (0 is left).
type _NodePath = tuple[tuple[int, int, int], ...]


@dataclass(frozen=True)
class AntParameters:
    """An ant's parameters. A genome holds them scaled from their bounds to 0..1."""

    pheromone_exponent: float  # α
    heuristic_exponent: float  # β
    exploitation_probability: float  # q₀
    max_depth: float


@dataclass(frozen=True)
class ColonyConfig:
    ant_count: int = 8
    generation_count: int = 5
    is_guided: bool = True  # If false, ants ignore pheromone and split scores, and construct random trees.
    uses_genetic_algorithm: bool = True


@dataclass(frozen=True)
class TreeSolution:
    tree: ModelTree
    cost: float  # The cross-validated sum of squared errors, plus a penalty for each split.
    splits: tuple[tuple[int, int, int], ...] = ()  # Each split's position, feature index and threshold index.


def search_tree(
    inputs: Float32Array,
    targets: Float32Array,
    config: ColonyConfig,
    rng: np.random.Generator,
    on_progress: ProgressCallback = ignore_progress,
) -> TreeSolution:
    """Return the best tree found for `inputs` (rows, features) and `targets` (rows,).

    The result is a single leaf unless a tree improves on that by more than `TREE_PENALTY`.
    """
    colony = _AntColony(TreeBuilder(inputs, targets, rng), rng)
    genomes = rng.random((config.ant_count, len(MIN_ANT_PARAMETERS)))
    best = single_leaf = colony.construct_tree(AntParameters(0, 0, 0, max_depth=0))
    for _ in range(config.generation_count):
        parameters = MIN_ANT_PARAMETERS + genomes * (MAX_ANT_PARAMETERS - MIN_ANT_PARAMETERS)
        ants = [
            AntParameters(*row) if config.is_guided else AntParameters(0, 0, 0, row[-1]) for row in parameters
        ]
        solutions = [colony.construct_tree(ant) for ant in ants]
        best = min([best, *solutions], key=lambda solution: solution.cost)
        colony.update_pheromone(best)
        if config.uses_genetic_algorithm:
            genomes = evolve_genomes(genomes, np.array([solution.cost for solution in solutions]), rng)
        on_progress(1 / config.generation_count)
    return best if best.cost < single_leaf.cost * (1 - TREE_PENALTY / len(targets)) else single_leaf


def evolve_genomes(genomes: FloatArray, costs: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Return the next generation of `genomes` (ants, genes).

    The operators are binary tournament selection, uniform crossover, Gaussian mutation and elitism.
    """
    entrants = rng.integers(len(genomes), size=(2, 2, len(genomes)))
    parents = genomes[np.where(costs[entrants[0]] <= costs[entrants[1]], *entrants)]
    offspring: FloatArray = np.where(rng.random(genomes.shape) < 0.5, parents[0], parents[1])
    offspring += (rng.random(genomes.shape) < MUTATION_RATE) * rng.normal(0, MUTATION_SD, genomes.shape)
    offspring[0] = genomes[costs.argmin()]
    return offspring.clip(0, 1)


class _AntColony:
    def __init__(self, builder: TreeBuilder, rng: np.random.Generator) -> None:
        self._builder = builder
        self._rng = rng
        row_count, feature_count = builder.inputs.shape
        self._feature_pheromone = defaultdict[int, FloatArray](lambda: np.ones(feature_count))
        self._threshold_pheromone = defaultdict[int, FloatArray](
            lambda: np.ones((feature_count, THRESHOLD_COUNT))
        )
        # A node depends only on its path, and ants mostly repeat each other's paths.
        cache_size = MAX_CACHED_ROW_COUNT // (row_count + feature_count * THRESHOLD_COUNT)
        self._get_children = lru_cache(cache_size)(self._fit_children)
        self._get_split_scores = lru_cache(cache_size)(self._score_node_splits)

    def construct_tree(self, ant: AntParameters, path: _NodePath = (), position: int = 1) -> TreeSolution:
        """Grow a subtree depth first, with cost-complexity pruning as the recursion returns."""
        node = self._get_node(path)
        leaf = TreeSolution(node.leaf, node.cv_error)
        if len(path) >= round(ant.max_depth) or len(node.rows) < MIN_ROWS_TO_SPLIT:
            return leaf
        thresholds, scores = self._get_split_scores(path)
        if not scores.any():
            return leaf
        feature_index = self._select_index(ant, self._feature_pheromone[position], scores.max(axis=1))
        threshold_index = self._select_index(
            ant, self._threshold_pheromone[position][feature_index], scores[feature_index]
        )
        left, right = (
            self.construct_tree(ant, (*path, (feature_index, threshold_index, child)), 2 * position + child)
            for child in (0, 1)
        )
        cost = left.cost + right.cost + SPLIT_PENALTY * node.cv_error / len(node.rows)
        if cost >= leaf.cost:
            return leaf
        split = TreeSplit(
            feature_index, float(thresholds[feature_index, threshold_index]), left.tree, right.tree
        )
        splits = ((position, feature_index, threshold_index), *left.splits, *right.splits)
        return TreeSolution(replace(node.leaf, split=split), cost, splits)

    def update_pheromone(self, best: TreeSolution) -> None:
        """Apply the global update: all pheromone evaporates towards 1, and `best` deposits on its splits."""
        for pheromone in (*self._feature_pheromone.values(), *self._threshold_pheromone.values()):
            pheromone += GLOBAL_EVAPORATION_RATE * (1 - pheromone)
        deposit = GLOBAL_EVAPORATION_RATE * PHEROMONE_DEPOSIT
        for position, feature_index, threshold_index in best.splits:
            self._feature_pheromone[position][feature_index] += deposit
            self._threshold_pheromone[position][feature_index, threshold_index] += deposit

    def _select_index(self, ant: AntParameters, pheromone: FloatArray, scores: FloatArray) -> int:
        """Select by the pseudorandom proportional rule, with weights pheromone^α · score^β.

        The local pheromone update then lowers the selected weight, so that the next ant explores.
        """
        heuristic = (scores / scores.max()) ** ant.heuristic_exponent
        weights = (scores > 0) * pheromone**ant.pheromone_exponent * heuristic
        if self._rng.random() < ant.exploitation_probability:
            index = int(weights.argmax())
        else:
            index = int(np.searchsorted(weights.cumsum(), self._rng.random() * weights.sum(), "right"))
        pheromone[index] += LOCAL_EVAPORATION_RATE * (1 - pheromone[index])
        return index

    def _get_node(self, path: _NodePath) -> FittedNode:
        if not path:
            return self._builder.root
        feature_index, threshold_index, child = path[-1]
        children: tuple[FittedNode, FittedNode] = self._get_children(
            path[:-1], feature_index, threshold_index
        )
        return children[child]

    def _fit_children(
        self, path: _NodePath, feature_index: int, threshold_index: int
    ) -> tuple[FittedNode, FittedNode]:
        node = self._get_node(path)
        thresholds, _ = self._get_split_scores(path)
        return self._builder.split_node(
            node, feature_index, float(thresholds[feature_index, threshold_index])
        )

    def _score_node_splits(self, path: _NodePath) -> tuple[Float32Array, FloatArray]:
        node = self._get_node(path)
        return _score_splits(self._builder.inputs[node.rows], node.residuals[:, -1])


def _score_splits(inputs: Float32Array, residuals: Float32Array) -> tuple[Float32Array, FloatArray]:
    """Return quantile thresholds and their split scores, both with shape (features, thresholds).

    The split score is a score test of parameter instability: how much the two sides differ in their
    residuals' mean, and in their slopes along the leading principal components. It is 0 for an invalid split.
    """
    # The seed is fixed, so that a node that is evicted from the cache gets the same thresholds again.
    rng = np.random.default_rng(0)
    if len(inputs) > MAX_SCORED_ROW_COUNT:
        sample = rng.choice(len(inputs), MAX_SCORED_ROW_COUNT, replace=False)
        inputs, residuals = inputs[sample], residuals[sample]
    row_count, ones = len(inputs), np.ones(len(inputs), np.float32)
    quantile_rows = np.arange(1, THRESHOLD_COUNT + 1) * row_count // (THRESHOLD_COUNT + 1)
    thresholds = np.sort(inputs.T, axis=1)[:, quantile_rows]
    basis, _ = np.linalg.qr(np.column_stack([ones, _approximate_principal_components(inputs, rng)]))
    row_gradients = basis * (residuals - basis @ (basis.T @ residuals))[:, None]
    summands = np.vstack([ones, row_gradients.T])
    left_sums = np.array(  # (features, 1 + basis vectors, thresholds)
        [summands @ (inputs <= threshold).astype(np.float32) for threshold in thresholds.T.copy()], float
    ).T
    left_counts = left_sums[:, 0]
    right_counts = row_count - left_counts
    valid_mask = np.minimum(left_counts, right_counts) >= MIN_ROWS_PER_LEAF
    valid_mask[:, 1:] &= np.diff(thresholds) > 0
    scores = valid_mask * (left_sums[:, 1:] ** 2).sum(axis=1) / np.maximum(left_counts * right_counts, 1)
    return thresholds, scores


def _approximate_principal_components(inputs: Float32Array, rng: np.random.Generator) -> Float32Array:
    """Return columns that approximately span the leading principal components of `inputs`.

    The method is a randomized range finder (Halko et al., 2011).
    """
    centered: Float32Array = inputs - inputs.mean(axis=0)
    if centered.shape[1] <= PRINCIPAL_COMPONENT_COUNT:
        return centered
    projection = rng.standard_normal((centered.shape[1], PRINCIPAL_COMPONENT_COUNT), np.float32)
    return centered @ (centered.T @ (centered @ projection))
