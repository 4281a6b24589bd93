"""A well's head as the sum of daily changes, each from a network."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from meltemi_models.basics.arrays import Floats, interpolate_gaps, mean_by
from meltemi_models.basics.errors import NotEnoughHistoryError
from meltemi_models.basics.periods import DAY, MONTH, Period, year_angle
from meltemi_models.basics.reporting import rounded, thinned
from meltemi_models.basics.statistics import lag_correlations
from meltemi_models.basics.variables import variable
from meltemi_models.data.history import History
from meltemi_models.features.calendar import harmonics
from meltemi_models.features.drivers import known_inputs, scaled
from meltemi_models.features.water_weather import without_gaps
from meltemi_models.kinds.aquifer.stresses import PastYears, stress_of
from meltemi_models.learners.settings import TrainerChoice
from meltemi_models.methods.calibration import Calibrated, Estimate
from meltemi_models.site import Site

Layer = Annotated[int, Field(ge=5, le=20, strict=True)]
Layers = Annotated[
    tuple[Layer, ...],
    Field(min_length=1, max_length=2, description="The units of each layer; a number stands for one layer"),
    BeforeValidator(lambda given: [given] if isinstance(given, int) else given),
]
UNUSED = ("humidity", "cloud_cover", "pressure", "wind_speed", "wind_u", "wind_v", "wind_direction")
LONGEST_LAG, LONGEST_GAP, TRAINING_DAYS = 30, 35, 20 * 365
MIN_CHANGES, MAX_INPUTS, CALIBRATION_RUNS = 5, 16, 10


@dataclass
class HeadChangeNetwork(Calibrated):
    """The mean of Monte Carlo runs, each a network with its own start and held-back days.

    Each input enters at the lag that correlates best with the change of head, and at a second if that adds to it.
    From two years of history the time of year is an input too: it stands for snow and for the soil's wetness, which
    single days cannot show. Gaps of up to five weeks between heads are bridged. Days whose inputs are not known are
    run with those of past years. Other steps are drawn from the days.

        head[t] = head[t - 1] + network(input[i][t - lag[i]], season[t])

    Source: Pantou, "Simulating the level of the Messara aquifer in Crete with ANNs and different training algorithms"
    (diploma thesis in Greek, Technical University of Crete, 2014).
    """

    trainer: TrainerChoice = "levenberg-marquardt"
    hidden: Layers = (6,)
    runs: Annotated[int, Field(ge=1, le=1000, strict=True, description="The number of Monte Carlo runs")] = 20

    def unsuited(self, site: Site) -> str | None:
        return f"needs a step of a month or less, and this asset's is {site.resolution}" if site.step > MONTH else None

    def looks_back_to(self, site: Site, latest: int) -> int:
        return latest - 100 * DAY

    def uses(self, name: str) -> bool:
        return name in self.lags

    def lack(self) -> str | None:
        return None if self.lags else "weather or pumping"

    def calibration_model(self) -> Calibrated:
        return replace(self, runs=min(self.runs, CALIBRATION_RUNS))

    def learn(self, history: History) -> None:
        from meltemi_models.learners.committee import Committee
        from meltemi_models.learners.network import Network

        daily = history.resampled("P1D")
        span = daily.span
        days = span.between(max(span.first, span.stop - TRAINING_DAYS) - LONGEST_LAG, span.stop)
        change = np.diff(interpolate_gaps(daily.target_in(days), LONGEST_GAP), prepend=np.nan)
        change[: LONGEST_LAG + 1] = np.nan
        if (rows := np.isfinite(change)).sum() < MIN_CHANGES:
            raise NotEnoughHistoryError("this method needs more heads that are under five weeks apart")
        known = {
            name: values
            for name, values in known_inputs(daily, days).items()
            if variable(name).quantity.name not in UNUSED and np.isfinite(values[rows]).mean() >= 0.5
        }
        self.lags, self.seasonal = _chosen_lags(known, change), bool(rows.sum() >= 2 * 365)
        self.weather = "measured" if self.lags else "none"
        filled = {name: without_gaps(stress_of(name) or name, known[name], days.numbers * DAY) for name in self.lags}
        self.past_years, inputs = PastYears.of(filled, days), self._inputs(filled, days)
        network = Network(self.hidden, trainer=self.trainer, penalty=3)
        self.networks = Committee(network, runs=self.runs, random_state=self.seed).fit(inputs[rows], change[rows])
        summed = np.cumsum(self.networks.predict_each(inputs[LONGEST_LAG:][-365:]), axis=1)
        self.limits = np.quantile(summed - summed.mean(axis=0), [0.025, 0.975], axis=0)

    def estimate(self, history: History, period: Period) -> Estimate:
        daily = history.resampled("P1D")
        span = daily.span
        days = span.between(span.stop - LONGEST_LAG, max(span.grid.number(period.end - 1), span.stop) + 1)
        known = known_inputs(daily, days)
        completed = self.past_years.completed(known, days, replace(daily, scales={}))
        inputs = self._inputs({name: scaled(daily, days, name, each.T) for name, each in completed.items()}, days)
        heads = np.append(
            interpolate_gaps(daily.target), daily.target[-1] + np.cumsum(self._changes(inputs)[LONGEST_LAG:])
        )

        middles, steps = span.between(span.first, days.stop).middles, period.between(history.span.stop - 1, period.stop)
        path: Floats = np.interp(steps.middles, middles, heads)
        if history.site.step > DAY:
            path = mean_by(np.maximum(steps.grid.number(middles) - steps.first + 1, 0), heads, len(steps) + 1)[1:]
        rows = np.maximum(span.grid.number(period.starts) - days.first, 0)
        given = {name: np.isfinite(known.get(name, np.full(len(days), np.nan))[rows]) for name in self.lags}
        return Estimate(history.target[-1] + path[period.rows_in(steps)] - path[0], given, foreseeable=False)

    def learnt(self) -> dict[str, Any]:
        lags = {
            name: [{"days": lag, "correlation": rounded(strength)} for lag, strength in found.items()]
            for name, found in self.lags.items()
        }
        low, high = rounded(self.limits)
        limits = [{"days": n + 1, "low": low[n], "high": high[n]} for n in thinned(len(low), 13)]
        return {"lags": lags, "monte_carlo": self.networks.details([]) | {"limits95": limits}}

    def _inputs(self, stresses: dict[str, Floats], days: Period) -> Floats:
        """[..., day, column]. The first rows wrap around, and are not to be used."""
        columns = [np.roll(stresses[name], lag, axis=-1) for name, lags in self.lags.items() for lag in lags]
        seasons = [wave * self.seasonal for wave in harmonics(year_angle(days.middles), 1)]
        return np.stack(np.broadcast_arrays(*columns, *seasons), axis=-1)

    def _changes(self, inputs: Floats) -> Floats:
        """The mean over the weather years, of which one will do for the days on which they agree."""
        inputs = inputs.reshape(-1, *inputs.shape[-2:])
        changes = self.networks.predict(inputs[0])
        if (assumed := (inputs != inputs[0]).any(axis=(0, 2))).any():
            each = self.networks.predict(inputs[:, assumed].reshape(-1, inputs.shape[-1]))
            changes[assumed] = each.reshape(len(inputs), -1).mean(axis=0)
        return changes


def _chosen_lags(inputs: dict[str, Floats], change: Floats) -> dict[str, dict[int, float]]:
    """The correlation at each chosen lag, for the inputs that correlate most."""
    found = {name: lags for name, values in inputs.items() if (lags := _best_lags(values, change))}
    ranked = sorted(found, key=lambda name: -max(map(abs, found[name].values())))
    return {name: found[name] for name in sorted(ranked[:MAX_INPUTS])}


def _best_lags(driver: Floats, change: Floats) -> dict[int, float]:
    lags = range(LONGEST_LAG + 1)
    strengths = np.nan_to_num(lag_correlations(driver, change, lags))
    if not strengths.any():
        return {}
    first = int(np.abs(strengths).argmax())
    # The partial correlation of each other lag, given the first.
    alike = np.nan_to_num(lag_correlations(driver, driver, [abs(lag - first) for lag in lags]), nan=1)
    added = np.abs(strengths - strengths[first] * alike) / np.sqrt(np.maximum(1 - alike**2, 1e-4))
    second = int(added.argmax())
    significant = added[second] > 2 / np.sqrt(np.isfinite(change).sum())
    return {lag: float(strengths[lag]) for lag in (first, second)[: 1 + significant]}
