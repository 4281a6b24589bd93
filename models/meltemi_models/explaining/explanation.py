"""A difference between two forecasts, in parts that add up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from meltemi_models.basics.arrays import Floats, coalesce
from meltemi_models.basics.periods import Period
from meltemi_models.forecasts.forecast import POTENTIAL, UNADJUSTED, Forecast

WEATHER = "weather."
CAUSES = ("calendar", "readings", "model", "limits", "adjustments", "other")
Parts = dict[str, Floats]


def layers_of(forecast: Forecast) -> Floats:
    """Three rows: the expected value as served, without adjustments, and without limits either."""
    unadjusted = coalesce(forecast.extra(UNADJUSTED), forecast.value)
    return np.array([forecast.value, unadjusted, coalesce(forecast.extra(POTENTIAL), unadjusted)])


def added(terms: Sequence[Mapping[str, Floats]]) -> Parts:
    total: Parts = {}
    for term in terms:
        for name, values in term.items():
            total[name] = total.get(name, 0) + values
    return total


@dataclass(frozen=True)
class Explanation:
    """In each interval, `reference` plus the `parts` is `value`."""

    period: Period
    value: Floats
    reference: Floats
    parts: Parts

    @staticmethod
    def of(period: Period, layers: Floats, reference_layers: Floats, causes: Mapping[str, Floats]) -> "Explanation":
        """`causes` account for the change before limits and adjustments. What they leave of it is `other`."""
        served, unadjusted, potential = layers - reference_layers
        rest = {"limits": unadjusted - potential, "adjustments": served - unadjusted}
        rest["other"] = potential - sum(causes.values())
        found = added([dict.fromkeys(CAUSES, np.zeros(len(period))), causes, rest])
        names = [*sorted(name for name in found if name.startswith(WEATHER)), *CAUSES]
        return Explanation(period, layers[0], reference_layers[0], {name: found[name] for name in names})

    def rounded(self, tolerance: float = 0) -> "Explanation":
        """To the digits that are served. What is left goes to the greatest part if it is within the tolerance."""
        value, reference = (each.astype(np.float32).astype(str).astype(float) for each in (self.value, self.reference))
        size = float(np.abs([value, reference]).max(initial=0)) or 1
        digits, other = 6 - int(np.floor(np.log10(size))), list(self.parts).index("other")
        table = np.array(list(self.parts.values())).round(digits)
        takers = np.where(np.abs(table[other]) <= tolerance, np.abs(table).argmax(axis=0), other)
        table[other] = 0
        table[takers, np.arange(len(value))] += value - reference - table.sum(axis=0)
        parts = dict(zip(self.parts, table.round(digits + 7) + 0.0, strict=True))
        return Explanation(self.period, value, reference, parts)

    def means(self) -> dict[str, float]:
        """Of each part, over time."""
        return {name: self.mean(values) for name, values in self.parts.items()}

    def mean(self, values: Floats) -> float:
        return float(np.average(values, weights=np.diff(self.period.edges)))
