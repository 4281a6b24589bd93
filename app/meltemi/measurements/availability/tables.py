import sqlalchemy as sa

from meltemi.database import asset_column, metadata

availability = sa.Table(
    "availability",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    asset_column(index=True),
    sa.Column("start_time", sa.BigInteger, nullable=False),
    sa.Column("end_time", sa.BigInteger, nullable=False),
    sa.Column("capacity", sa.Double),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("announced_at", sa.BigInteger, nullable=False),
    sa.Column("available", sa.Double),
)
