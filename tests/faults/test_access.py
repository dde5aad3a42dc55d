"""TLS to both servers, and the permissions of the LMS's broker account."""

import asyncio
import json
import subprocess
import sys
from contextlib import AsyncExitStack
from pathlib import Path

import aio_pika
import pytest
from aio_pika.exceptions import ChannelClosed
from sqlalchemy import select

from tests.faults.load import store_sample_data
from tests.faults.servers import run_postgresql, run_rabbitmq
from tests.support.command import run_wenda_json
from tests.support.services import start_services
from wenda.database import open_database
from wenda.demo import sample_data
from wenda.operations.lms_accounts import add_lms
from wenda.settings import Settings
from wenda.topology import TOPOLOGY
from wenda_runtime.bus.amqp.topology import AmqpTopology
from wenda_runtime.db.database import Database
from wenda_runtime.errors import DatabaseConnectionError

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def servers():
    """A PostgreSQL and a RabbitMQ server. The tests share them, so they run on a separate event loop."""
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        stack = AsyncExitStack()
        try:
            postgresql = runner.run(stack.enter_async_context(run_postgresql()))
            rabbitmq = runner.run(stack.enter_async_context(run_rabbitmq()))
            runner.run(declare_topology(rabbitmq.url))
            yield postgresql, rabbitmq
        finally:
            runner.run(stack.aclose())


@pytest.fixture(scope="module")
def lms_url(servers):
    """The TLS URL of an account that the deployment script has created."""
    _, rabbitmq = servers
    command = [ROOT / "deploy" / "lms-account.sh", "moodle"]
    for password in (b"secret\n", b""):  # An upgrade runs it again.
        subprocess.run(command, input=password, env=rabbitmq.environment, check=True)
    return build_amqps_url(rabbitmq, "moodle:secret")


def build_amqps_url(rabbitmq, credentials):
    return (
        f"amqps://{credentials}@127.0.0.1:{rabbitmq.tls_port}/?cafile={rabbitmq.certificates.authority_file}"
    )


async def declare_topology(amqp_url):
    async with await aio_pika.connect(amqp_url) as connection:
        await AmqpTopology("wenda", TOPOLOGY).declare(
            await connection.channel(), ["lms:moodle", "lms:canvas"]
        )


async def publish_message(channel, exchange_name, routing_key):
    exchange = (
        await channel.get_exchange(exchange_name, ensure=False) if exchange_name else channel.default_exchange
    )
    await exchange.publish(aio_pika.Message(b"{}"), routing_key)


async def get_message(channel, queue_name):
    return await (await channel.get_queue(queue_name, ensure=False)).get(fail=False)


async def subscribe_to_all_events(channel):
    await (await channel.declare_queue(exclusive=True)).bind("wenda", "#")


def test_doctor_reports_untrusted_certificates(servers, tmp_path):
    postgresql, rabbitmq = servers
    results = run_wenda_json(
        tmp_path,
        "doctor",
        database_url=f"{postgresql.url}?sslmode=verify-full&sslrootcert={rabbitmq.certificates.authority_file}",
        amqp_url=f"amqps://guest:guest@127.0.0.1:{rabbitmq.tls_port}/",
    )
    failed_checks = [result["check"] for result in results if "CERTIFICATE_VERIFY_FAILED" in result["found"]]
    assert failed_checks == ["broker", "database"]


async def test_documented_client_gets_an_exam_over_tls(servers, lms_url, tmp_path):
    postgresql, rabbitmq = servers
    settings = Settings(
        data_dir=tmp_path,
        database_url=f"{postgresql.url}?sslmode=verify-full&sslrootcert={postgresql.certificates.authority_file}",
        amqp_url=build_amqps_url(rabbitmq, "guest:guest"),
    )
    request_path = sample_data.SAMPLES_DIRECTORY / "request.json"
    command = [
        sys.executable,
        ROOT / "docs" / "lms_client.py",
        lms_url,
        "exam.requested",
        request_path,
        "moodle",
    ]
    async with open_database(settings) as database, start_services(settings, "assembly"):
        await store_sample_data(database)
        await add_lms(database, settings, "moodle", [sample_data.BANK_NAME])
        result = await asyncio.to_thread(subprocess.run, command, capture_output=True, check=True)
    assert len(json.loads(result.stdout)["data"]["forms"][0]["items"]) == 20


async def test_lms_account_can_read_its_queue(servers, lms_url):
    _, rabbitmq = servers
    async with await rabbitmq.connect() as connection:
        await publish_message(await connection.channel(), "", "wenda.lms.moodle")
    async with await aio_pika.connect(lms_url) as connection:
        assert await get_message(await connection.channel(), "wenda.lms.moodle")


@pytest.mark.parametrize(
    "operation",
    [
        pytest.param(lambda channel: publish_message(channel, "wenda", "mail.received"), id="internal event"),
        pytest.param(
            lambda channel: publish_message(channel, "", "wenda.mail.replies"), id="write work queue"
        ),
        pytest.param(lambda channel: get_message(channel, "wenda.mail.arrivals"), id="read work queue"),
        pytest.param(lambda channel: publish_message(channel, "wenda", "exam.requested"), id="main exchange"),
        pytest.param(
            lambda channel: publish_message(channel, "wenda.lms.canvas", "exam.requested"),
            id="other exchange",
        ),
        pytest.param(lambda channel: get_message(channel, "wenda.lms.canvas"), id="other queue"),
        pytest.param(lambda channel: get_message(channel, "wenda.lms"), id="shared queue"),
        pytest.param(subscribe_to_all_events, id="subscribe"),
    ],
)
async def test_lms_account_is_refused_other_operations(lms_url, operation):
    async with await aio_pika.connect(lms_url) as connection:
        with pytest.raises(ChannelClosed, match="ACCESS_REFUSED"):
            await operation(await connection.channel())


@pytest.mark.parametrize("query", ["sslrootcert=system", "sslmode=require&channel_binding=require"])
async def test_database_certificate_is_verified_against_the_system_authorities(servers, monkeypatch, query):
    postgresql, _ = servers
    database = Database(Settings(database_url=f"{postgresql.url}?{query}"))
    with pytest.raises(DatabaseConnectionError, match="CERTIFICATE_VERIFY_FAILED"):
        await database.fetch_rows(select(1))
    monkeypatch.setenv("SSL_CERT_FILE", str(postgresql.certificates.authority_file))
    assert await database.fetch_rows(select(1)) == [(1,)]
    await database.close()
