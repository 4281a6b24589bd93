"""Weather runs, and any other input that is known ahead."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, Mask, coalesce, last_true
from meltemi_models.basics.periods import EARLIEST, HOUR, Market
from meltemi_models.basics.variables import variable

# Rows of a weather run that are further apart than this leave a gap, which an older run may fill.
COARSEST_RUN = 6 * HOUR
# Many stations are worked through a few columns at a time, which bounds the scratch arrays.
CELLS_AT_ONCE = 500_000


RunRows = tuple[Ints, Ints, Mapping[str, Floats | list[float | None]]]
"""The issue times, valid times and columns of some rows."""
Column = tuple[str, str]
"""A name and its source."""


def column_of(name: str, source: str) -> Column:
    """Sources are kept apart to be weighed, but the newest plan stands whoever sent it."""
    return name, "" if variable(name).quantity.extent == "held" else source


@dataclass(frozen=True)
class Runs:
    """Forecast values, a row for each valid time and issue, sorted that way. A column for each name and source."""

    issued: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    times: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    values: Floats = field(default_factory=lambda: np.empty((0, 0)))
    names: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    """The provider or weather model of each column, if any has one."""

    @staticmethod
    def merge(batches: Iterable[RunRows]) -> "Runs":
        """Within one issue, a later batch wins."""
        return Runs.of_sources(("", batch) for batch in batches)

    @staticmethod
    def of_sources(batches: Iterable[tuple[str, RunRows]]) -> "Runs":
        """Each batch comes with the name of its source."""
        parts = list(batches)
        if not parts:
            return Runs()
        keys = sorted({column_of(name, source) for source, (_, _, columns) in parts for name in columns})
        issued, times = (np.concatenate([batch[n] for _, batch in parts]) for n in (0, 1))
        values = np.full((len(keys), len(times)), np.nan)
        rows, start = dict(zip(keys, values, strict=True)), 0
        for source, (_, stamps, columns) in parts:
            stop = start + len(stamps)
            for name, column in columns.items():
                rows[column_of(name, source)][start:stop] = column
            start = stop
        order = np.lexsort((issued, times))
        return Runs.of_columns(issued[order], times[order], values.T[order], keys)

    @staticmethod
    def of_columns(issued: Ints, times: Ints, values: Floats, keys: Sequence[Column]) -> "Runs":
        names, sources = tuple(name for name, _ in keys), tuple(source for _, source in keys)
        return Runs(issued, times, values, names, sources if any(sources) else ())

    @property
    def keys(self) -> list[Column]:
        return list(zip(self.names, self.sources or [""] * len(self.names), strict=True))

    @property
    def columns(self) -> dict[str, Floats]:
        """By name, from whichever source has a value in each row."""
        found: dict[str, Floats] = {}
        for name, column in zip(self.names, self.values.T, strict=True):
            found[name] = coalesce(found[name], column) if name in found else column
        return found

    def by_source(self) -> dict[str, RunRows]:
        """Each source's own rows."""
        batches: dict[str, RunRows] = {}
        for source in sorted({source for _, source in self.keys}):
            own = {name: n for n, (name, other) in enumerate(self.keys) if other == source}
            runs = self[np.asarray(np.isfinite(self.values[:, list(own.values())]).any(axis=1))]
            batches[source] = runs.issued, runs.times, {name: runs.values[:, n] for name, n in own.items()}
        return batches

    def plus(self, issued: Ints, times: Ints, columns: Mapping[str, Floats], source: str = "") -> "Runs":
        return Runs.of_sources([*self.by_source().items(), (source, (issued, times, columns))])

    def __getitem__(self, rows: slice | Mask) -> "Runs":
        return Runs(self.issued[rows], self.times[rows], self.values[rows], self.names, self.sources)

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

    def newest_issues(self, allowed: Mask) -> Ints:
        """For each cell of `newest`: when it was issued, or the earliest time if no allowed row has it."""
        firsts = np.flatnonzero(np.diff(self.times, prepend=self.times[:1] - 1))
        issues = np.empty((len(firsts), len(self.names)), np.int64)
        for n, name in enumerate(self.names):
            usable = allowed & in_range((name,), self.values[:, [n]])[:, 0]
            issues[:, n] = np.maximum.reduceat(np.where(usable, self.issued, EARLIEST), firsts)
        return issues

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


def gates_of(market: Market, days: Ints) -> Ints:
    """Of rising days. Many rows share a day, whose gate is worked out once."""
    is_new = np.diff(days, prepend=days[:1] - 1) > 0
    return market.gates(days[is_new]).take(np.cumsum(is_new) - 1)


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
