"""A backtest as one page that needs no network."""

from importlib.resources import files
from itertools import cycle

import jinja2

from meltemi.charts import (
    GREEN,
    GREY,
    PINK,
    backtest_charts,
    banded,
    chart,
    figure,
    line,
    readings_line,
    target_axis,
    time_axis,
    wall_times,
)
from meltemi.training.backtest_results import latest
from meltemi.web import Document
from meltemi_models.backtest import TrackRecord
from meltemi_models.basics.arrays import Floats
from meltemi_models.data.weather_runs import Runs
from meltemi_models.scores import Outcomes
from meltemi_models.site import Site

COLUMNS = ("n", "pinball", "mae", "rmse", "mape", "nse", "coverage80", "coverage95", "skill")
FIRST_VIEW_INTERVALS = 500


def columns_of(result: Document) -> tuple[str, ...]:
    return (*COLUMNS, "rmse_30d") if "rmse_30d" in result["models"][0] else COLUMNS


def page(name: str, site: Site, records: dict[str, TrackRecord], result: Document, rivals: dict[str, Runs]) -> str:
    from plotly.offline import get_plotlyjs

    model = result["served"]
    charts = [
        _forecasts(site, model, *latest(records[model].outcomes, site, rivals)),
        *backtest_charts(site, result["models"]),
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


def _forecasts(site: Site, model: str, rows: Outcomes, rivals: dict[str, Floats]) -> Document:
    times = wall_times(site, rows.times)
    traces = [*banded(times, rows.value, rows.quantiles, model), readings_line(site, times, rows.actual)]
    traces += [
        line(times, values, name, line={"color": colour, "width": 1.5})
        for (name, values), colour in zip(rivals.items(), cycle((GREEN, PINK, GREY)))
    ]
    view = {"range": [times[0], times[:FIRST_VIEW_INTERVALS][-1]], "rangeslider": {"visible": True}} if times else {}
    return chart("Forecasts and readings", traces, time_axis(site, **view), target_axis(site))
