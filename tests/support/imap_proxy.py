"""A proxy in front of Dovecot that fails the FETCH of chosen messages, as real servers do."""

import asyncio
import re
from contextlib import asynccontextmanager, suppress

from tests.support.dovecot import USER
from tests.support.smtp import find_free_port

# The response of each fault. An empty one closes the connection, as Dovecot does for a corrupt message.
FETCH_FAULTS = {
    "no data": b"TAG OK FETCH completed.\r\n",
    "nil": b"* 1 FETCH (UID 1 BODY[] NIL)\r\nTAG OK FETCH completed.\r\n",
    "empty": b"* 1 FETCH (UID 1 BODY[] {0}\r\n)\r\nTAG OK FETCH completed.\r\n",
    "refused": b"TAG NO Some messages could not be FETCHed (Failure)\r\n",
    "cut short": b"* 1 FETCH (UID 1 BODY[] {4}\r\nFrom)\r\nTAG NO Server Unavailable. 15\r\n",
    "disconnect": b"",
}
_FETCH_COMMAND = re.compile(rb"(\S+) UID FETCH (\d+)(?::(\d+))? \((.*)\)\r\n")


class ImapProxy:
    """`faults` maps a UID to a key of `FETCH_FAULTS`, for each FETCH whose items include `failing_item`."""

    def __init__(self, server):
        self._upstream_port, self._port = server.port, find_free_port()
        self.url = f"imap://{USER}@127.0.0.1:{self._port}"
        self.faults = {}
        self.failing_item = b"BODY.PEEK[]"
        self.failure_count = 0
        self._writers = set()

    @asynccontextmanager
    async def listen(self):
        server = await asyncio.start_server(self._forward_connection, "127.0.0.1", self._port)
        try:
            yield self
        finally:
            server.close()
            for writer in self._writers:
                writer.transport.abort()

    async def _forward_connection(self, client_reader, client_writer):
        upstream_reader, upstream_writer = await asyncio.open_connection("127.0.0.1", self._upstream_port)
        self._writers |= {client_writer, upstream_writer}

        async def forward_responses():
            with suppress(OSError):
                while data := await upstream_reader.read(2**16):
                    client_writer.write(data)
            client_writer.close()

        async def forward_commands():
            with suppress(OSError):
                while (line := await client_reader.readline()) and (
                    response := self._find_fault(line)
                ) != b"":
                    (client_writer if response else upstream_writer).write(response or line)
            upstream_writer.close()

        await asyncio.gather(forward_responses(), forward_commands())

    def _find_fault(self, line):
        """Return the response that replaces Dovecot's to the command `line`, or `None`."""
        command = _FETCH_COMMAND.fullmatch(line)
        if command and self.failing_item in command[4]:
            for uid, fault in self.faults.items():
                if int(command[2]) <= uid <= int(command[3] or command[2]):
                    self.failure_count += 1
                    return FETCH_FAULTS[fault].replace(b"TAG", command[1])
        return None
