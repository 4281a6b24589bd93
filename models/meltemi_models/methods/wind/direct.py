"""Power from the forecast speed and direction, the hour and the day of the year: at once, or by way of the speed."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field

from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.periods import DAY, YEAR, Period, year_angle
from meltemi_models.basics.reporting import rounded
from meltemi_models.basics.variables import variable
from meltemi_models.data.history import History
from meltemi_models.data.winds import Wind, wind_at, winds_of
from meltemi_models.features.calendar import harmonics
from meltemi_models.learners.settings import TrainerChoice, Units
from meltemi_models.methods.calibration import Calibrated, Estimate
from meltemi_models.site import Site

if TYPE_CHECKING:
    from meltemi_models.learners.standardised import Standardised

TRAINING_SECONDS, MAX_ROWS, MIN_ROWS = 4 * YEAR, 12_000, 10


@dataclass
class Direct(Calibrated):
    """One learner gives the share of capacity. Angles enter as sines and cosines, and the season once a year is known.

    The wind is the one nearest to a hub's height. Without old forecasts of it, measured wind stands in. An interval
    with no forecast speed gets the mean power.

    Source: Laitsos and Tzannis, "Wind power forecasting with support vector machines and artificial neural networks"
    (diploma thesis in Greek, Aristotle University of Thessaloniki, 2017).
    """

    learner: Annotated[Literal["svr", "network"], Field(description="Support vectors, or five networks")] = "network"
    trainer: TrainerChoice = "levenberg-marquardt"
    hidden: Units = 6

    def unsuited(self, site: Site) -> str | None:
        return f"needs a step of a day or less, and this asset's is {site.resolution}" if site.step > DAY else None

    def looks_back_to(self, site: Site, latest: int) -> int:
        return latest - 2 * DAY

    def uses(self, name: str) -> bool:
        parsed = variable(name)
        if self.place is None or not parsed.quantity.name.startswith("wind_"):
            return False
        at_height = (parsed.height or 10) == self.place[1]
        at_height = not self.in_components if parsed.quantity.name == "wind_direction" else at_height
        return self.weather == "measured" or (parsed.label == self.place[0] and at_height)

    def lack(self) -> str | None:
        return None if self.place else "wind"

    def learn(self, history: History) -> None:
        site, span = history.site, history.span
        period = span.between(max(span.first, span.stop - TRAINING_SECONDS // site.step), span.stop)
        share = np.clip(history.target_in(period) / site.capacity_at(period.starts), 0, 1)
        self.usual, self.place, self.weather = float(np.nanmean(share)), None, "none"
        enough = max(min(14 * DAY / site.step, np.isfinite(share).sum() / 2), MIN_ROWS)
        inputs = history.forecast_inputs(period)
        forecast, measured = winds_of(inputs), winds_of(history.measured_inputs(period))
        self.in_components = not any(variable(name).quantity.name == "wind_direction" for name in inputs)
        for place, wind in (*forecast.items(), *measured.items()):
            if (rows := np.isfinite(wind.speed + share)).sum() >= enough:
                self.place, self.weather = place, "forecast" if wind is forecast.get(place) else "measured"
                self.seasonal = len(np.unique(period.starts[rows] % YEAR * 12 // YEAR)) == 12
                speeds = [each.speed for each in measured.values() if np.isfinite(each.speed[rows]).sum() >= enough]
                measured_speed = speeds[0] if speeds and self.weather == "forecast" else None
                self._learn_power(self._inputs(wind, period), share, measured_speed)
                return

    def estimate(self, history: History, period: Period) -> Estimate:
        share, capacity = np.full(len(period), self.usual), history.site.capacity_at(period.starts)
        if self.place is None:
            return Estimate(share * capacity)
        winds, missing = winds_of(history.forecast_inputs(period)), np.full(len(period), np.nan)
        stand_in = next(iter(winds.values()), None) if self.weather == "measured" else None
        wind = wind_at(winds, self.place) or stand_in or Wind(missing, missing, missing)
        known, extras = np.isfinite(wind.speed), {}
        if known.any():
            share[known], found = self._power(self._inputs(wind, period)[known])
            for name, values in found.items():
                extras[name] = missing.copy()
                extras[name][known] = values
        return Estimate(np.clip(share, 0, 1) * capacity, {"wind": known}, extras)

    def learnt(self) -> dict[str, Any]:
        if self.place is None:
            return {}
        return {"wind": {"place": self.place[0], "height": self.place[1]}, "power": self.power.details([])}

    def _learn_power(self, inputs: Floats, share: Floats, measured_speed: Floats | None) -> None:
        self.power = self._fitted(inputs, share)

    def _power(self, inputs: Floats) -> tuple[Floats, dict[str, Floats]]:
        return self.power.predict(inputs), {}

    def _inputs(self, wind: Wind, period: Period) -> Floats:
        """The speed, two columns for the direction, and then the times."""
        direction = np.nan_to_num(harmonics(np.arctan2(wind.east, wind.north), 1))
        hour = harmonics(2 * np.pi * (period.wall % DAY) / DAY, 1)
        season = harmonics(year_angle(period.starts), self.seasonal)
        return np.column_stack([wind.speed, *direction, *hour, *season])

    def _fitted(self, inputs: Floats, target: Floats) -> "Standardised":
        from meltemi_models.learners import committee, network, support_vectors

        rows = np.flatnonzero(np.isfinite(inputs[:, 0] + target))
        rows = np.sort(np.random.default_rng(self.seed).permutation(rows)[:MAX_ROWS])
        member = network.Network((self.hidden,), trainer=self.trainer, penalty=3)
        learner = support_vectors.SupportVectors() if self.learner == "svr" else committee.Committee(member)
        learner.random_state = self.seed
        return learner.fit(inputs[rows], target[rows])


@dataclass
class TwoStage(Direct):
    """A first learner corrects the forecast speed to the measured one, and a second turns that speed into power.

    The second learns from corrected speeds, as it will be given them, since the curve of measured speeds is too steep
    for a speed that is uncertain. An asset that measures no speed is forecast directly, and the forecast says so.

        speed = f(forecast speed, direction, hour, season);  power = g(speed, hour, season)

    Source: Laitsos and Tzannis, "Wind power forecasting with support vector machines and artificial neural networks"
    (diploma thesis in Greek, Aristotle University of Thessaloniki, 2017).
    """

    def lack(self) -> str | None:
        return super().lack() or (None if self.speed else "measured wind_speed beside a forecast one")

    def learnt(self) -> dict[str, Any]:
        if self.place is None or self.speed is None:
            return super().learnt()
        return super().learnt() | {"speed": self.speed.details([]), "speed_mae": self.speed_errors}

    def _learn_power(self, inputs: Floats, share: Floats, measured_speed: Floats | None) -> None:
        self.speed = None if measured_speed is None else self._fitted(inputs, measured_speed)
        if measured_speed is None:
            super()._learn_power(inputs, share, None)
            return
        known = np.isfinite(inputs[:, 0])
        self.power = self._fitted(self._corrected(inputs[known]), share[known])
        self.speed_errors = self._speed_errors(inputs, measured_speed)

    def _power(self, inputs: Floats) -> tuple[Floats, dict[str, Floats]]:
        if self.speed is None:
            return super()._power(inputs)
        corrected = self._corrected(inputs)
        return self.power.predict(corrected), {"wind_speed": corrected[:, 0]}

    def _corrected(self, inputs: Floats) -> Floats:
        assert self.speed is not None
        return np.column_stack([np.maximum(self.speed.predict(inputs), 0), inputs[:, 3:]])

    def _speed_errors(self, inputs: Floats, measured: Floats) -> dict[str, float]:
        """On the last fifth of the rows, by a first stage that did not learn them."""
        rows = np.flatnonzero(np.isfinite(inputs[:, 0] + measured))
        taught, tested = np.split(rows, [len(rows) * 4 // 5])
        speeds = {
            "raw": inputs[tested, 0],
            "corrected": self._fitted(inputs[taught], measured[taught]).predict(inputs[tested]),
        }
        return {name: rounded(np.abs(speed - measured[tested]).mean()) for name, speed in speeds.items()}
