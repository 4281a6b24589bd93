import sqlalchemy as sa

from meltemi.database import asset_column, metadata

# A cache, so that a whole fleet's scores can be read at once. Any row can be deleted, and is then made again.
scorecards = sa.Table(
    "scorecards",
    metadata,
    asset_column(primary_key=True),
    sa.Column("scored_at", sa.BigInteger, nullable=False),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("scores", sa.JSON, nullable=False),
)
