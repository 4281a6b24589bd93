import sqlalchemy as sa

from meltemi.database import RowId, metadata

webhooks = sa.Table(
    "webhooks",
    metadata,
    sa.Column("key", RowId, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("url", sa.Text, nullable=False),
    sa.Column("types", sa.JSON, nullable=False),
    sa.Column("assets", sa.JSON(none_as_null=True)),
    # Its secret is made from this and the deployment's, so that the database alone cannot sign.
    sa.Column("seed", sa.Text, nullable=False),
    sa.Column("created_at", sa.BigInteger, nullable=False),
    # The id of the last event that has been considered for it.
    sa.Column("read_to", sa.BigInteger, nullable=False),
    # A receiver that is overloaded is left alone until then.
    sa.Column("paused_until", sa.BigInteger, nullable=False, default=0),
    # Why it is off.
    sa.Column("disabled", sa.Text),
    sqlite_autoincrement=True,
)

deliveries = sa.Table(
    "deliveries",
    metadata,
    sa.Column("webhook_key", RowId, sa.ForeignKey("webhooks.key", ondelete="CASCADE"), primary_key=True),
    sa.Column("event_id", sa.BigInteger, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("created_at", sa.BigInteger, nullable=False, index=True),
    sa.Column("status", sa.Text, nullable=False, default="pending"),
    sa.Column("attempts", sa.Integer, nullable=False, default=0),
    # Null unless it is pending.
    sa.Column("next_attempt_at", sa.BigInteger),
    sa.Column("last_attempt_at", sa.BigInteger),
    sa.Column("status_code", sa.Integer),
    sa.Column("error", sa.Text),
    sa.Index("ix_deliveries_due", "webhook_key", "next_attempt_at", "event_id"),
)
