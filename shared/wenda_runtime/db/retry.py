"""Retries while the database is down or full, so that an outage does not count as an event's failure."""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable
from contextvars import ContextVar

from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from wenda_runtime.errors import DatabaseConnectionError, format_error
from wenda_runtime.logs import log

INITIAL_BACKOFF_SECONDS = 0.1
MAX_BACKOFF_SECONDS = 5.0
MAX_SHUTDOWN_BACKOFF_SECONDS = 1.0
# Connection exception, transaction rollback, insufficient resources, operator intervention, system error.
_OUTAGE_SQLSTATE_PREFIXES = ("08", "40", "53", "57P", "58")
_OUTAGE_SQLITE_CODES = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CANTOPEN,
)

shutdown_event: ContextVar[asyncio.Event] = ContextVar("shutdown_event")


class RetryAbortedError(BaseException):
    """The process is shutting down during an outage. Uncommitted events will be redelivered.

    It is not an `Exception`, so that no consumer records it as a failure of an event.
    """


def is_database_outage(error: BaseException) -> bool:
    """Return whether `error` comes from a temporary condition of the database, not from the statement."""
    if not isinstance(error, DBAPIError):
        return isinstance(error, DatabaseConnectionError | PoolTimeoutError)
    sqlstate: str = getattr(error.orig, "sqlstate", None) or ""
    sqlite_primary_code: int = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
    return (
        error.connection_invalidated
        or sqlstate.startswith(_OUTAGE_SQLSTATE_PREFIXES)
        or sqlite_primary_code in _OUTAGE_SQLITE_CODES
    )


async def retry_on_database_outage[T](operation: Callable[[], Awaitable[T]]) -> T:
    """Run `operation`, retrying with exponential backoff while the database is unavailable."""
    delay_seconds = INITIAL_BACKOFF_SECONDS
    while True:
        try:
            return await operation()
        except Exception as error:
            if not is_database_outage(error):
                raise
            log.warning("database unavailable", error=format_error(error), retry_in=delay_seconds)
        if delay_seconds > MAX_SHUTDOWN_BACKOFF_SECONDS and shutdown_event.get(asyncio.Event()).is_set():
            raise RetryAbortedError
        await asyncio.sleep(delay_seconds)
        delay_seconds = min(2 * delay_seconds, MAX_BACKOFF_SECONDS)
