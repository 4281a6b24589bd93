"""Small networks that predict quantiles, by default of a share between 0 and 1."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.forecasts.forecast import LEVELS

BATCH = 128


@dataclass
class QuantileNetworks:
    """An ensemble of ReLU networks, trained side by side with AdamW on the pinball loss."""

    members: int = 3
    hidden: tuple[int, ...] = (64, 32)
    steps: int = 2000
    noise: float = 0.1
    rate: float = 0.005
    seed: int = 0
    bounds: tuple[float, float] = (0, 1)

    def fit(self, inputs: Floats, target: Floats, start: Floats | None = None, weights: Floats | None = None) -> Self:
        """With `start`, a first guess at each row's quantiles, the networks learn what to add to it.

        With `weights` [member, row], each member draws its rows in those proportions.
        """
        random = np.random.default_rng(self.seed)
        self.mean, self.deviation = inputs.mean(axis=0), inputs.std(axis=0) + 1e-6
        inputs, target = self._standardised(inputs), target.astype(np.float32)
        self.usual = np.quantile(target, LEVELS)
        sizes = [inputs.shape[1], *self.hidden, len(LEVELS)]
        # One flat vector holds every weight, so that an update is a few array operations.
        shapes = [(self.members, rows, width) for fan_in, width in pairwise(sizes) for rows in (fan_in, 1)]
        flat, gradient, decays = (np.zeros(sum(map(np.prod, shapes)), np.float32) for _ in range(3))
        self.layers, slopes = _views(flat, shapes), _views(gradient, shapes)
        for weight, decay in zip(self.layers[::2], _views(decays, shapes)[::2], strict=True):
            weight[:] = random.standard_normal(weight.shape) / np.sqrt(weight.shape[1])
            # Strong decay is what keeps these networks from learning the weather's noise.
            decay[:] = min(1.5, 2500 / self.steps)
        self.layers[-2] *= 0.1
        start = np.broadcast_to(self._start(start), (len(target), len(LEVELS))).astype(np.float32)

        if weights is None:
            rows = random.integers(len(target), size=(self.steps, self.members, BATCH))
        else:
            rows = np.stack([_drawn(each, self.steps, random) for each in weights], axis=1)
        jitter = (self.noise * random.standard_normal((4096 + self.members * BATCH, sizes[0]))).astype(np.float32)
        momentum, variance = np.zeros_like(flat), np.zeros_like(flat)
        for step, (batch, offset) in enumerate(zip(rows, random.integers(4096, size=self.steps), strict=True), 1):
            noisy = inputs.take(batch, axis=0)
            noisy += jitter[offset : offset + batch.size].reshape(noisy.shape)
            self._backpropagate(noisy, start.take(batch, axis=0), target[batch][..., None], slopes)
            rate = self.rate * min(10 * step / self.steps, (1 - step / self.steps) / 0.9)
            momentum += 0.1 * (gradient - momentum)
            variance += 0.01 * (gradient * gradient - variance)
            flat -= rate * (
                decays * flat + momentum / (np.sqrt(variance) + 1e-6) * ((1 - 0.99**step) ** 0.5 / (1 - 0.9**step))
            )
        return self

    def predict(self, inputs: Floats, start: Floats | None = None) -> Floats:
        return np.asarray(self.predict_each(inputs, start).mean(axis=0, dtype=float))

    def predict_each(self, inputs: Floats, start: Floats | None = None) -> Floats:
        """[member, row, level]."""
        outputs = self._activations(self._standardised(inputs))[-1] + self._start(start)
        return np.asarray(np.clip(np.sort(outputs, axis=-1), *self.bounds))

    def _start(self, start: Floats | None) -> Floats:
        return self.usual if start is None else start

    def _standardised(self, inputs: Floats) -> Floats:
        return np.asarray(np.clip((inputs - self.mean) / self.deviation, -5, 5).astype(np.float32))

    def _activations(self, inputs: Floats) -> list[Floats]:
        activations = [inputs]
        for weight, bias in zip(self.layers[::2], self.layers[1::2], strict=True):
            output = activations[-1] @ weight
            output += bias
            activations.append(output if bias is self.layers[-1] else np.maximum(output, 0, out=output))
        return activations

    def _backpropagate(self, inputs: Floats, start: Floats, target: Floats, slopes: list[Floats]) -> None:
        *activations, output = self._activations(inputs)
        output += start
        # Outputs are clipped when used, so passing a bound that the target sits on costs nothing.
        error = ((output > target) - _LEVELS) * (np.clip(output, *self.bounds) != target)
        for n in reversed(range(len(activations))):
            np.matmul(activations[n].transpose(0, 2, 1), error, out=slopes[2 * n])
            np.matmul(_ONES, error, out=slopes[2 * n + 1])
            if n:
                error = error @ self.layers[2 * n].transpose(0, 2, 1)
                error *= activations[n] > 0


_LEVELS = LEVELS.astype(np.float32)
_ONES = np.ones((1, BATCH), np.float32)


def _drawn(weights: Floats, steps: int, random: np.random.Generator) -> Ints:
    counts = random.multinomial(steps * BATCH, weights / weights.sum())
    return random.permutation(np.repeat(np.arange(len(weights)), counts)).reshape(steps, BATCH)


def _views(flat: Floats, shapes: list[tuple[int, int, int]]) -> list[Floats]:
    parts = np.split(flat, np.cumsum([np.prod(shape) for shape in shapes])[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
