"""Banks, their items and their pictures."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "bank",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("edits", sa.Integer, nullable=False),
    )
    op.create_table(
        "item",
        sa.Column("bank", sa.String, sa.ForeignKey("bank.name"), primary_key=True),
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("authored", sa.String, nullable=False),
        sa.Column("measured", sa.String),
        sa.Column("reworded", sa.Boolean, nullable=False),
    )
    op.create_table(
        "staged_item",
        sa.Column("batch", sa.String, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("id", sa.String, nullable=False),
        sa.Column("authored", sa.String, nullable=False),
        sa.Column("change", sa.String, nullable=False),
    )
    op.create_table(
        "picture",
        sa.Column("bank", sa.String, primary_key=True),
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
