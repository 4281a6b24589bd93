"""Where each weather run came from, and a record of deleted ones."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("weather_runs", sa.Column("source", sa.Text(), nullable=False, server_default=""))
    op.add_column("weather_runs", sa.Column("fetched_for", sa.Text()))
    op.create_table(
        "weather_deletions",
        sa.Column("asset_key", ROW_ID, sa.ForeignKey("assets.key", ondelete="CASCADE"), primary_key=True),
        sa.Column("values_revised", sa.BigInteger(), primary_key=True),
        sa.Column("known_from", sa.BigInteger(), nullable=False),
    )
