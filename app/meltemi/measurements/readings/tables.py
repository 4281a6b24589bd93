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
