"""Fuzzy numbers, held as an interval at each level of possibility."""

from dataclasses import dataclass

import numpy as np

from meltemi_models.basics.arrays import Floats

SHOWN = np.arange(11) / 10
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)
# The levels that are shown, then those over which the centroid is integrated.
ALPHAS: Floats = np.concatenate([SHOWN, (_NODES + 1) / 2])


@dataclass(frozen=True)
class Fuzzy:
    """The ends of the alpha-cut at each of `ALPHAS`.

    >>> product = Fuzzy.trapezoid(1, 2, 3, 4) * Fuzzy.trapezoid(-1, 0, 0, 2)
    >>> product.cuts()[0], product.cuts()[5]
    ((0.0, -4.0, 8.0), (0.5, -1.75, 3.5))
    """

    low: Floats
    high: Floats

    @staticmethod
    def trapezoid(lowest: float, likely_from: float, likely_to: float, highest: float) -> "Fuzzy":
        return Fuzzy(np.interp(ALPHAS, [0, 1], [lowest, likely_from]), np.interp(ALPHAS, [0, 1], [highest, likely_to]))

    @staticmethod
    def crisp(value: float) -> "Fuzzy":
        return Fuzzy.trapezoid(value, value, value, value)

    def __add__(self, other: "Fuzzy") -> "Fuzzy":
        return Fuzzy(self.low + other.low, self.high + other.high)

    def __mul__(self, other: "Fuzzy") -> "Fuzzy":
        corners = [ours * theirs for ours in (self.low, self.high) for theirs in (other.low, other.high)]
        return Fuzzy(np.min(corners, axis=0), np.max(corners, axis=0))

    def cuts(self) -> list[tuple[float, float, float]]:
        """Alpha, low and high."""
        return list(zip(SHOWN.tolist(), self.low.tolist(), self.high.tolist(), strict=False))

    @property
    def centroid(self) -> float:
        """The centre of the area under the membership function."""
        low, high = self.low[len(SHOWN) :], self.high[len(SHOWN) :]
        areas = _WEIGHTS * (high - low)
        return float(np.average((low + high) / 2, weights=areas) if areas.sum() > 0 else low[0])
