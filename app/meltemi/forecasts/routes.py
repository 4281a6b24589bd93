import datetime
import re
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from meltemi import clock
from meltemi.access.guards import Reader
from meltemi.assets.guards import ReadableAsset, visible
from meltemi.forecasts.day_ahead import DayAheadQuery, answers
from meltemi.forecasts.documents import Presentation, rendered
from meltemi.forecasts.requested import fulfil
from meltemi.forecasts.schemas import DayAheadDocument, ForecastDocument, ForecastRequest
from meltemi.forecasts.serving import answering
from meltemi.web import Name, Now, Service, Time, bounds, etag_of, past_instant, wants_csv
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
    response = Response(content, status, media_type="text/csv" if csv else "application/json")
    if content.startswith(b'{"id":null'):
        # Computed anew for each request, so its issue time alone is no news.
        response.headers["ETag"] = "W/" + etag_of(re.sub(rb'"issued_at":"[^"]*"', b"", content, count=1))
    return response


@router.get("/forecast/day-ahead", response_model=DayAheadDocument)
async def day_ahead(
    caller: Reader,
    request: Request,
    asset: Name,
    date: Day = None,
    as_of: AsOf = None,
    resolution: Resolution | None = None,
) -> Response:
    """One delivery day. It is the newest stored forecast; if that is missing or outdated, one is issued first."""
    question = DayAheadQuery(asset, date, as_of, resolution, wants_csv(request))
    return _response(await answers.to(question, request.app.state.deployment, caller, clock.now()), csv=question.csv)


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
    view = Presentation.of(found, *bounds(start, end, found.site.clock), resolution, csv=wants_csv(request))
    moment = past_instant("as_of", as_of, found.site.clock, now) if as_of else None
    content = rendered(service, found, answering(service, found, view.own, now=now, as_of=moment), view)
    return _response(content, csv=view.csv)


@router.post("/assets/{id}/forecasts", status_code=201, response_model=ForecastDocument)
def compute_forecast(
    caller: Reader, asset: ReadableAsset, body: ForecastRequest, request: Request, service: Service, now: Now
) -> Response:
    """Compute one afresh. A scenario needs a read key; anything else is stored, and needs an admin key."""
    if body.scenario is None:
        caller.require("admin")
    csv = wants_csv(request)
    return _response(fulfil(service, asset, caller, body, now=now, csv=csv), csv=csv, status=201)
