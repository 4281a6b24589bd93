"""The tabs of an asset."""

from dataclasses import replace
from typing import Annotated
from zoneinfo import available_timezones

from fastapi import APIRouter, Depends, Query, Request, Response

from meltemi.assets.guards import visible
from meltemi.assets.store import Asset
from meltemi.console.accuracy import accuracy_view
from meltemi.console.backtest import backtest_view
from meltemi.console.data import data_view
from meltemi.console.dispatch import LISTED_SUBMISSIONS, Drafted, dispatch_view
from meltemi.console.explanation import Comparison
from meltemi.console.forecast import forecast_view
from meltemi.console.issues import Chosen, GivenDay, IssueQuery, as_file
from meltemi.console.limit import Drawn
from meltemi.console.log import Filtered, log_view
from meltemi.console.pumping import Pumping, pumping_view
from meltemi.console.rendering import PageRoute, Text, Visitor, download, page
from meltemi.forecasts.records import Source
from meltemi.jobs.queue import list_jobs
from meltemi.measurements.analysis.series import points_of
from meltemi.measurements.readings.held_feeds import held_feeds
from meltemi.metrics.alerts import alerts_of
from meltemi.metrics.scoring import ScoreQuery
from meltemi.metrics.states import states_of
from meltemi.problems import NotFound
from meltemi.submissions.store import list_submissions
from meltemi.training.champion import champion_at
from meltemi.training.findings import list_models
from meltemi.web import Document, Name, NameInPath, Now, Service, as_csv, bounds
from meltemi_models.basics.periods import date_of
from meltemi_models.catalog import CATALOG

router = APIRouter(prefix="/console/assets/{id}", route_class=PageRoute, include_in_schema=False)
LISTED_VERSIONS = 10


def _asset(caller: Visitor, id: NameInPath, service: Service) -> Asset:
    return visible(service, id, caller)


Shown = Annotated[Asset, Depends(_asset)]


def _frame(request: Request, caller: Visitor, asset: Shown, service: Service, now: Now) -> Document:
    """What stands above every tab of an asset."""
    with service.database.read() as connection:
        alerts = alerts_of(connection, states_of(connection, [asset], caller, now), now)
        trainings = list_jobs(connection, caller, limit=3, offset=0, asset=asset.id, kind="train")
    settings, text = asset.document(caller), asset.site.clock.text
    frame = {"caller": caller, "asset": asset, "site": asset.site, "settings": settings, "text": text}
    request.state.frame = frame = frame | {"alerts": alerts, "trainings": trainings}
    return frame


Frame = Annotated[Document, Depends(_frame)]


@router.get("")
def forecast(
    caller: Visitor,
    asset: Shown,
    frame: Frame,
    service: Service,
    now: Now,
    chosen: Chosen,
    limit: Drawn,
    asked: Pumping,
    against: Comparison | None = None,
) -> Response:
    if asset.site.is_station:
        return data(caller, asset, frame, service, now)
    view = forecast_view(service, asset, caller, chosen, limit, against, now)
    if view.get("pumps"):
        view["pumping"] = pumping_view(service, asset, caller, view["pumps"], asked, now)
    return page("forecast", chosen=chosen, limit=limit, **frame, **view)


@router.get("/dispatch")
def dispatch(asset: Shown, frame: Frame, service: Service, now: Now, form: Drafted, date: GivenDay = None) -> Response:
    return page("dispatch", form=form, **frame, **dispatch_view(service, asset, IssueQuery(date), form, now))


@router.get("/backtest")
def backtest(caller: Visitor, asset: Shown, frame: Frame, service: Service, now: Now) -> Response:
    asset.require_forecasts()
    with service.database.read() as connection:
        return page("backtest", **frame, **backtest_view(connection, asset, caller, now))


@router.get("/log")
def log(caller: Visitor, asset: Shown, frame: Frame, service: Service, wanted: Filtered) -> Response:
    with service.database.read() as connection:
        return page("log", **frame, **log_view(connection, caller, replace(wanted, asset=asset.id)))


@router.get("/accuracy")
def accuracy(
    asset: Shown,
    frame: Frame,
    service: Service,
    now: Now,
    start: Text = None,
    end: Text = None,
    source: Source = "live",
) -> Response:
    with service.database.read() as connection:
        view = accuracy_view(connection, asset, ScoreQuery(start, end, source), now)
    return page("accuracy", source=source, start=start, end=end, **frame, **view)


@router.get("/data")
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


@router.get("/models")
def models(caller: Visitor, asset: Shown, frame: Frame, service: Service, now: Now) -> Response:
    with service.database.read() as connection:
        champion = champion_at(connection, asset, now)
        listed = list_models(connection, asset, champion, caller, LISTED_VERSIONS)
    methods = {name: entry for name, entry in CATALOG.items() if asset.site.kind in entry.classes}
    return page("models", champion=champion, models=listed, methods=methods, **frame)


@router.get("/settings")
def settings(caller: Visitor, asset: Shown, frame: Frame, service: Service) -> Response:
    caller.require("admin")
    with service.database.read() as connection:
        held = held_feeds(connection, asset)
    return page("settings", held_feeds=held, zones=sorted(available_timezones()), **frame)


@router.get("/forecast.csv")
def forecast_file(asset: Shown, service: Service, now: Now, chosen: Chosen, whole: bool = False) -> Response:
    document = (chosen.listed if whole else chosen.document)(service, asset, now)
    day = document["start"][:10] if whole or chosen.replay else date_of(chosen.day(asset, now)).isoformat()
    marks = ["replay"] * bool(chosen.replay) + ["onwards"] * whole + ["at-gate"] * (chosen.issue == "gate")
    return download(as_file(document), "-".join([asset.id, day, *marks]))


@router.get("/submission.csv")
def submission_file(asset: Shown, service: Service, now: Now, submission: Name, date: GivenDay = None) -> Response:
    with service.database.read() as connection:
        made = list_submissions(connection, asset, IssueQuery(date).day(asset, now), limit=LISTED_SUBMISSIONS)
    for each in made:
        if each["id"] == submission:
            return download(as_file(each), f"{asset.id}-{each['date']}-submitted")
    raise NotFound("There is no such submission.")


@router.get("/readings.csv")
def readings_file(asset: Shown, service: Service, now: Now, start: str, end: str) -> Response:
    first, stop = bounds(start, end, asset.site.clock)
    with service.database.read() as connection:
        points = points_of(connection, asset, first, stop, None, now=now)
    days = (asset.site.clock.text(moment)[:10] for moment in (first, stop - 1))
    return download(as_csv(points), "-".join([asset.id, "readings", *days]))
