"""Scoring the stored forecasts of one asset against its readings."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate, groupby, pairwise
from operator import itemgetter
from typing import Any, Literal, NamedTuple

import numpy as np
import sqlalchemy as sa

from meltemi.assets.store import Asset, Weights, as_weighted
from meltemi.forecasts.finding import SERVED, standing_at_gates
from meltemi.forecasts.numbers import StoredNumbers, load_numbers
from meltemi.forecasts.overlays import Lifetime, lifetimes_of
from meltemi.forecasts.records import Source
from meltemi.forecasts.tables import forecasts
from meltemi.measurements.actuals import INTERVAL_BYTES, actuals_and_invalid_share
from meltemi.measurements.rivals.store import rival_values
from meltemi.problems import Invalid
from meltemi.read_budget import make_room, rows_within
from meltemi.training.champion import champion_at
from meltemi.web import Document, bounds, instant
from meltemi_models.basics.arrays import Floats, Ints, coalesce
from meltemi_models.basics.periods import DAY, Period
from meltemi_models.evaluation.breakdown import breakdown
from meltemi_models.evaluation.rivals import compared
from meltemi_models.forecasts.forecast import UNADJUSTED
from meltemi_models.scores import Outcomes, score

By = Literal["month", "day", "hour", "lead", "model"]
Stored = sa.Row[*tuple[Any, ...]]
MAX_INTERVALS = 2_000_000
# The memory for a forecast that is listed, for a value that is tallied, and for one that is held with its band.
FORECAST_BYTES, TALLIED_BYTES, OUTCOME_BYTES = 800, 32, 400
# Enough for NumPy to work well, and few enough to stay in the processor's cache.
INTERVALS_AT_ONCE = 30_000
_stored = forecasts.c


@dataclass(frozen=True)
class ScoreQuery:
    start: str | None = None
    end: str | None = None
    source: Source = "live"
    by: By | None = None
    typical_only: bool = False
    adjusted: bool = True
    """Otherwise the model is scored by itself."""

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
    days, owners = site.delivery_days_of(period.starts), standing_at_gates(stored, period.starts, scoring.deadlines)
    groups = _groups(scoring, question.by)
    may_differ = scoring.adjusted and (scoring.lifetimes or asset.parts or question.source == "submitted")
    unadjusted = _groups(replace(scoring, adjusted=False, lifetimes=()), question.by) if may_differ else groups
    groups = [group | {"unadjusted_mae": own["mae"]} for group, own in zip(groups, unadjusted, strict=True)]
    groups = groups or [score(Outcomes.join([]), site) | {"unadjusted_mae": None}]

    served = owners >= 0
    due = served | ((gates <= now) & (gates >= asset.created_at if question.source != "replay" else True))
    fallback = np.array([row.status == "fallback" for row in stored])[owners[served]]
    shared = {
        "invalid_share": scoring.actual(asset.weights)[1] if served.any() else None,
        "adjustments": sum(
            bool(each.shares(period.starts, period.edges[1:], gates)[served].any()) for each in scoring.lifetimes
        ),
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
    reason = None if all(group["n"] for group in groups) else _why_unscored(scoring, question, served.any())
    return [
        head | group | {"rivals": group.get("rivals", [])} | shared | {"note": None if group["n"] else reason}
        for group in groups
    ]


def _groups(scoring: "Scoring", by: By | None) -> list[Document]:
    asset, period, site = scoring.asset, scoring.period, scoring.asset.site
    if by == "model":
        by_model = defaultdict(list)
        for row in scoring.stored:
            by_model[row.model].append(row)
        return [{"model": name} | score(scoring.by_gate(rows), site) for name, rows in sorted(by_model.items())]
    if by:
        return breakdown(scoring.every() if by == "lead" else scoring.by_gate(scoring.stored), site, by)
    outcomes = scoring.by_gate(scoring.stored)
    rows, days = period.starts.searchsorted(outcomes.times), site.delivery_days_of(outcomes.times)
    rivals = [
        {"name": name} | compared(outcomes, values[rows], days)
        for name, values in rival_values(scoring.connection, asset, period, scoring.gates).items()
    ]
    return [{**score(outcomes, site), "rivals": rivals}]


def _why_unscored(scoring: "Scoring", question: ScoreQuery, was_forecast: np.bool_) -> str:
    asset, period = scoring.asset, scoring.period
    if was_forecast and scoring.actual(asset.weights)[1]:
        return "The readings of the intervals that were forecast are invalid: the asset's quality report says why."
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
    if question.source == "submitted":
        return "Nothing was submitted ahead of any interval in this period."
    return f"No {question.source} forecast was issued by the gate of any day in this period."


def _overlapping(connection: sa.Connection, asset: Asset, period: Period, question: ScoreQuery) -> Sequence[Stored]:
    """In the order of issue. A live forecast by a named model was never served, so only `by=model` counts it."""
    query = (
        sa.select(_stored.key, _stored.issued_at, _stored.start_time, _stored.end_time, _stored.status, _stored.model)
        .where(_stored.asset_key == asset.key, _stored.source == question.source, _stored.grid == asset.grid)
        .where(_stored.end_time > period.start, _stored.start_time < period.end)
    )
    # A later submission supersedes an earlier one, even if it is of an older forecast.
    query = query.order_by(*(() if question.source == "submitted" else (_stored.issued_at + 0,)), _stored.key + 0)
    if question.source == "live" and question.by != "model":
        query = query.where(SERVED)
    return rows_within(lambda most: connection.execute(query.limit(most)).all(), FORECAST_BYTES)


class Claim(NamedTuple):
    """The rows of a period that a forecast is scored on."""

    row: Stored
    first: int
    stop: int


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
    deadlines: Ints
    """By when each interval's forecast must have been issued: its gate or, if it was submitted, its start."""
    adjusted: bool
    lifetimes: Sequence[Lifetime]
    """Of the adjustments that lay over the forecasts. A submission holds its own."""

    @staticmethod
    def of(connection: sa.Connection, asset: Asset, question: ScoreQuery, now: int) -> "Scoring":
        period = question.period(asset, now)
        make_room(len(period) * INTERVAL_BYTES)

        @cache
        def actual(weights: Weights) -> tuple[Floats, float | None]:
            then = asset if weights in ((), asset.weights) else as_weighted(connection, asset, weights)
            if then is None:
                return np.full(len(period), np.nan), None
            return actuals_and_invalid_share(connection, then, period, now=now, typical=question.typical_only)

        # A replay asks how today's settings would have done.
        gates = (asset.site.market if question.source == "replay" else asset).gates(
            asset.site.delivery_days_of(period.starts)
        )
        stored = _overlapping(connection, asset, period, question)
        deadlines = period.starts if question.source == "submitted" else gates
        has_overlay = question.adjusted and question.source == "live"
        lifetimes = lifetimes_of(connection, [asset], period.start, period.end)[asset.key] if has_overlay else []
        return Scoring(connection, asset, period, gates, actual, stored, deadlines, question.adjusted, lifetimes)

    def by_gate(self, stored: Sequence[Stored]) -> Outcomes:
        """In order of time, with the intervals that have no actual."""
        starts = self.period.starts
        claims = _claims(stored, starts, self.deadlines)
        make_room(sum(each.stop - each.first for each in claims) * OUTCOME_BYTES)
        outcomes = Outcomes.join(list(self._outcomes(claims, self.gates)))
        return outcomes[np.argsort(outcomes.times, kind="stable")]

    def every(self) -> Iterator[Outcomes]:
        """In pieces, every interval that had not begun at its issue. Of two with one issue time, the last counts."""
        starts, claims = self.period.starts, []
        edges = np.array([(row.issued_at, row.start_time, row.end_time) for row in self.stored]).reshape(-1, 3)
        reaches = zip(self.stored, starts.searchsorted(edges).tolist(), edges[:, 0].tolist(), strict=True)
        for _, group in groupby(reaches, itemgetter(2)):
            own = [Claim(row, max(issued, first), stop) for row, (issued, first, stop), _ in group]
            if len(own) > 1:
                part = slice(min(each.first for each in own), max(each.stop for each in own))
                own = _claims([each.row for each in own], starts[part], starts[part], offset=part.start)
            claims += [each for each in own if each.first < each.stop]
        make_room(sum(each.stop - each.first for each in claims) * TALLIED_BYTES + len(claims) * FORECAST_BYTES)
        return self._outcomes(claims)

    def _outcomes(self, claims: Sequence[Claim], known_by: Ints | None = None) -> Iterator[Outcomes]:
        """With the adjustments that stood at each interval's `known_by`, or else at each forecast's issue."""
        if not claims:
            return
        facts = np.array([(row.key, row.issued_at, row.start_time, row.end_time, *rows) for row, *rows in claims])
        grid, starts = self.period.grid, self.period.starts
        # From here on, a forecast's start and end are rows of the period too.
        facts[:, 2:4] = grid.number(facts[:, 2:4]) - self.period.first
        pieces = np.cumsum(facts[:, 3] - facts[:, 2]) // INTERVALS_AT_ONCE
        for piece in np.split(facts, np.flatnonzero(np.diff(pieces)) + 1):
            lengths = dict(zip(piece[:, 0].tolist(), (piece[:, 3] - piece[:, 2]).tolist(), strict=True))
            for loaded, numbers in load_numbers(self.connection, lengths):
                offsets = dict(zip(loaded, accumulate((lengths[key] for key in loaded), initial=0), strict=False))
                keys, issued, start, _, first, stop = piece[np.isin(piece[:, 0], loaded)].T
                counts = stop - first
                rows = np.arange(counts.sum()) + np.repeat(stop - np.cumsum(counts), counts)
                places = rows + np.repeat([offsets[key] for key in keys.tolist()] - start, counts)
                issued, chosen = np.repeat(issued, counts), numbers[places]
                value, quantiles = self._as_served(chosen, rows, issued if known_by is None else known_by[rows])
                yield Outcomes(
                    issued, starts[rows], self.actual(chosen.weights)[0][rows], value, chosen.baseline, quantiles
                )

    def _as_served(self, numbers: StoredNumbers, rows: Ints, moments: Ints) -> tuple[Floats, Floats]:
        if not self.adjusted and UNADJUSTED in numbers.extras:
            return coalesce(numbers.extras[UNADJUSTED], numbers.value), numbers.quantiles
        if not self.lifetimes:
            return numbers.value, numbers.quantiles
        starts, ends = self.period.starts[rows], self.period.edges[rows + 1]
        table, limits = np.column_stack([numbers.value, numbers.quantiles]), numbers.bounds(self.asset.site, starts)
        first, last = starts.min(), ends.max()
        for each in (each for each in self.lifetimes if each.adjustment.start < last and each.adjustment.end > first):
            own = np.flatnonzero(shares := each.shares(starts, ends, moments))
            table[own] = each.adjustment.applied(table[own], shares[own], limits[own])
        return table[:, 0], table[:, 1:]


def _claims(stored: Sequence[Stored], starts: Ints, deadlines: Ints, offset: int = 0) -> list[Claim]:
    """Each interval goes to the last forecast that was issued by its deadline."""
    owners = standing_at_gates(stored, starts, deadlines)
    edges = np.flatnonzero(np.diff(owners, prepend=-2, append=-2)).tolist()
    return [
        Claim(stored[owners[first]], first + offset, stop + offset)
        for first, stop in pairwise(edges)
        if owners[first] >= 0
    ]
