"""What the latest readings add to a forecast of wind power."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, forward_fill
from meltemi_models.basics.periods import DAY, HOUR, YEAR, Period, year_angle
from meltemi_models.features.calendar import named_harmonics
from meltemi_models.features.filters import ewma
from meltemi_models.forecasts.forecast import MASSES
from meltemi_models.kinds.wind.from_weather import steps_for
from meltemi_models.learners.quantile_network import QuantileNetworks

PAIRS = 30_000


@dataclass
class FromReadings:
    """Corrects a first guess, which is the weather's or else the long-run distribution, by the power just seen.

    Arrays run over one period: `share` is power over capacity, and `guess` holds quantiles.
    """

    horizon: int
    seed: int

    def fit(self, period: Period, share: Floats, guess: Floats) -> Self:
        step, random = period.grid.step.length, np.random.default_rng(self.seed)
        self.seasonal = self.horizon > DAY and period.end - period.start >= 1.5 * YEAR
        targets = np.flatnonzero(np.isfinite(share + guess[:, 0]))
        targets = random.choice(targets, min(PAIRS, 8 * len(targets)))
        self.reach = max(min(self.horizon // step, len(period) // 3), 1)
        # Leads are drawn evenly on a log scale, since the first hours differ most.
        leads = np.exp(random.uniform(0, np.log(self.reach + 1), len(targets))).astype(int)
        origins = np.maximum(targets - leads, 0)
        pairs = np.isfinite(share[origins]) & (origins < targets)
        self.networks = None
        if pairs.sum() >= 50:
            inputs, start = self._inputs(period, share, guess, origins[pairs], targets[pairs])
            self.networks = QuantileNetworks(1, (32,), min(steps_for(len(inputs), 4), 800), noise=0.15, seed=self.seed)
            self.networks.fit(inputs, share[targets[pairs]], start)
        return self

    def predict(self, period: Period, share: Floats, guess: Floats, targets: Ints) -> Floats:
        origin = np.flatnonzero(np.isfinite(share))[-1]
        inputs, start = self._inputs(period, share, guess, np.full(len(targets), origin), targets)
        return start if self.networks is None else self.networks.predict(inputs, start)

    def _inputs(
        self, period: Period, share: Floats, guess: Floats, origins: Ints, targets: Ints
    ) -> tuple[Floats, Floats]:
        hours_per_step = period.grid.step.length / HOUR
        hours = np.minimum(targets - origins, self.reach) * hours_per_step
        expected = np.nan_to_num(forward_fill(guess @ MASSES), nan=0.3)
        last, error = share[origins], share - expected
        fading = {f"fading {time}h": np.exp(-hours / time) for time in (2, 8, 48)}
        recent = {f"error {time}h": np.nan_to_num(ewma(error, time / hours_per_step)[origins]) for time in (1, 6, 72)}
        errors, nearness = {"last error": error[origins]} | recent, fading["fading 2h"]
        columns = {
            "log lead": np.log(hours),
            **fading,
            **recent,
            "persistence": last * nearness,
            "expected": expected[targets],
            "expected spread": guess[targets, -2] - guess[targets, 1],
            **{f"{name} * {fade}": weight * each for fade, weight in fading.items() for name, each in errors.items()},
            "expected ramp": nearness * (expected[targets] - expected[origins]),
            "steepness of the curve": nearness * np.sqrt(last * (1 - last)),
            **named_harmonics("day", 2 * np.pi * (period.wall[targets] % DAY) / DAY, 1),
            **named_harmonics("year", year_angle(period.starts[targets]), int(self.seasonal)),
        }
        start = guess[targets] + nearness[:, None] * (last[:, None] - guess[targets])
        return np.column_stack(list(columns.values())), start
