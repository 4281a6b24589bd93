"""Outages and curtailment."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.periods import Period


@dataclass(frozen=True)
class Outage:
    """`capacity` is what stays available. Without one, the readings are atypical and forecasts are not capped."""

    start: int
    end: int
    announced_at: int
    capacity: float | None = None


def capped(values: Floats, period: Period, outages: Sequence[Outage]) -> Floats:
    """Hold each row of values under the lowest cap in force, for the share of its interval that the cap covers."""
    caps = [o for o in outages if o.capacity is not None and o.start < period.end and o.end > period.start]
    if not caps:
        return values
    moments = np.clip([moment for outage in caps for moment in (outage.start, outage.end)], period.start, period.end)
    edges = np.union1d(period.edges, moments)
    limit = np.full(len(edges) - 1, np.inf)
    for outage in caps:
        pieces = slice(*edges.searchsorted([outage.start, outage.end]))
        limit[pieces] = np.minimum(limit[pieces], outage.capacity or 0)
    interval = period.edges.searchsorted(edges[:-1], side="right") - 1
    shares = np.diff(edges) / np.diff(period.edges)[interval]
    parts = np.minimum(values[interval], limit[:, None]) * shares[:, None]
    return np.add.reduceat(parts, edges.searchsorted(period.starts))
