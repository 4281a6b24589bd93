"""The arithmetic of a layered network whose weights are one flat vector."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from meltemi_models.basics.arrays import Floats

Activation = Literal["tanh", "sigmoid"]


@dataclass(frozen=True)
class Perceptron:
    """`sizes` runs from the inputs to the linear outputs. Signals are [unit, row], which keeps each one contiguous."""

    sizes: tuple[int, ...]
    activation: Activation = "tanh"

    def start(self, random: np.random.Generator) -> Floats:
        return np.concatenate([random.normal(0, 0.7 / (m + 1) ** 0.5, (m + 1) * n) for m, n in pairwise(self.sizes)])

    def layers(self, weights: Floats) -> list[Floats]:
        """Views of each layer as [unit, source], with the bias last. Leading axes hold a population."""
        ends = np.cumsum([(m + 1) * n for m, n in pairwise(self.sizes)])
        return [
            weights[..., end - (m + 1) * n : end].reshape(*weights.shape[:-1], n, m + 1)
            for end, (m, n) in zip(ends, pairwise(self.sizes), strict=True)
        ]

    def outputs(self, weights: Floats, inputs: Floats) -> Floats:
        """[row, output], for one vector of weights or for each of a population."""
        return self._signals(self.layers(weights), inputs)[-1].swapaxes(-1, -2)

    def gradient(self, weights: Floats, inputs: Floats, targets: Floats) -> Floats:
        """Of half the sum of squared errors, by back-propagation."""
        layers = self.layers(weights)
        signals = self._signals(layers, inputs)
        parts = [
            np.column_stack([delta @ source.T, delta.sum(axis=1)]).ravel()
            for delta, source in self._backwards(layers, signals, signals[-1] - targets.T)
        ]
        return np.concatenate(parts[::-1])

    def jacobian(self, weights: Floats, inputs: Floats) -> Floats:
        """The slope of every output on every row, as [weight, output, row]."""
        layers, count = self.layers(weights), self.sizes[-1]
        signals = self._signals(layers, inputs)
        slopes = np.empty((len(weights), count, len(inputs)), inputs.dtype)
        each_output = np.broadcast_to(np.eye(count, dtype=inputs.dtype)[..., None], (count, count, len(inputs)))
        end = len(weights)
        for delta, source in self._backwards(layers, signals, each_output):
            units, size = delta.shape[1], delta.shape[1] * (len(source) + 1)
            block = slopes[end - size : end].reshape(units, len(source) + 1, count, -1)
            block[:, -1] = delta.swapaxes(0, 1)
            np.multiply(delta.swapaxes(0, 1)[:, None], source[:, None], out=block[:, :-1])
            end -= size
        return slopes

    def _signals(self, layers: list[Floats], inputs: Floats) -> list[Floats]:
        signals = [inputs.T]
        for layer in layers:
            total = layer[..., :-1] @ signals[-1]
            total += layer[..., -1:]
            signals.append(total if layer is layers[-1] else self._squashed(total))
        return signals

    def _backwards(self, layers: list[Floats], signals: list[Floats], delta: Floats) -> Iterator[tuple[Floats, Floats]]:
        """From the last layer to the first: the slope by each unit's total, and the signals that feed it."""
        for layer, source in zip(layers[:0:-1], signals[-2:0:-1], strict=True):
            yield delta, source
            delta = layer[:, :-1].T @ delta * (1 - source**2 if self.activation == "tanh" else source * (1 - source))
        yield delta, signals[0]

    def _squashed(self, total: Floats) -> Floats:
        return np.asarray(np.tanh(total, out=total) if self.activation == "tanh" else 0.5 + 0.5 * np.tanh(total / 2))
