"""Chunks of readings, arrival times and corrections. No reading is moved here: the worker packs them later."""

import time
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
YEAR_1850 = sa.text("-3786825600")
DROP_SERIES = "INSERT INTO dropped_series VALUES (OLD.key)"


def upgrade() -> None:
    # What is stored already counts as imported now.
    now = sa.text(str(int(time.time())))
    op.execute("DROP VIEW readable_readings")
    op.add_column("series", sa.Column("packed_until", sa.BigInteger(), nullable=False, server_default=YEAR_1850))
    op.add_column("readings", sa.Column("arrived_at", sa.BigInteger(), nullable=False, server_default=now))
    op.create_table("reading_chunks", *_chunk_columns(), sa.PrimaryKeyConstraint("series_key", "first_time"))
    op.create_table(
        "replaced_readings",
        sa.Column("replaced_at", sa.BigInteger(), nullable=False),
        sa.Column("first_arrival", sa.BigInteger(), nullable=False),
        *_chunk_columns(),
        sa.PrimaryKeyConstraint("series_key", "replaced_at", "first_time"),
    )
    op.create_table("dropped_series", sa.Column("series_key", ROW_ID, primary_key=True, autoincrement=False))
    if op.get_bind().dialect.name == "sqlite":
        op.execute("DROP TRIGGER delete_readings")
        op.execute(f"CREATE TRIGGER drop_series AFTER DELETE ON series BEGIN {DROP_SERIES}; END")
        _create_view("datetime({}, 'unixepoch')", "json_each(run.value) v", place="v.key")
    else:
        body = f"BEGIN {DROP_SERIES}; RETURN NULL; END"
        op.execute("DROP FUNCTION delete_readings CASCADE")
        op.execute(f"CREATE FUNCTION drop_series() RETURNS trigger LANGUAGE plpgsql AS $$ {body} $$")
        op.execute("CREATE TRIGGER drop_series AFTER DELETE ON series FOR EACH ROW EXECUTE FUNCTION drop_series()")
        elements = "json_array_elements_text(run.value) WITH ORDINALITY v (value, n)"
        _create_view("to_timestamp({})", elements, place="(v.n - 1)", runs="CAST(c.runs AS json)")


def _chunk_columns() -> list[sa.Column[Any]]:
    return [
        sa.Column("series_key", ROW_ID, nullable=False),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("first_time", "last_time", "count", "step")),
        sa.Column("scale", sa.BigInteger(), nullable=False),
        sa.Column("arrivals", sa.LargeBinary(), nullable=False),
        sa.Column("runs", sa.Text(), nullable=False),
    ]


def _create_view(timestamp: str, elements: str, *, place: str, runs: str = "c.runs") -> None:
    """Each half names its series itself, so that a query for one asset unpacks no other's chunks."""
    named = "assets a JOIN series s ON s.asset_key = a.key"
    packed_time = timestamp.format(f"c.first_time + CAST(run.key AS bigint) + {place} * c.step")
    op.execute(
        "CREATE VIEW readable_readings AS "
        f"SELECT a.id AS asset, s.variable, {packed_time} AS time, CAST(v.value AS float8) / c.scale AS value "
        f"FROM {named} JOIN reading_chunks c ON c.series_key = s.key, json_each({runs}) run, {elements} "
        f"UNION ALL SELECT a.id, s.variable, {timestamp.format('r.time')}, r.value "
        f"FROM {named} JOIN readings r ON r.series_key = s.key"
    )
