"""Columns of values as the points of an answer."""

import numpy as np

from meltemi.assets.store import Asset
from meltemi.problems import Invalid
from meltemi.web import Document
from meltemi_models.basics.arrays import Floats, Ints

MAX_CELLS = 2_000_000


def too_long() -> Invalid:
    return Invalid.field(
        "end", f"an answer holds at most {MAX_CELLS:,} values: ask for a shorter period or a coarser resolution"
    )


def as_points(asset: Asset, times: Ints, columns: dict[str, Floats]) -> list[Document]:
    points: list[Document] = [{"time": text} for text in asset.site.clock.texts(times)]
    for name, column in columns.items():
        # A variable may not hide a point's own fields.
        field = f"{name}_" if name in ("time", "flags") else name
        cells = column.tolist()
        for place in np.flatnonzero(np.isnan(column)).tolist():
            cells[place] = None
        for point, cell in zip(points, cells, strict=True):
            point[field] = cell
    return points
