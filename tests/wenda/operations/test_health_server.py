import socket
from contextlib import AsyncExitStack

import httpx
import pytest

from tests.support.markers import on_sqlite_only
from tests.support.services import collect_responses, start_services, wait_until
from tests.support.smtp import find_free_port
from tests.support.tcp_proxy import TcpProxy

pytestmark = on_sqlite_only


@pytest.fixture
async def client():
    async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{find_free_port()}", trust_env=False) as client:
        yield client


async def test_a_process_that_loses_its_broker_is_alive_but_not_ready(mail_harness, broker, client):
    proxy = TcpProxy(broker["amqp_url"])
    settings = mail_harness.build_settings(
        **broker | {"amqp_url": proxy.url}, monitor_port=client.base_url.port
    )

    async def has_status(path, status_code):
        return (await client.get(path)).status_code == status_code

    async with AsyncExitStack() as stack:
        async with proxy.listen():
            await stack.enter_async_context(start_services(settings, "calibration"))
            assert await has_status("/readyz", 200)
        await wait_until(lambda: has_status("/readyz", 503))
        assert await has_status("/livez", 200)


async def test_metrics_count_handled_events_and_queue_depths(mail_harness, broker, client):
    settings = mail_harness.build_settings(**broker, monitor_port=client.base_url.port)
    async with start_services(settings, "calibration"):
        await collect_responses(mail_harness.database, "results.graded", {})
        response = await client.get("/metrics")
    assert response.headers["content-type"].startswith("text/plain; version=")
    assert 'wenda_events_total{outcome="rejected",queue="calibration.' in response.text
    assert 'wenda_queue_depth{queue="mail.arrivals"} 0.0' in response.text


async def test_a_port_that_is_in_use_is_reported_by_its_setting(run_command):
    with socket.create_server(("127.0.0.1", 0)) as server:
        process = await run_command("up", monitor_port=server.getsockname()[1], smtp_port=0, console_port=0)
    assert process.returncode == 2
    assert "cannot listen on WENDA_MONITOR_PORT" in process.stderr
