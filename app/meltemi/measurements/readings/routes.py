from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from meltemi.assets.guards import ManagedAsset, ReadableAsset
from meltemi.measurements.readings.points import points_of
from meltemi.measurements.readings.schemas import Deleted, Points
from meltemi.measurements.readings.store import delete_readings
from meltemi.web import (
    Now,
    Service,
    Time,
    answer,
    bounds,
    etag_of,
    holds,
    table,
    wants_csv,
)
from meltemi_models.site import Resolution, VariableName

router = APIRouter(tags=["Data"])


@router.get("/assets/{id}/readings", response_model=Points)
def show_readings(
    asset: ReadableAsset,
    request: Request,
    service: Service,
    now: Now,
    start: Time = "1850-01-02",
    end: Time = "2099-12-31",
    resolution: Resolution | None = None,
) -> Response:
    """What is stored, with `flags` on suspect values; or, with `resolution`, the clean series that models see."""
    period = bounds(start, end, asset.site.clock)
    # The answer follows from these alone, so a caller who has it is told so without a reading being read.
    facts = (request.app.version, asset.key, asset.revision, period, resolution, wants_csv(request))
    tag = {} if asset.parts else {"ETag": etag_of(repr(facts).encode())}
    if tag and holds(request.headers, tag["ETag"]):
        return Response(status_code=304, headers=tag)
    with service.database.read() as connection:
        points = points_of(connection, asset, *period, resolution, now=now)
    response = table(request, {"points": points}, "points")
    response.headers.update(tag)
    return response


@router.delete("/assets/{id}/readings", response_model=Deleted)
def remove_readings(
    asset: ManagedAsset,
    service: Service,
    start: Time,
    end: Time,
    variable: Annotated[list[VariableName] | None, Query()] = None,
) -> Response:
    """Delete the readings of a period: all of them, or those of the variables named."""
    with service.database.write() as connection:
        deleted = delete_readings(connection, asset, *bounds(start, end, asset.site.clock), variable or [])
    return answer({"deleted": deleted})
