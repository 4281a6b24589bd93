"""What if the inputs were different?"""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.errors import BadRequestError
from meltemi_models.basics.variables import variable
from meltemi_models.data.cleaning_rules import out_of_range
from meltemi_models.data.history import History
from meltemi_models.data.series import Series
from meltemi_models.forecasts.forecast import Method


def with_scenario(
    history: History,
    method: Method,
    times: Ints,
    rows: Mapping[str, Floats],
    scales: Mapping[str, float],
    allowed: Callable[[str], bool] = lambda _: True,
) -> History:
    """The rows replace the forecast inputs at their times. Then the scales multiply the inputs from now on."""
    for name in (*rows, *scales):
        is_planned = name in rows and name not in scales and history.site.is_limit(name)
        if not (allowed(name) and (method.uses(name) or is_planned)):
            raise BadRequestError(
                f"scenario.{name}", "the model does not use this variable, so it would change nothing"
            )
    if len(times) and times.min() < history.present:
        raise BadRequestError(
            "scenario.rows", f"cannot change the past: start at {history.site.clock.text(history.present)}"
        )
    scenario_values = {name: Series(times, values)[np.isfinite(values)] for name, values in rows.items()}
    for name, series in scenario_values.items():
        if out_of_range(name, series, history.site).any():
            quantity = variable(name).quantity
            low, high = (
                (0, 1 if name == "available" else quantity.high)
                if history.site.is_limit(name)
                else (quantity.low, quantity.high)
            )
            raise BadRequestError(f"scenario.{name}", f"must be from {low:g} to {high:g}")
    return replace(history, scenario_values=scenario_values, scales=scales)
