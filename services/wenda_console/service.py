"""Starts the console service."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from wenda_console.app import build_app
from wenda_console.auth.users import create_setup_secret
from wenda_console.settings import ConsoleSettings
from wenda_runtime.db.database import Database
from wenda_runtime.logs import log
from wenda_runtime.process.asgi_server import open_listener, serve_asgi
from wenda_runtime.process.runner import Service
from wenda_runtime.process.worker import WorkerProcess

SHUTDOWN_TIMEOUT_SECONDS = 10
LOOPBACK_BY_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}  # A browser cannot open a wildcard address.


@asynccontextmanager
async def open_service(settings: ConsoleSettings, database: Database) -> AsyncIterator[Service]:
    """Bind the console's port, and yield the service whose only job serves HTTP on it."""
    async with WorkerProcess() as worker:
        with open_listener(settings.console_host, settings.console_port, "WENDA_CONSOLE_PORT") as listener:
            await _log_urls(database, *listener.getsockname()[:2])
            app = build_app(settings, database, worker)

            async def serve_http(stop: asyncio.Event) -> None:
                async with serve_asgi(
                    app,
                    listener,
                    forwarded_allow_ips=list(settings.console_proxies),
                    timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
                ):
                    await stop.wait()

            yield Service(jobs=[serve_http])


async def _log_urls(database: Database, host: str, port: int) -> None:
    """Log the console's URL and, while there is no user, a link that creates the first one."""
    url_host = LOOPBACK_BY_WILDCARD.get(host, host)
    url = f"http://[{url_host}]:{port}" if ":" in url_host else f"http://{url_host}:{port}"
    log.info("listening", service="console", protocol="HTTP", host=host, port=port, url=url)
    async with database.write() as uow:
        secret = await create_setup_secret(uow)
    if secret:
        log.warning(
            "open this link to create the first user", service="console", link=f"{url}/setup/{secret}"
        )
