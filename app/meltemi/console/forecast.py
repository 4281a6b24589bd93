"""A delivery day's forecast, and what can be said of it."""

from dataclasses import replace

import sqlalchemy as sa

from meltemi.access.keys import Caller
from meltemi.assets.store import Asset
from meltemi.console.explanation import Comparison, explanation_view
from meltemi.console.forecast_chart import drawn
from meltemi.console.issues import REFUSALS, IssueQuery, decimals_of
from meltemi.console.limit import Limit
from meltemi.console.members import troubled_members
from meltemi.deployment import Deployment
from meltemi.forecasts.records import IssuedForecast
from meltemi.measurements.actuals import actuals
from meltemi.metrics.scoring import ScoreQuery, metrics_of
from meltemi.problems import NotFound
from meltemi.web import Document
from meltemi_models.basics.errors import NotEnoughHistoryError
from meltemi_models.basics.periods import DAY
from meltemi_models.scores import Outcomes, score

# Enough for the longest day, in minutes.
MAX_TABLE_ROWS = 25 * 60


def forecast_view(
    deployment: Deployment,
    asset: Asset,
    caller: Caller,
    chosen: IssueQuery,
    limit: Limit,
    against: Comparison | None,
    now: int,
) -> Document:
    site, day = asset.site, chosen.day(asset, now)
    view = chosen.dates(asset, now)
    try:
        record, document = chosen.record(deployment, asset, now), chosen.document(deployment, asset, now)
    except REFUSALS as error:
        return view | {"absence": str(error), "needs_data": isinstance(error, NotEnoughHistoryError)}
    listed = chosen.listed(deployment, asset, now) if site.step >= DAY else document
    view |= {"forecast": document, "points": listed["points"][:MAX_TABLE_ROWS], "decimals": decimals_of(listed)}
    if document["id"]:
        view["why"] = explanation_view(deployment, asset, caller, listed, day, against)
    if site.is_portfolio and record.status != "ok" and not chosen.replay:
        period, as_of = site.delivery_day(day), record.issued_at if record.id else None
        view["members"] = troubled_members(deployment, asset, caller, period.start, period.end, now=now, as_of=as_of)
    if not chosen.replay and asset.gate_of(day) <= now:
        view["has_other_issue"] = _has_other_issue(deployment, asset, chosen, document, now)
        view["issued_late"] = record.issued_at > asset.gate_of(day)
    with deployment.database.read() as connection:
        view["scores"] = _scores(connection, asset, chosen, record, now)
        view |= drawn(connection, asset, caller, chosen, record, now)
    if limit.limit is not None:
        view["risk"] = limit.view(site, chosen.listed(deployment, asset, now, limit.options))
        view["chart"]["data"].append(view["risk"]["line"])
    return view


def _has_other_issue(deployment: Deployment, asset: Asset, chosen: IssueQuery, shown: Document, now: int) -> bool:
    other = replace(chosen, issue="latest" if chosen.issue == "gate" else "gate")
    try:
        found = other.document(deployment, asset, now)
    except NotFound:
        return False
    return (found["id"], found["points"]) != (shown["id"], shown["points"])


def _scores(
    connection: sa.Connection, asset: Asset, chosen: IssueQuery, record: IssuedForecast, now: int
) -> Document | None:
    """A day is scored as it stood at its gate, whichever issue is shown."""
    site, forecast = asset.site, record.forecast
    if chosen.replay:
        actual = actuals(connection, asset, forecast.period, now=now)
        return score(Outcomes.of(forecast, record.issued_at, actual, record.baseline), site)
    period, text = site.delivery_day(chosen.day(asset, now)), site.clock.text
    if period.start >= now:
        return None
    return metrics_of(connection, asset, ScoreQuery(text(period.start), text(period.end)), now=now)[0]
