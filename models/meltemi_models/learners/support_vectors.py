"""Support vector regression that chooses its own settings."""

from functools import cache
from typing import Any

import numpy as np
from sklearn.svm import SVR

from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.learners.network import held_back_blocks
from meltemi_models.learners.standardised import Standardised

# For standardised data, with the starting value first.
SETTINGS = {"gamma": (0.03, 0.01, 0.1, 0.3), "C": (3.0, 1.0, 10.0), "epsilon": (0.2, 0.1, 0.4)}


class SupportVectors(Standardised):
    """An RBF kernel whose gamma, C and epsilon are chosen in turn, on held-back runs of rows.

    The cost grows with the square of the rows, so the fit sees at most `max_rows`, and the search a third of that.
    """

    def __init__(self, *, max_rows: int = 4000, random_state: int | None = None) -> None:
        self.max_rows = max_rows
        self.random_state = random_state

    def _learn(self, inputs: Floats, targets: Floats, random: np.random.Generator) -> None:
        held, order = held_back_blocks(len(inputs), 0.5, random), random.permutation(len(inputs))
        taught, tested = (order[side[order]][: self.max_rows // 3] for side in (~held, held))

        def machines(rows: Ints, settings: dict[str, float]) -> list[SVR]:
            return [SVR(**settings).fit(inputs[rows], target) for target in targets[rows].T]

        @cache
        def error(**settings: float) -> float:
            return float(np.square(_answers(machines(taught, settings), inputs[tested]) - targets[tested]).mean())

        self.settings_ = {name: values[0] for name, values in SETTINGS.items()}
        for name, values in SETTINGS.items():
            self.settings_ = min((self.settings_ | {name: value} for value in values), key=lambda each: error(**each))
        self.machines_ = machines(order[: self.max_rows], self.settings_)

    def _answer(self, inputs: Floats) -> Floats:
        return _answers(self.machines_, inputs)

    def details(self, names: list[str]) -> dict[str, Any]:
        return self.settings_ | {"support_vectors": sum(len(machine.support_) for machine in self.machines_)}


def _answers(machines: list[SVR], inputs: Floats) -> Floats:
    return np.column_stack([machine.predict(inputs) for machine in machines])
