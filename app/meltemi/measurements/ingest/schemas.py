from typing import Annotated, Any

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field

from meltemi.reader.options import ReadOptions
from meltemi_models.site import Line


class FleetOptions(ReadOptions):
    asset_from: Line = Field("asset", description="The column that names each row's asset")


Options = Annotated[ReadOptions, Query()]
Fleet = Annotated[FleetOptions, Query()]


class Receipt(BaseModel):
    model_config = ConfigDict(extra="allow")

    stored: int = Field(description="Values that are now in the database")
    changed: int = Field(description="Those of them that were new or different")
    flagged: int = Field(description="Those of them that are out of range or a code for no data")
    skipped: int = Field(description="Rows that could not be read")
    first: str | None
    last: str | None
    warnings: list[str]
    columns: list[dict[str, Any]] = Field([], description="What each column became")
