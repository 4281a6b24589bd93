"""The forecast of a weighted sum of assets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from meltemi_models.basics.arrays import Floats, coalesce
from meltemi_models.basics.periods import Period
from meltemi_models.forecasts.dependence import Dependence
from meltemi_models.forecasts.forecast import MASSES, POTENTIAL, UNADJUSTED, Forecast
from meltemi_models.forecasts.joint_errors import Errors, correlations
from meltemi_models.forecasts.marginals import KNOT_SCORES, Marginals, between_knots, even_levels, quantiles_of
from meltemi_models.forecasts.trajectories import Trajectories

DRAWS = 2000
INTERVALS_AT_ONCE = 1000


@dataclass(frozen=True)
class Member:
    trajectories: Trajectories
    weight: float
    errors: Errors
    """Its version's, in validation."""


def sum_of(members: Sequence[Member], period: Period) -> tuple[Forecast, Dependence]:
    """Expected values add. The quantiles and the dependence are those of sums of the members' joint draws.

    They are all that the sum's own trajectories need, so those can be drawn later without the members.
    """
    parts = [member.trajectories.on(period) for member in members]
    weights = np.array([member.weight for member in members])
    tied, step = correlations([member.errors for member in members], period.grid), period.grid.step.length
    spreads = weights[:, None] * np.sqrt([(part.quantiles - part.value[:, None]) ** 2 @ MASSES for part in parts])
    own = [each.trajectories.dependence.averaged(each.trajectories.site.step, step) for each in members]
    return weighted_sum(parts, weights, tied), Dependence.of_sum(own, spreads @ spreads.T * tied, step)


def weighted_sum(parts: Sequence[Forecast], weights: Floats, tied: Floats) -> Forecast:
    """Of forecasts of one period, whose errors have these correlations in a normal copula."""
    value = weights @ np.array([part.value for part in parts])
    knots = np.hstack([weight * Marginals.of(part).knots for part, weight in zip(parts, weights, strict=True)])
    shares = _shares(tied)
    tables = np.array_split(knots, len(value) // INTERVALS_AT_ONCE + 1)
    quantiles = np.concatenate([quantiles_of(table @ shares) for table in tables])
    bounds = np.zeros((len(value), 2))
    for part, weight in zip(parts, weights, strict=True):
        bounds += np.sort(weight * np.column_stack([part.floor, part.ceiling])) if weight else 0
    # Rounding must not carry a sum past what bounds its members.
    quantiles = quantiles.clip(bounds[:, :1], bounds[:, 1:])
    return Forecast(parts[0].period, value, quantiles, extras=_extras(parts, weights), bounds=bounds)


def _extras(parts: Sequence[Forecast], weights: Floats) -> dict[str, Floats]:
    """The sum without adjustments, and without limits either, where any member has one."""
    extras, values = {}, np.array([part.value for part in parts])
    for name in (UNADJUSTED, POTENTIAL):
        if any(name in part.extras for part in parts):
            own = np.array([part.extra(name) for part in parts])
            values = coalesce(own, values)
            extras[name] = np.where(np.isfinite(own).any(axis=0), weights @ values, np.nan)
    return extras


def _shares(tied: Floats) -> Floats:
    """[member and knot, draw]: how much of each knot makes up each draw."""
    sizes, axes = np.linalg.eigh(tied)
    scores = (
        axes * np.sqrt(np.maximum(sizes, 0)) @ axes.T @ np.random.default_rng(0).standard_normal((len(axes), DRAWS))
    )
    # By rank, so that every member's own draws follow its quantiles exactly.
    ranks = scores.argsort(axis=1).argsort(axis=1)[:, None]
    below, onward = (each[ranks] for each in between_knots(even_levels(DRAWS)))
    shares = np.zeros((len(axes), len(KNOT_SCORES), DRAWS))
    np.put_along_axis(shares, below, 1 - onward, axis=1)
    np.put_along_axis(shares, below + 1, onward, axis=1)
    return shares.reshape(-1, DRAWS)
