"""Charts as the JSON that Plotly draws, for the console and for a backtest's page."""

import re
from collections.abc import Mapping, Sequence
from html import escape

import numpy as np

from meltemi.web import Document
from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.periods import DAY
from meltemi_models.basics.variables import variable
from meltemi_models.forecasts.forecast import LEVELS
from meltemi_models.site import Site

# Colours that the colour-blind can tell apart, and that show on light and on dark.
BLUE, ORANGE, GREEN, PINK, GREY = "#2f8fd6", "#e06c1f", "#12a37a", "#cc79a7", "#8a8f98"


def figure(value: float | None, decimals: int | None = None) -> str:
    """By default with about four digits.

    >>> figure(0.000012345), figure(153.039), figure(153.039, 2), figure(-0.001, 1), figure(12345.6)
    ('0.00001234', '153', '153.04', '0.0', '12,346')
    """
    if value is None:
        return "-"
    if decimals is None and abs(value) < 1000:
        return np.format_float_positional(float(value) + 0.0, 4, fractional=False, trim="-")
    return f"{value:z,.{decimals or 0}f}"


def decimals_for(values: Floats, widths: Floats) -> int:
    """Enough for four digits of the values and two of their usual error, which is half the width of their band.

    >>> decimals_for(np.array([153.268]), np.array([0.08])), decimals_for(np.array([349.4]), np.array([30.0]))
    (3, 1)
    """
    if not (size := np.abs(values).max()):
        return 0
    error = np.median(widths[widths > 0]) / 2 if (widths > 0).any() else size
    of_size, of_error = (-int(np.floor(np.log10(each))) for each in (size, error))
    # Forecasts hold seven digits.
    return max(min(max(of_size + 3, of_error + 1), of_size + 6), 0)


def in_words(duration: str) -> str:
    """
    >>> in_words("PT15M"), in_words("P1DT12H")
    ('15 minutes', '1 day 12 hours')
    """
    names = ({"Y": "year", "M": "month", "W": "week", "D": "day"}, {"H": "hour", "M": "minute", "S": "second"})
    return " ".join(
        f"{count} {units.get(letter, letter)}{'s' * (count != '1')}"
        for part, units in zip(duration.split("T"), names, strict=False)
        for count, letter in re.findall(r"(\d+)([A-Z])", part)
    )


def plain(text: str) -> str:
    """Plotly reads tags in its labels, and a unit or a reason is the user's text."""
    return escape(text, quote=False)


def chart(title: str, traces: list[Document], x: Document, y: Document, **layout: object) -> Document:
    shared = {
        "margin": {"t": 30, "r": 10, "b": 40, "l": 50},
        "colorway": [BLUE, ORANGE, GREEN, PINK, GREY],
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom", "traceorder": "normal"},
    }
    return {"title": title, "data": traces, "layout": shared | {"xaxis": x, "yaxis": y} | layout}


def axis(title: str, **more: object) -> Document:
    return {"title": {"text": plain(title)}, "automargin": True, "zeroline": False, **more}


def time_axis(site: Site, **more: object) -> Document:
    return axis(f"Time ({site.timezone})", type="date", **more)


def target_axis(site: Site) -> Document:
    return axis(f"{(site.target or 'total').capitalize()} ({site.unit})")


def wall_times(site: Site, times: Ints) -> list[str]:
    return [text[:19] for text in site.clock.texts(times)]


def offsets_where_repeated(site: Site, times: Ints) -> Document:
    """The style of a line whose labels tell the two passes of a repeated hour apart."""
    first, last = site.clock.passes(site.clock.wall(times))
    if (first == last).all():
        return {}
    offsets = [f"UTC{text[19:]}" for text in site.clock.texts(times)]
    return {"hovertext": np.where(first == last, "", offsets).tolist()}


def line(x: Sequence[object], values: Floats, name: str, **style: object) -> Document:
    y = [None if np.isnan(value) else float(f"{value:.7g}") for value in values.tolist()]
    return {"x": x, "y": y, "name": plain(name), "mode": "lines" if len(y) > 1 else "markers", **style}


def bars(x: Sequence[object], values: Floats, name: str) -> Document:
    return {key: each for key, each in line(x, values, name, type="bar").items() if key != "mode"}


def band(x: Sequence[object], low: Floats, high: Floats, name: str, opacity: float) -> list[Document]:
    edge: Document = {"line": {"width": 0}, "legendgroup": name, "hoverinfo": "skip"}
    return [
        line(x, low, name, showlegend=False, **edge),
        line(x, high, name, fill="tonexty", fillcolor=f"rgba(47,143,214,{opacity})", **edge),
    ]


def banded(x: Sequence[object], value: Floats, quantiles: Floats, name: str, **style: object) -> list[Document]:
    return [
        *band(x, quantiles[:, 0], quantiles[:, -1], "95 % band", 0.15),
        *band(x, quantiles[:, 1], quantiles[:, -2], "80 % band", 0.25),
        line(x, value, name, line={"color": BLUE}, **style),
    ]


def readings_line(site: Site, x: Sequence[object], values: Floats, **style: object) -> Document:
    """Heads are often read weeks apart."""
    return line(
        x,
        values,
        "readings",
        line={"color": ORANGE, "width": 1.5},
        connectgaps=variable(site.target).quantity.extent == "moment",
        **style,
    )


def error_chart(site: Site, by: str, models: Mapping[str, Sequence[Document]]) -> Document:
    """From each model's breakdown."""
    lead = "Lead (hours)" if site.step < DAY else f"Lead (steps of {in_words(site.resolution)})"
    traces = [
        line([row[by] for row in rows], np.array([row["mae"] for row in rows], float), name, mode="lines+markers")
        for name, rows in models.items()
    ]
    title = lead if by == "lead" else f"{by.capitalize()} ({site.timezone})"
    x = axis(title, type={"month": "category", "day": "date"}.get(by, "linear"))
    return chart(f"Error by {by}", traces, x, axis(f"MAE ({site.unit})", rangemode="tozero"))


def reliability_chart(models: Mapping[str, Sequence[float]]) -> Document:
    """From each model's shares of readings under its quantiles."""
    levels = (100 * LEVELS).tolist()
    traces = [
        line(levels, 100 * np.array(shares), name, mode="lines+markers") for name, shares in models.items() if shares
    ]
    traces.append(line([0, 100], np.array([0.0, 100]), "ideal", line={"dash": "dot", "color": GREY}))
    return chart("Do the bands hold?", traces, axis("Quantile (%)"), axis("Readings under it (%)"))


def backtest_charts(site: Site, models: Sequence[Document]) -> list[Document]:
    groupings = ["month"] * (site.step < 28 * DAY) + ["lead"] + ["hour"] * (site.step < DAY)
    return [
        *(error_chart(site, by, {model["model"]: model[f"by_{by}"] for model in models}) for by in groupings),
        reliability_chart({model["model"]: model.get("reliability", ()) for model in models}),
    ]
