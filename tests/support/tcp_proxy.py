"""A loopback TCP proxy that a test can close, to simulate an outage of a shared server."""

import asyncio
from contextlib import asynccontextmanager, suppress

from yarl import URL

from tests.support.smtp import find_free_port

DEFAULT_PORTS = {"amqp": 5672, "postgresql": 5432}


class TcpProxy:
    def __init__(self, upstream_url):
        self._upstream_url, self._port = URL(upstream_url), find_free_port()
        self.url = str(self._upstream_url.with_host("127.0.0.1").with_port(self._port))

    @asynccontextmanager
    async def listen(self):
        """Forward connections while the block runs, and abort them all on exit."""
        writers = []

        async def copy_stream(reader, writer):
            with suppress(OSError):
                while data := await reader.read(2**16):
                    writer.write(data)
            writer.close()

        async def forward_connection(client_reader, client_writer):
            port = self._upstream_url.explicit_port or DEFAULT_PORTS[self._upstream_url.scheme]
            upstream_reader, upstream_writer = await asyncio.open_connection(self._upstream_url.host, port)
            writers.extend((client_writer, upstream_writer))
            await asyncio.gather(
                copy_stream(client_reader, upstream_writer), copy_stream(upstream_reader, client_writer)
            )

        server = await asyncio.start_server(forward_connection, "127.0.0.1", self._port)
        try:
            yield
        finally:
            server.close()
            for writer in writers:
                writer.transport.abort()
