"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
DELETE_READINGS = "DELETE FROM readings WHERE series_key = OLD.key"


def upgrade() -> None:
    _create_tables()
    if op.get_bind().dialect.name == "sqlite":
        time = "datetime(r.time, 'unixepoch')"
        op.execute(f"CREATE TRIGGER delete_readings AFTER DELETE ON series BEGIN {DELETE_READINGS}; END")
    else:
        time = "to_timestamp(r.time)"
        body = f"BEGIN {DELETE_READINGS}; RETURN NULL; END"
        op.execute(f"CREATE FUNCTION delete_readings() RETURNS trigger LANGUAGE plpgsql AS $$ {body} $$")
        op.execute(
            "CREATE TRIGGER delete_readings AFTER DELETE ON series FOR EACH ROW EXECUTE FUNCTION delete_readings()"
        )
    op.execute(
        f"CREATE VIEW readable_readings AS SELECT a.id AS asset, s.variable, {time} AS time, r.value "
        "FROM readings r JOIN series s ON s.key = r.series_key JOIN assets a ON a.key = s.asset_key"
    )


def _create_tables() -> None:
    op.create_table(
        "assets",
        sa.Column("key", ROW_ID, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("settings", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("basis", sa.BigInteger(), nullable=False),
        sa.Column("readings_written", sa.BigInteger(), nullable=False),
        sa.Column("weather_written", sa.BigInteger(), nullable=False),
        sa.Column("holds_data", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "deployment",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "keys",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("assets", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("revoked_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("digest"),
    )
    op.create_table(
        "readings",
        sa.Column("series_key", ROW_ID, nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("series_key", "time", postgresql_include=["value"]),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("seen_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "asset_stations",
        sa.Column("asset_key", ROW_ID, nullable=False),
        sa.Column("station_key", ROW_ID, nullable=False),
        sa.ForeignKeyConstraint(["asset_key"], ["assets.key"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(
            ["station_key"],
            ["assets.key"],
        ),
        sa.PrimaryKeyConstraint("asset_key", "station_key"),
    )
    op.create_index(op.f("ix_asset_stations_station_key"), "asset_stations", ["station_key"], unique=False)
    op.create_table(
        "availability",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("asset_key", ROW_ID, nullable=False),
        sa.Column("start_time", sa.BigInteger(), nullable=False),
        sa.Column("end_time", sa.BigInteger(), nullable=False),
        sa.Column("capacity", sa.Double(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("announced_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["asset_key"], ["assets.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_availability_asset_key"), "availability", ["asset_key"], unique=False)
    op.create_table(
        "forecasts",
        sa.Column("key", ROW_ID, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("asset_key", ROW_ID, nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("occasion", sa.Text(), nullable=False),
        sa.Column("issued_at", sa.BigInteger(), nullable=False),
        sa.Column("start_time", sa.BigInteger(), nullable=False),
        sa.Column("end_time", sa.BigInteger(), nullable=False),
        sa.Column("grid", sa.Text(), nullable=False),
        sa.Column("basis", sa.BigInteger(), nullable=False),
        sa.Column("outdated_at", sa.BigInteger(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("content", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["asset_key"], ["assets.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_forecasts_issued", "forecasts", ["asset_key", "source", "issued_at"], unique=False)
    op.create_index("ix_forecasts_reach", "forecasts", ["asset_key", "source", "end_time"], unique=False)
    op.create_table(
        "jobs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("asset_key", ROW_ID, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("arguments", sa.JSON(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("progress", sa.Double(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("result", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("finished_at", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["asset_key"], ["assets.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_jobs_asset", "jobs", ["asset_key", "kind", "created_at"], unique=False)
    op.create_index(op.f("ix_jobs_finished_at"), "jobs", ["finished_at"], unique=False)
    op.create_table(
        "models",
        sa.Column("asset_key", ROW_ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("parameters", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["asset_key"], ["assets.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("asset_key", "name"),
    )
    op.create_table(
        "pins",
        sa.Column("key", ROW_ID, nullable=False),
        sa.Column("asset_key", ROW_ID, nullable=False),
        sa.Column("since", sa.BigInteger(), nullable=False),
        sa.Column("model", sa.Text(), nullable=True),
        sa.Column("number", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(["asset_key"], ["assets.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index(op.f("ix_pins_asset_key"), "pins", ["asset_key"], unique=False)
    op.create_table(
        "series",
        sa.Column("key", ROW_ID, nullable=False),
        sa.Column("asset_key", ROW_ID, nullable=False),
        sa.Column("variable", sa.Text(), nullable=False),
        sa.Column("tags", sa.JSON(none_as_null=True), nullable=True),
        sa.ForeignKeyConstraint(["asset_key"], ["assets.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("asset_key", "variable"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "versions",
        sa.Column("key", ROW_ID, nullable=False),
        sa.Column("asset_key", ROW_ID, nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("parameters", sa.JSON(), nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("as_of", sa.BigInteger(), nullable=False),
        sa.Column("trained_at", sa.BigInteger(), nullable=False),
        sa.Column("start_time", sa.BigInteger(), nullable=False),
        sa.Column("end_time", sa.BigInteger(), nullable=False),
        sa.Column("weather", sa.Text(), nullable=False),
        sa.Column("validation", sa.JSON(), nullable=False),
        sa.Column("incumbent", sa.Text(), nullable=True),
        sa.Column("grid", sa.Text(), nullable=False),
        sa.Column("site_digest", sa.Text(), nullable=False),
        sa.Column("readings_written", sa.BigInteger(), nullable=False),
        sa.Column("weather_written", sa.BigInteger(), nullable=False),
        sa.Column("runtime", sa.Text(), nullable=False),
        sa.Column("signature", sa.Text(), nullable=False),
        sa.Column("fault", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["asset_key"], ["assets.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("asset_key", "model", "number"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_versions_as_of", "versions", ["asset_key", "model", "as_of"], unique=False)
    op.create_table(
        "weather_runs",
        sa.Column("key", ROW_ID, nullable=False),
        sa.Column("asset_key", ROW_ID, nullable=False),
        sa.Column("issued_at", sa.BigInteger(), nullable=False),
        sa.Column("first_time", sa.BigInteger(), nullable=False),
        sa.Column("last_time", sa.BigInteger(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("columns", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["asset_key"], ["assets.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("key"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_weather_runs_issued", "weather_runs", ["asset_key", "issued_at"], unique=False)
    op.create_index("ix_weather_runs_reach", "weather_runs", ["asset_key", "last_time"], unique=False)
    op.create_table(
        "fitted",
        sa.Column("version_key", ROW_ID, nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["version_key"], ["versions.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("version_key"),
    )
