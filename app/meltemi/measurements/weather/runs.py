"""Listing and deleting weather runs. A run is all the batches of one issue time and source."""

from collections.abc import Collection, Iterable
from itertools import groupby

import numpy as np
import orjson
import sqlalchemy as sa

from meltemi.assets.store import Asset, lock_assets, record_write, users_of
from meltemi.assets.tables import assets
from meltemi.database import among
from meltemi.measurements.weather.batches import StoredBatch, read_batches
from meltemi.measurements.weather.schemas import DeletedRuns, Run
from meltemi.measurements.weather.store import batch_row
from meltemi.measurements.weather.tables import weather_deletions, weather_runs
from meltemi_models.basics.arrays import Ints

_runs = weather_runs.c
Condition = sa.ColumnElement[bool]


def issued(start: int, end: int, source: str | None = None) -> Condition:
    period = (_runs.issued_at >= start) & (_runs.issued_at < end)
    return period if source is None else period & (_runs.source == source)


def list_runs(
    connection: sa.Connection, asset: Asset, chosen: Condition, *, limit: int, offset: int = 0
) -> tuple[list[Run], int]:
    """The newest first, and how many there are in all."""
    chosen &= _runs.asset_key == asset.key
    every = sa.select(_runs.issued_at, _runs.source).where(chosen).distinct()
    total = connection.scalar(sa.select(sa.func.count()).select_from(every.subquery())) or 0
    shown = every.order_by(_runs.issued_at.desc(), _runs.source).limit(limit).offset(offset).subquery()
    same_run = (_runs.issued_at == shown.c.issued_at) & (_runs.source == shown.c.source)
    batches = sa.select(_runs.key, _runs.digest, _runs.issued_at, _runs.source).join(shown, same_run).where(chosen)
    listed = {row.key: row for row in connection.execute(batches.order_by(_runs.issued_at.desc(), _runs.source))}
    read = read_batches(connection, {key: row.digest for key, row in listed.items()})
    by_run = groupby(read, lambda pair: (listed[pair[0]].issued_at, listed[pair[0]].source))
    return [_described(asset, *run, (batch for _, batch in own)) for run, own in by_run], total


def _described(asset: Asset, issued_at: int, source: str, batches: Iterable[StoredBatch]) -> Run:
    times: dict[str, Ints] = {}
    for batch in batches:
        for name, column in zip(batch.names, batch.values.T, strict=True):
            known = batch.times[np.isfinite(column)]
            times[name] = np.union1d(times[name], known) if name in times else known
    text, every = asset.site.clock.text, np.concatenate(list(times.values()))
    return Run(
        issued_at=text(issued_at),
        source=source or None,
        first=text(int(every.min())),
        last=text(int(every.max())),
        variables=sorted(times),
        values=len(every),
    )


def delete_runs(
    connection: sa.Connection, asset: Asset, chosen: Condition, variables: Collection[str] = ()
) -> DeletedRuns:
    """Whole, or only these variables of them."""
    lock_assets(connection, [asset])
    query = weather_runs.select().where(chosen, _runs.asset_key == asset.key)
    touched, emptied, trimmed, values = set(), [], [], 0
    for batch in connection.execute(query, execution_options={"yield_per": 500}):
        columns = orjson.loads(batch.columns)
        times = columns.pop("time")
        gone = [columns.pop(name) for name in list(columns) if name in variables or not variables]
        if not gone:
            continue
        touched.add((batch.issued_at, batch.source))
        values += sum(len(column) - column.count(None) for column in gone)
        if columns:
            trimmed.append({"batch": batch.key} | batch_row(times, columns))
        else:
            emptied.append(batch.key)
    if trimmed:
        connection.execute(weather_runs.update().where(_runs.key == sa.bindparam("batch")), trimmed)
    if touched:
        connection.execute(weather_runs.delete().where(among(_runs.key, emptied)))
        record_deletion(connection, asset, known_from=min(touched)[0])
    return DeletedRuns(deleted=len(touched), values=values)


def record_deletion(connection: sa.Connection, asset: Asset, *, known_from: int) -> None:
    """Outdates the forecast, and marks what was fitted on the deleted weather. The asset must be locked."""
    record_write(connection, asset, outdates=True, revised=1)
    affected = among(assets.c.key, [each.key for each in (asset, *users_of(connection, asset))])
    marks = sa.select(assets.c.key, assets.c.values_revised, sa.literal(known_from, sa.BigInteger)).where(affected)
    connection.execute(weather_deletions.insert().from_select(list(weather_deletions.c), marks))


_LATER_DELETION = sa.select(
    sa.exists().where(
        weather_deletions.c.asset_key == sa.bindparam("asset"),
        weather_deletions.c.values_revised > sa.bindparam("values_revised"),
        weather_deletions.c.known_from <= sa.bindparam("as_of"),
    )
)


def saw_deleted_weather(connection: sa.Connection, asset: Asset, *, as_of: int, values_revised: int) -> bool:
    """Of a fit that stood at `as_of`, and was made when the asset had that count of revisions."""
    fit = {"asset": asset.key, "as_of": as_of, "values_revised": values_revised}
    return asset.values_revised > values_revised and bool(connection.scalar(_LATER_DELETION, fit))
