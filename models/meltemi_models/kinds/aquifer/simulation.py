"""A well's head as the stresses alone give it."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from meltemi_models.basics.arrays import Floats
from meltemi_models.kinds.aquifer.changes import ChangeResponse
from meltemi_models.kinds.aquifer.heads import HeadEnsemble


class Simulated(NamedTuple):
    natural: Floats
    pumping: Floats
    other_natural: Floats
    """This and the next are a second opinion, from the changes alone."""
    other_pumping: Floats

    @property
    def head(self) -> Floats:
        return self.natural + self.pumping

    @property
    def pumping_dissent(self) -> Floats:
        return self.other_pumping - self.pumping

    def damped(self, shares: Floats) -> "Simulated":
        """With only a share of each day's natural change."""
        natural, other = (
            each + np.cumsum((shares - 1) * np.diff(each, prepend=each[0]))
            for each in (self.natural, self.other_natural)
        )
        return self._replace(natural=natural, other_natural=other)


@dataclass
class HeadModel:
    """The response to changes, which gives way to the ensemble as a record grows long enough to show levels."""

    pumps: int
    unit: str
    maturity: float
    """The ensemble's weight."""
    network_count: int
    seed: int

    def fit(self, columns: Floats, inputs: Floats, heads: Floats, days: Floats) -> Self:
        self.changes = ChangeResponse(self.pumps, self.unit).fit(columns, heads, days)
        self.drift = days, np.zeros(len(days))
        if self.maturity:
            self.ensemble = HeadEnsemble(self.pumps, self.network_count, self.seed).fit(columns, inputs, heads, days)
            self.drift = days, self.maturity * self.ensemble.linear.drift
        return self

    def predict(self, columns: Floats, inputs: Floats) -> Simulated:
        """Without the drift."""
        young = self.changes.parts(columns)
        mature = self.ensemble.predict(columns, inputs) if self.maturity else young
        natural, pumping = (each + self.maturity * (other - each) for each, other in zip(young, mature, strict=True))
        return Simulated(natural, pumping, *young)
