"""The calls of InfluxDB 1.x and 2.x that a writer makes, and an operator's say on the feeds that come by them."""

import re
from typing import Annotated
from urllib.parse import parse_qs

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from meltemi.access.guards import Admin, Writer
from meltemi.access.keys import Caller
from meltemi.assets.guards import ManagedAsset
from meltemi.events.log import record
from meltemi.measurements.ingest.feeds import store_lines
from meltemi.measurements.ingest.line_protocol import Precision, PrecisionV1, read_lines
from meltemi.measurements.ingest.uploads import Upload, Uploaded
from meltemi.measurements.readings.held_feeds import settle_feed
from meltemi.problems import Invalid
from meltemi.web import NameInPath, Now, Service, answer

router = APIRouter(tags=["Data"])
# The release whose write API this is.
INFLUXDB_VERSION = "1.8.10"
_EXAMPLE = "scada,asset=island load=412.3,temperature=31.5 1784098800000000000"
_BODY = {"requestBody": {"content": {"text/plain": {"schema": {"type": "string"}, "example": _EXAMPLE}}}}

DefaultAsset = Annotated[str | None, Query(description="The asset of lines that name none")]
AssetTag = Annotated[str, Query(description="The tag that names a line's asset")]


class InfluxError(BaseModel):
    code: str = Field(examples=["invalid"])
    message: str
    line: int | None = None


class InfluxErrorV1(BaseModel):
    error: str


class Settled(BaseModel):
    values: int = Field(description="How many readings had been held")


@router.post(
    "/api/v2/write",
    status_code=204,
    responses={"4XX": {"model": InfluxError}, "503": {"model": InfluxError}},
    openapi_extra=_BODY,
)
def write_lines(
    caller: Writer,
    upload: Uploaded,
    service: Service,
    now: Now,
    bucket: DefaultAsset = None,
    asset_from: AssetTag = "asset",
    precision: Precision = "ns",
) -> Response:
    """InfluxDB line protocol. Good lines are committed; a 400 then tells Telegraf not to send the batch again."""
    # A client in the mode for InfluxDB 1.8 names its bucket `database/policy`.
    refusal = _write(service, caller, upload, bucket and bucket.partition("/")[0], asset_from, precision, now)
    return answer(refusal.model_dump(), 400) if refusal else Response(status_code=204)


@router.post(
    "/write",
    status_code=204,
    responses={"4XX": {"model": InfluxErrorV1}, "503": {"model": InfluxErrorV1}},
    openapi_extra=_BODY,
)
def write_lines_v1(
    caller: Writer,
    upload: Uploaded,
    service: Service,
    now: Now,
    db: DefaultAsset = None,
    asset_from: AssetTag = "asset",
    precision: PrecisionV1 = "n",
) -> Response:
    """The same for clients of InfluxDB 1.x. The password is the key, and any user name will do."""
    refusal = _write(service, caller, upload, db, asset_from, precision, now)
    return answer({"error": refusal.message}, 400) if refusal else Response(status_code=204)


def _write(
    service: Service, caller: Caller, upload: Upload, bucket: str | None, tag: str, precision: PrecisionV1, now: int
) -> InfluxError | None:
    text = upload.content().decode("utf-8-sig", errors="replace")
    lines = read_lines(text, bucket=bucket, asset_tag=tag, precision=precision, now=now)
    with service.database.write() as connection:
        faults = store_lines(connection, lines, caller, now=now)
    if not faults:
        return None
    listed = "; ".join(f"line {line} {cause}" for line, cause in faults[:3])
    more = f"; and {len(faults) - 3:,} more" if len(faults) > 3 else ""
    return InfluxError(code="invalid", message=f"partial write, the rest was stored: {listed}{more}", line=faults[0][0])


@router.api_route("/ping", methods=["GET", "HEAD"], include_in_schema=False)
async def ping(verbose: bool = False) -> Response:
    response = answer({"version": INFLUXDB_VERSION}) if verbose else Response(status_code=204)
    response.headers["X-Influxdb-Version"] = INFLUXDB_VERSION
    return response


@router.api_route("/query", methods=["GET", "POST"], include_in_schema=False)
async def query(_: Writer, request: Request, q: str = "") -> Response:
    """Writers make or look for their database before they start, and are let through."""
    statement = q or parse_qs((await request.body()).decode(errors="replace")).get("q", [""])[0]
    if not re.match(r"\s*(create database|show databases)", statement, re.IGNORECASE):
        raise Invalid("Meltemi takes InfluxDB's writes, and answers no query: read with GET /assets/{id}/readings")
    return answer({"results": [{"statement_id": 0}]})


@router.post("/assets/{id}/held-feeds/{feed}/accept")
def accept_feed(caller: Admin, asset: ManagedAsset, feed: NameInPath, service: Service, now: Now) -> Settled:
    """A feed in `held_feeds` of `/quality` takes over its variables, with the readings that it has sent meanwhile."""
    with service.database.write() as connection:
        values = settle_feed(connection, asset, feed, accept=True, now=now)
        record(connection, "feed.accepted", {"feed": feed, "values": values}, asset=asset, actor=caller, now=now)
    return Settled(values=values)


@router.delete("/assets/{id}/held-feeds/{feed}")
def discard_feed(caller: Admin, asset: ManagedAsset, feed: NameInPath, service: Service, now: Now) -> Settled:
    """Delete the readings that a held feed has sent."""
    with service.database.write() as connection:
        values = settle_feed(connection, asset, feed, accept=False, now=now)
        data = {"what": "held_feed", "name": feed, "deleted": values}
        record(connection, "data.deleted", data, asset=asset, actor=caller, now=now)
    return Settled(values=values)
