"""Starts services in this process. No other module imports a service's `service` module."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from functools import partial
from importlib import import_module

from wenda.database import open_database
from wenda.operations.periodic_tasks import build_periodic_tasks
from wenda.settings import Settings
from wenda.topology import TOPOLOGY
from wenda_console import api as console
from wenda_runtime.process.runner import run_services

# Imported by name, so that a process loads only the services that it runs.
SERVICE_MODULES = {
    "mail": "wenda_mail.service",
    "assembly": "wenda_assembly.service",
    "calibration": "wenda_calibration.service",
    "console": "wenda_console.service",
}


async def serve_services(
    settings: Settings, service_names: Sequence[str], stop: asyncio.Event, ready: asyncio.Event
) -> None:
    """Run the named services until `stop` is set. `ready` is set while they handle events."""
    async with open_database(settings) as database, AsyncExitStack() as stack:
        service_factories = {
            name: partial(import_module(SERVICE_MODULES[name]).open_service, settings, database)
            for name in service_names
        }
        if settings.monitor_port is not None:
            from wenda.operations.health_server import HealthServer

            server = HealthServer(settings, database, ready)
            await stack.enter_async_context(server.listen(settings.monitor_host, settings.monitor_port))
        periodic_tasks = build_periodic_tasks(settings, database)
        lms_registry = console.LmsBankRegistry(database)
        await run_services(
            settings, database, TOPOLOGY, service_factories, stop, ready, periodic_tasks, lms_registry
        )
