"""Quantiles for a method that gives none, from its errors on the end of the history when it had not learnt that."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from meltemi_models.arrays import Floats, Ints, Mask, mean_by
from meltemi_models.backtest import with_measured_weather
from meltemi_models.bands import factors
from meltemi_models.baselines import BASELINES
from meltemi_models.errors import NotEnoughHistoryError
from meltemi_models.forecast import LEVELS, MASSES, MEDIAN, Forecast, Method, Seed
from meltemi_models.history import History
from meltemi_models.periods import DAY, MONTH, YEAR, Period
from meltemi_models.reasons import Reason
from meltemi_models.site import Site
from meltemi_models.weather import Runs

ORIGINS, FAR_EVERY = 72, 6
LEAST_ORIGINS, MOST_LEVELS, ERRORS_PER_LEVEL = 3, 8, 250


@dataclass(frozen=True)
class Estimate:
    """A value for each interval. `inputs` says where each that the method learnt from is known."""

    value: Floats
    inputs: Mapping[str, Mask] = field(default_factory=dict)
    extras: Mapping[str, Floats] = field(default_factory=dict)
    foreseeable: bool = True
    """Whether inputs are usually forecast this far ahead. If not, lacking them is no fault."""

    @property
    def informed(self) -> Mask:
        return np.asarray(np.all([np.ones(len(self.value), bool), *self.inputs.values()], axis=0))


@dataclass(frozen=True)
class Habit:
    """How the errors of a kind of asset behave."""

    growth: float
    """The power of the lead by which they grow, past the leads that were tried."""
    relative: bool = False
    by_level: bool = False
    """Whether their distribution depends on the value that is forecast."""
    skewed: bool = False
    """Whether a lean to one side lasts. Otherwise it is taken for chance, and the estimate stays the median."""
    distrust: float = 0
    """How much of the error without weather remains with a forecast of it, if only measured weather was tried."""
    floor: float = -np.inf
    lognormal: bool = False
    """Whether relative errors grow without bound upwards, as floods do."""

    @staticmethod
    def of(history: History) -> "Habit":
        kind, positive = history.site.kind, bool(np.nanmin(history.target) > 0)
        if kind == "wind":
            return Habit(0, by_level=True, skewed=True, distrust=0.3)
        if kind == "inflow":
            return Habit(0, relative=positive, by_level=True, lognormal=True)
        if kind == "aquifer":
            return Habit(0.4)
        if history.site.step > DAY:
            return Habit(0.7, relative=positive)
        far_from_zero = np.nanmin(history.target) > np.abs(np.nanmean(history.target)) / 4
        return Habit(0.15, by_level=True, distrust=0.15, floor=0 if far_from_zero else -np.inf)

    def forth(self, values: Floats) -> Floats:
        return np.log(np.maximum(values, 1e-12)) if self.relative else values

    def around(self, values: Floats, offsets: Floats) -> Floats:
        if not self.relative:
            return np.maximum(values + offsets, np.minimum(values, self.floor))
        return np.maximum(values, 1e-12) * (np.exp(offsets) if self.lognormal else factors(offsets))


@dataclass(frozen=True)
class Spread:
    """Errors as a size that grows with the lead, times a shape that depends on the level forecast."""

    growth: float
    leads: Floats
    sizes: Floats
    levels: Floats
    shapes: Floats

    @staticmethod
    def of(trials: Floats, habit: Habit) -> "Spread | None":
        """From rows of origin, lead, level and error."""
        from scipy.optimize import isotonic_regression  # slow to import

        origin, lead, level, error = trials.T
        if (origins := len(np.unique(origin))) < LEAST_ORIGINS:
            return None
        _, octave, counts = np.unique(np.log2(lead).astype(int), return_inverse=True, return_counts=True)
        leads = mean_by(octave, lead, len(counts))
        sizes = isotonic_regression(mean_by(octave, np.abs(error), len(counts)), weights=counts).x + 1e-12
        scaled = error / np.interp(lead, leads, sizes)

        count = int(np.clip(len(error) // ERRORS_PER_LEVEL, 1, MOST_LEVELS if habit.by_level else 1))
        ranks = np.sort(level).searchsorted(level) * count // len(level)
        groups = [ranks == rank for rank in np.unique(ranks)]
        signs = [1] if habit.skewed else [1, -1]
        shapes = np.array([np.quantile(np.outer(signs, scaled[rows]), LEVELS) for rows in groups])
        # The errors of one origin move together, so few origins show less than can happen.
        widened = sizes * np.sqrt(1 + 3 / origins)
        return Spread(habit.growth, leads, widened, np.array([level[rows].mean() for rows in groups]), shapes)

    def size(self, leads: Ints | Floats) -> Floats:
        return np.asarray(
            np.interp(leads, self.leads, self.sizes) * np.maximum(leads / self.leads[-1], 1) ** self.growth
        )

    def offsets(self, leads: Ints, levels: Floats) -> Floats:
        shapes = np.column_stack([np.interp(levels, self.levels, quantile) for quantile in self.shapes.T])
        return np.asarray(self.size(leads)[:, None] * shapes)


@dataclass
class Calibrated(Method):
    """A method that only estimates. A copy of it learns the first two thirds of the history, and is tried on the rest.

    Intervals whose inputs are known, and those where one is missing, each get the errors of their own kind.
    """

    seed: Seed = 0

    @abstractmethod
    def learn(self, history: History) -> None: ...

    @abstractmethod
    def estimate(self, history: History, period: Period) -> Estimate: ...

    def learnt(self) -> dict[str, Any]:
        """The method's own details."""
        return {}

    def lack(self) -> str | None:
        """An input that the method is meant to have, and had to be trained without."""
        return None

    def understudy(self) -> "Calibrated":
        """The untrained copy whose errors are measured."""
        return replace(self)

    def fit(self, history: History) -> Self:
        self.learn(history)
        self.habit = Habit.of(history)
        trials = np.vstack([np.empty((0, 5)), *self._trials(history)])
        self.tried = len(np.unique(trials[:, 0]))
        self.blind, self.informed = (Spread.of(trials[trials[:, -1] == kind, :-1], self.habit) for kind in (0, 1))
        if self.weather == "measured" and self.informed and self.blind:
            sizes, blind = self.informed.sizes, self.blind.size(self.informed.leads)
            unforeseen = self.habit.distrust * np.maximum(blind**2 - sizes**2, 0)
            self.informed = replace(self.informed, sizes=np.sqrt(sizes**2 + unforeseen))
        return self

    def predict(self, history: History, period: Period) -> Forecast:
        made, leads = self.estimate(history, period), period.numbers - history.span.stop + 1
        quantiles, levels = np.empty((len(period), len(LEVELS))), self.habit.forth(made.value)
        for rows, spread in ((made.informed, self.informed or self.blind), (~made.informed, self.blind)):
            if spread:
                quantiles[rows] = self.habit.around(made.value[rows, None], spread.offsets(leads[rows], levels[rows]))
            elif rows.any():
                # The history was too short for trials, and the baseline's bands are the best guess.
                plain = BASELINES[history.site.kind]().predict(history, period).quantiles[rows]
                quantiles[rows] = made.value[rows, None] + plain - plain[:, [MEDIAN]]
        value = quantiles @ MASSES if self.habit.skewed else made.value
        forecast = Forecast(period, value, quantiles, extras=made.extras).lacking(made.inputs)
        forecast = replace(forecast, degraded=forecast.degraded and made.foreseeable)
        if lack := self.lack():
            reason = Reason(
                "lacks_training_input", f"The model had no {lack} to learn from.", "Send some, and retrain."
            )
            return forecast.noting(reason, degraded=True)
        return forecast

    def details(self) -> dict[str, Any]:
        return self.learnt() | {"calibration_origins": self.tried}

    def _trials(self, history: History) -> Iterator[Floats]:
        """Rows of origin, lead, level, error, and whether the inputs were known."""
        site, span, understudy = history.site, history.span, self.understudy()
        moments = np.minimum(site.grid.start(_origins(history)) + site.delay, history.now).tolist()
        try:
            understudy.learn(history.at(min(moments, default=history.now)))
        except NotEnoughHistoryError:
            return
        foreseen = with_measured_weather(history) if self.weather == "measured" else history
        unforeseen = [] if self.weather == "none" else [replace(history, runs=Runs())]
        for n, moment in enumerate(moments):
            far = n % max(FAR_EVERY * len(moments) // ORIGINS, 1) == 0
            reach = (site.longest_horizon.length if far else _usual_reach(site)) // site.step
            for world in (foreseen, *unforeseen * far):
                known = world.at(moment).as_needed_by(understudy.looks_back_to)
                period = span.between(known.span.stop, min(known.span.stop + reach, span.stop))
                if len(period):
                    made, leads = understudy.estimate(known, period), np.arange(len(period)) + 1
                    level = self.habit.forth(made.value)
                    error = self.habit.forth(history.target_in(period)) - level
                    yield np.column_stack([np.full_like(leads, n), leads, level, error, made.informed])[
                        ~np.isnan(error)
                    ]


def _usual_reach(site: Site) -> int:
    return 2 * DAY if site.step < DAY else 90 * DAY if site.step < MONTH else max(2 * YEAR, 10 * site.step)


def _origins(history: History) -> Ints:
    """The first interval of each trial. Each follows a reading, and together they fall at every time of day."""
    site = history.site
    known = history.span.numbers[np.isfinite(history.target)]
    longest = YEAR if site.step < DAY else 6 * YEAR if site.step < MONTH else 40 * YEAR
    held = known[len(known) * 2 // 3 - 1 : -1]
    held = held[held >= known[-1] - longest // site.step]
    count = min(ORIGINS, len(held), max(len(held) * site.step // DAY, 2 * LEAST_ORIGINS))
    # Multiples of the golden ratio never fall into step with the day or the week.
    places = (np.arange(count) + np.arange(count) * 0.618 % 1) / max(count, 1)
    return np.asarray(np.unique(held[(places * len(held)).astype(int)]) + 1)
