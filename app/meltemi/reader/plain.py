"""A few rows of JSON that need no interpreting, as SCADA sends them. Setting up the full reader costs far more."""

import re
from datetime import datetime
from functools import lru_cache
from typing import Any

import numpy as np
import orjson

from meltemi.reader.batch import Batch, Window
from meltemi.reader.headers import column_for
from meltemi.web import Document
from meltemi_models.basics.periods import EARLIEST
from meltemi_models.site import Site

MAX_BYTES = 4096
_INSTANT = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,6})?(Z|[-+](0\d|1[0-4]):[0-5]\d)", re.ASCII)


def read_plain(body: bytes, site: Site, window: Window) -> Batch | None:
    """None unless the rows are alike and in order, with full times and numbers under the asset's own names."""
    try:
        document: Any = orjson.loads(body) if len(body) <= MAX_BYTES else None
        rows = document if isinstance(document, list) else [document]
        names = tuple(rows[0])
        described = _described(names, site)
        if not described or not all(tuple(row) == names and _INSTANT.fullmatch(row["time"]) for row in rows):
            return None
        times = [int(datetime.fromisoformat(row["time"]).timestamp() // 1) for row in rows]
    except (ValueError, TypeError, LookupError):
        return None
    columns = {name: [row[name] for row in rows] for name in names if name != "time"}
    in_order = sorted(set(times)) == times and times[0] >= EARLIEST and times[-1] <= window.latest
    if not in_order or not all(type(cell) in (float, int) for column in columns.values() for cell in column):
        return None
    return Batch(
        np.array(times), None, {name: np.array(cells, float) for name, cells in columns.items()}, columns=described
    )


@lru_cache(maxsize=4096)
def _described(names: tuple[str, ...], site: Site) -> list[Document] | None:
    columns = [column_for(name, site) for name in names if len(name) <= 200]
    plain = all(
        each.header == each.role == "time"
        or (each.wanted and each.name == each.header and not each.unit and not each.is_depth)
        for each in columns
    )
    if not plain or len(columns) < max(len(names), 2):
        return None
    return [{"column": each.header, "as": each.header, "used": each.wanted} for each in columns]
