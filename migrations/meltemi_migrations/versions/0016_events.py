"""The log of events, numbered in the order in which their transactions commit."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"

RowId = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
NUMBER = "UPDATE events SET id = (SELECT coalesce(max(id), 0) + 1 FROM events) WHERE key = NEW.key;"
# Events that come from a backup have their numbers.
EACH_NEW = "FOR EACH ROW WHEN (NEW.id IS NULL)"
EVENTS_LOCK = 0x6D656C76


def upgrade() -> None:
    op.create_table(
        "events",
        sa.Column("key", RowId, primary_key=True),
        sa.Column("id", sa.BigInteger(), unique=True),
        sa.Column("time", sa.BigInteger(), nullable=False, index=True),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("asset_id", sa.Text()),
        sa.Column("asset_key", RowId, sa.ForeignKey("assets.key", ondelete="SET NULL")),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("key_id", sa.Text()),
        sa.Column("data", sa.JSON(), nullable=False),
    )
    op.create_index("ix_events_asset", "events", ["asset_key", "type", "id"])
    op.create_index("ix_events_type", "events", ["type", "id"])
    if op.get_bind().dialect.name == "sqlite":
        op.execute(f"CREATE TRIGGER number_event AFTER INSERT ON events {EACH_NEW} BEGIN {NUMBER} END")
        return
    # Deferred, so that the lock is the last one taken and is held only within COMMIT: no client can keep it.
    op.execute(
        "CREATE FUNCTION number_event() RETURNS trigger LANGUAGE plpgsql AS "
        f"$$ BEGIN PERFORM pg_advisory_xact_lock({EVENTS_LOCK}); {NUMBER} RETURN NULL; END $$"
    )
    op.execute(
        "CREATE CONSTRAINT TRIGGER number_event AFTER INSERT ON events DEFERRABLE INITIALLY DEFERRED "
        f"{EACH_NEW} EXECUTE FUNCTION number_event()"
    )
