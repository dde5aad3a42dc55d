"""A solver's result, and its stopping criteria."""

from dataclasses import dataclass, replace
from time import perf_counter
from typing import Self

import numpy as np

from wenda_assembly.arrays import IntArray


@dataclass(frozen=True)
class SolverResult:
    """The incumbent (the best feasible solution so far), and an upper bound on the optimum."""

    forms: list[IntArray] | None = None  # Each form's column indices. `None` without an incumbent.
    objective_value: float = -np.inf  # The minimum over the forms.
    upper_bound: float = np.inf  # -inf if the problem is proven infeasible.

    @property
    def is_infeasible(self) -> bool:
        return self.upper_bound == -np.inf

    @property
    def is_optimal(self) -> bool:
        tolerance = 1e-6 * max(1, abs(self.objective_value))
        return self.forms is not None and self.objective_value >= self.upper_bound - tolerance

    def update_incumbent(self, forms: list[IntArray], objective_value: float) -> Self:
        """Return a copy with `forms` as the incumbent if they improve on it, and otherwise `self`."""
        if objective_value > self.objective_value + 1e-12:
            return replace(self, forms=forms, objective_value=float(objective_value))
        return self


INFEASIBLE = SolverResult(upper_bound=-np.inf)


@dataclass(frozen=True)
class SearchLimits:
    """Stopping criteria.

    With `max_iterations`, the clock only enforces `deadline`, so a run that ends in time is reproducible.
    """

    deadline: float  # In seconds on the `perf_counter` clock.
    max_iterations: int | None = None
    target_objective: float = np.inf  # The search stops at an incumbent of this value.

    @property
    def remaining_seconds(self) -> float:
        return max(0.0, self.deadline - perf_counter())

    def can_continue(self, iteration_count: int = 0) -> bool:
        """Return whether time remains, and `iteration_count` is below the iteration limit."""
        return perf_counter() < self.deadline and (
            self.max_iterations is None or iteration_count < self.max_iterations
        )

    def is_final(self, result: SolverResult) -> bool:
        """Return whether `result` proves infeasibility or optimality, or reaches `target_objective`."""
        return (
            result.is_infeasible
            or result.is_optimal
            or (result.forms is not None and result.objective_value >= self.target_objective)
        )

    def allocate_fraction(self, fraction: float) -> Self:
        """Return limits for a subtask: `fraction` of the iterations if limited, or else of the time left."""
        if self.max_iterations is not None:
            return replace(self, max_iterations=max(1, int(fraction * self.max_iterations)))
        return replace(self, deadline=perf_counter() + fraction * self.remaining_seconds)
