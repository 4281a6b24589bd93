from typing import Annotated

from fastapi import APIRouter, Query, Response

from meltemi.access.guards import Admin
from meltemi.assets.guards import ManagedAsset
from meltemi.events.log import record
from meltemi.measurements.readings.schemas import Deleted
from meltemi.measurements.readings.store import delete_readings
from meltemi.web import Now, Service, Time, answer, bounds
from meltemi_models.site import VariableName

router = APIRouter(tags=["Data"])


@router.delete("/assets/{id}/readings", response_model=Deleted)
def remove_readings(
    caller: Admin,
    asset: ManagedAsset,
    service: Service,
    now: Now,
    start: Time,
    end: Time,
    variable: Annotated[list[VariableName] | None, Query()] = None,
) -> Response:
    """Delete the readings of a period: all of them, or those of the variables named."""
    local = asset.site.clock
    first, last = bounds(start, end, local)
    with service.database.write() as connection:
        if deleted := delete_readings(connection, asset, first, last, variable or []):
            chosen = {"start": local.text(first), "end": local.text(last), "variables": variable}
            data = {"what": "readings", "deleted": deleted} | chosen
            record(connection, "data.deleted", data, asset=asset, actor=caller, now=now)
    return answer({"deleted": deleted})
