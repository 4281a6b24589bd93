"""Forecasts by a vendor or the grid operator, kept to be scored beside ours. No model sees them."""

import numpy as np
import sqlalchemy as sa

from meltemi.assets.store import Asset, lock_assets, record_write
from meltemi.database import upsert
from meltemi.measurements.readings import record_holdings
from meltemi.measurements.tables import rival_forecasts
from meltemi.problems import Conflict, Invalid, NotFound
from meltemi.reader.batch import Batch, Window, read_batch
from meltemi.reader.options import ReadOptions
from meltemi.reader.table import Table
from meltemi_models.arrays import Floats
from meltemi_models.cleaning import no_data
from meltemi_models.periods import DAY, Period
from meltemi_models.quantities import OTHER
from meltemi_models.series import Series, combine, ends_of
from meltemi_models.weather import Runs

MOST_RIVALS, MOST_VALUES = 20, 1_000_000
_rivals = rival_forecasts.c


def read_rival(table: Table, asset: Asset, options: ReadOptions, *, now: int) -> Batch:
    """Its one column is `value`, which the file may also call `forecast`, or by the target's name."""
    asset.require_forecasts()
    site = asset.site.model_copy(update={"inputs": ("value", "forecast")})
    batch = read_batch(table, site, options, Window.of(site, now, forecasts=True), most_values=MOST_VALUES)
    name = next((name for name in ("value", "forecast", site.target) if name in batch.values), None)
    if name is None and len(batch.times):
        raise Invalid.field("value", "there is no such column; the option column=THEIRS:value names one")
    values = {"value": batch.values[name]} if name else {}
    return Batch(batch.times, batch.issued, values, batch.skipped, batch.warnings, batch.columns)


def rival_names(connection: sa.Connection, asset: Asset) -> list[str]:
    """One index lookup for each, however many rows they have."""
    names = [""]
    following = sa.select(sa.func.min(_rivals.name)).filter_by(asset_key=asset.key)
    while name := connection.scalar(following.where(_rivals.name > names[-1])):
        names.append(name)
    return names[1:]


def store_rival(connection: sa.Connection, asset: Asset, name: str, batch: Batch) -> int:
    """How many values were new or different."""
    lock_assets(connection, [asset])
    if len({name, *rival_names(connection, asset)}) > MOST_RIVALS:
        raise Conflict(f"an asset can have {MOST_RIVALS} rivals: delete one first")
    if batch.issued is None or not batch.values:
        return 0
    stored = set(_rows(connection, asset, name, int(batch.times.min()), int(batch.times.max())))
    given = zip(batch.issued.tolist(), batch.times.tolist(), batch.values["value"].tolist(), strict=True)
    rows = [
        {"asset_key": asset.key, "name": name, "issued_at": issued, "time": time, "value": value}
        for issued, time, value in given
        if not np.isnan(value) and (issued, time, value) not in stored
    ]
    upsert(connection, rival_forecasts, rows)
    record_write(connection, asset, outdates=False)
    record_holdings(connection, asset)
    return len(rows)


def delete_rival(connection: sa.Connection, asset: Asset, name: str) -> None:
    lock_assets(connection, [asset])
    if not connection.execute(rival_forecasts.delete().filter_by(asset_key=asset.key, name=name)).rowcount:
        raise NotFound(f"{asset.id} has no rival {name!r}")
    record_write(connection, asset, outdates=False)
    record_holdings(connection, asset)


def _rows(connection: sa.Connection, asset: Asset, name: str, first: int, last: int) -> list[tuple[int, int, float]]:
    query = sa.select(_rivals.issued_at, _rivals.time, _rivals.value).filter_by(asset_key=asset.key, name=name)
    return list(map(tuple, connection.execute(query.where(_rivals.time.between(first, last)))))


def rival_values(connection: sa.Connection, asset: Asset, period: Period) -> dict[str, Floats]:
    """Of each rival, on the asset's step: the last value that was issued by each interval's gate."""
    site, margin = asset.site, max(DAY, asset.site.step)
    found = {}
    for name in rival_names(connection, asset):
        issued, times, values = np.reshape(_rows(connection, asset, name, period.start - margin, period.end), (-1, 3)).T
        runs = Runs.merge([(issued.astype(np.int64), times.astype(np.int64), {"value": values})])
        gates = site.market.gates(site.delivery_days_of(site.grid.start(site.grid.number(runs.times))))
        times, newest = runs.newest(runs.issued <= gates)
        series = Series(times, newest[:, 0])[np.isfinite(newest[:, 0])]
        series = series.without(no_data(series.values))
        found[name] = combine(series, ends_of(series.times, OTHER, site.grid), OTHER, period)
    return found
