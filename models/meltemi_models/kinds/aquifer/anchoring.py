"""Starting a simulated head from the last measured one, and how large the error is at each age of that."""

from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats
from meltemi_models.forecasts.bands import error_quantiles

SLOW_DAYS, LASTING_DAYS = 120, 120


class ResidualCorrection:
    """The last residual fades to the mean of recent ones, at a rate fitted to the well, and that mean fades too."""

    def fit(self, days: Floats, residuals: Floats) -> Self:
        """From residuals that a fit did not see."""
        # Under two years cannot show a level that the head returns to, so the residual is then held instead.
        self.held = float(np.interp(days[-1] - days[0], [300, 900], [1, 0]))
        gap = float(np.median(np.diff(days)))
        self.ages = np.geomspace(gap, max((days[-1] - days[0]) / 3, gap * 1.01), 16)
        origins = np.arange(0, len(days), max(len(days) // 600, 1))
        slow = np.array([_slow_mean(days[: n + 1], residuals[: n + 1]) for n in origins])

        def errors(age: float) -> Floats:
            later = days.searchsorted(days[origins] + age - gap / 2)
            pairs = (later < len(days)) & (later > origins)
            start, end = origins[pairs], later[pairs]
            return residuals[end] - self._faded(residuals[start], slow[pairs], days[end] - days[start])

        def loss(memory: float) -> float:
            self.memory = memory
            return sum(float(np.sum(errors(age) ** 2)) for age in np.maximum([4, 11, 18, 25], gap))

        self.memory = 1.3 * min(np.geomspace(3, 1000, 16), key=loss)
        samples = [errors(age) for age in self.ages]
        self.sizes = np.maximum.accumulate([np.sqrt(np.mean(each**2)) if each.size else 0 for each in samples]) + 1e-9
        shape = error_quantiles(
            np.concatenate([each / size for each, size in zip(samples, self.sizes, strict=True)]), guess=1
        )
        self.shape = (shape - shape[::-1]) / 2
        return self

    def _faded(self, last: Floats, slow: Floats, ages: Floats) -> Floats:
        faded = (slow + (last - slow) * np.exp(-ages / self.memory)) * np.exp(-((ages / LASTING_DAYS) ** 2))
        return np.asarray(faded + self.held * (last - faded))

    def correction(self, days: Floats, residuals: Floats, ahead: Floats) -> Floats:
        return self._faded(residuals[-1], np.asarray(_slow_mean(days, residuals)), ahead - days[-1])

    def size(self, ages: Floats) -> Floats:
        """Outside the ages that the record could show, the error keeps to a power law."""
        return np.asarray(
            np.interp(ages, self.ages, self.sizes)
            * np.minimum(ages / self.ages[0], 1) ** 0.5
            * np.maximum(ages / self.ages[-1], 1) ** (0.3 + 0.2 * self.held)
        )


def _slow_mean(days: Floats, residuals: Floats) -> float:
    first = days.searchsorted(days[-1] - 3 * SLOW_DAYS)
    return float(np.average(residuals[first:], weights=0.5 ** ((days[-1] - days[first:]) / SLOW_DAYS)))
