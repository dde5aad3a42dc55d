"""The merge bases of FAQ entries, and the imports that can be undone."""

import sqlalchemy as sa
from alembic import op

from wenda_runtime.columns import SERIAL, UtcTime

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "faq_entry_base",
        sa.Column("entry_id", sa.String, primary_key=True),
        sa.Column("content", sa.String, nullable=False),
    )
    op.create_table(
        "faq_import",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("source", sa.String, nullable=False),
        sa.Column("author", sa.String, nullable=False),
        sa.Column("imported_at", UtcTime, nullable=False),
        sa.Column("added_count", sa.Integer, nullable=False),
        sa.Column("changed_count", sa.Integer, nullable=False),
        sa.Column("undo_log", sa.String, nullable=False),
        sqlite_autoincrement=True,
    )
