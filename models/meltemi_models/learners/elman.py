"""Elman's recurrent network."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from meltemi_models.basics.arrays import Floats
from meltemi_models.learners.network import Network
from meltemi_models.learners.perceptron import Perceptron
from meltemi_models.learners.settings import TrainerName
from meltemi_models.learners.standardised import as_sequences


@dataclass(frozen=True)
class Recurrence:
    """A perceptron that is run once for each step, with its last hidden signals as further inputs."""

    cell: Perceptron
    steps: int

    def start(self, random: np.random.Generator) -> Floats:
        return self.cell.start(random)

    def outputs(self, weights: Floats, inputs: Floats) -> Floats:
        inner, outer = self.cell.layers(weights)
        return np.asarray(self._run(inner, inputs)[1][-1] @ outer[:, :-1].T + outer[:, -1])

    def gradient(self, weights: Floats, inputs: Floats, targets: Floats) -> Floats:
        """Of half the sum of squared errors, by back-propagation through time."""
        inner, outer = self.cell.layers(weights)
        sources, states = self._run(inner, inputs)
        errors = states[-1] @ outer[:, :-1].T + outer[:, -1] - targets
        delta, slopes = errors @ outer[:, :-1], np.zeros_like(inner)
        for source, state in zip(sources[::-1], states[::-1], strict=True):
            delta = delta * (1 - state**2)
            slopes += delta.T @ source
            delta = delta @ inner[:, : len(inner)]
        return np.append(slopes, np.column_stack([errors.T @ states[-1], errors.sum(axis=0)]))

    def _run(self, inner: Floats, inputs: Floats) -> tuple[list[Floats], list[Floats]]:
        """What the hidden layer saw at each step, and what it answered."""
        sources: list[Floats] = []
        states: list[Floats] = [np.zeros((len(inputs), len(inner)))]
        for step in as_sequences(inputs, self.steps):
            sources.append(np.column_stack([states[-1], step, np.ones(len(step))]))
            states.append(np.tanh(sources[-1] @ inner.T))
        return sources, states[1:]


class Elman(Network):
    """One layer of tanh units that is fed its own last answer. The trainer is `momentum`, `gdx` or `rprop`.

    Each row holds a sequence of `steps` input vectors, the oldest first, so that rows do not depend on one another.
    """

    choose_structure = False

    def __init__(
        self,
        units: int = 8,
        *,
        steps: int = 2,
        trainer: TrainerName = "rprop",
        epochs: int | None = None,
        penalty: float = 0.01,
        held_back: float = 0.2,
        random_state: int | None = None,
    ) -> None:
        self.units = units
        self.steps = steps
        self.trainer = trainer
        self.epochs = epochs
        self.penalty = penalty
        self.held_back = held_back
        self.random_state = random_state

    def _shape(self, inputs: int, outputs: int) -> Recurrence:
        if self.trainer not in ("momentum", "gdx", "rprop"):
            raise ValueError(f"an Elman network is trained by momentum, gdx or rprop, not {self.trainer}")
        return Recurrence(Perceptron((self.units + ceil(inputs / self.steps), self.units, outputs)), self.steps)
