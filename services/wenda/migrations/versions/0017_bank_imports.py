"""The history of question imports, drafts, and archived items and banks."""

import sqlalchemy as sa
from alembic import op

from wenda_runtime.columns import UtcTime

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.add_column("bank", sa.Column("is_archived", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("item", sa.Column("draft", sa.String))
    for name in ("is_archived", "is_edited"):
        op.add_column("item", sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("item", sa.Column("undone_edition", sa.Integer, nullable=False, server_default="0"))
    # Only editions after the first are stored. It is unknown whether a teacher or a file made them.
    item = sa.table("item", sa.column("authored", sa.String), sa.column("is_edited", sa.Boolean))
    op.execute(item.update().where(item.c.authored.contains('"edition":')).values(is_edited=True))

    op.drop_table("staged_item")  # It holds only the leftovers of interrupted imports.
    op.create_table(
        "bank_import",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("bank", sa.String, nullable=False, index=True),
        sa.Column("file_name", sa.String, nullable=False),
        sa.Column("principal", sa.String, nullable=False),
        sa.Column("created_at", UtcTime, nullable=False),
        sa.Column("state", sa.String, nullable=False),
        sa.Column("edit_count", sa.Integer, nullable=False),
        sa.Column("counts", sa.String, nullable=False),
        sa.Column("problems", sa.String, nullable=False),
    )
    op.create_table(
        "import_entry",
        sa.Column("import_id", sa.String, sa.ForeignKey("bank_import.id"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        *(
            sa.Column(name, sa.String, nullable=False)
            for name in ("item_id", "file_id", "location", "source_text", "outcome")
        ),
        sa.Column("is_base", sa.Boolean, nullable=False),
        *(sa.Column(name, sa.String) for name in ("warning", "remark", "change", "draft")),
        *(sa.Column(name, sa.String) for name in ("parsed", "merged", "overwritten", "previous")),
        sa.Column("previous_draft", sa.String),
        sa.Column("previous_measured", sa.String),
        sa.Column("previous_reworded", sa.Boolean),
    )
    op.create_table(
        "import_image",
        sa.Column("import_id", sa.String, sa.ForeignKey("bank_import.id"), primary_key=True),
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
