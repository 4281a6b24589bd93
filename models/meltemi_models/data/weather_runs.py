"""Weather runs, and any other input that is known ahead."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, Mask, last_true
from meltemi_models.basics.periods import EARLIEST, HOUR
from meltemi_models.basics.variables import variable

# Rows of a weather run that are further apart than this leave a gap, which an older run may fill.
COARSEST_RUN = 6 * HOUR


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

    def newest(self, allowed: Mask) -> tuple[Ints, Floats]:
        """Each valid time, and for each name the newest value among the allowed rows."""
        lasts = np.flatnonzero(np.diff(self.times, append=self.times[-1:] + 1))
        source = last_true(np.isfinite(self.values) & allowed[:, None])[lasts]
        found = source > np.concatenate([[-1], lasts[:-1]])[:, None]
        times, issued = self.times[lasts], self.issued[source]
        # Usually later times come from later runs, and then no run shows between the rows of another.
        mixed = (found & (issued < np.maximum.accumulate(np.where(found, issued, EARLIEST), axis=0))).any(axis=0)
        for n in np.flatnonzero(mixed):
            rows = np.flatnonzero(found[:, n])
            reach = np.inf if variable(self.names[n]).quantity.extent == "held" else COARSEST_RUN
            found[rows[_superseded(times[rows], issued[rows, n], reach)], n] = False
        return times, np.where(found, np.take_along_axis(self.values, source, axis=0), np.nan)


def _superseded(times: Ints, issued: Ints, reach: float) -> Mask:
    """Rows that lie between two rows of a newer, coarser run."""
    order = np.argsort(issued, kind="stable")
    before, after = order[:-1], order[1:]
    spanning = (issued[before] == issued[after]) & (after > before + 1) & (times[after] - times[before] <= reach)
    newest = issued.copy()
    for first, last in zip(before[spanning], after[spanning], strict=True):
        np.maximum(newest[first:last], issued[first], out=newest[first:last])
    return issued < newest
