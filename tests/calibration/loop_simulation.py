"""Simulates rounds of assembly, testing and calibration through both services, from noisy estimates."""

from dataclasses import dataclass

import numpy as np

from tests.calibration.in_process import build_assembly_service, build_calibration_service, run_in_process
from tests.calibration.simulation import TrueParameters, build_result_rows, compute_rmse
from tests.support.services import collect_responses
from wenda.topology import TOPOLOGY
from wenda_bank.item import Item
from wenda_bank.repository import load_items, store_items
from wenda_bank.response_functions import compute_3pl_probability

ROUND_COUNT = 20
BANK_SIZE = 120
PAPER_SIZE = 25
CLASS_SIZE = 30
CLASS_ABILITY_SD = 0.7


@dataclass
class SimulationResult:
    used_item_count: int
    initial_rmse: float  # The RMSE of b, over the items used.
    final_rmse: float
    paper_discriminations: list[float]  # The true mean D of each round's paper.


def compute_true_discrimination(parameters):
    """Return each item's D in a N(0, 1) population that is divided into quartiles by true ability."""
    theta = np.sort(np.random.default_rng(0).normal(size=4000))[:, None]
    probabilities = compute_3pl_probability(theta, parameters.a, parameters.b, 0)
    lower_quartile, *_, upper_quartile = probabilities.reshape(4, 1000, -1).mean(axis=1)
    return upper_quartile - lower_quartile


async def simulate_rounds(settings, database, seed):
    rng, bank = np.random.default_rng(seed), f"bank{seed}"
    parameters = TrueParameters(rng.lognormal(0, 0.45, BANK_SIZE), rng.normal(0, 1, BANK_SIZE))
    item_ids = parameters.item_ids
    authored_b = parameters.b + rng.normal(0, 1, BANK_SIZE)
    authored_discriminations = rng.uniform(0.3, 0.6, BANK_SIZE)
    items = [
        Item(id=item_id, a=1, b=b, discrimination=discrimination)
        for item_id, b, discrimination in zip(item_ids, authored_b, authored_discriminations, strict=True)
    ]
    async with database.write() as uow:
        await store_items(uow, bank, items)
    paper_indices, rules = [], [{"kind": "count", "min": PAPER_SIZE, "max": PAPER_SIZE}]
    services = {
        "assembly": build_assembly_service(database),
        "calibration": build_calibration_service(database),
    }
    async with run_in_process(settings, database, TOPOLOGY, **services):
        for round_index in range(ROUND_COUNT):
            exam = {"bank": bank, "exam_id": f"round {round_index}"}
            request = exam | {"rules": rules, "seed": seed}
            [(_, assembled)] = await collect_responses(database, "exam.requested", request)
            paper_ids = sorted(assembled["forms"][0]["items"])
            paper_indices.append([item_ids.index(item_id) for item_id in paper_ids])
            scores = parameters.simulate_scores(CLASS_SIZE, rng.normal(0, CLASS_ABILITY_SD), rng)
            results = exam | {"results": build_result_rows(scores[:, paper_indices[-1]], paper_ids)}
            await collect_responses(database, "results.graded", results, until="items.calibrated")
    async with database.read() as session:
        calibrated_items = await load_items(session, bank, item_ids)
    used_indices = np.unique(paper_indices)
    calibrated_b = [calibrated_items[item_ids[index]].b for index in used_indices]
    return SimulationResult(
        len(used_indices),
        compute_rmse(authored_b[used_indices], parameters.b[used_indices]),
        compute_rmse(calibrated_b, parameters.b[used_indices]),
        compute_true_discrimination(parameters)[paper_indices].mean(axis=1).tolist(),
    )
