"""The HTTP application."""

from importlib.metadata import version

import sqlalchemy as sa
from fastapi import APIRouter, FastAPI, Response
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from meltemi.access import routes as access
from meltemi.assets import routes as assets
from meltemi.deployment import Deployment
from meltemi.failures import MEDIA_TYPE, ProblemDocument, handle_failures
from meltemi.forecasts import routes as forecasts
from meltemi.jobs import routes as jobs
from meltemi.measurements import analysis_routes, influx_routes
from meltemi.measurements import routes as measurements
from meltemi.metrics import routes as metrics
from meltemi.plans import routes as plans
from meltemi.problems import TooLarge
from meltemi.settings import Settings
from meltemi.training import routes as training
from meltemi.web import Service, answer

MOST_SETTINGS_BYTES = 2 * 2**20
DESCRIPTION = """Forecasts of load, wind power, groundwater head and river inflow.

Make an asset, push its readings, and ask for `/forecast/day-ahead`. A time marks the start of its interval, a period
is `[start, end)`, and a time without an offset is on the asset's clock. Tables are also served as `text/csv`."""

probes = APIRouter(tags=["Service"])


@probes.get("/health")
async def health() -> Response:
    """The process lives."""
    return answer({"status": "ok"})


@probes.get("/ready")
def ready(service: Service) -> Response:
    """The database answers."""
    with service.database.read() as connection:
        connection.execute(sa.select(1))
    return answer({"status": "ok"})


@probes.get("/", include_in_schema=False)
async def home() -> Response:
    return RedirectResponse("docs")


class BodyLimit:
    """Refuses a body past the limit as it arrives. A route that takes uploads raises it in `state.most_bytes`."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        def check(size: int) -> None:
            limit = scope.get("state", {}).get("most_bytes", MOST_SETTINGS_BYTES)
            if size > limit:
                raise TooLarge(
                    f"the body is over {limit >> 20} MiB, the limit here; `meltemi import` takes larger files"
                )

        async def counted() -> Message:
            nonlocal received
            check(int(dict(scope["headers"]).get(b"content-length", 0)))
            message = await receive()
            check(received := received + len(message.get("body", b"")))
            return message

        await self.app(scope, counted if scope["type"] == "http" else receive, send)


def create_app(deployment: Deployment | None = None) -> FastAPI:
    """The database must have been migrated."""
    failure = {"description": "A problem", "content": {MEDIA_TYPE: {"schema": ProblemDocument.model_json_schema()}}}
    app: FastAPI = FastAPIOffline(
        title="Meltemi",
        version=version("meltemi"),
        description=DESCRIPTION,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
        responses={"4XX": failure, "503": failure},
        generate_unique_id_function=lambda route: route.name,
        # Keys travel in a header, so a JSON body that comes without a Content-Type is no risk.
        strict_content_type=False,
    )
    app.state.deployment = deployment or Deployment(Settings())
    for subject in (
        forecasts,
        metrics,
        assets,
        measurements,
        influx_routes,
        analysis_routes,
        training,
        plans,
        jobs,
        access,
    ):
        app.include_router(subject.router)
    app.include_router(probes)
    app.add_middleware(BodyLimit)
    handle_failures(app)
    return app
