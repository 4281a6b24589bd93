"""What if the inputs were different?"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from meltemi_models.arrays import Floats, Ints
from meltemi_models.errors import BadRequestError
from meltemi_models.forecast import Method
from meltemi_models.history import History


def altered(
    history: History, method: Method, times: Ints, rows: Mapping[str, Floats], scales: Mapping[str, float]
) -> History:
    """The rows replace the forecast inputs at their times. Then the scales multiply the inputs from now on."""
    for name in (*rows, *scales):
        if not method.uses(name):
            raise BadRequestError(
                f"scenario.{name}", "the model does not use this variable, so it would change nothing"
            )
    runs = history.runs.plus(np.full(len(times), history.now), times, rows)
    factors = np.array([scales.get(name, 1.0) for name in runs.names])
    values = np.where(runs.times[:, None] >= history.present, runs.values * factors, runs.values)
    return replace(history, runs=replace(runs, values=values), scales=scales)
