"""Inputs over a period that spans the past and the future, for methods that assume what is not known."""

from dataclasses import replace

import numpy as np

from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.periods import Period
from meltemi_models.data.history import History


def known_inputs(history: History, period: Period) -> dict[str, Floats]:
    """Measured, else forecast or supposed, else a gap. A scenario's scales are left for `scaled`."""
    return replace(history, scales={}).known_inputs(period)


def scaled(history: History, period: Period, name: str, values: Floats) -> Floats:
    """With a scenario's factor from now on, along the last axis."""
    return values * np.where(period.starts >= history.present, history.scales.get(name, 1), 1)
