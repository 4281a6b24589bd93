import sqlalchemy as sa

from meltemi.database import RowId, asset_column, metadata

assets = sa.Table(
    "assets",
    metadata,
    sa.Column("key", RowId, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("settings", sa.Text, nullable=False),
    sa.Column("created_at", sa.BigInteger, nullable=False),
    # Rises with every write to the asset.
    sa.Column("revision", sa.BigInteger, nullable=False, default=0),
    # Rises with each write that outdates a stored forecast: weather, champion, availability or settings.
    sa.Column("input_revision", sa.BigInteger, nullable=False, default=0),
    # How many values were added or changed, ever. Growth since a training calls for another.
    sa.Column("readings_written", sa.BigInteger, nullable=False, default=0),
    sa.Column("weather_written", sa.BigInteger, nullable=False, default=0),
    # JSON: for each change of gate, when it was made, and the zone and second of the day of the gate until then.
    sa.Column("former_gates", sa.Text, nullable=False, server_default="[]"),
    # How many values of the settled past were added, changed or deleted, ever. They outdate what was learnt from it.
    sa.Column("values_revised", sa.BigInteger, nullable=False, server_default="0"),
    sqlite_autoincrement=True,
)

# Keeps a member from being deleted. The weights are in the portfolio's settings.
asset_members = sa.Table(
    "asset_members",
    metadata,
    asset_column(primary_key=True),
    sa.Column("member_key", RowId, sa.ForeignKey("assets.key"), primary_key=True, index=True),
)

asset_stations = sa.Table(
    "asset_stations",
    metadata,
    asset_column(primary_key=True),
    sa.Column("station_key", RowId, sa.ForeignKey("assets.key"), primary_key=True, index=True),
)
