"""Mail, conversations, customers and replies."""

import sqlalchemy as sa
from alembic import op

from wenda_runtime.columns import SERIAL, UtcTime

revision = "0003"
down_revision = "0002"


def _owner(table: str) -> sa.Column[str]:
    key = sa.ForeignKey(f"{table}.id", ondelete="CASCADE")
    return sa.Column(f"{table}_id", sa.String, key, nullable=False, index=True)


def upgrade() -> None:
    op.create_table(
        "original",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("received_at", UtcTime, nullable=False),
        sa.Column("envelope_sender", sa.String, index=True),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "mail",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("received_at", UtcTime, nullable=False),
        sa.Column("conversation_id", sa.String, index=True),
        sa.Column("customer", sa.String, nullable=False, index=True),
        sa.Column("fingerprint", sa.String, nullable=False, index=True),
        sa.Column("message_id", sa.String, nullable=False, index=True),
        sa.Column("references", sa.String, nullable=False),
        sa.Column("subject", sa.String, nullable=False),
        sa.Column("topic", sa.String, nullable=False),
        sa.Column("question", sa.String, nullable=False),
        sa.Column("language", sa.String),
        sa.Column("action", sa.String, nullable=False),
        sa.Column("reason", sa.String, nullable=False),
        sa.Column("detail", sa.String, nullable=False),
        sa.Column("verdict", sa.JSON),
        sa.Index("ix_mail_action", "action", "received_at"),
    )
    op.create_table(
        "conversation",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("customer", sa.String, nullable=False, index=True),
        sa.Column("subject", sa.String, nullable=False),
        sa.Column("state", sa.String, nullable=False),
        sa.Column("reason", sa.String, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("opened_at", UtcTime, nullable=False),
        sa.Column("changed_at", UtcTime, nullable=False),
        sa.Column("assignee", sa.String),
        sa.Index("ix_conversation_state", "state", "changed_at", "reason"),
        sa.Index(
            "ix_conversation_assignee",
            "assignee",
            "state",
            "changed_at",
            sqlite_where=sa.text("assignee IS NOT NULL"),
            postgresql_where=sa.text("assignee IS NOT NULL"),
        ),
    )
    op.create_table(
        "note",
        sa.Column("id", SERIAL, primary_key=True),
        _owner("conversation"),
        sa.Column("author", sa.String, nullable=False),
        sa.Column("text", sa.String, nullable=False),
        sa.Column("created_at", UtcTime, nullable=False),
    )
    op.create_table(
        "search_text",
        sa.Column("number", SERIAL, primary_key=True),
        _owner("mail"),
        sa.Column("conversation_id", sa.String),
        sa.Column("words", sa.String, nullable=False),
    )
    op.create_table(
        "customer",
        sa.Column("address", sa.String, primary_key=True),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("first_seen_at", UtcTime, nullable=False),
        sa.Column("last_seen_at", UtcTime, nullable=False),
        sa.Column("undeliverable", sa.String),
    )
    op.create_table(
        "reply",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("conversation_id", sa.String, nullable=False, index=True),
        sa.Column("mail_id", sa.String, nullable=False),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("author", sa.String, nullable=False),
        sa.Column("recipient", sa.String, nullable=False),
        sa.Column("mailbox", sa.String, nullable=False),
        sa.Column("echoed_topic", sa.String),
        sa.Column("entries", sa.JSON, nullable=False),
        sa.Column("text", sa.String, nullable=False),
        sa.Column("state", sa.String, nullable=False, index=True),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("error", sa.String, nullable=False),
        sa.Column("created_at", UtcTime, nullable=False),
        sa.Column("sent_at", UtcTime),
        sa.Index("ix_reply_echoed_topic", "echoed_topic", "created_at"),
        sa.Index("ix_reply_mailbox", "mailbox", "created_at"),
    )
    op.create_table(
        "reply_file",
        sa.Column("id", SERIAL, primary_key=True),
        _owner("reply"),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "reply_tally",
        sa.Column("minute", UtcTime, primary_key=True),
        sa.Column("count", sa.Integer, nullable=False),
    )
    op.create_table(
        "template",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("source", sa.String, nullable=False),
    )
    op.create_table(
        "mailbox_cursor",
        sa.Column("mailbox", sa.String, primary_key=True),
        sa.Column("uid_validity", sa.BigInteger, nullable=False),
        sa.Column("last_uid", sa.BigInteger, nullable=False),
        sa.Column("not_before", UtcTime, nullable=False),
        sa.Column("newest_at", UtcTime, nullable=False),
    )
    op.create_table(
        "mailbox_connection",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("settings", sa.JSON, nullable=False),
    )
    op.create_table(
        "renewed_token",
        sa.Column("configured_digest", sa.String, primary_key=True),
        sa.Column("token", sa.String, nullable=False),
    )
