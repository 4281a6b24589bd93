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
    # The provider or weather model, or empty.
    sa.Column("source", sa.Text, nullable=False, server_default=""),
    # Of a run that the feed fetched: the place and model that it asked for.
    sa.Column("fetched_for", sa.Text),
    # The digest of its layout, or null until the worker has described a batch of an earlier release.
    sa.Column("layout", sa.Text),
    sa.Index("ix_weather_runs_issued", "asset_key", "issued_at"),
    # With all that it takes to choose batches, which SQLite would otherwise find behind each one's values.
    sa.Index(
        "ix_weather_runs_reach", "asset_key", "last_time", "issued_at", "first_time", "digest", "layout", "source"
    ),
    sqlite_autoincrement=True,
)

# Tells which versions were fitted on weather that is gone. A station's deletion has a row for each of its users too.
weather_deletions = sa.Table(
    "weather_deletions",
    metadata,
    asset_column(primary_key=True),
    # The asset's count just after the deletion.
    sa.Column("values_revised", sa.BigInteger, primary_key=True),
    sa.Column("known_from", sa.BigInteger, nullable=False),
)
