"""The adjustments that lie over assets' forecasts, as they stood at any moment."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from meltemi.assets.store import Asset
from meltemi.forecasts.tables import adjustments
from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.periods import LATEST, Grid, Period
from meltemi_models.forecasts.adjustments import Adjustment

Overlay = tuple[Adjustment, ...]
_made = adjustments.c
_REACHING = adjustments.select().where(
    _made.asset_key.in_(sa.bindparam("keys", expanding=True, literal_execute=True)),
    _made.end_time > sa.bindparam("start"),
    _made.start_time < sa.bindparam("end"),
)


@dataclass(frozen=True)
class Lifetime:
    """An adjustment, with when it was made and withdrawn."""

    adjustment: Adjustment
    created_at: int
    withdrawn_at: int | None = None

    def as_of(self, moment: int, grid: Grid) -> Adjustment | None:
        """Neither making nor withdrawing it changes an interval that had passed by then."""
        start, end = max(self.adjustment.start, grid.start(grid.number(self.created_at))), self.adjustment.end
        if self.withdrawn_at is not None and self.withdrawn_at <= moment:
            end = min(end, grid.start(grid.number(self.withdrawn_at)))
        return replace(self.adjustment, start=start, end=end) if self.created_at <= moment and start < end else None

    def shares(self, starts: Ints, ends: Ints, moments: Ints) -> Floats:
        """How much it covered of each interval, at a moment before that interval."""
        stood = (self.created_at <= moments) & (moments < (self.withdrawn_at or LATEST))
        return self.adjustment.shares(starts, ends) * stood


def lifetimes_of(connection: sa.Connection, fleet: Iterable[Asset], start: int, end: int) -> dict[int, list[Lifetime]]:
    """By asset key and in the order made, all that ever reached into a time."""
    sites, found = {asset.key: asset.site for asset in fleet}, defaultdict(list)
    rows = connection.execute(_REACHING, {"keys": list(sites), "start": start, "end": end})
    for row in sorted(rows, key=lambda row: row.key):
        site = sites[row.asset_key]
        amount = row.amount * (site.step / row.step if site.is_amount and row.operation != "scale" else 1)
        adjustment = Adjustment(row.start_time, row.end_time, row.operation, amount, row.reason)
        found[row.asset_key].append(Lifetime(adjustment, row.created_at, row.withdrawn_at))
    return found


def overlay_at(lifetimes: Sequence[Lifetime], grid: Grid, moment: int | None = None) -> Overlay:
    """Without a moment, all count, whatever the clock of the process that took them."""
    return tuple(filter(None, (each.as_of(LATEST if moment is None else moment, grid) for each in lifetimes)))


def overlay_of(connection: sa.Connection, asset: Asset, period: Period, moment: int | None = None) -> Overlay:
    return overlay_at(lifetimes_of(connection, [asset], period.start, period.end)[asset.key], period.grid, moment)


def last_change(asset_key: sa.ColumnElement[int]) -> sa.ScalarSelect[int]:
    """Null for an asset that has never been adjusted."""
    return sa.select(sa.func.max(_made.revision)).where(_made.asset_key == asset_key).scalar_subquery()
