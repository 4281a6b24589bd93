from typing import Annotated, Any

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field

from meltemi.reader.options import ReadOptions
from meltemi_models.site import Line


class WeatherOptions(ReadOptions):
    source: Line | None = Field(None, description="The provider or weather model, unless a column `source` names it")


class FleetOptions(ReadOptions):
    asset_from: Line = Field("asset", description="The column that names each row's asset")


class FleetReadingOptions(FleetOptions):
    wide: bool = Field(False, description="Each column is the target of the asset that it names")


class FleetWeatherOptions(FleetOptions, WeatherOptions):
    pass


Options = Annotated[ReadOptions, Query()]
OfWeather = Annotated[WeatherOptions, Query()]
OfFleetReadings = Annotated[FleetReadingOptions, Query()]
OfFleetWeather = Annotated[FleetWeatherOptions, Query()]


class Receipt(BaseModel):
    model_config = ConfigDict(extra="allow")

    stored: int = Field(description="Values that are now in the database")
    changed: int = Field(description="Those of them that were new or different")
    flagged: int = Field(description="Those of them that are out of range or a code for no data")
    skipped: int = Field(description="Rows that could not be read")
    would_change: int | None = Field(None, description="In a dry run: the values that are new or different")
    would_replace: int | None = Field(
        None, description="In a dry run: the stored readings that would get another value"
    )
    first: str | None
    last: str | None
    warnings: list[str]
    columns: list[dict[str, Any]] = Field([], description="What each column became")
