from typing import Annotated

from fastapi import APIRouter, Query, Response

from meltemi.assets.guards import ManagedAsset
from meltemi.measurements.readings.schemas import Deleted
from meltemi.measurements.readings.store import delete_readings
from meltemi.web import (
    Service,
    Time,
    answer,
    bounds,
)
from meltemi_models.site import VariableName

router = APIRouter(tags=["Data"])


@router.delete("/assets/{id}/readings", response_model=Deleted)
def remove_readings(
    asset: ManagedAsset,
    service: Service,
    start: Time,
    end: Time,
    variable: Annotated[list[VariableName] | None, Query()] = None,
) -> Response:
    """Delete the readings of a period: all of them, or those of the variables named."""
    with service.database.write() as connection:
        deleted = delete_readings(connection, asset, *bounds(start, end, asset.site.clock), variable or [])
    return answer({"deleted": deleted})
