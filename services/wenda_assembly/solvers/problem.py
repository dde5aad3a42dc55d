"""The 0-1 integer program that a request compiles to, and that every solver reads."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csc_array, csr_array, hstack, vstack

from wenda_assembly.arrays import BoolArray, FloatArray, IntArray
from wenda_assembly.solvers.objective import LinearObjective

FEASIBILITY_TOLERANCE = 1e-7  # The rounding error by which a row's activity may exceed a bound.
NO_RULE = -1  # The rule index of a row that belongs to no rule of the request.
ITEM_COUNT_ROW = 0  # The first row of every problem counts a form's items.
ALL_FORMS = slice(None)


@dataclass(frozen=True)
class AssemblyProblem:
    """Choose a binary vector x[f] for each form f, to maximize the lowest objective value of any form.

    The constraints are:

        lower_bounds ≤ matrix · x[f] ≤ upper_bounds    on the rows that apply to form f
        min_uses ≤ Σ_f x[f] ≤ max_uses                 for each column
        x[f] · x[g] ≤ max_overlap                      over the items, for each pair of forms

    The first `item_count` columns are items. The rest are indicator variables, each of which is 1 exactly
    when the form has an item of its passage. `matrix · x` is called the row activity.
    """

    matrix: csc_array  # (rows, columns)
    lower_bounds: FloatArray  # (rows,)
    upper_bounds: FloatArray  # (rows,)
    row_rules: IntArray  # (rows,): the index of the rule that produced each row, or `NO_RULE`.
    implied_mask: BoolArray  # (rows,): valid inequalities, which tighten the LP but cut off no integer point.
    rule_form_mask: BoolArray  # (rules + 1, forms): where a rule applies. The last row is `NO_RULE`'s.
    column_groups: IntArray  # (columns,): the first column of each column's linked group, such as a passage.
    item_count: int
    objective: LinearObjective
    min_uses: IntArray  # (columns,)
    max_uses: IntArray  # (columns,)
    max_overlap: int | None

    @property
    def form_count(self) -> int:
        return int(self.rule_form_mask.shape[1])

    @property
    def row_count(self) -> int:
        return len(self.lower_bounds)

    @property
    def column_count(self) -> int:
        return self.matrix.shape[1]

    @cached_property
    def has_linked_columns(self) -> bool:
        return bool((self.column_groups != np.arange(self.column_count)).any())

    @property
    def has_independent_identical_forms(self) -> bool:
        """Whether copies of any one feasible form are a solution."""
        return bool(
            self.max_overlap is None
            and not self.min_uses.any()
            and ((self.max_uses == 0) | (self.max_uses >= self.form_count)).all()
            and (self.rule_form_mask == self.rule_form_mask[:, :1]).all()
        )

    @cached_property
    def item_mask(self) -> BoolArray:
        """The columns that are items, shape (columns,)."""
        return np.arange(self.column_count) < self.item_count

    @cached_property
    def transposed_matrix(self) -> csr_array:
        return self.matrix.T

    @cached_property
    def row_scales(self) -> FloatArray:
        """The mean magnitude of each row's stored coefficients, or 1 if that is 0; shape (rows,)."""
        rows = self.matrix.indices
        magnitudes = np.bincount(rows, np.abs(self.matrix.data), self.row_count)
        entry_counts = np.maximum(np.bincount(rows, minlength=self.row_count), 1)
        return np.where(magnitudes > 0, magnitudes / entry_counts, 1)

    def get_row_bounds(self, forms: int | slice) -> tuple[FloatArray, FloatArray]:
        """Return the lower and upper bounds that apply to all of `forms`, each of shape (rows,)."""
        rule_mask = self.rule_form_mask[:, forms].reshape(len(self.rule_form_mask), -1).all(axis=1)
        row_mask = np.asarray(rule_mask)[self.row_rules]
        return np.where(row_mask, self.lower_bounds, -np.inf), np.where(row_mask, self.upper_bounds, np.inf)

    def compute_excluded_mask(self) -> BoolArray:
        """Return the columns that presolve fixes to 0 in every form, shape (columns,).

        They have a positive coefficient in a row with no negative one and an upper bound of at most 0.
        """
        forcing_row_mask = self.get_row_bounds(ALL_FORMS)[1] <= 0
        if not forcing_row_mask.any():
            return np.zeros(self.column_count, bool)
        forcing_row_mask[self.matrix.indices[self.matrix.data < 0]] = False
        return np.asarray(self.transposed_matrix @ forcing_row_mask.astype(float) > FEASIBILITY_TOLERANCE)

    def list_cardinality_rows(self) -> list[tuple[int, IntArray]]:
        """Return the index and item columns of each rule row that counts items, the longest row first."""
        matrix = self.matrix.tocsr()
        rule_rows = np.flatnonzero(self.row_rules >= 0)
        entry_slices = {int(row): slice(*matrix.indptr[row : row + 2]) for row in rule_rows}
        cardinality_rows = [
            (row, matrix.indices[entries].astype(np.intp))
            for row, entries in entry_slices.items()
            if (matrix.data[entries] == 1).all() and self.item_mask[matrix.indices[entries]].all()
        ]
        return sorted(cardinality_rows, key=lambda row_and_items: -len(row_and_items[1]))

    def expand_to_groups(self, columns: IntArray) -> IntArray:
        """Return `columns` and the usable columns that are linked to them, sorted."""
        if not self.has_linked_columns:
            return np.unique(columns)
        return np.flatnonzero(np.isin(self.column_groups, self.column_groups[columns]) & (self.max_uses > 0))

    def restrict_to_columns(self, columns: IntArray) -> Self:
        """Return the subproblem over `columns`, which must be sorted."""
        _, first_columns, groups = np.unique(
            self.column_groups[columns], return_index=True, return_inverse=True
        )
        return replace(
            self,
            matrix=self.matrix[:, columns],
            column_groups=first_columns[groups],
            item_count=int(np.searchsorted(columns, self.item_count)),
            objective=self.objective.restrict_to_columns(columns),
            min_uses=self.min_uses[columns],
            max_uses=self.max_uses[columns],
        )

    def restrict_to_forms(self, form_indices: IntArray) -> Self:
        """Return the relaxation that the forms at `form_indices` must satisfy, whatever the others hold."""
        form_count = len(form_indices)
        return replace(
            self,
            rule_form_mask=self.rule_form_mask[:, form_indices],
            min_uses=np.maximum(self.min_uses - (self.form_count - form_count), 0),
            max_uses=np.minimum(self.max_uses, form_count),
            max_overlap=self.max_overlap if form_count > 1 else None,
        )

    def append_rows(self, item_coefficients: FloatArray, lower_bound: float, upper_bound: float) -> Self:
        """Return a copy with more rows, which bind every form. `item_coefficients` is (new rows, items)."""
        added_count = len(item_coefficients)
        rows = csr_array(np.pad(item_coefficients, ((0, 0), (0, self.column_count - self.item_count))))
        return replace(
            self,
            matrix=vstack([self.matrix, rows], format="csc"),
            lower_bounds=np.append(self.lower_bounds, np.full(added_count, lower_bound)),
            upper_bounds=np.append(self.upper_bounds, np.full(added_count, upper_bound)),
            row_rules=np.append(self.row_rules, np.full(added_count, NO_RULE)),
            implied_mask=np.append(self.implied_mask, np.zeros(added_count, bool)),
        )

    def build_next_form_problem(self, fixed_forms: list[IntArray]) -> tuple[Self, IntArray]:
        """Return the single-form problem that follows `fixed_forms`, and the indices of its columns here."""
        problem = self.restrict_to_forms(np.array([len(fixed_forms)]))
        lower_bounds, upper_bounds = problem.get_row_bounds(0)
        problem = replace(problem, lower_bounds=lower_bounds, upper_bounds=upper_bounds)
        if fixed_forms and self.max_overlap is not None:
            overlap_rows = self.to_dense_solutions(fixed_forms)[:, : self.item_count]
            problem = problem.append_rows(overlap_rows, -np.inf, self.max_overlap)
        columns = np.flatnonzero(self.count_uses(fixed_forms) < self.max_uses)
        return problem.restrict_to_columns(columns), columns

    def count_uses(self, forms: list[IntArray]) -> IntArray:
        """Return the number of `forms` that hold each column, shape (columns,)."""
        return np.bincount(np.concatenate([np.zeros(0, np.intp), *forms]), minlength=self.column_count)

    def to_dense_solutions(self, forms: list[IntArray]) -> FloatArray:
        """Convert lists of column indices to a 0-1 matrix of shape (forms, columns)."""
        solutions = np.zeros((len(forms), self.column_count))
        for solution, columns in zip(solutions, forms, strict=True):
            solution[columns] = 1
        return solutions

    def to_sparse_item_solutions(self, forms: list[IntArray]) -> csr_array:
        """Convert lists of item indices to a sparse 0-1 matrix of shape (forms, items)."""
        row_starts = np.cumsum([0, *map(len, forms)])
        entries = (np.ones(row_starts[-1]), np.concatenate(forms), row_starts)
        return csr_array(entries, (len(forms), self.item_count))

    def append_indicators[Matrix: (FloatArray, csr_array)](self, item_solutions: Matrix) -> Matrix:
        """Extend `item_solutions` from (forms, items) to (forms, columns) with the indicators' values."""
        if self.column_count == self.item_count:
            return item_solutions
        if isinstance(item_solutions, np.ndarray):
            return np.hstack([item_solutions, item_solutions @ self._item_indicator_links > 0])
        return hstack([item_solutions, (item_solutions @ self._item_indicator_links).sign()], format="csr")

    def compute_objective_values(self, solutions: FloatArray) -> FloatArray:
        """Return the objective value of each row of `solutions`, which has shape (forms, columns)."""
        objective, item_counts = self.objective, solutions[:, : self.item_count].sum(axis=1)
        return objective.compute_values(
            solutions @ objective.coefficients.T, solutions @ objective.denominators.T, item_counts
        )

    def compute_violations(self, activities: FloatArray, forms: int | slice) -> FloatArray:
        """Return the distance of `activities`, shape (..., rows), from the bounds that apply to `forms`."""
        lower_bounds, upper_bounds = self.get_row_bounds(forms)
        violations = np.maximum(lower_bounds - activities, activities - upper_bounds)
        return np.where(violations > FEASIBILITY_TOLERANCE, violations, 0)

    def is_row_feasible(self, solutions: FloatArray) -> bool:
        """Return whether `solutions`, shape (forms, columns), satisfy their rows. Uses are not checked."""
        return not any(
            self.compute_violations(self.matrix @ solution, form_index).any()
            for form_index, solution in enumerate(solutions)
        )

    @cached_property
    def _item_indicator_links(self) -> csc_array:
        """Shape (items, indicators): nonzero where a linking constraint says item - indicator ≤ 0."""
        linking_rows = self.matrix[self.implied_mask.nonzero()[0]]
        return csc_array(linking_rows[:, : self.item_count].T @ -linking_rows[:, self.item_count :])
