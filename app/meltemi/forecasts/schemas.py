import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, create_model

from meltemi.web import Body, Name, Time
from meltemi_models.basics.reasons import Reason
from meltemi_models.forecasts.forecast import QUANTILES
from meltemi_models.issuing import Status
from meltemi_models.site import Resolution, VariableName

DeliveryDate = Annotated[datetime.date, Field(ge=datetime.date(1850, 1, 2), le=datetime.date(2099, 12, 31))]


class Scenario(Body):
    rows: list[dict[str, Any]] = Field([], description="Rows of `time` and inputs, which replace their forecasts")
    scale: dict[VariableName, Annotated[float, Field(ge=0, le=1000, strict=True)]] = Field(
        {}, examples=[{"pumping": 0.8}]
    )


class ForecastRequest(Body):
    start: Time = Field(examples=["2026-07-15"])
    end: Time = Field(examples=["2026-07-16"])
    issued_at: Time | None = Field(None, description="A past time makes it a replay, from what was known then")
    model: Name | None = Field(None, description="Default: the champion")
    resolution: Resolution | None = None
    scenario: Scenario | None = Field(None, description="Asks what if. It needs only a read key, and is not stored")


class ModelUsed(BaseModel):
    name: str = Field(examples=["default"])
    method: str = Field(examples=["auto"])
    version: int | None = Field(examples=[7])


_QUANTILE_FIELDS: dict[str, Any] = dict.fromkeys(QUANTILES, (float, ...))
Point = create_model(
    "Point",
    time=(str, Field(examples=["2026-07-15T00:00:00+03:00"])),
    value=(float, Field(description="The expected value", examples=[412.3])),
    **_QUANTILE_FIELDS,
    wind_speed=(float | None, Field(None, description="From the method `two-stage`: the corrected speed, in m/s")),
    potential=(float | None, Field(None, description="Where a limit applies: the expected value without it")),
    unadjusted=(float | None, Field(None, description="Where an adjustment applies: the model's own expected value")),
    exceedance=(float | None, Field(None, description="With `threshold`: the chance of being above it")),
    change=(float | None, Field(None, description="In a scenario: the change from the unaltered forecast")),
)


class DayFigures(BaseModel):
    date: str = Field(description="A delivery day that the period holds whole", examples=["2026-07-15"])
    energy: float | None = Field(examples=[9895.2])
    energy_unit: str | None = Field(examples=["MWh"])
    peak: float | None = Field(description="The greatest expected value among the points", examples=[512.6])
    peak_at: str | None = Field(examples=["2026-07-15T20:15:00+03:00"])


Total = create_model(
    "Total", unit=(str, Field(examples=["MWh"])), value=(float, Field(examples=[9895.2])), **_QUANTILE_FIELDS
)


class Exceedance(BaseModel):
    any: float = Field(description="The chance of being above the threshold in at least one interval")
    all: float = Field(description="The chance of being above it throughout")


class OfPeriod(BaseModel):
    """Each is there only if it is asked for."""

    exceedance: Exceedance | None = None
    total: Total | None = None
    samples: list[list[float]] | None = Field(None, description="Whole trajectories, each with a value for every point")


class ForecastDocument(OfPeriod):
    id: str | None = Field(description="null if it is not stored")
    asset: str = Field(examples=["island"])
    unit: str = Field(examples=["MW"])
    resolution: str = Field(examples=["PT15M"])
    issued_at: str = Field(examples=["2026-07-14T11:00:02+03:00"])
    source: Literal["live", "replay", "scenario"]
    model: ModelUsed
    status: Status = Field(description="`degraded`: an input was missing or stale. `fallback`: the baseline answered")
    notes: list[str] = Field(description="Each reason's message and action, as one text", examples=[[]])
    reasons: list[Reason] = Field(examples=[[]])
    start: str = Field(examples=["2026-07-15T00:00:00+03:00"])
    end: str = Field(examples=["2026-07-16T00:00:00+03:00"])
    days: list[DayFigures]
    points: list[Point]


class DayAheadDocument(ForecastDocument):
    gate_at: str = Field(examples=["2026-07-14T12:00:00+03:00"])


FleetPoint = create_model(
    "FleetPoint",
    __base__=Point,
    asset=(str, Field(examples=["island"])),
    unit=(str, Field(examples=["MWh"])),
    forecast_id=(str | None, Field(description="null if it is not stored")),
    status=(Status, ...),
)


class FleetAsset(OfPeriod):
    asset: str = Field(examples=["island"])
    unit: str = Field(examples=["MWh"])
    forecast_id: str | None
    status: Status


class Missing(BaseModel):
    asset: str = Field(examples=["new-farm"])
    detail: str = Field(description="Why it has no forecast of the day")


class FleetDocument(BaseModel):
    points: list[FleetPoint]
    assets: list[FleetAsset]
    missing: list[Missing]
