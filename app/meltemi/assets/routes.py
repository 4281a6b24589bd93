from typing import Annotated, Any

from fastapi import APIRouter, Body, Request, Response

from meltemi.access.guards import Admin, Reader
from meltemi.assets.guards import ManagedAsset, ReadableAsset
from meltemi.assets.saving import delete_asset, save_asset
from meltemi.assets.schemas import LACKING, OF_SOME_KINDS, AssetSettings
from meltemi.assets.store import asset_by_key, assets_named, find_asset, list_assets
from meltemi.web import Listing, NameInPath, Now, Paging, Service, answer, require_new

router = APIRouter(tags=["Assets"])


class AssetDocument(AssetSettings):
    id: str


@router.put(
    "/assets/{id}", response_model=AssetDocument, responses={201: {"model": AssetDocument, "description": "New"}}
)
def put_asset(
    caller: Admin, id: NameInPath, body: AssetSettings, request: Request, service: Service, now: Now
) -> Response:
    """Make an asset, or replace its settings."""
    with service.database.write() as connection:
        require_new(request, not (caller.sees(id) and assets_named(connection, [id])), id)
        is_new = save_asset(connection, id, body, caller=caller, now=now)
        return answer(find_asset(connection, id, caller).document(caller), 201 if is_new else 200)


@router.patch("/assets/{id}", response_model=AssetDocument)
def patch_asset(
    caller: Admin,
    asset: ManagedAsset,
    body: Annotated[dict[str, Any], Body(examples=[{"gate": "10:00"}])],
    service: Service,
    now: Now,
) -> Response:
    """Change the fields given, and keep the rest. A change to or from a station or portfolio resets what they lack."""
    with service.database.write() as connection:
        current = asset_by_key(connection, asset.key, lock=True).document(caller)
        kinds = {current["kind"], str(body.get("kind", current["kind"]))}
        if len(kinds) > 1 and kinds & LACKING.keys():
            current = {name: value for name, value in current.items() if name not in OF_SOME_KINDS}
        save_asset(connection, asset.id, AssetSettings.model_validate(current | body), caller=caller, now=now)
        return answer(find_asset(connection, asset.id, caller).document(caller))


@router.get("/assets", response_model=Listing[AssetDocument])
def show_assets(caller: Reader, page: Paging, service: Service) -> Response:
    with service.database.read() as connection:
        found = list_assets(connection, caller)
    return page.answer([asset.document(caller) for asset in page.of(found)], total=len(found))


@router.get("/assets/{id}", response_model=AssetDocument)
def show_asset(caller: Reader, asset: ReadableAsset) -> Response:
    return answer(asset.document(caller))


@router.delete("/assets/{id}", status_code=204)
def remove_asset(asset: ManagedAsset, service: Service, now: Now, purge: bool = False) -> None:
    """An asset that holds data is deleted only with `purge`."""
    with service.database.write() as connection:
        delete_asset(connection, asset, purge=purge, now=now)
