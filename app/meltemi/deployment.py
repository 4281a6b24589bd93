"""What all processes of one installation share: the database, its schema and the secret."""

import fcntl
import hmac
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

import sqlalchemy as sa

from meltemi.database import Database, database_url, metadata, upsert
from meltemi.problems import CannotStart
from meltemi.settings import Settings

MIGRATION_LOCK = 0x6D656C74

deployment_facts = sa.Table(
    "deployment",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
)


@dataclass(eq=False)
class Deployment:
    settings: Settings

    @cached_property
    def database(self) -> Database:
        return Database(database_url(self.settings))

    @cached_property
    def secret(self) -> bytes:
        return self.settings.given_or_kept(self.settings.secret, "secret").encode()

    @cached_property
    def admin_key(self) -> str:
        return self.settings.given_or_kept(self.settings.admin_key, "admin.key")

    @cached_property
    def fingerprint(self) -> str:
        return hmac.digest(self.secret, b"fingerprint", "sha256").hex()[:32]


def open_deployment(*, rotate_secret: bool = False, must_exist: bool = False) -> Deployment:
    """Read the settings, bring the schema up to date and check the secret."""
    deployment = Deployment(Settings())
    with alone(deployment.database):
        with deployment.database.read() as connection:
            if must_exist and revision_of(connection) is None:
                raise CannotStart(
                    "this database is empty: are MELTEMI_DATABASE_URL and MELTEMI_DATA_DIR the service's?"
                )
        if not _is_current(deployment.database):
            migrate(deployment.database)
        _check_secret(deployment, rotate=rotate_secret)
    return deployment


@contextmanager
def alone(database: Database) -> Iterator[None]:
    """Processes that start at once take turns."""
    if database.url.get_backend_name() == "sqlite":
        with Path(f"{database.url.database}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
        return
    # The lock is a transaction's, since behind a pooler a session is not ours to keep.
    # The lock's owner builds indexes concurrently, which waits for the end of any transaction that it has seen with a
    # snapshot. So each attempt is a transaction of its own, and in plain text, which keeps no snapshot.
    attempt = f"SELECT pg_try_advisory_xact_lock({MIGRATION_LOCK})"
    while True:
        with database.write() as connection:
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            session = connection.connection.driver_connection
            if session and session.execute(attempt, prepare=False).fetchone() == (True,):
                yield
                return
        time.sleep(0.1)


def _schemas() -> str:
    """Ours and the job queue's, as this release has them."""
    newest = max(
        each.name for each in files("meltemi_migrations").joinpath("versions").iterdir() if each.name[0].isdigit()
    )
    return f"{newest[:4]}, DBOS {version('dbos')}"


def _is_current(database: Database) -> bool:
    """Told without Alembic and DBOS, which would add a second to each start and stay in memory."""
    with database.read() as connection:
        return revision_of(connection) == _schemas()[:4] and _fact(connection, "schemas") == _schemas()


def _fact(connection: sa.Connection, name: str) -> str | None:
    value: str | None = connection.scalar(sa.select(deployment_facts.c.value).filter_by(name=name))
    return value


def revision_of(connection: sa.Connection) -> str | None:
    """None for a database that has never been used."""
    exists = sa.inspect(connection).has_table("alembic_version")
    return connection.scalar(sa.text("SELECT version_num FROM alembic_version")) if exists else None


def upgrade(connection: sa.Connection, revision: str) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(files("meltemi_migrations")).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    for newer in {revision_of(connection) or "head", revision} - {*known, "head"}:
        raise CannotStart(
            f"this data was written by a newer release of Meltemi (its schema is {newer}, and this release "
            f"knows up to {max(known)}). Nothing was changed: upgrade Meltemi, or restore an older backup"
        )
    command.upgrade(config, revision)


def migrate(database: Database) -> None:
    from dbos import DBOS

    with database.write() as connection:
        upgrade(connection, "head")
    DBOS.migrate(database.url.render_as_string(hide_password=False))
    with database.write() as connection:
        upsert(connection, deployment_facts, [{"name": "schemas", "value": _schemas()}])


def _check_secret(deployment: Deployment, *, rotate: bool) -> None:
    with deployment.database.write() as connection:
        recorded = _fact(connection, "secret_fingerprint")
        if recorded is None or rotate:
            upsert(connection, deployment_facts, [{"name": "secret_fingerprint", "value": deployment.fingerprint}])
        elif recorded != deployment.fingerprint:
            raise CannotStart(
                "the secret does not match this database. Set MELTEMI_SECRET to the one that the other processes use "
                "(by default the file `secret` in their data folder). If it is lost, stop them and run "
                "`meltemi migrate --rotate-secret`: models are then retrained, webhooks need new secrets, "
                "and nothing else is lost"
            )
