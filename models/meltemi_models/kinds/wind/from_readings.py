"""What the latest readings add to a forecast of wind power."""

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, forward_fill
from meltemi_models.basics.periods import DAY, HOUR, YEAR, Period, year_angle
from meltemi_models.features.calendar import harmonics
from meltemi_models.features.filters import ewma
from meltemi_models.forecasts.forecast import MASSES
from meltemi_models.kinds.wind.from_weather import steps_for
from meltemi_models.learners.quantile_network import QuantileNetworks

PAIRS = 30_000


class FromReadings:
    """Corrects a first guess, which is the weather's or else the long-run distribution, by the power just seen.

    Arrays run over one period: `share` is power over capacity, and `guess` holds quantiles.
    """

    def __init__(self, period: Period, share: Floats, guess: Floats, reach: int, seed: int) -> None:
        step, random = period.grid.step.length, np.random.default_rng(seed)
        self.seasonal = reach > DAY and period.end - period.start >= 1.5 * YEAR
        targets = np.flatnonzero(np.isfinite(share + guess[:, 0]))
        targets = random.choice(targets, min(PAIRS, 8 * len(targets)))
        self.reach = max(min(reach // step, len(period) // 3), 1)
        # Leads are drawn evenly on a log scale, since the first hours differ most.
        leads = np.exp(random.uniform(0, np.log(self.reach + 1), len(targets))).astype(int)
        origins = np.maximum(targets - leads, 0)
        pairs = np.isfinite(share[origins]) & (origins < targets)
        self.networks = None
        if pairs.sum() >= 50:
            inputs, start = self._inputs(period, share, guess, origins[pairs], targets[pairs])
            self.networks = QuantileNetworks(1, (32,), min(steps_for(len(inputs), 4), 800), noise=0.15, seed=seed)
            self.networks.fit(inputs, share[targets[pairs]], start)

    def __call__(self, period: Period, share: Floats, guess: Floats, targets: Ints) -> Floats:
        origin = np.flatnonzero(np.isfinite(share))[-1]
        inputs, start = self._inputs(period, share, guess, np.full(len(targets), origin), targets)
        return start if self.networks is None else self.networks.predict(inputs, start)

    def _inputs(
        self, period: Period, share: Floats, guess: Floats, origins: Ints, targets: Ints
    ) -> tuple[Floats, Floats]:
        hours_per_step = period.grid.step.length / HOUR
        hours = np.minimum(targets - origins, self.reach) * hours_per_step
        expected = np.nan_to_num(forward_fill(guess @ MASSES), nan=0.3)
        last, miss = share[origins], share - expected
        fading = [np.exp(-hours / time) for time in (2, 8, 48)]
        recent = [np.nan_to_num(ewma(miss, time / hours_per_step)[origins]) for time in (1, 6, 72)]
        columns = [
            *(
                np.log(hours),
                *fading,
                *recent,
                last * fading[0],
                expected[targets],
                guess[targets, -2] - guess[targets, 1],
            ),
            *(fade * each for fade in fading for each in (miss[origins], *recent)),
            fading[0] * (expected[targets] - expected[origins]),
            fading[0] * np.sqrt(last * (1 - last)),
            *harmonics(2 * np.pi * (period.wall[targets] % DAY) / DAY, 1),
            *harmonics(year_angle(period.starts[targets]), int(self.seasonal)),
        ]
        start = guess[targets] + fading[0][:, None] * (last[:, None] - guess[targets])
        return np.column_stack(columns), start
