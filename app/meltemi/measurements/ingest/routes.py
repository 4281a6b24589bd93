from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from meltemi import clock
from meltemi.access.guards import Writer
from meltemi.access.keys import Caller
from meltemi.assets.guards import WritableAsset, visible
from meltemi.measurements.ingest.fleets import fleet_deliveries, fleet_parts
from meltemi.measurements.ingest.grouping import group_commit
from meltemi.measurements.ingest.intake import (
    Delivery,
    by_asset,
    deliveries_of,
    joined_receipt,
    previews,
    store,
    with_kept_units,
)
from meltemi.measurements.ingest.schemas import (
    FleetOptions,
    OfFleetReadings,
    OfFleetWeather,
    OfWeather,
    Receipt,
)
from meltemi.measurements.ingest.uploads import OPTION_DOCS, Upload, Uploaded, body_docs, upload_of
from meltemi.reader.batch import Window
from meltemi.reader.options import ReadOptions
from meltemi.reader.plain import read_plain
from meltemi.web import (
    Document,
    NameInPath,
    Now,
    Service,
    answer,
    deployment_of,
)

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
        return by_asset(deliveries, previews(service.database, deliveries))
    with service.database.write() as connection:
        deliveries = with_kept_units(connection, deliveries, keep=True)
        changed = store(connection, deliveries)
    return by_asset(deliveries, [each.receipt(count) for each, count in zip(deliveries, changed, strict=True)])


def _accept_fleet(
    service: Service, caller: Caller, upload: Upload, options: FleetOptions, *, forecasts: bool, now: int
) -> Response:
    with service.database.read() as connection:
        parts = fleet_parts(connection, caller, upload.table(options), options)
    return answer(joined_receipt(_accept(service, fleet_deliveries(parts, forecasts=forecasts, now=now), options)))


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
        deliveries = deliveries_of(upload.table(options), asset, options, forecasts=False, now=now)
        together.remember(asset)
        return answer(_accept(service, deliveries, options)[asset.id])

    return await run_in_threadpool(alone)


@router.post("/assets/{id}/weather-forecasts", response_model=Receipt, openapi_extra=body_docs([WEATHER]))
def push_weather(asset: WritableAsset, upload: Uploaded, options: OfWeather, service: Service, now: Now) -> Response:
    """Weather, planned pumping, or any other input that is known ahead. `issued_at` is when the run reached you."""
    deliveries = deliveries_of(upload.table(options), asset, options, forecasts=True, now=now)
    return answer(_accept(service, deliveries, options)[asset.id])


@router.post("/readings", response_model=Receipt, openapi_extra=body_docs([{"asset": "island", **READING}]))
def push_fleet_readings(
    caller: Writer, upload: Uploaded, options: OfFleetReadings, service: Service, now: Now
) -> Response:
    """Readings of many assets at once."""
    return _accept_fleet(service, caller, upload, options, forecasts=False, now=now)


@router.post("/weather-forecasts", response_model=Receipt, openapi_extra=body_docs([{"asset": "island", **WEATHER}]))
def push_fleet_weather(
    caller: Writer, upload: Uploaded, options: OfFleetWeather, service: Service, now: Now
) -> Response:
    """Weather forecasts for many assets at once."""
    return _accept_fleet(service, caller, upload, options, forecasts=True, now=now)
