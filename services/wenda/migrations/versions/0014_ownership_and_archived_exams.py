"""Record the owner of each bank, who saved each blueprint, and which exams are archived."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("exam", sa.Column("is_archived", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("blueprint", sa.Column("saved_by", sa.String, nullable=False, server_default=""))
    op.add_column("bank_grant", sa.Column("is_owner", sa.Boolean, nullable=False, server_default=sa.false()))
    # Who imported a bank was not recorded, so the owner is known only if a single user has a grant.
    grants = sa.table("bank_grant", sa.column("principal"), sa.column("bank"), sa.column("is_owner"))
    is_user = grants.c.principal.like("user:%")
    unshared_banks = (
        sa.select(grants.c.bank).where(is_user).group_by(grants.c.bank).having(sa.func.count() == 1)
    )
    op.execute(
        sa.update(grants)
        .where(is_user, grants.c.bank.in_(unshared_banks.correlate(None)))
        .values(is_owner=sa.true())
    )
