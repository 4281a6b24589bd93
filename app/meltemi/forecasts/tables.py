import sqlalchemy as sa

from meltemi.database import RowId, asset_column, metadata

forecasts = sa.Table(
    "forecasts",
    metadata,
    sa.Column("key", RowId, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    asset_column(),
    # `live`, `replay`, or `submitted` for the copy of a day that a submission froze, adjustments included.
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

# They lie over an asset's forecasts, in the order of their keys. None is ever deleted but with its asset.
adjustments = sa.Table(
    "adjustments",
    metadata,
    sa.Column("key", RowId, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    asset_column(),
    sa.Column("start_time", sa.BigInteger, nullable=False),
    sa.Column("end_time", sa.BigInteger, nullable=False),
    sa.Column("operation", sa.Text, nullable=False),
    sa.Column("amount", sa.Double, nullable=False),
    # The asset's step then, in seconds, since an amount of energy is that of one interval.
    sa.Column("step", sa.BigInteger, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("author", sa.Text, nullable=False),
    sa.Column("created_at", sa.BigInteger, nullable=False),
    sa.Column("withdrawn_by", sa.Text),
    sa.Column("withdrawn_at", sa.BigInteger),
    # The asset's, when it was made or withdrawn. The greatest tells whether any has changed.
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Index("ix_adjustments_reach", "asset_key", "end_time"),
    sa.Index("ix_adjustments_revision", "asset_key", "revision"),
    sqlite_autoincrement=True,
)
