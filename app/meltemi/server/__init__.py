"""The HTTP application."""

from importlib.metadata import version
from typing import Literal

import sqlalchemy as sa
from fastapi import APIRouter, FastAPI, Response
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel
from starlette.types import ASGIApp

from meltemi import logs
from meltemi.access import routes as access
from meltemi.adjustments import routes as adjustments
from meltemi.assets import routes as assets
from meltemi.audit import routes as audit
from meltemi.console import routes as console
from meltemi.console import signing_in
from meltemi.deployment import Deployment
from meltemi.failures import MEDIA_TYPE, ProblemDocument, handle_failures
from meltemi.forecasts import routes as forecasts
from meltemi.insights import routes as insights
from meltemi.jobs import routes as jobs
from meltemi.measurements.analysis import routes as analysis
from meltemi.measurements.availability import routes as availability
from meltemi.measurements.ingest import influx_routes
from meltemi.measurements.ingest import routes as ingest
from meltemi.measurements.readings import routes as readings
from meltemi.measurements.rivals import routes as rivals
from meltemi.measurements.weather import routes as weather
from meltemi.metrics import routes as metrics
from meltemi.plans import routes as plans
from meltemi.server.conditional import Conditional
from meltemi.server.deadlocks import RetryDeadlocks
from meltemi.server.limits import BodyLimit, ClientLimit
from meltemi.server.memory import GiveBack, ReadBudget
from meltemi.server.tracing import Tracing
from meltemi.server.trust import EndTrust
from meltemi.settings import Settings
from meltemi.submissions import routes as submissions
from meltemi.training import routes as training
from meltemi.web import Service, answer
from meltemi.webhooks import routes as webhooks

DESCRIPTION = """Forecasts of load, wind and solar power, groundwater head and river inflow.

Make an asset, push its readings, and ask for `/forecast/day-ahead`. A time marks the start of its interval, a period
is `[start, end)`, and a time without an offset is on the asset's clock. Tables are also served as `text/csv`."""

probes = APIRouter(tags=["Service"])


class Probe(BaseModel):
    status: Literal["ok"]


@probes.get("/health", response_model=Probe)
async def health() -> Response:
    """The process lives."""
    return answer({"status": "ok"})


@probes.get("/ready", response_model=Probe)
def ready(service: Service) -> Response:
    """The database answers."""
    with service.database.read() as connection:
        connection.execute(sa.select(1))
    return answer({"status": "ok"})


def create_app() -> ASGIApp:
    """The database must have been migrated."""
    # The HTTP server itself refuses an address of over 64 KiB, in plain text.
    content = {MEDIA_TYPE: {"schema": ProblemDocument.model_json_schema()}, "text/plain": {}}
    failure = {"description": "A problem", "content": content}
    app: FastAPI = FastAPIOffline(
        title="Meltemi",
        version=version("meltemi"),
        description=DESCRIPTION,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
        responses={"4XX": failure, "503": failure},
        generate_unique_id_function=lambda route: route.name,
        # Every call needs a header that a form cannot send, so a body without a Content-Type is no risk.
        strict_content_type=False,
    )
    app.state.deployment = deployment = Deployment(Settings())
    logs.hide(deployment.admin_key)
    for subject in (
        forecasts,
        ingest,
        metrics,
        assets,
        influx_routes,
        readings,
        weather,
        availability,
        rivals,
        analysis,
        training,
        plans,
        insights,
        submissions,
        adjustments,
        webhooks,
        audit,
        jobs,
        access,
        console,
        signing_in,
    ):
        app.include_router(subject.router)
    app.include_router(probes)
    app.add_middleware(RetryDeadlocks)
    app.add_middleware(BodyLimit)
    app.add_middleware(Conditional)
    handle_failures(app)
    return Tracing(ClientLimit(EndTrust(ReadBudget(GiveBack(app))), deployment))
