"""A measured power curve, by the method of bins."""

import numpy as np

from meltemi_models.basics.arrays import Floats

BIN_WIDTH, MIN_PER_BIN = 0.5, 3


def power_curve(speed: Floats, power: Floats) -> list[dict[str, float]]:
    """For each half metre a second with enough intervals: their mean speed, and the mean and spread of their power."""
    known = np.isfinite(speed + power)
    order = np.argsort(speed[known])
    speed, power = speed[known][order], power[known][order]
    seams = np.flatnonzero(np.diff(np.rint(speed / BIN_WIDTH))) + 1
    return [
        {"wind_speed": float(speeds.mean()), "power": float(powers.mean()), "n": len(powers)}
        | dict(zip(("p10", "p50", "p90"), np.quantile(powers, [0.1, 0.5, 0.9]).tolist(), strict=True))
        for speeds, powers in zip(np.split(speed, seams), np.split(power, seams), strict=True)
        if len(powers) >= MIN_PER_BIN
    ]
