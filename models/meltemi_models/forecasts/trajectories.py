"""Whole paths of a forecast: the one source of every answer about more than one interval."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.errors import BadRequestError
from meltemi_models.basics.periods import Period
from meltemi_models.forecasts.dependence import Dependence
from meltemi_models.forecasts.forecast import Forecast
from meltemi_models.forecasts.marginals import Marginals, quantiles_of
from meltemi_models.forecasts.resampling import resample_rows, resampled
from meltemi_models.forecasts.totals import Total, integral
from meltemi_models.site import Site

MIN_LEVEL, MAX_LEVEL, MAX_LEVELS = 0.005, 0.995, 200
MAX_SAMPLES, MAX_VALUES = 1000, 1_000_000
# Chances and bands rest on the most draws, or for a long period on as many as make so many values.
MIN_DRAWS, MAX_DRAWS, DRAWN_VALUES = 50, 1000, 3_000_000
# Fewer samples are the first of so many, since a few even shares of a distribution would have no tails.
MIN_SAMPLED = 100
BYTES_PER_VALUE = 120
# Paths start with the forecast, so that they are the same in any part of it, unless that is more intervals earlier.
MAX_LEAD_IN = 400
# The intervals on each side that shape a finer step.
MARGIN = 2


@dataclass(frozen=True)
class Exceedance:
    """The chance of being above a threshold: in each interval, in any of them, and in all."""

    each: Floats
    any: float
    all: float


def check_options(own: Period, shown: Period, levels: Sequence[float] = (), samples: int | None = None) -> None:
    """Refuses what is past a limit, before any work is done."""
    if not all(MIN_LEVEL <= level <= MAX_LEVEL for level in levels):
        raise BadRequestError("quantiles", f"levels run from {MIN_LEVEL} to {MAX_LEVEL}")
    if len(levels) > min(MAX_LEVELS, MAX_VALUES // max(len(shown), 1)):
        raise BadRequestError("quantiles", f"at most {MAX_LEVELS} levels and {MAX_VALUES:,} values can be asked for")
    if samples is not None and not 1 <= samples <= MAX_SAMPLES:
        raise BadRequestError("samples", f"must be from 1 to {MAX_SAMPLES:,}")
    if (values := (samples or 0) * max(len(own), len(shown))) > MAX_VALUES:
        advice = "ask for fewer, or for a shorter period"
        raise BadRequestError("samples", f"these take {values:,} values, and the limit is {MAX_VALUES:,}: {advice}")


def level_name(level: float) -> str:
    """
    >>> [level_name(each) for each in (0.35, 0.005, 0.07, 0.975)]
    ['p35', 'p0_5', 'p7', 'p97_5']
    """
    return f"p{100 * level:.10g}".replace(".", "_")


def bytes_to_draw(own: Period, shown: Period) -> int:
    """The memory that one answer from trajectories can take."""
    return BYTES_PER_VALUE * _draws_for(own, shown) * max(len(own), len(shown))


@dataclass(frozen=True)
class Trajectories:
    """A forecast on its asset's step, as served. Each answer is for a period inside it, on any grid."""

    site: Site
    forecast: Forecast
    dependence: Dependence
    issued_at: int
    seed: int = 0
    """Give each asset its own, so that the paths of two do not rise and fall as one."""

    def on(self, period: Period) -> Forecast:
        """The mean over each interval or, in a unit of energy or volume, the total."""
        if period.grid == self.forecast.period.grid:
            return self.forecast.during(period)
        shown = resampled(self._around(period), period, summed=self.site.is_amount)
        if period.grid.step.length < self.site.step:
            return shown
        return replace(shown, quantiles=quantiles_of(self._ensemble(period).T))

    def quantiles(self, period: Period, levels: Sequence[float]) -> Floats:
        """[interval, level]."""
        check_options(self._own(period), period, levels)
        return Marginals.of(self.on(period)).at(np.array(levels, float))

    def samples(self, period: Period, count: int) -> Floats:
        """[path, interval]. Their quantiles are the served ones, as nearly as their number allows."""
        check_options(self._own(period), period, samples=count)
        least = min(MIN_SAMPLED, _draws_for(self._own(period), period))
        return self._paths(period, max(count, least))[:count]

    def exceedance(self, period: Period, threshold: float | Floats) -> Exceedance:
        if not np.isfinite(threshold).all():
            raise BadRequestError("threshold", "must be a finite number")
        # A plant at its cap is not above it, however either was rounded.
        above = self._ensemble(period) > threshold + 1e-7 * np.abs(threshold)
        return Exceedance(above.mean(axis=0), float(above.any(axis=1).mean()), float(above.all(axis=1).mean()))

    def level_kept(self, period: Period, confidence: float) -> float:
        """The highest that this share of the paths never falls below."""
        lowest = np.sort(self._ensemble(period).min(axis=1))
        return float(lowest[int(round((1 - confidence) * len(lowest), 6))])

    def total(self, period: Period) -> Total:
        own = self._own(period)
        # On the asset's step where that fills the period, so that the step shown does not change it.
        period = own if (own.start, own.end) == (period.start, period.end) else period
        unit, factors = integral(self.site, period)
        totals = self._ensemble(period) @ factors
        return Total(unit, float(self.on(period).value @ factors), quantiles_of(totals[None])[0])

    def _own(self, period: Period) -> Period:
        return self.forecast.period.grid.covering(period.start, period.end)

    def _around(self, period: Period) -> Forecast:
        own, whole = self._own(period), self.forecast.period
        first, stop = max(own.first - MARGIN, whole.first), min(own.stop + MARGIN, whole.stop)
        return self.forecast.during(whole.between(first, stop))

    def _ensemble(self, period: Period) -> Floats:
        return self._paths(period, _draws_for(self._own(period), period))

    def _paths(self, period: Period, count: int) -> Floats:
        around, whole = self._around(period), self.forecast.period
        own = around.period
        if (own, count) not in self._drawn:
            drawn = whole.between(whole.first, own.stop) if own.first - whole.first <= MAX_LEAD_IN else own
            scores = self.dependence.scores(self.forecast.during(drawn), self.issued_at, count, self.seed)
            self._drawn[own, count] = Marginals.of(around).in_order_of(scores[own.rows_in(drawn)]).T
        return resample_rows(self._drawn[own, count], around, period, summed=self.site.is_amount)

    @cached_property
    def _drawn(self) -> dict[tuple[Period, int], Floats]:
        return {}


def _draws_for(own: Period, shown: Period) -> int:
    return int(np.clip(DRAWN_VALUES // max(len(own), len(shown), 1), MIN_DRAWS, MAX_DRAWS))
