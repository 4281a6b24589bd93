"""What a version is fitted again from, and the coded reasons of a forecast."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for table in ("assets", "versions"):
        op.add_column(table, sa.Column("values_revised", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("versions", sa.Column("settings", sa.JSON()))
    op.add_column("versions", sa.Column("members", sa.JSON()))
    op.add_column("versions", sa.Column("refitted_at", sa.BigInteger()))
    op.add_column("versions", sa.Column("refit_error", sa.Text()))
    op.drop_column("versions", "site_digest")
    # A fault now asks for a refit, and no longer marks bytes as dropped.
    op.execute("UPDATE versions SET fault = NULL")
    op.execute("UPDATE versions SET signature = '' WHERE key NOT IN (SELECT version_key FROM fitted)")
    op.add_column("forecasts", sa.Column("reasons", sa.JSON()))
