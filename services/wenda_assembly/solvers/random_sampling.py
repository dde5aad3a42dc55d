"""Stratified random sampling by blueprint cell, as an LMS does it, with rejection of infeasible forms."""

import numpy as np

from wenda_assembly.arrays import IntArray
from wenda_assembly.solvers.problem import ALL_FORMS, AssemblyProblem
from wenda_assembly.solvers.result import SearchLimits, SolverResult
from wenda_runtime.errors import InvalidInputError

MAX_BATCH_SIZE = 2000
MAX_BATCH_ACTIVITIES = 10**7  # Entries in one batch's dense (forms, rows) array.


def build_strata(problem: AssemblyProblem) -> list[tuple[IntArray, int]]:
    """Return disjoint item sets, each with its sample size, from the cardinality constraints.

    Equalities come first, and narrow rows before wide ones. A later row gets only the items that remain,
    and the sample size that earlier strata do not already supply.
    """
    unassigned_mask = (problem.max_uses > 0) & ~problem.compute_excluded_mask() & problem.item_mask
    lower_bounds, upper_bounds = problem.get_row_bounds(ALL_FORMS)
    equality_mask = lower_bounds == upper_bounds
    row_items = {
        row: items
        for row, items in problem.list_cardinality_rows()
        if lower_bounds[row] > 0 or upper_bounds[row] < np.inf
    }
    strata: list[tuple[IntArray, int]] = []
    for row in sorted(row_items, key=lambda row: (not equality_mask[row], len(row_items[row]))):
        items = row_items[row]
        row_mask = np.zeros(problem.column_count, bool)
        row_mask[items] = True
        supplied_count = round(sum(size * row_mask[stratum].mean() for stratum, size in strata))
        sample_size = int(np.ceil(max(lower_bounds[row], 0))) - supplied_count
        stratum = items[unassigned_mask[items]]
        if len(stratum) and (sample_size > 0 or equality_mask[row]):
            strata.append((stratum, int(np.clip(sample_size, 0, len(stratum)))))
            unassigned_mask[stratum] = False
    return [(stratum, size) for stratum, size in strata if size]


def solve_by_sampling(
    problem: AssemblyProblem, limits: SearchLimits, rng: np.random.Generator
) -> SolverResult:
    """Build the forms by rejection sampling, one batch for each iteration. The objective is ignored."""
    strata = build_strata(problem)
    if not strata:
        raise InvalidInputError("assembly.sampling_needs_counts")
    forms: list[IntArray] = []
    use_counts = np.zeros(problem.column_count, np.intp)
    sample_count, iteration_count = 0, 0
    while len(forms) < problem.form_count and limits.can_continue(iteration_count):
        iteration_count += 1
        available_strata = [
            (stratum[use_counts[stratum] < problem.max_uses[stratum]], size) for stratum, size in strata
        ]
        if any(len(stratum) < size for stratum, size in available_strata):  # A dead end: restart.
            forms, use_counts = [], np.zeros_like(use_counts)
            continue
        expected_sample_count = (problem.form_count - len(forms)) * (sample_count + 1) // (len(forms) + 1)
        # The items of rejected samples are the least used and come first again, so small batches can stall.
        batch_size = min(
            max(expected_sample_count, len(forms) // 4),
            MAX_BATCH_SIZE,
            MAX_BATCH_ACTIVITIES // problem.row_count + 1,
        )
        samples = np.hstack(
            [
                _sample_stratum(stratum, size, batch_size, use_counts, rng)
                for stratum, size in available_strata
            ]
        )
        _accept_feasible_samples(problem, samples, forms, use_counts)
        sample_count += batch_size
    is_complete = len(forms) == problem.form_count and (use_counts >= problem.min_uses).all()
    return SolverResult(forms) if is_complete else SolverResult()


def _sample_stratum(
    stratum: IntArray, sample_size: int, batch_size: int, use_counts: IntArray, rng: np.random.Generator
) -> IntArray:
    """Return item indices of shape (`batch_size`, `sample_size`), cut from permutations of `stratum`.

    The first permutation starts with the least-used items.
    """
    samples_per_permutation = len(stratum) // sample_size
    permutation_count = -(-batch_size // samples_per_permutation)
    sort_keys = rng.random((permutation_count, len(stratum)))
    sort_keys[0] += use_counts[stratum]
    permutations = sort_keys.argsort(axis=1)[:, : samples_per_permutation * sample_size]
    return stratum[permutations].reshape(-1, sample_size)[:batch_size]


def _accept_feasible_samples(
    problem: AssemblyProblem, samples: IntArray, forms: list[IntArray], use_counts: IntArray
) -> None:
    """Append the feasible rows of `samples` to `forms` until it is full, and update `use_counts`."""
    solutions = problem.append_indicators(problem.to_sparse_item_solutions(list(samples)))
    activities = (solutions @ problem.transposed_matrix).toarray()
    has_form_specific_rules, max_overlap = not problem.rule_form_mask.all(), problem.max_overlap
    for index in np.flatnonzero(~problem.compute_violations(activities, ALL_FORMS).any(axis=1)):
        sample = samples[index]
        if len(forms) == problem.form_count:
            return
        if has_form_specific_rules and problem.compute_violations(activities[index], len(forms)).any():
            continue
        if max_overlap is not None and any(np.isin(sample, form).sum() > max_overlap for form in forms):
            continue
        if (use_counts[sample] < problem.max_uses[sample]).all():
            forms.append(sample)
            use_counts[sample] += 1
