"""The default model for wells."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, mean_by, spread
from meltemi_models.basics.errors import NotEnoughHistoryError
from meltemi_models.basics.periods import DAY, YEAR, Duration, Grid, Period
from meltemi_models.basics.variables import is_pumping
from meltemi_models.data.history import History
from meltemi_models.features.soil import Prior, Soils
from meltemi_models.features.water_weather import noting_past_years, without_gaps
from meltemi_models.forecasts.bands import skewed
from meltemi_models.forecasts.forecast import NORMAL, Forecast, Method, Seed
from meltemi_models.kinds.aquifer.anchoring import ResidualCorrection
from meltemi_models.kinds.aquifer.heads import LinearResponse
from meltemi_models.kinds.aquifer.responses import Responses, Stores
from meltemi_models.kinds.aquifer.short_term import ShortTermCorrection
from meltemi_models.kinds.aquifer.simulation import HeadModel, Simulated
from meltemi_models.kinds.aquifer.stresses import PastYears, Stresses, known_stresses, stress_of
from meltemi_models.site import Site

SOIL = {
    "snow_below": Prior(-3, 2),
    "melt_above": Prior(-2, 3),
    "stress_point": Prior(0.2, 1),
    "melt_rate": Prior(1, 8, logarithmic=True),
    "capacity": Prior(10, 600, logarithmic=True),
    "crop_factor": Prior(0.5, 2, logarithmic=True),
    "shape": Prior(1, 12, logarithmic=True),
}
SOILS_TRIED, SOILS_KEPT, FOLDS = 128, 16, 5
TRAINING_YEARS, WARM_UP_YEARS = 25, 10
RESUME_DAYS = 370
MIN_HEADS = 5
# The years of heads over which the ensemble takes over from the response to changes.
MATURING_YEARS = 0.5, 1.5
# A stress is learnt from if it is known beside this share of the heads.
MIN_KNOWN_SHARE = 0.25
# Errors out of fold understate those to come. Bands widen by the first always, by the second over the root of the
# record's years, and by the third where it is too short to show a level that the head returns to.
WIDENING, WIDENING_OF_A_YEAR, WIDENING_WITHOUT_LEVEL = 1.05, 0.1, 0.25
# Held-out years lie between known ones. Coming years may also bring changes that the record never showed.
WIDENING_FAR_AHEAD = 0.15
# The error in the effect of pumping beyond any in the training, as a share of that effect.
UNTRIED_PUMPING_ERROR = 0.5


@dataclass
class AquiferAuto(Method):
    """Soil buckets turn weather into recharge, regressions turn that into head, and the last head anchors it."""

    seed: Seed = 0

    def fit(self, history: History) -> Self:
        span = history.span
        start = max(span.start, span.end - TRAINING_YEARS * YEAR)
        days = _daily(history).covering(start - WARM_UP_YEARS * YEAR, span.end)
        known = known_stresses(history, days)
        times, heads = _heads(history, start)
        rows = _rows_of(times, days)
        known = {name: values for name, values in known.items() if np.isfinite(values[rows]).mean() >= MIN_KNOWN_SHARE}
        skipped = min(
            (int(np.isfinite(values).argmax()) for name, values in known.items() if not is_pumping(name)),
            default=rows[0],
        )
        days = days.between(days.first + min(skipped, rows[-1] - 1), days.stop)
        stresses = {
            name: without_gaps(name, values[-len(days) :], days.numbers * DAY) for name, values in known.items()
        }
        self.weather = "measured" if stresses else "none"
        self.past_years = PastYears.of(stresses, days)
        # Under a year of weather has not seen the coming season, so less of what it would bring is believed.
        self.past_trust = float(np.interp(len(days), [120, 365], [0.25, 1]))
        # The first year of weather only fills the stores, if the heads can spare it.
        settled = times >= days.first + (365 if times[-1] - days.first > 1095 else 0)
        if settled.sum() < MIN_HEADS:
            raise NotEnoughHistoryError(f"training needs at least {MIN_HEADS} heads")
        columns = {name: values[:, None] for name, values in stresses.items()}
        self._fit_heads(columns, days, times[settled], heads[settled], history.site.unit)
        return self

    def _fit_heads(self, stresses: Stresses, days: Period, times: Floats, heads: Floats, unit: str) -> None:
        years, picked = (times[-1] - times[0]) * DAY / YEAR, _thinned(times)
        rows, pumps = _rows_of(times, days), sum(map(is_pumping, stresses))
        maturity = float(np.interp(years, MATURING_YEARS, [0, 1]))

        self.soils = Soils.sample(SOIL, SOILS_TRIED if maturity else SOILS_KEPT, self.seed)
        if maturity:
            candidates = Responses(stresses, days.numbers, self.soils, {}).run().linear(rows[picked])[:, 0]
            losses = LinearResponse(pumps).fit(candidates, heads[picked], times[picked]).losses
            self.soils = self.soils[np.argsort(losses, kind="stable")[:SOILS_KEPT]]
        self.seasonal = bool(years >= 1.5)
        columns, inputs = self._fit_responses(stresses, days, rows)

        def fitted(chosen: Ints, networks: int) -> HeadModel:
            model = HeadModel(pumps, unit, maturity, networks, self.seed)
            return model.fit(columns[chosen], inputs[chosen], heads[chosen], times[chosen])

        self.heads = fitted(picked, networks=6)
        pumping = self.heads.predict(columns[picked], inputs[picked]).pumping
        self.pumping_seen = float(pumping.min()), float(pumping.max())
        out_of_fold, fold = np.empty((4, len(times))), np.floor(np.arange(len(times)) * FOLDS / len(times))
        for n in range(FOLDS):
            others = picked[fold[picked] != n]
            model = fitted(others if len(others) > 2 else picked, networks=1)
            out_of_fold[:, fold == n] = model.predict(columns[fold == n], inputs[fold == n])
        self._fit_corrections(times, heads, Simulated(*out_of_fold), fold)
        for_few_years = WIDENING_OF_A_YEAR / max(years, 0.1) ** 0.5
        self.widening = WIDENING + for_few_years + WIDENING_WITHOUT_LEVEL * self.anchoring.held

    def _fit_responses(self, stresses: Stresses, days: Period, rows: Ints) -> tuple[Floats, Floats]:
        """The linear columns and the learners' inputs, on the days of the heads."""
        stage = stresses.get("river_stage", np.zeros((len(days), 1)))[rows]
        self.stage_scale = float(stage.min()), spread(stage)
        # The stores are kept as they stood a year before the end, and each forecast goes on from there.
        self.resume_day = max(days.stop - RESUME_DAYS, days.first)
        responses = Responses(stresses, days.numbers, self.soils, {}, keep_before=self.resume_day - days.first).run()
        columns = responses.linear(rows)[:, 0]
        inputs = responses.for_learners(*self.stage_scale, seasonal=self.seasonal)[rows, 0]
        self.state = responses.state
        return columns, inputs

    def _fit_corrections(self, times: Floats, heads: Floats, out_of_fold: Simulated, fold: Floats) -> None:
        days = np.floor(times).astype(int)

        def daily(values: Floats) -> Floats:
            return mean_by(days - days[0], values, days[-1] - days[0] + 1)

        self.anchoring = ResidualCorrection().fit(times, heads - out_of_fold.head)
        simulated = Simulated(*map(daily, out_of_fold))
        self.short_term = ShortTermCorrection().fit(daily(heads), simulated, daily(fold), self.anchoring)

    def _responses(self, stresses: Stresses, days: Ints, state: Stores) -> tuple[Floats, Floats]:
        responses = Responses(stresses, days, self.soils, state).run()
        return responses.linear(), responses.for_learners(*self.stage_scale, seasonal=self.seasonal)

    def min_history(self, site: Site) -> int:
        return max(7 * DAY, 5 * site.step) if site.step <= DAY else super().min_history(site)

    def looks_back_to(self, site: Site, latest: int) -> int:
        return (self.resume_day - 40) * DAY

    def takes(self, site: Site, name: str) -> bool:
        return site.is_input(name) and stress_of(name) is not None

    def uses(self, name: str) -> bool:
        return stress_of(name) in self.past_years.stresses

    def predict(self, history: History, period: Period) -> Forecast:
        days = _daily(history).covering(period.start, period.end + DAY)
        days = days.between(self.resume_day, days.stop)
        known = known_stresses(history, days)
        stresses = self.past_years.completed(known, days, history)
        traces = self._simulate(stresses, days)
        mean, ahead = self._mean_of(traces, known, days), _in_days(history, period.middles)
        times, heads = _heads(history, history.span.start)
        value = self._anchored(mean, days, times, heads, ahead)
        forecast = Forecast(period, value, value[:, None] + self._offsets(traces, mean, days, times[-1], ahead))
        return noting_past_years(forecast, history, days, {name: known.get(name, np.empty(0)) for name in stresses})

    def _mean_of(self, traces: Simulated, known: Stresses, days: Period) -> Simulated:
        """Over the weather years, with the drift."""
        mean = Simulated(*(each.mean(axis=1) for each in traces))
        mean = mean.damped(np.where(np.isfinite(known.get("precipitation", np.nan)), 1, self.past_trust))
        return mean._replace(natural=mean.natural + np.interp(days.numbers + 0.5, *self.heads.drift))

    def _anchored(self, mean: Simulated, days: Period, times: Floats, heads: Floats, ahead: Floats) -> Floats:
        """The simulated head at the times `ahead`, corrected by the measured heads."""
        middles, rows = days.numbers + 0.5, _rows_of(times, days)
        short_term = self.short_term.correction(mean_by(rows[rows >= 0], heads[rows >= 0], len(days)), mean)
        recent = times >= min(days.first, times[-1])
        residuals = heads[recent] - np.interp(times[recent], middles, mean.head)
        anchoring = self.anchoring.correction(times[recent], residuals, ahead)
        return np.asarray(np.interp(ahead, middles, mean.head + short_term) + anchoring)

    def _offsets(self, traces: Simulated, mean: Simulated, days: Period, last_time: float, ahead: Floats) -> Floats:
        """Of each quantile from the value: the model's own error, with those of the weather and the pumping."""
        middles, ages, last = days.numbers + 0.5, ahead - last_time, max(math.floor(last_time) - days.first, 0)
        widening = self.widening + WIDENING_FAR_AHEAD * (1 - np.exp(-ages / 365))
        own = (widening * self.short_term.share_left(ages) * self.anchoring.size(ages))[:, None] * self.anchoring.shape
        weather, lean = self._weather_error(traces.head, last)
        others = np.interp(ahead, middles, np.hypot(weather, self._pumping_error(mean, last)))[:, None] * NORMAL
        # A wet year lifts the head further than a dry one lets it fall.
        return skewed(np.sign(NORMAL) * np.hypot(own, others), np.interp(ahead, middles, lean))

    def _weather_error(self, heads: Floats, last: int) -> tuple[Floats, Floats]:
        """The spread and third moment of past years' weather, from heads [day, year] and the last measured row."""
        faded = np.exp(-np.maximum(np.arange(len(heads)) - last, 0) / self.anchoring.memory)[:, None]
        years = heads.shape[1]
        moves = heads - faded * heads[last]
        moves = (moves - moves.mean(axis=1, keepdims=True)) * np.sqrt((years + 1) / max(years - 1, 1))
        return moves.std(axis=1), (moves**3).mean(axis=1) * np.sqrt(years * (years - 1)) / max(years - 2, 1)

    def _pumping_error(self, simulated: Simulated, last: int) -> Floats:
        """For pumping unlike any in the training, and for as far as the two opinions of its effect differ."""
        untried = np.abs(simulated.pumping - np.clip(simulated.pumping, *self.pumping_seen))
        dissent = simulated.pumping_dissent
        return np.asarray(np.hypot(UNTRIED_PUMPING_ERROR * (untried - untried[last]), dissent - dissent[last]))

    def _simulate(self, stresses: Stresses, days: Period) -> Simulated:
        """As [day, weather year]. The years part where the weather is unknown."""
        agree = np.all(
            [np.ones(len(days)), *((values == values[:, :1]).all(axis=1) for values in stresses.values())], axis=0
        )
        parting = len(days) if agree.all() else int(agree.argmin())
        state, pieces = dict(self.state), []
        # A year at a time, to bound the memory that a long horizon takes.
        for first, stop in pairwise(sorted({0, parting, *range(parting, len(days), 365), len(days)})):
            years = slice(1 if stop <= parting else None)
            part = {name: values[first:stop, years] for name, values in stresses.items()}
            pieces.append(np.array(self.heads.predict(*self._responses(part, days.numbers[first:stop], state))))
        count = pieces[-1].shape[-1]
        return Simulated(*np.concatenate([np.broadcast_to(each, (*each.shape[:2], count)) for each in pieces], axis=1))


def _thinned(times: Floats) -> Ints:
    """The heads to fit. Those a day apart say much the same, so a long record is thinned to one a week."""
    years = (times[-1] - times[0]) * DAY / YEAR
    spacing = np.clip(years * 365 / 150, 1, 7)
    picked = np.unique((times - times[-1]) // spacing, return_index=True)[1]
    return picked if len(picked) >= MIN_HEADS else np.arange(len(times))


def _rows_of(times: Floats, days: Period) -> Ints:
    return np.asarray(np.floor(times).astype(int) - days.first)


def _daily(history: History) -> Grid:
    return Grid(history.site.clock, Duration(days=1))


def _in_days(history: History, instants: Ints) -> Floats:
    return history.site.clock.wall(instants) / DAY


def _heads(history: History, start: int) -> tuple[Floats, Floats]:
    """Each known head, at the middle of its interval in days."""
    known = np.isfinite(history.target) & (history.span.starts >= start)
    return _in_days(history, history.span.middles[known]), history.target[known]
