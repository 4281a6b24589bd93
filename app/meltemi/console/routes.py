"""The pages of the whole service, with those of an asset."""

from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated
from zoneinfo import available_timezones

from fastapi import APIRouter, Query, Response
from fastapi.responses import FileResponse

from meltemi.access.keys import ROLES, list_keys
from meltemi.assets.guards import Tags
from meltemi.console import asset_routes
from meltemi.console.fleet import fleet_view
from meltemi.console.jobs import jobs_view
from meltemi.console.rendering import Given, PageRoute, Visitor, page
from meltemi.jobs.queue import Kind
from meltemi.jobs.routes import Status
from meltemi.problems import Forbidden, NotFound
from meltemi.web import Name, Now, Service

router = APIRouter(route_class=PageRoute, include_in_schema=False)
router.include_router(asset_routes.router)
PageNumber = Annotated[int, Query(ge=1, le=10**6)]
AssetName = Annotated[Name | None, Given]


@router.get("/")
def fleet(caller: Visitor, service: Service, now: Now, q: str = "", p: PageNumber = 1, tag: Tags = ()) -> Response:
    view = fleet_view(service, caller, q, tag, p, now)
    return page("fleet", caller=caller, now=now, search=q, chosen_tags=tag, number=p, **view)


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


@router.get("/console/keys")
def keys(caller: Visitor, service: Service) -> Response:
    if not (caller.may("admin") and caller.assets is None):
        raise Forbidden("only an admin key that is not limited to some assets can manage keys")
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
