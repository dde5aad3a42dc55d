"""Request and reply through the database, for clients that have no AMQP connection."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from time import monotonic
from typing import Any

from pydantic_core import from_json
from sqlalchemy import bindparam
from sqlmodel import col, select

from wenda_runtime.db.database import Database
from wenda_runtime.db.schema import ResponseRow
from wenda_runtime.events import EventMetadata, generate_id

INITIAL_POLL_SECONDS = 0.005
MAX_POLL_SECONDS = 0.02
POLL_BACKOFF_FACTOR = 1.3

_SELECT_NEW_RESPONSES = (
    select(ResponseRow.id, ResponseRow.type, ResponseRow.body)
    .where(
        col(ResponseRow.correlation_id) == bindparam("correlation_id"),
        col(ResponseRow.id) > bindparam("last_id"),
    )
    .order_by(col(ResponseRow.id))
)


@dataclass(frozen=True)
class StoredResponse:
    """A service's response to a request: the event type, and the data of each of its parts."""

    type: str
    parts: list[dict[str, Any]]

    @property
    def data(self) -> dict[str, Any]:
        """The first part. `join_parts` gives the complete lists of a type that can have several."""
        return self.parts[0]


async def send_request(database: Database, event_type: str, data: bytes) -> str:
    """Publish bare JSON data as a request, and return the correlation id of its responses."""
    request_id = generate_id()
    async with database.write() as uow:
        uow.enqueue_encoded_event(event_type, data, EventMetadata(request_id, request_id))
    return request_id


async def wait_for_response(
    database: Database,
    correlation_id: str,
    *,
    until: Callable[[StoredResponse], bool] = lambda _: True,
    timeout_seconds: float = float("inf"),
    max_poll_seconds: float = MAX_POLL_SECONDS,
) -> StoredResponse:
    """Return the earliest response to a request that satisfies `until`, with all its parts.

    Raises `TimeoutError` after `timeout_seconds`. The database is read at least once, even with 0.
    """
    deadline = monotonic() + timeout_seconds
    delay_seconds, last_id = INITIAL_POLL_SECONDS, 0
    while True:
        rows = await database.fetch_rows(
            _SELECT_NEW_RESPONSES, {"correlation_id": correlation_id, "last_id": last_id}
        )
        # The parts of a response are committed together, so one read has all of them or none.
        events = ((row.type, from_json(row.body)["data"]) for row in rows)
        for event_type, data in events:
            later_parts = (part for _, part in islice(events, data.get("parts", 1) - 1))
            if until(response := StoredResponse(event_type, [data, *later_parts])):
                return response
        if monotonic() >= deadline:
            raise TimeoutError(f"request {correlation_id!r}: no response in {timeout_seconds} s")
        last_id = rows[-1].id if rows else last_id
        await asyncio.sleep(delay_seconds)
        delay_seconds = min(POLL_BACKOFF_FACTOR * delay_seconds, max_poll_seconds)
