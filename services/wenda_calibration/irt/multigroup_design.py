"""The responses of many groups as one sparse design matrix, for the E-step of a multi-group fit.

The matrix has a column for each category of each item, and then one for each group. One product with the
log probabilities stacked on the groups' log node weights therefore gives every row's log joint density.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from wenda_bank.response_functions import FloatArray
from wenda_calibration.arrays import Float32Array, IndexArray
from wenda_calibration.irt.e_step import compute_category_weights, normalize_log_joint


@dataclass(frozen=True)
class GroupedResponses:
    """Responses in coordinate format. A row is one candidate, or several of about equal ability."""

    row_groups: IndexArray  # (rows,), in ascending order.
    row_sizes: Float32Array  # (rows,): the number of candidates in each row.
    rows: IndexArray  # This and the following have shape (cells,).
    items: IndexArray
    fractions: Float32Array  # Score / max points.
    counts: Float32Array  # How many of the row's candidates earned this fraction on this item.


class GroupedDesign:
    """The design matrix of `responses`, whose `category_scores` (cells,) run from 0 to each step count."""

    def __init__(
        self, responses: GroupedResponses, category_scores: Float32Array, step_counts: IndexArray
    ) -> None:
        self.row_sizes = responses.row_sizes
        row_count, item_count, category_count = len(self.row_sizes), len(step_counts), step_counts.max() + 1
        group_count = responses.row_groups.max() + 1
        self._item_count, self._first_group_column = item_count, item_count * category_count
        self._group_row_bounds = np.searchsorted(responses.row_groups, np.arange(group_count + 1))
        rows, columns = [np.arange(row_count)], [self._first_group_column + responses.row_groups]
        values = [np.ones(row_count, np.float32)]
        proportions = responses.counts / self.row_sizes[responses.rows]
        for categories in (category_scores.astype(int), category_scores.astype(int) + 1):
            weights = compute_category_weights(categories, category_scores)
            cells = np.flatnonzero(weights)
            rows.append(responses.rows[cells])
            columns.append(responses.items[cells] * category_count + categories[cells])
            values.append(weights[cells] * proportions[cells])
        self._design = csr_array(
            (np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))),
            shape=(row_count, self._first_group_column + group_count),
        )

        # An administration is one item in one group. They are sorted by group, then by item.
        keys, administrations = np.unique(
            responses.row_groups[responses.rows] * item_count + responses.items, return_inverse=True
        )
        self.administration_groups, self.administration_items = np.divmod(keys, item_count)
        self.administration_sizes = np.bincount(administrations, responses.counts)
        self.group_sizes = np.bincount(responses.row_groups, self.row_sizes)
        self._administration_design = csr_array((responses.counts, (administrations, responses.rows)))

    def compute_posterior(
        self, log_probabilities: FloatArray, log_node_weights: FloatArray
    ) -> tuple[Float32Array, float]:
        """Return the posteriors (nodes, rows) and the marginal log-likelihood.

        `log_probabilities` has shape (items, categories, nodes), and `log_node_weights` (groups, nodes).
        """
        item_coefficients = log_probabilities.reshape(self._first_group_column, -1)
        joint = (self._design @ np.vstack([item_coefficients, log_node_weights], dtype=np.float32)).T
        return joint, float(normalize_log_joint(joint).astype(float) @ self.row_sizes)

    def accumulate_counts(self, posterior: Float32Array, category_counts: FloatArray) -> FloatArray:
        """Add to `category_counts` (items, categories, nodes); return the candidates (groups, nodes)."""
        sums = self._design.T @ (posterior.T * self.row_sizes[:, None])
        category_counts += sums[: self._first_group_column].reshape(category_counts.shape)
        return np.asarray(sums[self._first_group_column :], float)

    def count_administration_nodes(self, posterior: Float32Array) -> Float32Array:
        """Return the expected number of candidates, with shape (administrations, nodes)."""
        counts: Float32Array = self._administration_design @ posterior.T
        return counts

    def iter_group_proportions(self) -> Iterator[tuple[slice, Float32Array]]:
        """Yield each group's rows, and their candidates' proportions with shape (items, categories, rows)."""
        for start, stop in pairwise(self._group_row_bounds):
            proportions = self._design[start:stop].toarray().T[: self._first_group_column]
            yield slice(start, stop), proportions.reshape(self._item_count, -1, stop - start)

    def compute_group_fractions(self) -> csr_array[np.float64]:
        """Return the fraction of each item's candidates that is in each group, with shape (items, groups)."""
        items, sizes = self.administration_items, self.administration_sizes
        return csr_array((sizes / np.bincount(items, sizes)[items], (items, self.administration_groups)))

    def compute_test_information(self, item_information: FloatArray) -> FloatArray:
        """Sum `item_information` (items, abilities) over an average candidate's items in each group."""
        weighted = self.administration_sizes[:, None] * item_information[self.administration_items]
        return self.sum_by_group(weighted) / self.group_sizes[:, None]

    def sum_by_group(self, values: FloatArray) -> FloatArray:
        """Sum `values` (administrations, ...) to shape (groups, ...)."""
        return np.add.reduceat(values, np.flatnonzero(np.diff(self.administration_groups, prepend=-1)))
