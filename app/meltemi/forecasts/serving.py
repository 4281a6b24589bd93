"""Which forecast answers a request: a stored one if it can, else a new one."""

import threading
from dataclasses import replace
from functools import partial

import numpy as np

from meltemi import clock
from meltemi.access.keys import Caller
from meltemi.assets.store import Asset, asset_by_key, lock_assets
from meltemi.deployment import Deployment
from meltemi.events.log import WORKER
from meltemi.forecasts import finding, records
from meltemi.forecasts.announcing import publish
from meltemi.forecasts.answering_model import AnsweringModel
from meltemi.forecasts.computing import Issuer
from meltemi.forecasts.delivery_days import day_in_view, today_and_tomorrow
from meltemi.forecasts.finding import Found
from meltemi.forecasts.overlays import overlay_of
from meltemi.forecasts.portfolios import as_served, summed_record
from meltemi.forecasts.records import IssuedForecast
from meltemi.jobs.running import Job
from meltemi.problems import NotFound
from meltemi.web import Document
from meltemi_models.basics.periods import DAY, Period
from meltemi_models.basics.reasons import Reason
from meltemi_models.evaluation.validation import usual_period
from meltemi_models.issuing import check_period

# Callers in one process who find the same forecast missing wait for the first of them.
# Portfolios have locks of their own, which they hold while they wait for their members'.
_ASSET_TURNS, _PORTFOLIO_TURNS = ([threading.Lock() for _ in range(64)] for _ in range(2))


def due_day(asset: Asset, now: int) -> Period:
    return asset.site.delivery_day(day_in_view(asset, now))


def routine_period(asset: Asset, now: int) -> Period:
    """From the interval under way to the end of the due day's usual period."""
    site, day = asset.site, day_in_view(asset, now)
    # A daily sum of hourly members goes no further than they do.
    last = site.delivery_day(day) if any(part.site.step < DAY for part, _ in asset.parts) else usual_period(site, day)
    return site.grid.covering(now, last.end)


def _model_of(deployment: Deployment, asset: Asset, now: int) -> AnsweringModel | None:
    return None if asset.parts else AnsweringModel.at(deployment, asset, now)


def answering(
    deployment: Deployment, asset: Asset, period: Period, *, now: int, as_of: int | None = None, keep: bool = False
) -> Found | IssuedForecast:
    """A stored forecast, or one that was computed and not stored, with the adjustments that lie over it.

    With `keep`, a new one is stored.
    """
    found = _unadjusted(deployment, asset, period, now, as_of, keep=keep)
    if isinstance(found, Found) and not found.ever_adjusted:
        return found
    reach = found.forecast.period if isinstance(found, IssuedForecast) else period
    with deployment.database.read() as connection:
        return replace(found, adjustments=overlay_of(connection, asset, reach, as_of))


def _unadjusted(
    deployment: Deployment, asset: Asset, period: Period, now: int, as_of: int | None, *, keep: bool
) -> Found | IssuedForecast:
    asset.require_forecasts()
    with deployment.database.read() as connection:
        found = finding.newest_covering(connection, asset, period, now if as_of is None else as_of)
    if found and (found.fresh or as_of is not None or period.end <= now):
        return found
    if as_of is not None or period.end <= now:
        when = f" by {asset.site.clock.text(as_of)}" if as_of is not None else ""
        raise NotFound(
            f"no forecast of this whole period was issued{when}, and none is made up after the fact; "
            "backtests show how the models would have done"
        )
    # Until a refit has ended, a model's stored forecasts stand, and a fallback is stored only for a bare due day.
    model = _model_of(deployment, asset, now)
    awaits_refit = model is not None and model.awaits_refit
    if found and found.by_model and awaits_refit:
        return found
    routine = due_day(asset, now) if awaits_refit else routine_period(asset, now)
    if found and period.first < asset.site.grid.number(now):
        return _renewed(deployment, asset, found.id, period, now)
    if keep and routine.first <= period.first and period.stop <= routine.stop:
        return _issue_once(deployment, asset, period, now)
    return _computed(deployment, asset, period, now=now, model=model)


def loaded(deployment: Deployment, asset: Asset, found: Found | IssuedForecast) -> IssuedForecast:
    if isinstance(found, IssuedForecast):
        return found
    with deployment.database.read() as connection:
        return replace(records.load(connection, asset, found.id), adjustments=found.adjustments)


def served_record(
    deployment: Deployment, asset: Asset, period: Period, *, now: int, as_of: int | None = None, keep: bool = False
) -> IssuedForecast:
    """It may reach beyond the period, and has the adjustments that reach into it."""
    return loaded(deployment, asset, answering(deployment, asset, period, now=now, as_of=as_of, keep=keep))


def stored_record(deployment: Deployment, forecast_id: str, caller: Caller) -> tuple[Asset, IssuedForecast]:
    """The newest has the adjustments that stand now, one that was superseded those of its issue, and a replay none."""
    with deployment.database.read() as connection:
        row = finding.row_of(connection, forecast_id)
        if row is None or not caller.sees((asset := asset_by_key(connection, row.asset_key)).id):
            raise NotFound("there is no forecast with that id that this key can see")
        record = records.load(connection, asset, forecast_id)
        if record.source == "replay":
            return asset, record
        moment = record.issued_at - 1 if finding.is_superseded(connection, row) else None
        return asset, replace(record, adjustments=overlay_of(connection, asset, record.forecast.period, moment))


def _computed(
    deployment: Deployment, asset: Asset, period: Period, *, now: int, model: AnsweringModel | None = None
) -> IssuedForecast:
    """A portfolio adds up what its members serve, so that the answers agree."""

    def served(member: Asset, own: Period) -> IssuedForecast:
        return as_served(deployment, member, own, now, partial(served_record, deployment, member, now=now, keep=True))

    check_period(asset.site, now, period)
    if asset.parts:
        return summed_record(deployment, asset, period, now, served)
    return Issuer.at(deployment, asset, now, model=model).forecast(period)


def _renewed(deployment: Deployment, asset: Asset, forecast_id: str, period: Period, now: int) -> IssuedForecast:
    """An outdated forecast of a period under way: as it was issued for what has passed, and anew for the rest."""
    present = asset.site.grid.number(now)
    with deployment.database.read() as connection:
        old = records.load(connection, asset, forecast_id)
    new = _computed(deployment, asset, period.between(present, period.stop), now=now)
    passed = old.forecast.during(period.between(period.first, present))
    text = asset.site.clock.text
    note = Reason(
        "shows_earlier_issue", f"Intervals before {text(passed.period.end)} are as forecast at {text(old.issued_at)}."
    )
    baseline = np.concatenate([old.baseline[passed.period.rows_in(old.forecast.period)], new.baseline])
    return replace(new, forecast=new.forecast.after(passed).noting(note), baseline=baseline)


def _issue_once(deployment: Deployment, asset: Asset, period: Period, now: int) -> Found:
    turns = _PORTFOLIO_TURNS if asset.parts else _ASSET_TURNS
    with turns[asset.key % len(turns)]:
        # A caller who waited may find a forecast that was issued after its own `now`.
        with deployment.database.read() as connection:
            found = finding.newest_covering(connection, asset, period, clock.now())
        return found if found and found.fresh else issue_routine(deployment, asset, now=now, unless_fresh=period)


def issue_routine(deployment: Deployment, asset: Asset, *, now: int, unless_fresh: Period | None = None) -> Found:
    period, model, mark = routine_period(asset, now), _model_of(deployment, asset, now), 0
    if model is None:
        with deployment.database.read() as connection:
            mark = finding.last_key(connection)
    elif model.awaits_refit:
        period = due_day(asset, now)
        with deployment.database.read() as connection:
            if (standing := finding.newest_covering(connection, asset, period, now)) and standing.by_model:
                return standing
    return _store_routine(
        deployment, asset, _computed(deployment, asset, period, now=now, model=model), mark, unless_fresh
    )


def reissue_portfolio(deployment: Deployment, portfolio: Asset, start: int, end: int, *, now: int) -> None:
    """The routine forecast, stretched over any other days from `start` to `end` that have a stored one."""
    site, period = portfolio.site, routine_period(portfolio, now)
    today = today_and_tomorrow(portfolio, now)[0].period
    with deployment.database.read() as connection:
        mark, reach = finding.last_key(connection), finding.reach_of(connection, portfolio)
        is_under_way = start < today.end and today.first < period.first
        earlier = finding.newest_covering(connection, portfolio, today, now) if is_under_way else None
    if reach <= max(start, now):
        return
    last_day = site.delivery_day(site.market.days.number(end - 1))
    period = site.grid.covering(period.start, max(period.end, min(reach, last_day.end)))
    if earlier:
        record = _renewed(deployment, portfolio, earlier.id, period.between(today.first, period.stop), now)
    else:
        record = _computed(deployment, portfolio, period, now=now)
    _store_routine(deployment, portfolio, record, mark)


def _store_routine(
    deployment: Deployment, asset: Asset, record: IssuedForecast, mark: int, unless_fresh: Period | None = None
) -> Found:
    """For a portfolio, `mark` is the last key of any forecast from before it was begun."""
    now = record.issued_at
    with deployment.database.write() as connection:
        lock_assets(connection, [asset])
        # Another process may have issued it meanwhile.
        found = finding.newest_covering(connection, asset, unless_fresh, clock.now()) if unless_fresh else None
        if found and found.fresh and found.routine:
            return found
        if asset.parts and finding.of_members_since(connection, asset, mark, now) - record.rests_on:
            # A member issued a newer one meanwhile, so this sum is outdated from the start.
            record = replace(record, outdated_at=now)
        forecast_id = publish(connection, asset, record, "routine", WORKER)
        return Found(forecast_id, routine=True, fresh=True, fresh_until=record.outdated_at)


def run_forecast(job: Job) -> Document:
    now = clock.now()
    only_outdated = routine_period(job.asset, now) if job.arguments.get("outdated") else None
    return {"forecast": issue_routine(job.deployment, job.asset, now=now, unless_fresh=only_outdated).id}
