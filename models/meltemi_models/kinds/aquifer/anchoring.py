"""Starting a simulated head from the last measured one, and how large the error is at each age of that."""

from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, mean_by
from meltemi_models.features.filters import ewma
from meltemi_models.forecasts.bands import error_quantiles

SLOW_DAYS, LASTING_DAYS = 120, 120
# In days: the ages of the last head at which a rate of fading is judged. They span a month's forecast.
JUDGED_AGES = (4, 11, 18, 25)


class ResidualCorrection:
    """The last residual fades to the mean of recent ones, at a rate fitted to the well, and that mean fades too."""

    def fit(self, days: Floats, residuals: Floats) -> Self:
        """From residuals that a fit did not see."""
        # Under two years cannot show a level that the head returns to, so the residual is then held instead.
        self.held = float(np.interp(days[-1] - days[0], [300, 900], [1, 0]))
        gap = float(np.median(np.diff(days)))
        self.ages = np.geomspace(gap, max((days[-1] - days[0]) / 3, gap * 1.01), 16)
        origins = np.arange(0, len(days), max(len(days) // 600, 1))
        slow = slow_means(days, residuals)[origins]

        def errors(age: float) -> Floats:
            later = days.searchsorted(days[origins] + age - gap / 2)
            pairs = (later < len(days)) & (later > origins)
            start, end = origins[pairs], later[pairs]
            return residuals[end] - self.faded(residuals[start], slow[pairs], days[end] - days[start])

        def loss(memory: float) -> float:
            self.memory = memory
            return sum(float(np.sum(errors(age) ** 2)) for age in np.maximum(JUDGED_AGES, gap))

        self.memory = 1.3 * min(np.geomspace(3, 1000, 16), key=loss)
        samples = [errors(age) for age in self.ages]
        self.sizes = np.maximum.accumulate([np.sqrt(np.mean(each**2)) if each.size else 0 for each in samples]) + 1e-9
        shape = error_quantiles(
            np.concatenate([each / size for each, size in zip(samples, self.sizes, strict=True)]), guess=1
        )
        self.shape = (shape - shape[::-1]) / 2
        return self

    def faded(self, last: Floats, slow: Floats, ages: Floats | Ints) -> Floats:
        lasting = max(LASTING_DAYS, self.memory)
        faded = (slow + (last - slow) * np.exp(-ages / self.memory)) * np.exp(-((ages / lasting) ** 2))
        return np.asarray(faded + self.held * (last - faded))

    def correction(self, days: Floats, residuals: Floats, ahead: Floats) -> Floats:
        return self.faded(residuals[-1], slow_means(days, residuals)[-1], ahead - days[-1])

    def size(self, ages: Floats) -> Floats:
        """Outside the ages that the record could show, the error keeps to a power law."""
        return np.asarray(
            np.interp(ages, self.ages, self.sizes)
            * np.minimum(ages / self.ages[0], 1) ** 0.5
            * np.maximum(ages / self.ages[-1], 1) ** (0.3 + 0.2 * self.held)
        )


def slow_means(days: Floats | Ints, residuals: Floats) -> Floats:
    """For each residual, the weighted mean of those up to its day."""
    rows = (days - days[0]).astype(int)
    return np.asarray(ewma(mean_by(rows, residuals, rows[-1] + 1), SLOW_DAYS)[rows])
