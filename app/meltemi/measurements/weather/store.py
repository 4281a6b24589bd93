"""Storing weather runs. Sending a run never overwrites another."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import orjson
import sqlalchemy as sa

from meltemi.assets.store import Asset, record_write
from meltemi.database import Database
from meltemi.measurements.readings.store import settled_by
from meltemi.measurements.weather.batches import StoredBatch, read_batches
from meltemi.measurements.weather.tables import weather_runs
from meltemi.web import Document
from meltemi_models.basics.arrays import Floats, Ints

_runs = weather_runs.c
DESCRIBED_AT_ONCE = 200
_NEXT_ISSUE = sa.select(sa.func.min(_runs.issued_at)).where(
    _runs.asset_key.in_(sa.bindparam("assets", expanding=True)), _runs.issued_at > sa.bindparam("after")
)
_LAST_BATCH = sa.select(sa.func.max(_runs.key))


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
    layout = StoredBatch.of(times, columns).layout.digest
    return {"digest": hashlib.sha256(body).hexdigest()[:32], "columns": body.decode(), "layout": layout, **reach}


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


def next_issue(connection: sa.Connection, asset_keys: list[int], after: int) -> int | None:
    """When the next run that is already stored becomes known."""
    moment: int | None = connection.scalar(_NEXT_ISSUE, {"assets": asset_keys, "after": after})
    return moment


def last_batch(connection: sa.Connection) -> int:
    """Its key, of any asset. Those that are stored later have greater ones."""
    return connection.scalar(_LAST_BATCH) or 0


def describe_batches(database: Database) -> None:
    """Gives the batches of earlier releases their layouts, in short transactions. Until then, each must be read."""
    with database.read() as connection:
        lacking = connection.execute(sa.select(_runs.key, _runs.digest).where(_runs.layout.is_(None))).all()
    same = (_runs.key == sa.bindparam("batch")) & (_runs.digest == sa.bindparam("content"))
    for first in range(0, len(lacking), DESCRIBED_AT_ONCE):
        digests = dict(lacking[first : first + DESCRIBED_AT_ONCE])
        with database.read() as connection:
            batches = read_batches(connection, digests)
            rows = [{"batch": key, "content": digests[key], "layout": batch.layout.digest} for key, batch in batches]
        if rows:
            with database.write() as connection:
                connection.execute(weather_runs.update().where(same), rows)
