"""FAQ entries, and the inquiries that the desk learns from."""

from secrets import token_bytes

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    state = op.create_table(
        "faq_state",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("link_key", sa.LargeBinary, nullable=False),
        sa.Column("lexicon", sa.JSON, nullable=False),
    )
    op.bulk_insert(state, [{"id": 1, "version": 0, "link_key": token_bytes(32), "lexicon": {}}])
    op.create_table(
        "faq_entry",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("answer", sa.String, nullable=False),
        sa.Column("phrasings", sa.JSON, nullable=False),
        sa.Column("agents_only", sa.Boolean, nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True)),
    )
    op.create_table(
        "faq_inquiry",
        sa.Column("mail_id", sa.String, primary_key=True),
        sa.Column("customer", sa.String, nullable=False, index=True),
        sa.Column("question", sa.String, nullable=False),
        sa.Column("asked_at", sa.DateTime(timezone=True), nullable=False, index=True),
        sa.Column("guess", sa.String),
        sa.Column("confidence", sa.Float),
        sa.Column("sure", sa.Boolean, nullable=False),
        sa.Column("labelled", sa.Boolean, nullable=False),
        sa.Column("label", sa.String),
        sa.Column("helped", sa.Boolean),
        sa.Column("taught_at", sa.DateTime(timezone=True), index=True),
    )
