"""The worker's chore: it moves rows into chunks, condenses dense ones, and clears away what deleted series held."""

import random
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import sqlalchemy as sa

from meltemi.assets.store import Asset, asset_by_key
from meltemi.assets.tables import assets
from meltemi.database import Database, among
from meltemi.measurements.readings.chunks import CHUNKS_AT_ONCE, ROWS_AT_ONCE, pack_rows
from meltemi.measurements.readings.condensed import condense_day, days_to_condense
from meltemi.measurements.readings.rows import last_row_time
from meltemi.measurements.readings.tables import BY_SERIES, dropped_series, reading_chunks, readings, series
from meltemi.problems import NotFound
from meltemi_models.basics.periods import DAY, EARLIEST
from meltemi_models.data.condensing import LONGEST_MEAN, MIN_CONDENSED

# The newest stay rows: they are the likeliest to be sent again, and tell how a feed is doing.
ROWS_KEPT = 16
# Fewer would rewrite the last chunk more often, and more would leave more in rows, at twenty times the size.
MIN_PACKED = 64

# SQLite's writers in other processes look for their turn at least this often. Clearing away can wait for that.
LONGEST_POLL = 0.1
# A change of older readings counts among an asset's `values_revised`.
RECENT = 7 * DAY
Marks = sa.Row[*tuple[Any, ...]]
_MARKS = sa.select(assets.c.key, assets.c.readings_written, assets.c.values_revised, assets.c.settings)


@dataclass
class Packer:
    """Any number can run at once, since each step locks the asset and then looks at what is there."""

    database: Database
    _seen: dict[int, Marks] = field(default_factory=dict)
    """What each asset was like when it was last attended to."""

    def tick(self, now: int) -> None:
        with self.database.read() as connection:
            dropped = connection.scalars(dropped_series.select()).all()
            fleet = {marks.key: marks for marks in connection.execute(_MARKS)}
            changed = [key for key, marks in fleet.items() if marks != self._seen.get(key)]
            due = list(connection.execute(_with_rows_to_pack(changed, now))) if changed else []
        for key in dropped:
            self._in_steps(partial(clear_away, key=key), min_rest=LONGEST_POLL)
        # In its own order, so that workers share the work.
        random.shuffle(due)
        for asset_key, key in due:
            self._in_steps(partial(pack, asset_key=asset_key, key=key, now=now))
        revised = {key for key in changed if key not in self._seen or fleet[key][2:] != self._seen[key][2:]}
        for asset_key, key, start in self._days_to_condense(changed, revised, now):
            self._in_steps(partial(condense_day, asset_key=asset_key, key=key, start=start))
        self._seen = fleet

    def _days_to_condense(self, changed: list[int], revised: set[int], now: int) -> list[tuple[int, int, int]]:
        """Only the last days are looked at, unless an asset's past or its settings have changed."""
        due = []
        with self.database.read() as connection:
            for row in connection.execute(_with_dense_chunks(changed, revised, now)).all() if changed else ():
                asset = Asset.of(row)
                since = EARLIEST if asset.key in revised else now - RECENT
                due += [(asset.key, *day) for day in days_to_condense(connection, asset, since)]
        return due

    def _in_steps(self, step: Callable[[sa.Connection], bool | None], min_rest: float = 0) -> None:
        """It rests for as long as it worked, or until each of SQLite's other writers has looked for its turn."""
        has_more: bool | None = True
        with suppress(NotFound):
            while has_more:
                with self.database.write() as connection:
                    started = time.monotonic()
                    has_more = step(connection)
                worked = time.monotonic() - started
                time.sleep(max(min(worked, LONGEST_POLL), min_rest if has_more else 0))


def _with_rows_to_pack(asset_keys: list[int], now: int) -> sa.Select[int, int]:
    past = sa.select(readings.c.time).where(readings.c.series_key == series.c.key, readings.c.time < now)
    enough = past.order_by(readings.c.time.desc()).offset(ROWS_KEPT + MIN_PACKED - 1).limit(1).scalar_subquery()
    return sa.select(series.c.asset_key, series.c.key).where(among(series.c.asset_key, asset_keys), enough.is_not(None))


def _with_dense_chunks(changed: list[int], revised: set[int], now: int) -> sa.Select[*tuple[Any, ...]]:
    """One query passes over all the assets whose readings come by the minute or more slowly."""
    since = sa.case((among(assets.c.key, revised), EARLIEST), else_=now - RECENT)
    ours = (series.c.asset_key == assets.c.key, reading_chunks.c.series_key == series.c.key)
    dense = (reading_chunks.c.first_time >= since, reading_chunks.c.step.between(1, LONGEST_MEAN // MIN_CONDENSED))
    return assets.select().where(among(assets.c.key, changed), sa.exists().where(*ours, *dense))


def pack(connection: sa.Connection, asset_key: int, key: int, now: int) -> bool:
    """Move a series' oldest rows into chunks. Whether there may be more."""
    asset_by_key(connection, asset_key, lock=True)
    stored = connection.execute(series.select().filter_by(key=key)).first()
    last = last_row_time(connection, key, now, skipped=ROWS_KEPT)
    if stored is None or last is None:
        return False
    return pack_rows(connection, key, stored.packed_until, last + 1) <= last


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
