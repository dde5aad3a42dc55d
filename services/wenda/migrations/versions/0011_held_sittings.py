"""Sittings that wait for a teacher."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("sitting", sa.Column("held", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("sitting", sa.Column("accepted_parts", sa.Integer, nullable=False, server_default="0"))
