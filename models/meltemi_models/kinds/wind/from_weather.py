"""Wind power from the weather, learnt from past forecasts or, where there are too few, from measured wind."""

from dataclasses import dataclass

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, Mask
from meltemi_models.basics.periods import DAY, Period
from meltemi_models.basics.variables import variable
from meltemi_models.data.history import History
from meltemi_models.data.winds import Place, hub_speed, stands_in, winds_of
from meltemi_models.forecasts.forecast import LEVELS, MEDIAN
from meltemi_models.kinds.wind.features import FLOW, SPEEDS, Outlook, WindFeatures, sectors
from meltemi_models.learners.imputer import Imputer
from meltemi_models.learners.quantile_forest import QuantileForest
from meltemi_models.learners.quantile_network import BATCH, QuantileNetworks

MAX_ROWS = 20_000
MAX_PLACES = 16
FOREST_SHARE = 0.4


def steps_for(rows: int, passes: int) -> int:
    return int(np.clip(passes * rows / BATCH, 200, 2000))


def thinned(rows: Ints) -> Ints:
    return rows if len(rows) <= MAX_ROWS else np.sort(np.random.default_rng(0).choice(rows, MAX_ROWS, replace=False))


@dataclass
class FromForecasts:
    """A power curve on the forecast speed, and small networks and a forest that correct it by everything else."""

    places: tuple[Place, ...]
    seed: int

    def fit_predict(self, history: History, period: Period, share: Floats) -> Floats:
        """The quantiles of the rows that it learnt from, and gaps elsewhere."""
        usable = np.isfinite(winds_of(history.forecast_inputs(period))[self.places[0]].speed + share)
        rows, seed = thinned(np.flatnonzero(usable)), self.seed
        self.days = usable.sum() * history.site.step / DAY
        self.features = WindFeatures(self.places[:MAX_PLACES], seasonal=self.days >= 300)
        inputs = self.features.transform(Outlook(history, period, rows))
        self.others = {
            name for name in history.runs.names if variable(name).quantity.name in ("temperature", "pressure")
        }
        self.known = np.isfinite(inputs).mean(axis=0) > 0.5
        self.imputer = Imputer().fit(inputs[:, self.known])
        inputs = self.imputer.transform(inputs[:, self.known])
        # At some farms another height or place says more than the main speed, and one weighted sum of all finds it.
        self.mean, self.scale = inputs.mean(axis=0), inputs.std(axis=0) + 1e-6
        scaled = (inputs - self.mean) / self.scale
        gram = scaled.T @ scaled + 1500 * np.eye(len(self.scale))
        self.blend = np.linalg.solve(gram, scaled.T @ share[rows]) / self.scale
        self.curve = QuantileNetworks(1, (16,), 400, noise=0.08, rate=0.01, seed=seed)
        self.curve.fit(self._speeds(inputs), share[rows])
        curve = self.curve.predict(self._speeds(inputs))
        # Noise on the inputs stands for how the next forecasts will be wrong in ways that the past ones were not.
        noise = float(np.interp(self.days, [60, 365], [0.3, 0.15]))
        self.networks = QuantileNetworks(3, (128,), steps_for(len(rows), 12), noise=noise, rate=0.003, seed=seed)
        self.networks.fit(seen := self._by_steepness(inputs, curve), share[rows], curve)
        self.forest = QuantileForest(seed=seed).fit(np.hstack([inputs, curve[:, 2::3]]), share[rows])
        return among_gaps(self.networks.predict(seen, curve), rows, len(period))

    def predict(self, history: History, period: Period, rows: Ints, rough: int) -> tuple[Floats, dict[str, Mask]]:
        """For some rows: quantiles, with gaps where no wind is forecast; and which have each wind.

        The first `rough` of them do without the forest, which costs the most.
        """
        outlook = Outlook(history, period, rows)
        inputs = self.imputer.transform(self.features.transform(outlook)[:, self.known])
        curve = self.curve.predict(self._speeds(inputs))
        learnt = self.networks.predict(self._by_steepness(inputs, curve), curve)
        learnt[rough:] += FOREST_SHARE * (
            self.forest.predict(np.hstack([inputs, curve[:, 2::3]])[rough:]) - learnt[rough:]
        )
        # A few weeks show the curve and little else, and make every learner too sure.
        quantiles = learnt + (curve - learnt) / (1 + self.days / 60) ** 2
        median = quantiles[:, MEDIAN, None]
        quantiles = np.clip(median + (quantiles - median) * (1.03 + 7 / max(self.days, 14)), 0, 1)
        known = np.isfinite(np.array([outlook.speed_at(place) for place in self.features.places]))
        # Other places go unnamed, since a note may be read with a key that cannot see their stations.
        present = {"wind": known[0], "wind at another height or place": known[1:].all(axis=0)}
        return np.where(np.asarray(known.any(axis=0))[:, None], quantiles, np.nan), present

    def _by_steepness(self, inputs: Floats, curve: Floats) -> Floats:
        """What the networks see. The weather matters where the curve is steep, which is where its band is wide."""
        steepness = (curve[:, [MEDIAN + 3]] - curve[:, [MEDIAN - 3]]).astype(np.float32)
        scaled = ((inputs - self.mean) / self.scale).clip(-4, 4)
        directions = [sectors(inputs[:, FLOW]) * steepness] if self.known[FLOW].all() else []
        levels = curve[:, 2::3]
        return np.hstack([scaled * (steepness + 0.1), scaled[:, SPEEDS], levels, *directions], dtype=np.float32)

    def _speeds(self, inputs: Floats) -> Floats:
        return np.column_stack([inputs[:, SPEEDS], inputs @ self.blend])

    def uses(self, name: str) -> bool:
        parsed = variable(name)
        if parsed.quantity.name.startswith("wind_"):
            return any(stands_in((parsed.label, parsed.height or 10), place) for place in self.features.places)
        return name in self.others


@dataclass
class FromMeasurements:
    """A power curve on the measured speed, blurred by the error that a day-ahead forecast of speed usually has."""

    place: Place
    seed: int

    def fit_predict(self, history: History, period: Period, share: Floats) -> Floats:
        speed, seed = winds_of(history.measured_inputs(period))[self.place].speed, self.seed
        rows = thinned(np.flatnonzero(np.isfinite(speed + share)))
        speeds = np.tile(speed[rows], 4)
        blurred = np.abs(speeds + (1.2 + 0.08 * speeds) * np.random.default_rng(seed).standard_normal(len(speeds)))
        self.curve = QuantileNetworks(1, (32,), 800, noise=0, rate=0.01, seed=seed).fit(
            blurred[:, None], np.tile(share[rows], 4)
        )
        return among_gaps(self.curve.predict(blurred[: len(rows), None]), rows, len(period))

    def predict(self, history: History, period: Period, rows: Ints, rough: int) -> tuple[Floats, dict[str, Mask]]:
        speed = hub_speed(history.forecast_inputs(period), len(period))[rows]
        known = np.isfinite(speed)
        return np.where(known[:, None], self.curve.predict(np.nan_to_num(speed)[:, None]), np.nan), {"wind": known}

    def uses(self, name: str) -> bool:
        return variable(name).quantity.name in ("wind_speed", "wind_u", "wind_v")


def among_gaps(quantiles: Floats, rows: Ints, count: int) -> Floats:
    table = np.full((count, len(LEVELS)), np.nan)
    table[rows] = quantiles
    return table
