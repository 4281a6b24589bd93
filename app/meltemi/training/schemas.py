from typing import Any

from pydantic import BaseModel, Field

from meltemi.training.registry import ModelSpec
from meltemi.web import Body, Listing, Name, Time
from meltemi_models.data.history import WeatherBasis


class MethodDocument(BaseModel):
    name: str
    kinds: list[str]
    description: str
    parameters: dict[str, Any] = Field(description="JSON Schema")


class ChampionDocument(BaseModel):
    name: str
    method: str
    version: int | None
    pinned: bool


class ScoresDocument(BaseModel):
    n: int = Field(description="Intervals scored", examples=[2880])
    mape: float | None = Field(description="Percent; null for heads, and for load that changes sign", examples=[2.1])
    mape_skipped: int = Field(description="Actuals under 1 % of the mean, which MAPE leaves out")
    mse: float | None = Field(examples=[131.2])
    rmse: float | None = Field(examples=[11.5])
    mae: float | None = Field(examples=[8.4])
    mae_median: float | None = Field(description="Of p50", examples=[8.3])
    bias: float | None = Field(description="Forecast minus actual", examples=[-0.3])
    nmae: float | None = Field(description="MAE in percent of capacity")
    r: float | None
    nse: float | None
    pinball: float | None = Field(description="The mean over p10 to p90", examples=[3.2])
    coverage80: float | None = Field(examples=[0.81])
    coverage95: float | None = Field(examples=[0.95])
    skill: float | None = Field(description="1 - MAE / the baseline's MAE", examples=[0.55])


class ValidationDocument(ScoresDocument):
    weather: WeatherBasis = Field(description="What the version learnt from")


class VersionDocument(ModelSpec):
    model: str
    version: int
    as_of: str = Field(description="It learnt from what was known then")
    trained_at: str
    refitted_at: str | None = Field(description="When it was last fitted again, because it could not be loaded")
    start: str
    end: str
    weather: WeatherBasis
    validation: ScoresDocument
    fault: str | None = Field(description="Why it cannot answer as it is stored")
    serving: bool | None = Field(None, description="In a list of versions")
    details: dict[str, Any] | None = Field(None, description="What it learnt, which differs by method")


class ModelDocument(ModelSpec):
    name: str
    serving: bool = False
    versions: list[VersionDocument] = Field([], description="Oldest first")


class Models(Listing[ModelDocument]):
    champion: ChampionDocument


class TrainRequest(Body):
    as_of: Time | None = Field(None, description="Train on what was known then; default: now")
    model: Name | None = Field(None, description="Default: every registered model")
