import sqlalchemy as sa

from meltemi.database import RowId, asset_column, metadata

# One batch of one run, as columnar JSON. Later batches of the run are merged with it on reading.
weather_runs = sa.Table(
    "weather_runs",
    metadata,
    sa.Column("key", RowId, primary_key=True),
    asset_column(),
    sa.Column("issued_at", sa.BigInteger, nullable=False),
    sa.Column("first_time", sa.BigInteger, nullable=False),
    sa.Column("last_time", sa.BigInteger, nullable=False),
    sa.Column("digest", sa.Text, nullable=False),
    sa.Column("columns", sa.Text, nullable=False),
    sa.Index("ix_weather_runs_issued", "asset_key", "issued_at"),
    sa.Index("ix_weather_runs_reach", "asset_key", "last_time"),
    sqlite_autoincrement=True,
)
