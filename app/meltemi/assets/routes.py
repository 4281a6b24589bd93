from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import APIRouter, Body, Request, Response

from meltemi.access.guards import Admin, Reader
from meltemi.access.keyring import outlast_trust
from meltemi.access.keys import Caller
from meltemi.assets.guards import ManagedAsset, ReadableAsset, Tags
from meltemi.assets.saving import delete_asset, lock_settings, patched, save_asset
from meltemi.assets.schemas import AssetSettings
from meltemi.assets.store import Asset, asset_by_key, assets_named, find_asset, list_assets
from meltemi.web import Listing, NameInPath, Now, Paging, Service, answer, etag_of, require_match, require_new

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
        lock_settings(connection)
        old = assets_named(connection, [id]) if caller.sees(id) else []
        require_new(request, not old, id)
        require_match(request.headers, _shown(old[0], caller).headers["ETag"] if old else None)
        is_new = save_asset(connection, id, body, caller=caller, now=now)
        return _shown(find_asset(connection, id, caller), caller, 201 if is_new else 200)


@router.patch("/assets/{id}", response_model=AssetDocument)
def patch_asset(
    caller: Admin,
    asset: ManagedAsset,
    body: Annotated[dict[str, Any], Body(examples=[{"gate": "10:00"}])],
    request: Request,
    service: Service,
    now: Now,
) -> Response:
    """Change the fields given, and keep the rest. A change to or from a station or portfolio resets what they lack."""
    with service.database.write() as connection:
        current = _as_expected(connection, asset, caller, request).document(caller)
        save_asset(connection, asset.id, patched(current, body), caller=caller, now=now)
        return _shown(find_asset(connection, asset.id, caller), caller)


@router.get("/assets", response_model=Listing[AssetDocument])
def show_assets(caller: Reader, page: Paging, service: Service, tag: Tags = ()) -> Response:
    with service.database.read() as connection:
        found = list_assets(connection, caller, tag)
    return page.answer([asset.document(caller) for asset in page.of(found)], total=len(found))


@router.get("/assets/{id}", response_model=AssetDocument)
def show_asset(caller: Reader, asset: ReadableAsset) -> Response:
    return _shown(asset, caller)


@router.delete("/assets/{id}", status_code=204)
def remove_asset(
    caller: Admin, asset: ManagedAsset, request: Request, service: Service, now: Now, purge: bool = False
) -> None:
    """An asset that holds data is deleted only with `purge`. Keys that were limited to it lose its id."""
    with service.database.write() as connection:
        current = _as_expected(connection, asset, caller, request)
        keys_changed = delete_asset(connection, current, purge=purge, actor=caller, now=now)
    if keys_changed:
        outlast_trust()


def _as_expected(connection: sa.Connection, asset: Asset, caller: Caller, request: Request) -> Asset:
    """As it is now, and will stay until the commit, if that is how the caller's `If-Match` has it."""
    lock_settings(connection)
    current = asset_by_key(connection, asset.key)
    require_match(request.headers, _shown(current, caller).headers["ETag"])
    return current


def _shown(asset: Asset, caller: Caller, status: int = 200) -> Response:
    response = answer(asset.document(caller), status)
    response.headers["ETag"] = etag_of(bytes(response.body))
    return response
