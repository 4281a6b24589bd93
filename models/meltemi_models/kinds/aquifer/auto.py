"""The default model for wells."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, spread
from meltemi_models.basics.errors import NotEnoughHistoryError
from meltemi_models.basics.periods import DAY, YEAR, Duration, Grid, Period
from meltemi_models.data.history import History
from meltemi_models.features.soil import Range, Soils
from meltemi_models.features.water_weather import noting_past_years, without_gaps
from meltemi_models.forecasts.forecast import NORMAL, Forecast, Method, Seed
from meltemi_models.kinds.aquifer.anchoring import ResidualCorrection
from meltemi_models.kinds.aquifer.heads import HeadEnsemble, LinearResponse
from meltemi_models.kinds.aquifer.responses import Responses, State
from meltemi_models.kinds.aquifer.stresses import (
    PastYears,
    Stresses,
    is_pumping,
    known_stresses,
    stress_of,
)
from meltemi_models.site import Site

SOIL = {
    "snow_below": Range(-3, 2),
    "melt_above": Range(-2, 3),
    "stress_point": Range(0.2, 1),
    "melt_rate": Range(1, 8, logarithmic=True),
    "capacity": Range(10, 600, logarithmic=True),
    "crop_factor": Range(0.5, 2, logarithmic=True),
    "shape": Range(1, 12, logarithmic=True),
}
SOILS_TRIED, SOILS_KEPT, FOLDS = 128, 16, 5
TRAINING_YEARS, WARM_UP_YEARS = 25, 10
RESUME_DAYS = 370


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
        rows = np.floor(times).astype(int) - days.first
        known = {name: values for name, values in known.items() if np.isfinite(values[rows]).mean() >= 0.25}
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
        # The first year of weather only fills the stores, if the heads can spare it.
        settled = times >= days.first + (365 if times[-1] - days.first > 1095 else 0)
        if settled.sum() < 5:
            raise NotEnoughHistoryError("training needs at least 5 heads")
        self._fit_heads(
            {name: values[:, None] for name, values in stresses.items()}, days, times[settled], heads[settled]
        )
        return self

    def _fit_heads(self, stresses: Stresses, days: Period, times: Floats, heads: Floats) -> None:
        years = (times[-1] - times[0]) * DAY / YEAR
        # Heads a day apart say much the same, so a long record is thinned to one a week.
        spacing = np.clip(years * 365 / 150, 1, 7)
        picked = np.unique((times - times[-1]) // spacing, return_index=True)[1]
        picked = picked if len(picked) >= 5 else np.arange(len(times))
        rows, pumps = np.floor(times).astype(int) - days.first, sum(map(is_pumping, stresses))

        soils = Soils.sample(SOIL, SOILS_TRIED, self.seed)
        candidates = Responses(stresses, days.numbers, soils, {}).run().linear(rows[picked])[:, 0]
        tried = LinearResponse(pumps).fit(candidates, heads[picked], times[picked])
        self.soils = soils[np.argsort(tried.losses, kind="stable")[:SOILS_KEPT]]
        stage = stresses.get("river_stage", np.zeros((len(days), 1)))[rows]
        self.stage_scale, self.seasonal = (float(stage.min()), spread(stage)), bool(years >= 1.5)

        # The stores are kept as they stood a year before the end, and each forecast goes on from there.
        self.resume_day = max(days.stop - RESUME_DAYS, days.first)
        responses = Responses(stresses, days.numbers, self.soils, {}, keep_before=self.resume_day - days.first).run()
        columns, inputs = (
            responses.linear(rows)[:, 0],
            responses.for_learners(*self.stage_scale, seasonal=self.seasonal)[rows, 0],
        )
        self.state = responses.state

        def fitted(chosen: Ints, networks: int) -> HeadEnsemble:
            return HeadEnsemble(pumps, networks, self.seed).fit(
                columns[chosen], inputs[chosen], heads[chosen], times[chosen]
            )

        self.heads = fitted(picked, networks=6)
        self.drift = times[picked], self.heads.linear.drift
        pumping = self.heads.predict(columns[picked], inputs[picked])[1]
        self.pumping_seen = float(pumping.min()), float(pumping.max())
        out_of_fold, fold = np.empty(len(times)), np.arange(len(times)) * FOLDS // len(times)
        for n in range(FOLDS):
            others = picked[fold[picked] != n]
            out_of_fold[fold == n] = fitted(others if len(others) > 2 else picked, networks=1).predict(
                columns[fold == n], inputs[fold == n]
            )[0]
        self.shrinkage = _shrinkage(times, heads, out_of_fold, years)
        self.anchoring = ResidualCorrection().fit(times, heads - self._shrunk(out_of_fold))
        self.widening = 1.05 + 0.1 / max(years, 0.1) ** 0.5 + 0.4 * self.anchoring.held

    def _responses(self, stresses: Stresses, days: Ints, state: State) -> tuple[Floats, Floats]:
        responses = Responses(stresses, days, self.soils, state).run()
        return responses.linear(), responses.for_learners(*self.stage_scale, seasonal=self.seasonal)

    def _shrunk(self, simulated: Floats) -> Floats:
        return np.asarray(self.heads.mean + self.shrinkage * (simulated - self.heads.mean))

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
        simulated, pumping = self._simulate(stresses, days)
        middles, ahead = days.numbers + 0.5, _in_days(history, period.middles)
        expected = self._shrunk(simulated.mean(axis=1) + np.interp(middles, *self.drift))

        times, heads = _heads(history, history.span.start)
        recent = times >= min(days.first, times[-1])
        times, residuals = times[recent], heads[recent] - np.interp(times[recent], middles, expected)
        value = np.interp(ahead, middles, expected) + self.anchoring.correction(times, residuals, ahead)

        # Weather that is not known, and pumping unlike any in the training, add to the model's own error.
        at_last = simulated[np.clip(int(times[-1]) - days.first, 0, len(days) - 1)]
        faded = np.exp(-np.maximum(middles - times[-1], 0) / self.anchoring.memory)[:, None]
        years = simulated.shape[1]
        weather = self.shrinkage * (simulated - faded * at_last).std(axis=1) * np.sqrt((years + 1) / max(years - 1, 1))
        untried = np.abs(pumping - np.clip(pumping, *self.pumping_seen))
        untried = 0.5 * np.abs(untried - np.interp(times[-1], middles, untried))
        ages = ahead - times[-1]
        # Held-out years lie between known ones. Coming years may also bring changes that the record never showed.
        widening = self.widening + 0.3 * (1 - np.exp(-ages / 365))
        own = (widening * self.anchoring.size(ages))[:, None] * self.anchoring.shape
        others = np.interp(ahead, middles, np.hypot(weather, untried))[:, None] * NORMAL
        forecast = Forecast(period, value, value[:, None] + np.sign(NORMAL) * np.hypot(own, others))
        return noting_past_years(forecast, history, days, {name: known.get(name, np.empty(0)) for name in stresses})

    def _simulate(self, stresses: Stresses, days: Period) -> tuple[Floats, Floats]:
        """The head [day, weather year] and the effect of pumping [day]. The years part where the weather is unknown."""
        agree = np.all(
            [np.ones(len(days)), *((values == values[:, :1]).all(axis=1) for values in stresses.values())], axis=0
        )
        parting = len(days) if agree.all() else int(agree.argmin())
        state, heads, pumping = dict(self.state), [], []
        # A year at a time, to bound the memory that a long horizon takes.
        for first, stop in pairwise(sorted({0, parting, *range(parting, len(days), 365), len(days)})):
            years = slice(1 if stop <= parting else None)
            part = {name: values[first:stop, years] for name, values in stresses.items()}
            head, effect = self.heads.predict(*self._responses(part, days.numbers[first:stop], state))
            heads.append(head)
            pumping.append(effect.mean(axis=1))
        return np.concatenate(
            [np.broadcast_to(each, (len(each), heads[-1].shape[1])) for each in heads]
        ), np.concatenate(pumping)


def _daily(history: History) -> Grid:
    return Grid(history.site.clock, Duration(days=1))


def _in_days(history: History, instants: Ints) -> Floats:
    return history.site.clock.wall(instants) / DAY


def _heads(history: History, start: int) -> tuple[Floats, Floats]:
    """Each known head, at the middle of its interval in days."""
    known = np.isfinite(history.target) & (history.span.starts >= start)
    return _in_days(history, history.span.middles[known]), history.target[known]


def _shrinkage(times: Floats, heads: Floats, out_of_fold: Floats, years: float) -> float:
    """How much of the simulated movement to believe. A short record must show that it is real."""
    later = np.minimum(times.searchsorted(times + min(14, (times[-1] - times[0]) / 10)), len(times) - 1)
    moved, simulated = heads[later] - heads, out_of_fold[later] - out_of_fold
    shown = np.clip(moved @ simulated / (simulated @ simulated + 1e-12), 0, 1)
    return float(np.interp(years, [0.3, 1, 3], [0.3 * float(shown), float(shown), 1.0]))
