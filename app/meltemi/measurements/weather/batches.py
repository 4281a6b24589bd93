"""A stored batch of a run as arrays, and its layout: which of its cells hold a value."""

import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import TypeVar

import numpy as np
import orjson
import sqlalchemy as sa
from cachetools import LRUCache
from numpy.typing import NDArray

from meltemi.measurements.weather.tables import weather_runs
from meltemi.read_budget import make_room
from meltemi_models.basics.arrays import Floats, Ints, Mask
from meltemi_models.basics.variables import variable
from meltemi_models.data.weather_runs import Column, column_of, in_range

CACHED_BYTES, LAYOUT_BYTES = 8 * 2**20, 6000
BATCHES_AT_ONCE = 50
_runs = weather_runs.c
_BODIES = sa.select(_runs.digest, _runs["columns"]).where(_runs.key.in_(sa.bindparam("keys", expanding=True)))
Item = TypeVar("Item")


@dataclass(frozen=True, eq=False)
class Layout:
    """A feed's runs nearly all have the same, so it tells what one covers without its being read."""

    names: tuple[str, ...]
    offsets: Ints
    """From the first time."""
    bits: NDArray[np.uint8]
    """For each time, whether each name has a value, and then whether each has one in its range."""
    source: str = ""
    """Set only to choose rows, since a run replaces none of another source. It is no part of the digest."""

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return tuple(column_of(name, self.source) for name in self.names)

    @cached_property
    def digest(self) -> str:
        described = orjson.dumps([self.names, self.offsets], option=orjson.OPT_SERIALIZE_NUMPY)
        return hashlib.sha256(described + self.bits.tobytes()).hexdigest()[:16]

    @cached_property
    def is_plan(self) -> bool:
        """A plan's rows hold until the next, so each counts even where a newer plan has the same time."""
        return any(variable(name).quantity.extent == "held" for name in self.names)

    def cells(self, rows: Ints) -> Mask:
        return np.unpackbits(self.bits[rows], axis=1, count=2 * len(self.names)).astype(bool)

    def rows_left_by(self, newer: "Layout", shift: int) -> Ints:
        """Those with a cell that a batch of the same names, which starts so much later, does not replace."""
        places = newer.offsets.searchsorted(self.offsets - shift).clip(max=len(newer.offsets) - 1)
        replaced = newer.bits[places] * (newer.offsets[places] == self.offsets - shift)[:, None]
        return np.flatnonzero((self.bits & ~replaced).any(axis=1))


@dataclass(frozen=True)
class StoredBatch:
    names: tuple[str, ...]
    times: Ints
    values: Floats
    """A column for each name."""

    @staticmethod
    def of(times: Ints | Sequence[int], columns: Mapping[str, Floats | list[float | None]]) -> "StoredBatch":
        return StoredBatch(tuple(columns), np.array(times, np.int64), np.array(list(columns.values()), float).T)

    @staticmethod
    def parse(body: str) -> "StoredBatch":
        columns = orjson.loads(body)
        return StoredBatch.of(columns.pop("time"), columns)

    @property
    def layout(self) -> Layout:
        cells = np.hstack([np.isfinite(self.values), in_range(self.names, self.values)])
        return Layout(self.names, self.times - self.times[0], np.packbits(cells, axis=1))


# Both are kept under a digest of their content, so neither can go out of date.
_batches: LRUCache[str, StoredBatch] = LRUCache(
    CACHED_BYTES, lambda batch: batch.values.nbytes + batch.times.nbytes + 1000
)
_layouts: LRUCache[str, Layout] = LRUCache(CACHED_BYTES, lambda each: each.bits.nbytes + each.offsets.nbytes + 1000)
_turn = Lock()


def _recalled(cache: LRUCache[str, Item], digests: Collection[str]) -> dict[str, Item]:
    with _turn:
        return {digest: cache[digest] for digest in digests if digest in cache}


def _remember(cache: LRUCache[str, Item], digest: str, item: Item) -> None:
    with _turn:
        if cache.getsizeof(item) <= cache.maxsize:
            cache[digest] = item


def read_batches(connection: sa.Connection, digests: Mapping[int, str]) -> Iterator[tuple[int, StoredBatch]]:
    """By key, in the order given and a few at a time. One that was deleted or changed meanwhile is left out."""
    keys = list(digests)
    for first in range(0, len(keys), BATCHES_AT_ONCE):
        some = keys[first : first + BATCHES_AT_ONCE]
        found = _recalled(_batches, [digests[key] for key in some])
        if lacking := [key for key in some if digests[key] not in found]:
            for digest, body in connection.execute(_BODIES, {"keys": lacking}).all():
                found[digest] = StoredBatch.parse(body)
                _remember(_batches, digest, found[digest])
        yield from ((key, found[digests[key]]) for key in some if digests[key] in found)


def read_layouts(connection: sa.Connection, examples: Mapping[str, tuple[int, str]]) -> dict[str, Layout]:
    """From the key and digest of a batch that has each. Equal layouts are one object."""
    make_room(len(examples) * LAYOUT_BYTES)
    layouts = _recalled(_layouts, examples)
    lacking = {key: name for name, (key, _) in examples.items() if name not in layouts}
    distinct = {layout.digest: layout for layout in layouts.values()}
    for key, batch in read_batches(connection, {key: examples[name][1] for key, name in lacking.items()}):
        layout = batch.layout
        layouts[lacking[key]] = distinct.setdefault(layout.digest, layout)
        _remember(_layouts, lacking[key], layouts[lacking[key]])
    return {name: distinct[layout.digest] for name, layout in layouts.items()}
