import sqlalchemy as sa

from meltemi.database import RowId, asset_column, metadata

# `default` has a row only once it has been changed.
models = sa.Table(
    "models",
    metadata,
    asset_column(primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("method", sa.Text, nullable=False),
    sa.Column("parameters", sa.JSON, nullable=False),
)

versions = sa.Table(
    "versions",
    metadata,
    sa.Column("key", RowId, primary_key=True),
    asset_column(),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("method", sa.Text, nullable=False),
    sa.Column("parameters", sa.JSON, nullable=False),
    sa.Column("job_id", sa.Text, nullable=False),
    sa.Column("as_of", sa.BigInteger, nullable=False),
    sa.Column("trained_at", sa.BigInteger, nullable=False),
    sa.Column("start_time", sa.BigInteger, nullable=False),
    sa.Column("end_time", sa.BigInteger, nullable=False),
    sa.Column("weather", sa.Text, nullable=False),
    sa.Column("validation", sa.JSON, nullable=False),
    # The model that automatic choice served just before this version.
    sa.Column("incumbent", sa.Text),
    # The asset as it was, to tell whether the version still fits it.
    sa.Column("grid", sa.Text, nullable=False),
    sa.Column("readings_written", sa.BigInteger, nullable=False),
    sa.Column("weather_written", sa.BigInteger, nullable=False),
    sa.Column("values_revised", sa.BigInteger, nullable=False, server_default="0"),
    # With the method, parameters and `as_of`, what it is fitted again from. Where null, the present ones are taken.
    sa.Column("settings", sa.JSON(none_as_null=True)),
    sa.Column("members", sa.JSON(none_as_null=True)),
    # Of its fitted bytes, which are a cache. The signature is empty once they have been dropped.
    sa.Column("runtime", sa.Text, nullable=False),
    sa.Column("signature", sa.Text, nullable=False),
    sa.Column("refitted_at", sa.BigInteger),
    # Why it could not be loaded when it was last asked for, and why it could not be fitted again either.
    sa.Column("fault", sa.Text),
    sa.Column("refit_error", sa.Text),
    sa.UniqueConstraint("asset_key", "model", "number"),
    sa.Index("ix_versions_as_of", "asset_key", "model", "as_of"),
    sqlite_autoincrement=True,
)

fitted = sa.Table(
    "fitted",
    metadata,
    sa.Column("version_key", RowId, sa.ForeignKey("versions.key", ondelete="CASCADE"), primary_key=True),
    sa.Column("packed", sa.LargeBinary, nullable=False),
)

# What is too long to read with every version: what the fit learnt, and its validation errors as columns.
findings = sa.Table(
    "findings",
    metadata,
    sa.Column("version_key", RowId, sa.ForeignKey("versions.key", ondelete="CASCADE"), primary_key=True),
    sa.Column("errors", sa.JSON, nullable=False),
    sa.Column("details", sa.JSON, nullable=False),
)

# Every pin ever made, so that a replay knows which held at its time. A row without a model ends the last one.
pins = sa.Table(
    "pins",
    metadata,
    sa.Column("key", RowId, primary_key=True),
    asset_column(index=True),
    sa.Column("since", sa.BigInteger, nullable=False),
    sa.Column("model", sa.Text),
    sa.Column("number", sa.Integer),
)
