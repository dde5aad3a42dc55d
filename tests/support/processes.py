"""Runs Wenda's services in subprocesses, and reads their logs."""

import asyncio
import json
import signal
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from itertools import count

from tests.support.command import WENDA_COMMAND, build_environment
from tests.support.services import TIMEOUT_SECONDS, wait_until

_LOG_FILE_NUMBERS = count()


class ServiceProcess:
    def __init__(self, process, log_file):
        self.process = process
        self.log_file = log_file

    def read_logs(self):
        """Parse each complete log line, which must be JSON."""
        return [json.loads(line) for line in self.log_file.read_text("utf-8").split("\n")[:-1]]

    def is_ready(self):
        assert self.process.returncode is None, self.log_file.read_text("utf-8")
        return any(record["event"] == "ready" for record in self.read_logs())

    async def stop(self):
        """Send SIGTERM, and return the exit status."""
        with suppress(ProcessLookupError):
            self.process.send_signal(signal.SIGTERM)
        return await asyncio.wait_for(self.process.wait(), TIMEOUT_SECONDS)


async def start_process(directory, arguments, command=WENDA_COMMAND, **settings):
    log_file = directory / f"{'-'.join(arguments)}-{next(_LOG_FILE_NUMBERS)}.log"
    with log_file.open("wb") as log_stream:
        process = await asyncio.create_subprocess_exec(
            *command, *arguments, cwd=directory, env=build_environment(**settings), stderr=log_stream
        )
    return ServiceProcess(process, log_file)


@asynccontextmanager
async def run_processes(directory, commands, **settings):
    """Start all `commands` concurrently, wait until they are ready, and stop each with SIGTERM on exit."""
    async with AsyncExitStack() as stack:
        processes = []
        for arguments in commands:
            processes.append(await start_process(directory, arguments, **settings))
            stack.push_async_callback(processes[-1].stop)
        await wait_until(lambda: all(process.is_ready() for process in processes))
        yield processes
