"""Scoring the stored forecasts of one asset against its readings."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any, Literal

import numpy as np
import sqlalchemy as sa

from meltemi.assets.store import Asset, Weights, as_weighted
from meltemi.forecasts import records
from meltemi.forecasts.records import SERVED, Source, standing_at_gates
from meltemi.forecasts.tables import forecasts
from meltemi.measurements.actuals import actuals_and_invalid_share
from meltemi.measurements.rivals.store import rival_values
from meltemi.problems import Invalid
from meltemi.training.champion import champion_at
from meltemi.web import Document, bounds, instant
from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.periods import DAY, Period
from meltemi_models.evaluation.breakdown import breakdown
from meltemi_models.evaluation.rivals import compared
from meltemi_models.scores import Outcomes, score

By = Literal["month", "day", "hour", "lead", "model"]
Stored = sa.Row[*tuple[Any, ...]]
MAX_INTERVALS = 2_000_000
_stored = forecasts.c


@dataclass(frozen=True)
class ScoreQuery:
    start: str | None = None
    end: str | None = None
    source: Source = "live"
    by: By | None = None
    typical_only: bool = False

    def period(self, asset: Asset, now: int) -> Period:
        site = asset.site
        end = instant("end", self.end, site.clock) if self.end else now
        start = (
            bounds(self.start, self.end or "2099-12-31", site.clock)[0]
            if self.start
            else end - max(30 * DAY, 12 * site.step)
        )
        period = site.grid.covering(start, max(end, start + 1))
        if len(period) > MAX_INTERVALS:
            raise Invalid.field(
                "start", f"the period is too long: at most {MAX_INTERVALS:,} intervals are scored at once"
            )
        return period


def metrics_of(connection: sa.Connection, asset: Asset, question: ScoreQuery, *, now: int) -> list[Document]:
    """One item or, with `by`, one for each group."""
    asset.require_forecasts()
    site, scoring = asset.site, Scoring.of(connection, asset, question, now)
    period, stored, gates = scoring.period, scoring.stored, scoring.gates
    days, owners = site.delivery_days_of(period.starts), standing_at_gates(stored, period.starts, gates)

    groups: list[Document]
    if question.by == "model":
        by_model = defaultdict(list)
        for row in stored:
            by_model[row.model].append(row)
        groups = [{"model": name} | score(scoring.by_gate(rows), site) for name, rows in sorted(by_model.items())]
    elif question.by:
        groups = breakdown(scoring.every() if question.by == "lead" else scoring.by_gate(stored), site, question.by)
    else:
        outcomes = scoring.by_gate(stored)
        rows = period.starts.searchsorted(outcomes.times)
        rivals = [
            {"name": name} | compared(outcomes, values[rows], days[rows])
            for name, values in rival_values(connection, asset, period, gates).items()
        ]
        groups = [{**score(outcomes, site), "rivals": rivals}]

    served = owners >= 0
    due = served | ((gates <= now) & (gates >= asset.created_at if question.source == "live" else True))
    fallback = np.array([row.status == "fallback" for row in stored])[owners[served]]
    shared = {
        "invalid_share": scoring.actual(asset.weights)[1] if served.any() else None,
        "days_due": len(np.unique(days[due])),
        "days_issued": len(np.unique(days[served])),
        "fallback_share": float(fallback.mean()) if served.any() else None,
        "validation": None if asset.parts else champion_at(connection, asset, now).validation(),
    }
    head = {
        "asset": asset.id,
        "unit": site.unit,
        "start": site.clock.text(period.start),
        "end": site.clock.text(period.end),
    }
    reason = None if all(group["n"] for group in groups) and groups else _why_unscored(scoring, question, served.any())
    return [
        head | group | {"rivals": group.get("rivals", [])} | shared | {"note": None if group["n"] else reason}
        for group in groups or [score(Outcomes.join([]), site)]
    ]


def _why_unscored(scoring: "Scoring", question: ScoreQuery, was_forecast: np.bool_) -> str:
    asset, period = scoring.asset, scoring.period
    if was_forecast and scoring.actual(asset.weights)[1]:
        return "The readings of the intervals that were forecast are invalid: /quality says why."
    if was_forecast:
        return "No readings have come yet for the intervals that were forecast."
    other = (
        sa.select(_stored.key).filter_by(asset_key=asset.key, source=question.source).where(_stored.grid != asset.grid)
    )
    if scoring.connection.scalar(
        other.where(_stored.end_time > period.start, _stored.start_time < period.end).limit(1)
    ):
        return (
            "This period's forecasts were made at another resolution or in another time zone, so they are not scored."
        )
    return f"No {question.source} forecast was issued by the gate of any day in this period."


def _overlapping(connection: sa.Connection, asset: Asset, period: Period, question: ScoreQuery) -> Sequence[Stored]:
    """In the order of issue. A live forecast by a named model was never served, so only `by=model` counts it."""
    query = (
        sa.select(_stored.id, _stored.issued_at, _stored.start_time, _stored.end_time, _stored.status, _stored.model)
        .where(_stored.asset_key == asset.key, _stored.source == question.source, _stored.grid == asset.grid)
        .where(_stored.end_time > period.start, _stored.start_time < period.end)
        .order_by(_stored.issued_at + 0, _stored.key)
    )
    if question.source == "live" and question.by != "model":
        query = query.where(SERVED)
    return connection.execute(query).all()


@dataclass(frozen=True)
class Scoring:
    """The stored forecasts of a period, with each interval's gate and actual."""

    connection: sa.Connection
    asset: Asset
    period: Period
    gates: Ints
    actual: Callable[[Weights], tuple[Floats, float | None]]
    """With the share of readings left out. For a portfolio, of the sum that a forecast was of."""
    stored: Sequence[Stored]

    @staticmethod
    def of(connection: sa.Connection, asset: Asset, question: ScoreQuery, now: int) -> "Scoring":
        period = question.period(asset, now)

        @cache
        def actual(weights: Weights) -> tuple[Floats, float | None]:
            then = asset if weights in ((), asset.weights) else as_weighted(connection, asset, weights)
            if then is None:
                return np.full(len(period), np.nan), None
            return actuals_and_invalid_share(connection, then, period, now=now, typical=question.typical_only)

        # A replay asks how today's settings would have done.
        gates = (asset if question.source == "live" else asset.site.market).gates
        days, stored = asset.site.delivery_days_of(period.starts), _overlapping(connection, asset, period, question)
        return Scoring(connection, asset, period, gates(days), actual, stored)

    def by_gate(self, stored: Sequence[Stored]) -> Outcomes:
        """With the intervals that have no actual."""
        return self._standing(stored, slice(0, None), self.gates)

    def every(self) -> Outcomes:
        """Every interval that had not begun at its issue. Of two forecasts with one issue time, the last counts."""
        parts, starts = [], self.period.starts
        for _, group in groupby(self.stored, lambda row: row.issued_at):
            rows = list(group)
            reach = [min(row.start_time for row in rows), max(row.end_time for row in rows)]
            parts.append(self._standing(rows, slice(*starts.searchsorted(reach)), starts))
        return Outcomes.join(parts)

    def _standing(self, stored: Sequence[Stored], part: slice, deadlines: Ints) -> Outcomes:
        starts = self.period.starts
        owners = standing_at_gates(stored, starts[part], deadlines[part])
        served, parts = np.flatnonzero(owners >= 0), []
        for owned in np.split(served, np.flatnonzero(np.diff(owners[served])) + 1) if len(served) else ():
            record, rows = records.load(self.connection, self.asset, stored[owners[owned[0]]].id), owned + part.start
            places = rows + self.period.first - record.forecast.period.first
            forecast, issued = record.forecast, np.full(len(rows), record.issued_at)
            columns = (forecast.value[places], record.baseline[places], forecast.quantiles[places])
            parts.append(Outcomes(issued, starts[rows], self.actual(record.weights)[0][rows], *columns))
        return Outcomes.join(parts)
