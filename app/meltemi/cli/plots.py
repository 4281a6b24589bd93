"""A backtest as one page that needs no network."""

from importlib.resources import files

import jinja2

from meltemi.charts import backtest_charts, banded, chart, figure, readings_line, target_axis, time_axis, wall_times
from meltemi.web import Document
from meltemi_models.backtest import TrackRecord
from meltemi_models.scores import Outcomes
from meltemi_models.site import Site

COLUMNS = ("n", "pinball", "mae", "rmse", "mape", "nse", "coverage80", "coverage95", "skill")
FIRST_VIEW_INTERVALS = 500


def columns_of(result: Document) -> tuple[str, ...]:
    return (*COLUMNS, "rmse_30d") if "rmse_30d" in result["models"][0] else COLUMNS


def page(name: str, site: Site, records: dict[str, TrackRecord], result: Document) -> str:
    from plotly.offline import get_plotlyjs

    model, record = next(iter(records.items()))
    charts = [
        _forecasts(site, model, Outcomes.join(record.outcomes).latest()),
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


def _forecasts(site: Site, model: str, rows: Outcomes) -> Document:
    times = wall_times(site, rows.times)
    traces = [*banded(times, rows.value, rows.quantiles, model), readings_line(site, times, rows.actual)]
    view = {"range": [times[0], times[:FIRST_VIEW_INTERVALS][-1]], "rangeslider": {"visible": True}} if times else {}
    return chart("Forecasts and readings", traces, time_axis(site, **view), target_axis(site))
