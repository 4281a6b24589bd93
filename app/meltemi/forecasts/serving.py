"""Which forecast answers a request: a stored one if it can, else a new one."""

import threading
from dataclasses import replace
from functools import partial

import numpy as np

from meltemi import clock
from meltemi.assets.store import Asset, lock_assets
from meltemi.deployment import Deployment
from meltemi.forecasts import records
from meltemi.forecasts.answering_model import AnsweringModel
from meltemi.forecasts.computing import Issuer
from meltemi.forecasts.portfolios import as_served, summed_record
from meltemi.forecasts.records import Found, IssuedForecast, newest_covering
from meltemi.jobs.running import Job
from meltemi.problems import NotFound
from meltemi.web import Document
from meltemi_models.basics.periods import DAY, HOUR, Period
from meltemi_models.basics.reasons import Reason
from meltemi_models.evaluation.validation import usual_period
from meltemi_models.issuing import check_period

# Callers in one process who find the same forecast missing wait for the first of them.
# Portfolios have locks of their own, which they hold while they wait for their members'.
_TURNS = [[threading.Lock() for _ in range(64)] for _ in ("assets", "portfolios")]


def _day_in_view(asset: Asset, now: int) -> int:
    """Tomorrow, or the day whose gate is within the hour."""
    tomorrow = asset.site.market.days.number(now) + 1
    return tomorrow + (asset.site.market.gate_of(tomorrow + 1) - now <= HOUR)


def due_day(asset: Asset, now: int) -> Period:
    return asset.site.delivery_day(_day_in_view(asset, now))


def routine_period(asset: Asset, now: int) -> Period:
    """From the interval under way to the end of the due day's usual period."""
    site, day = asset.site, _day_in_view(asset, now)
    # A daily sum of hourly members goes no further than they do.
    last = site.delivery_day(day) if any(part.site.step < DAY for part, _ in asset.parts) else usual_period(site, day)
    return site.grid.covering(now, last.end)


def _awaits_refit(deployment: Deployment, asset: Asset, now: int) -> bool:
    """Meanwhile a model's stored forecasts stand, and a fallback is stored only for a due day that has none."""
    return not asset.parts and AnsweringModel.at(deployment, asset, now).awaits_refit


def answering(
    deployment: Deployment, asset: Asset, period: Period, *, now: int, as_of: int | None = None, keep: bool = False
) -> Found | IssuedForecast:
    """A stored forecast, or one that was computed and not stored. With `keep`, a new one is stored."""
    asset.require_forecasts()
    with deployment.database.read() as connection:
        found = newest_covering(connection, asset, period, now if as_of is None else as_of)
    if found and (found.fresh or as_of is not None or period.end <= now):
        return found
    if as_of is not None or period.end <= now:
        when = f" by {asset.site.clock.text(as_of)}" if as_of is not None else ""
        raise NotFound(
            f"no forecast of this whole period was issued{when}, and none is made up after the fact. "
            "POST /backtests shows how the models would have done"
        )
    awaits_refit = _awaits_refit(deployment, asset, now)
    if found and found.by_model and awaits_refit:
        return found
    routine = due_day(asset, now) if awaits_refit else routine_period(asset, now)
    if found and period.first < asset.site.grid.number(now):
        return _renewed(deployment, asset, found.id, period, now)
    if keep and routine.first <= period.first and period.stop <= routine.stop:
        return _issue_once(deployment, asset, period, now)
    return _computed(deployment, asset, period, now=now)


def served_record(
    deployment: Deployment, asset: Asset, period: Period, *, now: int, as_of: int | None = None, keep: bool = False
) -> IssuedForecast:
    found = answering(deployment, asset, period, now=now, as_of=as_of, keep=keep)
    with deployment.database.read() as connection:
        return records.load(connection, asset, found.id) if isinstance(found, Found) else found


def _computed(deployment: Deployment, asset: Asset, period: Period, *, now: int) -> IssuedForecast:
    """A portfolio adds up what its members serve, so that the answers agree."""

    def served(member: Asset, own: Period) -> IssuedForecast:
        return as_served(deployment, member, own, now, partial(served_record, deployment, member, now=now, keep=True))

    check_period(asset.site, now, period)
    if asset.parts:
        return summed_record(deployment, asset, period, now, served)
    return Issuer.at(deployment, asset, now).forecast(period)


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
    # A caller who waited may find a forecast that was issued after its own `now`.
    with _TURNS[bool(asset.parts)][asset.key % 64]:
        with deployment.database.read() as connection:
            found = newest_covering(connection, asset, period, clock.now())
        return found if found and found.fresh else issue_routine(deployment, asset, now=now, unless_fresh=period)


def issue_routine(deployment: Deployment, asset: Asset, *, now: int, unless_fresh: Period | None = None) -> Found:
    period, awaits_refit = routine_period(asset, now), _awaits_refit(deployment, asset, now)
    with deployment.database.read() as connection:
        mark = records.last_key(connection) if asset.parts else 0
        if awaits_refit:
            period = due_day(asset, now)
            if (standing := newest_covering(connection, asset, period, now)) and standing.by_model:
                return standing
    record = _computed(deployment, asset, period, now=now)
    with deployment.database.write() as connection:
        lock_assets(connection, [asset])
        # Another process may have issued it meanwhile.
        found = newest_covering(connection, asset, unless_fresh, clock.now()) if unless_fresh else None
        if found and found.fresh and found.routine:
            return found
        if asset.parts and records.of_members_since(connection, asset, mark, now) - record.rests_on:
            # A member issued a newer one meanwhile, so this sum is outdated from the start.
            record = replace(record, outdated_at=now)
        return Found(records.store(connection, asset, record, "routine"), True, True, record.outdated_at)


def run_forecast(job: Job) -> Document:
    now = clock.now()
    only_outdated = routine_period(job.asset, now) if job.arguments.get("outdated") else None
    return {"forecast": issue_routine(job.deployment, job.asset, now=now, unless_fresh=only_outdated).id}
