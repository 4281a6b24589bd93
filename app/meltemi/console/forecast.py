"""An asset's forecast against its readings, with earlier issues, weather and a what-if."""

from datetime import date

import numpy as np
import sqlalchemy as sa

from meltemi.access.keys import Caller
from meltemi.assets.store import Asset, stations_of
from meltemi.charts import GREEN, GREY, banded, chart, line, readings_line, target_axis, time_axis, wall_times
from meltemi.console.timeline import extent_of, flag_marks, input_charts, outage_shapes
from meltemi.deployment import Deployment
from meltemi.forecasts import records
from meltemi.forecasts.computing import Issuer
from meltemi.forecasts.records import IssuedForecast
from meltemi.forecasts.requested import supposing
from meltemi.forecasts.schemas import Scenario
from meltemi.forecasts.serving import routine_period, served_record
from meltemi.measurements.actuals import actuals
from meltemi.measurements.histories import load_history
from meltemi.measurements.readings.store import cleaning_margin
from meltemi.metrics.scoring import ScoreQuery, Scoring
from meltemi.problems import Conflict, NotFound
from meltemi.web import Document
from meltemi_models.basics.errors import NotEnoughHistoryError
from meltemi_models.basics.periods import DAY, YEAR, Period, date_of, day_number
from meltemi_models.forecasts.daily import daily_figures
from meltemi_models.forecasts.forecast import QUANTILES, Forecast
from meltemi_models.kinds.aquifer.stresses import is_pumping
from meltemi_models.scores import Outcomes, score

EARLIER_ISSUES, MAX_TABLE_ROWS = 3, 400


def chosen_record(
    deployment: Deployment, asset: Asset, day: date | None, replay: str | None, now: int
) -> IssuedForecast:
    """A replay; or what stood at a day's gate; or else the current one."""
    if replay:
        with deployment.database.read() as connection:
            return records.load(connection, asset, replay)
    site = asset.site
    tomorrow = site.market.days.number(now) + 1
    wanted = day_number(day) if day else tomorrow
    as_of = asset.gate_of(wanted) if wanted < tomorrow else None
    period = site.delivery_day(wanted)
    try:
        return served_record(deployment, asset, period, now=now, as_of=as_of, keep=wanted == tomorrow)
    except NotFound:
        raise NotFound(f"No forecast of {day} was issued by its gate.") from None


def forecast_view(
    deployment: Deployment, asset: Asset, caller: Caller, day: date | None, replay: str | None, now: int
) -> Document:
    site = asset.site
    try:
        record = chosen_record(deployment, asset, day, replay, now)
    except (NotEnoughHistoryError, Conflict, NotFound) as error:
        return {"absence": str(error), "needs_data": isinstance(error, NotEnoughHistoryError)}
    forecast, ahead = record.forecast, record.forecast.period
    before = max(2 * DAY // site.step, 1) if site.step < DAY else 2 * len(ahead)
    period = ahead.between(ahead.first - before, ahead.stop)
    with deployment.database.read() as connection:
        actual = actuals(connection, asset, period, now=now)
        stations, since = stations_of(connection, asset, caller), period.start - cleaning_margin(asset)
        history = load_history(connection, asset, min(now, period.end + DAY), since, live=True, stations=stations)
        x, whole = wall_times(site, period.starts), forecast.after(_as_issued(connection, asset, record, period, now))
        traces = [
            *banded(x, whole.value, whole.quantiles, "forecast"),
            *_earlier_issues(connection, asset, record),
            readings_line(site, x, actual),
            *flag_marks(history, period, np.concatenate([actual, forecast.value])),
        ]
        shapes = outage_shapes(connection, asset, period)
    issued = wall_times(site, np.array([record.issued_at]))[0]
    shapes.append(
        {
            "type": "line",
            "yref": "paper",
            "y0": 0,
            "y1": 1,
            "x0": issued,
            "x1": issued,
            "line": {"color": GREY, "width": 1},
        }
    )
    along = time_axis(site, range=extent_of(site, period))
    numbers = np.column_stack([forecast.value, forecast.quantiles[:, [0, 1, -2, -1]]])[:MAX_TABLE_ROWS].tolist()
    return {
        "record": record,
        "unread": not np.isfinite(actual).any(),
        "days": [(date_of(each.day), each) for each in daily_figures(site, forecast, forecast)],
        "scores": score(Outcomes.of(forecast, record.issued_at, actual[before:], record.baseline), site),
        "chart": chart("Forecast and readings", traces, along, target_axis(site), shapes=shapes, hovermode="x unified"),
        "weather": input_charts(history, period),
        "table": zip(site.clock.texts(ahead.starts), numbers, strict=False),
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
    site, earlier = asset.site, records.earlier_than(connection, asset, record)
    picks = np.unique(np.linspace(0, len(earlier) - 1, min(EARLIER_ISSUES, len(earlier))).round().astype(int))
    style: Document = {"line": {"width": 1, "dash": "dot", "color": GREY}, "legendgroup": "earlier"}
    traces: list[Document] = []
    for each in (records.load(connection, asset, earlier[pick]) for pick in picks):
        x, issued = (
            wall_times(site, each.forecast.period.starts),
            site.clock.text(each.issued_at)[:16].replace("T", " "),
        )
        hover = f"%{{y}}<extra>issued {issued}</extra>"
        traces.append(
            line(x, each.forecast.value, "earlier issues", hovertemplate=hover, showlegend=not traces, **style)
        )
    return traces


def what_if(
    deployment: Deployment, asset: Asset, caller: Caller, pumps: list[str], percent: float, now: int
) -> Document:
    """A year ahead, since a head answers slowly."""
    site, issuer = asset.site, Issuer.at(deployment, asset, now)
    if not (used := [name for name in pumps if issuer.model.method and issuer.model.method.uses(name)]):
        return {"absence": "The model that serves does not use pumping. Train one, or pin one that does, under Models."}
    period = site.grid.covering(now, now + (YEAR if site.step >= DAY else 30 * DAY))
    period = period.between(period.first, max(period.stop, routine_period(asset, now).stop))
    usual = issuer.forecast(period).forecast
    scenario = Scenario(scale=dict.fromkeys(used, percent / 100))
    changed = supposing(deployment, issuer, scenario, asset, caller).forecast(period).forecast
    x = wall_times(site, period.starts)
    traces = [
        *banded(x, changed.value, changed.quantiles, f"at {percent:g} %"),
        line(x, usual.value, "as planned", line={"color": GREEN, "dash": "dash"}),
    ]
    return {
        "chart": chart(f"The head with pumping at {percent:g} %", traces, time_axis(site), target_axis(site)),
        "change": float(changed.value[-1] - usual.value[-1]),
        "until": site.clock.text(period.end),
    }
