"""Track mail that cannot be fetched, slow replies and unverified senders."""

import sqlalchemy as sa
from alembic import op

from wenda_runtime.columns import UtcTime

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("raw_message", sa.Column("is_stub", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column(
        "mail", sa.Column("is_sender_unverified", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column("reply", sa.Column("locked_until", UtcTime))
    op.add_column(
        "mailbox_cursor", sa.Column("pending_poll_counts", sa.JSON, nullable=False, server_default="{}")
    )
    op.execute("UPDATE mail SET is_sender_unverified = TRUE WHERE reason = 'unverified-sender'")
    # Gmail's rate limit has the status code of a disabled mailbox, for which addresses were suppressed.
    op.execute(
        "UPDATE customer SET undeliverable = NULL"
        " WHERE undeliverable LIKE '%5.2.1%' AND undeliverable LIKE '%receiving mail%'"
    )
