from typing import Any

import sqlalchemy as sa

from meltemi.database import RowId, asset_column, metadata
from meltemi_models.basics.periods import EARLIEST

series = sa.Table(
    "series",
    metadata,
    sa.Column("key", RowId, primary_key=True),
    asset_column(),
    sa.Column("variable", sa.Text, nullable=False),
    # The tags of the line protocol feed that writes it, so that a second feed cannot overwrite the first.
    sa.Column("tags", sa.JSON(none_as_null=True)),
    # Readings from before this are in chunks, and the others in rows.
    sa.Column("packed_until", sa.BigInteger, nullable=False, server_default=str(EARLIEST)),
    sa.UniqueConstraint("asset_key", "variable"),
    sqlite_autoincrement=True,
)

readings = sa.Table(
    "readings",
    metadata,
    sa.Column("series_key", RowId, primary_key=True),
    sa.Column("time", sa.BigInteger, primary_key=True),
    sa.Column("value", sa.Double, nullable=False),
    # When the batch came that brought this value.
    sa.Column("arrived_at", sa.BigInteger, nullable=False),
    sqlite_with_rowid=False,
)


def _chunk_columns() -> list[sa.Column[Any]]:
    """`encoding.py` says what they mean."""
    return [
        sa.Column("series_key", RowId, nullable=False),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("first_time", "last_time", "count", "step")),
        sa.Column("scale", sa.BigInteger, nullable=False),
        sa.Column("arrivals", sa.LargeBinary, nullable=False),
        sa.Column("runs", sa.Text, nullable=False),
    ]


reading_chunks = sa.Table(
    "reading_chunks", metadata, *_chunk_columns(), sa.PrimaryKeyConstraint("series_key", "first_time")
)

replaced_readings = sa.Table(
    "replaced_readings",
    metadata,
    sa.Column("replaced_at", sa.BigInteger, nullable=False),
    sa.Column("first_arrival", sa.BigInteger, nullable=False),
    *_chunk_columns(),
    sa.PrimaryKeyConstraint("series_key", "replaced_at", "first_time"),
)

# A cache: the days of series that come every few seconds, as models get them.
condensed_days = sa.Table(
    "condensed_days",
    metadata,
    sa.Column("series_key", RowId, primary_key=True),
    sa.Column("start_time", sa.BigInteger, primary_key=True),
    sa.Column("end_time", sa.BigInteger, nullable=False),
    sa.Column("basis", sa.Text, nullable=False),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

# These have no foreign key, which would be checked for every value stored and make a deletion one long transaction.
# A trigger lists each deleted series in `dropped_series` instead, and the worker clears away what it held.
BY_SERIES = (readings, reading_chunks, replaced_readings, condensed_days)
dropped_series = sa.Table(
    "dropped_series", metadata, sa.Column("series_key", RowId, primary_key=True, autoincrement=False)
)

# The unit in which each variable of pumping is kept, readings and plans alike, once one has been stated.
pumping_units = sa.Table(
    "pumping_units",
    metadata,
    asset_column(primary_key=True),
    sa.Column("variable", sa.Text, primary_key=True),
    sa.Column("unit", sa.Text, nullable=False),
)

# What line protocol brought that is no reading, counted by field and cause.
left_out = sa.Table(
    "left_out",
    metadata,
    asset_column(primary_key=True),
    sa.Column("field", sa.Text, primary_key=True),
    sa.Column("cause", sa.Text, primary_key=True),
    sa.Column("count", sa.BigInteger, nullable=False),
    sa.Column("last_time", sa.BigInteger, nullable=False),
    sa.Column("example", sa.Text, nullable=False),
)
