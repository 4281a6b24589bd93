from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from meltemi.access.guards import Admin, Reader
from meltemi.assets.guards import ManagedAsset, ReadableAsset
from meltemi.assets.store import Asset, stations_of
from meltemi.events.log import record
from meltemi.measurements.readings.schemas import Points
from meltemi.measurements.weather.feed import credits_of
from meltemi.measurements.weather.points import weather_points
from meltemi.measurements.weather.runs import delete_runs, issued, list_runs
from meltemi.measurements.weather.schemas import DeletedRuns, Run
from meltemi.problems import Invalid
from meltemi.web import Listing, Now, Paging, Service, Time, bounds, instant
from meltemi_models.site import Line, VariableName

router = APIRouter(tags=["Data"])


@router.get("/assets/{id}/weather-forecasts", response_model=Points)
def show_weather(
    caller: Reader, asset: ReadableAsset, request: Request, service: Service, now: Now, start: Time, end: Time
) -> Response:
    """The forecast inputs that models see: for a day that has passed, what its gate saw; else the newest."""
    with service.database.read() as connection:
        stations = stations_of(connection, asset, caller)
        points = weather_points(connection, asset, stations, *bounds(start, end, asset.site.clock), now=now)
    return points.answer(request, notes=credits_of([asset, *stations]))


@router.get("/assets/{id}/weather-runs", response_model=Listing[Run])
def show_runs(
    asset: ReadableAsset,
    page: Paging,
    service: Service,
    issued_from: Time = "1850-01-02",
    issued_to: Time = "2099-12-31",
    source: Line | Literal[""] | None = None,
) -> Response:
    """The asset's own runs, the newest first."""
    chosen = issued(*_issue_times(asset, issued_from, issued_to), source)
    with service.database.read() as connection:
        runs, total = list_runs(connection, asset, chosen, limit=page.limit, offset=page.offset)
    return page.answer([run.model_dump() for run in runs], total=total)


@router.delete("/assets/{id}/weather-forecasts")
def remove_runs(
    caller: Admin,
    asset: ManagedAsset,
    service: Service,
    now: Now,
    issued_from: Time,
    issued_to: Time,
    source: Line | Literal[""] | None = None,
    variable: Annotated[list[VariableName] | None, Query()] = None,
) -> DeletedRuns:
    """Delete the runs issued in a period, or only the variables named. The same time twice names one issue.

    The forecast is then renewed, and so are the models that were fitted on those runs.
    """
    start, end = _issue_times(asset, issued_from, issued_to)
    with service.database.write() as connection:
        gone = delete_runs(connection, asset, issued(start, end, source), variable or ())
        if gone.deleted:
            text = asset.site.clock.text
            chosen = {"start": text(start), "end": text(end), "variables": variable, "source": source}
            data = {"what": "weather", "deleted": gone.values, "runs": gone.deleted} | chosen
            record(connection, "data.deleted", data, asset=asset, actor=caller, now=now)
    return gone


def _issue_times(asset: Asset, issued_from: str, issued_to: str) -> tuple[int, int]:
    start = instant("issued_from", issued_from, asset.site.clock)
    end = instant("issued_to", issued_to, asset.site.clock)
    if end < start:
        raise Invalid.field("issued_to", "must not be before issued_from")
    return start, max(end, start + 1)
