"""Record who sent each request and each sitting, when an event was scheduled, and its deliveries."""

import sqlalchemy as sa
from alembic import op

from wenda_runtime.columns import SERIAL, UtcTime

revision = "0015"
down_revision = "0014"

LMS_EVENT_TYPES = (
    "'exam.requested', 'exam.assembled', 'exam.rejected',"
    " 'results.graded', 'results.accepted', 'results.rejected', 'sitting.due', 'items.calibrated'"
)


def upgrade() -> None:
    op.add_column("outbox", sa.Column("scheduled_at", UtcTime))
    op.add_column("outbox", sa.Column("deliveries", sa.Integer, nullable=False, server_default="0"))
    for table_name in ("outbox", "parked"):
        op.add_column(table_name, sa.Column("requester", sa.String))
        # The shared LMS queue still gets the responses to all pending requests but those of API tokens.
        op.execute(
            f"UPDATE {table_name} SET requester = 'lms' WHERE type IN ({LMS_EVENT_TYPES})"
            " AND correlation_id NOT IN (SELECT id FROM api_request)"
        )
    op.create_table(
        "sitting_sender",
        sa.Column("sitting", SERIAL, sa.ForeignKey("sitting.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("requester", sa.String, primary_key=True),
    )
    op.execute(
        "INSERT INTO sitting_sender (sitting, requester) SELECT id, 'lms' FROM sitting"
        " WHERE bank NOT IN (SELECT bank FROM bank_grant WHERE principal LIKE 'token:%')"
    )
