"""Ridge regression by iteratively reweighted least squares, so that a few large errors do not decide it."""

from collections.abc import Callable

import numpy as np

from meltemi_models.basics.arrays import Floats


def robust_ridge(
    inputs: Floats,
    target: Floats,
    weigh: Callable[[Floats], Floats],
    *,
    rounds: int,
    penalty: float = 1e-12,
    relative_penalty: float = 0,
) -> Floats:
    """The slopes. `weigh` gives each row's weight from its error in the round before.

    `penalty` is the same for every column, and `relative_penalty` is a share of each one's mean square.

    >>> ones, target = np.ones((5, 1)), np.array([1.0, 1, 1, 1, 100])
    >>> robust_ridge(ones, target, lambda errors: 1 / np.maximum(abs(errors), 0.1), rounds=10).round(1).tolist()
    [1.0]
    """
    weights: Floats = np.ones(len(target))
    for _ in range(rounds):
        weighted = inputs.T * (weights / weights.sum())
        gram = weighted @ inputs
        slopes = np.linalg.solve(gram + np.diag(relative_penalty * gram.diagonal() + penalty), weighted @ target)
        weights = weigh(target - inputs @ slopes)
    return slopes
