"""The job that backtests an asset's models, or a portfolio's members, beside any rivals."""

from collections.abc import Callable, Sequence
from typing import Literal

import sqlalchemy as sa
from pydantic import Field

from meltemi import clock
from meltemi.assets.store import Asset
from meltemi.jobs.running import Job, JobFailed
from meltemi.measurements.histories import load_corrections, load_history
from meltemi.measurements.readings.store import target_extent
from meltemi.measurements.rivals.store import rival_runs
from meltemi.measurements.weather.loading import Cuts
from meltemi.problems import Invalid
from meltemi.training.backtest_results import excerpt, summary
from meltemi.training.champion import champion_at
from meltemi.training.registry import check_named, registered, unfitted
from meltemi.web import Body, Document, Name, Time, bounds, instant
from meltemi_models.backtest import (
    Fold,
    MemberRecord,
    TrackRecord,
    backtest,
    backtest_portfolio,
    portfolio_folds,
    rolling,
    span_of,
    usual_retraining,
)
from meltemi_models.basics.periods import DAY, Duration
from meltemi_models.data.history import History
from meltemi_models.forecasts.forecast import Method
from meltemi_models.site import DurationText, Site

# Of a portfolio's progress. The rest is for adding them up.
MEMBERS_SHARE = 0.9


class BacktestRequest(Body):
    asset: Name = Field(examples=["island"])
    start: Time = Field(examples=["2026-01-01"])
    end: Time = Field(examples=["2026-07-01"])
    models: list[Name] | None = Field(None, min_length=1, max_length=50, description="Default: every registered model")
    retrain_every: DurationText | None = Field(
        None, description="Default P30D, or P1Y for a step of a day or more; null is never"
    )
    horizon: DurationText | None = Field(
        None, description="Default: a day; 30 days, 12 months or 5 years for longer steps"
    )
    weather: Literal["forecast", "measured"] = Field(
        "forecast", description="`measured` uses readings in place of forecasts"
    )

    def folds(self, site: Site, now: int, every: int | None = None, members: Sequence[Site] = ()) -> list[Fold]:
        start, end = bounds(self.start, self.end, site.clock)
        if start >= now:
            raise Invalid.field("start", "must be in the past")
        retrain, horizon = (Duration.parse(text) if text else None for text in (self.retrain_every, self.horizon))
        finest = min(members, key=lambda member: member.step, default=site)
        if "retrain_every" not in self.model_fields_set:
            retrain = usual_retraining(finest)
        if finest.step < DAY <= site.step:
            # A sum goes no further than its members usually do.
            horizon = horizon or site.grid.step
        folds = rolling(site, start, min(end, now), retrain, horizon, every)
        return portfolio_folds(site, folds, members) if members else folds

    def checked_folds(self, connection: sa.Connection, asset: Asset, now: int) -> list[Fold]:
        """Nothing that it refuses with names a member, since a key may see the portfolio alone."""
        if asset.parts and self.models:
            raise Invalid.field("models", "a portfolio has none: each member takes the model that it would have served")
        if not asset.parts:
            self.methods(connection, asset)
        local, extent = asset.site.clock, target_extent(connection, asset, now)
        if extent is None or instant("start", self.start, local) <= extent[0]:
            first = f"the first is at {local.text(extent[0])}" if extent else "there are none yet"
            first = f"for one member, {first}" if asset.parts else first
            raise Invalid.field("start", f"must come after some readings to learn from; {first}")
        return self.folds(asset.site, now, members=[member.site for member, _ in asset.parts])

    def methods(self, connection: sa.Connection, asset: Asset, only: str | None = None) -> dict[str, Method]:
        known = registered(connection, asset)
        for name in self.models or ():
            check_named(name, known, "models")
        return {name: unfitted(name, known, asset.site) for name in ([only] if only else self.models or known)}


def run_backtest(job: Job) -> Document:
    request, site, now = BacktestRequest(**job.arguments), job.asset.site, clock.now()
    with job.deployment.database.read() as connection:
        folds = request.checked_folds(connection, job.asset, now)
        rivals = dict(rival_runs(connection, job.asset, whole := span_of(folds)))
    if job.asset.parts:
        parts = [_part(job, request, number, folds, now) for number in range(len(job.asset.parts))]
        records = backtest_portfolio(parts, folds, execute=job.isolated, cores=_cores())
    else:
        history, records = _rolled(job, request, job.asset, folds, now, job.report)
        parts = [MemberRecord.of(history, records, 1, whole)]
    result = summary(records, site, request.weather if any(part.has_weather for part in parts) else "none", rivals)
    if not result["models"][0]["n"]:
        raise JobFailed("nothing could be scored: the period needs readings in it and before it")
    left_out = max((part.invalid_share for part in parts if part.invalid_share is not None), default=None)
    start, end = site.clock.text(whole.start), site.clock.text(whole.end)
    head = {"asset": job.asset.id, "start": start, "end": end, "invalid_share": left_out}
    return head | result | {"excerpt": excerpt(records, site, rivals)}


def _part(job: Job, request: BacktestRequest, number: int, folds: list[Fold], now: int) -> MemberRecord:
    member, weight = job.asset.parts[number]

    def report(done: float) -> None:
        job.report(MEMBERS_SHARE * (number + done) / len(job.asset.parts))

    history, records = _rolled(job, request, member, [fold.on(member.site) for fold in folds], now, report)
    return MemberRecord.of(history, records, weight, span_of(folds))


def _rolled(
    job: Job, request: BacktestRequest, asset: Asset, folds: list[Fold], now: int, report: Callable[[float], None]
) -> tuple[History, dict[str, TrackRecord]]:
    """The job's asset, or a member of it."""
    with job.deployment.database.read() as connection:
        pinned = champion_at(connection, asset, now).pinned_model
        methods = request.methods(connection, asset, only=pinned if job.asset.parts else None)
        ahead = max(fold.period.end - fold.issued_at for fold in folds)
        cuts = Cuts.for_fit(asset.site, methods.values()).with_forecasts((fold.issued_at for fold in folds), ahead)
        history = load_history(connection, asset, now, step=min(asset.site.step, job.asset.site.step), cuts=cuts)
        corrections = load_corrections(connection, asset, folds[0].issued_at)
    if request.weather == "measured":
        history = history.with_measured_weather()
    return history, backtest(
        history,
        methods,
        folds,
        execute=job.isolated,
        report=report,
        cores=_cores(),
        corrections=corrections,
        pinned=pinned,
    )


def _cores() -> int:
    from joblib import cpu_count  # slow to import

    return int(cpu_count())
