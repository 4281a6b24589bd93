from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from meltemi.access.guards import Writer
from meltemi.measurements.ingest.line_protocol import Precision, read_lines, store_lines
from meltemi.measurements.ingest.uploads import Uploaded
from meltemi.web import Now, Service, answer

router = APIRouter(tags=["Data"])
_EXAMPLE = "scada,asset=island load=412.3,temperature=31.5 1784098800000000000"


class InfluxError(BaseModel):
    code: str = Field(examples=["invalid"])
    message: str
    line: int | None = None


@router.post(
    "/api/v2/write",
    status_code=204,
    responses={"4XX": {"model": InfluxError}, "503": {"model": InfluxError}},
    openapi_extra={"requestBody": {"content": {"text/plain": {"schema": {"type": "string"}, "example": _EXAMPLE}}}},
)
def write_lines(
    caller: Writer,
    upload: Uploaded,
    service: Service,
    now: Now,
    bucket: Annotated[str | None, Query(description="The asset of lines that name none")] = None,
    asset_from: Annotated[str, Query(description="The tag that names a line's asset")] = "asset",
    precision: Precision = "ns",
) -> Response:
    """InfluxDB line protocol. Good lines are committed; a 400 then tells Telegraf not to send the batch again."""
    text = upload.content().decode(errors="replace")
    lines = read_lines(text, bucket=bucket, asset_tag=asset_from, precision=precision, now=now)
    with service.database.write() as connection:
        faults = store_lines(connection, lines, caller, now=now)
    if not faults:
        return Response(status_code=204)
    listed = "; ".join(f"line {line} {cause}" for line, cause in faults[:3])
    more = f"; and {len(faults) - 3:,} more" if len(faults) > 3 else ""
    return answer(
        {"code": "invalid", "message": f"partial write, the rest was stored: {listed}{more}", "line": faults[0][0]}, 400
    )
