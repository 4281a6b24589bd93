"""Forecasts by a vendor or the grid operator, kept to be scored beside ours. No model sees them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import sqlalchemy as sa
from pydantic import Field

from meltemi.assets.store import Asset, lock_assets, record_write
from meltemi.database import upsert
from meltemi.events.log import Actor, record
from meltemi.measurements.rivals.tables import rival_forecasts
from meltemi.problems import Conflict, Fault, Invalid, NotFound
from meltemi.read_budget import rows_within
from meltemi.reader.batch import Batch, Window
from meltemi.reader.headers import place_of
from meltemi.reader.interpreting import read_batch
from meltemi.reader.options import ReadOptions
from meltemi.reader.questions import which_column
from meltemi.reader.table import Table
from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.periods import EARLIEST, HOUR, LATEST, MINUTE, Period
from meltemi_models.data.weather_runs import Runs
from meltemi_models.evaluation.rivals import margin_of, values_at_gates
from meltemi_models.site import Site

MAX_RIVALS, MAX_VALUES = 20, 1_000_000
_rivals = rival_forecasts.c


class RivalOptions(ReadOptions):
    issued_day_before: str | None = Field(
        None,
        pattern=r"^([01][0-9]|2[0-3]):[0-5][0-9]$",
        description="For a file without `issued_at`: each day was forecast at this time of the day before, as 09:00",
    )


def read_rival(table: Table, site: Site, options: RivalOptions, *, now: int) -> Batch:
    """Its one column is `value`, which the file may also call `forecast`, or by the target's name."""
    # Read as the target, so that a unit in its header is converted.
    site = site.model_copy(update={"kind": "load"}) if site.is_portfolio else site
    renames = [re.sub(r"(?i):(value|forecast)\b(?=[^:]*$)", f":{site.target}", pair) for pair in options.column]
    for name in ("value", "forecast"):
        if not any(pair.rpartition(":")[2].startswith(site.target) for pair in renames):
            with suppress(Invalid):
                renames.append(f"{table.header[place_of(name, table.header, name)]}:{site.target}")
    options = options.model_copy(update={"column": renames})
    batch = _dated(table, site, options, now)
    if site.target not in batch.values and len(batch.times):
        headers = [each["column"] for each in batch.columns if each["as"] in batch.values]
        raise which_column(
            "value", "there is no such column; the option column=THEIRS:value names one", headers, options, site
        )
    values = {"value": batch.values[site.target]} if site.target in batch.values else {}
    columns = [each | {"as": "value"} if each["as"] == site.target else each for each in batch.columns]
    return replace(batch, values=values, columns=columns)


def _dated(table: Table, site: Site, options: RivalOptions, now: int) -> Batch:
    """A vendor's archive often holds one day-ahead value for each interval, and does not say when it was issued."""
    batch = read_batch(table, site, options, Window(now, LATEST, oldest_undated=EARLIEST), max_values=MAX_VALUES)
    has_column = any(each["as"] == "issued_at" for each in batch.columns)
    if options.issued_day_before:
        if has_column:
            raise Invalid.field("issued_day_before", "is for a file without `issued_at`, and this one has it")
        hours, minutes = map(int, options.issued_day_before.split(":"))
        market = replace(site.market, gate=hours * HOUR + minutes * MINUTE)
        return replace(batch, issued=market.gates(site.delivery_days_of(batch.times)))
    if (batch.times[batch.issued == now] < now - margin_of(site)).any():
        message = "is needed for a row over a day old: add that column, or an option such as issued_day_before=09:00"
        times = {time: time for time in dict.fromkeys(("06:00", "09:00", site.gate))}
        question = "At what time of the day before was each day's forecast issued?"
        raise Invalid.doubt(Fault(row=None, field="issued_at", message=message), question, "issued_day_before", times)
    return batch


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
    if len({name, *rival_names(connection, asset)}) > MAX_RIVALS:
        raise Conflict(f"an asset can have {MAX_RIVALS} rivals: delete one first")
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
    return len(rows)


def delete_rival(connection: sa.Connection, asset: Asset, name: str, *, actor: Actor, now: int) -> None:
    lock_assets(connection, [asset])
    deleted = connection.execute(rival_forecasts.delete().filter_by(asset_key=asset.key, name=name)).rowcount
    if not deleted:
        raise NotFound(f"{asset.id} has no rival {name!r}")
    record_write(connection, asset, outdates=False)
    data = {"what": "rival", "name": name, "deleted": deleted}
    record(connection, "data.deleted", data, asset=asset, actor=actor, now=now)


def _rows(connection: sa.Connection, asset: Asset, name: str, first: int, last: int) -> list[tuple[int, int, float]]:
    query = sa.select(_rivals.issued_at, _rivals.time, _rivals.value).filter_by(asset_key=asset.key, name=name)
    query = query.where(_rivals.time.between(first, last))
    return rows_within(lambda most: list(map(tuple, connection.execute(query.limit(most)))), bytes_each=400)


def rival_spans(connection: sa.Connection, asset: Asset) -> dict[str, tuple[int, int]]:
    """Of each rival, the first and the last time that it has forecast."""
    ends = sa.select(_rivals.name, sa.func.min(_rivals.time), sa.func.max(_rivals.time)).filter_by(asset_key=asset.key)
    return {
        name: (first, last) for name, first, last in connection.execute(ends.group_by(_rivals.name).order_by("name"))
    }


def rival_runs(connection: sa.Connection, asset: Asset, period: Period) -> Iterator[tuple[str, Runs]]:
    """Each rival's name, and all that it has said of a period."""
    for name in rival_names(connection, asset):
        rows = _rows(connection, asset, name, period.start - margin_of(asset.site), period.end)
        issued, times, values = np.reshape(rows, (-1, 3)).T
        yield name, Runs.merge([(issued.astype(np.int64), times.astype(np.int64), {"value": values})])


def rival_values(connection: sa.Connection, asset: Asset, period: Period, gates: Ints) -> dict[str, Floats]:
    return {
        name: values_at_gates(runs, asset.site, period, gates) for name, runs in rival_runs(connection, asset, period)
    }
