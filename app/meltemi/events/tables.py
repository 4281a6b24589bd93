import sqlalchemy as sa

from meltemi.database import RowId, metadata

events = sa.Table(
    "events",
    metadata,
    sa.Column("key", RowId, primary_key=True),
    # A trigger counts it up in the order of commits. `key` is in the order of inserts, by which a reader would pass
    # over an event whose transaction was slow.
    sa.Column("id", sa.BigInteger, unique=True),
    sa.Column("time", sa.BigInteger, nullable=False, index=True),
    sa.Column("type", sa.Text, nullable=False),
    # The id stays when the asset is deleted, and the key goes, so that another asset of that id inherits nothing.
    sa.Column("asset_id", sa.Text),
    sa.Column("asset_key", RowId, sa.ForeignKey("assets.key", ondelete="SET NULL")),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("key_id", sa.Text),
    sa.Column("data", sa.JSON, nullable=False),
    sa.Index("ix_events_asset", "asset_key", "type", "id"),
    sa.Index("ix_events_type", "type", "id"),
)
