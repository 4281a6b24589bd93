"""The pages of the whole service, with those of an asset."""

from dataclasses import replace
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated
from zoneinfo import available_timezones

from fastapi import APIRouter, Query, Response
from fastapi.responses import FileResponse

from meltemi.access.keys import ROLES, list_keys
from meltemi.assets.guards import Tags
from meltemi.assets.store import list_assets
from meltemi.audit.reading import list_events
from meltemi.console import asset_routes
from meltemi.console.fleet import fleet_view
from meltemi.console.issues import IssueQuery
from meltemi.console.jobs import jobs_view
from meltemi.console.log import EVENT_TYPES, MAX_DOWNLOADED, Filtered, log_view
from meltemi.console.rendering import Given, PageRoute, Visitor, download, page
from meltemi.forecasts.fleet import fleet_day
from meltemi.forecasts.fleet_table import encoded_fleet
from meltemi.forecasts.options import PLAIN
from meltemi.jobs.queue import Kind
from meltemi.jobs.routes import Status
from meltemi.problems import NotFound
from meltemi.web import Name, Now, Service, as_csv
from meltemi.webhooks.store import list_webhooks

router = APIRouter(route_class=PageRoute, include_in_schema=False)
router.include_router(asset_routes.router)
PageNumber = Annotated[int, Query(ge=1, le=10**6)]
AssetName = Annotated[Name | None, Given]


@router.get("/")
def fleet(caller: Visitor, service: Service, now: Now, q: str = "", p: PageNumber = 1, tag: Tags = ()) -> Response:
    view = fleet_view(service, caller, q, tag, p, now)
    return page("fleet", caller=caller, now=now, search=q, chosen_tags=tag, number=p, **view)


@router.get("/console/fleet.csv")
def fleet_file(caller: Visitor, service: Service, now: Now, tag: Tags = ()) -> Response:
    with service.database.read() as connection:
        chosen = [asset for asset in list_assets(connection, caller, tag) if not asset.site.is_station]
    content = encoded_fleet(fleet_day(service, chosen, None, PLAIN, now=now, as_of=None), "csv")
    days = [IssueQuery().dates(asset, now)["day"].isoformat() for asset in chosen[:1]]
    return download(content, "-".join(["fleet", *days]))


@router.get("/console/new")
def new_asset(caller: Visitor) -> Response:
    caller.require("admin")
    return page("new", caller=caller, settings={}, zones=sorted(available_timezones()))


@router.get("/console/jobs")
def jobs(
    caller: Visitor,
    service: Service,
    now: Now,
    asset: AssetName = None,
    kind: Annotated[Kind | None, Given] = None,
    status: Annotated[Status | None, Given] = None,
    p: PageNumber = 1,
) -> Response:
    wanted = {"asset": asset, "kind": kind, "status": status}
    with service.database.read() as connection:
        view = jobs_view(connection, caller, wanted, p, now)
    return page("jobs", caller=caller, now=now, wanted=wanted, number=p, **view)


@router.get("/console/log")
def log(caller: Visitor, service: Service, wanted: Filtered, asset: AssetName = None) -> Response:
    with service.database.read() as connection:
        return page("log", caller=caller, **log_view(connection, caller, replace(wanted, asset=asset)))


@router.get("/console/log.csv")
def log_file(caller: Visitor, service: Service, wanted: Filtered, asset: AssetName = None) -> Response:
    with service.database.read() as connection:
        found = list_events(connection, caller, replace(wanted, asset=asset), limit=MAX_DOWNLOADED, newest_first=True)
    return download(as_csv([event.model_dump() for event in reversed(found)]), f"{asset or 'meltemi'}-log")


@router.get("/console/webhooks")
def webhooks(caller: Visitor, service: Service, now: Now) -> Response:
    caller.require_owner()
    with service.database.snapshot() as connection:
        return page("webhooks", caller=caller, now=now, hooks=list_webhooks(connection), types=EVENT_TYPES)


@router.get("/console/keys")
def keys(caller: Visitor, service: Service) -> Response:
    caller.require_owner()
    with service.database.read() as connection:
        return page("keys", caller=caller, keys=list_keys(connection), roles=ROLES)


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


@router.get("/console/{path:path}")
def no_page(_: Visitor) -> Response:
    raise NotFound("There is no such page.")
