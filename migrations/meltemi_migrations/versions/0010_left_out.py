"""Counts of what line protocol brought that is no reading."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "left_out",
        sa.Column("asset_key", ROW_ID, sa.ForeignKey("assets.key", ondelete="CASCADE"), primary_key=True),
        sa.Column("field", sa.Text(), primary_key=True),
        sa.Column("cause", sa.Text(), primary_key=True),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.Column("last_time", sa.BigInteger(), nullable=False),
        sa.Column("example", sa.Text(), nullable=False),
    )
