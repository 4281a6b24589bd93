"""Adjustments of a portfolio within another. The outer one adds up plain assets, so it would pass them by."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import sqlalchemy as sa

from meltemi.assets.store import Asset, nested, with_parts
from meltemi.forecasts.overlays import Overlay, lifetimes_of, overlay_at
from meltemi_models.basics.arrays import Floats, coalesce, ratio
from meltemi_models.basics.periods import Period
from meltemi_models.forecasts.adjustments import adjusted
from meltemi_models.forecasts.dependence import Dependence
from meltemi_models.forecasts.forecast import UNADJUSTED, Forecast
from meltemi_models.forecasts.portfolio import Member, sum_of
from meltemi_models.forecasts.resampling import over


@dataclass(frozen=True)
class Effect:
    """What an inner portfolio's adjustments do to it, on its own intervals."""

    inner: "Inner"
    period: Period
    shift: Floats
    """Of the expected value, with gaps where none applies."""
    widening: Floats
    """Of the bands."""


@dataclass(frozen=True)
class Inner:
    portfolio: Asset
    weight: float
    """In the outermost one, by all the ways that lead to it."""
    overlay: Overlay

    def covering(self, period: Period) -> Period:
        return self.portfolio.site.grid.covering(period.start, period.end)

    def effect_on(self, before: Forecast) -> Effect:
        after = adjusted(replace(before, extras={}), self.overlay)
        widening = ratio(np.ptp(after.quantiles, axis=1), np.ptp(before.quantiles, axis=1))
        return Effect(self, before.period, after.value - after.extra(UNADJUSTED), np.nan_to_num(widening, nan=1))


def adjusted_inside(connection: sa.Connection, outer: Asset, period: Period) -> Iterator[Inner]:
    if {part.id for part, _ in outer.parts} == set(members := outer.site.members or {}):
        return
    inside: dict[int, Asset] = {}
    weights: dict[int, float] = defaultdict(float)
    for member, weight in nested(connection, members):
        if member.site.members:
            inside[member.key] = member
            weights[member.key] += weight
    for key, lifetimes in lifetimes_of(connection, inside.values(), period.start, period.end).items():
        if overlay := overlay_at(lifetimes, inside[key].site.grid):
            yield Inner(with_parts(connection, inside[key]), weights[key], overlay)


def sum_with(
    effects: Sequence[Effect], outer: Asset, members: Sequence[Member], period: Period
) -> tuple[Forecast, Dependence]:
    """Values move by each inner portfolio's shift. Its members' errors widen as its bands do."""
    total, dependence = sum_of(members, period)
    if not effects:
        return total, dependence
    widened = [_widened(member, part, effects) for member, (part, _) in zip(members, outer.parts, strict=True)]
    spread, dependence = sum_of(widened, period)
    shift, touched = np.zeros(len(period)), np.zeros(len(period), bool)
    for each in effects:
        shift += each.inner.weight * over(period, each.period, np.nan_to_num(each.shift), summed=outer.site.is_amount)
        touched |= over(period, each.period, np.isfinite(each.shift) * 1.0) > 0
    moved = (spread.quantiles + shift[:, None]).clip(total.floor[:, None], total.ceiling[:, None])
    quantiles = np.where(touched[:, None], moved, total.quantiles)
    unadjusted = coalesce(total.extra(UNADJUSTED), np.where(touched, total.value, np.nan))
    return replace(total, value=total.value + shift, quantiles=quantiles, extras={UNADJUSTED: unadjusted}), dependence


def _widened(member: Member, part: Asset, effects: Sequence[Effect]) -> Member:
    forecast = member.trajectories.forecast
    weights = np.full(len(forecast.period), member.weight)
    for each in effects:
        share = each.inner.weight * dict(each.inner.portfolio.weights).get(part.key, 0)
        rows = each.period.edges.searchsorted(forecast.period.middles, side="right") - 1
        weights += share * (each.widening.take(rows, mode="clip") - 1)
    value, factors = forecast.value[:, None], np.abs(weights / (member.weight or 1))[:, None].clip(min=1e-9)
    quantiles = value + factors * (forecast.quantiles - value)
    bounds = value + factors * (np.column_stack([forecast.floor, forecast.ceiling]) - value)
    return replace(
        member,
        trajectories=replace(member.trajectories, forecast=replace(forecast, quantiles=quantiles, bounds=bounds)),
    )
