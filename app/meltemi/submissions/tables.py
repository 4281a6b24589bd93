import sqlalchemy as sa

from meltemi.database import RowId, asset_column, metadata

# None is ever changed, or deleted but with its asset. Its numbers are among the forecasts too, to be scored.
submissions = sa.Table(
    "submissions",
    metadata,
    sa.Column("key", RowId, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    asset_column(),
    # The delivery day, counted from 1970.
    sa.Column("day", sa.Integer, nullable=False),
    sa.Column("forecast_id", sa.Text),
    sa.Column("author", sa.Text, nullable=False),
    sa.Column("created_at", sa.BigInteger, nullable=False),
    # The answer that its author was given, as JSON compressed with zlib.
    sa.Column("document", sa.LargeBinary, nullable=False),
    sa.Index("ix_submissions_day", "asset_key", "day"),
    sqlite_autoincrement=True,
)
