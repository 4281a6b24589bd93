from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from meltemi.access.guards import Admin
from meltemi.assets.guards import ManagedAsset, ReadableAsset, WritableAsset
from meltemi.measurements.ingest.intake import Delivery
from meltemi.measurements.ingest.schemas import Receipt
from meltemi.measurements.ingest.uploads import Uploaded, body_docs
from meltemi.measurements.rivals.store import RivalOptions, delete_rival, read_rival, rival_names, store_rival
from meltemi.web import Listing, NameInPath, Now, Paging, Service, answer

router = APIRouter(tags=["Metrics"])
ROW: dict[str, object] = {"issued_at": "2026-07-14T09:00:00+03:00", "time": "2026-07-15T10:00:00+03:00", "value": 415}


class RivalName(BaseModel):
    name: str = Field(examples=["vendor"])


@router.post("/assets/{id}/rival-forecasts/{name}", response_model=Receipt, openapi_extra=body_docs([ROW]))
def push_rival(
    asset: WritableAsset,
    name: NameInPath,
    upload: Uploaded,
    options: Annotated[RivalOptions, Query()],
    service: Service,
    now: Now,
) -> Response:
    """Someone else's forecast, which `/metrics` and backtests score beside ours on what each had issued by the gate."""
    asset.require_forecasts()
    batch = read_rival(upload.table(options), asset.site, options, now=now)
    with service.database.write() as connection:
        changed = store_rival(connection, asset, name, batch)
        if options.dry_run:
            connection.rollback()
    delivery = Delivery(asset, batch, now)
    return answer(delivery.receipt(None) | {"would_change": changed} if options.dry_run else delivery.receipt(changed))


@router.get("/assets/{id}/rival-forecasts", response_model=Listing[RivalName])
def show_rivals(asset: ReadableAsset, page: Paging, service: Service) -> Response:
    with service.database.read() as connection:
        names = rival_names(connection, asset)
    return page.answer([{"name": name} for name in page.of(names)], total=len(names))


@router.delete("/assets/{id}/rival-forecasts/{name}", status_code=204)
def remove_rival(caller: Admin, asset: ManagedAsset, name: NameInPath, service: Service, now: Now) -> None:
    with service.database.write() as connection:
        delete_rival(connection, asset, name, actor=caller, now=now)
