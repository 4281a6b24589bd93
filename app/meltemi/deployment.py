"""What all processes of one installation share: the database, its schema and the secret."""

import fcntl
import hmac
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path

import sqlalchemy as sa

from meltemi.database import Database, database_url, metadata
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


def open_deployment(*, rotate_secret: bool = False) -> Deployment:
    """Read the settings, bring the schema up to date and check the secret."""
    deployment = Deployment(Settings())
    with _alone(deployment.database):
        _migrate(deployment.database)
        _check_secret(deployment, rotate=rotate_secret)
    return deployment


@contextmanager
def _alone(database: Database) -> Iterator[None]:
    """Processes that start at once take turns."""
    if database.url.get_backend_name() == "sqlite":
        with Path(f"{database.url.database}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
        return
    with database.read() as connection:
        # Polled, since a blocked statement would hold up the indexes that the lock's owner builds concurrently.
        while not connection.scalar(sa.select(sa.func.pg_try_advisory_lock(MIGRATION_LOCK))):
            connection.execute(sa.select(sa.func.pg_sleep(0.1)))
        try:
            yield
        finally:
            connection.execute(sa.select(sa.func.pg_advisory_unlock(MIGRATION_LOCK)))


def _migrate(database: Database) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.migration import MigrationContext
    from alembic.script import ScriptDirectory
    from dbos import DBOS

    config = Config()
    config.set_main_option("script_location", str(files("meltemi_migrations")).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    with database.write() as connection:
        current = MigrationContext.configure(connection).get_current_revision()
        if current is not None and current not in known:
            raise CannotStart(
                f"this database was written by a newer release of Meltemi (its schema is {current}, and this release "
                f"knows up to {max(known)}). Nothing was changed: upgrade Meltemi, or restore a backup"
            )
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
    DBOS.migrate(database.url.render_as_string(hide_password=False))


def _check_secret(deployment: Deployment, *, rotate: bool) -> None:
    row = deployment_facts.c.name == "secret_fingerprint"
    with deployment.database.write() as connection:
        recorded = connection.scalar(sa.select(deployment_facts.c.value).where(row))
        if recorded is None or rotate:
            connection.execute(deployment_facts.delete().where(row))
            connection.execute(
                deployment_facts.insert().values(name="secret_fingerprint", value=deployment.fingerprint)
            )
        elif recorded != deployment.fingerprint:
            raise CannotStart(
                "the secret does not match this database. Set MELTEMI_SECRET to the one that the other processes use "
                "(by default the file `secret` in their data folder). If it is lost, stop them and run "
                "`meltemi migrate --rotate-secret`: models are then retrained, and nothing else is lost"
            )
