"""Learners with a hidden layer that is set without the targets, and a ridge regression on top."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.linear_model import Ridge
from sklearn.utils.validation import validate_data

from meltemi_models.basics.arrays import Floats
from meltemi_models.learners.standardised import Standardised


def cluster_centres(inputs: Floats, count: int, random: np.random.Generator) -> Floats:
    """By k-means, and no more of them than there are different rows."""
    count = min(count, len(np.unique(inputs.round(6), axis=0)))
    means = KMeans(count, n_init=1, max_iter=30, random_state=int(random.integers(2**31)))
    return np.asarray(means.fit(inputs).cluster_centers_)


class ReadOut(Standardised):
    penalty: float

    @abstractmethod
    def _arrange(self, inputs: Floats, random: np.random.Generator) -> None: ...

    @abstractmethod
    def _hidden(self, inputs: Floats) -> Floats: ...

    def _learn(self, inputs: Floats, targets: Floats, random: np.random.Generator) -> None:
        self._arrange(inputs, random)
        self._read_out(inputs, targets)

    def _read_out(self, inputs: Floats, targets: Floats) -> None:
        ridge = Ridge(self.penalty).fit(self._hidden(inputs), targets)
        self.weights_, self.bias_ = ridge.coef_.reshape(targets.shape[1], -1).T, ridge.intercept_

    def _answer(self, inputs: Floats) -> Floats:
        return np.asarray(self._hidden(inputs) @ self.weights_ + self.bias_)

    def details(self, names: list[str]) -> dict[str, Any]:
        return {"hidden_units": len(self.weights_)}


class RadialBasis(ReadOut):
    """Gaussian bumps at k-means centres. `width` is in units of the rows' typical distance from their centre."""

    def __init__(
        self, units: int = 100, *, width: float = 2.5, penalty: float = 0.01, random_state: int | None = None
    ) -> None:
        self.units = units
        self.width = width
        self.penalty = penalty
        self.random_state = random_state

    def _arrange(self, inputs: Floats, random: np.random.Generator) -> None:
        self.centres_ = cluster_centres(inputs, min(self.units, len(inputs) // 2), random)
        self.radius_ = self.width * float(np.sqrt(cdist(inputs, self.centres_, "sqeuclidean").min(axis=1).mean() or 1))

    def _hidden(self, inputs: Floats) -> Floats:
        return np.exp(-cdist(inputs, self.centres_, "sqeuclidean") / (2 * self.radius_**2))


class RandomWeights(ReadOut):
    """A fixed random layer of tanh units. With a `window`, the read-out knows only that many of the latest rows."""

    def __init__(
        self, units: int = 200, *, window: int | None = None, penalty: float = 1.0, random_state: int | None = None
    ) -> None:
        self.units = units
        self.window = window
        self.penalty = penalty
        self.random_state = random_state

    def slide(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Move the window on over new rows, keeping the hidden layer."""
        if self.window is None:
            raise ValueError("only a network with a window can slide")
        inputs, targets = validate_data(self, X, y, dtype=np.float64, multi_output=True, reset=False)
        kept_inputs, kept_targets = self.rows_
        self._read_out(
            np.vstack([kept_inputs, self._inputs(inputs)]), np.vstack([kept_targets, self._targets(targets)])
        )
        return self

    def _arrange(self, inputs: Floats, random: np.random.Generator) -> None:
        self.layer_ = random.normal(0, inputs.shape[1] ** -0.5, (inputs.shape[1], self.units))
        self.thresholds_ = random.normal(0, 1, self.units)

    def _read_out(self, inputs: Floats, targets: Floats) -> None:
        if self.window is not None:
            inputs, targets = inputs[-self.window :], targets[-self.window :]
            self.rows_: tuple[Floats, Floats] = inputs, targets
        super()._read_out(inputs, targets)

    def _hidden(self, inputs: Floats) -> Floats:
        return np.asarray(np.tanh(inputs @ self.layer_ + self.thresholds_))
