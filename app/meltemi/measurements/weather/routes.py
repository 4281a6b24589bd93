from fastapi import APIRouter, Request, Response

from meltemi.access.guards import Reader
from meltemi.assets.guards import ReadableAsset
from meltemi.assets.store import stations_of
from meltemi.measurements.readings.schemas import Points
from meltemi.measurements.weather.feed import credits_of
from meltemi.measurements.weather.points import weather_points
from meltemi.web import (
    Now,
    Service,
    Time,
    bounds,
    table,
)

router = APIRouter(tags=["Data"])


@router.get("/assets/{id}/weather-forecasts", response_model=Points)
def show_weather(
    caller: Reader, asset: ReadableAsset, request: Request, service: Service, now: Now, start: Time, end: Time
) -> Response:
    """The forecast inputs that models see: for a day that has passed, what its gate saw; else the newest."""
    with service.database.read() as connection:
        stations = stations_of(connection, asset, caller)
        points = weather_points(connection, asset, stations, *bounds(start, end, asset.site.clock), now=now)
    return table(request, {"points": points, "notes": credits_of([asset, *stations])}, "points")
