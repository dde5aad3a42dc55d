import asyncio

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text
from sqlmodel import SQLModel

from tests.support.services import TIMEOUT_SECONDS
from wenda.database import open_database
from wenda.schema import SCHEMA_MODULES, list_tables
from wenda_bank.repository import list_banks


async def test_migrations_produce_the_declared_schema(database):
    def find_differences(connection):
        return compare_metadata(MigrationContext.configure(connection), SQLModel.metadata)

    async with database.read() as session:
        assert await (await session.connection()).run_sync(find_differences) == []


def test_the_listed_schema_modules_define_every_table():
    defined_tables = {
        value.__table__
        for module in SCHEMA_MODULES
        for value in vars(module).values()
        if isinstance(value, type) and hasattr(value, "__table__")
    }
    assert defined_tables
    assert defined_tables == set(list_tables())


async def test_several_processes_can_start_on_an_empty_database_at_once(run_command):
    processes = await asyncio.gather(*(run_command("status") for _ in range(4)))
    assert [(process.returncode, process.stderr) for process in processes] == [(0, "")] * 4


async def test_opening_an_up_to_date_database_does_not_wait_for_a_writer(settings, database):
    async with database.write() as uow:
        await uow.acquire_locks("migrations")
        await uow.execute_statement(text("SELECT 1"))
        async with (
            asyncio.timeout(TIMEOUT_SECONDS),
            open_database(settings) as other_database,
            other_database.read() as session,
        ):
            assert await list_banks(session) == []


async def test_a_database_from_a_later_version_is_rejected(database, run_command):
    async with database.write() as uow:
        await uow.execute_statement(text("UPDATE alembic_version SET version_num = '9999'"))
    process = await run_command("status")
    assert process.returncode == 2
    assert "later version" in process.stderr
