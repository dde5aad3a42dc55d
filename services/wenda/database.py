"""Opens the configured database at the latest schema revision."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from wenda.migrations import migrate_database
from wenda_runtime.db.database import Database
from wenda_runtime.encryption import SecretCipher
from wenda_runtime.settings import RuntimeSettings


@asynccontextmanager
async def open_database(
    settings: RuntimeSettings, cipher: SecretCipher | None = None
) -> AsyncIterator[Database]:
    """Connect, apply pending migrations, and close the connections after the block.

    `cipher` replaces that of `settings`, for a temporary copy of another database.
    """
    database = Database(settings, cipher)
    try:
        await migrate_database(database)
        yield database
    finally:
        await database.close()
