"""One interface for reading and writing, on SQLite or PostgreSQL."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from typing import Any, Protocol
from weakref import WeakSet

from sqlalchemy import Executable, Row, text
from sqlalchemy.ext.asyncio import AsyncConnection
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_runtime.db.engines import create_postgresql_engine, create_sqlite_engines
from wenda_runtime.db.schema import OutboxRow
from wenda_runtime.db.unit_of_work import RowValues, UnitOfWork
from wenda_runtime.encryption import SecretCipher
from wenda_runtime.errors import ConflictError
from wenda_runtime.settings import RuntimeSettings

SQLITE_FILE_NAME = "wenda.db"


class CommitListener(Protocol):
    def handle_commit(self, uow: UnitOfWork) -> None: ...


class Database:
    """The connection pools of one process."""

    def __init__(self, settings: RuntimeSettings, cipher: SecretCipher | None = None) -> None:
        self.cipher = cipher or SecretCipher(settings)
        self._write_lock: AbstractAsyncContextManager[object]
        if settings.database_url:
            self._write_engine = create_postgresql_engine(settings.database_url.get_secret_value())
            self._read_engine = self._write_engine.execution_options(isolation_level="AUTOCOMMIT")
            self._write_lock = nullcontext()
        else:
            path = settings.ensure_directory() / SQLITE_FILE_NAME
            self._write_engine, self._read_engine = create_sqlite_engines(path)
            # This lock is fair and wakes a waiter immediately, whereas SQLite's busy handler polls.
            self._write_lock = asyncio.Lock()
        self.commit_listeners: WeakSet[CommitListener] = WeakSet()
        # The embedded transport sets this, to route events to their queues in the publishing transaction.
        self.outbox_router: Callable[[Sequence[RowValues]], list[RowValues]] | None = None

    def read(self) -> AsyncSession:
        """Return a session in which each statement sees all committed data. It blocks no writer."""
        return AsyncSession(self._read_engine, info={"cipher": self.cipher})

    async def fetch_rows(self, statement: Executable, values: RowValues | None = None) -> Sequence[Row[Any]]:
        """Return the rows of one Core statement, without the overhead of a session."""
        async with self._read_engine.connect() as connection:
            return (await connection.execute(statement, values)).all()

    @asynccontextmanager
    async def write(self) -> AsyncIterator[UnitOfWork]:
        """Open a unit of work, and commit it durably unless the block raises."""
        uow = UnitOfWork(self._write_engine, expire_on_commit=False, info={"cipher": self.cipher})
        async with self._write_lock, uow:
            yield uow
            if self.outbox_router:
                uow.outbox_rows = self.outbox_router(uow.outbox_rows)
            await uow.insert_rows(OutboxRow, uow.outbox_rows)
            await uow.commit()
        for listener in self.commit_listeners:
            listener.handle_commit(uow)
        if uow.has_erasure and not uow.is_postgresql:
            await self._truncate_write_ahead_log()

    async def _truncate_write_ahead_log(self) -> None:
        """Write the latest version of each page to the database file, and discard the older ones."""
        async with self._write_lock:
            [(is_blocked, *_)] = await self.fetch_rows(text("PRAGMA wal_checkpoint(TRUNCATE)"))
        if is_blocked:  # By a snapshot that outlasted the busy timeout.
            raise ConflictError("erasure.log_in_use")

    @asynccontextmanager
    async def open_snapshot(self) -> AsyncIterator[AsyncConnection]:
        """Open a connection on which all statements see the same snapshot. It blocks no writer."""
        async with self._read_engine.connect() as connection:
            if connection.dialect.name == "postgresql":
                await connection.execution_options(isolation_level="REPEATABLE READ")
            else:
                await connection.exec_driver_sql("BEGIN")
            yield connection

    async def close(self) -> None:
        await self._read_engine.dispose()
        await self._write_engine.dispose()


def get_cipher(session: AsyncSession) -> SecretCipher:
    """Return the cipher of the `Database` that opened `session`."""
    cipher: SecretCipher = session.info["cipher"]
    return cipher
