"""Validation errors by issue and target time, and how they go together: along a forecast, and between assets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from meltemi_models.arrays import Floats, Ints, mean_by
from meltemi_models.bands import averaging_factor
from meltemi_models.forecast import MASSES
from meltemi_models.periods import Grid
from meltemi_models.scores import Outcomes

USUAL_ERROR_MEMORY = 0.9
# What is assumed of two assets with no trials in common, and how many trials that assumption is worth.
USUAL_CORRELATION, ASSUMED_TRIALS = 0.5, 1
_MEMORIES = 1 - np.geomspace(1, 1e-4, 200)


@dataclass(frozen=True)
class Errors:
    """Each error over the spread that its own forecast claimed, in order of issue and then of time."""

    issued: Ints
    times: Ints
    scaled: Floats

    @staticmethod
    def of(outcomes: Outcomes) -> "Errors":
        rows = outcomes.known()
        spread = np.sqrt((rows.quantiles - rows.value[:, None]) ** 2 @ MASSES)
        # The floor keeps a calm hour, whose band is a hair, from counting as a wild miss.
        spread = np.maximum(spread, 0.2 * spread.mean() + 1e-12) if len(rows) else spread
        return Errors(rows.issued, rows.times, np.clip((rows.actual - rows.value) / spread, -4, 4))

    def memory(self) -> float:
        """The correlation from step to step that best explains the spread of means over 2, 4, 8 and more steps."""
        totals, counts, factors = np.concatenate([[0], np.cumsum(self.scaled)]), [], []
        size = np.sqrt(np.mean(self.scaled**2)) if len(self.scaled) else 0
        for count in 2 ** np.arange(1, 11) if size else ():
            firsts = np.flatnonzero(self.issued[count - 1 :] == self.issued[: max(len(self.issued) - count + 1, 0)])
            if len(firsts):
                counts.append(count)
                factors.append(np.sqrt(np.mean(((totals[firsts + count] - totals[firsts]) / count) ** 2)) / size)
        if not counts:
            return USUAL_ERROR_MEMORY
        # A few trials seldom show the errors that last all day, so only some of the cancelling is believed.
        trials = len(np.unique(self.issued))
        believed = 1 - (1 - np.array(factors)) * trials / (trials + 3)
        misses = [np.sum((averaging_factor(np.array(counts, float), each) - believed) ** 2) for each in _MEMORIES]
        return float(_MEMORIES[np.argmin(misses)])


NO_ERRORS = Errors(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


def correlations(assets: Sequence[Errors], grid: Grid) -> Floats:
    """Between assets' errors in the same intervals of a grid. A pair with few trials in common leans on the usual."""
    numbers = [grid.number(each.times) for each in assets]
    intervals = np.unique(np.concatenate(numbers))
    table = np.array(
        [
            mean_by(intervals.searchsorted(own), each.scaled, len(intervals))
            for own, each in zip(numbers, assets, strict=True)
        ]
    )
    known, table = np.isfinite(table) * 1.0, np.nan_to_num(table)
    squares = table**2 @ known.T
    measured = table @ table.T / (np.sqrt(squares * squares.T) + 1e-12)
    trials = np.array([len(np.unique(each.issued)) for each in assets])
    shared = known @ known.T * (trials / np.maximum(known.sum(axis=1), 1))
    shared = np.minimum(shared, shared.T)
    result: Floats = (shared * measured + ASSUMED_TRIALS * USUAL_CORRELATION) / (shared + ASSUMED_TRIALS)
    np.fill_diagonal(result, 1)
    return result
