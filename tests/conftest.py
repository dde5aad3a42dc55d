"""Fixtures for real databases and a real broker, isolated by a schema and a namespace per test."""

import os
from uuid import uuid4

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from tests.support.servers import create_temporary_schema, reserve_amqp_namespace
from wenda.database import open_database
from wenda.settings import Settings
from wenda.topology import TOPOLOGY
from wenda_runtime.process.runner import create_event_loop

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
hypothesis_settings.load_profile("seeded")
# The CLI writes in the language of the locale, and tests expect English unless they set `LC_ALL`.
os.environ.pop("LC_ALL", None)
os.environ["LC_MESSAGES"] = "C"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"a skip fails in CI: {report.longrepr}"
    return report


def pytest_asyncio_loop_factories():
    """Use the same event loop as the services, because uvloop's transports differ from asyncio's."""
    return {"loop": create_event_loop}


def get_server_url(variable_name, server_name):
    return os.environ.get(variable_name) or pytest.skip(f"set {variable_name} to test on {server_name}")


@pytest.fixture
async def postgresql_url():
    server_url = get_server_url("WENDA_TEST_DATABASE_URL", "PostgreSQL")
    async with create_temporary_schema(server_url, f"test_{uuid4().hex}") as url:
        yield url


@pytest.fixture
def topology():
    return TOPOLOGY


@pytest.fixture
async def broker(topology):
    """The settings that select RabbitMQ as the transport."""
    url, namespace = get_server_url("WENDA_TEST_AMQP_URL", "RabbitMQ"), f"test-{uuid4().hex}"
    async with reserve_amqp_namespace(url, namespace, topology):
        yield {"amqp_url": url, "amqp_namespace": namespace}


@pytest.fixture(params=["sqlite", "postgresql"])
def storage(request):
    """The settings that select each database in turn."""
    return (
        {"database_url": request.getfixturevalue("postgresql_url")} if request.param == "postgresql" else {}
    )


@pytest.fixture
def settings(tmp_path, storage):
    return Settings(
        data_dir=tmp_path / "data", smtp_port=0, console_port=0, retry_delays=(0.05, 0.05), **storage
    )


@pytest.fixture
async def database(settings):
    async with open_database(settings) as database:
        yield database
