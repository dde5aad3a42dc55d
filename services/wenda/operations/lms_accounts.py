"""Changes the banks of a named LMS together with its exchange and queue on the broker."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager

import aio_pika
from aio_pika.abc import AbstractChannel

from wenda.topology import TOPOLOGY
from wenda_calibration import api as calibration
from wenda_console import api as console
from wenda_runtime.bus.amqp.topology import AmqpTopology
from wenda_runtime.bus.amqp.transport import CONNECT_TIMEOUT_SECONDS
from wenda_runtime.db.database import Database
from wenda_runtime.errors import ServiceUnavailableError, format_error
from wenda_runtime.events import NAMED_LMS_PREFIX
from wenda_runtime.settings import RuntimeSettings


async def add_lms(
    database: Database, settings: RuntimeSettings, name: str, banks: Collection[str]
) -> tuple[str, list[str]]:
    """Grant `banks` to the LMS `name`. Return the name of its exchange and queue, and all of its banks."""
    topology, requester = AmqpTopology(settings.amqp_namespace, TOPOLOGY), NAMED_LMS_PREFIX + name
    async with _open_channel(settings) as channel, database.write() as uow:
        granted_banks = await console.grant_lms_banks(uow, name, banks)
        await calibration.transfer_shared_sittings(uow, requester, banks)
        if channel:
            await topology.declare(channel, [requester])
    return topology.get_lms_resource_name(requester), granted_banks


async def remove_lms(
    database: Database, settings: RuntimeSettings, name: str, banks: Collection[str]
) -> list[str]:
    """Revoke `banks`, or all banks, and return them. The exchange and queue are deleted with the last one."""
    async with _open_channel(settings) as channel, database.write() as uow:
        revoked_banks = await console.revoke_lms_banks(uow, name, banks)
        await calibration.delete_sitting_senders(uow, NAMED_LMS_PREFIX + name, revoked_banks)
        if channel and name not in await console.load_banks_by_lms(uow):
            await AmqpTopology(settings.amqp_namespace, TOPOLOGY).delete_lms(channel, NAMED_LMS_PREFIX + name)
    return revoked_banks


@asynccontextmanager
async def _open_channel(settings: RuntimeSettings) -> AsyncIterator[AbstractChannel | None]:
    """Yield a channel, or `None` without a broker. Each service declares all queues once it has one."""
    if not settings.amqp_url:
        yield None
        return
    url = settings.amqp_url.get_secret_value()
    try:
        async with await aio_pika.connect(url, timeout=CONNECT_TIMEOUT_SECONDS) as connection:
            yield await connection.channel()
    except (OSError, aio_pika.AMQPException) as error:
        raise ServiceUnavailableError("operations.broker_unreachable", detail=format_error(error)) from error
