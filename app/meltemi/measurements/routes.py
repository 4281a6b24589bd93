from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from meltemi import clock
from meltemi.access.guards import Reader, Writer
from meltemi.access.keys import Caller
from meltemi.assets.guards import ManagedAsset, ReadableAsset, WritableAsset, visible
from meltemi.assets.store import find_asset, stations_of
from meltemi.measurements.availability import AvailabilityEntry, add_entry, delete_entry, list_entries
from meltemi.measurements.feed import credits_of
from meltemi.measurements.grouping import group_commit
from meltemi.measurements.intake import Delivery, by_asset, joined_receipt, store
from meltemi.measurements.points import points_of, weather_points
from meltemi.measurements.quality import quality_of
from meltemi.measurements.readings import delete_readings
from meltemi.measurements.schemas import Deleted, Fleet, FleetOptions, Options, Points, Quality, Receipt, StoredEntry
from meltemi.measurements.uploads import OPTION_DOCS, Upload, Uploaded, body_docs, upload_of
from meltemi.reader.batch import Window
from meltemi.reader.options import ReadOptions
from meltemi.reader.plain import read_plain
from meltemi.web import (
    Document,
    Listing,
    NameInPath,
    Now,
    Paging,
    Service,
    Time,
    answer,
    bounds,
    deployment_of,
    etag_of,
    holds,
    table,
    wants_csv,
)
from meltemi_models.site import Resolution, VariableName

router = APIRouter(tags=["Data"])
READING: dict[str, object] = {"time": "2026-07-15T10:00:00+03:00", "load": 412.3, "temperature": 31.5}
WEATHER: dict[str, object] = {
    "issued_at": "2026-07-14T06:00:00Z",
    "time": "2026-07-15T10:00:00+03:00",
    "temperature": 32.0,
}


def _accept(service: Service, deliveries: list[Delivery], options: ReadOptions) -> dict[str, Document]:
    """All or nothing."""
    if options.dry_run:
        return {each.asset.id: each.receipt(None) for each in deliveries}
    with service.database.write() as connection:
        changed = store(connection, deliveries)
    return {each.asset.id: each.receipt(count) for each, count in zip(deliveries, changed, strict=True)}


def _accept_fleet(
    service: Service, caller: Caller, upload: Upload, options: FleetOptions, *, forecasts: bool, now: int
) -> Response:
    with service.database.read() as connection:
        parts = [
            (find_asset(connection, name, caller), part)
            for name, part in by_asset(upload.table(options), options.asset_from)
        ]
    deliveries = [Delivery.read(part, asset, options, forecasts=forecasts, now=now) for asset, part in parts]
    return answer(joined_receipt(_accept(service, deliveries, options)))


@router.post("/assets/{id}/readings", response_model=Receipt, openapi_extra=body_docs([READING]) | OPTION_DOCS)
async def push_readings(caller: Writer, id: NameInPath, request: Request) -> Response:
    """Answers after the commit. A batch that is sent again changes nothing, and a new value for a time corrects it."""
    # The busiest route, so it fetches for itself what others take as dependencies.
    service, now, upload = await deployment_of(request), clock.now(), await upload_of(request)
    together = group_commit(service)
    if (
        (asset := together.assets.get(id))
        and caller.sees(id)
        and not upload.encoded
        and not request.scope["query_string"]
    ):
        batch = read_plain(upload.body, asset.site, Window.of(asset.site, now, forecasts=False))
        if batch and (changed := await together.store(delivery := Delivery(asset, batch, now))) is not None:
            return answer(delivery.receipt(changed))

    def alone() -> Response:
        if caller.sees(id):
            together.assets.pop(id, None)
        asset, options = visible(service, id, caller), ReadOptions.of_query(request.query_params.multi_items())
        delivery = Delivery.read(upload.table(options), asset, options, forecasts=False, now=now)
        together.remember(asset)
        return answer(_accept(service, [delivery], options)[asset.id])

    return await run_in_threadpool(alone)


@router.post("/assets/{id}/weather-forecasts", response_model=Receipt, openapi_extra=body_docs([WEATHER]))
def push_weather(asset: WritableAsset, upload: Uploaded, options: Options, service: Service, now: Now) -> Response:
    """Weather, planned pumping, or any other input that is known ahead. `issued_at` is when the run reached you."""
    delivery = Delivery.read(upload.table(options), asset, options, forecasts=True, now=now)
    return answer(_accept(service, [delivery], options)[asset.id])


@router.post("/readings", response_model=Receipt, openapi_extra=body_docs([{"asset": "island", **READING}]))
def push_fleet_readings(caller: Writer, upload: Uploaded, options: Fleet, service: Service, now: Now) -> Response:
    """Readings of many assets at once."""
    return _accept_fleet(service, caller, upload, options, forecasts=False, now=now)


@router.post("/weather-forecasts", response_model=Receipt, openapi_extra=body_docs([{"asset": "island", **WEATHER}]))
def push_fleet_weather(caller: Writer, upload: Uploaded, options: Fleet, service: Service, now: Now) -> Response:
    """Weather forecasts for many assets at once."""
    return _accept_fleet(service, caller, upload, options, forecasts=True, now=now)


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


@router.get("/assets/{id}/weather-forecasts", response_model=Points)
def show_weather(
    caller: Reader, asset: ReadableAsset, request: Request, service: Service, now: Now, start: Time, end: Time
) -> Response:
    """The forecast inputs that models see: for a day that has passed, what its gate saw; else the newest."""
    with service.database.read() as connection:
        stations = stations_of(connection, asset, caller)
        points = weather_points(connection, asset, stations, *bounds(start, end, asset.site.clock), now=now)
    return table(request, {"points": points, "notes": credits_of([asset, *stations])}, "points")


@router.get("/assets/{id}/quality", response_model=Quality)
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
        report = quality_of(connection, asset, stations, *bounds(start, end, asset.site.clock), now=now)
    return table(request, report, "variables")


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


@router.post("/assets/{id}/availability", status_code=201, response_model=StoredEntry)
def add_availability(asset: WritableAsset, body: AvailabilityEntry, service: Service, now: Now) -> Response:
    """An outage or curtailment. Its readings are atypical, and its capacity caps later forecasts."""
    with service.database.write() as connection:
        return answer(add_entry(connection, asset, body, now=now), 201)


@router.get("/assets/{id}/availability", response_model=Listing[StoredEntry])
def show_availability(asset: ReadableAsset, page: Paging, service: Service) -> Response:
    with service.database.read() as connection:
        entries = list_entries(connection, asset)
    return page.answer(page.of(entries), total=len(entries))


@router.delete("/assets/{id}/availability/{entry}", status_code=204)
def remove_availability(asset: WritableAsset, entry: NameInPath, service: Service, now: Now) -> None:
    with service.database.write() as connection:
        delete_entry(connection, asset, entry, now=now)
