"""Migrates the database to the latest schema revision. Several processes may do so at once."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from wenda_runtime.db.database import Database
from wenda_runtime.encryption import SecretCipher
from wenda_runtime.errors import InvalidInputError

# Each migration's file name starts with its revision.
LATEST_REVISION = max(
    path.name.partition("_")[0] for path in Path(__file__).with_name("versions").glob("[0-9]*.py")
)


async def migrate_database(database: Database) -> None:
    """Apply pending migrations. With none pending, it neither imports Alembic nor waits for a writer."""
    async with database.read() as session:
        if await (await session.connection()).run_sync(_is_up_to_date):
            return
    async with database.write() as uow:
        await uow.acquire_locks("migrations")
        uow.has_erasure = await (await uow.connection()).run_sync(_upgrade_schema, database.cipher)


def _is_up_to_date(connection: Connection) -> bool:
    return (
        inspect(connection).has_table("alembic_version")
        and connection.scalar(text("SELECT version_num FROM alembic_version")) == LATEST_REVISION
    )


def _upgrade_schema(connection: Connection, cipher: SecretCipher) -> bool:
    """Apply the migrations, and return whether one removed data that must not remain in SQLite's log."""
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection, "cipher": cipher})
    config.set_main_option("script_location", "wenda:migrations")
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        raise InvalidInputError("cli.database_too_new", detail=str(error)) from error
    return bool(config.attributes.get("has_erasure"))
