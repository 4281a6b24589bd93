"""Recent readings, a row for each. These are the steps that differ between the databases, each in its fastest form."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import repeat

import numpy as np
import orjson
import sqlalchemy as sa

from meltemi.measurements.readings.encoding import READING, Readings, in_order
from meltemi.measurements.readings.tables import readings
from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.data.series import Series

Part = tuple[int, Series]
"""A series' key, and values that were sent for it."""
Row = tuple[int, int, float, int]
# A round trip to Postgres costs as much as this many values, so shorter parts share a statement.
SHORT = 100
_KEEP = "ON CONFLICT DO NOTHING"
_REPLACE = "ON CONFLICT (series_key, time) DO UPDATE SET value = excluded.value, arrived_at = excluded.arrived_at"
_INSERT_SQLITE = "INSERT INTO readings VALUES (?, ?, ?, ?)"
_INSERT_POSTGRES = "INSERT INTO readings SELECT * FROM unnest(%s::bigint[], %s::bigint[], %s::float8[], %s::bigint[])"

_BEFORE = sa.select(readings.c.time).where(
    readings.c.series_key == sa.bindparam("series"), readings.c.time < sa.bindparam("end")
)
_NEWEST = _BEFORE.order_by(readings.c.time.desc()).limit(1).offset(sa.bindparam("skipped"))
_BETWEEN = _BEFORE.add_columns(readings.c.value, readings.c.arrived_at).where(readings.c.time >= sa.bindparam("start"))
_BETWEEN = _BETWEEN.order_by(readings.c.time).limit(sa.bindparam("most"))
_time, _value, _arrived_at = _BETWEEN.subquery().c
_as_bytes = sa.func.int8send(_time).op("||")(sa.func.float8send(_value)).op("||")(sa.func.int8send(_arrived_at))
_BETWEEN_AS_BYTES = sa.select(sa.func.string_agg(_as_bytes, b""))


def load_rows(connection: sa.Connection, key: int, start: int, end: int, most: int) -> Readings:
    """Postgres joins the rows into one value, which spares making Python objects of them."""
    bounds = {"series": key, "start": start, "end": end, "most": most}
    if connection.dialect.name == "sqlite":
        with connection.execute(_BETWEEN, bounds) as result:
            rows: Readings = np.fromiter(result.cursor, READING)  # type: ignore[call-overload]
        return rows
    content = connection.scalar(_BETWEEN_AS_BYTES, bounds) or b""
    return in_order(np.frombuffer(content, READING.newbyteorder(">")).astype(READING))


def last_row_time(connection: sa.Connection, key: int, before: int, *, skipped: int = 0) -> int | None:
    time: int | None = connection.scalar(_NEWEST, {"series": key, "end": before, "skipped": skipped})
    return time


def delete_rows(connection: sa.Connection, key: int, start: int, end: int) -> int:
    chosen = (readings.c.series_key == key, readings.c.time >= start, readings.c.time < end)
    return connection.execute(readings.delete().where(*chosen)).rowcount


def write_rows(connection: sa.Connection, parts: Sequence[Part], now: int) -> tuple[list[int], dict[int, Readings]]:
    """How many values of each part were new or different, and the readings that they replaced, by series."""
    counts = _insert_new(connection, parts, now)
    clashing = {n: part for n, part in enumerate(parts) if counts[n] < len(part[1])}
    if not clashing:
        return counts, {}
    held = {
        (key, time): (value, arrived_at) for key, time, value, arrived_at in _held(connection, [*clashing.values()])
    }
    replaced, corrected = defaultdict(list), {}
    for n, (key, sent) in clashing.items():
        for time, value in zip(sent.times.tolist(), sent.values.tolist(), strict=True):
            former, arrived_at = held[key, time]
            if value != former:
                counts[n] += 1
                replaced[key].append((time, former, arrived_at))
                held[key, time] = corrected[key, time] = (value, max(now, arrived_at))
    if corrected:
        _insert(connection, [(*which, *reading) for which, reading in corrected.items()], _REPLACE)
    return counts, {key: in_order(np.array(former, READING)) for key, former in replaced.items()}


def _insert_new(connection: sa.Connection, parts: Sequence[Part], now: int) -> list[int]:
    """How many values of each part fell where there was none. Of two parts with one time, the first takes it."""
    if connection.dialect.name == "sqlite":
        return [_insert(connection, _rows(key, sent, now), _KEEP).rowcount if len(sent) else 0 for key, sent in parts]
    long_keys = {key for key, sent in parts if len(sent) >= SHORT}
    short = [row for key, sent in parts if key not in long_keys for row in _rows(key, sent, now)]
    new = dict.fromkeys(
        map(tuple, _insert(connection, short, f"{_KEEP} RETURNING series_key, time") if short else ()), 1
    )
    return [
        _insert_long(connection, key, sent, now)
        if key in long_keys and len(sent)
        else sum(new.pop((key, time), 0) for time in sent.times.tolist())
        for key, sent in parts
    ]


def _insert_long(connection: sa.Connection, key: int, sent: Series, now: int) -> int:
    """Most fall where nothing is stored, and a plain insert is much the cheaper."""
    last = last_row_time(connection, key, int(sent.times.max()) + 1)
    conflicts = _KEEP if last is not None and last >= sent.times.min() else ""
    statement = f"INSERT INTO readings SELECT %s, unnest(%s::bigint[]), unnest(%s::float8[]), %s {conflicts}"
    return connection.exec_driver_sql(statement, (key, _array(sent.times), _array(sent.values), now)).rowcount


def _insert(connection: sa.Connection, rows: list[Row], ending: str) -> sa.CursorResult[int, int]:
    if connection.dialect.name == "sqlite":
        return connection.exec_driver_sql(f"{_INSERT_SQLITE} {ending}", rows)
    return connection.exec_driver_sql(f"{_INSERT_POSTGRES} {ending}", tuple(map(_array, zip(*rows, strict=True))))


def _held(connection: sa.Connection, parts: Sequence[Part]) -> Sequence[sa.Row[int, int, float, int]]:
    """The rows at the parts' times."""
    if connection.dialect.name == "sqlite":
        query = "SELECT * FROM readings WHERE series_key = ? AND time IN (SELECT value FROM json_each(?))"
        found = (connection.exec_driver_sql(query, (key, str(sent.times.tolist()))) for key, sent in parts)
        return [row for rows in found for row in rows.all()]
    keys = np.concatenate([np.full(len(sent), key) for key, sent in parts])
    times = np.concatenate([sent.times for _, sent in parts])
    # The limit keeps the planner to the index, whatever size the table had when it was last analysed.
    row = "SELECT * FROM readings WHERE series_key = sent.key AND time = sent.time LIMIT 1"
    query = f"SELECT held.* FROM unnest(%s::bigint[], %s::bigint[]) sent (key, time), LATERAL ({row}) held"
    return connection.exec_driver_sql(query, (_array(keys), _array(times))).all()


def restore_rows(connection: sa.Connection, columns: Sequence[Ints | Floats]) -> None:
    """Whole columns of the table, however many it had in the release that made the backup."""
    if connection.dialect.name == "sqlite":
        rows = list(zip(*(column.tolist() for column in columns), strict=True))
        connection.exec_driver_sql(f"INSERT INTO readings VALUES ({', '.join('?' * len(columns))})", rows)
        return
    arrays = ", ".join("%s::float8[]" if column.dtype == float else "%s::bigint[]" for column in columns)
    connection.exec_driver_sql(f"INSERT INTO readings SELECT * FROM unnest({arrays})", tuple(map(_array, columns)))


def _rows(key: int, sent: Series, now: int) -> list[Row]:
    return list(zip(repeat(key), sent.times.tolist(), sent.values.tolist(), repeat(now)))


def _array(values: object) -> str:
    return f"{{{orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].decode()}}}"
