from typing import Literal

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from meltemi.access.guards import Reader
from meltemi.access.keys import Caller
from meltemi.assets.guards import ReadableAsset, Tags
from meltemi.assets.store import Asset, find_asset, list_assets, stations_of, with_parts
from meltemi.forecasts.records import Source
from meltemi.measurements.analysis.quality import Quality, quality_of
from meltemi.metrics.alerts import Alert, alerts_of
from meltemi.metrics.exposition import exposition, wants_exposition
from meltemi.metrics.scoring import By, ScoreQuery, metrics_of
from meltemi.metrics.states import states_of
from meltemi.read_budget import make_room
from meltemi.training.schemas import ScoresDocument, ValidationDocument
from meltemi.training.usage import usage_of
from meltemi.web import Listing, Name, Now, Paging, Service, Time, bounds, table

router = APIRouter(tags=["Metrics"])
ITEM_BYTES = 4000


class RivalComparison(BaseModel):
    name: str = Field(examples=["vendor"])
    n: int = Field(description="Intervals that both forecast by the gate, and that have an actual")
    days: int
    mae: float | None
    rmse: float | None
    bias: float | None
    our_mae: float | None
    our_rmse: float | None
    difference: float | None = Field(description="Our MAE minus the rival's: below zero, ours is better")
    difference_low: float | None = Field(description="Of its 95 % interval; null with under 10 days")
    difference_high: float | None
    better: Literal["ours", "rival"] | None = Field(description="null while the difference could be luck")


class Metrics(ScoresDocument):
    model_config = ConfigDict(extra="allow")

    asset: str = Field(examples=["island"])
    start: str
    end: str
    invalid_share: float | None = Field(description="Of the period's readings: those left out of the scores")
    unadjusted_mae: float | None = Field(description="Of the model by itself: above `mae`, adjustments helped")
    adjustments: int = Field(description="How many of the asset's own stood at the gates, and so are in the scores")
    days_due: int
    days_issued: int
    fallback_share: float | None
    validation: ValidationDocument | None = Field(
        description="The serving version's scores on data that its fit did not see"
    )
    rivals: list[RivalComparison]
    note: str | None = Field(description="Why nothing could be scored", examples=[None])


@router.get("/metrics", response_model=Listing[Metrics], responses={200: {"content": {"text/plain": {}}}})
def show_metrics(
    caller: Reader,
    page: Paging,
    service: Service,
    now: Now,
    asset: Name | None = None,
    tag: Tags = (),
    start: Time | None = None,
    end: Time | None = None,
    source: Source = "live",
    by: By | None = None,
    exclude: Literal["atypical"] | None = None,
) -> Response:
    """Each day is scored on what stood at its gate, or with `source=submitted` on what was last submitted.

    `by=lead` takes every forecast. A page counts assets.
    With `Accept: text/plain`, or Prometheus's own header, it gives the default period and the service's own figures.
    """
    accept = page.request.headers.get("accept", "")
    question = ScoreQuery(start, end, source, by, typical_only=exclude is not None)
    with service.database.read() as connection:
        found = _chosen(connection, asset, tag, caller)
        if wants_exposition(accept):
            return exposition(connection, found, caller, accept, now)
        shown = page.of(found) if asset else [with_parts(connection, each) for each in page.of(found)]
        items = []
        for each in shown:
            items += metrics_of(connection, each, question, now=now)
            make_room(len(items) * ITEM_BYTES)
    return page.answer(items, total=len(found))


@router.get("/alerts", response_model=Listing[Alert])
def show_alerts(
    caller: Reader, page: Paging, service: Service, now: Now, asset: Name | None = None, tag: Tags = ()
) -> Response:
    """What needs an operator now, the critical first."""
    with service.database.read() as connection:
        alerts = alerts_of(connection, states_of(connection, _chosen(connection, asset, tag, caller), caller, now), now)
    return page.answer([alert.model_dump() for alert in page.of(alerts)], total=len(alerts))


def _chosen(connection: sa.Connection, asset_id: str | None, tags: Tags, caller: Caller) -> list[Asset]:
    if asset_id:
        named = find_asset(connection, asset_id, caller)
        return [named] if named.has_tags(tags) else []
    return [asset for asset in list_assets(connection, caller, tags) if not asset.site.is_station]


@router.get("/assets/{id}/quality", response_model=Quality, tags=["Data"])
def show_quality(
    caller: Reader,
    asset: ReadableAsset,
    request: Request,
    service: Service,
    now: Now,
    start: Time = "1850-01-02",
    end: Time = "2099-12-31",
) -> Response:
    """Each variable's gaps and flagged values, with reasons; and likely mistakes, such as a wrong unit or clock."""
    with service.database.read() as connection:
        stations = stations_of(connection, asset, caller)
        report = quality_of(
            connection,
            asset,
            stations,
            *bounds(start, end, asset.site.clock),
            used=usage_of(connection, asset, now),
            now=now,
        )
    return table(request, report.model_dump(), "variables")
