"""Charts as the JSON that Plotly draws, for the console and for a backtest's page."""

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


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 1000 else f"{value:.4g}"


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


def line(x: Sequence[object], values: Floats, name: str, **style: object) -> Document:
    y = [None if np.isnan(value) else float(f"{value:.6g}") for value in values.tolist()]
    return {"x": x, "y": y, "name": plain(name), "mode": "lines" if len(y) > 1 else "markers", **style}


def band(x: Sequence[object], low: Floats, high: Floats, name: str, opacity: float) -> list[Document]:
    edge: Document = {"line": {"width": 0}, "legendgroup": name, "hoverinfo": "skip"}
    return [
        line(x, low, name, showlegend=False, **edge),
        line(x, high, name, fill="tonexty", fillcolor=f"rgba(47,143,214,{opacity})", **edge),
    ]


def banded(x: Sequence[object], value: Floats, quantiles: Floats, name: str) -> list[Document]:
    return [
        *band(x, quantiles[:, 0], quantiles[:, -1], "95 % band", 0.15),
        *band(x, quantiles[:, 1], quantiles[:, -2], "80 % band", 0.25),
        line(x, value, name, line={"color": BLUE}),
    ]


def readings_line(site: Site, x: Sequence[object], values: Floats) -> Document:
    """Heads are often read weeks apart."""
    return line(
        x,
        values,
        "readings",
        line={"color": ORANGE, "width": 1.5},
        connectgaps=variable(site.target).quantity.extent == "moment",
    )


def error_chart(site: Site, by: str, models: Mapping[str, Sequence[Document]]) -> Document:
    """From each model's breakdown."""
    lead = "Lead (hours)" if site.step < DAY else f"Lead (steps of {site.resolution})"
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
