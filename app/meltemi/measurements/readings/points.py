"""Columns of values as the points of an answer."""

import numpy as np

from meltemi.assets.store import Asset
from meltemi.problems import Invalid
from meltemi.web import Document
from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.periods import Period

MAX_CELLS = 2_000_000


def too_long() -> Invalid:
    return Invalid.field(
        "end", f"an answer holds at most {MAX_CELLS:,} values: ask for a shorter period or a coarser resolution"
    )


def filled_points(asset: Asset, period: Period, columns: dict[str, Floats]) -> list[Document]:
    filled = np.any([np.zeros(len(period), bool), *map(np.isfinite, columns.values())], axis=0)
    return as_points(asset, period.starts[filled], {name: column[filled] for name, column in columns.items()})


def as_points(asset: Asset, times: Ints, columns: dict[str, Floats]) -> list[Document]:
    # A variable may not hide a point's own fields.
    names = ["time", *(f"{name}_" if name in ("time", "flags") else name for name in columns)]
    cells = [np.where(np.isnan(column), None, column).tolist() for column in columns.values()]  # type: ignore[call-overload]
    return [dict(zip(names, row, strict=True)) for row in zip(asset.site.clock.texts(times), *cells, strict=True)]
