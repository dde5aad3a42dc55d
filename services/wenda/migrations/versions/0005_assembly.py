"""Exams, their items as issued, and exposure."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "exam",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("bank", sa.String, nullable=False),
        sa.Column("exam_id", sa.String, nullable=False),
        sa.Column("title", sa.String, nullable=False),
        sa.Column("delivery", sa.String, nullable=False),
        sa.Column("forms", sa.Integer, nullable=False),
        sa.Column("candidates", sa.Integer, nullable=False),
        sa.Column("issued_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("request", sa.String, nullable=False),
        sa.UniqueConstraint("bank", "exam_id", name="exam_name"),
    )
    op.create_table(
        "exam_part",
        sa.Column("exam", SERIAL, sa.ForeignKey("exam.id"), primary_key=True),
        sa.Column("part", sa.Integer, primary_key=True),
        sa.Column("outcome", sa.String, nullable=False),
    )
    op.create_table(
        "exam_item",
        sa.Column("exam", SERIAL, sa.ForeignKey("exam.id"), primary_key=True),
        sa.Column("item", sa.String, primary_key=True),
        sa.Column("content", sa.String, nullable=False),
    )
    op.create_table(
        "exposure",
        sa.Column("bank", sa.String, primary_key=True),
        sa.Column("item", sa.String, primary_key=True),
        sa.Column("papers", sa.Integer, nullable=False),
    )
