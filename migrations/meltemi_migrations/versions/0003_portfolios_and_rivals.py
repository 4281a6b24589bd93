"""The members of portfolios, rival forecasts, and each asset's recent scores."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _asset_key() -> sa.Column[int]:
    return sa.Column("asset_key", ROW_ID, sa.ForeignKey("assets.key", ondelete="CASCADE"), primary_key=True)


def upgrade() -> None:
    op.create_table(
        "asset_members",
        _asset_key(),
        sa.Column("member_key", ROW_ID, sa.ForeignKey("assets.key"), primary_key=True, index=True),
    )
    op.create_table(
        "rival_forecasts",
        _asset_key(),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("time", sa.BigInteger(), primary_key=True),
        sa.Column("issued_at", sa.BigInteger(), primary_key=True),
        sa.Column("value", sa.Double(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "scorecards",
        _asset_key(),
        sa.Column("scored_at", sa.BigInteger(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("scores", sa.JSON(), nullable=False),
    )
