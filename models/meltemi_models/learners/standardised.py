"""What the published learners share: checked and standardised data, and a seed."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from meltemi_models.basics.arrays import Floats, spread


class Standardised(RegressorMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """A regressor that learns from inputs of unit spread, and from a table of targets that share one scale."""

    random_state: int | None

    @abstractmethod
    def _learn(self, inputs: Floats, targets: Floats, random: np.random.Generator) -> None: ...

    @abstractmethod
    def _answer(self, inputs: Floats) -> Floats: ...

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        inputs, targets = validate_data(
            self, X, y, dtype=np.float64, multi_output=True, y_numeric=True, ensure_min_samples=2
        )
        targets = np.asarray(targets, float)
        self.input_mean_, self.input_scale_ = inputs.mean(axis=0), np.array([spread(each) for each in inputs.T])
        self.target_mean_ = targets.mean(axis=0)
        self.target_scale_ = float(np.sqrt(targets.var(axis=0).mean()))
        self._learn(self._inputs(inputs), self._targets(targets), np.random.default_rng(self.random_state))
        return self

    def predict(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        answer = self._answer(self._inputs(validate_data(self, X, dtype=np.float64, reset=False)))
        return np.asarray(self.target_mean_ + self.target_scale_ * answer.reshape(-1, *self.target_mean_.shape))

    def details(self, names: list[str]) -> dict[str, Any]:
        """What the fit learnt, as JSON, given the names of the inputs."""
        return {}

    def _inputs(self, inputs: Floats) -> Floats:
        return np.asarray((inputs - self.input_mean_) / self.input_scale_)

    def _targets(self, targets: Floats) -> Floats:
        return np.asarray((targets - self.target_mean_) / (self.target_scale_ or 1)).reshape(len(targets), -1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def as_sequences(inputs: Floats, steps: int) -> Floats:
    """[step, row, input], from rows that hold their steps side by side, the oldest first and padded if it is short.

    >>> as_sequences(np.array([[1.0, 2, 3]]), steps=2).tolist()
    [[[0.0, 1.0]], [[2.0, 3.0]]]
    """
    padded = np.pad(inputs, ((0, 0), (-inputs.shape[1] % steps, 0)))
    return padded.reshape(len(inputs), steps, -1).swapaxes(0, 1)
