"""Predicted values of items, and each bank's latest round of prediction."""

import sqlalchemy as sa
from alembic import op

from wenda_runtime.columns import UtcTime

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "item_prediction",
        sa.Column("bank", sa.String, primary_key=True),
        sa.Column("item", sa.String, primary_key=True),
        sa.Column("edition", sa.Integer, nullable=False),
        sa.Column("predictions", sa.String, nullable=False),
    )
    op.create_table(
        "prediction_round",
        sa.Column("bank", sa.String, primary_key=True),
        sa.Column("started_at", UtcTime, nullable=False),
        sa.Column("bank_version", sa.Integer),
    )
