"""Sittings, their results, and each item's history."""

import sqlalchemy as sa
from alembic import op

from wenda_runtime.columns import SERIAL, UtcTime

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "sitting",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("bank", sa.String, nullable=False),
        sa.Column("sitting_id", sa.String, nullable=False),
        sa.Column("exam_id", sa.String, nullable=False),
        sa.Column("opened_at", UtcTime, nullable=False),
        sa.Column("closes_at", UtcTime),
        sa.Column("closed_at", UtcTime),
        sa.Column("withdrawn", sa.Boolean, nullable=False),
        sa.Column("points", sa.String, nullable=False),
        sa.Column("parts", sa.Integer, nullable=False),
        sa.Column("counted_parts", sa.Integer, nullable=False),
        sa.Column("position", sa.String),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("candidates", sa.Integer, nullable=False),
        sa.Column("outcome", sa.String),
        sa.UniqueConstraint("bank", "sitting_id", name="uq_sitting"),
    )
    op.create_table(
        "sitting_part",
        sa.Column("sitting", SERIAL, sa.ForeignKey("sitting.id"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("header", sa.String, nullable=False),
        sa.Column("cells", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "item_history",
        sa.Column("sitting", SERIAL, sa.ForeignKey("sitting.id"), primary_key=True),
        sa.Column("item", sa.String, primary_key=True),
        sa.Column("bank", sa.String, nullable=False),
        sa.Column("edition", sa.Integer, nullable=False),
        sa.Column("position", sa.String, nullable=False),
        sa.Column("findings", sa.String, nullable=False),
        sa.Column("ledger", sa.String, nullable=False),
        sa.Index("ix_item_history_item", "bank", "item", "edition", "position"),
    )
    op.create_table(
        "item_clearance",
        sa.Column("bank", sa.String, primary_key=True),
        sa.Column("item", sa.String, primary_key=True),
        sa.Column("edition", sa.Integer, primary_key=True),
        sa.Column("cleared_at", UtcTime, nullable=False),
    )
    op.create_table(
        "option_order",
        sa.Column("bank", sa.String, primary_key=True),
        sa.Column("exam_id", sa.String, primary_key=True),
        sa.Column("candidate", sa.String, primary_key=True),
        sa.Column("orders", sa.String, nullable=False),
    )
