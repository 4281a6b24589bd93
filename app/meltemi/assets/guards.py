"""The asset in a route's path, for a caller with the role to read, write or administer it."""

from typing import Annotated

from fastapi import Depends, Query

from meltemi.access.guards import Admin, Reader, Writer
from meltemi.access.keys import Caller
from meltemi.assets.schemas import Tag
from meltemi.assets.store import Asset, find_asset
from meltemi.web import NameInPath, Service


def visible(service: Service, asset_id: str, caller: Caller) -> Asset:
    with service.database.read() as connection:
        return find_asset(connection, asset_id, caller)


def _readable(caller: Reader, id: NameInPath, service: Service) -> Asset:
    return visible(service, id, caller)


def _writable(caller: Writer, id: NameInPath, service: Service) -> Asset:
    return visible(service, id, caller)


def _managed(caller: Admin, id: NameInPath, service: Service) -> Asset:
    return visible(service, id, caller)


Tags = Annotated[tuple[Tag, ...], Query(description="Only assets with this tag. Repeat it for those with several")]
ReadableAsset = Annotated[Asset, Depends(_readable)]
WritableAsset = Annotated[Asset, Depends(_writable)]
ManagedAsset = Annotated[Asset, Depends(_managed)]
