import sqlalchemy as sa

from meltemi.database import RowId, asset_column, metadata

forecasts = sa.Table(
    "forecasts",
    metadata,
    sa.Column("key", RowId, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    asset_column(),
    sa.Column("source", sa.Text, nullable=False),
    # `routine`, `asked`, or `named` for one that is not served, since it may not be the champion's.
    sa.Column("occasion", sa.Text, nullable=False),
    sa.Column("issued_at", sa.BigInteger, nullable=False),
    sa.Column("start_time", sa.BigInteger, nullable=False),
    sa.Column("end_time", sa.BigInteger, nullable=False),
    sa.Column("grid", sa.Text, nullable=False),
    # It is outdated once the asset's input revision has moved on, or a weather run that was stored early becomes known.
    sa.Column("input_revision", sa.BigInteger, nullable=False),
    sa.Column("outdated_at", sa.BigInteger, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("model", sa.Text, nullable=False),
    # Why it is as it is. A forecast that has none here has bare notes in its content.
    sa.Column("reasons", sa.JSON(none_as_null=True)),
    # JSON: the model and, where `packed` is null, a list for the value, each quantile, the baseline and each extra.
    sa.Column("content", sa.Text, nullable=False),
    sa.Column("packed", sa.LargeBinary),
    sa.Index("ix_forecasts_issued", "asset_key", "source", "issued_at"),
    sa.Index("ix_forecasts_reach", "asset_key", "source", "end_time"),
    sqlite_autoincrement=True,
)
