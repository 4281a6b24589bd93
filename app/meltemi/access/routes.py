from fastapi import APIRouter, Response
from pydantic import Field

from meltemi.access.guards import Owner
from meltemi.access.keyring import outlast_trust
from meltemi.access.keys import KeyRequest, create_key, list_keys, revoke_key
from meltemi.web import Listing, NameInPath, Now, Paging, Service, answer

router = APIRouter(tags=["Keys"])


class Key(KeyRequest):
    id: str
    assets: list[str] | None = Field(description="null for all. An asset that is deleted leaves the list")
    created_at: str
    revoked_at: str | None


class NewKey(Key):
    key: str = Field(description="Shown only here")


@router.post("/keys", status_code=201, response_model=NewKey)
def make_key(caller: Owner, body: KeyRequest, service: Service, now: Now) -> Response:
    with service.database.write() as connection:
        return answer(create_key(connection, body, actor=caller, now=now), 201)


@router.get("/keys", response_model=Listing[Key])
def show_keys(_: Owner, page: Paging, service: Service) -> Response:
    with service.database.read() as connection:
        found = list_keys(connection)
    return page.answer(page.of(found), total=len(found))


@router.delete("/keys/{id}", status_code=204)
def revoke(caller: Owner, id: NameInPath, service: Service, now: Now) -> None:
    with service.database.write() as connection:
        revoke_key(connection, id, actor=caller, now=now)
    outlast_trust()
