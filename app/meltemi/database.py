"""Connections to SQLite or Postgres."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import orjson
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from meltemi.problems import CannotStart
from meltemi.settings import Settings

metadata = sa.MetaData()
# SQLite numbers rows by itself only in a column of exactly this type.
RowId = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def asset_column(**options: Any) -> sa.Column[int]:
    """Ties a row to its asset, with which it is deleted."""
    return sa.Column("asset_key", RowId, sa.ForeignKey("assets.key", ondelete="CASCADE"), nullable=False, **options)


def among(column: sa.ColumnElement[int], keys: Iterable[int]) -> sa.ColumnElement[bool]:
    """Written into the statement, since a fleet can have more keys than a statement can have parameters."""
    return column.in_(sa.bindparam(None, list(keys), expanding=True, literal_execute=True))


def upsert(connection: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, object]]) -> None:
    """Insert the rows, or replace those that have the same primary key."""
    new = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)
    others = {column.name: new.excluded[column.name] for column in table.c if not column.primary_key}
    if rows:
        connection.execute(new.on_conflict_do_update(index_elements=table.primary_key, set_=others), rows)


def database_url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.file("meltemi.sqlite")))
    try:
        url = sa.make_url(settings.database_url.get_secret_value())
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unreadable")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise CannotStart("MELTEMI_DATABASE_URL must look like postgresql://user:password@host/database or sqlite:///FILE")


class Database:
    """A request or a job owns its transaction: the functions that it calls never commit."""

    def __init__(self, url: sa.URL) -> None:
        self.url = url
        is_sqlite = url.get_backend_name() == "sqlite"
        options: dict[str, Any] = {
            "json_serializer": lambda value: orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode(),
            "json_deserializer": orjson.loads,
            "connect_args": {"timeout": 60} if is_sqlite else {"connect_timeout": 5},
            "hide_parameters": True,
            "pool_size": 10,
            "max_overflow": 5,
        }
        self.reader = sa.create_engine(url, isolation_level="AUTOCOMMIT", **options)
        self.writer = sa.create_engine(url, **options)
        # SQLite's own writers wait by sleeping; a lock hands over at once.
        self._turn: AbstractContextManager[object] = threading.Lock() if is_sqlite else nullcontext()
        if is_sqlite:
            if not Path(url.database or "").exists():
                Path(url.database or "").touch(mode=0o600)
            for engine in (self.reader, self.writer):
                sa.event.listen(engine, "connect", _configure_sqlite)
            sa.event.listen(self.writer, "begin", lambda connection: connection.exec_driver_sql("BEGIN IMMEDIATE"))

    def read(self) -> sa.Connection:
        return self.reader.connect()

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        with self._turn, self.writer.begin() as connection:
            yield connection

    def close(self) -> None:
        self.reader.dispose()
        self.writer.dispose()


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")
