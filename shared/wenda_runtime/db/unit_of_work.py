"""The unit of work: rows and events that are committed atomically."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from hashlib import blake2b
from typing import Any

from sqlalchemy import BigInteger, Executable, Result, bindparam, func, insert, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlmodel import SQLModel
from sqlmodel.ext.asyncio.session import AsyncSession

from wenda_runtime.clock import get_current_time
from wenda_runtime.db.schema import BROADCAST
from wenda_runtime.events import EventMetadata, Message, encode_event, generate_id

type RowValues = Mapping[str, Any]

_ACQUIRE_ADVISORY_LOCKS = select(
    func.pg_advisory_xact_lock(func.unnest(bindparam("keys", type_=postgresql.ARRAY(BigInteger))))
)


class UnitOfWork(AsyncSession):
    """A write transaction. Only `Database.write` commits it."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.outbox_rows: list[RowValues] = []
        self.responses: list[tuple[EventMetadata, RowValues]] = []  # Each request, with its response's row.
        self.has_erasure = False  # If set, the commit also removes the deleted rows from SQLite's log.

    @property
    def is_postgresql(self) -> bool:
        return self.get_bind().dialect.name == "postgresql"

    def publish_event(
        self,
        message: Message,
        cause: EventMetadata | None = None,
        *,
        due_at: datetime | None = None,
        is_deadline: bool = False,
    ) -> str:
        """Publish `message` after the commit, not before `due_at`, and return the event's id.

        The event inherits the correlation id, reply queue and requester of `cause`. If the clock is set back,
        `due_at` moves back with it, unless `is_deadline` says that it is an absolute time and not a delay.
        """
        event_id = generate_id()
        cause = cause or EventMetadata(event_id, event_id)
        body = encode_event(message, EventMetadata(event_id, cause.correlation_id, cause.reply_to))
        metadata = EventMetadata(event_id, cause.correlation_id, requester=cause.requester)
        self.enqueue_encoded_event(message.type, body, metadata, due_at=due_at, is_deadline=is_deadline)
        return event_id

    def publish_response(self, request: EventMetadata, message: Message, event_id: str = "") -> None:
        """Send `message` to the requester and to the queues of its type, and store it for duplicates."""
        metadata = EventMetadata(event_id or generate_id(), request.correlation_id)
        body = encode_event(message, metadata)
        self.enqueue_encoded_event(
            message.type, body, replace(metadata, reply_to=request.reply_to, requester=request.requester)
        )
        self.responses.append((request, self.outbox_rows[-1]))

    def enqueue_encoded_event(
        self,
        event_type: str,
        body: bytes,
        metadata: EventMetadata,
        *,
        due_at: datetime | None = None,
        is_deadline: bool = False,
        queue: str = BROADCAST,
        failure_count: int = 0,
    ) -> None:
        """Add an encoded event to the outbox, for `queue` alone or for all subscribers."""
        now = get_current_time()
        self.outbox_rows.append(
            {
                "type": event_type,
                "event_id": metadata.id,
                "correlation_id": metadata.correlation_id,
                "reply_to": metadata.reply_to,
                "requester": metadata.requester,
                "body": body,
                "due_at": due_at or now,
                "scheduled_at": None if is_deadline else now,
                "queue": queue,
                "failures": failure_count,
            }
        )

    async def execute_statement(
        self, statement: Executable, values: RowValues | Sequence[RowValues] | None = None
    ) -> Result[Any]:
        """Execute a Core statement, once or for each element of `values`, without the ORM's overhead."""
        await self.flush()
        return await (await self.connection()).execute(statement, values)

    async def insert_rows(self, table: type[SQLModel], rows: Sequence[RowValues]) -> None:
        if rows:
            await self.execute_statement(insert(table), rows)

    def build_upsert(self, table: type[SQLModel]) -> postgresql.Insert | sqlite.Insert:
        """Return an insert with `on_conflict_do_nothing` and `on_conflict_do_update` on either database."""
        return postgresql.insert(table) if self.is_postgresql else sqlite.insert(table)

    async def acquire_locks(self, *names: str) -> None:
        """Hold an advisory lock on each name until the commit. SQLite has one writer, so it needs none."""
        if self.is_postgresql:
            digests = (blake2b(name.encode(), digest_size=8).digest() for name in names)
            keys = {int.from_bytes(digest, signed=True) for digest in digests}
            # A global lock order prevents deadlocks.
            await self.execute_statement(_ACQUIRE_ADVISORY_LOCKS, {"keys": sorted(keys)})
