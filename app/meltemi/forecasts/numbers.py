"""The numbers of stored forecasts, which are unpacked many at once."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import orjson
import sqlalchemy as sa

from meltemi.assets.store import Weights
from meltemi.database import among
from meltemi.forecasts.packing import unpack
from meltemi.forecasts.tables import forecasts
from meltemi.web import Document
from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.forecasts.forecast import POTENTIAL, QUANTILES
from meltemi_models.site import Site

_stored = forecasts.c
# Bounds are stored as two more extras.
BOUNDS = ("floor", "ceiling")


@dataclass(frozen=True)
class StoredNumbers:
    """Of some stored forecasts, end to end. They have the same weights."""

    weights: Weights
    value: Floats
    quantiles: Floats
    baseline: Floats
    extras: Mapping[str, Floats]

    def __getitem__(self, rows: slice | Ints) -> "StoredNumbers":
        extras = {name: values[rows] for name, values in self.extras.items()}
        return StoredNumbers(self.weights, self.value[rows], self.quantiles[rows], self.baseline[rows], extras)

    def bounds(self, site: Site, starts: Ints) -> Floats:
        """A forecast that was stored without any has those that its kind and its own sign imply."""
        if BOUNDS[0] in self.extras:
            return np.column_stack([self.extras[name] for name in BOUNDS])
        is_positive = site.traits.bounds != "none" and not site.is_portfolio and (self.quantiles >= 0).all()
        ceiling = site.capacity_at(starts) if site.traits.bounds == "capacity" else np.full(len(starts), np.inf)
        if POTENTIAL in self.extras:
            ceiling = np.where(np.isfinite(self.extras[POTENTIAL]), self.quantiles[:, -1], ceiling)
        return np.column_stack([np.full(len(starts), 0 if is_positive else -np.inf), ceiling])


def load_numbers(connection: sa.Connection, lengths: Mapping[int, int]) -> Iterator[tuple[list[int], StoredNumbers]]:
    """Many at once, from each one's key and number of intervals. Each group comes with its keys."""
    query = sa.select(_stored.key, _stored.content, _stored.packed).where(among(_stored.key, lengths))
    return unpacked(
        {key: (orjson.loads(text), packed, lengths[key]) for key, text, packed in connection.execute(query)}
    )


def unpacked(stored: Mapping[int, tuple[Document, bytes | None, int]]) -> Iterator[tuple[list[int], StoredNumbers]]:
    groups: dict[tuple[Weights, bool, tuple[str, ...]], list[int]] = defaultdict(list)
    for key, (content, packed, _) in stored.items():
        groups[_weights(content), packed is None, tuple(content.get("extras", ()))].append(key)
    for (weights, _, names), keys in groups.items():
        value, quantiles, baseline, extras = _numbers([stored[key] for key in keys])
        yield keys, StoredNumbers(weights, value, quantiles, baseline, dict(zip(names, extras, strict=True)))


def _weights(content: Document) -> Weights:
    return tuple(map(tuple, content.get("weights", ())))


def _numbers(alike: Sequence[tuple[Document, bytes | None, int]]) -> tuple[Floats, Floats, Floats, Floats]:
    """As `unpack` gives them, from the content, the packed bytes and the length of forecasts that are stored alike."""
    contents, packed, lengths = zip(*alike, strict=True)
    if packed[0] is not None:
        return unpack(packed, lengths, len(contents[0].get("extras", ())))
    lists = [
        [*(content[name] for name in ("value", "baseline", *QUANTILES)), *content.get("extras", {}).values()]
        for content in contents
    ]
    columns = np.hstack([np.array(each, float) for each in lists])
    return columns[0], columns[2 : 2 + len(QUANTILES)].T, columns[1], columns[2 + len(QUANTILES) :]
