"""Quantiles for a method that gives none, from its errors on the end of the history when it had not learnt that."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, Mask, mean_by
from meltemi_models.basics.errors import NotEnoughHistoryError
from meltemi_models.basics.kinds import ErrorModel
from meltemi_models.basics.periods import DAY, MONTH, YEAR, Period
from meltemi_models.basics.reasons import Reason
from meltemi_models.data.history import History
from meltemi_models.data.weather_runs import Runs
from meltemi_models.forecasts.bands import factors
from meltemi_models.forecasts.forecast import LEVELS, MASSES, MEDIAN, Forecast, Method, Seed
from meltemi_models.kinds.defaults import baseline_of
from meltemi_models.site import Site

# Of so many origins, one in six is forecast to the longest horizon, which costs most.
ORIGINS, FAR_EVERY = 72, 6
MIN_ORIGINS, MAX_LEVELS, ERRORS_PER_LEVEL = 3, 8, 250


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


def error_model_of(history: History) -> ErrorModel:
    """The kind's, as far as this asset's record bears it out."""
    traits, lowest = history.site.traits, np.nanmin(history.target)
    usual = traits.long_range_errors if history.site.step > DAY else traits.errors
    far_from_zero = lowest > np.abs(np.nanmean(history.target)) / 4
    return replace(usual, relative=bool(usual.relative and lowest > 0), floor=usual.floor if far_from_zero else -np.inf)


def _transform(values: Floats, model: ErrorModel) -> Floats:
    return np.log(np.maximum(values, 1e-12)) if model.relative else values


def _around(values: Floats, offsets: Floats, model: ErrorModel) -> Floats:
    if not model.relative:
        return np.maximum(values + offsets, np.minimum(values, model.floor))
    return np.maximum(values, 1e-12) * (np.exp(offsets) if model.lognormal else factors(offsets))


class HeldOut(NamedTuple):
    """Estimates of intervals that were not learnt, each from one of some numbered origins."""

    origin: Floats
    lead: Floats
    level: Floats
    error: Floats


@dataclass(frozen=True)
class ErrorDistribution:
    """Errors as a size that grows with the lead, times a shape that depends on the level forecast."""

    growth: float
    leads: Floats
    sizes: Floats
    levels: Floats
    shapes: Floats

    @staticmethod
    def of(held_out: HeldOut, error_model: ErrorModel) -> "ErrorDistribution | None":
        from scipy.optimize import isotonic_regression  # slow to import

        origin, lead, level, error = held_out
        if (origins := len(np.unique(origin))) < MIN_ORIGINS:
            return None
        _, octave, counts = np.unique(np.log2(lead).astype(int), return_inverse=True, return_counts=True)
        leads = mean_by(octave, lead, len(counts))
        sizes = isotonic_regression(mean_by(octave, np.abs(error), len(counts)), weights=counts).x + 1e-12
        scaled = error / np.interp(lead, leads, sizes)

        count = int(np.clip(len(error) // ERRORS_PER_LEVEL, 1, MAX_LEVELS if error_model.by_level else 1))
        ranks = np.sort(level).searchsorted(level) * count // len(level)
        groups = [ranks == rank for rank in np.unique(ranks)]
        signs = [1] if error_model.skewed else [1, -1]
        shapes = np.array([np.quantile(np.outer(signs, scaled[rows]), LEVELS) for rows in groups])
        # The errors of one origin move together, so few origins show less than can happen.
        widened = sizes * np.sqrt(1 + 3 / origins)
        return ErrorDistribution(
            error_model.growth, leads, widened, np.array([level[rows].mean() for rows in groups]), shapes
        )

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

    def calibration_model(self) -> "Calibrated":
        """The untrained copy whose errors are measured."""
        return replace(self)

    def fit(self, history: History) -> Self:
        self.learn(history)
        self.error_model = error_model_of(history)
        rows = np.vstack([np.empty((0, 5)), *self._held_out(history)])
        table, informed = rows[:, :-1], rows[:, -1] == 1
        self.origin_count = len(np.unique(HeldOut(*table.T).origin))
        self.blind = ErrorDistribution.of(HeldOut(*table[~informed].T), self.error_model)
        self.informed = ErrorDistribution.of(HeldOut(*table[informed].T), self.error_model)
        if self.weather == "measured" and self.informed and self.blind:
            sizes, blind = self.informed.sizes, self.blind.size(self.informed.leads)
            weather_error = self.error_model.weather_error_share * np.maximum(blind**2 - sizes**2, 0)
            self.informed = replace(self.informed, sizes=np.sqrt(sizes**2 + weather_error))
        return self

    def predict(self, history: History, period: Period) -> Forecast:
        made, leads = self.estimate(history, period), period.numbers - history.span.stop + 1
        quantiles, levels = np.empty((len(period), len(LEVELS))), _transform(made.value, self.error_model)
        for rows, spread in ((made.informed, self.informed or self.blind), (~made.informed, self.blind)):
            if spread:
                offsets = spread.offsets(leads[rows], levels[rows])
                quantiles[rows] = _around(made.value[rows, None], offsets, self.error_model)
            elif rows.any():
                # The history was too short to hold any out, and the baseline's bands are the best guess.
                plain = baseline_of(history.site).predict(history, period).quantiles[rows]
                quantiles[rows] = made.value[rows, None] + plain - plain[:, [MEDIAN]]
        value = quantiles @ MASSES if self.error_model.skewed else made.value
        forecast = Forecast(period, value, quantiles, extras=made.extras).lacking(made.inputs)
        forecast = replace(forecast, degraded=forecast.degraded and made.foreseeable)
        if lack := self.lack():
            reason = Reason(
                "lacks_training_input", f"The model had no {lack} to learn from.", "Send some, and retrain."
            )
            return forecast.noting(reason, degraded=True)
        return forecast

    def details(self) -> dict[str, Any]:
        return self.learnt() | {"calibration_origins": self.origin_count}

    def _held_out(self, history: History) -> Iterator[Floats]:
        """Rows with the columns of `HeldOut`, and then whether the inputs were known."""
        site, span, calibration_model = history.site, history.span, self.calibration_model()
        moments = np.minimum(site.grid.start(_origins(history)) + site.delay, history.now).tolist()
        try:
            calibration_model.learn(history.at(min(moments, default=history.now)))
        except NotEnoughHistoryError:
            return
        with_weather = history.with_measured_weather() if self.weather == "measured" else history
        without_weather = [] if self.weather == "none" else [replace(history, runs=Runs())]
        for n, moment in enumerate(moments):
            far = n % max(FAR_EVERY * len(moments) // ORIGINS, 1) == 0
            reach = (site.longest_horizon.length if far else _usual_reach(site)) // site.step
            for world in (with_weather, *without_weather * far):
                known = world.at(moment).as_needed_by(calibration_model.looks_back_to)
                period = span.between(known.span.stop, min(known.span.stop + reach, span.stop))
                if len(period):
                    made, leads = calibration_model.estimate(known, period), np.arange(len(period)) + 1
                    level = _transform(made.value, self.error_model)
                    error = _transform(history.target_in(period), self.error_model) - level
                    rows = np.column_stack([np.full_like(leads, n), leads, level, error, made.informed])
                    yield rows[~np.isnan(error)]


def _usual_reach(site: Site) -> int:
    return 2 * DAY if site.step < DAY else 90 * DAY if site.step < MONTH else max(2 * YEAR, 10 * site.step)


def _origins(history: History) -> Ints:
    """The first interval of each fold. Each follows a reading, and together they fall at every time of day."""
    site = history.site
    known = history.span.numbers[np.isfinite(history.target)]
    longest = YEAR if site.step < DAY else 6 * YEAR if site.step < MONTH else 40 * YEAR
    held = known[len(known) * 2 // 3 - 1 : -1]
    held = held[held >= known[-1] - longest // site.step]
    count = min(ORIGINS, len(held), max(len(held) * site.step // DAY, 2 * MIN_ORIGINS))
    # Multiples of the golden ratio never fall into step with the day or the week.
    places = (np.arange(count) + np.arange(count) * 0.618 % 1) / max(count, 1)
    return np.asarray(np.unique(held[(places * len(held)).astype(int)]) + 1)
