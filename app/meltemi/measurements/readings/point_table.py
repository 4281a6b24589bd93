"""A long table of points. As objects it would take twenty times its columns, so they are made a piece at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import orjson
from fastapi import Request, Response

from meltemi.allowance import make_room
from meltemi.assets.store import Asset
from meltemi.measurements.readings.points import as_points
from meltemi.web import Document, as_csv, wants_csv
from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.periods import Period
from meltemi_models.data.cleaning import Flag

CELLS_AT_ONCE = 20_000
# The most that a number, a time or a flag takes in an answer, beside its name.
TEXT_BYTES = 30


@dataclass(frozen=True)
class PointTable:
    asset: Asset
    times: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    columns: Mapping[str, Floats] = field(default_factory=dict)
    flags: Mapping[str, Ints] = field(default_factory=dict)

    @staticmethod
    def filled(asset: Asset, period: Period, columns: Mapping[str, Floats]) -> "PointTable":
        """Without the intervals in which no column has a value."""
        rows = np.any([np.zeros(len(period), bool), *map(np.isfinite, columns.values())], axis=0)
        return PointTable(asset, period.starts[rows], {name: column[rows] for name, column in columns.items()})

    def _pieces(self) -> Iterator[list[Document]]:
        size = sum(len(self.times) * (len(name) + TEXT_BYTES) for name in ("time", *self.columns))
        size += sum(int(np.count_nonzero(flags)) * (len(name) + TEXT_BYTES) for name, flags in self.flags.items())
        # The text is copied once on its way out.
        make_room(2 * size)
        length = CELLS_AT_ONCE // (len(self.columns) + 1) + 1
        for rows in (slice(first, first + length) for first in range(0, len(self.times), length)):
            points = as_points(self.asset, self.times[rows], {name: each[rows] for name, each in self.columns.items()})
            for name, flags in self.flags.items():
                for place in np.flatnonzero(flags[rows]).tolist():
                    flag = Flag(flags[rows.start + place])
                    points[place].setdefault("flags", {})[name] = f"{flag.severity}: {flag.name.lower()}"
            yield points

    def __iter__(self) -> Iterator[Document]:
        for points in self._pieces():
            yield from points

    def answer(self, request: Request, **others: object) -> Response:
        """As `points` beside other fields or, if the caller asks for it, as CSV."""
        if wants_csv(request):
            return Response(as_csv(self), media_type="text/csv")
        pieces = [b"," + orjson.dumps(points)[1:-1] for points in self._pieces()]
        head, _, tail = orjson.dumps({"points": [], **others}).partition(b"]")
        parts = [head, *(piece[1:] for piece in pieces[:1]), *pieces[1:], b"]", tail]
        return Response(b"".join(parts), media_type="application/json")
