"""Seven ways to train a network. Each yields the weights after every epoch, until it can do no better."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from meltemi_models.basics.arrays import Floats, Mask
from meltemi_models.learners.perceptron import Perceptron
from meltemi_models.learners.searches import decoded, encoded, genetic_search, swarm_search
from meltemi_models.learners.settings import TrainerName

RATE, MOMENTUM = 0.05, 0.9
MIN_DAMPING, MAX_DAMPING = 1e-12, 1e10
MAX_JACOBIAN_CELLS = 4_000_000
POPULATION, GENE_BITS, GENE_LIMIT = 50, 8, 3.0
# What each input or hidden unit must save, as a share of the loss, for the genetic search to keep it.
PART_PRICE = 0.005


class Shape(Protocol):
    def start(self, random: np.random.Generator) -> Floats: ...
    def outputs(self, weights: Floats, inputs: Floats) -> Floats: ...
    def gradient(self, weights: Floats, inputs: Floats, targets: Floats) -> Floats: ...


@dataclass
class Task:
    """The loss is half of: the squared errors, plus `penalty` times the squared weights, per target."""

    shape: Shape
    inputs: Floats
    targets: Floats
    penalty: float = 0
    choose_structure: bool = False
    findings: dict[str, float] = field(default_factory=dict)
    """What a trainer has to report besides the weights."""

    @property
    def perceptron(self) -> Perceptron:
        if not isinstance(self.shape, Perceptron):
            raise ValueError("this trainer needs a network without feedback")
        return self.shape

    def squared_error(self, weights: Floats) -> Floats:
        # A population is ranked well enough in single precision, in a third of the time.
        precision = np.float32 if weights.ndim > 1 else np.float64
        outputs = self.shape.outputs(weights.astype(precision), self.inputs.astype(precision, copy=False))
        return np.asarray(np.square(outputs - self.targets.astype(precision, copy=False)).sum(axis=(-2, -1)))

    def loss(self, weights: Floats) -> Floats:
        total = self.squared_error(weights) + self.penalty * (weights**2).sum(axis=-1)
        return np.asarray(total / (2 * self.targets.size))

    def gradient(self, weights: Floats) -> Floats:
        return (self.shape.gradient(weights, self.inputs, self.targets) + self.penalty * weights) / self.targets.size

    def curvature(self, weights: Floats) -> Floats:
        """The Jacobian times itself, in slices that bound the memory. It only steers, so single precision will do."""
        total = np.zeros((len(weights), len(weights)))
        slices = min(self.targets.size * len(weights) // MAX_JACOBIAN_CELLS + 1, len(self.inputs))
        for inputs in np.array_split(self.inputs.astype(np.float32), slices):
            slopes = self.perceptron.jacobian(weights.astype(np.float32), inputs).reshape(len(weights), -1)
            total += slopes @ slopes.T
        return total


def momentum(task: Task, random: np.random.Generator) -> Iterator[Floats]:
    weights = task.shape.start(random)
    step = np.zeros_like(weights)
    while True:
        step = MOMENTUM * step - RATE * task.gradient(weights)
        yield (weights := weights + step)


def gdx(task: Task, random: np.random.Generator) -> Iterator[Floats]:
    """The rate grows while the loss falls. A step that raises it by over 4 % is undone, and the rate is cut."""
    weights, rate = task.shape.start(random), RATE
    step, loss = np.zeros_like(weights), task.loss(weights)
    while True:
        step = MOMENTUM * step - rate * task.gradient(weights)
        if (tried := task.loss(weights + step)) > 1.04 * loss:
            step, rate = np.zeros_like(weights), 0.7 * rate
        else:
            weights, loss, rate = weights + step, tried, rate * (1.05 if tried < loss else 1)
        yield weights


def rprop(task: Task, random: np.random.Generator) -> Iterator[Floats]:
    """Each weight has its own step, which grows while its slope keeps its sign and shrinks when that turns."""
    weights = task.shape.start(random)
    steps, before = np.full_like(weights, 0.02), np.zeros_like(weights)
    while True:
        signs = np.sign(task.gradient(weights))
        agreement = signs * before
        steps = np.clip(steps * np.where(agreement > 0, 1.2, np.where(agreement < 0, 0.5, 1)), 1e-8, 1)
        before = np.where(agreement < 0, 0, signs)
        yield (weights := weights - steps * before)


def levenberg_marquardt(task: Task, random: np.random.Generator) -> Iterator[Floats]:
    return (weights for weights, _ in _damped_steps(task, task.shape.start(random)))


def bayesian(task: Task, random: np.random.Generator) -> Iterator[Floats]:
    """After each step, the penalty moves to where MacKay's evidence is greatest: the noise over the weights' spread."""
    task.penalty = max(task.penalty, 0.01)
    for epoch, (weights, curvature) in enumerate(_damped_steps(task, task.shape.start(random))):
        strengths = np.maximum(np.linalg.eigvalsh(curvature), 0)
        effective = float((strengths / (strengths + task.penalty)).sum())
        noise = float(task.squared_error(weights)) / max(task.targets.size - effective, 1)
        task.findings = {"effective_parameters": effective, "noise": noise**0.5}
        # The evidence holds near a minimum. Asked sooner, it takes an unfitted signal for noise and prunes everything.
        if epoch >= 3:
            task.penalty = float(np.clip(noise * effective / (weights @ weights + 1e-12), 1e-6, 1e6))
        yield weights


def _damped_steps(task: Task, weights: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Gauss-Newton steps, each damped until it lowers the loss, with the curvature that it used."""
    damping, count = 0.1, task.targets.size
    while damping < MAX_DAMPING:
        curvature, slope, loss = task.curvature(weights), task.gradient(weights), task.loss(weights)
        while damping < MAX_DAMPING:
            try:
                ridge = (task.penalty + damping * count) * np.eye(len(weights))
                tried: Floats = weights - count * cho_solve(cho_factor(curvature + ridge, check_finite=False), slope)
            except LinAlgError:
                tried = weights
            if task.loss(tried) < loss:
                weights, damping = tried, max(damping / 4, MIN_DAMPING)
                break
            damping *= 4
        yield weights, curvature


def genetic(task: Task, random: np.random.Generator) -> Iterator[Floats]:
    """A gene for each weight. To choose the structure too, a last bit switches each input and hidden unit on or off."""
    net, starts = task.perceptron, _population(task, random)
    genes = encoded(starts, GENE_LIMIT, GENE_BITS).reshape(POPULATION, -1)
    switches = random.random((POPULATION, sum(net.sizes[:-1]) * task.choose_structure)) < 0.8

    def weights_of(chromosomes: Mask) -> Floats:
        weights = decoded(chromosomes[:, : genes.shape[1]].reshape(len(chromosomes), -1, GENE_BITS), GENE_LIMIT)
        if task.choose_structure:
            kept = np.split(chromosomes[:, genes.shape[1] :], np.cumsum(net.sizes[:-2]), axis=1)
            for layer, sources in zip(net.layers(weights), kept, strict=True):
                layer[..., :-1] *= sources[:, None]
        return weights

    def cost(chromosomes: Mask) -> Floats:
        return np.asarray(
            task.loss(weights_of(chromosomes)) * (1 + PART_PRICE * chromosomes[:, genes.shape[1] :].sum(axis=1))
        )

    return (weights_of(best[None])[0] for best in genetic_search(cost, np.hstack([genes, switches]), random))


def swarm(task: Task, random: np.random.Generator) -> Iterator[Floats]:
    return swarm_search(task.loss, _population(task, random), random)


def _population(task: Task, random: np.random.Generator) -> Floats:
    return np.array([task.shape.start(random) for _ in range(POPULATION)])


@dataclass(frozen=True)
class Trainer:
    """`patience` is how many epochs may pass without a gain on held-back rows. With none, no rows are held back."""

    steps: Callable[[Task, np.random.Generator], Iterator[Floats]]
    epochs: int
    patience: int | None


TRAINERS: Mapping[TrainerName, Trainer] = {
    "momentum": Trainer(momentum, 1000, 60),
    "gdx": Trainer(gdx, 600, 60),
    "rprop": Trainer(rprop, 400, 30),
    "levenberg-marquardt": Trainer(levenberg_marquardt, 50, 4),
    "bayesian": Trainer(bayesian, 40, None),
    "genetic": Trainer(genetic, 300, 100),
    "swarm": Trainer(swarm, 300, 100),
}
