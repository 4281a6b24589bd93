import datetime

from pydantic import Field

from meltemi.forecasts.schemas import DayAheadDocument, DeliveryDate
from meltemi.web import Body, Name
from meltemi_models.site import Line, Resolution


class SubmissionRequest(Body):
    date: DeliveryDate = Field(description="The delivery day", examples=["2026-07-15"])
    forecast_id: Name | None = Field(None, description="The forecast that was looked at. Default: the one served now")
    resolution: Resolution | None = Field(None, description="The step in which the market takes it", examples=["PT15M"])
    unit: Line | None = Field(None, description="The unit in which the market takes it", examples=["MWh"])


class SubmissionDocument(DayAheadDocument):
    id: str
    date: datetime.date
    forecast_id: str | None = Field(description="null if the forecast was computed for the submission")
    author: str = Field(description="The name of the key that made it", examples=["dispatch"])
    submitted_at: str = Field(examples=["2026-07-14T11:42:07+03:00"])
    after_gate: bool = Field(description="Whether the gate had passed")
    superseded: bool = Field(description="Whether the day has been submitted again since")
