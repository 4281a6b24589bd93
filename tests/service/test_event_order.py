"""The log itself, through the database alone."""

import pytest
import sqlalchemy as sa

from meltemi.access.keys import OWNER
from meltemi.audit.reading import EventFilter, list_events
from meltemi.database import Database
from meltemi.deployment import upgrade
from meltemi.events.log import WORKER, record


def migrated(url):
    database = Database(sa.make_url(url))
    with database.write() as connection:
        upgrade(connection, "head")
    return database


def note(connection, name):
    record(connection, "key.created", {"name": name}, asset=None, actor=WORKER, now=0)


def read(database, after=0):
    with database.read() as connection:
        found = list_events(connection, OWNER, EventFilter(after=after), limit=100)
    return [(event.id, event.data["name"]) for event in found]


def test_an_event_whose_transaction_commits_late_comes_after_those_already_read(postgres):
    database = migrated(sa.make_url(postgres.new_database()).set(drivername="postgresql+psycopg"))
    with database.write() as slow:
        note(slow, "slow")
        note(slow, "slower")
        with database.write() as quick:
            note(quick, "quick")
        assert read(database) == [(1, "quick")]
    assert read(database, after=1) == [(2, "slow"), (3, "slower")]
    database.close()


def test_a_change_that_is_rolled_back_leaves_no_event_and_no_gap(tmp_path):
    database = migrated(f"sqlite:///{tmp_path}/log.sqlite")

    def fail():
        with database.write() as connection:
            note(connection, "undone")
            raise ValueError("refused")

    with pytest.raises(ValueError, match="refused"):
        fail()
    with database.write() as connection:
        note(connection, "done")
    assert read(database) == [(1, "done")]
    database.close()
