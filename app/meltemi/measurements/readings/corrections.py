"""The readings that corrections replaced, kept by batch, for whoever asks what the service held at some time."""

from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from meltemi.measurements.readings.encoding import Readings, as_series, decode, encode, in_chunks, outside
from meltemi.measurements.readings.tables import replaced_readings as replaced
from meltemi_models.basics.periods import LATEST
from meltemi_models.data.corrections import Replaced


def keep_replaced(connection: sa.Connection, batches: Iterable[tuple[int, Readings]], now: int) -> None:
    """By series. A value that gave way in the second of its arrival was never the one that stood."""
    records = [
        _record(key, chunk, now) for key, former in batches for chunk in in_chunks(former[former["arrived_at"] < now])
    ]
    if records:
        connection.execute(replaced.insert(), records)


def _record(key: int, former: Readings, replaced_at: int) -> dict[str, Any]:
    first_arrival = int(former["arrived_at"].min())
    return {"series_key": key, "replaced_at": replaced_at, "first_arrival": first_arrival} | encode(former)


def _overlapping(key: int, start: int, end: int) -> sa.ColumnElement[bool]:
    return (replaced.c.series_key == key) & (replaced.c.first_time < end) & (replaced.c.last_time >= start)


def _stood_at(key: int, moment: int) -> sa.ColumnElement[bool]:
    return (replaced.c.series_key == key) & (replaced.c.first_arrival <= moment) & (replaced.c.replaced_at > moment)


def first_corrected(connection: sa.Connection, key: int, moment: int) -> int:
    """No reading from before this time had another value at the moment."""
    first: int | None = connection.scalar(sa.select(sa.func.min(replaced.c.first_time)).where(_stood_at(key, moment)))
    return LATEST if first is None else first


def as_held(connection: sa.Connection, key: int, latest: Readings, moment: int | None) -> Readings:
    """With the values that were held at a moment. Those that first came later are at their best, if dated by then."""
    if moment is None or not len(latest):
        return latest
    held, times = latest.copy(), latest["time"].copy()
    query = replaced.select().where(_stood_at(key, moment), _overlapping(key, int(times[0]), int(times[-1]) + 1))
    for former in map(decode, connection.execute(query).all()):
        places = times.searchsorted(former["time"]).clip(max=len(times) - 1)
        stood = (times[places] == former["time"]) & (former["arrived_at"] <= moment)
        held[places[stood]] = former[stood]
    known: Readings = held[(times <= moment) | (held["arrived_at"] <= moment)]
    return known


def replaced_since(connection: sa.Connection, key: int, name: str, moment: int) -> list[Replaced]:
    later = replaced.select().where(replaced.c.series_key == key, replaced.c.replaced_at > moment)
    return [
        Replaced(name, as_series(former), former["arrived_at"], record.replaced_at)
        for record in connection.execute(later)
        for former in [decode(record)]
    ]


def delete_replaced(connection: sa.Connection, key: int, start: int, end: int) -> None:
    overlapping = replaced.delete().where(_overlapping(key, start, end))
    connection.execute(overlapping.where(replaced.c.first_time >= start, replaced.c.last_time < end))
    for record in connection.execute(overlapping.returning(replaced)).all():
        keep_replaced(connection, [(key, outside(decode(record), start, end))], record.replaced_at)
