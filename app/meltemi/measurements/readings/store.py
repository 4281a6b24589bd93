"""Storing and loading readings, as they were sent."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np
import orjson
import sqlalchemy as sa
from numpy.typing import NDArray

from meltemi.assets.store import Asset, lock_assets, record_readings, record_write
from meltemi.measurements.readings.tables import readings, series
from meltemi.problems import Invalid
from meltemi_models.basics.periods import DAY, EARLIEST, LATEST
from meltemi_models.basics.variables import variable
from meltemi_models.data.series import Series

MAX_VARIABLES = 500
_ROW = np.dtype([("time", np.int64), ("value", np.float64)])
_ON_CONFLICT = (
    "ON CONFLICT (series_key, time) DO UPDATE SET value = excluded.value WHERE readings.value <> excluded.value"
)

_SERIES = sa.select(series.c.variable, series.c.key).where(series.c.asset_key == sa.bindparam("asset"))
_SERIES_OF_MANY = series.select().where(series.c.asset_key.in_(sa.bindparam("assets", expanding=True)))
_OF_SERIES = sa.select(readings.c.time, readings.c.value).where(readings.c.series_key == sa.bindparam("series"))
_BEFORE = _OF_SERIES.where(readings.c.time < sa.bindparam("end"))
_BETWEEN = _BEFORE.where(readings.c.time >= sa.bindparam("start")).order_by(readings.c.time).limit(sa.bindparam("most"))
_rows_between = _BETWEEN.subquery().c
_PACKED = sa.select(
    sa.func.string_agg(sa.func.int8send(_rows_between.time).op("||")(sa.func.float8send(_rows_between.value)), b"")
)
_LAST_BEFORE = _BEFORE.order_by(readings.c.time.desc()).limit(1)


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
        for known, settled in [(np.isfinite(each.values), each.times < settled_by(asset, now))]
        for is_settled in (True, False)
        if len(rows := each[known & (settled == is_settled)])
    ]
    keys = _with_series(connection, [(asset, name) for _, asset, name, *_ in given])
    counts = upsert_readings(connection, [(keys[asset.key, name], rows) for _, asset, name, rows, _ in given])
    changed, revised = [0] * len(batches), [0] * len(batches)
    for (n, *_, is_settled), count in zip(given, counts, strict=True):
        changed[n] += count
        revised[n] += count * is_settled
    record_readings(connection, zip((asset for asset, _ in batches), changed, revised, strict=True))
    return changed


def settled_by(asset: Asset, now: int) -> int:
    """Readings from before this have had time to come, and to be validated on the day after."""
    return now - asset.site.delay - 3 * max(DAY, asset.site.step)


def stored_series(
    connection: sa.Connection, assets: Iterable[Asset]
) -> dict[tuple[int, str], sa.Row[*tuple[Any, ...]]]:
    """The `key` and `tags` of each, by asset key and variable."""
    rows = connection.execute(_SERIES_OF_MANY, {"assets": list({asset.key for asset in assets})})
    return {(row.asset_key, row.variable): row for row in rows}


def _with_series(connection: sa.Connection, wanted: list[tuple[Asset, str]]) -> dict[tuple[int, str], int]:
    stored = stored_series(connection, (asset for asset, _ in wanted))
    if not (new := {(asset.key, name): asset for asset, name in wanted if (asset.key, name) not in stored}):
        return {which: row.key for which, row in stored.items()}
    counts = Counter(key for key, _ in (*stored, *new))
    for (key, name), asset in new.items():
        if counts[key] > MAX_VARIABLES:
            raise Invalid.field(name, f"would take {asset.id} past {MAX_VARIABLES} variables, which is the limit")
    connection.execute(series.insert(), [{"asset_key": key, "variable": name} for key, name in new])
    return _with_series(connection, wanted)


def upsert_readings(connection: sa.Connection, parts: list[tuple[int, Series]]) -> list[int]:
    """The one step that differs between the databases, each in its fastest form. It counts each part's changes."""
    execute = connection.exec_driver_sql
    if connection.dialect.name == "sqlite":
        statement = f"INSERT INTO readings VALUES (?, ?, ?) {_ON_CONFLICT}"
        return [execute(statement, _rows(key, rows)).rowcount for key, rows in parts]
    # A round trip costs as much as a hundred values, so short parts go in one statement.
    short = {row[:2]: row for key, rows in parts if len(rows) < 100 for row in _rows(key, rows)}
    statement = f"INSERT INTO readings SELECT * FROM unnest(%s::bigint[], %s::bigint[], %s::float8[]) {_ON_CONFLICT}"
    arrays = tuple(map(_array, zip(*short.values(), strict=True)))
    written = set(map(tuple, execute(f"{statement} RETURNING series_key, time", arrays))) if short else set()
    return [
        sum((key, time) in written for time in rows.times.tolist())
        if len(rows) < 100
        else _upsert_long(connection, key, rows)
        for key, rows in parts
    ]


def _upsert_long(connection: sa.Connection, key: int, rows: Series) -> int:
    """Most fall where nothing is stored, and a plain insert is much the cheaper."""
    last = last_time(connection, key, int(rows.times.max()) + 1)
    conflicts = _ON_CONFLICT if last is not None and last >= rows.times.min() else ""
    statement = f"INSERT INTO readings SELECT %s, * FROM unnest(%s::bigint[], %s::float8[]) {conflicts}"
    return connection.exec_driver_sql(statement, (key, _array(rows.times), _array(rows.values))).rowcount


def _rows(key: int, rows: Series) -> list[tuple[int, int, float]]:
    return list(zip(repeat(key), rows.times.tolist(), rows.values.tolist()))


def _array(values: object) -> str:
    return f"{{{orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].decode()}}}"


def load_readings(
    connection: sa.Connection,
    asset: Asset,
    start: int = EARLIEST,
    end: int = LATEST,
    *,
    wanted: Callable[[str], bool] = lambda _: True,
    most: int = 2**31 - 1,
) -> dict[str, Series]:
    """Up to `most` rows of each variable. A held rate comes with the value that it had at the start."""
    loaded = {}
    for name, key in series_keys(connection, asset).items():
        if wanted(name):
            held = last_time(connection, key, start + 1) if variable(name).quantity.extent == "held" else None
            bounds = {"series": key, "start": start if held is None else held, "end": end, "most": most}
            if len(rows := _between(connection, bounds)):
                loaded[name] = Series(rows["time"].astype(np.int64), rows["value"].astype(float))
    return loaded


def _between(connection: sa.Connection, bounds: dict[str, int]) -> NDArray[np.void]:
    """Postgres packs the rows into one value, which spares making Python objects of them."""
    if connection.dialect.name == "sqlite":
        with connection.execute(_BETWEEN, bounds) as result:
            rows: NDArray[np.void] = np.fromiter(result.cursor, _ROW)  # type: ignore[call-overload]
        return rows
    rows = np.frombuffer(connection.scalar(_PACKED, bounds) or b"", _ROW.newbyteorder(">"))
    return rows[np.argsort(rows["time"], kind="stable")]


def last_time(connection: sa.Connection, series_key: int | None, before: int) -> int | None:
    return None if series_key is None else connection.scalar(_LAST_BEFORE, {"series": series_key, "end": before})


def target_extent(connection: sa.Connection, asset: Asset, before: int) -> tuple[int, int] | None:
    """The times of the first and last readings of the target. For a portfolio, those that all its members span."""
    if asset.parts:
        each = [extent for part, _ in asset.parts if (extent := target_extent(connection, part, before))]
        firsts, lasts = zip(*each or [(0, 0)], strict=True)
        return (max(firsts), min(lasts)) if len(each) == len(asset.parts) else None
    key = series_keys(connection, asset).get(asset.site.target)
    if (last := last_time(connection, key, before)) is None:
        return None
    return connection.execute(_BETWEEN, {"series": key, "start": EARLIEST, "end": before, "most": 1}).one().time, last


def delete_readings(connection: sa.Connection, asset: Asset, start: int, end: int, variables: list[str]) -> int:
    """How many values were deleted. Without `variables`, all are."""
    lock_assets(connection, [asset])
    keys = series_keys(connection, asset)
    for unknown in set(variables) - keys.keys():
        raise Invalid.field("variable", f"{asset.id} has no {unknown!r}; it has {', '.join(keys) or 'none'}")
    chosen = readings.c.series_key.in_([keys[name] for name in variables or keys])
    deleted = connection.execute(
        readings.delete().where(chosen, readings.c.time >= start, readings.c.time < end)
    ).rowcount
    emptied = ~sa.exists().where(readings.c.series_key == series.c.key)
    connection.execute(series.delete().where(series.c.asset_key == asset.key, emptied))
    if deleted:
        record_write(connection, asset, outdates=True, readings=deleted, revised=deleted)
    return deleted


def cleaning_margin(asset: Asset) -> int:
    return max(7 * DAY, 20 * asset.site.step)
