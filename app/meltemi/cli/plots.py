"""A backtest as one page that needs no network."""

from importlib.resources import files

import jinja2
import numpy as np

from meltemi.web import Document
from meltemi_models.arrays import Floats
from meltemi_models.backtest import Record
from meltemi_models.forecast import LEVELS
from meltemi_models.periods import DAY, MONTH
from meltemi_models.scores import Outcomes
from meltemi_models.site import Site

COLUMNS = ("n", "pinball", "mae", "rmse", "mape", "nse", "coverage80", "coverage95", "skill")
FIRST_VIEW_INTERVALS = 500


def columns_of(result: Document) -> tuple[str, ...]:
    return (*COLUMNS, "rmse_30d") if "rmse_30d" in result["models"][0] else COLUMNS


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 1000 else f"{value:.4g}"


def page(name: str, site: Site, records: dict[str, Record], result: Document) -> str:
    from plotly.offline import get_plotlyjs

    outcomes = {model: Outcomes.join(record.outcomes) for model, record in records.items()}
    lead = "Lead (hours)" if site.step < DAY else f"Lead (steps of {site.resolution})"
    axes = {"month": "Month", "lead": lead} | ({"hour": f"Hour ({site.timezone})"} if site.step < DAY else {})
    charts = [
        _forecasts(site, *next(iter(outcomes.items()))),
        *(_errors(site, result, by, axis) for by, axis in axes.items() if by != "month" or site.step < MONTH),
        _reliability(outcomes),
    ]
    environment = jinja2.Environment(autoescape=True)
    template = environment.from_string(files("meltemi.cli").joinpath("backtest.html").read_text("utf-8"))
    return template.render(
        name=name,
        site=site,
        result=result,
        columns=columns_of(result),
        figure=figure,
        charts=charts,
        plotly=get_plotlyjs(),
    )


def _chart(title: str, traces: list[Document], x: Document, y: Document) -> Document:
    return {"title": title, "data": traces, "layout": {"xaxis": x, "yaxis": y}}


def _axis(title: str, **more: object) -> Document:
    # Plotly reads tags in titles, and a unit is the user's text.
    return {"title": {"text": title.replace("&", "&amp;").replace("<", "&lt;")}, "automargin": True, **more}


def _forecasts(site: Site, model: str, outcomes: Outcomes) -> Document:
    """Where forecasts overlap, the last one issued."""
    rows = outcomes[len(outcomes) - 1 - np.unique(outcomes.times[::-1], return_index=True)[1]]
    times = [text[:19] for text in site.clock.texts(rows.times)]

    def trace(values: Floats, name: str, **style: object) -> Document:
        return {"x": times, "y": [float(f"{value:.6g}") for value in values], "name": name, "mode": "lines", **style}

    traces = []
    for low, name, opacity in ((0, "95 % band", 0.15), (1, "80 % band", 0.25)):
        traces.append(trace(rows.quantiles[:, low], name, line={"width": 0}, showlegend=False))
        traces.append(
            trace(
                rows.quantiles[:, -1 - low],
                name,
                line={"width": 0},
                fill="tonexty",
                fillcolor=f"rgba(0,114,178,{opacity})",
            )
        )
    traces += [
        trace(rows.value, model, line={"color": "#0072b2"}),
        trace(rows.actual, "actual", line={"color": "#222", "width": 1}, connectgaps=site.kind == "aquifer"),
    ]
    view = {"range": [times[0], times[:FIRST_VIEW_INTERVALS][-1]], "rangeslider": {"visible": True}} if times else {}
    return _chart(
        "Forecasts and readings",
        traces,
        _axis(f"Time ({site.timezone})", **view),
        _axis(f"{site.target.capitalize()} ({site.unit})"),
    )


def _errors(site: Site, result: Document, by: str, axis: str) -> Document:
    traces = [
        {
            "x": [row[by] for row in rows],
            "y": [row["mae"] for row in rows],
            "name": model["model"],
            "mode": "lines+markers",
        }
        for model in result["models"]
        for rows in [model[f"by_{by}"]]
    ]
    return _chart(
        f"Error by {by}",
        traces,
        _axis(axis, type="category" if by == "month" else "linear"),
        _axis(f"MAE ({site.unit})", rangemode="tozero"),
    )


def _reliability(outcomes: dict[str, Outcomes]) -> Document:
    traces: list[Document] = [
        {
            "x": (100 * LEVELS).tolist(),
            "y": (100 * (rows.actual[:, None] < rows.quantiles).mean(axis=0)).tolist(),
            "name": model,
        }
        for model, every in outcomes.items()
        if len(rows := every.known())
    ]
    traces.append(
        {"x": [0, 100], "y": [0, 100], "name": "ideal", "mode": "lines", "line": {"dash": "dot", "color": "#888"}}
    )
    return _chart("Do the bands hold?", traces, _axis("Quantile (%)"), _axis("Readings under it (%)"))
