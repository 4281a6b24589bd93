"""A portfolio's forecast, from its members'."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from itertools import pairwise

import numpy as np
import sqlalchemy as sa

from meltemi.assets.store import Asset
from meltemi.deployment import Deployment
from meltemi.forecasts.nested_adjustments import adjusted_inside, sum_with
from meltemi.forecasts.packing import as_kept
from meltemi.forecasts.provenance import of_members
from meltemi.forecasts.records import IssuedForecast
from meltemi.measurements.actuals import actuals
from meltemi.problems import Conflict, Invalid
from meltemi.read_budget import make_room
from meltemi.training.findings import errors_of
from meltemi.training.registry import numbered_version
from meltemi_models.basics.arrays import Floats, interpolate_gaps, known_length
from meltemi_models.basics.errors import NotEnoughHistoryError
from meltemi_models.basics.periods import DAY, HOUR, Period
from meltemi_models.basics.reasons import Code, Reason
from meltemi_models.forecasts.forecast import Forecast
from meltemi_models.forecasts.joint_errors import Errors
from meltemi_models.forecasts.portfolio import Member
from meltemi_models.forecasts.resampling import over
from meltemi_models.issuing import Status, check_period

MODEL = {"name": "portfolio", "method": "portfolio", "version": None}
MAX_MEMBER_INTERVALS, MEMBER_INTERVAL_BYTES = 2_000_000, 400
# Worst first. Nothing here names a member, since a key may see the portfolio alone.
TROUBLES: dict[Status, tuple[Code, str]] = {
    "fallback": ("members_fell_back", "fell back to the baseline"),
    "degraded": ("members_degraded", "had a missing, stale or suspect input"),
}


def summed_record(
    deployment: Deployment,
    portfolio: Asset,
    period: Period,
    moment: int,
    forecast: Callable[[Asset, Period], IssuedForecast],
) -> IssuedForecast:
    """`forecast` gives a member's record of some of its own intervals."""
    members, weights = [part for part, _ in portfolio.parts], np.array([weight for _, weight in portfolio.parts])
    periods = [member.site.grid.covering(period.start, period.end) for member in members]
    for member, own in zip(members, periods, strict=True):
        check_period(member.site, moment, own)
    if (intervals := sum(max(len(own), len(period)) for own in periods)) > MAX_MEMBER_INTERVALS:
        raise Invalid.field("end", f"members' intervals can number {MAX_MEMBER_INTERVALS:,}: ask for a shorter period")
    make_room(intervals * MEMBER_INTERVAL_BYTES)
    try:
        made = [forecast(member, own) for member, own in zip(members, periods, strict=True)]
    except NotEnoughHistoryError:
        advice = "send some, choose a later time, or take it out of the portfolio"
        raise Conflict(f"a member has no usable readings by {portfolio.site.clock.text(moment)}: {advice}") from None
    with deployment.database.read() as connection:
        errors = [_errors(connection, member, record) for member, record in zip(members, made, strict=True)]
        inside = list(adjusted_inside(connection, portfolio, period)) if made[0].source == "live" else []
    effects = [
        inner.effect_on(summed_record(deployment, inner.portfolio, inner.covering(period), moment, forecast).forecast)
        for inner in inside
    ]
    drawn = [record.trajectories(member) for member, record in zip(members, made, strict=True)]
    total, dependence = sum_with(effects, portfolio, list(map(Member, drawn, weights.tolist(), errors)), period)
    total = as_kept(total)

    if period.first < period.grid.number(moment):
        message = "What has passed of the period is taken from the members' readings, with any gaps filled."
        total = total.noting(Reason("shows_readings", message))
    statuses = [record.status for record in made]
    for status, (code, trouble) in TROUBLES.items():
        if status in statuses:
            message = f"{statuses.count(status)} of {len(made)} members {trouble}."
            total = total.noting(Reason(code, message, "See the members' forecasts."))
    if unknown := sum(not len(each.times) for each in errors) * (len(made) > 1):
        message = f"{unknown} of {len(made)} members have no validation errors, so the bands are rough."
        total = total.noting(Reason("members_unvalidated", message))
    total = total.noting(*(each for record in made for each in record.forecast.reasons if each.code == "credit"))

    baselines = [over(period, each.forecast.period, each.baseline, summed=portfolio.site.is_amount) for each in made]
    return IssuedForecast(
        None,
        made[0].source,
        moment,
        _worst(statuses),
        MODEL,
        total,
        weights @ np.array(baselines),
        dependence,
        min(record.outdated_at for record in made),
        frozenset().union(*(record.rests_on for record in made)),
        provenance=of_members([record.provenance for record in made]),
    )


def as_served(
    deployment: Deployment, member: Asset, period: Period, now: int, serve: Callable[[Period], IssuedForecast]
) -> IssuedForecast:
    """A member's readings so far, then its answers for the rest of today, for tomorrow and for later, each by itself.

    Asked for all at once, it might answer from another forecast than the one that it serves for tomorrow.
    """
    site = member.site
    tomorrow = site.delivery_day(site.market.days.number(now) + 1)
    known = _readings_so_far(deployment, member, period, now)
    seams = np.clip([period.first + len(known), tomorrow.first, tomorrow.stop, period.stop], period.first, period.stop)
    made, forecasts, baselines = [], [], []
    for piece in (period.between(first, stop) for first, stop in pairwise(seams.tolist()) if first < stop):
        made.append(record := serve(piece))
        forecasts.append(record.served(piece))
        baselines.append(record.baseline[piece.rows_in(record.forecast.period)])
    if passed := period.between(period.first, int(seams[0])):
        readings = interpolate_gaps(np.append(known, forecasts[0].value[0]))[:-1]
        if np.isnan(known).sum() * site.step > max(3 * HOUR, site.step):
            made.insert(0, replace(made[0], status="degraded"))
        forecasts.insert(0, Forecast.of_readings(passed, readings))
        baselines.insert(0, readings)
    return replace(
        made[-1],
        status=_worst([record.status for record in made]),
        forecast=reduce(lambda earlier, later: later.after(earlier), forecasts),
        baseline=np.concatenate(baselines),
        outdated_at=min(record.outdated_at for record in made),
        rests_on=frozenset(record.id for record in made if record.id),
        adjustments=(),
    )


def _readings_so_far(deployment: Deployment, member: Asset, period: Period, now: int) -> Floats:
    """Of what has passed of a period. If readings lag by over an hour, they stop where the member must estimate."""
    site = member.site
    passed = period.between(period.first, int(np.clip(site.grid.number(now), period.first, period.stop)))
    if not len(passed):
        return np.empty(0)
    if len(passed) * site.step > max(35 * DAY, 12 * site.step):
        raise Invalid.field("start", "is long past: no forecast is made up after the fact")
    with deployment.database.read() as connection:
        known = actuals(connection, member, passed, now=now)
    read = known_length(known)
    return known[:read] if (len(known) - read) * site.step > HOUR else known


def _worst(statuses: list[Status]) -> Status:
    return next((status for status in TROUBLES if status in statuses), "ok")


def _errors(connection: sa.Connection, member: Asset, record: IssuedForecast) -> Errors:
    name, number = record.model["name"], record.model["version"]
    return errors_of(connection, number and numbered_version(connection, member, name, number))
