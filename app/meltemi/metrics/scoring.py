"""Scoring the stored forecasts of one asset against its readings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Literal

import numpy as np
import sqlalchemy as sa

from meltemi.assets.store import Asset
from meltemi.forecasts import records
from meltemi.forecasts.records import Source, standing_at_gates
from meltemi.forecasts.tables import forecasts
from meltemi.measurements.histories import actuals
from meltemi.measurements.rivals import rival_values
from meltemi.problems import Invalid
from meltemi.training.champion import champion_at
from meltemi.web import Document, bounds, instant
from meltemi_models.arrays import Floats, Ints
from meltemi_models.breakdown import breakdown
from meltemi_models.periods import DAY, Period
from meltemi_models.rivalry import compared
from meltemi_models.scores import Outcomes, score

By = Literal["month", "day", "hour", "lead", "model"]
Stored = sa.Row[*tuple[Any, ...]]
MOST_INTERVALS = 2_000_000
_stored = forecasts.c


@dataclass(frozen=True)
class Question:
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
        if len(period) > MOST_INTERVALS:
            raise Invalid.field(
                "start", f"the period is too long: at most {MOST_INTERVALS:,} intervals are scored at once"
            )
        return period


def metrics_of(connection: sa.Connection, asset: Asset, question: Question, *, now: int) -> list[Document]:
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
            for name, values in rival_values(connection, asset, period).items()
        ]
        groups = [{**score(outcomes, site), "rivals": rivals}]

    served = owners >= 0
    due = served | ((gates <= now) & (gates >= asset.created_at if question.source == "live" else True))
    fallback = np.array([row.status == "fallback" for row in stored])[owners[served]]
    shared = {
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
    reason = (
        "No readings have come yet for the intervals that were forecast."
        if served.any()
        else (f"No {question.source} forecast was issued by the gate of any day in this period.")
    )
    return [
        head | group | {"rivals": group.get("rivals", [])} | shared | {"note": None if group["n"] else reason}
        for group in groups or [score(Outcomes.join([]), site)]
    ]


def _overlapping(connection: sa.Connection, asset: Asset, period: Period, question: Question) -> Sequence[Stored]:
    """In the order of issue. A live forecast by a named model was never served, so only `by=model` counts it."""
    query = (
        sa.select(_stored.id, _stored.issued_at, _stored.start_time, _stored.end_time, _stored.status, _stored.model)
        .where(_stored.asset_key == asset.key, _stored.source == question.source, _stored.grid == asset.grid)
        .where(_stored.end_time > period.start, _stored.start_time < period.end)
        .order_by(_stored.issued_at + 0, _stored.key)
    )
    if question.source == "live" and question.by != "model":
        query = query.where(_stored.occasion != "named")
    return connection.execute(query).all()


@dataclass(frozen=True)
class Scoring:
    """The stored forecasts of a period, with each interval's gate and actual."""

    connection: sa.Connection
    asset: Asset
    period: Period
    gates: Ints
    actual: Floats
    stored: Sequence[Stored]

    @staticmethod
    def of(connection: sa.Connection, asset: Asset, question: Question, now: int) -> "Scoring":
        site, period = asset.site, question.period(asset, now)
        stored, actual = _overlapping(connection, asset, period, question), np.full(len(period), np.nan)
        if stored:
            actual = actuals(connection, asset, period, now=now, typical=question.typical_only)
        return Scoring(
            connection, asset, period, site.market.gates(site.delivery_days_of(period.starts)), actual, stored
        )

    def by_gate(self, stored: Sequence[Stored]) -> Outcomes:
        owners = standing_at_gates(stored, self.period.starts, self.gates)
        rows = np.flatnonzero((owners >= 0) & np.isfinite(self.actual))
        parts = []
        for owned in np.split(rows, np.flatnonzero(np.diff(owners[rows])) + 1) if len(rows) else ():
            record = records.load(self.connection, self.asset, stored[owners[owned[0]]].id)
            places = owned + self.period.first - record.forecast.period.first
            forecast, issued = record.forecast, np.full(len(owned), record.issued_at)
            columns = (forecast.value[places], record.baseline[places], forecast.quantiles[places])
            parts.append(Outcomes(issued, self.period.starts[owned], self.actual[owned], *columns))
        return Outcomes.join(parts)

    def every(self) -> Outcomes:
        """Every interval that had not begun at its issue. Of two forecasts with one issue time, the last counts."""
        parts = []
        for _, group in groupby(self.stored, lambda row: row.issued_at):
            rows, period = list(group), self.period
            reach = [min(row.start_time for row in rows), max(row.end_time for row in rows)]
            first, stop = period.starts.searchsorted(reach).tolist()
            part = period.between(period.first + first, period.first + stop)
            parts.append(replace(self, period=part, gates=part.starts, actual=self.actual[first:stop]).by_gate(rows))
        return Outcomes.join(parts)
