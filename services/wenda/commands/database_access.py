"""Runs a command's asynchronous work on the configured database."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Concatenate

if TYPE_CHECKING:
    from sqlmodel.ext.asyncio.session import AsyncSession

    from wenda_runtime.db.database import Database
    from wenda_runtime.db.unit_of_work import UnitOfWork


def run_with_database[**P, T](
    function: Callable[Concatenate[Database, P], Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
) -> T:
    """Open the database, and return the result of `function(database, *args, **kwargs)`."""
    import asyncio

    from wenda.database import open_database
    from wenda.settings import load_settings
    from wenda_runtime.logs import configure_logging

    async def call_function() -> T:
        settings = load_settings()
        configure_logging(settings.log_level)
        async with open_database(settings) as database:
            return await function(database, *args, **kwargs)

    return asyncio.run(call_function())


def run_query[**P, T](
    query: Callable[Concatenate[AsyncSession, P], Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
) -> T:
    """Return the result of `query(session, *args, **kwargs)` in a read session."""

    async def call_in_session(database: Database) -> T:
        async with database.read() as session:
            return await query(session, *args, **kwargs)

    return run_with_database(call_in_session)


def run_transaction[**P, T](
    function: Callable[Concatenate[UnitOfWork, P], Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
) -> T:
    """Return the result of `function(uow, *args, **kwargs)`, after committing the unit of work."""

    async def call_in_transaction(database: Database) -> T:
        async with database.write() as uow:
            return await function(uow, *args, **kwargs)

    return run_with_database(call_in_transaction)
