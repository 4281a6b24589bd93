"""Kernel ridge regression, with the leave-one-out fit that comes free with it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from meltemi_models.basics.arrays import Floats


@dataclass
class KernelRidge:
    """The kernel is exp(-distance ** power / width): a power of 2 is Gaussian, and 1 follows rougher shapes."""

    width: float
    power: float = 2

    def fit(self, inputs: Floats, target: Floats, noise: Floats) -> Self:
        """`noise` is the covariance of the errors: a multiple of the identity for plain ridge."""
        self.points = inputs.astype(np.float32)
        self.weights = cho_solve(cho_factor(self._kernel(inputs) + noise, check_finite=False), target).astype(
            np.float32
        )
        return self

    def fit_left_out(self, inputs: Floats, target: Floats, ridge: float) -> Floats:
        """Fit, and give each row's prediction by all the other rows."""
        self.points = inputs.astype(np.float32)
        inverse = np.linalg.inv(self._kernel(inputs) + ridge * np.eye(len(inputs), dtype=np.float32))
        self.weights = (inverse @ target).astype(np.float32)
        return np.asarray(target - self.weights / np.diag(inverse)[:, None])

    def predict(self, inputs: Floats) -> Floats:
        return np.concatenate(
            [self._kernel(part) @ self.weights for part in np.array_split(inputs, len(inputs) // 4096 + 1)]
        )

    def _kernel(self, inputs: Floats) -> Floats:
        inputs = inputs.astype(np.float32)
        squares = (inputs**2).sum(axis=1)[:, None] + (self.points**2).sum(axis=1) - 2 * inputs @ self.points.T
        return np.asarray(np.exp(np.maximum(squares, 0) ** (self.power / 2) / -self.width))
