"""The inputs and outputs of a bank's joint calibration. Each item's state starts as its last sitting's."""

import sqlalchemy as sa
from alembic import op

from wenda_runtime.columns import SERIAL

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.create_table(
        "sitting_evidence",
        sa.Column("sitting", SERIAL, sa.ForeignKey("sitting.id"), primary_key=True),
        sa.Column("bank", sa.String, nullable=False, index=True),
        sa.Column("population", sa.String, nullable=False),
        sa.Column("item_statistics", sa.String, nullable=False),
        sa.Column("cells", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "item_state",
        sa.Column("bank", sa.String, primary_key=True),
        sa.Column("item", sa.String, primary_key=True),
        sa.Column("edition", sa.Integer, primary_key=True),
        sa.Column("state", sa.String, nullable=False),
    )
    op.execute("""
        INSERT INTO item_state (bank, item, edition, state)
        SELECT bank, item, edition, calibration_state
        FROM (
            SELECT *, row_number() OVER (PARTITION BY bank, item, edition ORDER BY position DESC) AS recency
            FROM item_history
        ) AS history
        WHERE recency = 1
    """)
