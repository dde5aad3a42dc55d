"""Reads, claims and deletes the outbox rows that are due."""

import asyncio
from collections.abc import Sequence
from operator import attrgetter, itemgetter
from typing import Any

from sqlalchemy import Row, bindparam, delete, func, update
from sqlmodel import col, select

from wenda_runtime.bus.delivery import MAX_BATCH_BYTES
from wenda_runtime.clock import get_current_time, get_time_after, wait_until_set
from wenda_runtime.columns import is_in_bound_list
from wenda_runtime.db.database import Database
from wenda_runtime.db.retry import retry_on_database_outage
from wenda_runtime.db.schema import OutboxRow
from wenda_runtime.db.unit_of_work import UnitOfWork
from wenda_runtime.events import split_into_parts

# A commit in this process wakes its readers immediately. Polling finds the rows of other processes.
POLL_SECONDS = 0.25

# The statements are built once: a busy queue would spend more time building them than executing them.
_IS_DUE = col(OutboxRow.due_at) <= bindparam("now")
_HAS_ID = is_in_bound_list(OutboxRow.id, "ids")
_SELECT_DUE_SIZES = (
    select(OutboxRow.id, func.length(OutboxRow.body))
    .where(col(OutboxRow.queue).in_(bindparam("queues")), _IS_DUE)
    # The order of the index, so that a backlog needs no sort.
    .order_by(col(OutboxRow.queue), col(OutboxRow.due_at), col(OutboxRow.id))
    .limit(bindparam("limit"))
)
_SELECT_ROWS = select(OutboxRow).where(_HAS_ID).order_by(col(OutboxRow.due_at), col(OutboxRow.id))
_SELECT_UNCLAIMED = select(OutboxRow.id).where(_HAS_ID, _IS_DUE).with_for_update(skip_locked=True)
_CLAIM_ROWS = (
    update(OutboxRow)
    .where(col(OutboxRow.id).in_(_SELECT_UNCLAIMED))
    .values(due_at=bindparam("until"), scheduled_at=bindparam("now"))
    .returning(OutboxRow)
)
_COUNT_DELIVERY = update(OutboxRow).where(_HAS_ID).values(deliveries=OutboxRow.deliveries + 1)
_DELETE_ROWS = delete(OutboxRow).where(_HAS_ID)


class OutboxReader:
    """Watches the outbox for rows that are addressed to `queues`."""

    def __init__(self, database: Database, queues: Sequence[str], stop: asyncio.Event) -> None:
        self._database = database
        self._queues = queues
        self._stop = stop
        self._rows_committed = asyncio.Event()
        database.commit_listeners.add(self)

    async def wait_for_due_ids(self, limit: int) -> list[int]:
        """Wait until rows are due, and return the ids of one batch. The list is empty once `stop` is set."""
        while not self._stop.is_set():
            if ids := await self.list_due_ids(limit):
                return ids
            await wait_until_set(self._rows_committed, POLL_SECONDS)
        return []

    async def list_due_ids(self, limit: int) -> list[int]:
        """Return the ids of the oldest due rows, within `limit` rows and `MAX_BATCH_BYTES`."""
        self._rows_committed.clear()
        rows = await retry_on_database_outage(lambda: self._fetch_due_sizes(limit))
        return [row[0] for row in next(split_into_parts(rows, MAX_BATCH_BYTES, itemgetter(1)))]

    def handle_commit(self, uow: UnitOfWork) -> None:
        if any(row["queue"] in self._queues for row in uow.outbox_rows):
            self._rows_committed.set()

    async def _fetch_due_sizes(self, limit: int) -> Sequence[Row[Any]]:
        values = {"queues": self._queues, "now": get_current_time(), "limit": limit}
        return await self._database.fetch_rows(_SELECT_DUE_SIZES, values)


async def load_rows(database: Database, ids: Sequence[int]) -> Sequence[Row[Any]]:
    return await database.fetch_rows(_SELECT_ROWS, {"ids": ids})


async def claim_rows(uow: UnitOfWork, ids: Sequence[int], claim_seconds: float) -> list[Row[Any]]:
    """Return the rows that are still due, and postpone them so that no other process claims them."""
    values = {"ids": ids, "now": get_current_time(), "until": get_time_after(claim_seconds)}
    return sorted(await uow.execute_statement(_CLAIM_ROWS, values), key=attrgetter("id"))


async def count_delivery(uow: UnitOfWork, ids: Sequence[int]) -> None:
    await uow.execute_statement(_COUNT_DELIVERY, {"ids": ids})


async def delete_rows(uow: UnitOfWork, ids: Sequence[int]) -> None:
    await uow.execute_statement(_DELETE_ROWS, {"ids": ids})
