from pydantic import BaseModel, Field

from meltemi.forecasts.schemas import ModelUsed
from meltemi.web import Body, Time
from meltemi_models.basics.reasons import Reason
from meltemi_models.forecasts.trajectories import MAX_LEVEL, MIN_LEVEL
from meltemi_models.issuing import Status
from meltemi_models.site import VariableName

_PARTS = {
    "weather.temperature": 13.9,
    "calendar": -36.7,
    "readings": -1.1,
    "model": 0,
    "limits": 0,
    "adjustments": 0,
    "other": 0,
}


class ExplainedPoint(BaseModel):
    time: str = Field(examples=["2026-07-18T00:00:00+03:00"])
    value: float = Field(examples=[281.4])
    reference: float = Field(description="With the parts, it adds up to the value", examples=[305.3])
    parts: dict[str, float] = Field(examples=[_PARTS])


class ExplanationDocument(BaseModel):
    id: str
    against: str | None = Field(description="The other forecast, or null for the day before")
    asset: str = Field(examples=["island"])
    unit: str = Field(examples=["MW"])
    resolution: str = Field(examples=["PT15M"])
    start: str = Field(examples=["2026-07-18T00:00:00+03:00"])
    end: str = Field(examples=["2026-07-19T00:00:00+03:00"])
    summary: str = Field(
        examples=["On average the forecast is 44.4 MW below the day before, mainly because of the calendar (-47.6 MW)."]
    )
    mean_parts: dict[str, float] = Field(description="Each part's mean over the period", examples=[_PARTS])
    notes: list[str] = Field(description="What could not be told apart", examples=[[]])
    points: list[ExplainedPoint]


class AllowanceRequest(Body):
    min_head: float = Field(ge=-1e9, le=1e9, strict=True, description="In the well's unit", examples=[41.5])
    confidence: float = Field(0.9, ge=MIN_LEVEL, le=MAX_LEVEL, strict=True)
    end: Time = Field(description="The pumping lasts from now until then", examples=["2026-10-01"])
    variable: VariableName | None = Field(None, description="Which pumping, if the model has several")


class PumpingRange(BaseModel):
    least: float = Field(examples=[69.2])
    greatest: float = Field(examples=[1671.2])


class AllowanceDocument(BaseModel):
    asset: str = Field(examples=["well-3"])
    variable: str = Field(examples=["pumping"])
    pumping: float | None = Field(description="null if even no pumping would not keep the level", examples=[1237])
    unit: str | None = Field(description="Of the pumping, if its readings stated one", examples=["m3/d"])
    on_record: PumpingRange
    outside_record: bool = Field(description="Whether the answer rests on pumping unlike any on record")
    chance: float = Field(description="That the level is kept at that rate, or else without pumping", examples=[0.9])
    min_head: float = Field(examples=[41.5])
    confidence: float = Field(examples=[0.9])
    start: str = Field(examples=["2026-07-17T00:00:00+03:00"])
    end: str = Field(examples=["2026-10-01T00:00:00+03:00"])
    model: ModelUsed
    status: Status = Field(description="`degraded` if it lies outside the record, or the well's forecast is")
    notes: list[str] = Field(examples=[[]])
    reasons: list[Reason] = Field(examples=[[]])
