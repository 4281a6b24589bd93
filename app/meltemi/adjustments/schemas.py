from typing import Annotated, Self

from pydantic import BaseModel, Field, model_validator

from meltemi.forecasts.schemas import ForecastDocument
from meltemi.web import Body, Time
from meltemi_models.basics.errors import BadRequestError
from meltemi_models.forecasts.adjustments import MAX_VALUE, Operation
from meltemi_models.site import Line

Amount = Annotated[float, Field(ge=-MAX_VALUE, le=MAX_VALUE, strict=True, allow_inf_nan=False)]
Factor = Annotated[float, Field(ge=0, le=1000, strict=True, allow_inf_nan=False)]


class _Terms(BaseModel):
    start: Time = Field(examples=["2026-07-15T08:00:00+03:00"])
    end: Time = Field(examples=["2026-07-15T14:00:00+03:00"])
    reason: Line = Field(examples=["Strike at the smelter"])
    add: Amount | None = Field(None, description="To each interval, in the asset's unit", examples=[-40])
    scale: Factor | None = Field(None, description="A factor: 0.8 is a fifth less", examples=[None])
    set: Amount | None = Field(None, description="Each interval's value. The bands move with it", examples=[None])


class AdjustmentRequest(_Terms, Body):
    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.reason.strip():
            raise BadRequestError("reason", "must say why")
        if not self.amounts:
            raise BadRequestError("add", "one of `add`, `scale` and `set` is required")
        if len(self.amounts) > 1:
            raise BadRequestError([*self.amounts][1], "an adjustment takes only one of `add`, `scale` and `set`")
        return self

    @property
    def amounts(self) -> dict[Operation, float]:
        given: dict[Operation, float | None] = {"add": self.add, "scale": self.scale, "set": self.set}
        return {operation: amount for operation, amount in given.items() if amount is not None}


class AdjustmentDocument(_Terms):
    id: str
    author: str = Field(description="The name of the key that made it", examples=["dispatch"])
    created_at: str = Field(examples=["2026-07-14T10:42:07+03:00"])
    withdrawn_by: str | None = Field(examples=[None])
    withdrawn_at: str | None = Field(examples=[None])


class Preview(BaseModel):
    forecast: ForecastDocument = Field(description="Of the whole days that it reaches, as they would be served")
