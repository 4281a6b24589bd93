from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, Field

from meltemi.access.guards import Reader
from meltemi.assets.guards import ReadableAsset
from meltemi.assets.store import stations_of
from meltemi.measurements.analysis.series import points_of
from meltemi.measurements.analysis.studies import correlations_of, curve_of, statistics_of, studied
from meltemi.measurements.readings.schemas import Points
from meltemi.web import Listing, Now, Paging, Service, Time, bounds, etag_of, holds, past_instant, table, wants_csv
from meltemi_models.basics.periods import Period
from meltemi_models.data.history import History
from meltemi_models.site import Resolution

router = APIRouter(tags=["Analysis"])


class Statistics(BaseModel):
    variable: str
    unit: str | None
    n: int
    least: float | None
    greatest: float | None
    mean: float | None
    deviation: float | None
    variance: float | None
    skewness: float | None
    kurtosis: float | None = Field(description="0 for a normal distribution")


class Correlation(BaseModel):
    variable: str
    lag: int = Field(description="How many steps the input leads by")
    target: float | None
    change: float | None = Field(description="With the target's change from one step to the next")


class Bin(BaseModel):
    wind_speed: float
    power: float
    n: int
    p10: float
    p50: float
    p90: float


class PowerCurveDocument(BaseModel):
    unit: str
    resolution: str
    speed: Literal["measured", "forecast"] = Field(description="The forecast speed stands in where none is measured")
    points: list[Bin]


def _studied(
    caller: Reader,
    asset: ReadableAsset,
    service: Service,
    now: Now,
    start: Time = "1850-01-02",
    end: Time = "2099-12-31",
    resolution: Resolution | None = None,
) -> tuple[History, Period]:
    asset.require_data()
    with service.database.read() as connection:
        stations = stations_of(connection, asset, caller)
        return studied(connection, asset, stations, *bounds(start, end, asset.site.clock), resolution, now)


Studied = Annotated[tuple[History, Period], Depends(_studied)]


@router.get("/assets/{id}/statistics", response_model=Listing[Statistics])
def show_statistics(data: Studied, page: Paging) -> Response:
    """Of the target and each input, cleaned and on the asset's step."""
    items = statistics_of(*data)
    return page.answer(page.of(items), total=len(items))


@router.get("/assets/{id}/correlations", response_model=Listing[Correlation])
def show_correlations(data: Studied, page: Paging, max_lag: Annotated[int, Query(ge=0, le=400)] = 30) -> Response:
    """Each input against the target and against its change, by lag."""
    items = correlations_of(*data, max_lag)
    return page.answer(page.of(items), total=len(items))


@router.get("/assets/{id}/power-curve", response_model=PowerCurveDocument)
def show_power_curve(data: Studied, request: Request) -> Response:
    """Power in bins of 0.5 m/s, without stops, outages and invalid values."""
    return table(request, curve_of(*data), "points")


@router.get("/assets/{id}/readings", response_model=Points)
def show_readings(
    asset: ReadableAsset,
    request: Request,
    service: Service,
    now: Now,
    start: Time = "1850-01-02",
    end: Time = "2099-12-31",
    resolution: Resolution | None = None,
    as_of: Annotated[str | None, Query(description="The values as they stood then, before later corrections")] = None,
) -> Response:
    """What is stored, with `flags` on suspect values; or, with `resolution`, the clean series that models see."""
    period = bounds(start, end, asset.site.clock)
    moment = past_instant("as_of", as_of, asset.site.clock, now) if as_of else None
    # The answer follows from these alone, so a caller who has it is told so without a reading being read.
    facts = (request.app.version, asset.key, asset.revision, period, resolution, moment, wants_csv(request))
    tag = {} if asset.parts else {"ETag": etag_of(repr(facts).encode())}
    if tag and holds(request.headers, tag["ETag"]):
        return Response(status_code=304, headers=tag)
    with service.database.read() as connection:
        points = points_of(connection, asset, *period, resolution, now=now, as_of=moment)
    response = points.answer(request)
    response.headers.update(tag)
    return response
