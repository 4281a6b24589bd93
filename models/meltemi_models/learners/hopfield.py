"""Hopfield's associative memory, for records whose fields are numbers of intervals."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints

Code = Literal["plain", "thermometer"]
Update = Literal["ordered", "random", "annealed"]
MAX_SWEEPS, COOLING_SWEEPS = 100, 12


@dataclass
class HopfieldMemory:
    """Stores records by Hebb's rule, and completes partial ones. A field is from 0 to `levels` - 1, or a gap.

    The `plain` code is the field's binary number. In the `thermometer` code, near values differ in few neurons.

    >>> memory = HopfieldMemory(levels=4, code="plain").fit(np.array([[0, 3, 1, 2, 0], [3, 3, 0, 0, 1]]))
    >>> memory.complete(np.array([0, 3, 1, np.nan, np.nan])).tolist()
    [0, 3, 1, 2, 0]
    """

    levels: int
    code: Code = "thermometer"
    update: Update = "ordered"
    starts: int = 10
    seed: int = 0

    @property
    def codes(self) -> Floats:
        """[level, neuron], as -1 and 1."""
        levels = np.arange(self.levels)[:, None]
        if self.code == "plain":
            return 2.0 * (levels >> np.arange((self.levels - 1).bit_length()) & 1) - 1
        return 2.0 * (levels > np.arange(self.levels - 1)) - 1

    def encode(self, records: Floats) -> Floats:
        """The neurons of a gap are 0, so they add nothing to the weights."""
        known = np.isfinite(records)
        states = self.codes[np.where(known, records, 0).astype(int)] * known[..., None]
        return np.asarray(states.reshape(*records.shape[:-1], -1))

    def fit(self, records: Floats) -> Self:
        patterns = self.encode(records)
        self.weights = patterns.T @ patterns / len(patterns)
        np.fill_diagonal(self.weights, 0)
        self.mean = patterns.mean(axis=0)
        return self

    def energy(self, states: Floats) -> Floats:
        return np.asarray(-0.5 * (states @ self.weights * states).sum(axis=-1))

    def complete(self, record: Floats) -> Ints:
        """Known fields are frozen, and the rest start at random. Of several starts, the lowest energy wins."""
        random, given = np.random.default_rng(self.seed), self.encode(record)
        states = np.where(given == 0, random.choice([-1.0, 1.0], (self.starts, len(given))), given)
        *_, settled = self.sweeps(states, np.flatnonzero(given == 0), random)
        fields = settled[self.energy(settled).argmin()].reshape(len(record), -1)
        # Neurons can settle on no level's code, and then the nearest is meant.
        return np.asarray((fields @ self.codes.T).argmax(axis=1))

    def sweeps(self, states: Floats, free: Ints, random: np.random.Generator) -> Iterator[Floats]:
        """Each row of states after every pass over the free neurons, one at a time, until none would change."""
        states = states.copy()
        hottest = np.abs(states @ self.weights).mean()
        heats = hottest * np.geomspace(1, 0.02, COOLING_SWEEPS * (self.update == "annealed"))
        for heat in (*heats, *np.zeros(MAX_SWEEPS)):
            order = free if self.update == "ordered" else random.permutation(free)
            # Logistic noise makes a neuron turn against its input with Boltzmann's chance.
            for neuron, noise in zip(order, random.logistic(0, heat / 2, (len(free), len(states))), strict=True):
                drive = states @ self.weights[neuron] + noise
                states[drive * states[:, neuron] < 0, neuron] *= -1
            yield states.copy()
            if not heat and (states @ self.weights[:, free] * states[:, free] >= -1e-9).all():
                return

    def associations(self) -> Floats:
        """[field, field]: the mean weight between their neurons, less what their usual values alone would give.

        In the thermometer code it is positive where two fields are high together.
        """
        bits = self.codes.shape[1]
        fields = len(self.weights) // bits
        beyond_chance = (self.weights - np.outer(self.mean, self.mean)).reshape(fields, bits, fields, bits)
        return np.asarray(beyond_chance.mean(axis=(1, 3)) * (1 - np.eye(fields)))
