"""Encrypt the servers and credentials of stored mailbox connections, and renewed OAuth tokens."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import context, op

revision = "0016"
down_revision = "0015"

CONNECTIONS = sa.table("mailbox_connection", sa.column("name", sa.String), sa.column("settings", sa.JSON))
TOKENS = sa.table("renewed_token", sa.column("configured_digest", sa.String), sa.column("token", sa.String))


def upgrade() -> None:
    encrypt = context.config.attributes["cipher"].encrypt
    connection_rows, token_rows = _remove_rows(CONNECTIONS), _remove_rows(TOKENS)
    if connection_rows or token_rows:
        context.config.attributes["has_erasure"] = True
    for row in connection_rows:
        settings = row["settings"]
        identity = {name: settings.pop(name) for name in ("address", "desk_name") if name in settings}
        row["settings"] = identity | {"encrypted": encrypt(json.dumps(settings))}
    op.bulk_insert(CONNECTIONS, connection_rows)
    op.bulk_insert(TOKENS, [row | {"token": encrypt(row["token"])} for row in token_rows])


def _remove_rows(table: sa.TableClause) -> list[dict[str, Any]]:
    """Empty `table` and return its rows. An update would leave the plaintext in PostgreSQL's data files."""
    connection = op.get_bind()
    rows = [dict(row) for row in connection.execute(sa.select(table)).mappings()]
    op.execute(f"TRUNCATE {table.name}" if connection.dialect.name == "postgresql" else sa.delete(table))
    return rows
