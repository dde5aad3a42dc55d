"""Restarts the consumers and jobs that depend on the mailbox whenever the stored connection changes."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Self

from wenda_mail.mailbox_config.repository import (
    MISSING_KEY_LEASE_PREFIX,
    StoredConnection,
    UndecryptableConnection,
    load_connection,
)
from wenda_mail.settings import MailSettings
from wenda_runtime.bus.handlers import AnyHandler, HandlerGroup
from wenda_runtime.clock import wait_until_set
from wenda_runtime.db.database import Database
from wenda_runtime.db.leases import BackgroundJob, get_process_name, run_with_lease
from wenda_runtime.db.retry import retry_on_database_outage
from wenda_runtime.logs import log

POLL_SECONDS = 1


@dataclass
class MailboxComponents:
    """The handlers and jobs for one version of the settings. `exit_stack` closes their connections."""

    handlers: list[AnyHandler]
    jobs: list[BackgroundJob] = field(default_factory=list)
    exit_stack: AsyncExitStack = field(default_factory=AsyncExitStack)


class MailboxReloader:
    """Owns the current components. The bus consumes `handler_group`, and `run` runs the jobs."""

    def __init__(
        self,
        settings: MailSettings,
        database: Database,
        build_components: Callable[[MailSettings], MailboxComponents],
    ) -> None:
        self._settings = settings
        self._database = database
        self._build_components = build_components

    async def __aenter__(self) -> Self:
        await self._load_components()
        self.handler_group = HandlerGroup(self._components.handlers)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._components.exit_stack.aclose()

    async def run(self, stop: asyncio.Event) -> None:
        """Run the jobs until `stop` is set, replacing all components after each change of connection."""
        while not stop.is_set():
            components, stop_jobs = self._components, asyncio.Event()
            async with asyncio.TaskGroup() as tasks:
                for job in components.jobs:
                    tasks.create_task(job(stop_jobs))
                has_changed = await self._wait_for_change(stop)
                stop_jobs.set()
                if has_changed:
                    await self._load_components()
                    await self.handler_group.replace(self._components.handlers)
            if has_changed:  # The old consumers and jobs have finished, so their connections are unused.
                await components.exit_stack.aclose()

    async def _wait_for_change(self, stop: asyncio.Event) -> bool:
        """Return `True` when the stored connection has changed, or `False` when `stop` is set."""
        while not await wait_until_set(stop, POLL_SECONDS):
            if await retry_on_database_outage(self._load_connection) != self._connection:
                return True
        return False

    async def _load_components(self) -> None:
        self._connection = connection = await retry_on_database_outage(self._load_connection)
        settings = connection.apply_to(self._settings) if connection else self._settings
        self._components = self._build_components(settings)
        if isinstance(connection, UndecryptableConnection):
            self._components.jobs.append(self._report_missing_key)

    async def _report_missing_key(self, stop: asyncio.Event) -> None:
        """Hold a lease until `stop` is set, so that processes that have the key also see the problem."""

        async def wait_for_stop(stop_job: asyncio.Event) -> None:
            await stop_job.wait()

        key_path = str(self._database.cipher.key_path)
        log.error("no key decrypts the stored mailbox: mail is neither polled nor sent", path=key_path)
        lease_name = MISSING_KEY_LEASE_PREFIX + get_process_name()
        await run_with_lease(self._database, lease_name, wait_for_stop, stop)

    async def _load_connection(self) -> StoredConnection | None:
        async with self._database.read() as session:
            return await load_connection(session)
