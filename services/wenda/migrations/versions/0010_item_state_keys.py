"""Rename the keys of the JSON documents in `item_history.calibration_state`."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

KEY_NAMES = {
    "belief": "posterior",
    "key_is_doubted": "is_key_suspect",
    "scale": "scale_id",
    "steps": "step_count",
    "guessing": "has_guessing",
}


def upgrade() -> None:
    # Replacing text is safe: the only string values in these documents are model names and hexadecimal ids.
    column = sa.column("calibration_state", sa.String)
    document: sa.ColumnElement[str] = column
    for old_name, new_name in KEY_NAMES.items():
        document = sa.func.replace(document, f'"{old_name}":', f'"{new_name}":')
    op.execute(sa.update(sa.table("item_history", column)).values(calibration_state=document))
