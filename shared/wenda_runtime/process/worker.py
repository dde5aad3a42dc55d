"""Runs CPU-bound calls in a separate process, so that the event loop stays responsive."""

import asyncio
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Self

LOW_PRIORITY_NICENESS = 10
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class WorkerStoppedError(Exception):
    """A call was aborted because its service is shutting down."""


class WorkerProcess:
    """Runs one call at a time in a process whose module-level state persists between calls.

    If the process dies, the current call fails and the next call starts a new process.
    Unless `is_high_priority`, the process has a lower scheduling priority than the services.
    """

    def __init__(self, *, is_high_priority: bool = False) -> None:
        self._niceness = 0 if is_high_priority else LOW_PRIORITY_NICENESS
        self._initializer: Callable[[], object] | None = None
        self._pool = self._initialized_pool = self._create_pool()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self._pool.shutdown, cancel_futures=True)

    async def run[*Args, T](self, function: Callable[[*Args], T], *arguments: *Args) -> T:
        """Return `function(*arguments)`, computed in the worker process."""
        pool = self._pool
        if self._initializer and pool is not self._initialized_pool:
            await self._submit_call(pool, self._initializer)
            self._initialized_pool = pool
        return await self._submit_call(pool, partial(function, *arguments))

    async def run_initializer[*Args, T](self, function: Callable[[*Args], T], *arguments: *Args) -> T:
        """Run a call as `run` does. A replacement process repeats the latest such call before any other."""
        pool, initializer = self._pool, partial(function, *arguments)
        result = await self._submit_call(pool, initializer)
        self._initializer, self._initialized_pool = initializer, pool
        return result

    async def run_until_stopped[*Args, T](
        self, stop: asyncio.Event, function: Callable[[*Args], T], *arguments: *Args
    ) -> T:
        """Run a call that may exceed a supervisor's shutdown timeout.

        If `stop` is set first, this kills the process and raises `WorkerStoppedError`.
        """
        call_task = asyncio.create_task(self.run(function, *arguments))
        stop_task = asyncio.create_task(stop.wait())
        try:
            await asyncio.wait((call_task, stop_task), return_when=asyncio.FIRST_COMPLETED)
            if not call_task.done():
                raise WorkerStoppedError
            return call_task.result()
        finally:
            stop_task.cancel()
            if not call_task.done():
                self._pool.kill_workers()
                self._pool = self._create_pool()
                await asyncio.gather(call_task, return_exceptions=True)

    async def _submit_call[T](self, pool: ProcessPoolExecutor, call: Callable[[], T]) -> T:
        try:
            with _block_stop_signals():
                future = pool.submit(call)
            return await asyncio.wrap_future(future)
        except BrokenProcessPool:
            if self._pool is pool:
                self._pool = self._create_pool()
            raise

    def _create_pool(self) -> ProcessPoolExecutor:
        context = multiprocessing.get_context("spawn")
        return ProcessPoolExecutor(1, context, _initialize_process, (self._niceness,))


@contextmanager
def _block_stop_signals() -> Iterator[None]:
    """Block the stop signals. A new child inherits the mask, so it survives them until it is initialized."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, previous_mask)
        yield


def _initialize_process(niceness: int) -> None:
    if sys.platform != "win32":
        os.nice(niceness)
    # Ctrl-C and systemd signal the whole process group, but the parent needs its workers to finish its batch.
    for signal_number in _STOP_SIGNALS:
        signal.signal(signal_number, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
