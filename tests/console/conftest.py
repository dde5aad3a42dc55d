import os
from contextlib import AsyncExitStack
from uuid import uuid4

import pytest
import pytest_asyncio

from tests.console.harness import ConsoleHarness
from tests.support.servers import create_temporary_schema
from wenda.database import open_database
from wenda.settings import Settings


@pytest.fixture
async def console(settings, database):
    async with AsyncExitStack() as exit_stack:
        harness = ConsoleHarness(settings, database, exit_stack)
        yield harness
    assert harness.browser_errors == []


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def module_console(request, tmp_path_factory):
    """A harness that a module's tests share, to start its services once. See `on_each_shared_database`."""
    async with AsyncExitStack() as exit_stack:
        database_url = None
        if getattr(request, "param", "sqlite") == "postgresql":
            server_url = os.environ.get("WENDA_TEST_DATABASE_URL")
            if not server_url:
                pytest.skip("set WENDA_TEST_DATABASE_URL to test on PostgreSQL")
            schema = create_temporary_schema(server_url, f"test_{uuid4().hex}")
            database_url = await exit_stack.enter_async_context(schema)
        data_directory = tmp_path_factory.mktemp("data")
        settings = Settings(data_dir=data_directory, database_url=database_url, retry_delays=(0.05, 0.05))
        database = await exit_stack.enter_async_context(open_database(settings))
        harness = ConsoleHarness(settings, database, exit_stack)
        yield harness
    assert harness.browser_errors == []
