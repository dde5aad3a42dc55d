"""Backups. A backup is a SQLite file, whichever database it came from, and restores into either."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Table, delete, func, insert, select

from wenda.database import open_database
from wenda.schema import list_tables
from wenda_mail import api as mail
from wenda_runtime.db.database import SQLITE_FILE_NAME, Database
from wenda_runtime.db.leases import list_running_services
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import ConflictError, InvalidInputError
from wenda_runtime.settings import RuntimeSettings

COPY_BATCH_SIZE = 200
USER_DATA_TABLES = ("raw_message", "bank", "faq_entry", "console_user")  # A row in any prevents a restore.


async def create_backup(database: Database, path: Path) -> int:
    """Write a consistent snapshot to a new file while services run, and return its row count."""
    if path.exists():
        raise ConflictError("cli.file_exists", path=str(path))
    try:
        with TemporaryDirectory(dir=path.parent) as directory:
            settings = RuntimeSettings(data_dir=Path(directory))
            async with open_database(settings) as backup, backup.write() as uow:
                row_count = await _copy_tables(database, uow)
            temporary_path = Path(directory, SQLITE_FILE_NAME)
            temporary_path.chmod(0o600)
            temporary_path.rename(path)
    except OSError as error:
        raise InvalidInputError("runtime.file_inaccessible", path=str(path), detail=error.strerror) from error
    return row_count


async def restore_backup(database: Database, path: Path, work_directory: Path) -> int:
    """Fill an unused database from a backup, and return the row count.

    Replies are then held, because some may have been sent after the backup was made.
    """
    _validate_backup(path)
    with TemporaryDirectory(dir=work_directory) as directory:
        # Opening a database migrates it, and the backup must not change.
        shutil.copyfile(path, Path(directory, SQLITE_FILE_NAME))
        settings = RuntimeSettings(data_dir=Path(directory))
        async with open_database(settings, database.cipher) as backup, database.write() as uow:
            await _require_unused_database(uow)
            row_count = await _copy_tables(backup, uow)
            await mail.hold_replies(uow)
    return row_count


def _validate_backup(path: Path) -> None:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as connection:
            connection.execute("SELECT version_num FROM alembic_version")
            check_result = connection.execute("PRAGMA quick_check(1)").fetchone()[0]
    except sqlite3.Error as error:
        check_result = str(error)
    if check_result != "ok":
        raise InvalidInputError("cli.invalid_backup", path=str(path), detail=check_result)


async def _require_unused_database(uow: UnitOfWork) -> None:
    if await list_running_services(uow):
        raise ConflictError("cli.restore_while_running")
    tables = {table.name: table for table in list_tables()}
    for name in USER_DATA_TABLES:
        if (await uow.execute_statement(select(1).select_from(tables[name]).limit(1))).first():
            raise ConflictError("cli.restore_into_used_database")


async def _copy_tables(source: Database, target: UnitOfWork) -> int:
    tables = [table for table in list_tables() if table.name != "lease"]  # Leases belong to processes.
    for table in reversed(tables):
        await target.execute_statement(delete(table))  # Migrations insert a few rows.
    row_count = 0
    async with source.open_snapshot() as connection:
        for table in tables:
            async for rows in (await connection.stream(select(table))).mappings().partitions(COPY_BATCH_SIZE):
                await target.execute_statement(insert(table), [dict(row) for row in rows])
                row_count += len(rows)
            await _advance_sequence(target, table)
    return row_count


async def _advance_sequence(uow: UnitOfWork, table: Table) -> None:
    """Set the key's sequence to the largest key. PostgreSQL does not advance it for explicit values."""
    key = table.autoincrement_column
    if uow.is_postgresql and key is not None:
        sequence = func.pg_get_serial_sequence(f'"{table.name}"', key.name)
        await uow.execute_statement(select(func.setval(sequence, func.max(key))))
