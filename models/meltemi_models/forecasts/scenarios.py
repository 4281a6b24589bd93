"""What if the inputs were different?"""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.errors import BadRequestError
from meltemi_models.basics.variables import variable
from meltemi_models.data.cleaning_rules import out_of_range
from meltemi_models.data.history import History
from meltemi_models.data.series import Series
from meltemi_models.forecasts.forecast import Method


def changing(history: History, method: Method, rows: Collection[str], scales: Collection[str]) -> list[str]:
    """Those of a scenario's variables that can change the forecast. A limit has no forecast to scale."""
    planned = {name for name in rows if name not in scales and history.site.is_limit(name)}
    return [name for name in (*rows, *scales) if method.anticipates(name) or name in planned]


def unused(name: str) -> BadRequestError:
    return BadRequestError(
        f"scenario.{name}", "the model uses no forecast of this variable, so it would change nothing"
    )


def with_scenario(
    history: History, method: Method, times: Ints, rows: Mapping[str, Floats], scales: Mapping[str, float]
) -> History:
    """The rows replace the forecast inputs at their times. Then the scales multiply the inputs from now on."""
    if idle := {*rows, *scales} - set(changing(history, method, rows, scales)):
        raise unused(min(idle))
    if rows and len(times) and times.min() < history.present:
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
