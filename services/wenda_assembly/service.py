"""The factory of the assembly service."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import asynccontextmanager, suppress

from wenda_assembly import worker
from wenda_assembly.handler import ExamRequestHandler
from wenda_runtime.db.database import Database
from wenda_runtime.process.runner import Service
from wenda_runtime.process.worker import WorkerProcess
from wenda_runtime.settings import RuntimeSettings


@asynccontextmanager
async def open_service(settings: RuntimeSettings, database: Database) -> AsyncIterator[Service]:
    """Start the worker process, and yield the service that uses it."""
    async with WorkerProcess() as worker_process:

        async def warm_up_worker(_stop: asyncio.Event) -> None:
            """Compile in the background, so that other services in this process do not wait for numba."""
            with suppress(BrokenProcessPool):  # The replacement process compiles at its first request.
                await worker_process.run(worker.warm_up_kernels)

        yield Service([ExamRequestHandler(database, worker_process)], [warm_up_worker])
