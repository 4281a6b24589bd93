import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from meltemi.access.guards import Reader
from meltemi.assets.guards import ReadableAsset, visible
from meltemi.assets.store import Asset
from meltemi.forecasts.documents import View, render, render_stored
from meltemi.forecasts.requested import fulfil
from meltemi.forecasts.schemas import DayAheadDocument, ForecastDocument, ForecastRequest
from meltemi.forecasts.serving import answering
from meltemi.web import Name, Now, Service, Time, bounds, past_instant, wants_csv
from meltemi_models.issuing import check_period
from meltemi_models.periods import day_number
from meltemi_models.site import Resolution

router = APIRouter(tags=["Forecasts"])
Day = Annotated[
    datetime.date | None,
    Query(
        ge=datetime.date(1850, 1, 2), le=datetime.date(2099, 12, 31), description="The delivery day; default: tomorrow"
    ),
]
AsOf = Annotated[str | None, Query(description="Answer with the forecast that stood at this past time")]


def _response(content: bytes, *, csv: bool, status: int = 200) -> Response:
    return Response(content, status, media_type="text/csv" if csv else "application/json")


def _serve(service: Service, asset: Asset, view: View, *, now: int, as_of: int | None, keep: bool = False) -> Response:
    found = answering(service, asset, view.own, now=now, as_of=as_of, keep=keep)
    content = render_stored(service, asset, found, view) if isinstance(found, str) else render(asset, found, view)
    return _response(content, csv=view.csv)


@router.get("/forecast/day-ahead", response_model=DayAheadDocument)
def day_ahead(
    caller: Reader,
    request: Request,
    service: Service,
    now: Now,
    asset: Name,
    date: Day = None,
    as_of: AsOf = None,
    resolution: Resolution | None = None,
) -> Response:
    """One delivery day. It is the newest stored forecast; if that is missing or outdated, one is issued first."""
    found = visible(service, asset, caller)
    moment = past_instant("as_of", as_of, found.site.clock, now) if as_of else None
    tomorrow = found.site.market.days.number(now if moment is None else moment) + 1
    day = day_number(date) if date else tomorrow
    view = View.of_day(found, day, resolution, csv=wants_csv(request))
    if day > tomorrow and moment is None:
        check_period(found.site, now, view.own, "date")
    return _serve(service, found, view, now=now, as_of=moment, keep=day == tomorrow)


@router.get("/forecast", response_model=ForecastDocument)
def any_period(
    caller: Reader,
    request: Request,
    service: Service,
    now: Now,
    asset: Name,
    start: Time,
    end: Time,
    as_of: AsOf = None,
    resolution: Resolution | None = None,
) -> Response:
    """Any period. One that no stored forecast covers is computed, and not stored."""
    found = visible(service, asset, caller)
    view = View.of(found, *bounds(start, end, found.site.clock), resolution, csv=wants_csv(request))
    return _serve(
        service, found, view, now=now, as_of=past_instant("as_of", as_of, found.site.clock, now) if as_of else None
    )


@router.post("/assets/{id}/forecasts", status_code=201, response_model=ForecastDocument)
def compute_forecast(
    caller: Reader, asset: ReadableAsset, body: ForecastRequest, request: Request, service: Service, now: Now
) -> Response:
    """Compute one afresh. A scenario needs a read key; anything else is stored, and needs an admin key."""
    if body.scenario is None:
        caller.require("admin")
    csv = wants_csv(request)
    return _response(fulfil(service, asset, body, now=now, csv=csv), csv=csv, status=201)
