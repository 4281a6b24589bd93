"""Jang's adaptive network-based fuzzy inference system."""

from typing import Any

import numpy as np
from scipy.special import softmax

from meltemi_models.basics.arrays import Floats
from meltemi_models.learners.read_out import cluster_centres
from meltemi_models.learners.standardised import Standardised

ROWS_PER_COEFFICIENT = 3


class Anfis(Standardised):
    """First-order Sugeno rules: if every input is near the rule's centre, the output is the rule's linear function.

    Rules start at k-means centres, since a grid of them grows too fast with the inputs. Learning is hybrid: each
    epoch solves for the linear functions by least squares, then moves the Gaussian memberships down the gradient.
    """

    consequents_: Floats

    def __init__(
        self, rules: int = 6, *, epochs: int = 30, penalty: float = 1.0, random_state: int | None = None
    ) -> None:
        self.rules = rules
        self.epochs = epochs
        self.penalty = penalty
        self.random_state = random_state

    def _learn(self, inputs: Floats, targets: Floats, random: np.random.Generator) -> None:
        affordable = max(len(inputs) // (ROWS_PER_COEFFICIENT * (inputs.shape[1] + 1)), 1)
        centres = cluster_centres(inputs, min(self.rules, affordable), random)
        # [centre or log width, rule, input]
        self.premises_ = np.array([centres, np.full_like(centres, np.log(inputs.shape[1]) / 4)])
        error, step = self._solve(inputs, targets), 0.3
        for _ in range(self.epochs):
            before, slope = (self.premises_, self.consequents_), self._premise_gradient(inputs, targets)
            self.premises_ = self.premises_ - step * slope / (np.linalg.norm(slope) + 1e-12)
            if (tried := self._solve(inputs, targets)) < error:
                error, step = tried, min(1.2 * step, 1)
            else:
                (self.premises_, self.consequents_), step = before, step / 2

    def _answer(self, inputs: Floats) -> Floats:
        return np.asarray(self._design(inputs) @ self.consequents_.reshape(-1, self.consequents_.shape[-1]))

    def _offsets(self, inputs: Floats) -> Floats:
        """[row, rule, input], in widths from the centre."""
        return np.asarray((inputs[:, None] - self.premises_[0]) * np.exp(-self.premises_[1]))

    def _strengths(self, inputs: Floats) -> Floats:
        return np.asarray(softmax(-0.5 * (self._offsets(inputs) ** 2).sum(axis=2), axis=1))

    def _design(self, inputs: Floats) -> Floats:
        return (self._strengths(inputs)[..., None] * _with_ones(inputs)[:, None]).reshape(len(inputs), -1)

    def _solve(self, inputs: Floats, targets: Floats) -> float:
        """Set the consequents, as [rule, coefficient, output], and give the squared error."""
        design = self._design(inputs)
        solution = np.linalg.solve(design.T @ design + self.penalty * np.eye(design.shape[1]), design.T @ targets)
        self.consequents_ = solution.reshape(-1, inputs.shape[1] + 1, targets.shape[1])
        return float(np.square(design @ solution - targets).sum())

    def _premise_gradient(self, inputs: Floats, targets: Floats) -> Floats:
        """Of half the sum of squared errors."""
        strengths, offsets = self._strengths(inputs), self._offsets(inputs)
        proposals = (_with_ones(inputs) @ self.consequents_).swapaxes(0, 1)
        answer = (strengths[..., None] * proposals).sum(axis=1, keepdims=True)
        delta = strengths * ((proposals - answer) * (answer - targets[:, None])).sum(axis=2)
        pull = delta[..., None] * offsets
        return np.array([pull.sum(axis=0) * np.exp(-self.premises_[1]), (pull * offsets).sum(axis=0)])

    def describe(self, names: list[str]) -> list[str]:
        """The rules for the first output, in the data's own units. "a ± b" is a membership's centre and width."""
        centres = self.input_mean_ + self.input_scale_ * self.premises_[0]
        widths = self.input_scale_ * np.exp(self.premises_[1])
        slopes = self.target_scale_ * self.consequents_[:, :-1, 0] / self.input_scale_
        constants = (
            self.target_mean_.flat[0] + self.target_scale_ * self.consequents_[:, -1, 0] - slopes @ self.input_mean_
        )
        rules = []
        for centre, width, slope, constant in zip(centres, widths, slopes, constants, strict=True):
            premise = " and ".join(f"{n} is {c:.4g} ± {w:.4g}" for n, c, w in zip(names, centre, width, strict=True))
            terms = (f"{'-' if s < 0 else '+'} {abs(s):.4g} * {name}" for name, s in zip(names, slope, strict=True))
            rules.append(f"if {premise} then {constant:.4g} {' '.join(terms)}")
        return rules

    def details(self, names: list[str]) -> dict[str, Any]:
        return {"rules": self.describe(names)}


def _with_ones(inputs: Floats) -> Floats:
    return np.column_stack([inputs, np.ones(len(inputs))])
