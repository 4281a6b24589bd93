"""How a forecast's errors run together over time: a normal copula, whose scores are a sum of fading processes.

Each process is of the Ornstein-Uhlenbeck kind, and forgets at its own rate. New error comes in as the lead grows or,
for water, where the band changes: an error of rain is new when the rain falls, and lasts through a dry spell.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.periods import DAY, WEEK, YEAR
from meltemi_models.forecasts.bands import averaging_factor
from meltemi_models.forecasts.forecast import Forecast
from meltemi_models.forecasts.joint_errors import Errors
from meltemi_models.site import Site

# The memories that a fit chooses among, in steps.
MEMORIES = 4.0 ** np.arange(-1, 8)
LAGS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 192, 384, 768)
# How many independent pairs of errors the kind's usual dependence is worth, at each lag. With steps of days or more,
# a fold sees one spell of weather, and so tells less.
USUAL_PAIRS, USUAL_PAIRS_OF_DAYS = 20, 1000
# How firmly a share that the lags cannot tell is held at the usual one.
USUAL_PULL = 0.05
MIN_SHARE = 0.005
# Longer memories stand for a bias of the model, which no rain renews.
LASTING = YEAR / 2


@dataclass(frozen=True)
class Dependence:
    memories: tuple[float, ...]
    """For each process, the seconds in which it fades to 1/e."""
    shares: tuple[float, ...]
    """Of the variance."""
    volatility: float = 0
    """How much rougher some paths are than others, as some days are: the deviation of the log of their shocks' size."""
    renewal: float = 0
    """The power of a change in the band's width by which errors are forgotten. At 0, they start from the issue."""

    @staticmethod
    def usual(site: Site) -> "Dependence":
        """What is assumed of a model with no validation errors."""
        return _LONG_RANGE if site.step > WEEK else Dependence(*site.traits.error_course)

    @staticmethod
    def fitted(errors: Errors, site: Site) -> "Dependence":
        """The shares whose variogram is nearest to that of the errors. Lags with few pairs lean on the usual."""
        from scipy.optimize import nnls  # slow to import

        usual = Dependence.usual(site)
        prior = np.trim_zeros(_spread_over(site.step * MEMORIES, usual), "b")
        memories, rows = site.step * MEMORIES[: len(prior)], []
        for pairs, seen, modelled in _variogram(errors, site, memories, usual.renewal):
            trust = pairs / (pairs + (USUAL_PAIRS if site.step < DAY else USUAL_PAIRS_OF_DAYS))
            rows.append(modelled / (seen**trust * (modelled @ prior) ** (1 - trust)))
        if not rows:
            return usual
        # The heavy row makes the shares add up to one.
        design = np.vstack([*rows, np.full(len(prior), 100), USUAL_PULL * np.eye(len(prior))])
        shares = nnls(design, np.concatenate([np.ones(len(rows)), [100], USUAL_PULL * prior]))[0]
        return usual._with(memories, shares)

    @staticmethod
    def of_sum(members: Sequence["Dependence"], covariances: Floats, step: int) -> "Dependence":
        """Of the sum of their joint draws, in which processes of like memory go together as the members do."""
        memories = step * MEMORIES
        amplitudes = np.sqrt([_spread_over(memories, each) for each in members])
        variances = np.sum(covariances @ amplitudes * amplitudes, axis=0).clip(0)
        if not variances.any():
            return members[0]
        # Members are rough on days of their own, which evens out in the sum.
        own = np.diag(covariances) / np.trace(covariances)
        volatility = round(float(np.linalg.norm(own * [each.volatility for each in members])), 2)
        renewal = round(float(own @ [each.renewal for each in members]), 2)
        return Dependence((), (), volatility, renewal)._with(memories, variances)

    def _with(self, memories: Floats, variances: Floats) -> "Dependence":
        """Without the processes that add next to nothing, and short enough to be stored with each forecast."""
        kept = variances >= MIN_SHARE * variances.sum()
        shares = variances[kept] / variances[kept].sum()
        return replace(self, memories=tuple(memories[kept].tolist()), shares=tuple(shares.round(3).tolist()))

    def averaged(self, own_step: int, step: int) -> "Dependence":
        """Of the means over a longer step, within which fast errors cancel."""
        memories = np.array(self.memories)
        left = averaging_factor(max(step / own_step, 1), np.exp(-own_step / memories)) ** 2
        return self._with(memories, left * self.shares)

    @staticmethod
    def read(stored: Mapping[str, Any], site: Site) -> "Dependence":
        """From a version's validation or a forecast's content, of any release."""
        if "dependence" in stored:
            memories, shares, *others = stored["dependence"]
            return Dependence(tuple(memories), tuple(shares), *others)
        # Earlier releases kept only the correlation from one step to the next.
        return Dependence((-site.step / np.log(np.clip(stored["error_memory"], 0.01, 0.9999)),), (1,))

    def stored(self) -> dict[str, Any]:
        return {"dependence": astuple(self)}

    def scores(self, forecast: Forecast, issued_at: int, count: int, seed: int) -> Floats:
        """[interval, path]. Only their order within an interval counts. More intervals leave the first as they were."""
        step, rows = forecast.period.grid.step.length, np.arange(len(forecast.value))
        leads, widths = _leads(forecast.period.starts, issued_at, step), np.ptp(forecast.quantiles, axis=1)
        # The last process is the log of the shocks' size.
        memories = np.array([*self.memories, max(DAY, 10 * step)])
        onward = _correlation(memories, self.renewal, leads, widths, rows[:-1], rows[1:])
        kept = np.vstack([np.zeros(len(memories)), onward]).astype(np.float32)
        fresh, amplitudes = np.sqrt(1 - kept**2), np.sqrt(self.shares, dtype=np.float32)
        random, state = np.random.default_rng(seed), np.zeros((len(memories), (count + 1) // 2), np.float32)
        scores = np.empty((len(leads), state.shape[1]), np.float32)
        for row in range(len(leads)):
            shocks = fresh[row, :, None] * random.standard_normal(state.shape, np.float32)
            state *= kept[row, :, None]
            state[-1] += shocks[-1]
            state[:-1] += shocks[:-1] * np.exp(self.volatility * state[-1])
            scores[row] = amplitudes @ state[:-1]
        # Each path has its mirror image, which halves the work and keeps sums centred.
        return np.hstack([scores, -scores])[:, :count]


# Of any kind, for steps over a week.
_LONG_RANGE = Dependence((15 * DAY, 120 * DAY, 4 * YEAR), (0.3, 0.3, 0.4), 0.3)


def _variogram(errors: Errors, site: Site, memories: Floats, renewal: float) -> Iterator[tuple[float, float, Floats]]:
    """For each lag: its independent pairs, half their mean square difference, and what each process would give.

    Intervals count by the width of their bands, as they do in a total or a ramp.
    """
    leads, weights = _leads(errors.times, errors.issued, site.step), errors.weights
    for lag in LAGS:
        first, second = errors.pairs(site.grid, lag)
        if len(first):
            both = np.sqrt(weights[first] * weights[second])
            correlations = _correlation(memories, renewal, leads, weights, first, second)
            modelled = 1 - np.average(correlations, axis=0, weights=both)
            # Bands that were too wide or too narrow in validation are half believed to stay so.
            scale = np.sqrt(_variance(errors.scaled, weights))
            seen = _variance(errors.scaled[first] - errors.scaled[second], both) / 2 / scale
            yield len(first) / lag, seen, modelled


def _variance(values: Floats, weights: Floats) -> float:
    """From their mean size, since a few jumps would rule their squares."""
    return max(np.pi / 2 * float(np.average(np.abs(values), weights=weights)) ** 2, 1e-4)


def _leads(starts: Ints, issued: Ints | int, step: int) -> Ints:
    """The seconds from the issue to each interval's end, and a step more, since the last reading is older."""
    return starts - issued + 2 * step


def _correlation(memories: Floats, renewal: float, leads: Ints, widths: Floats, first: Ints, second: Ints) -> Floats:
    """[pair of rows, process]."""
    gap = (leads[second] - leads[first])[:, None]
    if renewal:
        logs = np.log(widths + 1e-12)
        changes = np.abs(np.diff(logs, prepend=0)).cumsum()
        renewed = renewal * (changes[second] - changes[first])[:, None] * (memories < LASTING)
        return np.asarray(np.exp(-gap / memories - renewed))
    # Intervals that had ended by the issue are from an earlier one, long under way.
    age = np.where(leads[first] > 0, leads[first], np.inf)[:, None]
    grown = np.expm1(-2 * age / memories) / np.expm1(-2 * (age + gap) / memories)
    return np.asarray(np.exp(-gap / memories) * np.sqrt(grown))


def _spread_over(memories: Floats, dependence: Dependence) -> Floats:
    """Its shares, each split between the two nearest of these memories."""
    place = np.interp(np.log(dependence.memories), np.log(memories), np.arange(len(memories)))
    return np.asarray((1 - np.abs(place - np.arange(len(memories))[:, None])).clip(0) @ dependence.shares)
