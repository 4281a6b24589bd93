from typing import Any, Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, Field

from meltemi.access.guards import Reader
from meltemi.assets.store import find_asset, list_assets
from meltemi.forecasts.records import Source
from meltemi.metrics.scoring import By, Question, metrics_of
from meltemi.web import Listing, Name, Now, Paging, Service, Time

router = APIRouter(tags=["Metrics"])


class Metrics(BaseModel):
    model_config = ConfigDict(extra="allow")

    asset: str = Field(examples=["island"])
    start: str
    end: str
    n: int = Field(description="Intervals scored", examples=[2880])
    mape: float | None = Field(description="Percent; null for heads, and for load that changes sign", examples=[2.1])
    mape_skipped: int = Field(description="Actuals under 1 % of the mean, which MAPE leaves out")
    mse: float | None = Field(examples=[131.2])
    rmse: float | None = Field(examples=[11.5])
    mae: float | None = Field(examples=[8.4])
    bias: float | None = Field(description="Forecast minus actual", examples=[-0.3])
    nmae: float | None = Field(description="MAE in percent of capacity")
    r: float | None
    nse: float | None
    pinball: float | None = Field(description="The mean over p10 to p90", examples=[3.2])
    coverage80: float | None = Field(examples=[0.81])
    coverage95: float | None = Field(examples=[0.95])
    skill: float | None = Field(description="1 - MAE / the baseline's MAE", examples=[0.55])
    days_due: int
    days_issued: int
    fallback_share: float | None
    validation: dict[str, Any] | None = Field(
        description="The serving version's scores on data that its fit did not see"
    )
    note: str | None = Field(description="Why nothing could be scored", examples=[None])


@router.get("/metrics", response_model=Listing[Metrics])
def show_metrics(
    caller: Reader,
    page: Paging,
    service: Service,
    now: Now,
    asset: Name | None = None,
    start: Time | None = None,
    end: Time | None = None,
    source: Source = "live",
    by: By | None = None,
    exclude: Literal["atypical"] | None = None,
) -> Response:
    """Each day is scored on what stood at its gate; `by=lead` takes every forecast. A page counts assets."""
    question = Question(start, end, source, by, typical_only=exclude is not None)
    with service.database.read() as connection:
        found = (
            [find_asset(connection, asset, caller)]
            if asset
            else [a for a in list_assets(connection, caller) if a.site.target]
        )
        items = [item for each in page.of(found) for item in metrics_of(connection, each, question, now=now)]
    return page.answer(items, total=len(found))
