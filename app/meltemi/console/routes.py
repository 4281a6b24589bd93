import datetime
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated
from zoneinfo import available_timezones

import orjson
from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import FileResponse
from pydantic import BeforeValidator

from meltemi.assets.guards import Tags, visible
from meltemi.assets.store import Asset
from meltemi.console.accuracy import accuracy_view
from meltemi.console.data import data_view
from meltemi.console.fleet import fleet_view
from meltemi.console.forecast import chosen_record, forecast_view, what_if
from meltemi.console.rendering import PageRoute, Visitor, page
from meltemi.forecasts.documents import Presentation, render
from meltemi.forecasts.records import Source
from meltemi.jobs.queue import list_jobs
from meltemi.measurements.analysis.series import points_of
from meltemi.measurements.readings.held_feeds import held_feeds
from meltemi.metrics.alerts import alerts_of
from meltemi.metrics.scoring import ScoreQuery
from meltemi.metrics.states import states_of
from meltemi.problems import NotFound
from meltemi.training.champion import champion_at
from meltemi.training.findings import list_models
from meltemi.web import Document, Name, NameInPath, Now, Service, as_csv, bounds
from meltemi_models.catalog import CATALOG

router = APIRouter(route_class=PageRoute, include_in_schema=False)
LISTED_VERSIONS = 10
# A form sends a field that was left empty as an empty text.
Given = BeforeValidator(lambda text: text or None)
Text = Annotated[str | None, Given]
Day = Annotated[
    Annotated[datetime.date, Query(ge=datetime.date(1850, 1, 2), le=datetime.date(2099, 12, 31))] | None, Given
]


def _asset(caller: Visitor, id: NameInPath, service: Service) -> Asset:
    return visible(service, id, caller)


Shown = Annotated[Asset, Depends(_asset)]


def _frame(caller: Visitor, asset: Shown, service: Service, now: Now) -> Document:
    """What stands above every tab of an asset."""
    with service.database.read() as connection:
        alerts = alerts_of(connection, states_of(connection, [asset], caller, now), now)
        trainings = list_jobs(connection, caller, limit=3, offset=0, asset=asset.id, kind="train")
    settings, text = asset.document(caller), asset.site.clock.text
    return {"caller": caller, "asset": asset, "site": asset.site, "settings": settings, "text": text} | {
        "alerts": alerts,
        "trainings": trainings,
    }


Frame = Annotated[Document, Depends(_frame)]


@router.get("/")
def fleet(
    caller: Visitor,
    service: Service,
    now: Now,
    q: str = "",
    p: Annotated[int, Query(ge=1, le=10**6)] = 1,
    tag: Tags = (),
) -> Response:
    with service.database.read() as connection:
        view = fleet_view(connection, caller, q, tag, p, now)
    return page("fleet", caller=caller, now=now, search=q, chosen_tags=tag, number=p, **view)


@router.get("/console/new")
def new_asset(caller: Visitor) -> Response:
    caller.require("admin")
    return page("new", caller=caller, settings={}, zones=sorted(available_timezones()))


@router.get("/console/assets/{id}")
def forecast(
    caller: Visitor,
    asset: Shown,
    frame: Frame,
    service: Service,
    now: Now,
    date: Day = None,
    replay: Name | None = None,
    pumping: Annotated[float | None, Query(ge=0, le=1000)] = None,
) -> Response:
    if asset.site.is_station:
        return data(caller, asset, frame, service, now)
    view = forecast_view(service, asset, caller, date, replay, now)
    supposed = (
        what_if(service, asset, caller, view["pumps"], pumping, now)
        if pumping is not None and view.get("pumps")
        else None
    )
    return page("forecast", date=date, replay=replay, pumping=pumping, what_if=supposed, **frame, **view)


@router.get("/console/assets/{id}/accuracy")
def accuracy(
    caller: Visitor,
    asset: Shown,
    frame: Frame,
    service: Service,
    now: Now,
    start: Text = None,
    end: Text = None,
    source: Source = "live",
) -> Response:
    with service.database.read() as connection:
        view = accuracy_view(connection, asset, caller, ScoreQuery(start, end, source), now)
    return page("accuracy", source=source, start=start, end=end, **frame, **view)


@router.get("/console/assets/{id}/data")
def data(
    caller: Visitor,
    asset: Shown,
    frame: Frame,
    service: Service,
    now: Now,
    start: Text = None,
    end: Text = None,
    runs: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> Response:
    with service.database.read() as connection:
        return page("data", **frame, **data_view(connection, asset, caller, start, end, now, runs))


@router.get("/console/assets/{id}/models")
def models(caller: Visitor, asset: Shown, frame: Frame, service: Service, now: Now) -> Response:
    with service.database.read() as connection:
        champion = champion_at(connection, asset, now)
        listed = list_models(connection, asset, champion, caller, LISTED_VERSIONS)
    methods = {name: entry for name, entry in CATALOG.items() if asset.site.kind in entry.classes}
    return page("models", champion=champion, models=listed, methods=methods, **frame)


@router.get("/console/assets/{id}/settings")
def settings(caller: Visitor, asset: Shown, frame: Frame, service: Service) -> Response:
    caller.require("admin")
    with service.database.read() as connection:
        held = held_feeds(connection, asset)
    return page("settings", held_feeds=held, zones=sorted(available_timezones()), **frame)


def _download(content: bytes, name: str) -> Response:
    return Response(
        content, media_type="text/csv", headers={"Content-Disposition": f'attachment; filename="{name}.csv"'}
    )


@router.get("/console/assets/{id}/forecast.csv")
def forecast_file(asset: Shown, service: Service, now: Now, date: Day = None, replay: Name | None = None) -> Response:
    record = chosen_record(service, asset, date, replay, now)
    period = record.forecast.period
    points = orjson.loads(render(asset, record, Presentation(period, period)))["points"]
    return _download(as_csv([point | {"unit": asset.site.unit} for point in points]), f"{asset.id}-forecast")


@router.get("/console/assets/{id}/readings.csv")
def readings_file(asset: Shown, service: Service, now: Now, start: str, end: str) -> Response:
    with service.database.read() as connection:
        points = points_of(connection, asset, *bounds(start, end, asset.site.clock), None, now=now)
    return _download(as_csv(points), f"{asset.id}-readings")


@router.get("/console/static/{name}")
def static_file(name: str) -> Response:
    """Open to all, since the sign-in page needs them. Plotly's script comes from its Python package."""
    if name == "plotly.js" and (plotly := find_spec("plotly")) and plotly.origin:
        path = Path(plotly.origin).parent / "package_data" / "plotly.min.js"
        return FileResponse(path, headers={"Cache-Control": "max-age=86400"})
    for own in files("meltemi.console").joinpath("static").iterdir():
        if own.name == name:
            return FileResponse(str(own))
    raise NotFound("There is no such file.")
