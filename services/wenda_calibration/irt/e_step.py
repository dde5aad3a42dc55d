"""The E-step: each candidate's posterior over the quadrature nodes, and the expected category counts.

    log joint (nodes, candidates) = log probabilities (rows, nodes)ᵀ · design (rows, candidates)

The design matrix has an indicator row for each category of each item. Candidates are processed in blocks
that fit the CPU cache, in single precision; sums over blocks are in double precision.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.sparse import csc_array

from wenda_bank.response_functions import FloatArray
from wenda_calibration.arrays import BoolArray, Float32Array, IndexArray

BLOCK_SIZE = 2048
MIN_BOOKLET_SIZE = 64  # Candidates who saw the same items. Smaller booklets share their blocks.
MAX_SPARSE_DENSITY = 0.1
MIN_LOG_PROBABILITY = np.float32(-50)  # Far lower values produce subnormal numbers, which are slow.


def compute_category_weights(category: IndexArray | int, category_scores: Float32Array) -> Float32Array:
    """Return max(1 - |score - `category`|, 0), and 0 for NaN: an indicator that interpolates linearly."""
    weights: Float32Array = np.fmax(1 - abs(category_scores - np.asarray(category, np.float32)), 0)
    return weights


def normalize_log_joint(joint: Float32Array) -> Float32Array:
    """Convert `joint` (nodes, candidates) from log densities to posteriors in place, by log-sum-exp.

    Return each candidate's marginal log-likelihood.
    """
    log_maxima = joint.max(axis=0)
    joint -= log_maxima
    np.exp(np.maximum(joint, MIN_LOG_PROBABILITY, out=joint), out=joint)
    normalizers = joint.sum(axis=0)
    joint *= 1 / normalizers
    log_likelihoods: Float32Array = log_maxima + np.log(normalizers)
    return log_likelihoods


class ResponseBlock(Protocol):
    """Responses that the E-step processes together: a `CandidateBlock`, or the design of several groups."""

    def compute_posterior(
        self, log_probabilities: FloatArray, log_node_weights: FloatArray
    ) -> tuple[Float32Array, float]: ...

    def accumulate_counts(self, posterior: Float32Array, category_counts: FloatArray) -> FloatArray: ...


class CandidateBlock:
    """The design matrix of some candidates, on the items that any of them saw.

    `category_scores` has shape (len(`item_indices`), len(`candidate_indices`)). In a complete block, where
    every candidate saw every item, category 0 is the reference category and has no design rows.
    """

    def __init__(
        self,
        category_scores: Float32Array,
        step_counts: IndexArray,
        candidate_indices: IndexArray,
        item_indices: IndexArray,
    ) -> None:
        self.category_scores = category_scores
        self.candidate_indices = candidate_indices
        self.item_indices = item_indices
        presented_mask = ~np.isnan(category_scores)
        self._is_complete = bool(presented_mask.all())
        self.candidate_counts = (  # For each item.
            np.full(len(item_indices), len(candidate_indices))
            if self._is_complete
            else presented_mask.sum(axis=1)
        )
        categories = np.arange(int(self._is_complete), step_counts.max() + 1)
        row_items, row_categories = np.nonzero(categories <= step_counts[item_indices, None])
        self._row_cells = (item_indices[row_items], categories[row_categories])
        self._first_rows = np.flatnonzero(row_categories == 0)
        self._has_one_row_per_item = self._is_complete and len(row_items) == len(item_indices)
        self._design: Float32Array | csc_array[np.float32]
        if self._has_one_row_per_item:
            self._design = np.vstack([np.ones(len(candidate_indices), np.float32), category_scores])
            self.category_scores = self._design[1:]
        else:
            design = self._build_sparse_design(len(row_items) + 1, categories[0])
            is_sparse = design.nnz < MAX_SPARSE_DENSITY * np.prod(design.shape)
            self._design = design if is_sparse else design.toarray()

    def _build_sparse_design(self, row_count: int, min_category: int) -> csc_array[np.float32]:
        """Return the design matrix: a row of ones, then a row for each category of each item."""
        candidate_count = len(self.candidate_indices)
        candidates, items = np.nonzero(~np.isnan(self.category_scores.T))
        scores = self.category_scores[items, candidates]
        rows = [np.zeros(candidate_count, int)]
        columns = [np.arange(candidate_count)]
        values = [np.ones(candidate_count, np.float32)]
        for categories in (scores.astype(int), scores.astype(int) + 1):
            weights = compute_category_weights(categories, scores)
            nonzero = np.flatnonzero((weights > 0) & (categories >= min_category))
            rows.append(self._first_rows[items[nonzero]] + categories[nonzero] + 1 - min_category)
            columns.append(candidates[nonzero])
            values.append(weights[nonzero])
        coordinates = (np.concatenate(rows), np.concatenate(columns))
        return csc_array((np.concatenate(values), coordinates), shape=(row_count, candidate_count))

    def compute_posterior(
        self, log_probabilities: FloatArray, log_node_weights: FloatArray
    ) -> tuple[Float32Array, float]:
        """Return the posteriors (nodes, candidates) and the block's marginal log-likelihood.

        `log_probabilities` has shape (items, categories, nodes), and `log_node_weights` (nodes,).
        """
        coefficients = np.empty((self._design.shape[0], len(log_node_weights)), np.float32)
        coefficients[0] = log_node_weights
        coefficients[1:] = log_probabilities[self._row_cells]
        if self._is_complete:
            coefficients[0] += log_probabilities[self.item_indices, 0].sum(axis=0)
            coefficients[1:] -= log_probabilities[self._row_cells[0], 0]
        joint = np.ascontiguousarray(coefficients.T @ self._design)
        return joint, float(normalize_log_joint(joint).sum(dtype=float))

    def accumulate_counts(self, posterior: Float32Array, category_counts: FloatArray) -> FloatArray:
        """Add to `category_counts` (items, categories, nodes); return the expected candidates per node."""
        sums = self._design @ posterior.T
        category_counts[self._row_cells] += sums[1:]
        if self._is_complete:
            nonzero_counts = (
                sums[1:] if self._has_one_row_per_item else np.add.reduceat(sums[1:], self._first_rows)
            )
            category_counts[self.item_indices, 0] += sums[0] - nonzero_counts
        return np.asarray(sums[0], float)


@dataclass(frozen=True)
class EStepResult:
    """The expected sufficient statistics, and the marginal log-likelihood."""

    category_counts: FloatArray  # (items, categories, nodes)
    node_counts: FloatArray  # (nodes,) or (groups, nodes): the expected number of candidates.
    log_likelihood: float


def run_e_step(
    blocks: Sequence[ResponseBlock], log_probabilities: FloatArray, log_node_weights: FloatArray
) -> EStepResult:
    """Sum the expected counts and the log-likelihood over `blocks`."""
    category_counts, node_counts = np.zeros_like(log_probabilities), np.zeros_like(log_node_weights)
    log_likelihood = 0.0
    for block in blocks:
        posterior, block_log_likelihood = block.compute_posterior(log_probabilities, log_node_weights)
        node_counts += block.accumulate_counts(posterior, category_counts)
        log_likelihood += block_log_likelihood
    return EStepResult(category_counts, node_counts, log_likelihood)


def build_blocks(category_scores: Float32Array, step_counts: IndexArray) -> list[CandidateBlock]:
    """Partition the rows of `category_scores` (candidates, items) by booklet, then by `BLOCK_SIZE`."""
    presented_mask, blocks = ~np.isnan(category_scores), []
    for booklet in _iter_booklets(presented_mask):
        for candidates in np.array_split(booklet, -(-len(booklet) // BLOCK_SIZE)):
            items = np.flatnonzero(presented_mask[candidates].any(axis=0))
            block_scores = category_scores[candidates].T[items]
            blocks.append(CandidateBlock(block_scores, step_counts, candidates, items))
    return blocks


def encode_booklets(presented_mask: BoolArray) -> IndexArray:
    """Return consecutive codes (candidates,) that are equal for candidates who saw the same items."""
    packed_mask = np.ascontiguousarray(np.packbits(presented_mask, axis=1))
    return np.unique(packed_mask.view(f"V{packed_mask.shape[1]}").ravel(), return_inverse=True)[1]


def _iter_booklets(presented_mask: BoolArray) -> Iterator[IndexArray]:
    """Yield the candidate indices of each frequent missingness pattern, then those of all the others."""
    if presented_mask.all():
        yield np.arange(len(presented_mask))
        return
    booklet_codes = encode_booklets(presented_mask)
    booklet_sizes = np.bincount(booklet_codes)
    for code in np.flatnonzero(booklet_sizes >= MIN_BOOKLET_SIZE):
        yield np.flatnonzero(booklet_codes == code)
    if len(remaining := np.flatnonzero(booklet_sizes[booklet_codes] < MIN_BOOKLET_SIZE)):
        yield remaining
