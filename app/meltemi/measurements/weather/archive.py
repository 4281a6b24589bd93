"""Measured weather from the feed's archive. It has names of its own, so that it never overwrites a gauge's."""

from collections.abc import Mapping

import numpy as np
import sqlalchemy as sa

from meltemi.assets.store import Asset
from meltemi.measurements.readings.store import extent_of as series_extent
from meltemi.measurements.readings.store import series_keys, store_readings, stored_series
from meltemi.measurements.readings.tables import series
from meltemi.measurements.weather.runs import record_deletion
from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.periods import DAY, EARLIEST, HOUR
from meltemi_models.basics.variables import variable
from meltemi_models.data.series import GAPS_JUDGED, Series
from meltemi_models.site import Site

SUFFIX = "_openmeteo_era5"
DAYS_LATE = 5


def on_step(site: Site, times: Ints, hourly: Mapping[str, Floats]) -> dict[str, Series]:
    """The hours themselves or, for a step of a day or more, the asset's whole days."""
    if site.step < DAY:
        return {name: Series(times, values) for name, values in hourly.items()}
    days = site.changed(resolution="P1D").grid
    numbers, rows = np.unique(days.number(times + HOUR // 2), return_inverse=True)
    hours = np.bincount(rows)
    whole = hours >= (days.start(numbers + 1) - days.start(numbers)) // HOUR
    daily = {}
    for name, values in hourly.items():
        combined = np.bincount(rows, values) / (1 if variable(name).quantity.combination == "sum" else hours)
        daily[name] = Series(days.start(numbers), combined.round(3))[whole]
    return daily


def extent_of(connection: sa.Connection, asset: Asset, name: str) -> tuple[int, int] | None:
    """The times of a variable's first and last readings."""
    return series_extent(connection, series_keys(connection, asset).get(name))


def outdated_series(connection: sa.Connection, asset: Asset, fetched_for: str) -> list[int]:
    """The keys of those that were fetched for another place or step."""
    stored = stored_series(connection, [asset]).values()
    return [row.key for row in stored if row.variable.endswith(SUFFIX) and row.tags != {"fetched_for": fetched_for}]


def store_archive(
    connection: sa.Connection, asset: Asset, measured: Mapping[str, Series], fetched_for: str, *, now: int
) -> int:
    """It takes the place of what was fetched for another place. The asset must be locked."""
    if outdated := outdated_series(connection, asset, fetched_for):
        connection.execute(series.delete().where(series.c.key.in_(outdated)))
        record_deletion(connection, asset, known_from=EARLIEST)
    named = {name + SUFFIX: values for name, values in measured.items()}
    (changed,) = store_readings(connection, [(asset, named)], now=now)
    ours = series.update().where(series.c.asset_key == asset.key, series.c.variable.in_(named))
    connection.execute(ours.values(tags={"fetched_for": fetched_for}))
    return changed


def with_archive(loaded: Mapping[str, Series]) -> tuple[dict[str, Series], dict[str, str | None]]:
    """Readings in which the archive stands in for a gauge that is not there, and the delays that this brings."""
    merged = {name: values for name, values in loaded.items() if not name.endswith(SUFFIX)}
    delays: dict[str, str | None] = {}
    for archived in sorted(loaded.keys() - merged.keys()):
        name = archived.removesuffix(SUFFIX)
        if name in merged:
            merged[name] = _extended_back(merged[name], loaded[archived])
        else:
            merged[name], delays[name] = loaded[archived], f"P{DAYS_LATE}D"
    return merged, delays


def _extended_back(gauge: Series, archive: Series) -> Series:
    """Not a gauge with coarser rows, whose first sums would be taken for those of the archive's hours or days."""
    if min(len(gauge), len(archive)) < 2:
        return gauge
    theirs, ours = (np.median(np.diff(each.times[:GAPS_JUDGED])) for each in (gauge, archive))
    if theirs > ours:
        return gauge
    before = archive[archive.times + ours <= gauge.times[0]]
    return Series(np.concatenate([before.times, gauge.times]), np.concatenate([before.values, gauge.values]))
