"""Today and tomorrow, as each asset's market counts them. Most assets share them with many others."""

from dataclasses import dataclass
from threading import Lock

from cachetools import LRUCache, cached

from meltemi.assets.store import Asset
from meltemi_models.basics.periods import HOUR, Period


@dataclass(frozen=True)
class DeliveryDay:
    """Its intervals on the asset's step, and the `rest` of them, which have not passed."""

    number: int
    gate: int
    period: Period
    rest: Period


def timing(asset: Asset) -> tuple[object, ...]:
    """Assets with the same have the same days and gates."""
    return asset.site.market, asset.site.grid, asset.former_gates


@cached(LRUCache(256), key=lambda asset, now: (timing(asset), now), lock=Lock())
def today_and_tomorrow(asset: Asset, now: int) -> tuple[DeliveryDay, DeliveryDay]:
    site = asset.site

    def delivery(day: int) -> DeliveryDay:
        period = site.delivery_day(day)
        rest = period.between(max(period.first, site.grid.number(now)), period.stop)
        return DeliveryDay(day, asset.gate_of(day), period, rest)

    today = site.market.days.number(now)
    return delivery(today), delivery(today + 1)


def open_days(asset: Asset, now: int) -> list[DeliveryDay]:
    """Those of the two that have something left. A long step that holds both counts once."""
    today, tomorrow = today_and_tomorrow(asset, now)
    return [today, tomorrow] if len(today.rest) and today.period != tomorrow.period else [tomorrow]


def day_in_view(asset: Asset, now: int) -> int:
    """Tomorrow, or the day whose gate is within the hour."""
    tomorrow = asset.site.market.days.number(now) + 1
    return tomorrow + (asset.site.market.gate_of(tomorrow + 1) - now <= HOUR)
