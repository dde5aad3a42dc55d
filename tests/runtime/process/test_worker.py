"""A worker process that dies, is signaled or is stopped."""

import asyncio
import os
import time
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import active_children

import pytest

from wenda_runtime.process.worker import WorkerProcess, WorkerStoppedError


async def test_dead_process_fails_one_call_and_is_replaced():
    async with WorkerProcess() as worker:
        first_pid = await worker.run(os.getpid)
        with pytest.raises(BrokenProcessPool):
            await worker.run(os._exit, 1)
        assert await worker.run(os.getpid) not in (first_pid, os.getpid())


async def test_replacement_process_runs_no_call_until_the_initializer_succeeds(tmp_path):
    (directory := tmp_path / "working").mkdir()
    async with WorkerProcess() as worker:
        await worker.run_initializer(os.chdir, directory)
        with pytest.raises(BrokenProcessPool):
            await worker.run(os._exit, 1)
        directory.rmdir()
        with pytest.raises(FileNotFoundError):
            await worker.run(os.getpid)
        directory.mkdir()
        assert await worker.run(os.getcwd) == str(directory)


async def test_process_survives_sigterm_during_start_up():
    other_processes = set(active_children())
    async with WorkerProcess() as worker:
        call_task = asyncio.create_task(worker.run(os.getpid))
        await asyncio.sleep(0)
        [process] = set(active_children()) - other_processes
        process.terminate()
        assert await call_task == process.pid


async def test_stop_kills_the_process_of_a_long_call():
    stop = asyncio.Event()
    async with asyncio.timeout(60), WorkerProcess() as worker:
        assert await worker.run_until_stopped(stop, abs, -1) == 1
        first_pid = await worker.run(os.getpid)
        asyncio.get_running_loop().call_later(0.2, stop.set)
        with pytest.raises(WorkerStoppedError):
            await worker.run_until_stopped(stop, time.sleep, 120)
        assert await worker.run(os.getpid) != first_pid
