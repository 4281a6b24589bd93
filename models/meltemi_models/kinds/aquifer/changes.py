"""A well's response as its changes show it, starting from what is usual for wells."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats
from meltemi_models.kinds.aquifer.heads import MIN_BUCKET_SPREAD, non_negative_weights, parts_of, pumping_columns
from meltemi_models.kinds.aquifer.responses import BUCKET_COLUMNS, USUAL_WEIGHTS

ERROR_MEMORY_DAYS = 200
# How far a weight may lie from the usual one: as a multiple of it, or else in heads' spreads for its column's.
USUAL_DOUBT, OTHER_DOUBT = 2.5, 0.5
METRE_IN = {"ft": 3.281, "feet": 3.281, "cm": 100, "mm": 1000}


@dataclass
class ChangeResponse:
    """A Bayesian regression whose errors last for months, so that a slow trend is put down to no stress.

    With a few weeks of heads it is mostly its prior. No weight is negative, so more pumping never raises the head.
    """

    pumps: int
    unit: str

    def fit(self, columns: Floats, heads: Floats, days: Floats) -> Self:
        """`columns` are [head, soil, column]."""
        self.pumping = pumping_columns(columns, self.pumps)
        self.centre, self.level = columns.mean(axis=0), heads.mean()
        usual = np.zeros(columns.shape[-1])
        usual[:BUCKET_COLUMNS] = USUAL_WEIGHTS * METRE_IN.get(self.unit.casefold(), 1)
        sizes = np.maximum(columns.std(axis=0), 0.1 * np.abs(self.centre) + 1e-3)
        sizes[:, :BUCKET_COLUMNS] = np.maximum(sizes[:, :BUCKET_COLUMNS], MIN_BUCKET_SPREAD)
        doubt = np.maximum(USUAL_DOUBT * usual, OTHER_DOUBT * heads.std() / sizes) + 1e-12

        inputs = _innovations((columns - self.centre) * doubt, days).transpose(1, 0, 2)
        target = _innovations(heads - self.level, days)
        noise = 2 * np.mean(target**2) + 1e-12
        gram = inputs.transpose(0, 2, 1) @ inputs / noise + np.eye(len(usual))
        self.weights = doubt * non_negative_weights(gram, target @ inputs / noise + usual / doubt)
        return self

    def parts(self, columns: Floats) -> tuple[Floats, Floats]:
        """The natural head and the effect of pumping."""
        natural, pumping = parts_of(columns - self.centre, self.weights, self.pumping)
        return self.level + natural, pumping


def _innovations(values: Floats, days: Floats) -> Floats:
    """What is new in each row, if errors fade exponentially, scaled to one size whatever the time between rows."""
    kept = np.exp(-np.diff(days) / ERROR_MEMORY_DAYS).reshape(-1, *[1] * (values.ndim - 1))
    return np.asarray((values[1:] - kept * values[:-1]) / np.sqrt(1 - kept**2))
