"""An asset's readings, their faults, its weather runs, its outages and its power curve."""

from contextlib import suppress

import numpy as np
import sqlalchemy as sa

from meltemi.access.keys import Caller
from meltemi.assets.store import Asset, stations_of
from meltemi.charts import BLUE, axis, band, chart, line, readings_line, target_axis, time_axis, wall_times
from meltemi.console.timeline import extent_of, flag_marks, input_charts, outage_shapes
from meltemi.measurements.actuals import actuals
from meltemi.measurements.analysis.quality import quality_of
from meltemi.measurements.analysis.studies import curve_of, studied
from meltemi.measurements.availability.store import list_entries
from meltemi.measurements.readings.condensed import is_condensed
from meltemi.measurements.readings.store import last_time, series_keys, target_extent
from meltemi.measurements.weather.runs import issued, list_runs
from meltemi.problems import Conflict, Invalid
from meltemi.read_budget import make_room
from meltemi.training.usage import usage_of
from meltemi.web import Document, instant
from meltemi_models.basics.periods import DAY, EARLIEST, LATEST, MINUTE, Period
from meltemi_models.data.condensing import mean_seconds
from meltemi_models.data.history import History

SHOWN_INTERVALS, MAX_INTERVALS = 1500, 40_000
SHOWN_RUNS = 10
# The memory that one point of a chart takes.
DRAWN_BYTES = 200


def data_view(
    connection: sa.Connection,
    asset: Asset,
    caller: Caller,
    start: str | None,
    end: str | None,
    now: int,
    first_run: int,
) -> Document:
    """By default the end of the record, wherever that lies."""
    site, stations = asset.site, stations_of(connection, asset, caller)
    extent, keys = target_extent(connection, asset, now), series_keys(connection, asset)
    lasts = [extent[1]] if extent else [last_time(connection, key, now) for key in keys.values()]
    view: Document = {"outages": list_entries(connection, asset)[::-1], "extent": extent, "variables": list(keys)}
    view |= _runs(connection, asset, first_run)
    if (newest := max((last for last in lasts if last is not None), default=None)) is None:
        return view
    stop = instant("end", end, site.clock) + DAY if end else newest + 1
    first = instant("start", start, site.clock) if start else stop - min(SHOWN_INTERVALS * site.step, 150 * 365 * DAY)
    if (stop - first) / site.step > MAX_INTERVALS:
        raise Invalid(f"A chart shows up to {MAX_INTERVALS:,} intervals. Choose a shorter period.")
    history, period = studied(connection, asset, stations, first, stop, None, now)
    period = site.grid.covering(max(first, extent[0]), stop) if asset.parts and extent else period
    view["period"] = [site.clock.text(moment) for moment in (period.start, period.end - 1)] if len(period) else None
    if not len(period):
        return view
    view["until"] = site.clock.text(period.end)
    make_room(len(period) * (len(history.readings) + len(history.runs.names)) * DRAWN_BYTES)
    charts = input_charts(history, period)
    if extent:
        actual = actuals(connection, asset, period, now=now)
        traces = [readings_line(site, wall_times(site, period.starts), actual), *flag_marks(history, period, actual)]
        along, shapes = time_axis(site, range=extent_of(site, period)), outage_shapes(connection, asset, period)
        charts[:0] = [
            chart("Readings", traces, along, target_axis(site), shapes=shapes) | {"wide": True},
            *_curve(history, period),
        ]
    if asset.parts:
        return view | {"charts": charts, "quality": None}
    if is_condensed(connection, asset, period.start, period.end):
        view["mean_minutes"] = mean_seconds(site) // MINUTE
    step, used = site.step if "mean_minutes" in view else 1, usage_of(connection, asset, now)
    quality = quality_of(connection, asset, stations, period.start, period.end, used=used, now=now, step=step)
    return view | {"charts": charts, "quality": quality}


def _runs(connection: sa.Connection, asset: Asset, first: int) -> Document:
    runs, count = list_runs(connection, asset, issued(EARLIEST, LATEST), limit=SHOWN_RUNS, offset=first)
    return {"runs": runs, "run_count": count, "older_runs": first + SHOWN_RUNS if first + SHOWN_RUNS < count else None}


def _curve(history: History, period: Period) -> list[Document]:
    with suppress(Conflict):
        curve = curve_of(history, period)
        speed, power, low, high = (
            np.array([p[name] for p in curve["points"]]) for name in ("wind_speed", "power", "p10", "p90")
        )
        x = speed.round(2).tolist()
        traces = [
            *band(x, low, high, "80 % of readings", 0.25),
            line(x, power, "mean", mode="lines+markers", line={"color": BLUE}),
        ]
        return [chart("Power curve", traces, axis(f"Wind speed, {curve['speed']} (m/s)"), target_axis(history.site))]
    return []
