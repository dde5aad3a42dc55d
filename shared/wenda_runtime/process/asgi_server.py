"""Serves an ASGI application on the event loop of a service process."""

import asyncio
import socket
from collections.abc import AsyncIterator, Generator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, override

import uvicorn
from starlette.types import ASGIApp

from wenda_runtime.errors import InvalidInputError


class _EmbeddedServer(uvicorn.Server):
    @override
    @contextmanager
    def capture_signals(self) -> Generator[None]:
        """Install no signal handlers: the process runner stops all the services of the process."""
        yield


def open_listener(host: str, port: int, setting_name: str) -> socket.socket:
    """Return a listening socket. If binding fails, the error names `setting_name`, the port's variable."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InvalidInputError("api.cannot_listen", setting=setting_name, detail=error.strerror) from error
    # With Nagle's algorithm, a small body waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@asynccontextmanager
async def serve_asgi(app: ASGIApp, listener: socket.socket, **uvicorn_options: Any) -> AsyncIterator[None]:
    """Serve `app` on `listener` during the block, and then finish the requests in progress."""
    config = uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,  # URLs contain search terms and rating tokens.
        server_header=False,
        **uvicorn_options,
    )
    server = _EmbeddedServer(config)
    # Not a task group, which would wrap an error of the block in an exception group.
    server_task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await server_task
