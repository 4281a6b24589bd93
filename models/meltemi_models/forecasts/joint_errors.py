"""Validation errors by issue and target time, and how they go together between assets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, mean_by
from meltemi_models.basics.periods import Grid

# What is assumed of two assets with no folds in common, and how many folds that assumption is worth.
USUAL_CORRELATION, ASSUMED_FOLDS = 0.5, 1


@dataclass(frozen=True)
class Errors:
    """Each error in standard deviations of its own forecast, in order of issue and then of time."""

    issued: Ints
    times: Ints
    scaled: Floats
    widths: Floats | None = None
    """Of their bands. They are not stored."""

    @property
    def weights(self) -> Floats:
        return np.ones(len(self.scaled)) if self.widths is None else self.widths

    def pairs(self, grid: Grid, lag: int) -> tuple[Ints, Ints]:
        """The rows of errors that one forecast made so many steps apart."""
        keys = (np.unique(self.issued, return_inverse=True)[1] << 32) + grid.number(self.times)
        _, second, first = np.intersect1d(keys, keys + lag, return_indices=True)
        return first, second


NO_ERRORS = Errors(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


def correlations(assets: Sequence[Errors], grid: Grid) -> Floats:
    """Between assets' errors in the same intervals of a grid. A pair with few folds in common leans on the usual."""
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
    folds = np.array([len(np.unique(each.issued)) for each in assets])
    shared = known @ known.T * (folds / np.maximum(known.sum(axis=1), 1))
    shared = np.minimum(shared, shared.T)
    result: Floats = (shared * measured + ASSUMED_FOLDS * USUAL_CORRELATION) / (shared + ASSUMED_FOLDS)
    np.fill_diagonal(result, 1)
    return result
