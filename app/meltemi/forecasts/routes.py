import re
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from meltemi import clock
from meltemi.access.guards import Reader
from meltemi.assets.guards import ReadableAsset, Tags, visible
from meltemi.assets.store import list_assets
from meltemi.forecasts.answers import stored_document
from meltemi.forecasts.day_ahead import DayAheadQuery, answers
from meltemi.forecasts.documents import encoded, rendered
from meltemi.forecasts.fleet import fleet_day
from meltemi.forecasts.fleet_table import MEDIA_TYPES, Format, encoded_fleet
from meltemi.forecasts.options import OPTION_DOCS, Options
from meltemi.forecasts.presentation import Presentation
from meltemi.forecasts.requested import fulfil
from meltemi.forecasts.schemas import DayAheadDocument, DeliveryDate, FleetDocument, ForecastDocument, ForecastRequest
from meltemi.forecasts.serving import answering
from meltemi.web import Name, NameInPath, Now, Service, Time, bounds, etag_of, past_instant, wants_csv
from meltemi_models.basics.kinds import KindName
from meltemi_models.basics.periods import clock as zone_clock
from meltemi_models.basics.periods import day_number

router = APIRouter(tags=["Forecasts"])
Day = Annotated[DeliveryDate | None, Query(description="The delivery day; default: tomorrow")]
AsOf = Annotated[str | None, Query(description="Answer with the forecast and adjustments that stood at this past time")]


def _response(content: bytes, *, csv: bool, status: int = 200) -> Response:
    response = Response(content, status, media_type="text/csv" if csv else "application/json")
    if content.startswith(b'{"id":null'):
        # Computed anew for each request, so its issue time alone is no news.
        response.headers["ETag"] = "W/" + etag_of(re.sub(rb'"issued_at":"[^"]*"', b"", content, count=1))
    return response


@router.get("/forecast/day-ahead", response_model=DayAheadDocument, openapi_extra=OPTION_DOCS)
async def day_ahead(caller: Reader, request: Request, asset: Name, date: Day = None, as_of: AsOf = None) -> Response:
    """One delivery day. It is the newest stored forecast; if that is missing or outdated, one is issued first."""
    query = DayAheadQuery(asset, date, as_of, Options.of_query(request.query_params), wants_csv(request))
    return _response(await answers.to(query, request.app.state.deployment, caller, clock.now()), csv=query.csv)


@router.get("/forecast", response_model=ForecastDocument, openapi_extra=OPTION_DOCS)
def any_period(
    caller: Reader,
    request: Request,
    service: Service,
    now: Now,
    asset: Name,
    start: Time,
    end: Time,
    as_of: AsOf = None,
) -> Response:
    """Any period. One that no stored forecast covers is computed, and not stored."""
    found, options, csv = visible(service, asset, caller), Options.of_query(request.query_params), wants_csv(request)
    view = Presentation.of(found, *bounds(start, end, found.site.clock), options)
    moment = past_instant("as_of", as_of, found.site.clock, now) if as_of else None
    answer = answering(service, found, view.own, now=now, as_of=moment)
    return _response(rendered(service, found, answer, view, csv=csv), csv=csv)


@router.get("/forecasts/{id}", response_model=ForecastDocument, openapi_extra=OPTION_DOCS)
def stored_forecast(caller: Reader, id: NameInPath, request: Request, service: Service) -> Response:
    """Any stored forecast, whole. The newest has the adjustments that stand, and an earlier one those of its issue."""
    document, csv = stored_document(service, id, caller, Options.of_query(request.query_params)), wants_csv(request)
    return _response(encoded(document, csv=csv), csv=csv)


@router.post("/assets/{id}/forecasts", status_code=201, response_model=ForecastDocument, openapi_extra=OPTION_DOCS)
def compute_forecast(
    caller: Reader, asset: ReadableAsset, body: ForecastRequest, request: Request, service: Service, now: Now
) -> Response:
    """Compute one afresh, with a write key. A scenario needs a read key, and a replay or a named model an admin's."""
    if body.scenario is None:
        caller.require("admin" if body.issued_at or body.model else "write")
    document = fulfil(service, asset, caller, body, Options.of_query(request.query_params), now=now)
    csv = wants_csv(request)
    return _response(encoded(document, csv=csv), csv=csv, status=201)


@router.get(
    "/fleet/day-ahead",
    response_model=FleetDocument,
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
    openapi_extra=OPTION_DOCS,
)
def fleet_day_ahead(
    caller: Reader,
    request: Request,
    service: Service,
    now: Now,
    tag: Tags = (),
    kind: KindName | None = None,
    date: Day = None,
    as_of: Annotated[str | None, Query(description="As it stood at this past time; without an offset, in UTC")] = None,
    format: Annotated[Format | None, Query(description="Default: what the `Accept` header asks for")] = None,
) -> Response:
    """Every asset's day in one long table. The header `Meltemi-Missing` counts the assets that have no forecast."""
    options = Options.of_query(request.query_params)
    moment = past_instant("as_of", as_of, zone_clock("UTC"), now) if as_of else None
    with service.database.read() as connection:
        listed = list_assets(connection, caller, tag)
    chosen = [asset for asset in listed if not asset.site.is_station and kind in (None, asset.site.kind)]
    fleet = fleet_day(service, chosen, day_number(date) if date else None, options, now=now, as_of=moment)
    form = format or (
        "parquet" if "parquet" in request.headers.get("accept", "") else "csv" if wants_csv(request) else "json"
    )
    headers = {"Meltemi-Missing": str(len(fleet.missing))}
    return Response(encoded_fleet(fleet, form), media_type=MEDIA_TYPES[form], headers=headers)
