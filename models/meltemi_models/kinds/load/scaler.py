"""The scale on which the load model works."""

from dataclasses import dataclass, replace

import numpy as np

from meltemi_models.basics.arrays import Floats, spread
from meltemi_models.kinds.load.days import Days


@dataclass(frozen=True)
class LoadScaler:
    """Standardised load or, with a floor, standardised log load."""

    floor: float | None
    mean: float = 0
    deviation: float = 1

    @staticmethod
    def of(training: Floats, recent: Floats) -> "LoadScaler":
        """Effects multiply, unless the load has come near zero or gone below it, in the training or lately."""
        floor = float(np.nanmedian(training)) / 5
        unscaled = LoadScaler(
            floor if floor > 0 and _stays_above(training, floor) and _stays_above(recent, floor) else None
        )
        values = unscaled.transform(training)
        return replace(unscaled, mean=float(np.nanmean(values)), deviation=spread(values))

    def suiting(self, training: Floats, recent: Floats) -> "LoadScaler":
        """Itself, unless the load has come near zero since."""
        return self if self.floor is None or _stays_above(recent, self.floor) else LoadScaler.of(training, recent)

    def transform(self, load: Floats) -> Floats:
        return ((load if self.floor is None else np.log(np.maximum(load, self.floor))) - self.mean) / self.deviation

    def inverse_transform(self, scaled: Floats) -> Floats:
        values = scaled * self.deviation + self.mean
        return values if self.floor is None else np.exp(values)

    def scaled(self, days: Days) -> Days:
        return replace(days, load=self.transform(days.load))


def _stays_above(load: Floats, floor: float) -> bool:
    return bool((load <= floor).sum() <= 0.02 * np.isfinite(load).sum())
