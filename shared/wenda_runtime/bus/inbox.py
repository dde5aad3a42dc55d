"""Records each queue's handled events and their responses, which makes handlers idempotent."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import bindparam, delete
from sqlmodel import col, select

from wenda_runtime.bus.handlers import HandlerResult
from wenda_runtime.clock import get_current_time
from wenda_runtime.columns import is_in_bound_list
from wenda_runtime.db.database import Database
from wenda_runtime.db.schema import InboxRow, ResponseRow
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.events import Envelope

_SELECT_HANDLED = select(InboxRow.fingerprint).where(
    col(InboxRow.queue) == bindparam("queue"), is_in_bound_list(InboxRow.fingerprint, "fingerprints")
)
_PARKED_MARKER = b"parked"  # The `request` of a response that says that its request is parked.
_DELETE_PARKED_RESPONSES = delete(ResponseRow).where(
    is_in_bound_list(ResponseRow.correlation_id, "ids"), col(ResponseRow.request) == _PARKED_MARKER
)
_RESPONSE_COLUMNS = ("type", "event_id", "correlation_id", "body")


class AlreadyHandledError(Exception):
    """Another replica committed the same event first."""


async def find_handled_fingerprints(
    database: Database, queue: str, envelopes: Sequence[Envelope]
) -> set[bytes]:
    """Return the fingerprints of those `envelopes` that `queue` has already handled."""
    values = {"queue": queue, "fingerprints": [envelope.fingerprint for envelope in envelopes]}
    return {row.fingerprint for row in await database.fetch_rows(_SELECT_HANDLED, values)}


async def record_handled_events(
    uow: UnitOfWork, queue: str, envelopes: Sequence[Envelope], results: Sequence[HandlerResult]
) -> None:
    """Insert an inbox row for each envelope. Raises `AlreadyHandledError` if one of them exists."""
    handled_at = get_current_time()
    rows = [
        {
            "queue": queue,
            "fingerprint": envelope.fingerprint,
            "handled_at": handled_at,
            "correlation_id": envelope.metadata.correlation_id,
            "result": {"outcome": result.outcome, **result.details},
        }
        for envelope, result in zip(envelopes, results, strict=True)
    ]
    insert = uow.build_upsert(InboxRow).on_conflict_do_nothing().returning(col(InboxRow.queue))
    inserted_rows = (await uow.execute_statement(insert, rows)).all()
    if len(inserted_rows) < len(rows):
        raise AlreadyHandledError


async def store_responses(
    uow: UnitOfWork, envelopes: Sequence[Envelope] = (), *, is_parked: bool = False
) -> None:
    """Store the responses of `uow` for clients that poll.

    Responses to `envelopes` are stored with the request's fingerprint, for `republish_responses`.
    With `is_parked`, they are provisional: a replay or a later response deletes them.
    """
    if not uow.responses:
        return
    fingerprints_by_id = {envelope.metadata.id: envelope.fingerprint for envelope in envelopes}
    default_fingerprint = _PARKED_MARKER if is_parked else b""
    rows = [
        {"request": fingerprints_by_id.get(request.id, default_fingerprint), "created_at": get_current_time()}
        | {name: outbox_row[name] for name in _RESPONSE_COLUMNS}
        for request, outbox_row in uow.responses
    ]
    await delete_parked_responses(uow, [request.correlation_id for request, _ in uow.responses])
    await uow.insert_rows(ResponseRow, rows)


async def delete_parked_responses(uow: UnitOfWork, correlation_ids: Sequence[str]) -> None:
    await uow.execute_statement(_DELETE_PARKED_RESPONSES, {"ids": correlation_ids})


async def republish_responses(uow: UnitOfWork, envelopes: Sequence[Envelope]) -> None:
    """Publish the stored responses to duplicate requests again, with their original event ids."""
    fingerprints = [envelope.fingerprint for envelope in envelopes]
    query = (
        select(ResponseRow).where(col(ResponseRow.request).in_(fingerprints)).order_by(col(ResponseRow.id))
    )
    responses = (await uow.exec(query)).all()
    for envelope in envelopes:
        for response in responses:
            if response.request == envelope.fingerprint:
                metadata = replace(
                    envelope.metadata, id=response.event_id, correlation_id=response.correlation_id
                )
                uow.enqueue_encoded_event(response.type, response.body, metadata)
