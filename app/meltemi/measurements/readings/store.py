"""Storing and loading readings, as they were sent."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import sqlalchemy as sa

from meltemi.assets.store import Asset, lock_assets, record_readings, record_write
from meltemi.measurements.readings.chunks import (
    delete_packed,
    last_packed,
    load_packed,
    pack_on_arrival,
    write_packed,
)
from meltemi.measurements.readings.corrections import as_held, delete_replaced, keep_replaced
from meltemi.measurements.readings.encoding import Readings, as_series, joined, within
from meltemi.measurements.readings.rows import Part, delete_rows, last_row_time, load_rows, write_rows
from meltemi.measurements.readings.tables import reading_chunks, readings, series
from meltemi.problems import Invalid
from meltemi.read_budget import hold, rows_within
from meltemi_models.basics.periods import DAY, EARLIEST, LATEST
from meltemi_models.basics.variables import variable
from meltemi_models.data.series import NO_SERIES, Series

MAX_VARIABLES = 500
ALL = 2**62
# So many values are quicker to store as a chunk than as rows, and enough for a chunk of their own.
MIN_PACKED_ON_ARRIVAL = 700
# The memory that a reading takes in a history, and while it is cleaned.
HELD_BYTES, CLEANING_BYTES = 40, 150
StoredSeries = sa.Row[*tuple[Any, ...]]

_SERIES = sa.select(series.c.variable, series.c.key).where(series.c.asset_key == sa.bindparam("asset"))
_SERIES_OF_MANY = series.select().where(series.c.asset_key.in_(sa.bindparam("assets", expanding=True)))
_FIRST_TIME = sa.select(
    sa.func.coalesce(
        *(
            sa.select(sa.func.min(time)).filter_by(series_key=sa.bindparam("series")).scalar_subquery()
            for time in (reading_chunks.c.first_time, readings.c.time)
        )
    )
)


def series_keys(connection: sa.Connection, asset: Asset) -> dict[str, int]:
    return dict(sorted(connection.execute(_SERIES, {"asset": asset.key}).all()))


def store_readings(
    connection: sa.Connection, batches: Sequence[tuple[Asset, Mapping[str, Series]]], *, now: int
) -> list[int]:
    """How many values of each batch were new or different.

    The assets must be locked, and a variable's times must not repeat within a batch.
    """
    given = [
        (n, asset, name, rows, is_settled)
        for n, (asset, variables) in enumerate(batches)
        for name, each in variables.items()
        for is_settled, rows in zip(
            (True, False), _split(each[np.isfinite(each.values)], settled_by(asset, now)), strict=True
        )
        if len(rows)
    ]
    stored = _with_series(connection, [(asset, name) for _, asset, name, *_ in given])
    counts = _write(connection, [(stored[asset.key, name], rows) for _, asset, name, rows, _ in given], now)
    changed, revised = [0] * len(batches), [0] * len(batches)
    for (n, *_, is_settled), count in zip(given, counts, strict=True):
        changed[n] += count
        revised[n] += count * is_settled
    record_readings(connection, zip((asset for asset, _ in batches), changed, revised, strict=True))
    return changed


def _split(sent: Series, moment: int) -> tuple[Series, Series]:
    """Before the moment, and from it on. Nearly every push is all on one side, and is then not copied."""
    count = np.count_nonzero(is_before := sent.times < moment)
    if count in (0, len(sent)):
        return (sent, NO_SERIES) if count else (NO_SERIES, sent)
    return sent[is_before], sent[~is_before]


def settled_by(asset: Asset, now: int) -> int:
    """Readings from before this have had time to come, and to be validated on the day after."""
    return now - asset.site.delay - 3 * max(DAY, asset.site.step)


def stored_series(connection: sa.Connection, assets: Iterable[Asset]) -> dict[tuple[int, str], StoredSeries]:
    """By asset key and variable."""
    rows = connection.execute(_SERIES_OF_MANY, {"assets": list({asset.key for asset in assets})})
    return {(row.asset_key, row.variable): row for row in rows}


def _with_series(connection: sa.Connection, wanted: list[tuple[Asset, str]]) -> dict[tuple[int, str], StoredSeries]:
    stored = stored_series(connection, (asset for asset, _ in wanted))
    if not (new := {(asset.key, name): asset for asset, name in wanted if (asset.key, name) not in stored}):
        return stored
    counts = Counter(key for key, _ in (*stored, *new))
    for (key, name), asset in new.items():
        if counts[key] > MAX_VARIABLES:
            raise Invalid.field(name, f"would take {asset.id} past {MAX_VARIABLES} variables, which is the limit")
    connection.execute(series.insert(), [{"asset_key": key, "variable": name} for key, name in new])
    return _with_series(connection, wanted)


def _write(connection: sa.Connection, parts: list[tuple[StoredSeries, Series]], now: int) -> list[int]:
    """Into rows or, in a period that has been packed, into its chunks. It counts each part's changes."""
    packed_until = {stored.key: stored.packed_until for stored, _ in parts}
    left = _pack_long_parts(connection, [(stored.key, sent) for stored, sent in parts], packed_until, now)
    sides = [(key, *_split(sent, packed_until[key])) for key, sent in left]
    counts, replaced_rows = write_rows(connection, [(key, recent) for key, _, recent in sides], now)
    replaced = list(replaced_rows.items())
    for n, (key, older, _) in enumerate(sides):
        counts[n] += len(parts[n][1]) - len(left[n][1])
        if len(older):
            count, former = write_packed(connection, key, older, now)
            counts[n] += count
            replaced.append((key, former))
    keep_replaced(connection, replaced, now)
    return counts


def _pack_long_parts(
    connection: sa.Connection, parts: list[Part], packed_until: dict[int, int], now: int
) -> list[Part]:
    """It moves `packed_until` on, and gives what is left of each. None overtakes an earlier part of its series."""
    left, waiting = [], set()
    for key, sent in parts:
        rest = sent
        if len(sent) >= MIN_PACKED_ON_ARRIVAL and key not in waiting:
            fits = (sent.times >= packed_until[key]) & (sent.times < now)
            is_long = np.count_nonzero(fits) >= MIN_PACKED_ON_ARRIVAL
            until = pack_on_arrival(connection, key, packed_until[key], sent[fits], now) if is_long else None
            if until is not None:
                packed_until[key], rest = until, sent[~fits]
        if len(rest):
            waiting.add(key)
        left.append((key, rest))
    return left


def load_readings(
    connection: sa.Connection,
    asset: Asset,
    start: int = EARLIEST,
    end: int = LATEST,
    *,
    wanted: Callable[[str], bool] = lambda _: True,
    most: int = ALL,
    as_of: int | None = None,
) -> dict[str, Series]:
    """Up to `most` rows of each variable. A held rate comes with the value that it had at the start.

    With `as_of`, they have the values that were held then, and those dated later are there only if they had come.
    """
    keys = {name: key for name, key in series_keys(connection, asset).items() if wanted(name)}
    loaded = {name: load_variable(connection, key, name, start, end, most, as_of) for name, key in keys.items()}
    return {name: found for name, found in loaded.items() if len(found)}


def load_variable(
    connection: sa.Connection, key: int, name: str, start: int, end: int, most: int, as_of: int | None
) -> Series:
    latest = load_series(connection, key, start_for(connection, key, name, start), end, most)
    found = as_series(as_held(connection, key, latest, as_of))
    hold(found.values, len(found) * HELD_BYTES)
    return found


def start_for(connection: sa.Connection, key: int, name: str, start: int) -> int:
    """For a held rate, the time of the value that it had at the start."""
    held = last_time(connection, key, start + 1) if variable(name).quantity.extent == "held" else None
    return start if held is None else held


def load_series(connection: sa.Connection, key: int, start: int, end: int, most: int = ALL) -> Readings:
    return rows_within(partial(_load_up_to, connection, key, start, end), CLEANING_BYTES, most)


def _load_up_to(connection: sa.Connection, key: int, start: int, end: int, most: int) -> Readings:
    """Rows are read first, so that any which are packed meanwhile are found twice, and never missed."""
    rows = load_rows(connection, key, start, end, min(most, 2**31 - 1))
    packed = load_packed(connection, key, start, end, most)
    return joined([packed, within(rows, packed["time"][-1] + 1, end)])[:most] if len(packed) else rows


def first_time(connection: sa.Connection, series_key: int | None) -> int | None:
    time: int | None = connection.scalar(_FIRST_TIME, {"series": series_key})
    return time


def last_time(connection: sa.Connection, series_key: int | None, before: int) -> int | None:
    if series_key is None:
        return None
    if (time := last_row_time(connection, series_key, before)) is not None:
        return time
    packed = last_packed(connection, series_key, before)
    return int(packed["time"][-1]) if len(packed) else None


def extent_of(connection: sa.Connection, series_key: int | None, before: int = LATEST) -> tuple[int, int] | None:
    """The times of a series' first and last readings."""
    last = last_time(connection, series_key, before)
    first = None if last is None else first_time(connection, series_key)
    return None if first is None or last is None else (first, last)


def count_readings(connection: sa.Connection, series_keys: Sequence[int] | sa.Select[int]) -> int:
    in_rows = sa.select(sa.func.count()).where(readings.c.series_key.in_(series_keys))
    in_chunks = sa.select(sa.func.sum(reading_chunks.c["count"])).where(reading_chunks.c.series_key.in_(series_keys))
    counts = connection.execute(sa.select(in_rows.scalar_subquery(), in_chunks.scalar_subquery())).one()
    return sum(int(count or 0) for count in counts)


def target_extent(connection: sa.Connection, asset: Asset, before: int) -> tuple[int, int] | None:
    """The times of the first and last readings of the target. For a portfolio, those that all its members span."""
    if asset.parts:
        each = [extent for part, _ in asset.parts if (extent := target_extent(connection, part, before))]
        firsts, lasts = zip(*each or [(0, 0)], strict=True)
        return (max(firsts), min(lasts)) if len(each) == len(asset.parts) else None
    return extent_of(connection, series_keys(connection, asset).get(asset.site.target), before)


def delete_readings(connection: sa.Connection, asset: Asset, start: int, end: int, variables: list[str]) -> int:
    """How many values were deleted, with any that they had replaced. Without `variables`, all are."""
    lock_assets(connection, [asset])
    keys = series_keys(connection, asset)
    for unknown in set(variables) - keys.keys():
        raise Invalid.field("variable", f"{asset.id} has no {unknown!r}; it has {', '.join(keys) or 'none'}")
    deleted = 0
    for key in {keys[name] for name in variables or keys}:
        extent = extent_of(connection, key)
        if extent is None or (start <= extent[0] and extent[1] < end):
            deleted += count_readings(connection, [key])
            connection.execute(series.delete().filter_by(key=key))
        else:
            deleted += delete_rows(connection, key, start, end) + delete_packed(connection, key, start, end)
            delete_replaced(connection, key, start, end)
    if deleted:
        record_write(connection, asset, outdates=True, readings=deleted, revised=deleted)
    return deleted


def cleaning_margin(asset: Asset) -> int:
    return max(7 * DAY, 20 * asset.site.step)
