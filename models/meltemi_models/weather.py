"""Weather runs, and any other input that is known ahead."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from meltemi_models.arrays import Floats, Ints, Mask, last_true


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
        values = np.where(allowed[:, None], self.values, np.nan)
        if len(lasts) == len(self.times):
            return self.times, values
        source = last_true(np.isfinite(values))[lasts]
        same_time = source > np.concatenate([[-1], lasts[:-1]])[:, None]
        return self.times[lasts], np.where(same_time, np.take_along_axis(values, source, axis=0), np.nan)
