"""Monte Carlo runs of one learner."""

from typing import Any

import numpy as np
from sklearn.base import clone

from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.reporting import rounded
from meltemi_models.learners.network import Network
from meltemi_models.learners.standardised import Standardised


class Committee(Standardised):
    """The mean of networks that each have their own start and their own held-back rows."""

    def __init__(self, network: Network | None = None, *, runs: int = 5, random_state: int | None = None) -> None:
        self.network = network
        self.runs = runs
        self.random_state = random_state

    def _learn(self, inputs: Floats, targets: Floats, random: np.random.Generator) -> None:
        self.members_: list[Network] = [clone(self.network or Network()) for _ in range(self.runs)]
        for member, own in zip(self.members_, random.spawn(self.runs), strict=True):
            # The data are checked and scaled once for all, which matters over a thousand runs.
            member.target_scale_ = self.target_scale_
            member._learn(inputs, targets, own)

    def _answer(self, inputs: Floats) -> Floats:
        return np.asarray(sum(member._answer(inputs) for member in self.members_) / self.runs)

    def predict_each(self, inputs: Floats) -> Floats:
        """[run, row], for the first output."""
        answers = np.array([member._answer(self._inputs(inputs))[:, 0] for member in self.members_])
        return np.asarray(self.target_mean_.flat[0] + self.target_scale_ * answers)

    def details(self, names: list[str]) -> dict[str, Any]:
        errors = np.quantile([member.error_ for member in self.members_], [0, 0.5, 1])
        return {
            "runs": self.runs,
            "rmse": dict(zip(("least", "median", "greatest"), rounded(errors), strict=True)),
            "first_run": self.members_[0].details(names),
        }
