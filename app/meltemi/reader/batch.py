"""A table read for one asset: instants, and a column of numbers for each variable."""

from dataclasses import dataclass, field

import numpy as np

from meltemi.reader.table import check_cells
from meltemi.web import Document
from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.periods import DAY, LATEST
from meltemi_models.site import Site

# A reading further ahead than this is a wrong date, not a wrong time zone.
READINGS_AHEAD = 7 * DAY


@dataclass(frozen=True)
class Batch:
    """Sorted by issue and time, each pair once. `issued` is None unless the rows are forecasts. A gap is NaN."""

    times: Ints
    issued: Ints | None
    values: dict[str, Floats]
    skipped: int = 0
    warnings: list[str] = field(default_factory=list)
    columns: list[Document] = field(default_factory=list)
    rates: dict[str, str] = field(default_factory=dict)
    """The unit of each variable of pumping, where the table stated one."""


NO_ROWS = Batch(np.empty(0, np.int64), None, {})


@dataclass(frozen=True)
class Window:
    """The times that a row may have. A forecast row without `issued_at` was issued `now`, and must not be old."""

    now: int
    latest: int
    oldest_undated: int | None = None

    @property
    def is_of_forecasts(self) -> bool:
        return self.oldest_undated is not None

    @staticmethod
    def of(site: Site, now: int, *, forecasts: bool) -> "Window":
        return (
            Window(now, LATEST, now - max(DAY, site.step))
            if forecasts
            else Window(now, now + max(READINGS_AHEAD, site.step))
        )


def joined(batches: list[Batch]) -> Batch:
    """A row for each issue and time that any has. Of two values for one cell, the later batch's wins."""
    times = np.concatenate([each.times for each in batches])
    issued = np.concatenate([np.zeros_like(each.times) if each.issued is None else each.issued for each in batches])
    issues, distinct = np.unique(issued), np.unique(times)
    keys, places = np.unique(
        issues.searchsorted(issued) * len(distinct) + distinct.searchsorted(times), return_inverse=True
    )
    names = dict.fromkeys(name for each in batches for name in each.values)
    check_cells(len(keys) * len(names))
    values = {name: np.full(len(keys), np.nan) for name in names}
    for each, rows in zip(batches, np.split(places, np.cumsum([len(each.times) for each in batches])), strict=False):
        for name, column in each.values.items():
            values[name][rows[np.isfinite(column)]] = column[np.isfinite(column)]
    of_issue, of_time = np.divmod(keys, max(len(distinct), 1))
    return Batch(
        distinct[of_time],
        None if batches[0].issued is None else issues[of_issue],
        values,
        sum(each.skipped for each in batches),
        list(dict.fromkeys(warning for each in batches for warning in each.warnings)),
        list({column["column"]: column for each in batches for column in each.columns}.values()),
        {name: unit for each in batches for name, unit in each.rates.items()},
    )
