"""Builds the calibration service from its handlers and its background job."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from wenda_calibration.item_prediction.job import run_daily_prediction
from wenda_calibration.sittings.calibrator import SittingDueHandler
from wenda_calibration.sittings.handlers import OptionOrderHandler, ResultsHandler
from wenda_runtime.db.database import Database
from wenda_runtime.process.runner import Service
from wenda_runtime.process.worker import WorkerProcess
from wenda_runtime.settings import RuntimeSettings


@asynccontextmanager
async def open_service(settings: RuntimeSettings, database: Database) -> AsyncIterator[Service]:
    async with WorkerProcess() as worker:
        yield Service(
            [ResultsHandler(database), SittingDueHandler(database, worker.run), OptionOrderHandler()],
            [partial(run_daily_prediction, database)],
        )
