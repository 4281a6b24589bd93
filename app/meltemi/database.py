"""Connections to SQLite or Postgres."""

import select
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import orjson
import psycopg
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from meltemi.problems import CannotStart
from meltemi.settings import Settings

# It is down, restarting, overloaded or out of space.
DATABASE_AWAY = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError)
# A server that has vanished from the network is given up on within half a minute.
POSTGRES_OPTIONS = {"connect_timeout": 5, "tcp_user_timeout": 30_000, "keepalives_idle": 10, "keepalives_interval": 5}
# For RETURNING and DROP COLUMN.
MIN_SQLITE = (3, 35)
metadata = sa.MetaData()
# SQLite numbers rows by itself only in a column of exactly this type.
RowId = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def is_deadlock(error: Exception) -> bool:
    return isinstance(getattr(error, "orig", None), psycopg.errors.DeadlockDetected)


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
        # In the URL, since that is all that the job queue is given. What the user's URL says wins.
        defaults = {name: str(value) for name, value in POSTGRES_OPTIONS.items()}
        return url.set(drivername="postgresql+psycopg", query={**defaults, **url.query})
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise CannotStart("MELTEMI_DATABASE_URL must look like postgresql://user:password@host/database or sqlite:///FILE")


class Database:
    """A request or a job owns its transaction: the functions that it calls never commit."""

    def __init__(self, url: sa.URL) -> None:
        self.url = url
        is_sqlite = url.get_backend_name() == "sqlite"
        if is_sqlite and sqlite3.sqlite_version_info < MIN_SQLITE:
            raise CannotStart(
                f"this Python has SQLite {sqlite3.sqlite_version}, and Meltemi needs 3.35 or later: "
                "use a newer Python build, or set MELTEMI_DATABASE_URL to a Postgres database"
            )
        options: dict[str, Any] = {
            "json_serializer": lambda value: orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode(),
            "json_deserializer": orjson.loads,
            "connect_args": {"timeout": 60} if is_sqlite else {},
            "hide_parameters": True,
            "pool_size": 10,
            "max_overflow": 5,
        }
        self.reader = sa.create_engine(url, isolation_level="AUTOCOMMIT", **options)
        self.writer = sa.create_engine(url, **options)
        # SQLite's own writers wait by sleeping; a lock hands over at once.
        self._turn: AbstractContextManager[object] = threading.Lock() if is_sqlite else nullcontext()
        if not is_sqlite:
            sa.event.listen(self.reader, "connect", _read_in_binary)
            for engine in (self.reader, self.writer):
                sa.event.listen(engine, "checkout", _check_open)
        else:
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

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """Reads that all see one moment, and hold up no writer."""
        if self.url.get_backend_name() == "sqlite":
            with self.read() as connection:
                connection.exec_driver_sql("BEGIN")
                yield connection
        else:
            with self.writer.connect() as connection:
                yield connection.execution_options(isolation_level="REPEATABLE READ")

    def close(self) -> None:
        self.reader.dispose()
        self.writer.dispose()


@sa.event.listens_for(sa.Pool, "connect")
def _prepare_only_if_direct(connection: object, _: object) -> None:
    """A pooler lends each transaction another session, which lacks the statements that were prepared in the last.

    It gives itself away by greeting with a process id that is not the session's. This covers the job queue's pools too.
    """
    if isinstance(connection, psycopg.Connection):
        if connection.execute("SELECT pg_backend_pid()").fetchone() != (connection.info.backend_pid,):
            connection.prepare_threshold = None
        connection.commit()


def _check_open(connection: psycopg.Connection, *_: object) -> None:
    """An idle connection has something to read only if the server has closed it. This costs no round trip."""
    waiting = select.poll()
    waiting.register(connection.fileno(), select.POLLIN)
    if waiting.poll(0):
        raise sa.exc.DisconnectionError


def _read_in_binary(connection: psycopg.Connection, _: object) -> None:
    """As text, a stored model would travel in hexadecimal."""
    connection.cursor_factory = _BinaryCursor


class _BinaryCursor(psycopg.Cursor):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.format = psycopg.pq.Format.BINARY


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")
