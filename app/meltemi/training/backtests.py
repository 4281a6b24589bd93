"""The job that backtests an asset's models."""

from typing import Literal

import numpy as np
import sqlalchemy as sa
from pydantic import Field

from meltemi import clock
from meltemi.assets.store import Asset
from meltemi.jobs.running import Job, JobFailed
from meltemi.measurements.histories import load_corrections, load_history
from meltemi.measurements.readings.store import target_extent
from meltemi.measurements.weather.loading import Cuts
from meltemi.problems import Invalid
from meltemi.training.registry import check_named, registered, unfitted
from meltemi.web import Body, Document, Name, Time, bounds, instant
from meltemi_models.backtest import Fold, TrackRecord, backtest, rolling, usual_retraining
from meltemi_models.basics.periods import Duration
from meltemi_models.evaluation.breakdown import Grouping, breakdown
from meltemi_models.forecasts.forecast import QUANTILES, Method
from meltemi_models.scores import Outcomes, reliability, score
from meltemi_models.site import DurationText, Site

GROUPINGS: tuple[Grouping, ...] = ("month", "hour", "lead")
EXCERPT_INTERVALS = 400
MEASURED_NOTE = "Measured weather stood in for forecasts, so these scores are better than live ones will be."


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

    def folds(self, site: Site, now: int, every: int | None = None) -> list[Fold]:
        start, end = bounds(self.start, self.end, site.clock)
        if start >= now:
            raise Invalid.field("start", "must be in the past")
        retrain, horizon = (Duration.parse(text) if text else None for text in (self.retrain_every, self.horizon))
        if "retrain_every" not in self.model_fields_set:
            retrain = usual_retraining(site)
        return rolling(site, start, min(end, now), retrain, horizon, every)

    def check_start(self, connection: sa.Connection, asset: Asset, now: int) -> None:
        local, extent = asset.site.clock, target_extent(connection, asset, now)
        if extent is None or instant("start", self.start, local) <= extent[0]:
            first = f"the first is at {local.text(extent[0])}" if extent else "there are none yet"
            raise Invalid.field("start", f"must come after some readings to learn from; {first}")

    def methods(self, connection: sa.Connection, asset: Asset) -> dict[str, Method]:
        known = registered(connection, asset)
        for name in self.models or ():
            check_named(name, known, "models")
        return {name: unfitted(name, known, asset.site) for name in self.models or known}


def run_backtest(job: Job) -> Document:
    from joblib import cpu_count  # slow to import

    request, site, now = BacktestRequest(**job.arguments), job.asset.site, clock.now()
    folds = request.folds(site, now)
    with job.deployment.database.read() as connection:
        methods = request.methods(connection, job.asset)
        ahead = max((fold.period.end - fold.issued_at for fold in folds), default=0)
        cuts = Cuts.for_fit(site, methods.values()).with_forecasts((fold.issued_at for fold in folds), ahead)
        history = load_history(connection, job.asset, now, cuts=cuts)
        corrections = load_corrections(connection, job.asset, min((fold.issued_at for fold in folds), default=now))
    if request.weather == "measured":
        history = history.with_measured_weather()
    records = backtest(
        history, methods, folds, execute=job.isolated, report=job.report, cores=cpu_count(), corrections=corrections
    )
    weather = request.weather if len(history.runs.times) else "none"
    result = summary(records, site, weather)
    if not result["models"][0]["n"]:
        raise JobFailed("nothing could be scored: the period needs readings in it and before it")
    left_out = {"invalid_share": history.invalid_share(site.grid.covering(folds[0].period.start, folds[-1].period.end))}
    start, end = map(site.clock.text, (folds[0].period.start, folds[-1].period.end))
    return (
        {"asset": job.asset.id, "start": start, "end": end} | left_out | result | {"excerpt": _excerpt(records, site)}
    )


def _excerpt(records: dict[str, TrackRecord], site: Site) -> Document:
    """The first model's last intervals as columns, to be drawn."""
    rows = Outcomes.join(next(iter(records.values())).outcomes).latest()
    rows = rows[np.arange(np.flatnonzero(np.isfinite(rows.actual))[-1] + 1)[-EXCERPT_INTERVALS:]]
    bands = {QUANTILES[n]: rows.quantiles[:, n] for n in (0, 1, -2, -1)}
    columns = {"actual": rows.actual, "value": rows.value, **bands}
    return {"time": site.clock.texts(rows.times)} | {name: np.array(each, np.float32) for name, each in columns.items()}


def summary(records: dict[str, TrackRecord], site: Site, weather: str) -> Document:
    models = []
    for name, record in records.items():
        outcomes = Outcomes.join(record.outcomes)
        seconds = {"training_cpu_seconds": record.training_seconds, "forecast_cpu_seconds": record.forecast_seconds}
        models.append(
            {"model": name, "forecasts": len(record.outcomes), "fallbacks": record.fallbacks}
            | score(outcomes, site)
            | {key: float(np.mean(values)) if values else None for key, values in seconds.items()}
            | {f"by_{by}": breakdown(outcomes, site, by) for by in GROUPINGS}
            | {"reliability": reliability(outcomes)}
        )
    return {"weather": weather, "notes": [MEASURED_NOTE] if weather == "measured" else [], "models": models}
