import sqlalchemy as sa

from meltemi.database import RowId, asset_column, metadata

series = sa.Table(
    "series",
    metadata,
    sa.Column("key", RowId, primary_key=True),
    asset_column(),
    sa.Column("variable", sa.Text, nullable=False),
    # The tags of the line protocol feed that writes it, so that a second feed cannot overwrite the first.
    sa.Column("tags", sa.JSON(none_as_null=True)),
    sa.UniqueConstraint("asset_key", "variable"),
    sqlite_autoincrement=True,
)

# A trigger deletes a series' readings with it: a foreign key would be checked for every value stored.
readings = sa.Table(
    "readings",
    metadata,
    sa.Column("series_key", RowId, primary_key=True),
    sa.Column("time", sa.BigInteger, primary_key=True),
    sa.Column("value", sa.Double, nullable=False),
    sqlite_with_rowid=False,
)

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

rival_forecasts = sa.Table(
    "rival_forecasts",
    metadata,
    asset_column(primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("time", sa.BigInteger, primary_key=True),
    sa.Column("issued_at", sa.BigInteger, primary_key=True),
    sa.Column("value", sa.Double, nullable=False),
    sqlite_with_rowid=False,
)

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
)
