"""The objective function of a form. Every solver maximizes it."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np

from wenda_assembly.arrays import BoolArray, FloatArray, IntArray


class ObjectiveKind(IntEnum):
    """How the terms `c[k] · x` of a form `x` combine into its objective value."""

    MAXIMIN = 0  # min_k c[k] · x. With one term, a plain sum.
    MEAN = 1  # c[0] · x / item count: a linear-fractional objective.
    DEVIATION = 2  # Weighted goal programming: -Σ weights[k] · |term k - targets[k]|.


@dataclass(frozen=True)
class LinearObjective:
    """An objective over linear or linear-fractional terms.

    Term k of a form x is `coefficients[k] · x`, divided by `denominators[k] · x` if that row is nonzero.
    """

    kind: ObjectiveKind
    coefficients: FloatArray  # (terms, columns)
    denominators: FloatArray  # (terms, columns)
    targets: FloatArray  # (terms,)
    weights: FloatArray  # (terms,)
    is_satisficing: bool = False  # The terms only state a preference, so any good solution ends the search.

    @classmethod
    def from_coefficients(
        cls, kind: ObjectiveKind, coefficients: FloatArray, *, is_satisficing: bool = False
    ) -> Self:
        """Build a `MAXIMIN` or `MEAN` objective from `coefficients` of shape (terms, columns)."""
        term_count = len(coefficients)
        denominators = np.zeros(coefficients.shape)
        return cls(
            kind, coefficients, denominators, np.zeros(term_count), np.ones(term_count), is_satisficing
        )

    @property
    def term_count(self) -> int:
        return len(self.coefficients)

    @cached_property
    def ratio_mask(self) -> BoolArray:
        """The `DEVIATION` terms that have a denominator, shape (terms,)."""
        return np.asarray(self.denominators.any(axis=1) & (self.kind == ObjectiveKind.DEVIATION))

    @cached_property
    def scale(self) -> float:
        """The largest change in the linearized objective that one column can cause; 1 if that is 0."""
        return float(np.abs(self.linearize_terms()[0]).max(axis=1) @ self.weights) or 1.0

    @cached_property
    def upper_bound(self) -> float:
        """An upper bound on the objective value that ignores all constraints."""
        if self.kind == ObjectiveKind.MAXIMIN:
            return float(self.coefficients.clip(0).sum(axis=1).min())
        return float(self.coefficients.max()) if self.kind == ObjectiveKind.MEAN else 0.0

    def compute_gap(self, lp_value: float, incumbent_value: float) -> float:
        """Return the absolute gap between the LP optimum and the incumbent, plus a rounding tolerance.

        For `MEAN`, the LP must have had `incumbent_value` as its Dinkelbach parameter, so that the
        incumbent scores 0 in it.
        """
        return lp_value - (0 if self.kind == ObjectiveKind.MEAN else incumbent_value) + 1e-6 * self.scale

    def linearize_terms(self) -> tuple[FloatArray, FloatArray]:
        """Return linear coefficients, shape (terms, columns), and their targets, shape (terms,).

        A ratio c · x / d · x equals its target t exactly when (c - t · d) · x = 0.
        """
        if not self.ratio_mask.any():
            return self.coefficients, self.targets
        coefficients = self.coefficients - self.targets[:, None] * self.denominators
        return coefficients, np.where(self.ratio_mask, 0, self.targets)

    def restrict_to_columns(self, columns: IntArray) -> Self:
        return replace(
            self, coefficients=self.coefficients[:, columns], denominators=self.denominators[:, columns]
        )

    def append_zero_columns(self, column_count: int) -> Self:
        """Return a copy with `column_count` more columns, whose coefficients are 0."""
        if not column_count:
            return self
        padding = ((0, 0), (0, column_count))
        return replace(
            self,
            coefficients=np.pad(self.coefficients, padding),
            denominators=np.pad(self.denominators, padding),
        )

    def compute_values(
        self, numerator_totals: FloatArray, denominator_totals: FloatArray, item_counts: FloatArray
    ) -> FloatArray:
        """Return each form's objective value, shape (forms,).

        Both totals have shape (forms, terms), and `item_counts` has shape (forms,).
        """
        if self.kind == ObjectiveKind.DEVIATION:
            terms = numerator_totals / np.where(denominator_totals > 0, denominator_totals, 1)
            return np.asarray(-np.abs(terms - self.targets) @ self.weights)
        divisors = np.maximum(item_counts, 1) if self.kind == ObjectiveKind.MEAN else 1
        return np.asarray(numerator_totals.min(axis=1) / divisors)
