"""Storing and loading weather runs. Sending a run never overwrites another."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import orjson
import sqlalchemy as sa

from meltemi.assets.store import Asset, at_station, record_write
from meltemi.measurements.readings.store import settled_by
from meltemi.measurements.weather.tables import weather_runs
from meltemi.web import Document
from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.data.weather_runs import Runs

_runs = weather_runs.c
RunBatch = tuple[Ints, Ints, Mapping[str, Floats | list[float | None]]]


def store_runs(
    connection: sa.Connection,
    asset: Asset,
    issued: Ints,
    times: Ints,
    values: Mapping[str, Floats],
    *,
    now: int,
    source: str | None = None,
    fetched_for: str | None = None,
) -> int:
    """How many values were new. The asset must be locked, and the rows sorted by issue and time."""
    if not len(times):
        return 0
    origin: Document = {"asset_key": asset.key, "source": source or "", "fetched_for": fetched_for}
    of_origin = sa.select(_runs.issued_at, _runs.digest).filter_by(**origin)
    stored = {
        tuple(row)
        for row in connection.execute(of_origin.where(_runs.issued_at.between(int(issued[0]), int(issued[-1]))))
    }
    counts = Counter(moment for moment, _ in stored)
    # Rows without an issue time get a new one at each try, so a retry is known by its content alone.
    newest = connection.execute(
        of_origin.where(_runs.issued_at <= now).order_by(_runs.issued_at.desc(), _runs.key.desc()).limit(1)
    ).first()
    if newest is not None:
        stored.add((now, newest.digest))

    new, count, revised, settled = [], 0, 0, settled_by(asset, now)
    moments, firsts = np.unique(issued, return_index=True)
    for moment, first, stop in zip(moments.tolist(), firsts, [*firsts[1:], len(times)], strict=True):
        columns = {name: np.ascontiguousarray(values[name][first:stop]) for name in sorted(values)}
        columns = {name: column for name, column in columns.items() if not np.isnan(column).all()}
        stamps, run = np.ascontiguousarray(times[first:stop]), origin | {"issued_at": moment}
        row = batch_row(stamps, columns)
        is_new = (moment, row["digest"]) not in stored
        if columns and (is_new or (counts[moment] > 1 and _was_corrected(connection, run, row["digest"]))):
            new.append(run | row)
            count += len(columns) * len(stamps)
            revised += len(columns) * int(stamps.searchsorted(settled))
    if new:
        connection.execute(weather_runs.insert(), new)
        record_write(connection, asset, outdates=True, weather=count, revised=revised)
    return count


def batch_row(times: Ints | Sequence[int], columns: Mapping[str, Floats | list[float | None]]) -> Document:
    """The columns of `weather_runs` that follow from a batch's values."""
    body = orjson.dumps({"time": times, **columns}, option=orjson.OPT_SERIALIZE_NUMPY)
    reach = {"first_time": int(times[0]), "last_time": int(times[-1])}
    return {"digest": hashlib.sha256(body).hexdigest()[:32], "columns": body.decode(), **reach}


def cells_of(body: str) -> dict[tuple[str, int], float]:
    """A stored batch's values, by variable and time."""
    columns = orjson.loads(body)
    times = columns.pop("time")
    return {
        (name, time): value
        for name, column in columns.items()
        for time, value in zip(times, column, strict=True)
        if value is not None
    }


def _was_corrected(connection: sa.Connection, run: Document, digest: str) -> bool:
    """Whether later batches of the run changed what this one said, so that sending it again is news."""
    query = sa.select(_runs.digest, _runs["columns"]).filter_by(**run)
    later: dict[tuple[str, int], float] = {}
    for other, body in connection.execute(query.order_by(_runs.key.desc())).all():
        cells = cells_of(body)
        if other == digest:
            return any(later.get(cell, value) != value for cell, value in cells.items())
        later = cells | later
    return False


_REACHING = (
    sa.select(_runs.issued_at, _runs["columns"])
    .where(_runs.asset_key == sa.bindparam("asset"), _runs.last_time >= sa.bindparam("start"))
    # The sum keeps the planner on the index of reach, which stays selective however long the history grows.
    .where(_runs.issued_at + 0 <= sa.bindparam("now", type_=sa.BigInteger))
    .order_by(_runs.key + 0)
)


def load_runs(connection: sa.Connection, asset: Asset, start: int, now: int) -> Iterator[RunBatch]:
    """The batches issued by `now` that reach `start` or later, in the order in which they came."""
    for issued_at, body in connection.execute(_REACHING, {"asset": asset.key, "start": start, "now": now}).all():
        columns = orjson.loads(body)
        times = np.array(columns.pop("time"))
        yield np.full(len(times), issued_at), times, columns


def next_issue(connection: sa.Connection, asset_keys: list[int], after: int) -> int | None:
    """When the next run that is already stored becomes known."""
    later = sa.select(sa.func.min(_runs.issued_at)).where(_runs.asset_key.in_(asset_keys), _runs.issued_at > after)
    moment: int | None = connection.scalar(later)
    return moment


def load_weather(connection: sa.Connection, asset: Asset, stations: list[Asset], since: int, now: int) -> Runs:
    batches = list(load_runs(connection, asset, since, now))
    for station in stations:
        for issued, times, columns in load_runs(connection, station, since, now):
            batches.append((issued, times, {at_station(station.id, name): column for name, column in columns.items()}))
    return Runs.merge(batches)
