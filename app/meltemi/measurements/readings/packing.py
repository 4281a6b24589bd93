"""The worker's chore of moving rows into chunks, and of clearing away the readings of deleted series."""

import random
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import sqlalchemy as sa

from meltemi.assets.store import asset_by_key
from meltemi.assets.tables import assets
from meltemi.database import Database, among
from meltemi.measurements.readings.chunks import append_packed
from meltemi.measurements.readings.encoding import CHUNK_VALUES
from meltemi.measurements.readings.rows import delete_rows, last_row_time, load_rows
from meltemi.measurements.readings.tables import BY_SERIES, dropped_series, readings, series
from meltemi.problems import NotFound

# The newest stay rows: they are the likeliest to be sent again, and tell how a feed is doing.
ROWS_KEPT = 16
# Fewer would rewrite the last chunk more often, and more would leave more in rows, at twenty times the size.
MIN_PACKED = 64
# What one transaction takes on, so that a push waits some hundredths of a second at most.
CHUNKS_AT_ONCE = 16
ROWS_AT_ONCE = CHUNKS_AT_ONCE * CHUNK_VALUES


@dataclass
class Packer:
    """Any number can run at once, since each step locks the asset and then looks at what is there."""

    database: Database
    _written: dict[int, int] = field(default_factory=dict)
    """How many values each asset had been sent when it was last packed."""

    def tick(self, now: int) -> None:
        with self.database.read() as connection:
            dropped = connection.scalars(dropped_series.select()).all()
            written = dict(connection.execute(sa.select(assets.c.key, assets.c.readings_written)).all())
            grown = [key for key, count in written.items() if count != self._written.get(key, 0)]
            due = list(connection.execute(_with_rows_to_pack(grown, now))) if grown else []
        for key in dropped:
            self._in_steps(partial(clear_away, key=key))
        # In its own order, so that workers share the work.
        random.shuffle(due)
        for asset_key, key in due:
            with suppress(NotFound):
                self._in_steps(partial(pack, asset_key=asset_key, key=key, now=now))
        self._written = written

    def _in_steps(self, step: Callable[[sa.Connection], bool]) -> None:
        """It rests for as long as it worked, since SQLite's other writers only look now and then for their turn."""
        has_more = True
        while has_more:
            with self.database.write() as connection:
                started = time.monotonic()
                has_more = step(connection)
            time.sleep(time.monotonic() - started)


def _with_rows_to_pack(asset_keys: list[int], now: int) -> sa.Select[int, int]:
    past = sa.select(readings.c.time).where(readings.c.series_key == series.c.key, readings.c.time < now)
    enough = past.order_by(readings.c.time.desc()).offset(ROWS_KEPT + MIN_PACKED - 1).limit(1).scalar_subquery()
    return sa.select(series.c.asset_key, series.c.key).where(among(series.c.asset_key, asset_keys), enough.is_not(None))


def pack(connection: sa.Connection, asset_key: int, key: int, now: int) -> bool:
    """Move a series' oldest rows into chunks. Whether there may be more."""
    asset_by_key(connection, asset_key, lock=True)
    stored = connection.execute(series.select().filter_by(key=key)).first()
    last = last_row_time(connection, key, now, skipped=ROWS_KEPT)
    if stored is None or last is None:
        return False
    rows = load_rows(connection, key, stored.packed_until, last + 1, ROWS_AT_ONCE)
    start, end = int(rows["time"][0]), int(rows["time"][-1]) + 1
    append_packed(connection, key, rows)
    delete_rows(connection, key, start, end)
    connection.execute(series.update().filter_by(key=key).values(packed_until=end))
    return end <= last


def clear_away(connection: sa.Connection, key: int) -> bool:
    """Delete some of what a deleted series held. Whether there may be more."""
    if not connection.execute(dropped_series.select().filter_by(series_key=key).with_for_update()).first():
        return False
    for table in BY_SERIES:
        order, ours = table.primary_key.columns[1], table.c.series_key == key
        most = ROWS_AT_ONCE if table is readings else 8 * CHUNKS_AT_ONCE
        last = connection.scalar(sa.select(order).where(ours).order_by(order).offset(most).limit(1))
        connection.execute(table.delete().where(ours, sa.true() if last is None else order <= last))
        if last is not None:
            return True
    connection.execute(dropped_series.delete().filter_by(series_key=key))
    return False
