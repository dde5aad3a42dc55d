"""The runtime's tables."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON, Index
from sqlmodel import Field, SQLModel

from wenda_runtime.columns import UtcTime, build_serial_key

BROADCAST = ""  # The `queue` of an outbox row that goes to all subscribers of its type.
_NEVER_REUSE_IDS = {"sqlite_autoincrement": True}


class SerializedEvent(SQLModel):
    """An event's encoded body, with its AMQP properties."""

    type: str
    event_id: str
    correlation_id: str
    reply_to: str | None = None
    requester: str | None = None
    body: bytes


class OutboxRow(SerializedEvent, table=True):
    """An event that is committed and not yet delivered."""

    __tablename__ = "outbox"
    __table_args__ = (Index("ix_outbox_due", "queue", "due_at", "id"), _NEVER_REUSE_IDS)

    id: int = build_serial_key()
    queue: str = BROADCAST  # A retry goes to one queue only.
    due_at: datetime = Field(sa_type=UtcTime)
    # The time from which `due_at` was computed, or `None` if `due_at` is a deadline that a user chose.
    scheduled_at: datetime | None = Field(default=None, sa_type=UtcTime)
    failures: int = 0
    deliveries: int = Field(default=0, sa_column_kwargs={"server_default": "0"})  # See `_OutboxReceiver`.


class InboxRow(SQLModel, table=True):
    """The record that a queue's handler has processed an event."""

    __tablename__ = "inbox"

    # First in the primary key, so that the planner cannot choose an index scan by `queue` alone.
    fingerprint: bytes = Field(primary_key=True)
    queue: str = Field(primary_key=True)
    handled_at: datetime = Field(sa_type=UtcTime, index=True)
    correlation_id: str = Field(index=True)
    result: dict[str, Any] = Field(sa_type=JSON)  # The `HandlerResult`, as it was logged.


class ResponseRow(SQLModel, table=True):
    """A response to a request, stored for duplicates of the request and for clients that poll."""

    __tablename__ = "response"

    id: int = build_serial_key()
    request: bytes = Field(index=True)  # The request's fingerprint.
    type: str
    event_id: str
    correlation_id: str = Field(index=True)
    body: bytes
    created_at: datetime = Field(sa_type=UtcTime, index=True)


class ParkedEventRow(SerializedEvent, table=True):
    """An event that could not be processed, kept until an operator replays or drops it."""

    __tablename__ = "parked"
    __table_args__ = _NEVER_REUSE_IDS

    id: int = build_serial_key()
    queue: str
    error: str
    parked_at: datetime = Field(sa_type=UtcTime)


class LeaseRow(SQLModel, table=True):
    """One process's exclusive claim on a job, which expires unless it is renewed."""

    __tablename__ = "lease"

    name: str = Field(primary_key=True)
    holder: str
    expires_at: datetime = Field(sa_type=UtcTime)


class StatusFlagRow(SQLModel, table=True):
    """A condition that all processes can read. The row exists while the condition holds."""

    __tablename__ = "flag"

    name: str = Field(primary_key=True)
    detail: str
    since: datetime = Field(sa_type=UtcTime)
