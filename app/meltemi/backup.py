"""A whole deployment as one file, and back into an empty database of either kind.

The file is a zip of `manifest.json`, the secrets, and each table as an Arrow stream.
"""

import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import orjson
import pyarrow as pa
import sqlalchemy as sa

from meltemi.database import Database, metadata
from meltemi.deployment import Deployment, alone, deployment_facts, migrate, revision_of, upgrade
from meltemi.jobs.queue import UNFINISHED, enqueue
from meltemi.jobs.tables import jobs
from meltemi.measurements.readings.rows import restore_rows
from meltemi.measurements.readings.store import count_readings
from meltemi.measurements.readings.tables import BY_SERIES, series
from meltemi.problems import Conflict, Invalid
from meltemi.settings import Settings

# These tell of running processes or of what was deleted, or can be made again.
LEFT_OUT = ("workers", "scorecards", "dropped_series", "condensed_days")
ROWS_AT_ONCE = {"readings": 100_000, "fitted": 10}
ARROW_TYPES = {int: pa.int64(), float: pa.float64(), bool: pa.bool_(), bytes: pa.binary(), str: pa.string()}


def back_up(deployment: Deployment, path: Path) -> dict[str, int]:
    """As of one moment, while the service runs. The file appears whole or not at all. It counts what it holds."""
    if path.exists() and not _is_backup(path):
        raise Conflict(f"{path} exists and is no backup, so it is not overwritten: choose another name")
    if not path.parent.is_dir():
        raise Invalid(f"there is no folder {path.parent}: make it first")
    _define_tables()
    with TemporaryDirectory(dir=path.parent, prefix=".meltemi-") as folder:
        draft = Path(folder) / "backup"
        draft.touch(mode=0o600)
        with deployment.database.snapshot() as connection, zipfile.ZipFile(draft, "w") as archive:
            tables = [table for table in metadata.sorted_tables if table.name not in LEFT_OUT]
            counts = {str(table.name): _write(connection, table, archive) for table in tables}
            manifest = {"revision": revision_of(connection), "rows": counts}
            archive.writestr("manifest.json", orjson.dumps(manifest))
            counts = _with_packed(connection, counts)
            archive.writestr("secret", deployment.secret)
            if deployment.settings.admin_key is None and deployment.settings.file("admin.key").exists():
                archive.writestr("admin.key", deployment.admin_key)
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    return counts


def _define_tables() -> None:
    """Every subject's, so that a new one cannot be forgotten."""
    package = Path(__file__).parent
    for file in package.rglob("tables.py"):
        import_module(".".join(("meltemi", *file.relative_to(package).with_suffix("").parts)))


def _with_packed(connection: sa.Connection, rows: dict[str, int]) -> dict[str, int]:
    return rows | {"readings": count_readings(connection, sa.select(series.c.key))}


def _is_backup(path: Path) -> bool:
    return zipfile.is_zipfile(path) and all(zipfile.Path(path, name).exists() for name in ("manifest.json", "secret"))


def _write(connection: sa.Connection, table: sa.Table, archive: zipfile.ZipFile) -> int:
    columns = [sa.cast(each, sa.Text).label(each.name) if isinstance(each.type, sa.JSON) else each for each in table.c]
    schema, count = pa.schema([(each.name, ARROW_TYPES[each.type.python_type]) for each in columns]), 0
    query = sa.select(*columns).order_by(*table.primary_key)
    if table in BY_SERIES:
        # A deleted series may not have been cleared away yet, and its key could be given out again after a restore.
        query = query.where(table.c.series_key.in_(sa.select(series.c.key)))
    result = connection.execute(query, execution_options={"yield_per": ROWS_AT_ONCE.get(table.name, 500)})
    with (
        archive.open(f"{table.name}.arrow", "w", force_zip64=True) as member,
        pa.ipc.new_stream(member, schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as stream,
    ):
        for rows in result.partitions():
            stream.write(pa.record_batch(list(zip(*rows, strict=True)), schema))
            count += len(rows)
    return count


def restore(path: Path) -> dict[str, int]:
    """All or nothing. The tables are made as the backup's release had them, filled, and then migrated."""
    deployment = Deployment(Settings())
    with _opened(path) as archive, alone(deployment.database):
        manifest = orjson.loads(archive.read("manifest.json"))
        with deployment.database.write() as connection:
            if revision_of(connection) is not None:
                raise Conflict(
                    "this database has been used, and a restore never overwrites one: "
                    "name a new one with MELTEMI_DATABASE_URL or MELTEMI_DATA_DIR"
                )
            upgrade(connection, manifest["revision"])
            for name, count in manifest["rows"].items():
                if _fill(connection, sa.Table(name, sa.MetaData(), autoload_with=connection), archive) != count:
                    raise zipfile.BadZipFile(f"{name} has not the {count:,} rows that it should")
            connection.execute(deployment_facts.delete().filter_by(name="schemas"))
            _keep_secrets(deployment.settings, archive)
        migrate(deployment.database)
        _queue_unfinished(deployment.database)
    with deployment.database.read() as connection:
        return _with_packed(connection, manifest["rows"])


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            if not _is_backup(path) or archive.testzip():
                raise zipfile.BadZipFile("a part is missing or altered")
            yield archive
    except (zipfile.BadZipFile, pa.ArrowException) as error:
        raise Invalid(f"{path} is not a whole backup of Meltemi ({error}). Nothing was restored") from None


def _fill(connection: sa.Connection, table: sa.Table, archive: zipfile.ZipFile) -> int:
    documents = [column for column in table.c if isinstance(column.type, sa.JSON)]
    for column in documents:
        column.type = sa.JSON(none_as_null=True)
    count = 0
    with archive.open(f"{table.name}.arrow") as member:
        for batch in pa.ipc.open_stream(member):
            count += len(batch)
            if table.name == "readings":
                restore_rows(connection, [np.asarray(column) for column in batch.columns])
                continue
            rows = batch.to_pylist()
            parsed = [row | {c.name: row[c.name] and orjson.loads(row[c.name]) for c in documents} for row in rows]
            connection.execute(table.insert(), parsed)
    if "key" in table.c and connection.dialect.name == "postgresql":
        sequence = sa.func.pg_get_serial_sequence(table.name, "key")
        connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(table.c.key))))
    return count


def _keep_secrets(settings: Settings, archive: zipfile.ZipFile) -> None:
    """An admin key that this place already has stays. Another secret would make every stored model unusable."""
    secret = archive.read("secret").decode()
    if settings.given_or_kept(settings.secret, "secret", secret) != secret:
        raise Conflict(
            "the secret here is not the backup's: unset MELTEMI_SECRET or use a new data folder, "
            "and the backup's is put there. Nothing was restored"
        )
    if "admin.key" in archive.namelist():
        settings.given_or_kept(settings.admin_key, "admin.key", archive.read("admin.key").decode())


def _queue_unfinished(database: Database) -> None:
    with database.write() as connection:
        waiting = jobs.update().where(UNFINISHED).values(status="queued").returning(jobs.c.kind, jobs.c.id)
        for kind, job_id in connection.execute(waiting).all():
            enqueue(connection, kind, job_id)
