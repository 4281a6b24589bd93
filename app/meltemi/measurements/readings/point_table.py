"""A long table of points. As objects it would take twenty times its columns, so they are made a piece at a time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import orjson
from fastapi import Request, Response

from meltemi.assets.store import Asset
from meltemi.read_budget import make_room
from meltemi.web import Document, as_csv, wants_csv
from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.periods import Period
from meltemi_models.data.cleaning import Flag

CELLS_AT_ONCE = 20_000
# The most that a number, a time or a flag takes in an answer, beside its name.
TEXT_BYTES = 30
_OPENING = '{"time":"'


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

    def _pieces(self) -> Iterator[bytes]:
        size = sum(len(self.times) * (len(name) + TEXT_BYTES) for name in ("time", *self.columns))
        size += sum(int(np.count_nonzero(flags)) * (len(name) + TEXT_BYTES) for name, flags in self.flags.items())
        # The text is copied once on its way out.
        make_room(2 * size)
        length = CELLS_AT_ONCE // (len(self.columns) + 1) + 1
        for first in range(0, len(self.times), length):
            yield self._as_json(slice(first, first + length))

    def _as_json(self, rows: slice) -> bytes:
        """The points, with commas between them. They are written a column at a time, and no object is made of one."""
        times = self.asset.site.clock.texts(self.times[rows])
        # A variable may not hide a point's own fields.
        fields = {f"{name}_" if name in ("time", "flags") else name: each for name, each in self.columns.items()}
        columns = [times]
        for place, (name, values) in enumerate(fields.items()):
            key = f"""{"" if place else '"'},{orjson.dumps(name).decode()}:"""
            columns += [[key] * len(times), _numbers(values[rows])]
        endings = [f"}},{_OPENING}"] * len(times)
        for place, flags in self._flags_by_row(rows).items():
            endings[place] = f',"flags":{orjson.dumps(flags).decode()}{endings[place]}'
        columns.append(endings)
        parts = [""] * (len(times) * len(columns))
        for place, column in enumerate(columns):
            parts[place :: len(columns)] = column
        return (_OPENING + "".join(parts).removesuffix(f",{_OPENING}")).encode()

    def _flags_by_row(self, rows: slice) -> dict[int, dict[str, str]]:
        found: dict[int, dict[str, str]] = defaultdict(dict)
        for name, flags in self.flags.items():
            for place in np.flatnonzero(flags[rows]).tolist():
                flag = Flag(flags[rows.start + place])
                found[place][name] = f"{flag.severity}: {flag.name.lower()}"
        return found

    def __iter__(self) -> Iterator[Document]:
        for piece in self._pieces():
            yield from orjson.loads(b"[%b]" % piece)

    def answer(self, request: Request, **others: object) -> Response:
        """As `points` beside other fields or, if the caller asks for it, as CSV."""
        if wants_csv(request):
            return Response(as_csv(self), media_type="text/csv")
        head, _, tail = orjson.dumps({"points": [], **others}).partition(b"]")
        parts = [part for piece in self._pieces() for part in (b",", piece)]
        return Response(b"".join([head, *parts[1:], b"]", tail]), media_type="application/json")


def _numbers(values: Floats) -> list[str]:
    """As JSON, in which a gap is null."""
    return (
        orjson.dumps(np.ascontiguousarray(values, float), option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].decode().split(",")
    )
