"""Two self-organising maps, one on top of the other."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.reporting import rounded
from meltemi_models.learners.read_out import ReadOut
from meltemi_models.learners.standardised import as_sequences

ROUNDS, MAX_ROWS = 12, 3000


@dataclass(frozen=True)
class Map:
    """Kohonen's square map: units that are neighbours on it have like prototypes."""

    prototypes: Floats
    error: float
    """The mean squared distance from a training row to its nearest prototype."""

    @staticmethod
    def of(rows: Floats, side: int, random: np.random.Generator) -> "Map":
        """By the batch rule, in a neighbourhood that shrinks from half the map to half a unit."""
        rows = rows[random.permutation(len(rows))[:MAX_ROWS]]
        places = np.indices((side, side)).reshape(2, -1).T
        apart, prototypes = cdist(places, places, "sqeuclidean"), rows[random.integers(len(rows), size=side**2)]
        for radius in np.geomspace(side / 2, 0.5, ROUNDS):
            pull = (np.exp(-apart / (2 * radius**2)) + 1e-12)[:, _distances(rows, prototypes).argmin(axis=1)]
            prototypes = pull @ rows / pull.sum(axis=1, keepdims=True)
        return Map(prototypes, float(_distances(rows, prototypes).min(axis=1).mean()))

    def __call__(self, rows: Floats) -> Floats:
        """Each unit's share of the activity, most of which goes to the winner and its neighbours."""
        return np.asarray(softmax(-_distances(rows, self.prototypes) / (2 * self.error + 1e-9), axis=-1))


def _distances(rows: Floats, prototypes: Floats) -> Floats:
    squares = (rows**2).sum(axis=-1, keepdims=True) - 2 * rows @ prototypes.T + (prototypes**2).sum(axis=1)
    return np.asarray(np.maximum(squares, 0))


class HierarchicalSom(ReadOut):
    """The lower map sees a fading sum of the inputs, and the upper one a fading sum of the lower's activity.

    Each row holds a sequence of `steps` input vectors, the oldest first, of which a share `memory` lasts each step.
    The linear read-out sees both maps.
    """

    def __init__(
        self,
        lower: int = 10,
        upper: int = 6,
        *,
        steps: int = 2,
        memory: float = 0.5,
        penalty: float = 0.01,
        random_state: int | None = None,
    ) -> None:
        self.lower = lower
        self.upper = upper
        self.steps = steps
        self.memory = memory
        self.penalty = penalty
        self.random_state = random_state

    def _arrange(self, inputs: Floats, random: np.random.Generator) -> None:
        traces = self._integrated(as_sequences(inputs, self.steps))
        self.lower_ = Map.of(traces[-1], self.lower, random)
        self.upper_ = Map.of(self._integrated(self.lower_(traces))[-1], self.upper, random)

    def _hidden(self, inputs: Floats) -> Floats:
        activity = self.lower_(self._integrated(as_sequences(inputs, self.steps)))
        return np.hstack([activity[-1], self.upper_(self._integrated(activity)[-1])])

    def _integrated(self, sequence: Floats) -> Floats:
        return np.array(list(accumulate(sequence, lambda trace, step: self.memory * trace + (1 - self.memory) * step)))

    def details(self, names: list[str]) -> dict[str, Any]:
        maps = {"lower": self.lower_, "upper": self.upper_}
        return {
            name: {"units": len(each.prototypes), "quantisation_error": rounded(each.error**0.5)}
            for name, each in maps.items()
        }
