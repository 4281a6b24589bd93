"""Charts along time that more than one page draws."""

import numpy as np
import sqlalchemy as sa

from meltemi.assets.store import Asset
from meltemi.charts import BLUE, GREY, PINK, axis, chart, line, plain, time_axis, wall_times
from meltemi.measurements.availability.store import list_entries
from meltemi.web import Document
from meltemi_models.basics.arrays import Floats, coalesce
from meltemi_models.basics.periods import Period
from meltemi_models.basics.variables import variable
from meltemi_models.data.cleaning import Flag
from meltemi_models.data.history import History
from meltemi_models.data.winds import winds_of
from meltemi_models.site import Site

MAX_MARKS, MAX_OUTAGES, MAX_INPUT_CHARTS, MAX_LINES = 1000, 20, 6, 5
UNITS = {"degC": "°C", "percent": "%", "W/m**2": "W/m²", "m**3/s": "m³/s", "degree": "°"}


def flag_marks(history: History, period: Period, drawn: Floats) -> list[Document]:
    """A wild value is marked at the edge of what is drawn, so that it does not flatten the rest."""
    site = history.site
    if site.target not in history.readings or not np.isfinite(drawn).any():
        return []
    series, flags = history.readings[site.target], history.flags(site.target)
    rows = np.flatnonzero(
        (flags > 0) & (flags != Flag.OUTAGE) & (series.times >= period.start) & (series.times < period.end)
    )
    rows = rows[-MAX_MARKS:]
    labels = [
        f"{Flag(flag).name.lower()}: {value:.7g}" for flag, value in zip(flags[rows], series.values[rows], strict=True)
    ]
    heights = np.clip(series.values[rows], np.nanmin(drawn), np.nanmax(drawn))
    style: Document = {"mode": "markers", "marker": {"symbol": "x", "color": PINK, "size": 8}, "hoverinfo": "x+text"}
    return [line(wall_times(site, series.times[rows]), heights, "flagged", text=labels, **style)] if len(rows) else []


def outage_shapes(connection: sa.Connection, asset: Asset, period: Period) -> list[Document]:
    site, shapes = asset.site, []
    for entry in list_entries(connection, asset):
        start, end = site.clock.parse(entry["start"]), site.clock.parse(entry["end"])
        if start < period.end and end > period.start:
            name = plain(f"outage: {entry['reason'][:40]}")
            shapes.append(shade(site, start, end) | {"opacity": 0.22, "name": name, "showlegend": True})
    return shapes[-MAX_OUTAGES:]


def unadjusted_line(x: list[str], value: Floats, unadjusted: Floats | None) -> list[Document]:
    """It takes in one interval on either side, so that it parts from the forecast and joins it again."""
    if unadjusted is None or not (adjusted := np.isfinite(unadjusted)).any():
        return []
    near = np.convolve(adjusted, np.ones(3))[1:-1] > 0
    own = np.where(near, coalesce(unadjusted, value), np.nan)
    return [line(x, own, "the model alone", line={"color": BLUE, "dash": "dash", "width": 1.5})]


def upright(site: Site, moment: int, label: str) -> Document:
    (x,) = wall_times(site, np.array([moment]))
    text = {"text": f" {label}", "textposition": "end", "textangle": 0, "xanchor": "left", "yanchor": "top"}
    place = {"yref": "paper", "y0": 0, "y1": 1, "x0": x, "x1": x}
    return {"type": "line", **place, "line": {"color": GREY, "width": 1}, "label": text | {"font": {"size": 11}}}


def shade(site: Site, start: int, end: int, colour: str = GREY) -> Document:
    x0, x1 = wall_times(site, np.array([start, end]))
    place = {"yref": "paper", "y0": 0, "y1": 1, "x0": x0, "x1": x1}
    return {"type": "rect", **place, "fillcolor": colour, "opacity": 0.1, "line": {"width": 0}, "layer": "below"}


def extent_of(site: Site, period: Period) -> list[str]:
    return wall_times(site, np.array([period.start, period.end]))


def input_charts(history: History, period: Period) -> list[Document]:
    """A chart for each quantity, as measured and as forecast."""
    site, x = history.site, wall_times(history.site, period.starts)
    traces: dict[tuple[str, str | None], list[Document]] = {}
    for basis, inputs in (
        ("forecast", history.forecast_inputs(period)),
        ("measured", history.measured_inputs(period)),
    ):
        speeds = {
            "_".join(filter(None, ("wind_speed", f"{height}m" * (height != 10), label))): wind.speed
            for (label, height), wind in winds_of(inputs).items()
        }
        for name, values in (speeds | {k: v for k, v in inputs.items() if not k.startswith("wind_")}).items():
            quantity = variable(name).quantity
            if basis == "measured" and quantity.extent == "held":
                # It holds for the models, but was not measured after its last row.
                values = np.where(period.starts <= history.readings[name].times[-1], values, np.nan)
            if not np.isfinite(values).any():
                continue
            group = name if name in site.inputs else "temperature" if quantity.unit == "degC" else quantity.name
            style = {"dash": "dot" if basis == "forecast" else "solid", "width": 1.5}
            traces.setdefault((group, quantity.unit), []).append(line(x, values, f"{name}, {basis}", line=style))
    along, charts = time_axis(site, range=extent_of(site, period)), []
    for (group, unit), lines in list(traces.items())[:MAX_INPUT_CHARTS]:
        title, shown = group.replace("_", " ").capitalize(), UNITS.get(unit or "", unit) or "as sent"
        charts.append(chart(title, lines[:MAX_LINES], along, axis(f"{title} ({shown})"), showlegend=True))
    return charts
