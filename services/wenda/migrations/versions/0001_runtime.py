"""The outbox, inbox, outcomes, parked events, leases and flags."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from wenda_runtime.columns import SERIAL, UtcTime

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "outbox",
        *_stored_event(),
        sa.Column("reply_to", sa.String),
        sa.Column("queue", sa.String, nullable=False),
        sa.Column("due_at", UtcTime, nullable=False),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Index("ix_outbox_due", "queue", "due_at", "id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "inbox",
        sa.Column("fingerprint", sa.LargeBinary, primary_key=True),
        sa.Column("queue", sa.String, primary_key=True),
        sa.Column("handled_at", UtcTime, nullable=False, index=True),
        sa.Column("correlation_id", sa.String, nullable=False, index=True),
        sa.Column("decision", sa.JSON, nullable=False),
    )
    op.create_table(
        "outcome",
        *_stored_event(),
        sa.Column("request", sa.LargeBinary, nullable=False, index=True),
        sa.Column("created_at", UtcTime, nullable=False, index=True),
        sa.Index("ix_outcome_correlation_id", "correlation_id"),
    )
    op.create_table(
        "parked",
        *_stored_event(),
        sa.Column("reply_to", sa.String),
        sa.Column("queue", sa.String, nullable=False),
        sa.Column("error", sa.String, nullable=False),
        sa.Column("parked_at", UtcTime, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "lease",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("holder", sa.String, nullable=False),
        sa.Column("expires_at", UtcTime, nullable=False),
    )
    op.create_table(
        "flag",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("detail", sa.String, nullable=False),
        sa.Column("since", UtcTime, nullable=False),
    )


def _stored_event() -> list[sa.Column[Any]]:
    return [
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("type", sa.String, nullable=False),
        sa.Column("event_id", sa.String, nullable=False),
        sa.Column("correlation_id", sa.String, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
    ]
