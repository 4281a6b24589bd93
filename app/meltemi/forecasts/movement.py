"""How far today's and tomorrow's forecasts have moved from what was submitted, or else from what stood at the gate."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import sqlalchemy as sa

from meltemi.assets.store import Asset, with_parts
from meltemi.forecasts.delivery_days import DeliveryDay, open_days
from meltemi.forecasts.records import IssuedForecast
from meltemi.forecasts.standing import Wanted, standing_records, submitted_records
from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.periods import Period, date_of
from meltemi_models.forecasts.daily import energy_unit, energy_within
from meltemi_models.forecasts.forecast import Forecast
from meltemi_models.forecasts.totals import adds_up

# A day that moves by less than this share of its energy at full capacity is no news, however calm it was to be.
TRIFLE = 0.02
Against = Literal["submission", "gate"]


@dataclass(frozen=True)
class Movement:
    """`reference` is of the whole day, and `current` of what is left of it."""

    asset: Asset
    day: int
    against: Against
    reference: Forecast
    current: Forecast
    forecast_id: str | None

    @property
    def reference_energy(self) -> float:
        return self._energy(self.reference.period, self.reference.value)

    @property
    def energy(self) -> float:
        """The day's, with what has passed of it as in the reference."""
        return self.reference_energy + self._energy(self.current.period, self._change(self.reference))

    @cached_property
    def share(self) -> float | None:
        """Of the day's energy. Moves up and down do not cancel, since each is an imbalance."""
        return self._moved(self.reference) / self._size if self._size else None

    @cached_property
    def material(self) -> bool:
        return self.differs_from(self.reference)

    def differs_from(self, other: Forecast) -> bool:
        moved = self._moved(other)
        if moved <= self.asset.site.material_change * self._size:
            return False
        day, parts = self.reference.period, self.asset.parts or [(self.asset, 1)]
        capacity = np.zeros(len(day))
        for part, weight in parts:
            steps = self.asset.site.step / part.site.step if part.site.is_amount else 1
            capacity += abs(weight) * steps * np.nan_to_num(part.site.capacity_at(day.starts))
        return moved > TRIFLE * self._energy(day, capacity)

    @property
    def message(self) -> str:
        since = "it was submitted" if self.against == "submission" else "its gate"
        size = "" if self.share is None else f" by {self.share:.0%}"
        unit = energy_unit(self.asset.site)
        totals = f", from {self.reference_energy:,.1f} to {self.energy:,.1f} {unit} in all" if unit else ""
        return f"The forecast of {date_of(self.day)} has moved{size} since {since}{totals}."

    @cached_property
    def _size(self) -> float:
        return self._energy(self.reference.period, np.abs(self.reference.value))

    def _change(self, other: Forecast) -> Floats:
        return self.current.value - other.value[self.current.period.rows_in(other.period)]

    def _moved(self, other: Forecast) -> float:
        return self._energy(self.current.period, np.abs(self._change(other)))

    def _energy(self, period: Period, values: Floats) -> float:
        return energy_within(self.asset.site, self.day, period, values)


@dataclass(frozen=True)
class Reference:
    """What a delivery day's forecast is held against."""

    asset: Asset
    day: DeliveryDay
    against: Against
    forecast: Forecast

    def movement_to(self, record: IssuedForecast) -> Movement:
        current = record.served(self.day.rest)
        return Movement(self.asset, self.day.number, self.against, self.forecast, current, record.id)


def movements(connection: sa.Connection, fleet: Sequence[Asset], now: int) -> dict[int, list[Movement]]:
    """By asset key, today's first. A day has none before its gate, unless it was submitted."""
    found = defaultdict(list)
    for movement in movements_from(connection, references(connection, fleet, now)):
        found[movement.asset.key].append(movement)
    return found


def references(connection: sa.Connection, fleet: Sequence[Asset], now: int) -> list[Reference]:
    whole = [asset if asset.parts else with_parts(connection, asset) for asset in fleet if adds_up(asset.site)]
    days = [(asset, day) for asset in whole for day in open_days(asset, now)]
    submitted = submitted_records(connection, [Wanted(asset, day.period) for asset, day in days])
    gated = {
        place: Wanted(asset, day.period, day.gate)
        for place, (asset, day) in enumerate(days)
        if submitted[place] is None and asset.created_at <= day.gate < now and asset.site.traits.is_power
    }
    at_gate = dict(zip(gated, standing_records(connection, list(gated.values())), strict=True))
    return [
        Reference(asset, day, "submission" if submitted[place] else "gate", record.served(day.period))
        for place, (asset, day) in enumerate(days)
        if (record := submitted[place] or at_gate.get(place))
    ]


def movements_from(connection: sa.Connection, held: Sequence[Reference]) -> list[Movement]:
    current = standing_records(connection, [Wanted(each.asset, each.day.rest) for each in held])
    return [each.movement_to(record) for each, record in zip(held, current, strict=True) if record]
