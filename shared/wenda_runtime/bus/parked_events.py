"""Events that could not be processed, stored with their errors until an operator replays or drops them."""

from collections.abc import Sequence

from sqlalchemy.orm import defer
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_runtime.bus.delivery import (
    DELIVERY_LIMIT_ERROR,
    DROPPED_BY_OPERATOR,
    PARKED_BY_TRANSPORT,
    Delivery,
)
from wenda_runtime.bus.inbox import delete_parked_responses
from wenda_runtime.clock import get_current_time
from wenda_runtime.db.schema import ParkedEventRow
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.errors import NotFoundError
from wenda_runtime.events import EventMetadata
from wenda_runtime.logs import log

UNKNOWN_EVENT_TYPE = "unknown"  # Of a dead letter from a queue that is not one of the topology's.


def park_event(uow: UnitOfWork, queue: str, event_type: str, delivery: Delivery, error: str) -> None:
    metadata = delivery.envelope.metadata
    uow.add(
        ParkedEventRow(
            queue=queue,
            type=event_type,
            event_id=metadata.id,
            correlation_id=metadata.correlation_id,
            reply_to=delivery.reply_to,
            requester=delivery.requester,
            body=delivery.body,
            error=error.replace("\0", ""),  # PostgreSQL cannot store NUL in text.
            parked_at=get_current_time(),
        )
    )


def park_undeliverable_event(uow: UnitOfWork, queue: str, event_type: str, delivery: Delivery) -> None:
    """Park an event that reached the delivery limit, and ask the consumer of `queue` to report that.

    The handler may run in another process, so the event returns to its queue, with a marker.
    """
    metadata = delivery.envelope.metadata
    if delivery.failure_count >= 0:
        park_event(uow, queue, event_type, delivery, DELIVERY_LIMIT_ERROR)
        log.error(
            "dead letter", outcome="parked", queue=queue, error=DELIVERY_LIMIT_ERROR, event_id=metadata.id
        )
        uow.enqueue_encoded_event(
            event_type, delivery.body, metadata, queue=queue, failure_count=PARKED_BY_TRANSPORT
        )


async def list_parked_events(session: AsyncSession) -> Sequence[ParkedEventRow]:
    """Return the parked events, oldest first, without loading their bodies."""
    defer_body = defer(ParkedEventRow.body, raiseload=True)  # type: ignore[arg-type]
    query = select(ParkedEventRow).options(defer_body).order_by(col(ParkedEventRow.id))
    return (await session.exec(query)).all()


async def replay_events(uow: UnitOfWork, row_ids: Sequence[int]) -> None:
    """Move parked events back to their queues, with a failure count of 0."""
    rows = await _delete_rows(uow, row_ids)
    await delete_parked_responses(uow, [row.correlation_id for row in rows])
    for row in rows:
        _requeue_row(uow, row, 0)


async def drop_events(uow: UnitOfWork, row_ids: Sequence[int]) -> None:
    """Delete parked events, and ask their consumers to tell each requester that no response will follow."""
    for row in await _delete_rows(uow, row_ids):
        if row.type != UNKNOWN_EVENT_TYPE:
            _requeue_row(uow, row, DROPPED_BY_OPERATOR)


def _requeue_row(uow: UnitOfWork, row: ParkedEventRow, failure_count: int) -> None:
    metadata = EventMetadata(row.event_id, row.correlation_id, row.reply_to, row.requester)
    uow.enqueue_encoded_event(row.type, row.body, metadata, queue=row.queue, failure_count=failure_count)


async def _delete_rows(uow: UnitOfWork, row_ids: Sequence[int]) -> list[ParkedEventRow]:
    """Delete parked events and return them. Raises `NotFoundError` for an unknown id."""
    deleted_rows = []
    for row_id in dict.fromkeys(row_ids):
        row = await uow.get(ParkedEventRow, row_id, with_for_update=True)
        if not row:
            raise NotFoundError("runtime.parked_event_not_found", number=row_id)
        await uow.delete(row)
        deleted_rows.append(row)
    return deleted_rows
