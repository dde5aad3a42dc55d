"""Times one more sitting, a regrade and a withdrawal on a SQLite bank that has 500 sittings.

python -m tests.benchmarks.calibration_bank [ITEM_COUNT [CLASS_SIZE [PAPER_SIZE]]]

By default each class of 30 takes 30 random items of 300, of which one in ten has partial credit. Times are
CPU seconds from the stored results to the committed bank.
"""

import asyncio
import sys
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np

from tests.calibration.simulation import TrueParameters, build_result_rows, compute_rmse
from wenda.database import open_database
from wenda.settings import Settings
from wenda_bank.item import Item
from wenda_bank.repository import load_items, store_items
from wenda_bank.response_functions import compute_3pl_probability
from wenda_calibration import api
from wenda_calibration.sittings.intake import append_part, encode_results, get_or_create_sitting
from wenda_calibration.sittings.repository import compute_closing_position
from wenda_runtime.clock import get_current_time
from wenda_runtime.logs import configure_logging

SITTING_COUNT = 500
CLASS_ABILITY_SD = 0.6
WITHIN_CLASS_SD = 0.8  # So that the pooled SD is 1.


async def store_sitting(uow, rng, parameters, max_points, shape, sitting_id):
    class_size, paper_size = shape
    columns = np.random.default_rng(list(sitting_id.encode())).permutation(len(max_points))[:paper_size]
    theta = rng.normal(rng.normal(0, CLASS_ABILITY_SD), WITHIN_CLASS_SD, (class_size, 1))
    probabilities = compute_3pl_probability(theta, parameters.a[columns], parameters.b[columns], 0)
    scores = rng.binomial(max_points[columns], probabilities)
    rows = build_result_rows(scores, [f"q{column + 1}" for column in columns])
    data = api.ResultsGraded(bank="bank", exam_id=sitting_id, results=rows)
    part = await encode_results(uow, data)
    sitting = await get_or_create_sitting(uow, data)
    append_part(uow, sitting, part)
    sitting.close(get_current_time())
    return sitting


async def measure_seconds(operation, *arguments):
    started_at = process_time()
    await operation(*arguments)
    return process_time() - started_at


async def measure_bank(database, item_count=300, class_size=30, paper_size=30):
    rng, parameters = np.random.default_rng(0), TrueParameters.from_seed(item_count)
    max_points = np.where(np.arange(item_count) % 10, 1, 3)
    shape = (class_size, paper_size)
    items = [
        Item(id=item_id, points=points)
        for item_id, points in zip(parameters.item_ids, max_points.tolist(), strict=True)
    ]
    async with database.write() as uow:
        await store_items(uow, "bank", items)
        for index in range(SITTING_COUNT - 1):
            # Marked as calibrated, but without evidence, as in a bank that has just been upgraded.
            sitting = await store_sitting(uow, rng, parameters, max_points, shape, str(index))
            sitting.counted_parts, sitting.position = 1, compute_closing_position(sitting)
    seconds = {}
    for label, sitting_id in ("first after an upgrade", "a"), ("one more", "b"), ("regrade", "b"):
        async with database.write() as uow:
            await store_sitting(uow, rng, parameters, max_points, shape, sitting_id)
        seconds[label] = await measure_seconds(api.close_and_calibrate_sitting, database, "bank", sitting_id)
    seconds["withdrawal"] = await measure_seconds(api.withdraw_and_recalibrate_sitting, database, "bank", "0")
    async with database.read() as session:
        calibrated = await load_items(session, "bank", parameters.item_ids)
    errors = [
        calibrated[item_id].b - b
        for item_id, b in zip(parameters.item_ids, parameters.b, strict=True)
        if calibrated[item_id].model == "2pl"
    ]
    times = ", ".join(f"{label} {value:.2f} s" for label, value in seconds.items())
    print(f"{item_count} items: {times}; RMSE of b {compute_rmse(errors, 0):.3f}", flush=True)


async def main(*arguments):
    configure_logging("warning")
    with TemporaryDirectory() as data_directory:
        async with open_database(Settings(data_dir=data_directory)) as database:
            await measure_bank(database, *map(int, arguments))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
