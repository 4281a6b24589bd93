"""Readings as models get them, with those that come every few seconds condensed, and a cache of that by the day.

The cache covers only what is packed, so a push of new readings never touches it. It can be emptied at any time.
"""

import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
import sqlalchemy as sa

from meltemi.assets.store import Asset, asset_by_key
from meltemi.database import upsert
from meltemi.measurements.readings.corrections import as_held, first_corrected
from meltemi.measurements.readings.encoding import as_series
from meltemi.measurements.readings.store import (
    ALL,
    CLEANING_BYTES,
    HELD_BYTES,
    load_series,
    load_variable,
    series_keys,
    start_for,
)
from meltemi.measurements.readings.tables import condensed_days as days
from meltemi.measurements.readings.tables import reading_chunks as chunks
from meltemi.measurements.readings.tables import series
from meltemi.read_budget import hold, make_room
from meltemi_models.basics.periods import DAY, EARLIEST, HOUR, LATEST
from meltemi_models.basics.variables import variable
from meltemi_models.data.condensing import condensed, longest_gap, mean_seconds
from meltemi_models.data.series import Series, concatenated
from meltemi_models.site import Site

# Of what is not in the cache, which bounds the memory that it takes.
READ_AT_ONCE = 500_000
_CACHED = np.dtype([("time", "<i8"), ("value", "<f8")])
_VARIABLES = sa.select(series.c.variable, series.c.key, sa.exists().where(days.c.series_key == series.c.key)).where(
    series.c.asset_key == sa.bindparam("asset")
)
_OF_SERIES = (days.c.series_key == sa.bindparam("series"), days.c.basis == sa.bindparam("basis"))
_BETWEEN = sa.select(days.c.start_time, days.c.end_time, days.c.content).where(*_OF_SERIES).order_by(days.c.start_time)
_BETWEEN = _BETWEEN.where(days.c.start_time > sa.bindparam("after"), days.c.start_time < sa.bindparam("end"))


@cache
def _rules() -> str:
    """A digest of the code that condensing can call, so that no change of a rule leaves old means in the cache."""
    modules = [each for folder in ("basics", "data") for each in files("meltemi_models").joinpath(folder).iterdir()]
    sources = sorted(each.read_bytes() for each in (*modules, files("meltemi_models") / "site.py") if each.is_file())
    return hashlib.sha256(b"".join(sources)).hexdigest()


def _basis(site: Site) -> str:
    """All that condensing rests on, besides the readings."""
    settings = (_rules(), site.kind, site.unit, site.resolution, site.timezone, site.capacity)
    return hashlib.sha256(repr(settings).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Stored:
    """A series' key, and whether the cache has any of its days."""

    key: int
    is_cached: bool


def stored_variables(connection: sa.Connection, asset: Asset) -> dict[str, Stored]:
    rows = sorted(connection.execute(_VARIABLES, {"asset": asset.key}).all())
    return {name: Stored(key, is_cached) for name, key, is_cached in rows}


def load_condensed(
    connection: sa.Connection,
    asset: Asset,
    start: int = EARLIEST,
    end: int = LATEST,
    *,
    step: int,
    wanted: Callable[[str], bool] = lambda _: True,
    most: int = ALL,
    as_of: int | None = None,
    variables: Mapping[str, Stored] | None = None,
) -> dict[str, Series]:
    """As `load_readings`, for whoever combines them into intervals of `step` seconds."""
    variables = stored_variables(connection, asset) if variables is None else variables

    def load(name: str) -> Series:
        stored = variables[name]
        if not _may_condense(asset.site, step, variables):
            return load_variable(connection, stored.key, name, start, end, most, as_of)
        first, parts, count = start_for(connection, stored.key, name, start), [], 0
        for part in _pieces(connection, asset.site, name, stored, first, end, as_of):
            parts.append(part)
            make_room((count + len(part)) * CLEANING_BYTES)
            if (count := count + len(part)) >= most + HOUR:
                break
        found = _since(name, concatenated(parts), start)[:most]
        hold(found.values.base, len(found) * HELD_BYTES)
        return found

    return {name: found for name in filter(wanted, variables) if len(found := load(name))}


def _may_condense(site: Site, step: int, variables: Collection[str]) -> bool:
    """`invalid_seconds` speaks of single readings, so with it they must stay."""
    return step % mean_seconds(site) == 0 and "invalid_seconds" not in variables


def _since(name: str, found: Series, start: int) -> Series:
    if variable(name).quantity.extent == "held":
        return found[max(int(found.times.searchsorted(start, side="right")) - 1, 0) :]
    return found[int(found.times.searchsorted(start)) :]


def _pieces(
    connection: sa.Connection, site: Site, name: str, stored: Stored, start: int, end: int, as_of: int | None
) -> Iterator[Series]:
    """From the hour of the start on: what the cache has and, between that, what is condensed on the spot."""

    def afresh(since: int, until: int) -> Iterator[Series]:
        for hours in _whole_hours(connection, stored.key, since, until, as_of):
            yield condensed(name, hours, site)

    done = start // HOUR * HOUR
    bounds = {"series": stored.key, "basis": _basis(site), "after": done - DAY, "end": end}
    cached = connection.execute(_BETWEEN, bounds).all() if stored.is_cached else []
    corrected = first_corrected(connection, stored.key, as_of) if cached and as_of is not None else LATEST
    for start_time, end_time, content in cached:
        since, until = max(start_time, done), min(end_time, end, corrected) // HOUR * HOUR
        if since < until:
            yield from afresh(done, since)
            yield as_series(np.frombuffer(content, _CACHED)).between(since, until)
            done = until
    yield from afresh(done, end)


def _whole_hours(connection: sa.Connection, key: int, start: int, end: int, as_of: int | None) -> Iterator[Series]:
    while start < end:
        rows, until = load_series(connection, key, start, end, READ_AT_ONCE), end
        if len(rows) == READ_AT_ONCE:
            until = int(rows["time"][-1]) // HOUR * HOUR
        yield as_series(as_held(connection, key, rows, as_of)).between(start, until)
        start = until


def is_condensed(connection: sa.Connection, asset: Asset, start: int, end: int) -> bool:
    """Whether any packed readings of a period are."""
    during = (days.c.start_time < end, days.c.end_time > start)
    found = sa.select(days.c.start_time).join(series, series.c.key == days.c.series_key)
    is_cached = connection.scalar(found.where(series.c.asset_key == asset.key, *during).limit(1)) is not None
    return is_cached and _may_condense(asset.site, asset.site.step, series_keys(connection, asset))


def days_to_condense(connection: sa.Connection, asset: Asset, since: int) -> list[tuple[int, int]]:
    """The series and start of each day that has dense chunks, and is not in the cache as far as it is packed."""
    ours, due = series.c.asset_key == asset.key, set()
    dense = sa.select(series.c.key, series.c.packed_until, chunks.c.first_time, chunks.c.last_time).where(
        ours,
        chunks.c.series_key == series.c.key,
        chunks.c.first_time >= since,
        chunks.c.step.between(1, longest_gap(asset.site)),
    )
    cached = sa.select(days.c.series_key, days.c.start_time, days.c.end_time).where(
        ours, days.c.series_key == series.c.key, days.c.start_time > since - DAY, days.c.basis == _basis(asset.site)
    )
    ends = {(key, start): end for key, start, end in connection.execute(cached)}
    for key, packed_until, *times in connection.execute(dense):
        starts = (time // DAY * DAY for time in times)
        due |= {(key, start) for start in starts if ends.get((key, start), start) < _end_of(start, packed_until)}
    return sorted(due)


def _end_of(start: int, packed_until: int) -> int:
    return min(start + DAY, packed_until // HOUR * HOUR)


def condense_day(connection: sa.Connection, asset_key: int, key: int, start: int) -> None:
    site = asset_by_key(connection, asset_key, lock=True).site
    if stored := connection.execute(series.select().filter_by(key=key)).first():
        end = _end_of(start, stored.packed_until)
        means = condensed(stored.variable, as_series(load_series(connection, key, start, end)), site)
        content = np.rec.fromarrays([means.times, means.values], dtype=_CACHED).tobytes()
        day = {"series_key": key, "start_time": start, "end_time": end, "basis": _basis(site), "content": content}
        upsert(connection, days, [day])
