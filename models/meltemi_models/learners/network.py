"""A layered network with a choice of trainers."""

from itertools import compress, islice
from typing import Any

import numpy as np

from meltemi_models.basics.arrays import Floats, Mask
from meltemi_models.basics.reporting import rounded, thinned
from meltemi_models.learners.perceptron import Activation, Perceptron
from meltemi_models.learners.settings import TrainerName
from meltemi_models.learners.standardised import Standardised
from meltemi_models.learners.trainers import TRAINERS, Shape, Task

BLOCKS = 40


def held_back_blocks(count: int, share: float, random: np.random.Generator) -> Mask:
    """A share of the rows, in runs, since a row of a time series is too like its neighbours to test them."""
    blocks = min(BLOCKS, count)
    return np.asarray(random.permutation(blocks) < int(share * blocks))[np.arange(count) * blocks // count]


class Network(Standardised):
    """Hidden layers of sigmoid or tanh units, and linear outputs.

    Training stops early, and keeps the weights that did best on a `held_back` share of the rows. `bayesian` needs
    none held back: it sets the `penalty` on squared weights itself. `epochs` defaults to what suits the trainer.
    With `choose_structure`, the `genetic` trainer also drops inputs and hidden units.

    >>> x = np.linspace(-3, 3, 200)[:, None]
    >>> Network(random_state=0).fit(x, np.sin(x[:, 0])).score(x, np.sin(x[:, 0])) > 0.99
    True
    """

    def __init__(
        self,
        hidden: tuple[int, ...] = (8,),
        *,
        activation: Activation = "tanh",
        trainer: TrainerName = "levenberg-marquardt",
        epochs: int | None = None,
        penalty: float = 0.01,
        held_back: float = 0.2,
        choose_structure: bool = False,
        random_state: int | None = None,
    ) -> None:
        self.hidden = hidden
        self.activation = activation
        self.trainer = trainer
        self.epochs = epochs
        self.penalty = penalty
        self.held_back = held_back
        self.choose_structure = choose_structure
        self.random_state = random_state

    def _shape(self, inputs: int, outputs: int) -> Shape:
        return Perceptron((inputs, *self.hidden, outputs), self.activation)

    def _learn(self, inputs: Floats, targets: Floats, random: np.random.Generator) -> None:
        trainer, self.shape_ = TRAINERS[self.trainer], self._shape(inputs.shape[1], targets.shape[1])
        held = held_back_blocks(len(inputs), self.held_back if trainer.patience else 0, random)
        task = Task(self.shape_, np.asfortranarray(inputs[~held]), targets[~held], self.penalty, self.choose_structure)
        judge = Task(self.shape_, np.asfortranarray(inputs[held]), targets[held]) if held.any() else task
        errors: list[float] = []
        best = 0
        for epoch, weights in enumerate(islice(trainer.steps(task, random), self.epochs or trainer.epochs)):
            errors.append(float(judge.squared_error(weights)) / judge.targets.size)
            if judge is task or errors[-1] < errors[best] or not epoch:
                best, self.weights_ = epoch, weights
            elif trainer.patience and epoch - best >= trainer.patience:
                break
        # These are in the target's unit, and on the held-back rows if there are any.
        self.errors_ = self.target_scale_ * np.sqrt(errors)
        self.error_ = float(self.errors_[best])
        self.effective_parameters_ = task.findings.get("effective_parameters")
        self.noise_ = self.target_scale_ * task.findings["noise"] if task.findings else None

    def _answer(self, inputs: Floats) -> Floats:
        return self.shape_.outputs(self.weights_, inputs)

    def details(self, names: list[str]) -> dict[str, Any]:
        found = {"trainer": self.trainer, "weights": len(self.weights_), "rmse": rounded(self.error_)}
        found["progress"] = [{"epoch": n + 1, "rmse": rounded(self.errors_[n])} for n in thinned(len(self.errors_))]
        if self.noise_ is not None:
            found |= {"effective_parameters": rounded(self.effective_parameters_), "noise": rounded(self.noise_)}
        if self.choose_structure and isinstance(self.shape_, Perceptron):
            inputs, *units = (
                np.count_nonzero(layer[:, :-1], axis=0) > 0 for layer in self.shape_.layers(self.weights_)
            )
            found["chosen_inputs"] = list(compress(names, inputs))
            found["chosen_hidden"] = [int(each.sum()) for each in units]
        return found
