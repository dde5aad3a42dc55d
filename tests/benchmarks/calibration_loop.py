"""Simulates twenty rounds of assembly, testing and calibration, for several seeds.

python -m tests.benchmarks.calibration_loop
"""

import asyncio
from tempfile import TemporaryDirectory

from tests.calibration.loop_simulation import simulate_rounds
from wenda.database import open_database
from wenda.settings import Settings
from wenda_runtime.logs import configure_logging


async def main(data_directory):
    configure_logging("warning")
    async with open_database(settings := Settings(data_dir=data_directory)) as database:
        for seed in range(5):
            result = await simulate_rounds(settings, database, seed)
            print(
                f"seed {seed}: {result.used_item_count} items used,"
                f" RMSE of b {result.initial_rmse:.2f} to {result.final_rmse:.2f},"
                f" true D {result.paper_discriminations[0]:.3f} to {result.paper_discriminations[-1]:.3f}",
                flush=True,
            )


if __name__ == "__main__":
    with TemporaryDirectory() as temporary_directory:
        asyncio.run(main(temporary_directory))
