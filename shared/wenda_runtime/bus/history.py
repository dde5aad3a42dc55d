"""Traces the stored history of a correlation id, and purges history that has expired."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic_core import from_json
from sqlalchemy import case, delete, tuple_
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_runtime.db.schema import InboxRow, LeaseRow, OutboxRow, ParkedEventRow, ResponseRow
from wenda_runtime.db.unit_of_work import UnitOfWork

PURGE_BATCH_SIZE = 2000


@dataclass(frozen=True)
class TraceStep:
    """One step in the history of a request. The field names are keys of `--json` output."""

    at: datetime
    correlation_id: str
    where: str  # A queue name, or the type of a published event.
    outcome: str
    details: dict[str, Any]


async def load_trace_steps(session: AsyncSession, correlation_ids: Collection[str]) -> list[TraceStep]:
    """Return the handled, published, parked and pending events of `correlation_ids`, in time order."""

    async def select_rows(table: Any, *columns: Any) -> Any:
        query = select(table.correlation_id, *columns).where(table.correlation_id.in_(correlation_ids))
        return await session.exec(query)

    steps = []
    for correlation_id, handled_at, queue, result in await select_rows(
        InboxRow, InboxRow.handled_at, InboxRow.queue, InboxRow.result
    ):
        steps.append(TraceStep(handled_at, correlation_id, queue, result.pop("outcome"), result))
    rejection_body = case((col(ResponseRow.type).endswith(".rejected"), col(ResponseRow.body)))
    for correlation_id, created_at, event_type, body in await select_rows(
        ResponseRow, ResponseRow.created_at, ResponseRow.type, rejection_body
    ):
        details = from_json(body)["data"] if body else {}
        steps.append(TraceStep(created_at, correlation_id, event_type, "published", details))
    for correlation_id, parked_at, queue, row_id, error in await select_rows(
        ParkedEventRow,
        ParkedEventRow.parked_at,
        ParkedEventRow.queue,
        ParkedEventRow.id,
        ParkedEventRow.error,
    ):
        steps.append(
            TraceStep(parked_at, correlation_id, queue, "parked", {"number": row_id, "error": error})
        )
    for correlation_id, due_at, event_type, failure_count in await select_rows(
        OutboxRow, OutboxRow.due_at, OutboxRow.type, OutboxRow.failures
    ):
        steps.append(TraceStep(due_at, correlation_id, event_type, "due", {"failures": failure_count}))
    return sorted(steps, key=lambda step: step.at)


async def purge_expired_events(uow: UnitOfWork, before: datetime) -> bool:
    """Delete one batch of inbox rows, responses and leases older than `before`. Return whether more remain.

    The batch limit keeps the transaction short, so that other writers are not blocked for long.
    """
    expired_inbox_keys = select(InboxRow.fingerprint, InboxRow.queue).where(InboxRow.handled_at < before)
    expired_response_ids = select(ResponseRow.id).where(ResponseRow.created_at < before)
    inbox_key = tuple_(col(InboxRow.fingerprint), col(InboxRow.queue))
    for statement in (
        delete(InboxRow).where(inbox_key.in_(expired_inbox_keys.limit(PURGE_BATCH_SIZE))),
        delete(ResponseRow).where(col(ResponseRow.id).in_(expired_response_ids.limit(PURGE_BATCH_SIZE))),
        delete(LeaseRow).where(col(LeaseRow.expires_at) < before),
    ):
        await uow.execute_statement(statement)
    return bool(
        (await uow.exec(expired_inbox_keys.limit(1))).first()
        or (await uow.exec(expired_response_ids.limit(1))).first()
    )
