"""Selection of the number of equally spaced quadrature nodes.

Rectangular quadrature of a normal posterior with node spacing h has a relative error of about
2·exp(-2π² SD² / h²), whose sign differs between candidates. A coarser grid therefore gives the full grid's
estimates, to within a few hundredths of a standard error, until h approaches twice the posterior SD.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from wenda_bank.response_functions import FloatArray
from wenda_calibration.irt.em import EmProblem, EmState, run_em
from wenda_calibration.irt.response_functions import QUADRATURE_NODES, SLOPE

MAX_SPACING_IN_SDS = 1.7
MAX_SPACING_IN_ITEM_LOGITS = 1.6  # The maximum of slope × node spacing: a steep curve also needs close nodes.
MIN_NODE_COUNT = 23
MIN_CANDIDATES_FOR_COARSE_GRID = 1000  # With fewer, a coarse grid saves no time.
NODE_COUNT_TOLERANCE = 1.1
_PROBE_ABILITIES = np.linspace(-3, 3, 9)


def run_em_on_coarsest_grid(
    problem: EmProblem, parameters: FloatArray, population: FloatArray
) -> tuple[EmState, bool]:
    """Call `run_em` with the fewest nodes that are accurate, refining the grid if the estimates need it."""
    candidate_count = sum(len(block.candidate_indices) for block in problem.blocks)
    # Guessing skews the posteriors, and an estimated population may be narrow or lie at the grid's edge.
    if (
        candidate_count < MIN_CANDIDATES_FOR_COARSE_GRID
        or problem.functions.guessing_mask.any()
        or problem.population_free_mask.any()
    ):
        return run_em(problem, parameters, population)
    nodes = _select_nodes(problem, parameters)
    while True:
        state, converged = run_em(replace(problem, nodes=nodes), parameters, population)
        parameters = state.parameters
        required_nodes = _select_nodes(problem, parameters)
        if len(required_nodes) <= NODE_COUNT_TOLERANCE * len(nodes):
            return state, converged
        nodes = required_nodes


def build_nodes(max_test_information: float, parameters: FloatArray) -> FloatArray:
    """Return the fewest nodes that resolve the narrowest posterior, whose SD is 1 / √(1 + information)."""
    spacing = min(
        MAX_SPACING_IN_SDS / np.sqrt(1 + max_test_information),
        MAX_SPACING_IN_ITEM_LOGITS / abs(parameters[:, SLOPE]).max(),
    )
    node_count = int(np.clip(np.ptp(QUADRATURE_NODES) / spacing + 1, MIN_NODE_COUNT, len(QUADRATURE_NODES)))
    return np.linspace(QUADRATURE_NODES[0], QUADRATURE_NODES[-1], node_count)


def compute_probe_information(problem: EmProblem[Any], parameters: FloatArray) -> FloatArray:
    """Return the item information at a few abilities, with shape (items, abilities)."""
    return problem.item_weights[:, None] * problem.functions.compute_information(parameters, _PROBE_ABILITIES)


def _select_nodes(problem: EmProblem, parameters: FloatArray) -> FloatArray:
    information = compute_probe_information(problem, parameters)
    max_test_information = max(
        (block.candidate_counts @ information[block.item_indices]).max() / len(block.candidate_indices)
        for block in problem.blocks
    )
    return build_nodes(max_test_information, parameters)
