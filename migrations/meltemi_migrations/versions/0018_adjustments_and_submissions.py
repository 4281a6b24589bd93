"""Adjustments of forecasts, and the days that were submitted."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"

ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _create(name: str, *columns: sa.schema.SchemaItem) -> None:
    op.create_table(
        name,
        sa.Column("key", ROW_ID, primary_key=True),
        sa.Column("id", sa.Text(), nullable=False, unique=True),
        sa.Column("asset_key", ROW_ID, sa.ForeignKey("assets.key", ondelete="CASCADE"), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        *columns,
        sqlite_autoincrement=True,
    )


def upgrade() -> None:
    _create(
        "adjustments",
        sa.Column("start_time", sa.BigInteger(), nullable=False),
        sa.Column("end_time", sa.BigInteger(), nullable=False),
        sa.Column("operation", sa.Text(), nullable=False),
        sa.Column("amount", sa.Double(), nullable=False),
        sa.Column("step", sa.BigInteger(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("withdrawn_by", sa.Text()),
        sa.Column("withdrawn_at", sa.BigInteger()),
        sa.Column("revision", sa.BigInteger(), nullable=False),
    )
    op.create_index("ix_adjustments_reach", "adjustments", ["asset_key", "end_time"])
    op.create_index("ix_adjustments_revision", "adjustments", ["asset_key", "revision"])
    _create(
        "submissions",
        sa.Column("day", sa.Integer(), nullable=False),
        sa.Column("forecast_id", sa.Text()),
        sa.Column("document", sa.LargeBinary(), nullable=False),
    )
    op.create_index("ix_submissions_day", "submissions", ["asset_key", "day"])
