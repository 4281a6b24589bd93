"""Weather runs, and any other input that is known ahead."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, Mask, last_true
from meltemi_models.basics.periods import EARLIEST, HOUR
from meltemi_models.basics.variables import variable

# Rows of a weather run that are further apart than this leave a gap, which an older run may fill.
COARSEST_RUN = 6 * HOUR
# Many stations are worked through a few columns at a time, which bounds the scratch arrays.
CELLS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Runs:
    """Forecast values, a row for each valid time and issue, sorted that way. A column for each name."""

    issued: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    times: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    values: Floats = field(default_factory=lambda: np.empty((0, 0)))
    names: tuple[str, ...] = ()

    @staticmethod
    def merge(batches: Iterable[tuple[Ints, Ints, Mapping[str, Floats | list[float | None]]]]) -> "Runs":
        """From batches of (issued, times, columns). Within one issue, a later batch wins."""
        parts = list(batches)
        if not parts:
            return Runs()
        names = tuple(sorted({name for _, _, columns in parts for name in columns}))
        issued, times = (np.concatenate([part[n] for part in parts]) for n in (0, 1))
        values = np.full((len(names), len(times)), np.nan)
        rows, start = dict(zip(names, values, strict=True)), 0
        for _, stamps, columns in parts:
            stop = start + len(stamps)
            for name, column in columns.items():
                rows[name][start:stop] = column
            start = stop
        order = np.lexsort((issued, times))
        return Runs(issued[order], times[order], values.T[order], names)

    @property
    def columns(self) -> dict[str, Floats]:
        return dict(zip(self.names, self.values.T, strict=True))

    def plus(self, issued: Ints, times: Ints, columns: Mapping[str, Floats]) -> "Runs":
        return Runs.merge([(self.issued, self.times, self.columns), (issued, times, columns)])

    def __getitem__(self, rows: slice | Mask) -> "Runs":
        return Runs(self.issued[rows], self.times[rows], self.values[rows], self.names)

    def between(self, start: int, end: int) -> "Runs":
        first, stop = self.times.searchsorted([start, end])
        return self[first:stop]

    def newest(self, allowed: Mask, *, else_any: bool = False) -> tuple[Ints, Floats]:
        """Each valid time, and for each name the newest value in its range among the allowed rows.

        With `else_any`, a cell that no allowed row has is taken from the others.
        """
        lasts = np.flatnonzero(np.diff(self.times, append=self.times[-1:] + 1))
        values, width = np.empty((len(lasts), len(self.names))), max(CELLS_AT_ONCE // max(len(self.times), 1), 1)
        for first in range(0, len(self.names), width):
            columns = slice(first, first + width)
            some = Runs(self.issued, self.times, self.values[:, columns], self.names[columns])
            usable = in_range(some.names, some.values)
            found, newest = some._last_of(usable & allowed[:, None], lasts)
            if else_any and not allowed.all() and not found.all():
                missed = np.repeat(~found, np.diff(lasts, prepend=-1), axis=0)
                newest = np.where(found, newest, some._last_of(usable & missed, lasts)[1])
            values[:, columns] = newest
        return self.times[lasts], values

    def _last_of(self, cells: Mask, lasts: Ints) -> tuple[Mask, Floats]:
        """For each time, given by its last row: whether it has one of these cells, and the last one's value."""
        source = last_true(cells)[lasts]
        found = source > np.concatenate([[-1], lasts[:-1]])[:, None]
        times, issued = self.times[lasts], self.issued[source]
        values = np.where(found, np.take_along_axis(self.values, source, axis=0), np.nan)
        # Usually later times come from later runs, and then no run shows between the rows of another.
        mixed = (found & (issued < np.maximum.accumulate(np.where(found, issued, EARLIEST), axis=0))).any(axis=0)
        for n in np.flatnonzero(mixed):
            rows = np.flatnonzero(found[:, n])
            reach = np.inf if variable(self.names[n]).quantity.extent == "held" else COARSEST_RUN
            values[rows[_superseded(times[rows], issued[rows, n], reach)], n] = np.nan
        return found, values


def in_range(names: tuple[str, ...], values: Floats) -> Mask:
    """Which cells hold a value that their column's quantity can have."""
    low, high = _ranges(names)
    possible: Mask = np.isfinite(values) & (values >= low) & (values <= high)
    possible &= (values != -9999) & (values != -999)
    return possible


@lru_cache(maxsize=256)
def _ranges(names: tuple[str, ...]) -> Floats:
    return np.array([(variable(name).quantity.low, variable(name).quantity.high) for name in names]).reshape(-1, 2).T


def _superseded(times: Ints, issued: Ints, reach: float) -> Mask:
    """Rows that lie between two rows of a newer, coarser run."""
    order = np.argsort(issued, kind="stable")
    before, after = order[:-1], order[1:]
    spanning = (issued[before] == issued[after]) & (after > before + 1) & (times[after] - times[before] <= reach)
    newest = issued.copy()
    for first, last in zip(before[spanning], after[spanning], strict=True):
        np.maximum(newest[first:last], issued[first], out=newest[first:last])
    return issued < newest
