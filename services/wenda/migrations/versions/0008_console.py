"""Users, tokens, shared banks and blueprints."""

import sqlalchemy as sa
from alembic import op

from wenda_runtime.columns import SERIAL, UtcTime

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "console_user",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("password_hash", sa.String, nullable=False),
        sa.Column("roles", sa.JSON, nullable=False),
        sa.Column("created_at", UtcTime, nullable=False),
    )
    op.create_table(
        "console_login",
        sa.Column("digest", sa.String, primary_key=True),
        sa.Column("name", sa.String, _named_in("console_user"), nullable=False, index=True),
        sa.Column("expires_at", UtcTime, nullable=False),
    )
    op.create_table(
        "login_attempt",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("name_digest", sa.String, nullable=False),
        sa.Column("address", sa.String, nullable=False),
        sa.Column("made_at", UtcTime, nullable=False),
    )
    op.create_table(
        "setup_link",
        sa.Column("digest", sa.String, primary_key=True),
        sa.Column("expires_at", UtcTime, nullable=False),
    )
    op.create_table(
        "api_token",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("digest", sa.String, nullable=False, index=True),
        sa.Column("created_at", UtcTime, nullable=False),
    )
    op.create_table(
        "bank_share",
        sa.Column("holder", sa.String, primary_key=True),
        sa.Column("bank", sa.String, primary_key=True),
    )
    op.create_table(
        "api_request",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("token", sa.String, _named_in("api_token"), nullable=False),
        sa.Column("bank", sa.String, nullable=False),
        sa.Column("digest", sa.String, nullable=False),
        sa.Column("created_at", UtcTime, nullable=False, index=True),
    )
    op.create_table(
        "viewer",
        sa.Column("name", sa.String, _named_in("console_user"), primary_key=True),
        sa.Column("conversation_id", sa.String, nullable=False),
        sa.Column("is_writing", sa.Boolean, nullable=False),
        sa.Column("seen_at", UtcTime, nullable=False),
    )
    op.create_table(
        "blueprint",
        sa.Column("bank", sa.String, primary_key=True),
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("content", sa.String, nullable=False),
        sa.Column("saved_at", UtcTime, nullable=False),
    )


def _named_in(table: str) -> sa.ForeignKey:
    return sa.ForeignKey(f"{table}.name", ondelete="CASCADE")
