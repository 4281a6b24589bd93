import sqlalchemy as sa

from meltemi.database import asset_column, metadata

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
