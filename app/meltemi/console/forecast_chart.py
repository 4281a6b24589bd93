"""A forecast drawn against its readings, with earlier issues and weather."""

import numpy as np
import sqlalchemy as sa

from meltemi.access.keys import Caller
from meltemi.assets.store import Asset, stations_of
from meltemi.charts import (
    GREY,
    banded,
    chart,
    line,
    offsets_where_repeated,
    readings_line,
    target_axis,
    time_axis,
    wall_times,
)
from meltemi.console.issues import IssueQuery
from meltemi.console.timeline import extent_of, flag_marks, input_charts, outage_shapes, shade, unadjusted_line, upright
from meltemi.forecasts import finding, records
from meltemi.forecasts.records import IssuedForecast
from meltemi.measurements.actuals import actuals
from meltemi.measurements.histories import load_history
from meltemi.measurements.readings.store import cleaning_margin
from meltemi.metrics.scoring import ScoreQuery, Scoring
from meltemi.web import Document
from meltemi_models.basics.periods import DAY, Period
from meltemi_models.basics.variables import is_pumping
from meltemi_models.forecasts.forecast import QUANTILES, UNADJUSTED, Forecast

EARLIER_ISSUES = 3


def drawn(
    connection: sa.Connection, asset: Asset, caller: Caller, chosen: IssueQuery, record: IssuedForecast, now: int
) -> Document:
    """The issue after what came before it, and the weather of that time."""
    site, forecast, ahead = asset.site, record.served(), record.forecast.period
    before = max(2 * DAY // site.step, 1) if site.step < DAY else 2 * len(ahead)
    period = ahead.between(ahead.first - before, ahead.stop)
    actual = actuals(connection, asset, period, now=now)
    stations, since = stations_of(connection, asset, caller), period.start - cleaning_margin(asset)
    history = load_history(connection, asset, min(now, period.end + DAY), since, live=True, stations=stations)
    x, offsets = wall_times(site, period.starts), offsets_where_repeated(site, period.starts)
    whole = forecast.after(_as_issued(connection, asset, record, period, now))
    traces = [
        *banded(x, whole.value, whole.quantiles, "forecast", **offsets),
        *unadjusted_line(x[before:], forecast.value, forecast.extras.get(UNADJUSTED)),
        *_earlier_issues(connection, asset, record),
        readings_line(site, x, actual, **offsets),
        *flag_marks(history, period, np.concatenate([actual, forecast.value])),
    ]
    shapes = [*outage_shapes(connection, asset, period), upright(site, record.issued_at, "issued")]
    if site.step < DAY and not chosen.replay:
        shapes.append(shade(site, *site.market.bounds(chosen.day(asset, now))))
    along = time_axis(site, range=extent_of(site, period))
    return {
        "unread": not np.isfinite(actual).any(),
        "chart": chart("Forecast and readings", traces, along, target_axis(site), shapes=shapes, hovermode="x unified"),
        "weather": input_charts(history, period),
        "pumps": sorted(filter(is_pumping, {*history.readings, *history.runs.names})) if site.traits.is_pumped else [],
    }


def _as_issued(connection: sa.Connection, asset: Asset, record: IssuedForecast, period: Period, now: int) -> Forecast:
    """Before the record begins: what stood at each day's gate, with gaps where nothing did."""
    past, text = period.between(period.first, record.forecast.period.first), asset.site.clock.text
    scoring = Scoring.of(connection, asset, ScoreQuery(text(past.start), text(past.end), record.source), now)
    outcomes = scoring.by_gate(scoring.stored)
    value, quantiles = np.full(len(past), np.nan), np.full((len(past), len(QUANTILES)), np.nan)
    rows = past.starts.searchsorted(outcomes.times)
    value[rows], quantiles[rows] = outcomes.value, outcomes.quantiles
    return Forecast(past, value, quantiles)


def _earlier_issues(connection: sa.Connection, asset: Asset, record: IssuedForecast) -> list[Document]:
    """A few, spread over those that reach into the record's period."""
    site, earlier = asset.site, finding.earlier_than(connection, asset, record)
    picks = np.unique(np.linspace(0, len(earlier) - 1, min(EARLIER_ISSUES, len(earlier))).round().astype(int))
    style: Document = {"line": {"width": 1, "dash": "dot", "color": GREY}, "legendgroup": "earlier"}
    traces: list[Document] = []
    for each in (records.load(connection, asset, earlier[pick]) for pick in picks):
        x = wall_times(site, each.forecast.period.starts)
        issued = site.clock.text(each.issued_at)[:16].replace("T", " ")
        hover = f"%{{y}}<extra>issued {issued}</extra>"
        traces.append(
            line(x, each.forecast.value, "earlier issues", hovertemplate=hover, showlegend=not traces, **style)
        )
    return traces
