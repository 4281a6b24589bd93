"""What holds a plant under its potential: outages, the share of it that is available, and setpoints."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.periods import Grid
from meltemi_models.basics.quantities import OTHER
from meltemi_models.data.series import Series, ends_of
from meltemi_models.data.weather_runs import Runs


@dataclass(frozen=True)
class Outage:
    """Its readings are atypical. Forecasts are scaled by the share `available`, and capped at `capacity`."""

    start: int
    end: int
    announced_at: int
    capacity: float | None = None
    available: float | None = None


def outage_limits(outages: Sequence[Outage], moments: Ints) -> tuple[Floats, Floats]:
    """The least share and the lowest cap in force at each of some rising moments, with gaps where there is none."""
    available, cap = np.full((2, len(moments)), np.nan)
    for outage in outages:
        rows = slice(*moments.searchsorted([outage.start, outage.end]))
        available[rows] = np.fmin(available[rows], np.nan if outage.available is None else outage.available)
        cap[rows] = np.fmin(cap[rows], np.nan if outage.capacity is None else outage.capacity)
    return available, cap


@dataclass(frozen=True)
class Plan:
    """Each row holds until the next, and the last for one of the plan's steps."""

    rows: Series
    end: int

    @staticmethod
    def of(rows: Series, grid: Grid) -> "Plan":
        return Plan(rows, int(ends_of(rows.times, OTHER, grid)[-1]))


def plans_in(runs: Runs, name: str, grid: Grid) -> Iterator[Plan]:
    """One for each run that has the variable, the oldest first."""
    if name in runs.names:
        column = runs.columns[name]
        rows = np.flatnonzero(np.isfinite(column))
        rows = rows[np.argsort(runs.issued[rows], kind="stable")]
        for own in filter(len, np.split(rows, np.flatnonzero(np.diff(runs.issued[rows])) + 1)):
            # A later batch of a run corrects an earlier one.
            own = own[np.diff(runs.times[own], append=runs.times[own[-1]] + 1) > 0]
            yield Plan.of(Series(runs.times[own], column[own]), grid)


def planned(plans: Sequence[Plan], moments: Ints) -> Floats:
    """At each of some rising moments, by the last of the plans that covers it; a gap if none does."""
    values = np.full(len(moments), np.nan)
    for plan in plans:
        rows = slice(*moments.searchsorted([plan.rows.times[0], plan.end]))
        values[rows] = plan.rows.held_at(moments[rows])
    return values
