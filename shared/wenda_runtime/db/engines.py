"""SQLAlchemy engines for PostgreSQL and SQLite, configured for durability and failure detection."""

import socket
import sqlite3
import stat
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import URL, Connection, ExceptionContext, event
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from wenda_runtime.db.postgresql_url import parse_postgresql_url
from wenda_runtime.errors import DatabaseConnectionError, format_error

SQLITE_BUSY_TIMEOUT_SECONDS = 60
READ_ONLY_SQLSTATE = "25006"
# A generic plan that was cached while a table was small would keep scanning the table as a backlog grows.
# JIT compilation would take longer than any of Wenda's queries runs.
_PLANNER_SETTINGS = "SET plan_cache_mode = force_custom_plan; SET random_page_cost = 1.1; SET jit = off"
# Each side detects an unreachable peer within a minute. A dead client's locks would otherwise last for hours.
_SERVER_KEEPALIVE_SETTINGS = (
    "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;"
    " SET tcp_user_timeout = 60000"
)
_ENGINE_OPTIONS: dict[str, Any] = {
    "hide_parameters": True,  # Errors are logged, and parameters contain mail and scores.
    "json_serializer": lambda value: to_json(value, inf_nan_mode="null").decode(),
    "json_deserializer": from_json,
}


def create_postgresql_engine(url: str) -> AsyncEngine:
    """Return an engine for `url`, which may have libpq's options."""
    import asyncpg

    async def connect() -> Any:
        try:
            target = parse_postgresql_url(url)
            connection = await asyncpg.connect(
                target.dsn, timeout=target.connect_timeout_seconds, ssl=target.tls_context
            )
            await connection.execute(f"{_PLANNER_SETTINGS}; {_SERVER_KEEPALIVE_SETTINGS}")
            # asyncpg has no keepalive option and no public access to its socket, so its version is capped.
            _enable_keepalive(connection._transport.get_extra_info("socket"), target.keepalive_options)
            return connection
        except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
            raise DatabaseConnectionError(
                "runtime.database_unreachable", detail=format_error(error)
            ) from error
        except ValueError:  # The exception's message may quote part of the password.
            raise DatabaseConnectionError("runtime.database_url_malformed") from None

    engine = create_async_engine("postgresql+asyncpg://", async_creator=connect, **_ENGINE_OPTIONS)
    event.listen(engine.sync_engine, "handle_error", _invalidate_read_only_connections)
    return engine


def create_sqlite_engines(path: Path) -> tuple[AsyncEngine, AsyncEngine]:
    """Return an engine for writing and an engine for reading."""
    _restrict_permissions(path)
    _enable_wal_mode(path)
    write_engine = _create_sqlite_engine(path)
    event.listen(write_engine.sync_engine, "begin", _begin_immediate_transaction)
    return write_engine, _create_sqlite_engine(path)


def _enable_keepalive(client_socket: socket.socket, options: dict[str, int]) -> None:
    if options and client_socket.family in (socket.AF_INET, socket.AF_INET6):
        client_socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name in options.keys() & dir(socket):  # Only Linux has all of them.
            client_socket.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), options[name])


def _invalidate_read_only_connections(context: ExceptionContext) -> None:
    """Treat a read-only error as a disconnect: after a failover, the pool is connected to a standby."""
    if getattr(context.original_exception, "sqlstate", None) == READ_ONLY_SQLSTATE:
        context.is_disconnect = True


def _create_sqlite_engine(path: Path) -> AsyncEngine:
    engine = create_async_engine(
        URL.create("sqlite+aiosqlite", database=str(path)),
        connect_args={"timeout": SQLITE_BUSY_TIMEOUT_SECONDS, "isolation_level": None},
        **_ENGINE_OPTIONS,
    )
    event.listen(engine.sync_engine, "connect", _set_pragmas)
    return engine


def _set_pragmas(connection: Any, _connection_record: object) -> None:
    cursor = connection.cursor()
    # secure_delete: data that a customer asked to have erased must not remain in free pages.
    for pragma in ("synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        cursor.execute(f"PRAGMA {pragma}")
    cursor.close()


def _restrict_permissions(path: Path) -> None:
    """Create the file for its owner alone, or close an existing file that all users can access.

    SQLite gives new WAL and shared-memory files the mode of the database file.
    """
    with suppress(FileExistsError):  # Closing a descriptor of an existing file would release SQLite's locks.
        path.touch(0o600, exist_ok=False)
    for suffix in ("", "-wal", "-shm"):
        file_path = path.with_name(path.name + suffix)
        with suppress(FileNotFoundError, PermissionError):  # Only the owner can change a mode.
            if file_path.stat().st_mode & stat.S_IRWXO:
                file_path.chmod(0o600)


def _enable_wal_mode(path: Path) -> None:
    """Switch to write-ahead logging. SQLite skips its busy timeout if two processes do so on a new file."""
    deadline = time.monotonic() + SQLITE_BUSY_TIMEOUT_SECONDS
    while True:
        try:
            with closing(sqlite3.connect(path, timeout=SQLITE_BUSY_TIMEOUT_SECONDS)) as connection:
                connection.execute("PRAGMA journal_mode=WAL")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
        else:
            return


def _begin_immediate_transaction(connection: Connection) -> None:
    connection.exec_driver_sql("BEGIN IMMEDIATE")
