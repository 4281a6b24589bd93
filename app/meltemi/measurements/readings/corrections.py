"""The readings that corrections replaced, kept by batch, for whoever asks what the service held at some time."""

from collections.abc import Iterable, Iterator
from typing import Any

import sqlalchemy as sa

from meltemi.measurements.readings.encoding import Readings, decode, encode, in_chunks, outside
from meltemi.measurements.readings.tables import replaced_readings as replaced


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


def _replaced_since(connection: sa.Connection, key: int, start: int, end: int, moment: int) -> Iterator[Readings]:
    stood = (replaced.c.first_arrival <= moment, replaced.c.replaced_at > moment)
    for record in connection.execute(replaced.select().where(_overlapping(key, start, end), *stood)).all():
        former = decode(record)
        yield former[former["arrived_at"] <= moment]


def undo_corrections(connection: sa.Connection, key: int, latest: Readings, moment: int) -> None:
    """Put back the values that were held at a moment. Those that first came later stay at their best."""
    if not len(times := latest["time"].copy()):
        return
    for former in _replaced_since(connection, key, int(times[0]), int(times[-1]) + 1, moment):
        places = times.searchsorted(former["time"]).clip(max=len(times) - 1)
        found = times[places] == former["time"]
        latest[places[found]] = former[found]


def delete_replaced(connection: sa.Connection, key: int, start: int, end: int) -> None:
    overlapping = replaced.delete().where(_overlapping(key, start, end))
    connection.execute(overlapping.where(replaced.c.first_time >= start, replaced.c.last_time < end))
    for record in connection.execute(overlapping.returning(replaced)).all():
        keep_replaced(connection, [(key, outside(decode(record), start, end))], record.replaced_at)
