from fastapi import APIRouter, Response

from meltemi.access.guards import Writer
from meltemi.assets.guards import ReadableAsset, WritableAsset
from meltemi.measurements.availability.store import AvailabilityEntry, add_entry, delete_entry, list_entries
from meltemi.web import Listing, NameInPath, Now, Paging, Service, answer

router = APIRouter(tags=["Data"])


class StoredEntry(AvailabilityEntry):
    id: str


@router.post("/assets/{id}/availability", status_code=201, response_model=StoredEntry)
def add_availability(
    caller: Writer, asset: WritableAsset, body: AvailabilityEntry, service: Service, now: Now
) -> Response:
    """An outage or curtailment. Its readings are atypical, and its capacity caps later forecasts."""
    with service.database.write() as connection:
        return answer(add_entry(connection, asset, body, actor=caller, now=now), 201)


@router.get("/assets/{id}/availability", response_model=Listing[StoredEntry])
def show_availability(asset: ReadableAsset, page: Paging, service: Service) -> Response:
    with service.database.read() as connection:
        entries = list_entries(connection, asset)
    return page.answer(page.of(entries), total=len(entries))


@router.delete("/assets/{id}/availability/{entry}", status_code=204)
def remove_availability(caller: Writer, asset: WritableAsset, entry: NameInPath, service: Service, now: Now) -> None:
    with service.database.write() as connection:
        delete_entry(connection, asset, entry, actor=caller, now=now)
