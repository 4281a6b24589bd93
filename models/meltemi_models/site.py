"""What a method may know of an asset besides its data."""

import re
from datetime import time
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.errors import BadRequestError
from meltemi_models.basics.holidays import public_holidays
from meltemi_models.basics.kinds import KINDS, Kind, KindName
from meltemi_models.basics.periods import DAY, HOUR, MINUTE, YEAR, Clock, Duration, Grid, Market, Period, clock, step_of
from meltemi_models.basics.quantities import LIMITS, QUANTITIES
from meltemi_models.basics.variables import variable

_AMOUNT = re.compile(
    r"[kmgtp]?(wh|vah|varh|j|l|gal|af|btu)|.*watthours?|(mm|[kmhd]|da|10\d|mio)?m3|ft3|[mb]cm|k?acref(ee|oo)?t|therms?"
)


def _gate(text: str) -> str:
    try:
        parsed = time.fromisoformat(text.zfill(5))
    except ValueError:
        parsed = None
    if parsed is None or parsed.tzinfo or parsed.second or ":" not in text:
        raise ValueError("must be a time of day, such as 12:00")
    return f"{parsed:%H:%M}"


Zone = Annotated[str, AfterValidator(lambda name: clock(name).name)]
Resolution = Annotated[str, AfterValidator(lambda text: str(step_of(text)))]
DurationText = Annotated[str, AfterValidator(lambda text: str(Duration.parse(text)))]
Line = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*$")]
VariableName = Annotated[str, Field(pattern=r"^\w[\w.-]{0,99}$"), AfterValidator(str.lower)]
Capacity = Annotated[float, Field(gt=0, le=1e12, strict=True, allow_inf_nan=False)]


class CapacityStep(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, serialize_by_alias=True)

    since: str = Field(alias="from", description="A date or time")
    value: Capacity


class Site(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: KindName
    timezone: Zone = Field(description="An IANA zone: the asset's clock")
    resolution: Resolution = Field(description="The step of forecasts, from PT1M to P1Y")
    unit: Line = Field(description="The unit of the target")
    capacity: Capacity | Annotated[tuple[CapacityStep, ...], Field(min_length=1, max_length=1000)] | None = None
    country: Annotated[Line, AfterValidator(str.upper)] | None = Field(None, description="ISO 3166, for holidays")
    subdivision: Line | None = None
    latitude: float | None = Field(None, ge=-90, le=90, strict=True)
    longitude: float | None = Field(None, ge=-180, le=180, strict=True)
    cut_out_speed: float = Field(25, ge=10, le=60, strict=True, description="Of a wind asset: in m/s at hub height")
    tilt: float | None = Field(
        None, ge=0, le=90, strict=True, description="Of solar panels: in degrees from level. Learnt if left out"
    )
    azimuth: float | None = Field(
        None, ge=0, le=360, strict=True, description="Where solar panels face: 180 is south. Learnt if left out"
    )
    reference_level: float = Field(
        0, ge=-1e4, le=1e4, strict=True, description="Of a well: where depths are measured from"
    )
    gate: Annotated[str, AfterValidator(_gate)] = Field("12:00", description="When tomorrow's forecast is acted on")
    market_timezone: Zone | None = Field(None, description="The clock of the gate and the delivery day")
    reading_delay: DurationText | None = Field(None, description="How long after its interval a reading arrives")
    inputs: tuple[VariableName, ...] = Field((), max_length=50, description="Other variables that models should use")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.traits.bounds == "capacity" and self.capacity is None:
            raise BadRequestError("capacity", f"a {self.kind} asset needs its capacity, in its unit")
        for name in ("latitude", "longitude"):
            if self.follows_sun and getattr(self, name) is None:
                raise BadRequestError(name, f"a {self.kind} asset needs its latitude and longitude, for the sun's path")
        if self.subdivision and not self.country:
            raise BadRequestError("subdivision", "needs a country")
        if self.target in self.inputs:
            raise BadRequestError("inputs", f"{self.target} is the target, so it cannot be an input too")
        if self.country:
            public_holidays(self.country, self.subdivision, 2020)
        self.capacity_at(np.array([0]))
        return self

    @property
    def traits(self) -> Kind:
        return KINDS[self.kind]

    @property
    def target(self) -> str:
        return self.traits.target.name if self.traits.target else ""

    @property
    def follows_wind(self) -> bool:
        return self.traits.driver == "wind"

    @property
    def follows_sun(self) -> bool:
        return self.traits.driver == "sun"

    @property
    def is_station(self) -> bool:
        return not self.traits.has_forecasts

    @property
    def is_portfolio(self) -> bool:
        return not self.traits.holds_data

    @cached_property
    def is_amount(self) -> bool:
        """Whether the unit is energy or volume, which adds up over time. Any other is a rate or a level."""
        return bool(_AMOUNT.fullmatch(re.sub(r"[\s^*.·_-]", "", self.unit.casefold().replace("³", "3"))))

    @cached_property
    def clock(self) -> Clock:
        return clock(self.timezone)

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.clock, step_of(self.resolution))

    @property
    def step(self) -> int:
        """The usual length of an interval, in seconds."""
        return self.grid.step.length

    @cached_property
    def market(self) -> Market:
        gate = time.fromisoformat(self.gate)
        return Market(clock(self.market_timezone or self.timezone), gate.hour * HOUR + gate.minute * MINUTE)

    @property
    def delay(self) -> int:
        return Duration.parse(self.reading_delay).length if self.reading_delay else 0

    @property
    def longest_horizon(self) -> Duration:
        if self.step < DAY:
            return Duration(days=self.traits.horizon_days)
        return Duration(months=12 * (10 if self.step < YEAR else 30))

    def changed(self, **fields: object) -> Self:
        return self.model_validate(self.model_dump() | fields)

    def at_resolution(self, resolution: str) -> Self:
        """A capacity in a unit of energy is that of one step."""
        factor, capacity = step_of(resolution).length / self.step if self.is_amount else 1, self.capacity
        if isinstance(capacity, tuple):
            return self.changed(
                resolution=resolution, capacity=[{"from": c.since, "value": c.value * factor} for c in capacity]
            )
        return self.changed(resolution=resolution, capacity=capacity and capacity * factor)

    def is_limit(self, name: str) -> bool:
        return name in LIMITS and self.traits.bounds == "capacity"

    def is_input(self, name: str) -> bool:
        quantity = variable(name).quantity.name
        is_known = quantity in QUANTITIES and quantity != "invalid_seconds"
        return is_known or (name in self.inputs and not self.is_limit(name))

    def reads(self, name: str) -> bool:
        """Whether a variable reaches a model or the cleaning."""
        return name in (self.target, "invalid_seconds") or self.is_input(name) or self.is_limit(name)

    def delivery_day(self, day: int) -> Period:
        """The intervals of a day of the market. A step of a day or more takes the interval that holds its noon."""
        start, end = self.market.bounds(day)
        if self.step >= DAY:
            start, end = start + DAY // 2, start + DAY // 2 + 1
        return self.grid.covering(start, end)

    def delivery_days_of(self, starts: Ints) -> Ints:
        """The market day on which each interval is first delivered."""
        return self.market.days.number(starts + (DAY // 2 if self.step >= DAY else 0))

    def capacity_at(self, instants: Ints) -> Floats:
        """The capacity in force at each instant. The first value also holds before its date."""
        if not isinstance(self.capacity, tuple):
            return np.full(len(instants), self.capacity or np.nan)
        try:
            since, values = np.array(sorted((self.clock.parse(step.since), step.value) for step in self.capacity)).T
        except ValueError as error:
            raise BadRequestError("capacity", str(error)) from None
        return np.asarray(np.take(values, np.maximum(since.searchsorted(instants, side="right") - 1, 0)))
